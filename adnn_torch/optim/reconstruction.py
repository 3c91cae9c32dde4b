"""Training the autoencoder on a stream of rules, with early stopping and checkpoints."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array

from adnn_torch.errors import TrainingError, require_range
from adnn_torch.nn.autoencoder import Autoencoder
from adnn_torch.nn.sparse_input import SparseRows
from adnn_torch.optim.checkpoint import load_checkpoint, load_tensors, save_checkpoint, save_tensors
from adnn_torch.progress import Monitor, log, track


@dataclass
class Reconstruction:
    """Mini-batch descent on Eq. 2 of Zhao et al., with the loss as a mean over the batch."""

    batch_size: int = 1000
    max_batches: int = 1000
    input_rate: float = 3.0
    inner_rate: float = 0.002  # Adam's; the wide layers take plain gradient steps
    output_rate: float = 1.0
    decay: float = 1e-7  # C
    check_every: int = 100  # batches between held-out checks, which are also checkpoints
    patience: int = 3  # checks without a gain before stopping

    def __post_init__(self) -> None:
        for name in "batch_size", "max_batches", "check_every", "patience":
            require_range(name, getattr(self, name), 1)

    def optimizer(self, model: Autoencoder) -> torch.optim.Optimizer:
        return torch.optim.Adam(
            model.inner_parameters(), self.inner_rate, weight_decay=self.decay, fused=True
        )

    def step(self, model: Autoencoder, optimizer: torch.optim.Optimizer, batch: csr_array) -> float:
        optimizer.zero_grad()
        rows = SparseRows(batch, model.output.v.device)
        loss = model.descend(rows, self.input_rate, self.output_rate, self.decay)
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
        notes = load_checkpoint(checkpoint, model, optimizer) or {
            "step": 0,
            "best": math.inf,
            "best_step": 0,
        }
        steps = range(notes["step"] + 1, self.max_batches + 1)
        for step, batch in zip(track(steps, "autoencoder"), batches(notes["step"]), strict=False):
            if notes["step"] - notes["best_step"] >= self.patience * self.check_every:
                break
            try:
                loss = self.step(model, optimizer, batch)
            except torch.linalg.LinAlgError:
                loss = math.nan
            if not math.isfinite(loss):
                raise TrainingError(
                    f"the autoencoder's loss is {loss} at batch {step}; lower its rates."
                )
            monitor.scalar("reconstruction/train", loss, step)
            if step % self.check_every and step < self.max_batches:
                continue
            error = held_out_error(model, held_out, self.batch_size)
            monitor.scalar("reconstruction/held_out", error, step)
            log.info(f"  batch {step}: held-out error {error:.3f}")
            if error < notes["best"]:
                save_tensors(folder / f"encoder-{step}.safetensors", model.encoder.state_dict())
                notes |= {"best": error, "best_step": step}
            notes["step"] = step
            if step < self.max_batches:
                save_checkpoint(checkpoint, model, optimizer, notes)
                for path in folder.glob("encoder-*"):
                    if path.stem != f"encoder-{notes['best_step']}":
                        path.unlink()
        if notes["best_step"] not in (0, notes["step"]):
            model.encoder.load_state_dict(
                load_tensors(folder / f"encoder-{notes['best_step']}.safetensors")[0]
            )
        return notes["best"]


@torch.no_grad()
def held_out_error(model: Autoencoder, rules: csr_array, batch_size: int) -> float:
    parts = (rules[start : start + batch_size] for start in range(0, rules.shape[0], batch_size))
    total = sum(
        float(model(SparseRows(part, model.output.v.device))) * part.shape[0] for part in parts
    )
    return total / rules.shape[0]


def error_of_mean(rules: csr_array) -> float:
    """The same error for a model that always answers with these rules' mean."""
    return float((rules.data**2).sum() / rules.shape[0] - np.square(rules.mean(0)).sum()) / 2
