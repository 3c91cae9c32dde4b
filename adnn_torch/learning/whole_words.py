"""Learning the words that a model divides into subwords, which are its rare ones, as wholes.

The subwords of a new word are old ones with other meanings. Alone they would be linked by chance or
not at all, and the model would go on translating the word piece by piece.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from adnn_torch.corpus.pair_aligner import link_posteriors
from adnn_torch.text.tokenizing.spacing import continues_word

# Emissions, beside 1 for two words that both lack links.
_KNOWN_PARTNER, _NO_PARTNER, _UNLINKED = 100.0, 0.01, 0.1

Words = tuple[str, ...]


def word_starts(subwords: Sequence[str]) -> list[int]:
    """Where each whole word begins, and then the end."""
    return [*(n for n, s in enumerate(subwords) if not (n and continues_word(s))), len(subwords)]


def with_whole_words(links: np.ndarray, source: Sequence[str], target: Sequence[str]) -> np.ndarray:
    """`links`, [links, 2], mended so that a word is linked in all its subwords or in none."""
    if not any(map(continues_word, (*source, *target))):
        return links
    starts = word_starts(source), word_starts(target)
    linked = np.zeros((len(source), len(target)), bool)
    linked[tuple(links.T)] = True
    _give_up_shared_partners(linked, starts)
    _give_up_shared_partners(linked.T, (starts[1], starts[0]))
    for f, e in _leftover_pairs(linked, starts, (source, target)):
        linked[starts[0][f] : starts[0][f + 1], starts[1][e] : starts[1][e + 1]] = True
    _spread_within_words(linked, starts[0])
    _spread_within_words(linked.T, starts[1])
    return np.argwhere(linked).astype(links.dtype)


def divided_words(
    links: np.ndarray, source: Sequence[str], target: Sequence[str]
) -> Iterator[tuple[Words, Words]]:
    """Each divided word of the source that has a run of whole words to itself, with that run."""
    f, e = links.T
    for first, stop in pairwise(word_starts(source)):
        if stop - first > 1 and len(own := e[(f >= first) & (f < stop)]):
            begin, end = int(own.min()), int(own.max()) + 1
            is_whole = {begin, end} <= set(word_starts(target))
            if is_whole and np.count_nonzero((e >= begin) & (e < end)) == len(own):
                yield tuple(source[first:stop]), tuple(target[begin:end])


def _give_up_shared_partners(linked: np.ndarray, starts: tuple[list[int], list[int]]) -> None:
    """A divided word, in the rows, that has a partner to itself leaves any others to their own."""
    whole, (own, other) = _between_words(linked, starts), map(np.diff, starts)
    yields = (own > 1) & (whole & (whole.sum(0) == 1)).any(1)
    dropped = np.outer(yields, whole[~yields].any(0))
    linked &= ~dropped.repeat(own, 0).repeat(other, 1)


def _spread_within_words(linked: np.ndarray, starts: list[int]) -> None:
    """A subword, in the rows, that has no link gets those of the nearest in its word."""
    for word in (linked[first:stop] for first, stop in pairwise(starts)):
        if 0 < len(have := np.flatnonzero(word.any(1))) < len(word):
            word[:] = word[have[np.abs(np.arange(len(word))[:, None] - have).argmin(1)]]


def _between_words(linked: np.ndarray, starts: tuple[list[int], list[int]]) -> np.ndarray:
    """[words, words]: whether any of their subwords are `linked`."""
    return np.logical_or.reduceat(np.logical_or.reduceat(linked, starts[0][:-1]), starts[1][:-1], 1)


def _leftover_pairs(
    linked: np.ndarray, starts: tuple[list[int], list[int]], sides: tuple[Sequence[str], ...]
) -> np.ndarray:
    """[pairs, 2]: whole words without any link, one of them divided, that their places pair up."""
    whole = _between_words(linked, starts)
    free = [
        ~whole.any(axis) & np.array([side[at][-1].isalpha() for at in edges[:-1]])
        for axis, side, edges in zip((1, 0), sides, starts, strict=True)
    ]
    possible = np.outer(*free) & np.logical_or.outer(*(np.diff(edges) > 1 for edges in starts))
    if not possible.any():
        return np.empty((0, 2), int)
    emissions = _KNOWN_PARTNER * whole + possible + _NO_PARTNER
    both = link_posteriors(emissions, _UNLINKED) * link_posteriors(emissions.T, _UNLINKED).T
    is_best = (both == both.max(0)) & (both == both.max(1, keepdims=True))
    return np.argwhere(possible & is_best)
