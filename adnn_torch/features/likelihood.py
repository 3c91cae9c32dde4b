"""The loop that trains every network by likelihood, and the schedule that most features give it."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from adnn_torch.base.checkpoints import (
    load_progress,
    restore_training_state,
    save_progress,
    training_state,
)
from adnn_torch.base.devices import fast_dtype, seed_torch
from adnn_torch.base.errors import TrainingError, require_fields
from adnn_torch.base.progress import Monitor, log, share_done
from adnn_torch.base.settings import Amount, Settings, Share, Size
from adnn_torch.features.base import FittedModule, TrainingData
from adnn_torch.optim.muon import Muon

Options = TypeVar("Options", bound=Settings)
Batch = TypeVar("Batch")

_SECONDS_PER_CHECKPOINT = 60
_UPDATES_PER_POINT = 50  # of the curve, which has their mean loss
# A network needs the updates that so many source words give it in its usual epochs.
_AMPLE_WORDS, _MOST_EPOCHS = 500_000, 25


def training_options(cls: type[Options], options: Mapping[str, Any] | None) -> Options:
    """A feature's `training` options as the dataclass `cls`, unless one is misspelled."""
    require_fields("an option under training", options or {}, cls)
    return cls(**(options or {}))


@dataclass
class Progress:
    """How much a training has done, with what it did before any interruption."""

    updates: int = 0
    seconds: float = 0  # of all CPU threads together, or on the clock with a GPU


def train_by_likelihood(
    module: nn.Module,
    loss: Callable[[Batch, Progress], Tensor],
    batches: Iterable[Batch],
    optimizers: Sequence[Optimizer],
    *,
    updates: int,
    rate_factor: Callable[[float], float],
    max_norm: float,
    seed: int,
    name: str,
    folder: Path,
    monitor: Monitor,
) -> Progress:
    """Descend the `loss` of as many batches as there are `updates`.

    Gradients are clipped to `max_norm`. `rate_factor`, of the share done, scales learning rates.
    Checkpoints go to `folder`, and the curve to `monitor`, under `name`. Each update seeds torch
    with `seed` plus its number, so that a resumed training draws what an unbroken one does.
    """
    device, checkpoint = next(module.parameters()).device, folder / f"{name}.safetensors"
    done = Progress()
    if saved := load_progress(checkpoint):
        restore_training_state(module, optimizers, saved[0])
        done = Progress(**saved[1])
    schedulers = [
        LambdaLR(optimizer, lambda _: rate_factor(done.updates / max(updates, 1)))
        for optimizer in optimizers
    ]
    clock = time.process_time if device.type == "cpu" else time.monotonic
    began, saved_at = clock() - done.seconds, time.monotonic()
    recent: deque[float] = deque(maxlen=_UPDATES_PER_POINT)
    with share_done(name) as report:
        for batch in islice(batches, done.updates, updates):
            report(done.updates / updates)
            seed_torch(seed + done.updates, device)
            module.zero_grad()
            value = loss(batch, done)
            recent.append(value.item())
            if not math.isfinite(recent[-1]):
                raise TrainingError(
                    f"the loss of {name} is {recent[-1]} in batch {done.updates + 1}; "
                    "lower its rate."
                )
            value.backward()
            nn.utils.clip_grad_norm_(module.parameters(), max_norm, foreach=True)
            for optimizer in optimizers:
                optimizer.step()
            done = Progress(done.updates + 1, clock() - began)
            for scheduler in schedulers:
                scheduler.step()
            if done.updates % _UPDATES_PER_POINT == 0:
                monitor.scalar(f"likelihood/{name}", float(np.mean(recent)), done.updates)
            if time.monotonic() - saved_at > _SECONDS_PER_CHECKPOINT:
                save_progress(checkpoint, training_state(module, optimizers), asdict(done))
                saved_at = time.monotonic()
    module.zero_grad()
    if recent:
        log.info(
            f"  {name}: loss {np.mean(recent):.3f} after {done.updates:,} updates, "
            f"in {done.seconds / 60:.1f} minutes"
        )
    return done


@dataclass
class Schedule(Settings):
    """A feature's `training` options. It stops after `epochs` or `max_words`."""

    prefix = "training."

    epochs: Amount | None = 6  # None gives `usual_epochs`, and more to a small corpus
    usual_epochs: Amount = 6
    max_words: Amount = 10_000_000  # source words trained on, over all epochs
    batch_words: Size = 1000
    rate: Amount = 0.005  # the highest learning rate
    matrix_pace: Amount = 0  # Muon's rate for `hidden_matrices`, over `rate`; 0 leaves them to Adam
    recombined: Share = 0  # of the pairs, in all epochs but the last

    @classmethod
    def of(cls, options: Mapping[str, Any] | None, **defaults: Any) -> Schedule:
        """The schedule of a config's `options`, with the feature's own `defaults`."""
        return training_options(cls, {**defaults, **(options or {})})

    def train(
        self,
        module: FittedModule,
        loss: Callable[[TrainingData, np.ndarray], Tensor],
        data: TrainingData,
    ) -> None:
        """Train the parameters of a feature that require gradients, by the `loss` of some rows."""
        lengths, name = data.bitext.source.sentences.lengths, type(module).__name__
        matrices = module.hidden_matrices() if self.matrix_pace else []
        places, weights = (data.folder, data.monitor), data.bitext.weights
        seed, last = torch.initial_seed(), math.ceil(self.epochs_over(lengths.sum())) - 1

        @lru_cache(1)
        def of_epoch(epoch: int) -> TrainingData:
            return data.recombined(seed + epoch, self.recombined * (epoch < last))

        def in_epoch(epoch: int, rows: np.ndarray) -> Tensor:
            return loss(of_epoch(epoch), rows)

        self.minimise(module.train(), in_epoch, lengths, name, *places, matrices, weights)
        module.eval()

    def minimise(
        self,
        module: nn.Module,
        loss: Callable[[int, np.ndarray], Tensor],
        lengths: np.ndarray,
        name: str,
        folder: Path,
        monitor: Monitor,
        matrices: Sequence[Tensor] = (),
        weights: np.ndarray | None = None,
    ) -> None:
        """Train on sentences of these `lengths`: `matrices` with Muon, and the rest with Adam.

        `loss` takes the number of an epoch, and some rows.
        """
        seed, epochs = torch.initial_seed(), self.epochs_over(lengths.sum())
        batches = _batches(lengths, epochs, self.batch_words, np.random.default_rng(seed), weights)
        if not batches:
            return
        others = [p for p in module.parameters() if all(p is not matrix for matrix in matrices)]
        optimizers: list[Optimizer] = [torch.optim.Adam(others, self.rate, fused=True)]
        if matrices:
            dtype = fast_dtype(matrices[0].device)
            optimizers.append(Muon(matrices, self.matrix_pace * self.rate, dtype=dtype))
        train_by_likelihood(
            module,
            lambda batch, _: loss(*batch),
            batches,
            optimizers,
            updates=len(batches),
            rate_factor=lambda spent: _trapezoid(spent + 1 / len(batches)),
            max_norm=5.0,
            seed=seed + 1,
            name=name,
            folder=folder,
            monitor=monitor,
        )

    def epochs_over(self, words: int) -> float:
        """How many epochs it trains on a corpus of so many source `words`."""
        lengthened = min(self.usual_epochs * _AMPLE_WORDS / words, _MOST_EPOCHS)
        epochs = max(self.usual_epochs, lengthened) if self.epochs is None else self.epochs
        return min(epochs, self.max_words / words)


def _trapezoid(spent: float) -> float:
    """Warm up for the first 4% of training, hold, and then fall linearly to almost nothing."""
    return min(spent * 25, 1, 1.6 * (1.01 - spent))


def epoch_rows(count: int, weights: np.ndarray | None, random: np.random.Generator) -> np.ndarray:
    """About `count` rows, among which each is expected in proportion to its weight."""
    if weights is None or weights.min() == weights.max():
        return np.arange(count)
    return np.arange(count).repeat((weights / weights.mean() + random.random(count)).astype(int))


def _batches(
    lengths: np.ndarray,
    epochs: float,
    batch_words: int,
    random: np.random.Generator,
    weights: np.ndarray | None = None,
) -> list[tuple[int, np.ndarray]]:
    """Each batch's epoch and rows.

    Its longest sentence decides its size, as a CPU compiles a kernel for each shape.
    """
    batches: list[tuple[int, np.ndarray]] = []
    for number in range(math.ceil(epochs)):
        rows = epoch_rows(len(lengths), weights, random)
        rest, epoch = rows[np.argsort(-lengths[rows] - random.random(len(rows)))], []
        while len(rest):
            size = max(batch_words // max(lengths[rest[0]], 1), 1)
            epoch.append(rest[:size])
            rest = rest[size:]
        batches += [(number, epoch[i]) for i in random.permutation(len(epoch))]
    return batches[: math.ceil(len(batches) * epochs / max(1, math.ceil(epochs)))]
