"""The autoencoder's code of a rule's sparse features (Zhao et al., section 4.2)."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from adnn_torch.errors import InputError, require_choice, require_range
from adnn_torch.features import rule_stream
from adnn_torch.features.base import RuleFeature, Sizes, TrainingData
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.sparse import SparseFeatures
from adnn_torch.nn.autoencoder import ACTIVATIONS, Autoencoder, Encoder, bytes_needed
from adnn_torch.nn.sparse_input import SparseRows
from adnn_torch.optim.reconstruction import Reconstruction, error_of_mean
from adnn_torch.progress import log

_HELD_OUT_SHARE = 50  # one rule in so many, by a hash of its features, is never trained on
_BATCHES_PER_CHUNK = 20


class RuleCodes(RuleFeature):
    refitted_per_fold = False

    def __init__(
        self,
        sizes: Sizes,
        inputs: SparseFeatures,
        layers: Sequence[Sequence[Any]],
        training: Mapping[str, Any] | None = None,
        fine_tune: bool = False,
    ) -> None:
        """`layers` is [units, activation] per hidden layer; `training` sets `Reconstruction`.

        With `fine_tune`, the translation loss goes on to train the encoder, but for the D-wide
        matrix of its first layer.
        """
        super().__init__()
        self.layers = [(int(units), str(activation)) for units, activation in layers]
        require_range("the number of autoencoder layers", len(layers), 1)
        for units, activation in self.layers:
            require_range("an autoencoder layer's size", units, 1)
            require_choice("an autoencoder layer's activation", activation, *ACTIVATIONS)
        self.inputs, self.fine_tune = inputs, fine_tune
        self.schedule = Reconstruction(**(training or {}))
        self.width = self.layers[len(layers) // 2][0]
        self._make_encoder(0)

    def check(self, device: torch.device) -> None:
        require_room(self.inputs.max_features, self.layers, self.schedule.batch_size, device)

    def _make_encoder(self, features: int) -> None:
        encoder = Encoder(features, self.layers[: len(self.layers) // 2 + 1])
        self.encoder = encoder.to(self.inputs.keys.device).requires_grad_(self.fine_tune)
        self.encoder.first.rows.requires_grad_(False)

    def set_up_for(self, state: dict[str, Tensor], prefix: str) -> None:
        rows = state.get(f"{prefix}encoder.first.rows")
        if rows is not None and rows.shape != self.encoder.first.rows.shape:
            self.encoder.first.rows.data = self.encoder.first.rows.new_empty(rows.shape)

    def fit(self, data: TrainingData) -> None:
        self.inputs.fit(data)
        self._make_encoder(self.inputs.width)
        model = Autoencoder(self.inputs.width, self.layers, self.encoder).to(data.device)
        stream = RuleSamples(self.inputs, data, self.schedule.batch_size)
        held_out = stream.held_out()
        with self.learning():
            error = self.schedule.train(model, stream.batches, held_out, data.folder, data.monitor)
        log.info(
            f"  held-out error {error:.3f}; predicting the mean gives {error_of_mean(held_out):.3f}"
        )

    def forward(self, rules: RuleBatch) -> Tensor:
        return self.encoder(SparseRows(rules.values(self.inputs), rules.device))


class RuleSamples:
    """An endless stream of batches of training rules' sparse features, and rules kept out of it."""

    def __init__(self, features: SparseFeatures, data: TrainingData, batch_size: int) -> None:
        self.features, self.data, self.batch_size = features, data, batch_size
        self._seed = torch.initial_seed()
        self._chunks = rule_stream.chunks(data, self._seed)
        self._hashes = np.random.default_rng(0).integers(2**31, size=features.width)

    def held_out(self) -> csr_array:
        rules, kept_out = self._chunk(len(self._chunks) - 1, 200_000)
        return rules[np.flatnonzero(kept_out)] if kept_out.any() else rules

    def batches(self, skip: int) -> Iterator[csr_array]:
        first, skip = divmod(skip, _BATCHES_PER_CHUNK)
        wanted = _BATCHES_PER_CHUNK * self.batch_size
        for number in count(first):
            rules, kept_out = self._chunk(number, wanted + wanted // 10)
            usable = np.flatnonzero(~kept_out | kept_out.all())
            rows = np.resize(usable, (_BATCHES_PER_CHUNK, self.batch_size))
            yield from (rules[batch] for batch in islice(rows, skip, None))
            skip = 0

    def _chunk(self, number: int, most: int) -> tuple[csr_array, np.ndarray]:
        random = np.random.default_rng([self._seed, number])
        every = rule_stream.rules_of(self.data, self._chunks[number % len(self._chunks)], random)
        if not len(every):
            raise InputError(
                "no rules can be extracted from the training data; check its alignment."
            )
        rules = self.features(RuleBatch(every.table, every.ids[:most]))
        return rules, rules.astype(np.int64) @ self._hashes % _HELD_OUT_SHARE == 0


def require_room(
    features: int, layers: Sequence[tuple[int, str]], batch_size: int, device: torch.device
) -> None:
    needed, there = bytes_needed(features, layers, batch_size), _memory(device)
    if needed > there:
        shape = " x ".join(map(str, [features, *(units for units, _ in layers), features]))
        raise InputError(
            f"an autoencoder of {shape} needs {needed / 2**30:.1f} GB, and the {device.type} has "
            f"{there / 2**30:.1f}; lower max_features, or choose smaller layers."
        )


def _memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[1]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # a container or a batch job may have less
        return min(physical, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return physical
