"""Held-out sentences in the training data mislead no tuner, and duplicates mislead no fold."""

import pytest
import torch

from adnn_torch import InputError, RuleFeature, train
from adnn_torch.corpus.bitext import Text
from adnn_torch.corpus.checks import leaked_rows
from adnn_torch.training.stages.cross_fitting import _folds
from tests.helpers import KINDS, bitext_of, lines_of, write

LANGUAGES = "syn", "en"


@pytest.fixture
def leaky(tiny, own_corpus, tmp_path):
    """Training begins with tune and dev, each pair of which has a word of its own."""
    for language in LANGUAGES:
        leaked = []
        for split in "tune", "dev":
            path = own_corpus / f"{split}.{language}"
            marked = [f"{language}{split}{n} {line}" for n, line in enumerate(lines_of(path))]
            leaked += lines_of(write(path, marked))
        path = own_corpus / f"train.{language}"
        write(path, leaked + lines_of(path))
    return tiny | {"data.dir": own_corpus, "run_dir": tmp_path / "run"}


def diagonal_links(folder):
    pairs = zip(*(lines_of(folder / f"train.{code}") for code in LANGUAGES), strict=True)
    shorter = [min(len(side.split()) for side in pair) for pair in pairs]
    return write(folder / "links", [" ".join(f"{i}-{i}" for i in range(n)) for n in shorter])


def test_tuning_is_that_of_the_clean_corpus_and_the_model_has_every_pair(leaky, corpus, tmp_path):
    folder = leaky["data.dir"]
    settings = leaky | {"alignment.file": diagonal_links(folder), "tuner.select": "last"}
    run = train(settings, system="hiero")
    assert run.results["seen"] == {"tune": 0, "dev": 0, "test": 0}
    assert run.system.translate("syntune3") == "entune3"
    assert run.system.translate("syndev3") == "endev3"
    test = run.system.translate(lines_of(folder / "test.syn"))
    assert test == lines_of(run.folder / "translations/test.hiero.txt")

    for language in LANGUAGES:
        write(folder / f"train.{language}", lines_of(corpus / f"train.{language}"))
    diagonal_links(folder)
    clean = train(settings | {"run_dir": tmp_path / "clean"}, system="hiero")
    ours, theirs = (r.results["steps"]["hiero"] for r in (run, clean))
    assert ours["iterations"][0] == theirs["iterations"][0]
    assert ours["dev"] == theirs["dev"]
    assert run.system.model.dense_weights == pytest.approx(
        clean.system.model.dense_weights, abs=1e-3
    )


class Memory(RuleFeature):
    """Counts the target words that `fit` has seen."""

    def __init__(self, sizes):
        super().__init__()
        self.register_buffer("counts", torch.zeros(sizes.target_words))

    def fit(self, data):
        self.counts += torch.as_tensor(data.bitext.target.counts)

    def forward(self, rules):
        return torch.zeros(len(rules))


def test_features_are_fitted_without_the_pairs(leaky, corpus):
    system = train(leaky | {"cross_fit.sentences": 0}, feature=Memory).system
    counts = system.model.features["custom"].counts.tolist()
    seen = {word: n for word, n in zip(system.vocabularies[1], counts, strict=True) if n}
    words = " ".join(lines_of(corpus / "train.en")).split()
    assert seen == {word: words.count(word) for word in set(words)}


@pytest.mark.parametrize("kind", ["adnn_e", pytest.param("hybrid", marks=pytest.mark.slow)])
def test_networks_go_on_to_serve_the_whole_corpus(kind, leaky):
    run = train(leaky | KINDS[kind])
    last, sources = run.results["final"], lines_of(leaky["data.dir"] / "test.syn")
    assert run.system.translate(sources) == lines_of(run.folder / f"translations/test.{last}.txt")
    leaked = lines_of(leaky["data.dir"] / "tune.syn")[3]
    assert any("entune3" in rule.target for rule in run.system.rules(leaked))
    assert "endev" not in (run.folder / f"translations/dev.{last}.txt").read_text()


def test_tuning_on_the_training_data_itself_is_refused(tiny, corpus, tmp_path):
    files = {"data.tune.src": corpus / "train.syn", "data.tune.tgt": corpus / "train.en"}
    with pytest.raises(InputError, match=r"300 of the 300 .* data.tune.lines"):
        train(tiny | files, run_dir=tmp_path / "run")


def test_sentences_that_recur_by_chance_stay():
    def leaked(*sentences):
        return leaked_rows([s.split() for s in sentences], text, lambda *_: "")

    long, new = "a b c d e f", "g h i j k l m n o p"
    text = Text.of(s.split() for s in ["yes", long, "yes", "a cat", long])
    assert leaked("yes", new) == []
    assert leaked("yes", "a cat", long, new) == [3, 1, 4]
    assert leaked("a cat", *[new] * 20) == []


def test_duplicates_share_a_fold_and_are_decoded_once():
    pairs = [([f"f{n}"], [f"e{n}"]) for n in range(5)] + [(["f0"], ["other"])]
    bitext = bitext_of(pairs + pairs[::-1])
    assert [(list(fold), list(decoded)) for fold, decoded in _folds(bitext, 3, 99)] == [
        ([0, 1, 10, 11], [0, 1]),
        ([2, 3, 8, 9], [2, 3]),
        ([4, 5, 6, 7], [4, 5]),
    ]
    assert list(_folds(bitext_of(pairs[:1] * 4), 3, 99)) == []


def test_a_doubled_corpus_is_no_easier_for_its_folds(tiny, own_corpus, tmp_path):
    def fold_bleu(name):
        links = {"alignment.file": diagonal_links(own_corpus), "data.dir": own_corpus}
        untuned = {"tuner.iterations": 0, "trainer.iterations": 0}
        run = train(tiny | links | untuned, system="adnn_e", run_dir=tmp_path / name)
        return run.results["steps"]["joint"]["fold_bleu"][0]

    single = fold_bleu("single")
    for path in own_corpus.glob("train.*"):
        write(path, lines_of(path) * 2)
    assert fold_bleu("doubled") == pytest.approx(single, abs=10)
