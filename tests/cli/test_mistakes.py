"""The mistakes of a first day, and what the user is told of each."""

import re
import sys

import pytest
import torch

from adnn_torch import InputError, Pro, Rescorer, RuleFeature, System, compare, train
from adnn_torch.cli.decode_config import DecodeConfig, parse_arguments
from tests.helpers import lines_of


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tunner": "mert"}, "tunner is not a setting; did you mean tuner?"),
        ({"grammar": {"maxspan": 3}}, "did you mean grammar.max_span?"),
        ({"system": "heiro"}, "system is 'heiro'; choose one of adnn_ae, "),
        ({"system": 3}, "system is 3; give one of the names"),
        ({"seed": "x"}, "seed: Value 'x'"),
        ({"~features.none": None}, "features.none is not a setting, so it cannot be removed"),
        ({"tuner.pairs.keep": 9}, "tuner.pairs is a setting of tuner=pro; give that too."),
        ({"+tuner.penalties.network": 1}, "tuner.penalties is a setting of tuner=pro;"),
        ({"optimizer": {"lr": 0.5}}, "optimizer.lr is a setting of optimizer=adam;"),
        ({"data.dev.lines": -1}, "data.dev.lines is -1; set it to a whole number of at least 0."),
        ({"system": "sparse", "tuners.sparse.pairs.keep": 0}, "tuners.sparse.pairs.keep is 0;"),
        ({"trainer.select": "first"}, "trainer.select is 'first'; choose one of best, last."),
        ({"nbest": 1}, "nbest is 1; set it to a whole number between 2 and "),
        ({"system": "custom"}, "features.custom._target_ has no default"),
        ({"system": "best", "extra": ["nnjm"]}, "already has nnjm; leave it out of extra"),
        ({"epochs": 3}, "epochs is not a setting; `adnn-train --cfg job`"),
        ({"data.test": "a.csv"}, "data.test is a group of settings; set any of data.test.src, "),
        ({"system": "custom", "features.custom.size": 3}, "write +features.custom.size."),
    ],
)
def test_a_wrong_key_is_named_with_the_right_one(settings, message, tmp_path):
    with pytest.raises(InputError) as error:
        train(settings, run_dir=tmp_path)
    assert message in str(error.value)


@pytest.mark.parametrize("tuner", ["mira", "mert"])
def test_a_tuner_that_cannot_take_sparse_features_is_refused_before_any_step(
    tuner, tiny, tmp_path, caplog
):
    steps = {"system": "sparse", "extra": ["nnjm"], "post_tuner": tuner}
    with caplog.at_level("INFO"), pytest.raises(InputError, match="step nnjm: MERT and MIRA"):
        train(tiny | steps, run_dir=tmp_path)
    assert "tuning the step" not in caplog.text


class Nothing(RuleFeature):
    def forward(self, rules):
        return torch.zeros(len(rules))


class Letters(Rescorer):
    def forward(self, hypotheses):
        return torch.tensor([len(text) for text in hypotheses.text])


@pytest.fixture
def system(adnn_run):
    return System.load(adnn_run.folder / "model", threads=1)


@pytest.fixture
def tuning(corpus):
    return lines_of(corpus / "tune.syn")[:8], lines_of(corpus / "tune.en")[:8]


def test_loading_names_all_that_must_be_allowed_and_takes_the_module(system, tmp_path):
    system.add("nothing", Nothing)
    system.add("letters", Letters)
    system.save(tmp_path)
    with pytest.raises(InputError, match=rf"Letters, {__name__}.Nothing.*allow=\[{__name__}\]"):
        System.load(tmp_path)
    with pytest.raises(InputError, match=rf": {__name__}.Letters\. If"):
        System.load(tmp_path, allow=[Nothing])
    loaded = System.load(tmp_path, allow=[sys.modules[__name__]], threads=1)
    assert isinstance(loaded.model.features["nothing"], Nothing)


def test_a_wrong_object_or_path_is_called_what_it_is(system, adnn_run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for call, complaint in [
        (lambda: System("runs/a/model"), "use System.load"),
        (lambda: System.load(tmp_path / "absent"), "absent: no such folder"),
        (lambda: System.load(adnn_run.folder / "model/model.json"), "json: it is a file"),
        (lambda: system.save(tmp_path), "not a model's, such as notes.txt"),
        (lambda: system.save(tmp_path / "notes.txt"), "notes.txt is a file"),
        (lambda: system.translate({"de": "a"}), "a list of sentences is expected"),
        (lambda: system.bleu(["a"], [{"de": "a", "en": "b"}]), "a list of references is expected"),
        (lambda: system.differences(adnn_run, ["a"]), "the other system is a Run;"),
        (lambda: compare([adnn_run, adnn_run]), r"compare\(\*runs\)"),
        (lambda: compare(adnn_run, system), "give its run"),
        (lambda: system.add("own", Nothing, size=3), "Nothing takes no options"),
        (lambda: train(system=system), "use its `add` and `tune`"),
        (lambda: train(features={"own": (Nothing,)}), "own must be a class, or"),
    ]:
        with pytest.raises(InputError, match=complaint):
            call()


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        (lambda n: [1.0] * n, "returned a list"),
        (lambda n: torch.zeros(n, 2), r"returned shape \(\d+, 2\)"),
        (lambda n: torch.zeros(n).log(), "NaN or infinite"),
    ],
)
def test_a_rescorer_is_told_what_is_wrong_with_its_values(values, complaint, system, tuning):
    class Wrong(Letters):
        initial_weight = 1.0

        def forward(self, hypotheses):
            return values(len(hypotheses))

    system.add("wrong", Wrong)
    with pytest.raises(InputError, match=complaint):
        system.translate(tuning[0][0])


def test_tuning_says_which_additions_got_no_weight(system, tuning, caplog):
    class Weighted(Letters):
        initial_weight = 0.5

    system.add("nothing", Nothing)
    system.add("weighted", Weighted)
    system.add("letters", Letters)
    system.tune(*tuning, Pro(iterations=0), k=5)
    named = [message.split()[0] for message in caplog.messages if "has no weight" in message]
    assert named == ["nothing", "letters"]


def test_swapped_sides_get_a_warning(system, tuning, caplog):
    system.bleu(*tuning)
    assert "unknown to the model" not in caplog.text
    system.bleu(*reversed(tuning))
    assert "unknown to the model" in caplog.text


def test_a_hypothesis_has_its_rescorers_values(system, tuning):
    class Two(Letters):
        width = 2

        def forward(self, hypotheses):
            return torch.tensor([[len(words), -1] for words in hypotheses.spellings])

    system.add("two", Two)
    system.add("letters", Letters)
    hypotheses = system.kbest(tuning[0][0], 5)
    assert [[h.features[name] for name in ("two/0", "two/1", "letters/0")] for h in hypotheses] == [
        [len(h.words), -1, len(h.text)] for h in hypotheses
    ]


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (["optimizer.raduis=0.01"], "did you mean optimizer.radius"),
        (["optimizer=pcg", "+optimizer.lr=0.1"], "optimizer=adam"),
        (["optimizer.lr=0.1"], "optimizer.lr is a setting of optimizer=adam"),
        (["optimizer._target_=torch.optim.SGD"], "start from optimizer=adam"),
        (["tuner.l2=0.1"], "tuner.l2 is a setting of tuner=pro"),
        (["post_tuner=null"], "give it one of the names"),
        (["optimizer.max_iter=0"], "at least 1"),
    ],
)
def test_a_wrong_option_of_a_group_gets_advice_that_works(program, settings, advice):
    assert advice in program("train", *settings, "data.train.lines=20").error


def test_the_help_lists_the_choices_that_hydra_finds(program):
    table = program("train", "--help").out.partition("groups:")[2].partition("\n\n")[0]
    groups = dict(row.split(None, 1) for row in re.split(r"\n  (?=\w)", table)[1:])
    for group in "system", "tuner", "objective":
        with pytest.raises(InputError) as error:
            train({group: "none"})
        offered = str(error.value).partition("choose one of ")[2]
        assert sorted(re.findall(r"\w+", groups[group])) == sorted(re.findall(r"\w+", offered))


@pytest.mark.parametrize("path", ["a b,é", "[1]", "${x}", "007", "true", "a=b", "'q'", "#c: {"])
def test_any_path_is_given_to_the_decoder_as_it_is(path):
    assert parse_arguments([f"model={path}", "nbest=7"]) == DecodeConfig(model=path, nbest=7)


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ("nbest=0", "nbest is '0'; set it to a whole number between 1 and "),
        ("threads=2.5", "threads is '2.5'; set it to a whole number of at least 0."),
        ("trees=maybe", "trees is 'maybe'; set it to true or false."),
        ("batch_words=null", "set it to a whole number of at least 1."),
    ],
)
def test_a_wrong_value_for_the_decoder_is_told_the_right_ones(setting, advice, program):
    assert advice in program("decode", "model=m", setting).error
