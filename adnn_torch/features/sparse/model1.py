"""IBM Model 1 (Brown et al. 1993), and the spontaneous words of an alignment."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from adnn_torch.base.progress import track
from adnn_torch.base.ragged import Ragged, gather_rows, row_ids
from adnn_torch.features.base import FittedModule
from adnn_torch.text.vocabulary import NULL

_SENTENCES_PER_BLOCK = 10_000


class HostTables(FittedModule):
    """A module whose own buffers stay on the CPU when it moves, because NumPy reads them."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        tables, self._buffers = self._buffers, {}
        try:
            return super()._apply(fn, recurse)
        finally:
            self._buffers = tables


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One int64 per pair of ids, which sorts by `first` and then by `second`."""
    return first.astype(np.int64) << 28 | second


def find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each wanted key is among the sorted `keys`, and whether it is there at all."""
    if not len(keys):
        return np.zeros(wanted.shape, np.intp), np.zeros(wanted.shape, bool)
    distinct, places = np.unique(wanted, return_inverse=True)  # sorted queries stay in the cache
    found = np.minimum(np.searchsorted(keys, distinct), len(keys) - 1)
    return found[places], (keys[found] == distinct)[places]


class TranslationTable(HostTables):
    """t(word | given word), for the pairs whose probability is worth keeping."""

    keys: Tensor
    probabilities: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("keys", torch.empty(0, dtype=torch.int64))
        self.register_buffer("probabilities", torch.empty(0))

    def estimate(self, given: Ragged, words: Ragged, floor: float, iterations: int = 5) -> None:
        """Expectation maximisation, with NULL added to every given sentence."""
        given = Ragged(
            np.insert(given.values, given.offsets[:-1], NULL),
            given.offsets + np.arange(len(given) + 1),
        )
        blocks = []  # each: its distinct pairs, and a matrix of which can explain which token
        for start in track(range(0, len(words), _SENTENCES_PER_BLOCK), "Model 1"):
            rows = slice(start, start + _SENTENCES_PER_BLOCK)
            conditions, tokens = given.take(rows), words.take(rows)
            places, offsets = gather_rows(conditions.offsets, tokens.rows)
            pairs = pair_keys(conditions.values[places], tokens.values[row_ids(offsets)])
            distinct, which = np.unique(pairs, return_inverse=True)
            blocks.append((distinct, which.astype(np.int32), offsets.astype(np.int32)))
        keys = np.unique(np.concatenate([distinct for distinct, _, _ in blocks]))
        blocks = [
            (np.searchsorted(keys, own), columns, offsets) for own, columns, offsets in blocks
        ]
        t = np.ones(len(keys))
        for _ in range(iterations):
            counts = np.zeros(len(keys))
            for pairs, columns, offsets in blocks:
                explains = csr_array((np.ones(len(columns)), columns, offsets))
                counts[pairs] += t[pairs] * ((1 / (explains @ t[pairs])) @ explains)
            t = counts / np.bincount(keys >> 28, counts)[keys >> 28]
        self.keys = torch.as_tensor(keys[t >= floor]).to(self.keys)
        self.probabilities = torch.as_tensor(t[t >= floor]).to(self.probabilities)

    def forward(self, given: np.ndarray, words: np.ndarray) -> np.ndarray:
        """t for each pair of ids in the two arrays, and 0 for a pair that was not kept."""
        places, found = find(self.keys.numpy(), pair_keys(given, words))
        t = np.zeros(found.shape)
        t[found] = self.probabilities.numpy()[places[found]]
        return t


def spontaneous_words(sentences: Ragged, links: Ragged, side: int, size: int, count: int) -> Tensor:
    """[size]: flags the `count` words most often left unaligned. `side` is the links' column."""
    unaligned = np.ones(len(sentences.values), bool)
    unaligned[sentences.offsets[links.rows] + links.values[:, side]] = False
    counts = np.bincount(sentences.values[unaligned], minlength=size)
    chosen = np.zeros(size, bool)
    chosen[np.argsort(-counts, kind="stable")[:count]] = True
    return torch.as_tensor(chosen & (counts > 0))
