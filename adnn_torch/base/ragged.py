"""Rows of unequal length in two flat arrays, so that no row is a Python object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


def offsets_of(lengths: ArrayLike) -> np.ndarray:
    """[rows + 1]: where rows of these lengths start, and where the last one ends."""
    lengths = np.asarray(lengths)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


def joined_offsets(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The offsets of the rows of one part after those of another."""
    return offsets_of(np.concatenate([np.diff(offsets) for offsets in parts]))


def row_ids(offsets: np.ndarray) -> np.ndarray:
    """The row of each value."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def gather_rows(
    offsets: np.ndarray, rows: np.ndarray, most: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the values in `rows`, and the offsets of those rows once gathered.

    With `most`, only that many values are taken from the start of each row.
    """
    starts = offsets[rows]
    lengths = offsets[1:][rows] - starts
    if most is not None:
        lengths = np.minimum(lengths, most)
    return ranges(starts, lengths)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """So many consecutive indices from each of the `starts`, and the offsets of those runs."""
    offsets = offsets_of(lengths)
    indices = np.repeat(starts - offsets[:-1], lengths)
    indices += np.arange(len(indices))
    return indices, offsets


def compact(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, by marking rather than sorting where the ids are dense."""
    size = int(ids.max(initial=0)) + 1
    if size > 32 * len(ids):
        return np.unique(ids, return_inverse=True)
    present = np.zeros(size, bool)
    present[ids] = True
    distinct = np.flatnonzero(present)
    place = np.empty(size, np.int64)
    place[distinct] = np.arange(len(distinct))
    return distinct, place[ids]


def argmax_rows(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The index in `values` of each row's first maximum. No row may be empty."""
    highest = np.maximum.reduceat(values, offsets[:-1])
    maxima = np.flatnonzero(values == np.repeat(highest, np.diff(offsets)))
    return maxima[np.searchsorted(maxima, offsets[:-1])]


def ranks_within(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each score's rank in its group, from 0 for the highest. Of equal ones, the first wins."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def pair_keys(firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """One integer for each pair of ids, which sorts as the pair does."""
    return firsts.astype(np.int64) << 32 | seconds


def scrambled(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each pair of integers, fit to be summed."""
    value = high.astype(np.uint64) << np.uint64(32) | low.astype(np.uint32)
    for multiplier in np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93):
        value *= multiplier
        value ^= value >> np.uint64(32)
    return value


class DistinctPairs(NamedTuple):
    """The distinct ones among some pairs, in sorted order."""

    firsts: np.ndarray
    seconds: np.ndarray
    counts: np.ndarray
    examples: np.ndarray  # the index of a given pair that equals each
    ids: np.ndarray  # for each given pair, which of these it is


def distinct_pairs(firsts: np.ndarray, seconds: np.ndarray) -> DistinctPairs:
    """`np.unique` for pairs of ids, without its `argsort`, which is slow on large arrays."""
    seconds, by_second = _sorted_with_order(seconds)
    firsts, by_first = _sorted_with_order(firsts[by_second])
    seconds, order = seconds[by_first], by_second[by_first]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (firsts[1:] != firsts[:-1]) | (seconds[1:] != seconds[:-1])
    starts, ids = np.flatnonzero(is_new), np.empty(len(order), np.int32)
    ids[order] = np.cumsum(is_new, dtype=np.int32) - 1
    counts = np.diff(starts, append=len(order)).astype(np.int32)
    return DistinctPairs(firsts[starts], seconds[starts], counts, order[starts], ids)


def _sorted_with_order(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stable sort. Each id carries its index in its lower half, so none is looked up."""
    keys = pair_keys(ids, np.arange(len(ids), dtype=np.int32))
    keys.sort()
    return (keys >> 32).astype(np.int32), keys.astype(np.int32)


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row i is `values[offsets[i] : offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[int]], dtype: DTypeLike = np.int32) -> Ragged:
        values = np.fromiter(chain.from_iterable(rows), dtype)
        return cls(values, offsets_of([len(row) for row in rows]))

    @classmethod
    def of(cls, matrix: np.ndarray) -> Ragged:
        """The rows of a matrix."""
        return cls(matrix.ravel(), np.arange(len(matrix) + 1) * matrix.shape[1])

    @classmethod
    def concatenate(cls, parts: Sequence[Ragged]) -> Ragged:
        """The rows of all the `parts`, in order."""
        values = np.concatenate([part.values for part in parts])
        starts = offsets_of([len(part.values) for part in parts])
        ends = (part.offsets[1:] + start for part, start in zip(parts, starts, strict=False))
        return cls(values, np.concatenate([starts[:1], *ends]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def rows(self) -> np.ndarray:
        """The row of each value."""
        return row_ids(self.offsets)

    @property
    def columns(self) -> np.ndarray:
        """The place of each value in its row."""
        # A running sum of ones that drops back at the start of each row: faster than np.repeat.
        lengths = self.lengths
        filled = np.flatnonzero(lengths)
        steps = np.ones(len(self.values), np.int64)
        steps[:1], steps[self.offsets[filled[1:]]] = 0, 1 - lengths[filled[:-1]]
        return np.cumsum(steps, out=steps)

    def take(self, rows: np.ndarray | slice) -> Ragged:
        """The rows at these indices, which may repeat. A slice shares this array's values."""
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            offsets = self.offsets[start : stop + 1]
            return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])
        indices, offsets = gather_rows(self.offsets, rows)
        return Ragged(self.values.take(indices, 0), offsets)

    def clipped(self, width: int) -> Ragged:
        """The first `width` values of each row."""
        if self.lengths.max(initial=0) <= width:
            return self
        indices, offsets = gather_rows(self.offsets, np.arange(len(self)), width)
        return Ragged(self.values[indices], offsets)

    def where(self, kept: np.ndarray) -> Ragged:
        """The rows with only the values that this mask marks."""
        return Ragged(self.values[kept], offsets_of(kept)[self.offsets])

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Sum `values`, which has an entry for each of this array's, over each row."""
        total = np.zeros(len(self), values.dtype)
        filled = self.lengths > 0
        total[filled] = np.add.reduceat(values, self.offsets[:-1][filled])
        return total

    def hashes(self) -> np.ndarray:
        """A 64-bit hash of each row."""
        return self.sums(scrambled(self.columns, self.values))

    def padded(self, width: int | None = None, fill: int = 0) -> np.ndarray:
        """[rows, width], which is the longest row's length by default."""
        lengths = self.lengths
        width = int(lengths.max(initial=0)) if width is None else width
        matrix = np.full((len(self), width), fill, self.values.dtype)
        matrix[np.arange(width) < lengths[:, None]] = self.values
        return matrix

    def joined(self) -> tuple[np.ndarray, np.ndarray]:
        """One run with a zero before, between and after the rows, and where each row starts."""
        run = np.insert(self.values, self.offsets, 0)
        return run, self.offsets[:-1] + np.arange(1, len(self) + 1)
