"""Training the autoencoder on a stream of rules, with early stopping and checkpoints."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import count, islice
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from msgspec import Meta
from scipy.sparse import csr_array, vstack
from torch.optim import Optimizer

from adnn_torch.base.checkpoints import (
    load_progress,
    load_tensors,
    restore_training_state,
    save_progress,
    save_tensors,
    training_state,
)
from adnn_torch.base.errors import InputError, TrainingError
from adnn_torch.base.progress import Monitor, log, track
from adnn_torch.base.settings import Amount, Count, Settings, Share, Size
from adnn_torch.features.base import TrainingData
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.sparse.counts import SparseFeatures, chunk_rules, training_chunks
from adnn_torch.nn.autoencoder import INITIAL_SCALE, Autoencoder
from adnn_torch.nn.sparse_input import SparseRows

_HELD_OUT_SHARE = 50  # one rule in so many, by a hash of its features, is never trained on
_RULES_PER_CHUNK = 20_000
_CHUNKS_MIXED = 5  # one chunk has few of the rare words, and the network would fit just those


@dataclass
class Reconstruction(Settings):
    """Mini-batch descent on Eq. 2 of Zhao et al., with the loss as a mean over the batch.

    A held-out check that gains less than `tolerance` halves all the rates, and `patience` such
    checks in a row end the training. The rates also fall to zero over the second half of
    `max_batches`, so that a training which is cut short does not end on a noisy step.
    """

    prefix = "training."

    batch_size: Annotated[int, Meta(ge=2)] = 250
    max_batches: Count = 20_000  # 0 leaves the encoder untrained
    inner_rate: Amount = 0.001  # Adam's
    output_rate: Amount = 0.6
    decay: Amount = 1e-7  # C
    check_every: Size = 200  # batches between held-out checks
    patience: Size = 3
    checkpoint_minutes: Amount = 5  # the least between checkpoints, which may be many gigabytes
    tolerance: Share = 0.005  # as a share of the error
    row_step: Amount = 0.03  # how far a row's first update moves its weights in the first layer
    decoder_rate: Amount = 0.02  # Adam's, for the decoder's sigmoid layers
    initial_scale: Amount = INITIAL_SCALE  # the deviation of the first layer's weights

    def optimizer(self, model: Autoencoder) -> Optimizer:
        """Adam for the inner parameters. `update` sets its rates."""
        sigmoids = model.decoder_sigmoid_parameters()
        others = [p for p in model.inner_parameters() if all(p is not s for s in sigmoids)]
        groups = [{"params": others}, {"params": sigmoids}]
        return torch.optim.Adam(groups, weight_decay=self.decay, fused=True)

    def update(
        self, model: Autoencoder, optimizer: Optimizer, batch: csr_array, factor: float = 1
    ) -> float:
        """Take one step, with every rate multiplied by `factor`. Returns the loss before it."""
        others, sigmoids = optimizer.param_groups
        others["lr"], sigmoids["lr"] = factor * self.inner_rate, factor * self.decoder_rate
        optimizer.zero_grad()
        rows = SparseRows(batch, model.output.v.device)
        loss = model.descend(rows, self.row_step, self.output_rate, self.decay, factor)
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
        optimizer, checkpoint = self.optimizer(model), folder / "autoencoder.safetensors"
        checks = _EarlyStopping()
        if saved := load_progress(checkpoint):
            restore_training_state(model, [optimizer], saved[0])
            checks = _EarlyStopping(**saved[1])
        del saved  # the matrices may not fit in memory twice, so the best encoder is on disk too
        needed_to_resume, saved_at = checks.best_file(folder), time.monotonic()
        numbers = range(checks.batch + 1, self.max_batches + 1)
        for batch, rules in zip(track(numbers, "autoencoder"), batches(checks.batch), strict=False):
            factor = 0.5**checks.halvings * min(1, 2 * (1 - (batch - 1) / self.max_batches))
            try:
                loss = self.update(model, optimizer, rules, factor)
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
            checks.note(batch, error, self.tolerance)
            if checks.stalls >= self.patience or batch == self.max_batches:
                break
            if checks.best_batch == batch:
                save_tensors(checks.best_file(folder), model.encoder.state_dict())
            if time.monotonic() - saved_at >= 60 * self.checkpoint_minutes:
                save_progress(checkpoint, training_state(model, [optimizer]), asdict(checks))
                needed_to_resume, saved_at = checks.best_file(folder), time.monotonic()
            for path in set(folder.glob("encoder-*")) - {
                checks.best_file(folder),
                needed_to_resume,
            }:
                path.unlink()
        if checks.best_batch not in (0, checks.batch):
            model.encoder.load_state_dict(load_tensors(checks.best_file(folder))[0])
        return checks.best


@dataclass
class _EarlyStopping:
    """What the held-out checks have found, up to the one after `batch`."""

    batch: int = 0
    best: float = math.inf
    best_batch: int = 0
    halvings: int = 0  # checks without enough of a gain
    stalls: int = 0  # such checks in a row, up to the last

    def note(self, batch: int, error: float, tolerance: float) -> None:
        self.batch = batch
        if error < (1 - tolerance) * self.best:
            self.stalls = 0
        else:
            self.stalls, self.halvings = self.stalls + 1, self.halvings + 1
        if error < self.best:
            self.best, self.best_batch = error, batch

    def best_file(self, folder: Path) -> Path:
        return folder / f"encoder-{self.best_batch}.safetensors"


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
    """The first term of Eq. 2 for a model that always answers with these rules' mean."""
    return float((rules.data**2).sum() / rules.shape[0] - np.square(rules.mean(0)).sum()) / 2


class RuleSamples:
    """An endless stream of training rules' features, which holds a few chunks' at a time."""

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
