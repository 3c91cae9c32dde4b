"""The dense rule features of Zhao et al., section 4."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from adnn_torch.features.base import RuleFeature, Sizes, TrainingData
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.sparse.families import RuleWords
from adnn_torch.features.sparse.model1 import HostTables, TranslationTable, spontaneous_words
from adnn_torch.text.vocabulary import NULL, X1, Vocabulary, is_word

_FLOOR = 1e-4
_NAMES = (
    "model1_e_given_f",
    "model1_f_given_e",
    "phrases",
    "hierarchical_rules",
    "content_to_spontaneous",
    "spontaneous_from_content",
    "seen_once",
    "seen_twice",
    "seen_more",
    "unaligned_source",
)


class Model1Dense(HostTables, RuleFeature):
    """Ten of the paper's twelve. The two relative frequencies are in the linear model already."""

    refitted_per_fold = True
    width = len(_NAMES)
    source_spontaneous: Tensor
    target_spontaneous: Tensor

    def __init__(self, sizes: Sizes, spontaneous: int = 30) -> None:
        super().__init__()
        self.spontaneous = spontaneous
        self.forwards, self.backwards = TranslationTable(), TranslationTable()
        for side, words in ("source", sizes.source_words), ("target", sizes.target_words):
            self.register_buffer(f"{side}_spontaneous", torch.zeros(words, dtype=torch.bool))

    def fit(self, data: TrainingData) -> None:
        source, target = data.bitext.source.sentences, data.bitext.target.sentences
        self.forwards.estimate(source, target, _FLOOR)
        self.backwards.estimate(target, source, _FLOOR)
        sides = (source, self.source_spontaneous), (target, self.target_spontaneous)
        for side, (text, flags) in enumerate(sides):
            flags.copy_(spontaneous_words(text, data.alignment, side, len(flags), self.spontaneous))

    def names(self, source: Vocabulary, target: Vocabulary) -> list[str]:
        return list(_NAMES)

    def forward(self, rules: RuleBatch) -> Tensor:
        words = RuleWords(rules)
        pairs = words.pairs
        f, e = words.source[pairs.source], words.target[pairs.target]
        content_f = ~self.source_spontaneous.numpy()[f]
        mismatched = pairs.linked & content_f & self.target_spontaneous.numpy()[e]
        hierarchical = (words.sides == X1).any(1)
        source = words.source, words.source_rule, pairs.source
        target = words.target, words.target_rule, pairs.target
        columns = [
            _model1(words, self.forwards, f, *target),
            _model1(words, self.backwards, e, *source),
            ~hierarchical,
            hierarchical,
            words.per_rule(words.source_rule[np.unique(pairs.source[mismatched])]),
            words.per_rule(words.target_rule[np.unique(pairs.target[mismatched])]),
            words.pair_count == 1,
            words.pair_count == 2,
            words.pair_count > 2,
            words.per_rule(words.source_rule, is_word(words.source) & (words.fertility == 0)),
        ]
        return rules.tensor(np.stack(columns, 1, dtype=np.float32))


def _model1(
    words: RuleWords,
    t: TranslationTable,
    given: np.ndarray,
    symbols: np.ndarray,
    rule: np.ndarray,
    paired: np.ndarray,
) -> np.ndarray:
    """Sum over one side's words of ln of their mean t, given each other word and NULL."""
    from_words = np.bincount(paired, t(given, symbols[paired]), len(symbols))
    total = t(np.full(len(symbols), NULL), symbols) + from_words
    mean = total / (1 + np.bincount(paired, minlength=len(symbols)))
    return words.per_rule(rule, np.log(np.maximum(mean, _FLOOR)) * is_word(symbols))
