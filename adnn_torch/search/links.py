"""Which source words each word of a translation has, whether or not it has a derivation."""

from __future__ import annotations

import numpy as np

from adnn_torch.base.ragged import Ragged, gather_rows
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.derivation import word_links
from adnn_torch.search.kbest import KBest, Lists
from adnn_torch.text.vocabulary import is_word

_RIVAL_SHARE = 0.3  # a source word with this share of the best one's evidence may be the right one


def links_of(lists: Lists, hypothesis: int) -> list[set[int]]:
    """For each word of a hypothesis, the positions of the source words that it translates."""
    words = lists.words[hypothesis]
    if not isinstance(lists, KBest):
        return _linked(_evidence(lists.table, lists.sentence_of(hypothesis), words))
    links: list[set[int]] = [set() for _ in words]
    for source, target in word_links(lists.take(np.array([hypothesis])))[0].tolist():
        links[target].add(source)
    return links


def _evidence(table: RuleTable, sentence: int, words: np.ndarray) -> np.ndarray:
    """[words, source words]: p(e|f) p(f|e), summed over the rules that link the two.

    A rule counts if the translation has all its words.
    """
    rules, sites = table.candidates(sentence, sentence + 1)
    symbols = Ragged(*gather_rows(table.rules.targets.offsets, rules))
    targets, columns = table.rules.targets.values[symbols.values], table.rules.columns
    lacking = np.bincount(symbols.rows, is_word(targets) & ~np.isin(targets, words), len(rules))
    used = np.flatnonzero((lacking == 0)[symbols.rows] & is_word(targets))
    width = np.arange(table.rules.patterns.shape[1], dtype=np.uint16)
    linked, column = np.nonzero(table.rules.links[symbols.values[used], None] >> width & 1)
    owners = symbols.rows[used[linked]]
    weights = np.exp(columns["p_e_given_f"][rules[owners]] + columns["p_f_given_e"][rules[owners]])
    distinct, places = np.unique(words, return_inverse=True)
    evidence = np.zeros((len(distinct), len(table.sentences[sentence])))
    cells = (
        np.searchsorted(distinct, targets[used[linked]]),
        table.sites.positions[sites[owners], column],
    )
    np.add.at(evidence, cells, weights)
    return evidence[places]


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
