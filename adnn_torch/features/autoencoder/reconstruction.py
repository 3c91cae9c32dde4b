"""Training the autoencoder on a stream of rules, with early stopping and checkpoints."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array, vstack

from adnn_torch.base.checkpoints import load_checkpoint, load_tensors, save_checkpoint, save_tensors
from adnn_torch.base.errors import InputError, TrainingError, require_range
from adnn_torch.base.progress import Monitor, log, track
from adnn_torch.features.base import TrainingData
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.sparse.counts import SparseFeatures, chunk_rules, training_chunks
from adnn_torch.nn.autoencoder import INITIAL_SCALE, Autoencoder
from adnn_torch.nn.sparse_input import SparseRows

_HELD_OUT_SHARE = 50  # one rule in so many, by a hash of its features, is never trained on
_RULES_PER_CHUNK = 20_000
_CHUNKS_MIXED = 5  # one chunk has few of the rare words, and the network would fit just those


@dataclass
class Reconstruction:
    """Mini-batch descent on Eq. 2 of Zhao et al., with the loss as a mean over the batch.

    A held-out check that gains less than `tolerance` halves all the rates, and `patience` such
    checks in a row end the training. The rates also fall to zero over the second half of
    `max_batches`, so that a training which is cut short does not end on a noisy step.
    """

    batch_size: int = 250
    max_batches: int = 20_000  # 0 leaves the encoder untrained
    input_rate: float | None = None  # if given, the first layer takes plain steps at this rate
    inner_rate: float = 0.001  # Adam's
    output_rate: float = 0.6
    decay: float = 1e-7  # C
    check_every: int = 200  # batches between held-out checks
    patience: int = 3
    checkpoint_minutes: float = 5  # the least between checkpoints, which may be many gigabytes
    tolerance: float = 0.005  # as a share of the error
    row_step: float = 0.03  # how far a row's first update moves its weights in the first layer
    decoder_rate: float = 0.02  # Adam's, for the decoder's sigmoid layers
    initial_scale: float = INITIAL_SCALE  # the deviation of the first layer's weights

    def __post_init__(self) -> None:
        least = {"batch_size": 2, "max_batches": 0, "check_every": 1, "patience": 1}
        for name, value in (least | {"row_step": 0, "decoder_rate": 0, "initial_scale": 0}).items():
            require_range(name, getattr(self, name), value)
        require_range("tolerance", self.tolerance, 0, 1)

    def optimizer(self, model: Autoencoder) -> torch.optim.Optimizer:
        """For the inner parameters. `update` sets its rates."""
        bending = model.bending_parameters()
        others = [p for p in model.inner_parameters() if all(p is not b for b in bending)]
        groups = [{"params": others}, {"params": bending}]
        return torch.optim.Adam(groups, weight_decay=self.decay, fused=True)

    def update(
        self,
        model: Autoencoder,
        optimizer: torch.optim.Optimizer,
        batch: csr_array,
        pace: float = 1.0,
    ) -> float:
        """Take one step, with every rate multiplied by `pace`. Returns the loss before it."""
        others, bending = optimizer.param_groups
        others["lr"], bending["lr"] = pace * self.inner_rate, pace * self.decoder_rate
        optimizer.zero_grad()
        rows = SparseRows(batch, model.output.v.device)
        input_rate = self.row_step if self.input_rate is None else self.input_rate
        adaptive = self.input_rate is None
        loss = model.descend(rows, input_rate, self.output_rate, self.decay, adaptive, pace)
        optimizer.step()
        return loss

    def train(
        self,
        model: Autoencoder,
        batches: Callable[[int], Iterator[csr_array]],
        held_out: csr_array,
        folder: Path,
        monitor: Monitor,
    ) -> float:
        """Leave the encoder at its best held-out error, and return that.

        `batches(n)` is the stream without its first n batches.
        """
        optimizer = self.optimizer(model)
        record = _Record(model, optimizer, folder, 60 * self.checkpoint_minutes)
        numbers = range(record.batch + 1, self.max_batches + 1)
        for batch, rules in zip(track(numbers, "autoencoder"), batches(record.batch), strict=False):
            pace = 0.5**record.halvings * min(1, 2 * (1 - (batch - 1) / self.max_batches))
            try:
                loss = self.update(model, optimizer, rules, pace)
            except torch.linalg.LinAlgError:
                loss = math.nan
            if not math.isfinite(loss):
                raise TrainingError(
                    f"the autoencoder's loss is {loss} at batch {batch}; lower its rates."
                )
            monitor.scalar("reconstruction/train", loss, batch)
            if batch % self.check_every and batch < self.max_batches:
                continue
            error = held_out_error(model, held_out, self.batch_size)
            monitor.scalar("reconstruction/held_out", error, batch)
            log.debug(f"  batch {batch}: held-out error {error:.3f}")
            record.note(batch, error, self.tolerance)
            if record.stalls >= self.patience or batch == self.max_batches:
                break
            record.save()
        record.restore_best()
        return record.best


class _Record:
    """The best encoder so far and the checkpoint, both on disk: neither may fit in memory twice."""

    def __init__(
        self, model: Autoencoder, optimizer: torch.optim.Optimizer, folder: Path, interval: float
    ) -> None:
        self._model, self._optimizer, self._folder = model, optimizer, folder
        self._checkpoint = folder / "autoencoder.safetensors"
        notes = load_checkpoint(self._checkpoint, model, optimizer)
        self.batch: int = notes.get("batch", 0)
        self.best: float = notes.get("best", math.inf)
        self.best_batch: int = notes.get("best_batch", 0)
        self.halvings: int = notes.get("halvings", 0)  # checks without enough of a gain
        self.stalls: int = notes.get("stalls", 0)  # those since the last that had one
        self._checkpoints_best = self.best_batch
        self._interval, self._saved_at = interval, time.monotonic()

    def note(self, batch: int, error: float, tolerance: float) -> None:
        self.batch = batch
        if error < (1 - tolerance) * self.best:
            self.stalls = 0
        else:
            self.stalls, self.halvings = self.stalls + 1, self.halvings + 1
        if error < self.best:
            self.best, self.best_batch = error, batch

    def save(self) -> None:
        if self.best_batch == self.batch:
            save_tensors(self._encoder(self.batch), self._model.encoder.state_dict())
        if time.monotonic() - self._saved_at >= self._interval:
            names = "batch", "best", "best_batch", "halvings", "stalls"
            notes = {name: getattr(self, name) for name in names}
            save_checkpoint(self._checkpoint, self._model, self._optimizer, notes)
            self._checkpoints_best, self._saved_at = self.best_batch, time.monotonic()
        needed = {self._encoder(batch) for batch in (self.best_batch, self._checkpoints_best)}
        for path in set(self._folder.glob("encoder-*")) - needed:
            path.unlink()

    def restore_best(self) -> None:
        if self.best_batch not in (0, self.batch):
            self._model.encoder.load_state_dict(load_tensors(self._encoder(self.best_batch))[0])

    def _encoder(self, batch: int) -> Path:
        return self._folder / f"encoder-{batch}.safetensors"


@torch.no_grad()
def held_out_error(model: Autoencoder, rules: csr_array, batch_size: int) -> float:
    """The first term of Eq. 2, per rule. These rules leave no trace in the model."""
    model.eval()
    parts = (rules[start : start + batch_size] for start in range(0, rules.shape[0], batch_size))
    total = sum(
        float(model(SparseRows(part, model.output.v.device))) * part.shape[0] for part in parts
    )
    model.train()
    return total / rules.shape[0]


def error_of_mean(rules: csr_array) -> float:
    """The same error for a model that always answers with these rules' mean."""
    return float((rules.data**2).sum() / rules.shape[0] - np.square(rules.mean(0)).sum()) / 2


class RuleSamples:
    """An endless stream, which holds only a sample of a few chunks' rules at a time."""

    def __init__(self, features: SparseFeatures, data: TrainingData, batch_size: int) -> None:
        self.features, self.data, self.batch_size = features, data, batch_size
        self._seed = torch.initial_seed()
        self._chunks = training_chunks(data, self._seed)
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
        every = chunk_rules(self.data, self._chunks[number % len(self._chunks)], random)
        if not len(every):
            raise InputError(
                "no rules can be extracted from the training data; check its alignment."
            )
        rules = self.features(RuleBatch(every.table, every.ids[:most]))
        return rules, rules.astype(np.int64) @ self._hashes % _HELD_OUT_SHARE == 0
