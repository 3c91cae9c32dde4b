"""Which source words each word of a translation has, whether or not it has a derivation."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from adnn_torch.base.ragged import Ragged, gather_rows
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.derivation import word_links
from adnn_torch.search.kbest import KBest, Lists
from adnn_torch.text.vocabulary import is_word

_RIVAL_SHARE = 0.3  # a source word with this share of the best one's evidence may be the right one


def links_of(lists: Lists, hypothesis: int) -> list[set[int]]:
    """For each word of a hypothesis, the positions of the source words that it translates."""
    words, table, sentence = lists.words[hypothesis], lists.table, lists.sentence_of(hypothesis)
    links: list[set[int]] = [set() for _ in words]
    if isinstance(lists, KBest):
        for source, target in word_links(lists.take(np.array([hypothesis])))[0].tolist():
            links[target].add(source)
    else:
        links = _linked(Evidence(table, sentence).of(words, are_all=True))
    given = table.given[sentence] if table.given else None
    if given and (form := given.form_of(lists.translation(hypothesis))) is not None:
        for target in range(len(given.forms[form])):
            links[target] = {f for f, e in given.links if e == target}
    return links


class Evidence:
    """For a target word and a word of one sentence: p(e|f) p(f|e), over the rules that link them.

    Another toolkit's rules count equally, and link all their words if they have no links.
    """

    def __init__(self, table: RuleTable, sentence: int) -> None:
        self.table, self.sentence = table, sentence
        (rules, sites), columns = table.candidates(sentence, sentence + 1), table.rules.columns
        symbols, offsets = gather_rows(table.rules.targets.offsets, rules)
        self.targets = targets = Ragged(table.rules.targets.values[symbols], offsets)
        self._rows, self._links = targets.rows, table.rules.links[symbols]
        self._positions = table.sites.positions[sites]
        if "p_e_given_f" in columns:
            self._weights = np.exp(columns["p_e_given_f"][rules] + columns["p_f_given_e"][rules])
        else:
            self._weights = 1 / np.diff(table.rules.offsets)[table.sites.patterns[sites]]
            is_bare = (targets.sums(self._links.astype(int)) == 0)[self._rows]
            self._links[is_bare & is_word(targets.values)] = np.iinfo(np.uint16).max

    def of(self, words: np.ndarray, are_all: bool = False) -> np.ndarray:
        """[words, source words]. If they `are_all`, rules with other words do not count."""
        targets, (distinct, places) = self.targets.values, np.unique(words, return_inverse=True)
        is_among = np.isin(targets, distinct)
        lacking = np.bincount(self._rows, is_word(targets) & ~is_among, len(self._weights))
        used = np.flatnonzero(is_among)
        rows = np.searchsorted(distinct, targets[used])
        return self._summed(used, rows, len(distinct), self._weights * ~(are_all & (lacking > 0)))[
            places
        ]

    @cached_property
    def totals(self) -> np.ndarray:
        """[source words]: the sum for all target words, which is never zero."""
        used = np.flatnonzero(self._links)
        return self._summed(used, np.zeros_like(used), 1, self._weights)[0] + 1e-30

    def _summed(
        self, symbols: np.ndarray, rows: np.ndarray, count: int, weights: np.ndarray
    ) -> np.ndarray:
        """[count, source words]: the rules' `weights` for the links of `symbols`, by `rows`."""
        length = len(self.table.sentences[self.sentence])
        width = np.arange(self._positions.shape[1], dtype=np.uint16)
        linked, column = np.nonzero(self._links[symbols, None] >> width & 1)
        owners = self._rows[symbols[linked]]
        positions = self._positions[owners, column]
        cells, weights = (
            rows[linked] * length + positions.clip(0),
            weights[owners] * (positions >= 0),
        )
        return np.bincount(cells, weights, count * length).reshape(count, length)


def _linked(evidence: np.ndarray) -> list[set[int]]:
    """A word with several likely sources takes the one nearest to those of its neighbours."""
    best = evidence.max(1, initial=0, keepdims=True)
    likely = [np.flatnonzero(row) for row in (evidence >= _RIVAL_SHARE * best) & (evidence > 0)]
    sure = [n for n, sources in enumerate(likely) if len(sources) == 1]
    links: list[set[int]] = []
    for n, sources in enumerate(likely):
        if len(sources) > 1:
            anchor = min(sure, key=lambda other: abs(other - n - 0.1), default=None)
            expected = n if anchor is None else likely[anchor][0] + n - anchor
            sources = sources[[np.abs(sources - expected).argmin()]]
        links.append(set(sources.tolist()))
    return links
