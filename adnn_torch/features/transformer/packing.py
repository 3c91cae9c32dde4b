"""Batches of a few fixed shapes, whose rows each hold several pairs.

Little of a batch is padding, its pairs are of all lengths, and a CPU compiles the kernels for its
products only once.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import ranges
from adnn_torch.corpus.aligned_pairs import AlignedPairs

_PAIRS_PER_ROW = 3  # on average; attention's cost grows with the square of a row's width
_WIDTH_STEP = 16
_USUAL_FILL = 0.88
_MISSES = 50  # pairs that find no room, before a batch counts as full


class Packed(NamedTuple):
    """Each sentence is followed by its end, which is token 0, as is padding."""

    source: np.ndarray  # [rows, source places]
    target: np.ndarray  # [rows, target places]
    source_owners: np.ndarray  # likewise: the number of each place's pair from 1, or 0 for padding
    target_owners: np.ndarray
    linked: np.ndarray  # [rows, source places, target places]
    pairs: int
    is_reversed: bool


class Packer:
    """Packs pairs that are like the `typical` ones, about `tokens` of both sides at a time."""

    def __init__(self, typical: AlignedPairs, tokens: float, is_reversed: bool) -> None:
        lengths = _lengths(typical)
        needed = np.maximum(_PAIRS_PER_ROW * lengths.mean(0), np.quantile(lengths, 0.97, 0))
        self._widths = (np.ceil(needed / _WIDTH_STEP) * _WIDTH_STEP).astype(int)  # [2]
        self._rows = max(round(tokens / _USUAL_FILL / self._widths.sum()), 1)
        self._is_reversed = is_reversed

    def batches(self, pairs: AlignedPairs, random: np.random.Generator) -> Iterator[Packed]:
        """Every pair once. The few that are too long for a row get fewer and wider rows."""
        lengths = _lengths(pairs)
        doublings = np.ceil(np.log2((lengths / self._widths).max(1).clip(min=1))).astype(int)
        # Ordinary pairs fill the gaps in wider rows, or a few long ones would be a whole batch.
        waiting = deque(np.argsort(random.random(len(lengths)) - doublings).tolist())
        while waiting:
            doubling = doublings[waiting[0]]
            widths, rows = self._widths << doubling, max(self._rows >> doubling, 1)
            yield self._packed(pairs, *_first_fit(waiting, lengths, rows, widths), (rows, widths))

    def _packed(
        self,
        pairs: AlignedPairs,
        chosen: np.ndarray,
        rows: np.ndarray,
        starts: np.ndarray,
        shape: tuple[int, np.ndarray],
    ) -> Packed:
        pairs, (count, widths), tokens, owners = pairs.take(chosen), shape, [], []
        for side, width, first in zip(pairs[:2], widths, starts.T, strict=True):
            words, owner = np.zeros((2, count, width), np.int64)
            words.flat[ranges(rows * width + first, side.lengths)[0]] = side.values
            numbers = np.arange(1, len(chosen) + 1).repeat(side.lengths + 1)
            owner.flat[ranges(rows * width + first, side.lengths + 1)[0]] = numbers
            tokens.append(words)
            owners.append(owner)
        linked, links = np.zeros((count, *widths), bool), pairs.links
        places = starts[links.rows] + links.values
        linked[rows[links.rows], places[:, 0], places[:, 1]] = True
        sides = tokens[0], tokens[1], owners[0], owners[1]
        return Packed(*sides, linked, len(chosen), self._is_reversed)


def _lengths(pairs: AlignedPairs) -> np.ndarray:
    """[pairs, 2], with the ends."""
    return np.stack([pairs.source.lengths, pairs.target.lengths], 1) + 1


def _first_fit(
    waiting: deque[int], lengths: np.ndarray, rows: int, widths: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take pairs from the front of `waiting`. Returns them, their rows, and their starts."""
    (source_width, target_width), used = widths.tolist(), [(0, 0)] * rows
    placed: list[tuple[int, int, int, int]] = []
    missed: list[int] = []
    while waiting and len(missed) < _MISSES:
        source, target = lengths[pair := waiting.popleft()].tolist()
        for row, (f, e) in enumerate(used):
            if f + source <= source_width and e + target <= target_width:
                placed.append((pair, row, f, e))
                used[row] = f + source, e + target
                break
        else:
            missed.append(pair)
    waiting.extendleft(reversed(missed))
    table = np.array(placed)
    return table[:, 0], table[:, 1], table[:, 2:]
