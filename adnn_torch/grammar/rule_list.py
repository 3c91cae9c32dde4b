"""Rules in the order in which they were given, and their grouping by pattern."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged, gather_rows, offsets_of
from adnn_torch.grammar.table import Rules
from adnn_torch.text.vocabulary import NULL, X1, X2, Vocabulary


class Rule(NamedTuple):
    """One rule, spelled out. A symbol is a word, or non-terminal 1 or 2."""

    source: Sequence[str | int]
    target: Sequence[str | int]
    features: dict[str, float]
    links: Sequence[tuple[int, int]] = ()  # (source symbol, target symbol), between words


@dataclass(frozen=True, eq=False)
class RuleList:
    """As `Rules`, but in any order. The symbols after X2 are its own words, in their order."""

    source_words: list[str]
    target_words: list[str]
    patterns: Ragged  # each distinct source side once
    pattern_ids: np.ndarray  # [rules]
    targets: Ragged
    links: np.ndarray
    columns: dict[str, np.ndarray]

    @classmethod
    def of(cls, given: Iterable[Rule]) -> RuleList:
        """For a few rules that are written in Python. Files have a parser of their own."""
        rules, sides = list(given), dict[tuple[str | int, ...], int]()
        pattern_ids = [sides.setdefault(tuple(rule.source), len(sides)) for rule in rules]
        source_words, patterns = _encoded(list(sides))
        target_words, targets = _encoded([rule.target for rule in rules])
        links = np.zeros(len(targets.values), np.uint16)
        for rule, first in zip(rules, targets.offsets, strict=False):
            for f, e in rule.links:
                links[first + e] |= 1 << f
        columns = {
            name: np.array([rule.features.get(name, 0) for rule in rules], np.float32)
            for name in dict.fromkeys(name for rule in rules for name in rule.features)
        }
        ids = np.array(pattern_ids, np.int32)
        return cls(source_words, target_words, patterns, ids, targets, links, columns)

    def grouped(self, source: Vocabulary, target: Vocabulary) -> Rules:
        """With each pattern's rules together. Their words are added to the two vocabularies."""
        order = np.argsort(self.pattern_ids, kind="stable")
        symbols, target_offsets = gather_rows(self.targets.offsets, order)
        patterns = self.patterns.padded(int(self.patterns.lengths.max(initial=1)))
        return Rules(
            _ids(self.source_words, source)[patterns],
            offsets_of(np.bincount(self.pattern_ids)),
            Ragged(_ids(self.target_words, target)[self.targets.values[symbols]], target_offsets),
            self.links[symbols],
            {name: column[order] for name, column in self.columns.items()},
        )


def _encoded(sides: Sequence[Sequence[str | int]]) -> tuple[list[str], Ragged]:
    words = list(dict.fromkeys(s for side in sides for s in side if isinstance(s, str)))
    ids = {symbol: n for n, symbol in enumerate([1, 2, *words], X1)}
    return words, Ragged.from_rows([[ids[symbol] for symbol in side] for side in sides])


def _ids(words: list[str], vocabulary: Vocabulary) -> np.ndarray:
    return np.array([NULL, X1, X2, *map(vocabulary.add, words)], np.int32)
