"""Features that are added to a trained system, and the text that features see."""

import pickle

import numpy as np
import pytest
import torch

from adnn_torch import InputError, Pro, Rescorer, RuleFeature, System, Trainer
from adnn_torch.grammar.index import build_index, indexed_corpus
from adnn_torch.search.derivation import alignment_of as links_of_trees
from adnn_torch.search.derivation import pieces_of, word_links
from tests.helpers import ROOT, alignment_of, bitext_of, lines_of


class Words(RuleFeature):
    initial_weight = 1.0

    def __init__(self, sizes):
        super().__init__()
        self.scores = torch.nn.Parameter(torch.zeros(sizes.target_words))

    def forward(self, rules):
        return (self.scores[rules.target] * (rules.target > 2)).sum(1)


class Bigrams(Rescorer):
    """Minus the number of bigrams that the training corpus lacks."""

    def __init__(self, sizes):
        super().__init__()
        self.register_buffer("seen", torch.zeros(sizes.target_words, sizes.target_words))

    def fit(self, data):
        words = data.hypotheses(range(len(data.bitext))).words
        self.seen[words[:, :-1], words[:, 1:]] = 1
        self.seen[0, 0] = 1

    def forward(self, hypotheses):
        return (self.seen[hypotheses.words[:, :-1], hypotheses.words[:, 1:]] - 1).sum(1)


@pytest.fixture
def system(adnn_run):
    return System.load(adnn_run.folder / "model", threads=1)


@pytest.fixture
def tuning(corpus):
    return lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en")


def test_an_added_rescorer_is_tuned_alone_and_a_feature_after_it_with_both_passes(
    system, tuning, tmp_path
):
    system.model.weights["dense"].data[0] = 0  # no language model, so that fluency is left to gain
    first_pass, before = system.model.dense_weights, system.bleu(*tuning).bleu
    system.add("bigrams", Bigrams)
    assert system.bleu(*tuning).bleu == pytest.approx(before, abs=1)  # but for ties
    system.tune(*tuning, Pro(iterations=2))
    rescored = system.bleu(*tuning).bleu
    assert rescored > before + 1  # more than ties can give
    assert system.model.dense_weights == first_pass

    system.add("target_words", Words)
    assert system.bleu(*tuning).bleu == rescored
    system.tune(*tuning, Trainer(iterations=1, batches=5, select="last"), k=10)
    assert system.model.features["target_words"].scores.std() > 0

    system.save(tmp_path / "model")
    loaded = System.load(tmp_path / "model", allow=[Words, Bigrams], threads=1)
    scores = [h.score for h in system.kbest(tuning[0][0])]
    for other in loaded, pickle.loads(pickle.dumps(system)):
        assert [h.score for h in other.kbest(tuning[0][0])] == pytest.approx(scores)


def test_a_new_trainable_feature_is_trained_by_default(system, tuning):
    system.model.weights["dense"].data[:2] = 0
    system.add("target_words", Words)
    system.tune(*tuning, k=5)
    assert system.model.features["target_words"].scores.std() > 0


def test_a_feature_that_cannot_be_added_changes_nothing(system):
    class Failing(Words):
        def fit(self, data):
            raise ZeroDivisionError

    class Shadowed(Words):
        def __init__(self, sizes):
            super().__init__(sizes)
            self.project = torch.nn.Linear(1, 1)

    with pytest.raises(ZeroDivisionError):
        system.add("new", Failing)
    for name, cls, options, complaint in [
        ("network", Words, {}, "already has network"),
        ("lm", Words, {}, "lm is taken"),
        ("keys", Words, {}, "keys is taken"),
        ("a.b", Words, {}, "letters, digits"),
        ("new", Words, {"size": 3}, "unexpected keyword argument 'size'"),
        ("new", Words, {"size": torch.ones(1)}, "cannot be saved"),
        ("new", system.model.features["network"], {}, "is not a class"),
        ("new", Shadowed, {}, "Shadowed.project cannot hold a module"),
    ]:
        with pytest.raises(InputError, match=complaint):
            system.add(name, cls, **options)
    assert list(system.model.features) == ["network"]


@pytest.mark.parametrize(
    ("forward", "complaint"),
    [
        (lambda rules: None, "returned NoneType"),
        (lambda rules: rules.dense("lm"), "one of .*local_lm"),
    ],
)
def test_a_mistake_in_forward_is_named(forward, complaint, system):
    system.add("new", type("New", (Words,), {"forward": lambda self, rules: forward(rules)}))
    with pytest.raises(InputError, match=complaint):
        system.translate("a")


def test_the_index_gives_back_its_corpus():
    random = np.random.default_rng(0)
    pairs = [
        [random.choice(list("abcdef"), random.integers(1, 9)).tolist() for _ in "fe"]
        for _ in range(50)
    ]
    links = [
        {(random.integers(len(f)), random.integers(len(e))) for _ in range(random.integers(9))}
        for f, e in pairs
    ]
    bitext, alignment = bitext_of(pairs), alignment_of(links)
    vocabularies = bitext.source.vocabulary, bitext.target.vocabulary
    found, aligned = indexed_corpus(build_index(bitext, alignment, 5), *vocabularies)
    assert [list(p) for p in zip(found.source.words(), found.target.words(), strict=True)] == pairs
    assert [list(map(tuple, row)) for row in aligned] == list(map(sorted, links))


def test_links_in_bulk_are_those_of_the_derivation_trees(system, tuning):
    sentences = [[], *(f"{line} unseen {line}".split() for line in tuning[0][:8]), []]
    kbest = system._first_pass.search(system._first_pass.extract(sentences), 30)
    trees = [pieces_of(kbest, h) for h in range(len(kbest))]
    assert any(len(n.children) == 2 for pieces in trees for p in pieces for n in p.walk())
    found = [sorted(map(tuple, row.tolist())) for row in word_links(kbest)]
    assert found == list(map(links_of_trees, trees))


def test_features_see_ordinary_text_spellings_and_one_numbering():
    system = System.load(ROOT / "tests/stored/v1/raw_text/model", threads=1)
    seen = {}

    class Reader(RuleFeature):
        sees_sentence = True

        def __init__(self, sizes):
            super().__init__()

        def fit(self, data):
            seen["words"] = data.bitext.source.vocabulary.words, data.bitext.target.vocabulary.words

        def forward(self, rules):
            seen.setdefault("rules", rules)
            return torch.zeros(len(rules))

    class Judge(Rescorer):
        def __init__(self, sizes):
            super().__init__()

        def forward(self, hypotheses):
            seen["hypotheses"] = hypotheses
            return torch.zeros(len(hypotheses))

    system.add("reader", Reader)
    system.add("judge", Judge)
    assert seen["words"] == system.vocabularies
    known = [word for word in system.vocabularies[0][4:] if word.isalpha()][:3]
    sentence = f"{' '.join(known).capitalize()}, zebra."
    best = system.kbest(sentence, 1)[0]

    rules, hypotheses = seen["rules"], seen["hypotheses"]
    assert rules.source_text == hypotheses.source_text == [sentence]
    assert rules.sentence_spellings == hypotheses.sentence_spellings == [best.source]
    copy = rules.source_spellings.index(["zebra"])
    assert (rules.target_spellings[copy], rules.target[copy, 0]) == (["zebra"], 3)
    assert (hypotheses.text[0], hypotheses.spellings[0]) == (best.text, best.words)
    assert list(map(tuple, hypotheses.alignment[0].nonzero().tolist())) == best.alignment
