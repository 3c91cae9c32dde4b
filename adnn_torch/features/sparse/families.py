"""The seven families of sparse features in Table 1 of Zhao et al.

A family lists, for a batch of rules, which rule has which key. A key is an integer below 2^56
from which the feature's name can be read back.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.sparse.model1 import TranslationTable, pair_keys
from adnn_torch.text.vocabulary import NULL, X1, X2, Vocabulary, is_word

Found = tuple[np.ndarray, np.ndarray]  # rules and keys

_LOW = (1 << 28) - 1  # the second id of `pair_keys`
_MAX_FERTILITY = 3
_FREQUENCY_BINS = np.array([1, 2, 3, 4, 6, 11, 21, 51, 101])  # each bin's lowest count
_SHAPE_BITS = 10  # up to five runs of words and non-terminals, at two bits each


class Pairs(NamedTuple):
    """Parallel arrays, with an entry per pair of a source word and a target word of one rule."""

    rule: np.ndarray
    source: np.ndarray  # index into the flattened source sides
    target: np.ndarray  # index into the target symbols
    linked: np.ndarray


class RuleWords:
    """Each side of n rules as one flat array of symbols, with the rule that each belongs to."""

    def __init__(self, rules: RuleBatch) -> None:
        self.count = len(rules)
        self.sides = rules.source_array  # [n, width]
        self.source = self.sides.ravel()
        self.source_rule = np.arange(len(self.source)) // self.sides.shape[1]
        self.targets = rules.target_rows
        self.target, self.target_rule = self.targets.values, self.targets.rows
        self.pair_count = rules.table.rules.columns["pair_count"][rules.ids]
        self._links = rules.link_rows.values

    @cached_property
    def pairs(self) -> Pairs:
        """Every source word with every target word of the same rule."""
        target, column = np.nonzero(
            is_word(self.sides)[self.target_rule] & is_word(self.target)[:, None]
        )
        rule = self.target_rule[target]
        linked = (self._links[target] >> column & 1).astype(bool)
        return Pairs(rule, rule * self.sides.shape[1] + column, target, linked)

    @cached_property
    def fertility(self) -> np.ndarray:
        """Per source symbol: how many target words it is linked to."""
        return np.bincount(self.pairs.source[self.pairs.linked], minlength=len(self.source))

    def per_rule(self, rule: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """[n]: the sum of `values`, or the number of entries, that `rule` gives to each rule."""
        return np.bincount(rule, values, self.count)


class Context(NamedTuple):
    """What `fit` has learned that the families consult."""

    lexicon: TranslationTable
    spontaneous: np.ndarray  # a flag per target id


class Family(NamedTuple):
    """A kind of sparse feature: `find` lists where it fires, and `name` spells one of its keys."""

    find: Callable[[RuleWords, Context], Found]
    name: Callable[[int, Vocabulary, Vocabulary], str]


def _word_pairs(words: RuleWords, context: Context) -> Found:
    f, e = words.source[words.pairs.source], words.target[words.pairs.target]
    listed = context.lexicon(f, e) > 0
    return words.pairs.rule[listed], pair_keys(f[listed], e[listed])


def _fertilities(words: RuleWords, _: Context) -> Found:
    real = is_word(words.source)
    fertility = np.minimum(words.fertility[real], _MAX_FERTILITY)
    return words.source_rule[real], pair_keys(words.source[real], fertility)


def _shapes(sides: Ragged) -> np.ndarray:
    """Each side in base-4 digits: 1 and 2 for X1 and X2, and 3 for a run of words."""
    kinds = np.minimum(sides.values, 3).astype(np.int64)
    opens = (kinds != NULL) & ((kinds != np.roll(kinds, 1)) | (sides.columns == 0))
    before = np.cumsum(opens) - opens
    digit = before - before[sides.offsets[sides.rows]]
    return sides.sums(np.where(opens, kinds << 2 * digit, 0))


def _spell(shape: int, word: str, separator: str) -> str:
    symbols = {X1: "X1", X2: "X2", 3: word}
    return separator.join(symbols[shape >> at & 3] for at in range(0, shape.bit_length(), 2))


def _rule_types(words: RuleWords, _: Context) -> Found:
    source = Ragged(words.source, np.arange(words.count + 1) * words.sides.shape[1])
    return np.arange(words.count), _shapes(source) << _SHAPE_BITS | _shapes(words.targets)


def _reordering_types(words: RuleWords, _: Context) -> Found:
    rules = np.flatnonzero((words.sides == X2).any(1))
    return rules, _shapes(words.targets)[rules]


def _spontaneous(words: RuleWords, context: Context) -> Found:
    chosen = context.spontaneous[words.target]
    return words.target_rule[chosen], words.target[chosen].astype(np.int64)


def _bigrams(words: RuleWords, _: Context) -> Found:
    real, rule = is_word(words.target), words.target_rule
    first = np.flatnonzero(real[:-1] & real[1:] & (rule[:-1] == rule[1:]))
    return rule[first], pair_keys(words.target[first], words.target[first + 1])


def _frequencies(words: RuleWords, _: Context) -> Found:
    seen = np.flatnonzero(words.pair_count > 0)
    bins = np.searchsorted(_FREQUENCY_BINS, words.pair_count[seen], "right") - 1
    return seen, _FREQUENCY_BINS[bins]


# The order is part of the model format: a family's number is the top byte of its keys.
FAMILIES = {
    "word_pair": Family(_word_pairs, lambda k, f, e: f"{f.word(k >> 28)} → {e.word(k & _LOW)}"),
    "fertility": Family(
        _fertilities,
        lambda k, f, e: f"{f.word(k >> 28)} v{k & _LOW}{'+' * (k & _LOW == _MAX_FERTILITY)}",
    ),
    "rule_type": Family(
        _rule_types,
        lambda k, f, e: (
            f"{_spell(k >> _SHAPE_BITS, 'F', '-')} → {_spell(k % 2**_SHAPE_BITS, 'E', '-')}"
        ),
    ),
    "reordering": Family(_reordering_types, lambda k, f, e: _spell(k, "W", "")),
    "spontaneous": Family(_spontaneous, lambda k, f, e: e.word(k)),
    "bigram": Family(_bigrams, lambda k, f, e: f"{e.word(k >> 28)} {e.word(k & _LOW)}"),
    "frequency": Family(_frequencies, lambda k, f, e: f"from {k}"),
}
