"""Training a network on the corpus, in batches of sentences of similar length, resumably."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from adnn_torch.base.checkpoints import load_checkpoint, save_checkpoint
from adnn_torch.base.devices import fast_dtype, seed_torch
from adnn_torch.base.errors import TrainingError, require_fields, require_range
from adnn_torch.base.progress import Monitor, log, track
from adnn_torch.features.base import FittedModule, TrainingData
from adnn_torch.optim.muon import Muon

_CHECKPOINT_EVERY = 500


def train_by_likelihood(
    module: nn.Module,
    loss: Callable[[np.ndarray], Tensor],
    lengths: np.ndarray,
    *,
    epochs: float,
    max_words: int,
    batch_words: int,
    rate: float,
    name: str,
    folder: Path,
    monitor: Monitor,
    matrices: Sequence[Tensor] = (),
    matrix_pace: float = 0,
) -> None:
    """Minimise `loss(sentence ids)` with Adam, for `epochs` or `max_words`, whichever is less.

    `lengths` is [sentences], and a batch has about `batch_words` of them in sum. `rate` is the
    highest learning rate. Checkpoints go to `folder`, and curves to `monitor`, under `name`.
    Given a `matrix_pace`, Muon trains the hidden layers' `matrices`, at that multiple of the rate.
    """
    seed, device = torch.initial_seed(), next(module.parameters()).device
    epochs = min(epochs, max_words / lengths.sum())
    batches = _batches(lengths, epochs, batch_words, np.random.default_rng(seed))
    optimizers = _optimizers(module, rate, matrices if matrix_pace else (), matrix_pace * rate)
    checkpoint = folder / f"{name}.safetensors"
    done = load_checkpoint(checkpoint, module, optimizers).get("batch", 0)
    recent: list[float] = []
    for update in track(range(done + 1, len(batches) + 1), name):
        seed_torch(seed + update, device)  # so that a restart does not change the dropout
        module.zero_grad()
        value = loss(batches[update - 1])
        if not math.isfinite(value.item()):
            raise TrainingError(
                f"the loss of {name} is {value.item()} in batch {update}; lower its rate."
            )
        value.backward()
        nn.utils.clip_grad_norm_(module.parameters(), 5.0, foreach=True)
        for optimizer in optimizers:
            factor = _rate_factor(update / len(batches))
            optimizer.param_groups[0]["lr"] = factor * optimizer.defaults["lr"]
            optimizer.step()
        recent = [*recent[-49:], value.item()]
        if update % 50 == 0:
            monitor.scalar(f"likelihood/{name}", float(np.mean(recent)), update)
        if update % _CHECKPOINT_EVERY == 0:
            save_checkpoint(checkpoint, module, optimizers, {"batch": update})
    if recent:
        log.debug(f"  {name}: loss {np.mean(recent):.3f} after {epochs:.1f} epochs")


def _optimizers(
    module: nn.Module, rate: float, matrices: Sequence[Tensor], matrix_rate: float
) -> list[torch.optim.Optimizer]:
    others = [p for p in module.parameters() if all(p is not matrix for matrix in matrices)]
    adam = torch.optim.Adam(others, rate, fused=True)
    if not matrices:
        return [adam]
    return [adam, Muon(matrices, matrix_rate, dtype=fast_dtype(matrices[0].device))]


def _rate_factor(progress: float) -> float:
    """Warm up for the first 4% of training, hold, and then fall linearly to almost nothing."""
    return min(progress * 25, 1, 1.6 * (1.01 - progress))


def _batches(
    lengths: np.ndarray, epochs: float, batch_words: int, random: np.random.Generator
) -> list[np.ndarray]:
    """A batch's longest sentence decides its size, as a CPU compiles a kernel for each shape."""
    batches: list[np.ndarray] = []
    for _ in range(math.ceil(epochs)):
        rest, epoch = np.argsort(-lengths - random.random(len(lengths))), []
        while len(rest):
            size = max(batch_words // max(lengths[rest[0]], 1), 1)
            epoch.append(rest[:size])
            rest = rest[size:]
        batches += [epoch[i] for i in random.permutation(len(epoch))]
    return batches[: math.ceil(len(batches) * epochs / max(1, math.ceil(epochs)))]


@dataclass
class Schedule:
    """A feature's `training` options: how long it learns, in what batches, and how fast."""

    epochs: float = 6
    max_words: int = 10_000_000  # source words trained on, over all epochs
    batch_words: int = 1000
    rate: float = 0.005
    matrix_pace: float = 0  # Muon's rate for `hidden_matrices`, over `rate`; 0 leaves them to Adam

    def __post_init__(self) -> None:
        for name in "epochs", "max_words", "rate", "matrix_pace":
            require_range(name, getattr(self, name), 0)
        require_range("batch_words", self.batch_words, 1)

    @classmethod
    def of(cls, options: Mapping[str, Any] | None, **defaults: Any) -> Schedule:
        """From a config's options, any of which may be misspelled."""
        require_fields("an option under training", options or {}, cls)
        return cls(**{**defaults, **(options or {})})

    def run(
        self, module: FittedModule, loss: Callable[[np.ndarray], Tensor], data: TrainingData
    ) -> None:
        """Train all of `module` to lower `loss`, which is given the rows of some training pairs."""
        with module.learning():
            self.train(module, loss, data)

    def train(
        self, module: FittedModule, loss: Callable[[np.ndarray], Tensor], data: TrainingData
    ) -> None:
        """The same for only those parameters that require gradients."""
        train_by_likelihood(
            module.train(),
            loss,
            data.bitext.source.sentences.lengths,
            **asdict(self),
            name=type(module).__name__,
            folder=data.folder,
            monitor=data.monitor,
            matrices=module.hidden_matrices(),
        )
        module.eval().zero_grad()
