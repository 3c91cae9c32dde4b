"""What an aligned pair says of each source word: its translations, and its order in the target.

The same events are read off whole sentence pairs, to train on, and off rules, to score them. A
rule's edges are aligned words, so every event of a derivation is decided inside one of its rules.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from torch import Tensor

from adnn_torch.base.ragged import Ragged, gather_rows, offsets_of, row_ids
from adnn_torch.features.batch import RuleBatch, capped
from adnn_torch.features.rare_words import RareWords
from adnn_torch.text.vocabulary import NULL, X1, X2, is_word

MAX_FERTILITY = 3


class Events(NamedTuple):
    """Events of one kind, sorted by `source`, a flat index into [rows, width] source symbols."""

    source: np.ndarray
    outcome: np.ndarray
    share: np.ndarray  # a target word's links share its event


class WordEvents(NamedTuple):
    """All the events of some rules or sentence pairs, by kind."""

    translations: Events  # outcome: a linked target word
    fertilities: Events  # outcome: the number of linked target words
    insertions: Events  # outcome: the unaligned word before the first linked one, or NULL
    neighbours: np.ndarray  # [pairs, 2]: consecutive aligned words or non-terminals
    swapped: np.ndarray  # [pairs]: whether the target has them the other way round


def word_events(sources: np.ndarray, targets: Ragged, f: np.ndarray, e: np.ndarray) -> WordEvents:
    """Link i joins `sources.flat[f[i]]` and `targets.values[e[i]]`; links are sorted by (f, e)."""
    symbols, width = sources.ravel(), sources.shape[1]
    links_of_target = np.bincount(e, minlength=len(targets.values))
    words = np.flatnonzero(is_word(symbols))
    fertility = np.minimum(np.bincount(f, minlength=len(symbols))[words], MAX_FERTILITY)

    opens = np.diff(f, prepend=-1) > 0
    aligned, first_link = f[opens], e[opens]
    inserted = np.where((links_of_target == 0) & is_word(targets.values), targets.values, NULL)
    before = np.where(targets.columns[first_link] > 0, inserted[first_link - 1], NULL)

    place = np.full(len(symbols), -1)  # where each source symbol's translation starts
    place[aligned] = first_link
    for nonterminal in X1, X2:
        place[symbols == nonterminal] = np.flatnonzero(targets.values == nonterminal)
    placed = np.flatnonzero(place >= 0)
    neighbours = np.stack([placed[:-1], placed[1:]], 1)[placed[:-1] // width == placed[1:] // width]

    return WordEvents(
        Events(f, targets.values[e], (1 / links_of_target[e]).astype(np.float32)),
        Events(words, fertility, np.ones(len(words), np.float32)),
        Events(aligned, before, (1 / links_of_target[first_link]).astype(np.float32)),
        neighbours,
        place[neighbours[:, 0]] > place[neighbours[:, 1]],
    )


class PlacedEvents:
    """The events of rules at their sites, scored from tables over the sentences' tokens.

    They are found once per distinct rule, and looked up at each of its sites.
    """

    def __init__(self, rules: RuleBatch) -> None:
        self.rules = rules
        self.distinct, self.places = rules.distinct(with_sites=False)
        self.events, self.width = _events_of(self.distinct), self.distinct.source_array.shape[1]
        self.positions = rules.table.sites.positions[rules.sites].ravel()
        self.sentence_ids = rules.sentence_ids.cpu().numpy()
        lengths = (rules.sentences != 0).sum(1).cpu().numpy()
        self.first_token = offsets_of(lengths)[self.sentence_ids]
        self.last_position = lengths[self.sentence_ids] - 1

    def total(self, events: Events, log_p: Tensor, rare_words: RareWords | None = None) -> Tensor:
        """[candidates], from `log_p`, which is [tokens, outcomes]."""
        tensor, outcomes = self.rules.tensor, log_p.shape[1]
        event, candidate = self._at_sites(events.source)
        symbol = candidate * self.width + (events.source % self.width)[event]
        token = tensor(self.first_token[candidate] + self.positions[symbol])
        outcome = tensor(events.outcome)
        terms = log_p.take(token * outcomes + capped(outcome, outcomes)[event])
        if rare_words:
            terms += rare_words(outcome)[event]
        return self._sum(candidate, terms * tensor(events.share[event]))

    def total_of_swaps(self, logits: Tensor) -> Tensor:
        """[candidates]: the log-odds of their swaps against monotone order, which glue gives."""
        swaps, positions = self.events.neighbours[self.events.swapped], self.positions
        event, candidate = self._at_sites(swaps[:, 0])
        left, right = (candidate[:, None] * self.width + swaps[event] % self.width).T
        # A non-terminal stands for its word nearest the boundary.
        left = np.where(positions[left] >= 0, positions[left], positions[left + 1] - 1)
        right = np.where(positions[right] >= 0, positions[right], positions[right - 1] + 1)
        # A lattice's detour may have words beyond the ends of its best path.
        left, right = np.clip([left, right], 0, self.last_position[candidate])
        cells = (self.rules.tensor(a).long() for a in (self.sentence_ids[candidate], left, right))
        return self._sum(candidate, logits[tuple(cells)])

    def _at_sites(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For every event of every candidate: which event, and which candidate."""
        per_rule = np.bincount(sources // self.width, minlength=len(self.distinct))
        found, offsets = gather_rows(offsets_of(per_rule), self.places)
        return found, row_ids(offsets)

    def _sum(self, candidate: np.ndarray, terms: Tensor) -> Tensor:
        return terms.new_zeros(len(self.rules)).index_add_(0, self.rules.tensor(candidate), terms)


def _events_of(rules: RuleBatch) -> WordEvents:
    sources, targets, masks = rules.source_array, rules.target_rows, rules.link_rows.values
    e, column = np.nonzero(masks[:, None] >> np.arange(sources.shape[1], dtype=np.uint16) & 1)
    f = targets.rows[e] * sources.shape[1] + column
    order = np.argsort(f, kind="stable")
    return word_events(sources, targets, f[order], e[order])
