"""The autoencoder's data: batches of training rules' sparse features, and held-out rules."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import torch
from scipy.sparse import csr_array, vstack

from adnn_torch.base.errors import InputError
from adnn_torch.features.base import TrainingData
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.sparse import training_rules
from adnn_torch.features.sparse.counts import SparseFeatures

_HELD_OUT_SHARE = 50  # one rule in so many, by a hash of its features, is never trained on
_RULES_PER_CHUNK = 20_000
_CHUNKS_MIXED = 5  # one chunk has few of the rare words, and the network would fit just those


class RuleSamples:
    """An endless stream, which holds only a sample of a few chunks' rules at a time."""

    def __init__(self, features: SparseFeatures, data: TrainingData, batch_size: int) -> None:
        self.features, self.data, self.batch_size = features, data, batch_size
        self._seed = torch.initial_seed()
        self._chunks = training_rules.chunks(data, self._seed)
        self._hashes = np.random.default_rng(0).integers(2**31, size=features.width)

    def held_out(self) -> csr_array:
        """[rules, D]: rules that no batch has."""
        rules, kept_out = self._chunk(len(self._chunks) - 1, 200_000)
        return rules[np.flatnonzero(kept_out)] if kept_out.any() else rules

    def batches(self, skip: int) -> Iterator[csr_array]:
        """Batches of [batch_size, D], from the one numbered `skip`."""
        mixed = min(_CHUNKS_MIXED, len(self._chunks))
        shape = max(1, mixed * _RULES_PER_CHUNK // self.batch_size), self.batch_size
        first, skip = divmod(skip, shape[0])
        for turn in count(first):
            rules = vstack([self._usable(turn * mixed + i) for i in range(mixed)], "csr")
            order = np.random.default_rng([self._seed, turn, 1]).permutation(rules.shape[0])
            yield from (rules[batch] for batch in islice(np.resize(order, shape), skip, None))
            skip = 0

    def _usable(self, number: int) -> csr_array:
        rules, kept_out = self._chunk(number, _RULES_PER_CHUNK + _RULES_PER_CHUNK // 10)
        return rules[np.flatnonzero(~kept_out | kept_out.all())]

    def _chunk(self, number: int, most: int) -> tuple[csr_array, np.ndarray]:
        random = np.random.default_rng([self._seed, number])
        every = training_rules.rules_of(self.data, self._chunks[number % len(self._chunks)], random)
        if not len(every):
            raise InputError(
                "no rules can be extracted from the training data; check its alignment."
            )
        rules = self.features(RuleBatch(every.table, every.ids[:most]))
        return rules, rules.astype(np.int64) @ self._hashes % _HELD_OUT_SHARE == 0
