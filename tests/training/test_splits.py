"""Runs with only some of the splits, and what each part of a system may learn from."""

import numpy as np
import pytest
import torch

from adnn_torch import InputError, RuleFeature, System, train
from adnn_torch.corpus.tuning_pairs import draw
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.text.vocabulary import UNKNOWN
from experiments.preparing import resources_of
from tests.helpers import KINDS, bitext_of, lines_of, provenance_of, write
from tests.training.test_set_aside import Memory

NONE = np.zeros(0, int)


@pytest.fixture
def marked(tiny, own_corpus, tmp_path):
    """Every pair begins with words of its own, such as syndev3 and endev3."""
    for path in own_corpus.iterdir():
        mark = path.suffix[1:] + path.stem
        write(path, [f"{mark}{n} {line}" for n, line in enumerate(lines_of(path))])
    return tiny | {"data.dir": own_corpus, "run_dir": tmp_path / "run"}


def remove(settings, *splits):
    for split in splits:
        for path in settings["data.dir"].glob(f"{split}.*"):
            path.unlink()


def words_of(run):
    """Those of the saved rules, and those of the saved language model."""
    from adnn_torch.text.lines import read_lines

    model = run.folder / "model"
    arpa = " ".join(read_lines(model / "lm.arpa.gz"))
    return set(lines_of(model / "index/target.txt")), set(arpa.split())


def test_train_alone_is_enough_and_its_tuning_pairs_come_back(marked):
    remove(marked, "tune", "dev", "test")
    run = train(marked | {"cross_fit.sentences": 0}, feature=Memory)
    tuning = lines_of(run.folder / "translations/tune.reference.0.txt")
    assert len(tuning) == 30 and set(tuning) < set(lines_of(marked["data.dir"] / "train.en"))
    assert "The weights were fitted to these sentences" in repr(run)

    drawn, every = {line.split()[0] for line in tuning}, {f"entrain{n}" for n in range(300)}
    assert "entrain" not in (run.folder / "translations/tune.hiero.txt").read_text()
    counts = run.system.model.features["custom"].counts.tolist()
    fitted = {word for word, n in zip(run.system.vocabularies[1], counts, strict=True) if n}
    assert fitted & every == every - drawn
    assert all(words >= every for words in words_of(run))


def test_dev_is_tuned_on_and_then_not_reported_as_unseen(marked, tmp_path):
    remove(marked, "tune")
    run = train(marked, system="hiero")
    assert run.results["splits"] == ["test"]

    folder = marked["data.dir"]
    as_tune = {"data.tune.src": folder / "dev.syn", "data.tune.tgt": folder / "dev.en"}
    by_hand = train(
        marked | as_tune | {"data.dev.lines": 0}, system="hiero", run_dir=tmp_path / "2"
    )
    assert run.system.model.dense_weights == by_hand.system.model.dense_weights

    remove(marked, "test")
    alone = train(marked, system="hiero", run_dir=tmp_path / "3")
    assert "The weights were fitted to these sentences" in repr(alone)


def test_a_number_of_tuning_lines_is_drawn_from_train_and_leaves_dev_alone(marked):
    remove(marked, "tune")
    inputs = resources_of(marked | {"data.tune.lines": 25}).inputs
    assert {name: len(s) for name, s in inputs.held_out.items()} == {
        "tune": 25,
        "dev": 15,
        "test": 15,
    }
    assert (
        inputs.train.source.take(inputs.set_aside).words() == inputs.held_out["tune"].source_words
    )


@pytest.mark.parametrize("learned", [[], ["dev"], ["tune", "dev"]])
def test_only_the_named_splits_are_learned_from_and_never_test(learned, marked):
    run = train(marked | {"data.learn_from": learned}, system="hiero")
    for words in words_of(run):
        assert [s for s in ("tune", "dev", "test") if f"en{s}3" in words] == learned
    assert "endev" not in (run.folder / "translations/dev.hiero.txt").read_text()
    assert run.results["seen"] == {"tune": 0, "dev": 0, "test": 0}


def test_the_model_does_not_depend_on_the_test_split(marked, tmp_path):
    remove(marked, "tune")
    settings = marked | {"data.learn_from": ["dev"], "text.subwords": 80, "text.split_below": 2}
    first = train(settings, system="adnn_e")
    remove(marked, "test")
    second = train(settings, system="adnn_e", run_dir=tmp_path / "second")
    manifests = [(run.folder / "model/model.json").read_text() for run in (first, second)]
    assert manifests[0] == manifests[1]  # with every file's checksum


class Seen(RuleFeature):
    """1 for a rule with a word that it sees as unknown. It fails on an id that is new to it."""

    def __init__(self, sizes):
        super().__init__()
        self.register_buffer("learned", torch.zeros(sizes.target_words, dtype=torch.bool))

    def fit(self, data):
        self.learned[: UNKNOWN + 1] = True
        self.learned |= torch.as_tensor(data.bitext.target.counts > 0)

    def forward(self, rules):
        assert self.learned[rules.target].all()
        return (rules.target == UNKNOWN).any(1).float()


def test_features_see_the_new_words_as_unknown(marked, tmp_path):
    run = train(marked | {"data.learn_from": ["tune"], "cross_fit.sentences": 0}, feature=Seen)
    line = lines_of(marked["data.dir"] / "tune.syn")[3]
    run.system.add("later", Seen)
    run.system.save(tmp_path / "saved")
    for system in run.system, System.load(tmp_path / "saved", allow=[Seen]):
        assert any("entune3" in rule.target for rule in system.rules(line))
        assert "entune3" not in system.vocabularies[1]
        assert "syntune3" not in system.translate(line)


@pytest.mark.parametrize(
    "kind", ["best", *(pytest.param(k, marks=pytest.mark.slow) for k in KINDS if k != "best")]
)
def test_every_kind_of_system_translates_the_new_words(kind, marked):
    run = train(marked | KINDS[kind] | {"data.learn_from": ["tune", "dev"]})
    lines = lines_of(marked["data.dir"] / "tune.syn")[:8]
    assert "entune" in " ".join(run.system.translate(lines)).lower()


def test_mistakes_are_refused(marked):
    def refused(message, settings):
        with pytest.raises(InputError, match=message):
            train(marked | settings)

    refused("data.learn_from is 'test'", {"data.learn_from": ["test"]})
    refused("alignment.file has no links", {"data.learn_from": ["dev"], "alignment.file": "links"})
    remove(marked, "tune", "dev", "test")
    refused("names dev, which has no files", {"data.learn_from": ["dev"]})
    refused("tuned on lattices", {"input_format": "plf"})
    refused("its 2 pairs are too few", {"data.train.lines": 2})


def sentences(numbers):
    return [([f"f{n}", "a", "b", "c"], [f"e{n}", "x", "y", "z"]) for n in numbers]


def test_drawn_pairs_are_runs_whose_copies_leave_with_them():
    pairs = sentences(range(500))
    again = [(f, ["other", *e]) for f, e in pairs] + [(["other", *f], e) for f, e in pairs[::-1]]
    bitext = bitext_of(pairs + pairs + again)
    rows, with_copies = draw(bitext, Tokenizers(), np.arange(100), None)
    assert len(rows) == 90 and rows.min() >= 100
    assert all((np.diff(run) == 1).all() for run in rows.reshape(-1, 10))
    rest, drawn = bitext.without(with_copies), bitext.take(rows)
    for side in "source", "target":
        assert not getattr(rest, side).contains(getattr(drawn, side).words()).any()
    assert len({tuple(words) for words in drawn.source.words()}) == 90
    assert np.array_equal(rows, draw(bitext, Tokenizers(), np.arange(100), None).rows)


def test_entries_are_not_drawn_unless_there_is_nothing_else():
    words = [([f"w{n}"], [f"v{n}"]) for n in range(600)]
    pasted = bitext_of(words + sentences(range(400)))
    listed = bitext_of(sentences(range(1000)), provenance_of([0] * 600 + [1] * 400, [1, 1], [0]))
    for bitext in pasted, listed:
        rows = draw(bitext, Tokenizers(), NONE, 50).rows
        assert len(rows) == 50 and rows.min() >= 600
    assert len(draw(bitext_of(words), Tokenizers(), NONE, 50).rows) == 50


def test_a_heavy_file_gives_more_but_keeps_half():
    def from_second(weight):
        provenance = provenance_of([0] * 2000 + [1] * 200, [1, weight])
        rows = draw(bitext_of(sentences(range(2200)), provenance), Tokenizers(), NONE, None).rows
        return (rows >= 2000).sum()

    assert from_second(1) < 60 and from_second(1000) == 100
