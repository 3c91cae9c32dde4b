"""The Python API given objects: tuners, optimisers, several features, and wrong types."""

import json
from functools import partial
from pathlib import Path

import hydra
import numpy as np
import pytest
import torch
from hydra.core.config_store import ConfigStore

from adnn_torch import (
    InputError,
    Mert,
    Pro,
    Rescorer,
    RuleFeature,
    StepScorer,
    System,
    Trainer,
    WordFeature,
    compare,
    train,
)
from adnn_torch.arguments import warn_of_split_references
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.training.compose import compose, recipe_of
from adnn_torch.training.objects import add_features, compose_objects
from adnn_torch.training.steps import tuner_of
from adnn_torch.tuning.gradient.objectives import MaxMargin
from tests.helpers import lines_of


class Words(RuleFeature):
    initial_weight = 1.0

    def __init__(self, sizes, start=0.0):
        super().__init__()
        self.scores = torch.nn.Parameter(torch.full([sizes.target_words], start))

    def forward(self, rules):
        return (self.scores[rules.target] * (rules.target > 2)).sum(1)


class Letters(Rescorer):
    def __init__(self, sizes):
        super().__init__()

    def forward(self, hypotheses):
        return torch.tensor([float(len(text)) for text in hypotheses.text])


def config_of(settings):
    return recipe_of(compose_objects(settings)).config


def steps_with(settings, rules=(), words=(), scorers=(), rescorers=()):
    """What each step adds, once features of these names are given."""
    kinds = {RuleFeature: rules, WordFeature: words, StepScorer: scorers, Rescorer: rescorers}
    config = compose_objects(settings)
    add_features(config, {k: {n: {"_target_": "a.B"} for n in kinds[k]} for k in kinds})
    return [(name, step.add) for name, step in recipe_of(config).config.steps.items()]


def test_an_object_is_the_same_as_its_settings():
    command = (
        "tuner=mert tuner.restarts=1 tuner.iterations=2 grammar.min_gap=2 extra=[rescore,mbr] "
        "features.network.hidden=[4,3] +features.attention.dimension=4 system.steps.adnn_e=null "
        "~features.attention.training seed=3 device=cpu"
    )
    objects = {
        "tuner.iterations": 2,
        "tuner": Mert(restarts=np.int64(1)),
        "grammar": {"min_gap": 2},
        "extra": ["rescore", "mbr"],
        "features.network.hidden": (4, 3),
        "+features.attention.dimension": 4,
        "system.steps.adnn_e": None,
        "~features.attention.training": None,
        "seed": np.int64(3),
        "device": torch.device("cpu"),
    }
    assert recipe_of(compose_objects(objects)) == recipe_of(compose(command.split()))


@pytest.mark.parametrize("text", ["null", "007", "[a, b]", "it's é", "a=b,c"])
def test_a_string_stays_the_string_that_it_is(text):
    config = config_of({"data": "files", "data.train.file": [text], "+features.network.name": text})
    assert config.data.train.file == [text] == [config.features["network"]["name"]]


@pytest.mark.parametrize("path", ["${seed}", "a\\${b}/${"])
def test_a_path_is_not_interpolated(path):
    config = config_of({"run_dir": path, "lm.further": [Path(path)]})
    assert [config.run_dir] == config.lm.further == [path]


def test_a_command_may_give_language_models_any_path():
    lm = recipe_of(compose(["lm.text=[año 1.txt,(2).txt]", "lm.further=my é.arpa"])).config.lm
    assert (lm.text, lm.further) == (["año 1.txt", "(2).txt"], "my é.arpa")


def test_a_steps_own_tuner_may_be_an_object_of_another_class():
    config = config_of({"system": "hiero_e", "tuners.embedding": Mert(restarts=1)})
    assert tuner_of(config, config.steps["hiero_e"]) == Mert(restarts=1)


@pytest.mark.parametrize("key", ["trainer", "tuner"])
def test_a_trainer_brings_its_objective_and_optimiser(key):
    trainer = Trainer(batches=7, objective=MaxMargin(5), optimizer=partial(torch.optim.SGD, lr=0.5))
    config = config_of({key: trainer})
    used = tuner_of(config, config.steps["joint" if key == "trainer" else "hiero"])
    optimizer = used.make_optimizer([torch.zeros(1)])
    assert (used.batches, used.objective) == (7, MaxMargin(5))
    assert (type(optimizer), optimizer.defaults["lr"]) == (torch.optim.SGD, 0.5)


@pytest.mark.parametrize(
    ("choice", "kind", "rate"),
    [
        ("adam", torch.optim.Adam, 0.01),
        ("torch.optim.Adagrad", torch.optim.Adagrad, 0.01),
        (torch.optim.Adam, torch.optim.Adam, 0.001),
        ({"_target_": "torch.optim.SGD", "lr": 2}, torch.optim.SGD, 2),
        (lambda parameters: torch.optim.SGD(parameters, 3), torch.optim.SGD, 3),
        (torch.optim.AdamW([torch.zeros(2)], 4), torch.optim.AdamW, 4),
    ],
)
def test_the_ways_to_give_an_optimiser(choice, kind, rate):
    parameter = torch.zeros(1)
    optimizer = Trainer(optimizer=choice).make_optimizer([parameter])
    assert (type(optimizer), optimizer.defaults["lr"]) == (kind, rate)
    assert optimizer.param_groups[0]["params"][0] is parameter


def test_a_new_trainer_is_the_one_that_a_run_makes():
    Trainer().optimizer["radius"] = 0.5  # which must not reach the next one
    config = config_of({"system": "adnn_d"})
    assert tuner_of(config, config.steps["joint"]) == Trainer()


def test_a_run_refuses_an_optimiser_that_it_cannot_record():
    with pytest.raises(InputError, match="partial of one"):
        compose_objects({"optimizer": lambda parameters: None})


def test_a_program_keeps_its_own_hydra(tmp_path):
    (tmp_path / "theirs.yaml").write_text("defaults: [schema]")
    ConfigStore.instance().store("schema", {"answer": 42})
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.2"):
        assert config_of({"seed": 5}).seed == 5
        assert hydra.compose("theirs") == {"answer": 42}
        assert str(hydra.version.getbase()) == "1.2"


@pytest.mark.parametrize(
    ("system", "step", "added"), [("hiero", "beam", []), ("hybrid", "hybrid", ["transformer"])]
)
def test_own_step_scorers_and_rescorers_share_the_systems_beam(system, step, added):
    steps = steps_with({"system": system}, scorers=["steps"], rescorers=["letters"])
    assert steps[-1] == (step, [*added, "steps", "letters"])


def test_own_features_come_after_a_systems_steps_and_before_its_second_pass():
    settings = {"system": "sparse", "extra": ["mbr"]}
    assert steps_with(settings, ["topic"], ["window"], rescorers=["letters"]) == [
        ("dense", ["model1"]),
        ("sparse", ["sparse"]),
        ("custom_joint", ["topic"]),
        ("custom", []),
        ("custom_words", ["window"]),
        ("rescored", ["letters"]),
        ("mbr", []),
    ]


def test_a_custom_system_may_be_renamed_and_add_its_feature_at_another_step():
    changes = {"name": "mine", "steps.joint": None, "steps.custom.add": ["custom"]}
    settings = {"system": "custom"} | {f"system.{key}": changes[key] for key in changes}
    assert steps_with(settings, ["custom"]) == [("hiero", []), ("custom", ["custom"])]


def test_a_dict_sets_the_keys_below_a_group_too():
    config = config_of({"tuner": {"iterations": 2}, "optimizer": {"radius": 0.5}})
    assert (config.tuner.iterations, config.optimizer["radius"]) == (2, 0.5)


def test_a_run_with_a_tuner_object_two_features_and_a_rescorer(tiny, tmp_path):
    features = {"first": Words, "second": (Words, {"start": 0.01}), "letters": Letters}
    run = train(tiny, tuner=Mert(restarts=0), features=features, run_dir=tmp_path / "run")
    assert list(run.results["steps"]) == ["hiero", "joint", "custom", "rescored"]
    manifest = json.loads((run.folder / "model/model.json").read_text())
    assert manifest["features"]["second"] == {"_target_": f"{__name__}.Words", "start": 0.01}
    best = run.system.kbest("wa", 1)[0]
    assert best.features["letters/0"] == len(best.text)
    assert all(feature.scores.std() > 0 for feature in run.system.model.features.values())


@pytest.fixture(scope="module")
def system(adnn_run):
    return System.load(adnn_run.folder / "model", threads=1)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda s: s.translate(None), "the sentence is None"),
        (lambda s: s.translate(b"a b"), "decode it first"),
        (lambda s: s.translate(["a", None]), "sentence 2 is None"),
        (lambda s: s.translate([["a", "b"]]), "joined by spaces"),
        (lambda s: s.kbest(["a", "b"]), "joined by spaces"),
        (lambda s: s.kbest("a", k=2.0), "k is 2.0; set it to a whole number"),
        (lambda s: s.translate(["a", "é" * 600_000]), "sentence 2 has over 1,000,000 bytes"),
        (lambda s: s.kbest("a", k=0), "k is 0"),
        (lambda s: s.force("a", None), "the translation is None"),
        (lambda s: s.bleu(["a"], [[]]), "sentence 1 has an empty list of references"),
        (lambda s: s.bleu(["a"], [None]), "reference 1 is None"),
        (lambda s: s.bleu(["a"], "b"), "put the string in one"),
        (lambda s: s.bleu(["a"], None), "a list of references"),
        (lambda s: s.bleu([], []), "0 sentences"),
        (lambda s: s.tune(["a"], ["b"], Pro), "tuner is"),
        (lambda s: s.tune(["a"], ["b"], dev=["a"]), "dev must be a pair"),
        (lambda s: s.tune(["a"], ["b"], seed=None), "seed is None"),
        (lambda s: s.show(None), "a list of sentences"),
        (lambda s: s.save(None), "give a path"),
        (lambda s: setattr(s, "pop_limit", "5"), "pop_limit is '5'"),
        (lambda s: System.load(None), "give a path"),
        (lambda s: System.load("model", allow=True), "allow has True"),
        (lambda s: System.load_foreign("cdec", None), "weights is None"),
        (lambda s: System.load_foreign("cdec", "w", max_span=2.5), "max_span is 2.5"),
        (lambda s: compare("a", None), "a run is"),
        (lambda s: compare("a", metrics=3), "a list of metrics"),
        (lambda s: Pro(iterations=2.0), "iterations is 2.0"),
        (lambda s: Trainer(loss_weight="big"), "loss_weight is 'big'"),
        (lambda s: train(tuner=3), "tuner is 3"),
        (lambda s: train(feature=torch.nn.Linear), "not a feature"),
    ],
)
def test_wrong_arguments_are_named(call, complaint, system):
    with pytest.raises(InputError, match=complaint):
        call(system)


@pytest.mark.filterwarnings("error")
def test_a_list_of_words_for_a_reference_is_warned_of(system, corpus):
    source = lines_of(corpus / "test.syn")[0]
    translation = system.translate(source)
    assert system.bleu([source], [[translation, "yes"]]).bleu == pytest.approx(100)
    with pytest.warns(UserWarning, match="a list means several references"):
        system.bleu([source], [translation.split()])


@pytest.mark.filterwarnings("error")
def test_a_list_of_words_is_noticed_in_raw_text_too():
    pytest.importorskip("jieba")
    chinese = [["他是老师。", "他是一位老师。"]]
    warn_of_split_references(chinese, Tokenizer("zh", raw=True).tokenize)
    with pytest.warns(UserWarning, match="a list means several references"):
        warn_of_split_references([["Yes,", "he", "is", "in."]], Tokenizer("en", raw=True).tokenize)
