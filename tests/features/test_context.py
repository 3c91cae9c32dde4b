"""The features that see the sentence learn what only the context can tell."""

import pytest
import torch

from adnn_torch.features.context.attention import AttentionRescorer
from adnn_torch.features.context.lexicon import NeuralLexicon
from adnn_torch.features.context.selection import RuleSelection
from adnn_torch.features.hypotheses import HypothesisBatch
from tests.features.helpers import by_rule, fitted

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
