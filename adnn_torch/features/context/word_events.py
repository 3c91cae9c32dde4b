"""What an aligned pair says of each source word: its translations, and its order in the target.

The same events are read off whole sentence pairs, to train on, and off rules, to score them. A
rule's edges are aligned words, so every event of a derivation is decided inside one of its rules.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged
from adnn_torch.text.vocabulary import NULL, X1, X2, is_word

MAX_FERTILITY = 3


class Events(NamedTuple):
    """`source` is a flat index into the [rows, width] source symbols. All are sorted by it."""

    source: np.ndarray
    outcome: np.ndarray
    share: np.ndarray  # a target word's links share its event


class WordEvents(NamedTuple):
    """All the events of some rules or sentence pairs, by kind."""

    translations: Events  # outcome: a linked target word
    fertilities: Events  # outcome: how many there are
    insertions: Events  # outcome: the unaligned word before the first of them, or NULL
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
