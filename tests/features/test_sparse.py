"""The sparse and dense features of Zhao et al."""

import math
from collections import defaultdict

import numpy as np
import pytest

from adnn_torch.features.sparse.counts import SparseFeatures
from adnn_torch.features.sparse.model1 import TranslationTable
from adnn_torch.features.sparse.model1_dense import Model1Dense
from tests.features.helpers import by_rule, fitted
from tests.helpers import bitext_of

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
