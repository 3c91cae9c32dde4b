"""The sparse and dense features of Zhao et al., and the features that see the sentence."""

import math
from collections import defaultdict

import numpy as np
import pytest
import torch

from adnn_torch import RuleBatch, Sizes, TrainingData
from adnn_torch.base.progress import Monitor
from adnn_torch.features.context.attention import AttentionRescorer
from adnn_torch.features.context.lexicon import NeuralLexicon
from adnn_torch.features.context.selection import RuleSelection
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.sparse.counts import SparseFeatures
from adnn_torch.features.sparse.model1 import TranslationTable
from adnn_torch.features.sparse.model1_dense import Model1Dense
from adnn_torch.grammar.extraction import CorpusGrammar, ExtractionSettings
from adnn_torch.nn.softmax import word_log_probabilities, word_softmax
from tests.helpers import alignment_of, bitext_of


def fitted(cls, corpus, folder, **options):
    rows = [(f.split(), e.split()) for f, e, _ in corpus]
    links = [[tuple(map(int, link.split("-"))) for link in row[2].split()] for row in corpus]
    bitext, alignment = bitext_of(rows), alignment_of(links)
    grammar = CorpusGrammar.build(bitext, alignment, ExtractionSettings())
    torch.manual_seed(0)
    feature = cls(
        Sizes(len(grammar.source_vocabulary), len(grammar.target_vocabulary), 5, 12), **options
    )
    feature.fit(
        TrainingData(
            bitext, alignment, None, grammar.table, None, torch.device("cpu"), folder, Monitor()
        )
    )
    return feature.eval(), grammar


def by_rule(feature, grammar, sentence):
    """Each candidate's values by name, keyed by its rule."""
    table = grammar.table([["padding"] * 9, sentence.split()])
    rules, sites = table.candidates(1, 2)
    values = feature.checked(RuleBatch(table, rules, sites))
    rows = values.numpy() if isinstance(values, torch.Tensor) else values.toarray()
    names = feature.names(grammar.source_vocabulary, grammar.target_vocabulary)
    return {
        " > ".join(map(" ".join, table.describe(rule))): {
            n: v for n, v in zip(names, row.tolist(), strict=True) if v
        }
        for rule, row in zip(rules, rows, strict=True)
    }


CORPUS = [
    ("a ga no b", "B of the A", "0-3 2-1 3-0"),
    ("a no c", "C C of the A", "0-4 1-2 2-0 2-1"),
    ("c ga", "the C", "0-0 0-1"),
]


def test_all_seven_families_by_name(tmp_path):
    feature, grammar = fitted(SparseFeatures, CORPUS, tmp_path, min_probability=0.0)
    found = by_rule(feature, grammar, "a no c unseen")
    assert found["[X1] no [X2] > [X2] of the [X1]"] == {
        "word_pair: no → of": 1,
        "word_pair: no → the": 1,
        "fertility: no v1": 1,
        "rule_type: X1-F-X2 → X2-E-X1": 1,
        "reordering: X2WX1": 1,
        "spontaneous: the": 1,
        "bigram: of the": 1,
        "frequency: from 1": 1,
    }
    assert found["c > C C"]["word_pair: c → C"] == 2
    assert "fertility: c v2" in found["c > C C"]
    assert found["unseen > unseen"] == {"rule_type: F → E": 1}


def test_a_family_can_be_switched_off(tmp_path):
    feature, grammar = fitted(SparseFeatures, CORPUS, tmp_path, families={"bigram": False})
    names = feature.names(grammar.source_vocabulary, grammar.target_vocabulary)
    assert len({name.split(":")[0] for name in names}) == 6
    assert not any(name.startswith("bigram") for name in names)


def textbook_model1(pairs):
    t = defaultdict(lambda: 1.0)
    for _ in range(5):
        counts, totals = defaultdict(float), defaultdict(float)
        for given, words in pairs:
            for word in words:
                for g in [0, *given]:
                    share = t[g, word] / sum(t[other, word] for other in [0, *given])
                    counts[g, word] += share
                    totals[g] += share
        t = {pair: count / totals[pair[0]] for pair, count in counts.items()}
    return t


def test_model_1_is_the_textbooks():
    bitext = bitext_of([(f.split(), e.split()) for f, e, _ in CORPUS])
    source, target, lexicon = bitext.source.sentences, bitext.target.sentences, TranslationTable()
    lexicon.estimate(source, target, 0)
    expected = textbook_model1(
        [(f.tolist(), e.tolist()) for f, e in zip(source, target, strict=True)]
    )
    assert lexicon(*np.array(list(expected)).T) == pytest.approx(list(expected.values()), rel=1e-5)


def test_word_pairs_of_a_large_corpus_come_from_evenly_spaced_sentences(tmp_path):
    # 16, 15 and 4 word pairs: 35 in all, so a limit of 20 leaves every other sentence pair.
    feature, grammar = fitted(
        SparseFeatures, CORPUS, tmp_path, min_probability=0.0, sample_word_pairs=20
    )
    names = feature.names(grammar.source_vocabulary, grammar.target_vocabulary)
    assert {"word_pair: a → A", "word_pair: c → C"} <= set(names)
    assert "word_pair: a → C" not in names  # they meet only in the second
    whole, _ = fitted(SparseFeatures, CORPUS, tmp_path, min_probability=0.0)
    assert "word_pair: a → C" in whole.names(grammar.source_vocabulary, grammar.target_vocabulary)


def test_the_dense_features(tmp_path):
    found = by_rule(*fitted(Model1Dense, CORPUS, tmp_path), "a ga no c")
    t = textbook_model1([(f.split(), e.split()) for f, e, _ in CORPUS])
    values = found["c > the C"]
    assert values.pop("model1_e_given_f") == pytest.approx(
        sum(math.log((t[0, e] + t["c", e]) / 2) for e in ("the", "C"))
    )
    assert values.pop("model1_f_given_e") < 0
    assert values == {
        "phrases": 1,
        "content_to_spontaneous": 1,
        "spontaneous_from_content": 1,
        "seen_once": 1,
    }
    assert found["[X1] ga no > of the [X1]"]["unaligned_source"] == 1


# What "bank" means, and whether the pair around "x" swaps, depend on a word outside the rule.
IN_CONTEXT = [
    ("river p bank x q", "RIVER P SHORE X Q", "0-0 1-1 2-2 3-3 4-4"),
    ("money p bank x q", "MONEY P X BANK Q", "0-0 1-1 2-3 3-2 4-4"),
] * 40
SMALL = {
    "dimension": 16,
    "dropout": 0.0,
    "training": {"epochs": 80, "batch_words": 100, "rate": 0.02},
}


@pytest.mark.parametrize(("cls", "value"), [(NeuralLexicon, "0"), (RuleSelection, "translation")])
def test_word_choice_follows_the_context(cls, value, tmp_path):
    feature, grammar = fitted(cls, IN_CONTEXT, tmp_path, **SMALL)
    for sentence, right, wrong in (
        ("river p bank x q", "SHORE", "BANK"),
        ("money p bank x q", "BANK", "SHORE"),
    ):
        found = by_rule(feature, grammar, sentence)
        assert found[f"bank > {right}"].get(value, 0) > found[f"bank > {wrong}"][value] + 2


def test_reordering_follows_the_context_whichever_rule_does_it(tmp_path):
    feature, grammar = fitted(RuleSelection, IN_CONTEXT, tmp_path, **SMALL)
    for sentence, sign in ("river p bank x q", -1), ("money p bank x q", 1):
        found = by_rule(feature, grammar, sentence)
        odds = found["bank x > X BANK"]["order"]
        assert sign * odds > 1
        assert found["bank [X1] > [X1] BANK"]["order"] == pytest.approx(odds)
        assert found["[X1] x > X [X1]"]["order"] == pytest.approx(odds)
        assert "order" not in found["bank x > SHORE X"]


def test_the_rescorer_prefers_the_right_translation_whatever_the_padding(tmp_path):
    # At a higher rate, some seeds settle on a decoder that ignores the source.
    options = SMALL | {"training": {"epochs": 50, "batch_words": 100, "rate": 0.01}}
    rescorer, grammar = fitted(AttentionRescorer, IN_CONTEXT, tmp_path, **options)
    sources = grammar.source_vocabulary.encode([row[0].split() for row in IN_CONTEXT[:2]])
    targets = grammar.target_vocabulary.encode([row[1].split() for row in IN_CONTEXT[:2]] * 2)

    def scores(width):
        sentences, words = (torch.tensor(side.padded(width)).long() for side in (sources, targets))
        return rescorer(HypothesisBatch(sentences, torch.tensor([0, 0, 1, 1]), words))

    assert scores(5) == pytest.approx(scores(9).numpy(), abs=1e-5)
    assert min(scores(5)[[0, 3]]) > max(scores(5)[[1, 2]]) + 2


@pytest.mark.parametrize("words", [10, 2500])
def test_word_log_probabilities_are_torchs(words):
    softmax, inputs = word_softmax(8, words), torch.randn(200, 8)
    assert torch.allclose(word_log_probabilities(softmax, inputs), softmax.log_prob(inputs))
