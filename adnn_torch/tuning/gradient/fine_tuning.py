"""Training a whole encoder of sparse features by the translation loss, with sparse updates."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import ClassVar

import numpy as np
import torch

from adnn_torch.base.progress import track
from adnn_torch.base.settings import Amount, Count, Size
from adnn_torch.nn.sparse_input import RowNormaliser, SparseInput
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.tuning.gradient.objectives import Batch, Listwise
from adnn_torch.tuning.gradient.trainer import Trainer
from adnn_torch.tuning.pool import Pool
from adnn_torch.tuning.tuner import Round, Tuner


@dataclass
class FineTuner(Tuner):
    """Descends the listwise loss for some `epochs` over all the lists, at rates that fall to zero.

    `Trainer` touches every parameter at every step. Here a layer over sparse features moves only
    the rows of those that are present, each by its own normalised step. The rest is Adam's.
    """

    iterations: Count = 1
    epochs: Size = 2
    weight_rate: Amount = 0.01  # for the model's weights
    l2: Amount = 5e-4  # on how far those move
    inner_rate: Amount = 0.001  # for the networks' other parameters
    row_step: Amount = 0.3  # how far a row's first update moves its weights
    objective: Listwise = field(default_factory=Listwise)

    trains_networks: ClassVar[bool] = True

    def prepare(self, model: AdditiveModel, pool: Pool, random: np.random.Generator) -> None:
        Trainer(objective=self.objective).prepare(model, pool, random)

    def update(self, model: AdditiveModel, pool: Pool, round: Round) -> None:
        layers = [m for m in model.modules() if isinstance(m, SparseInput) and m.rows.requires_grad]
        normalisers = [RowNormaliser(len(layer.rows)).to(model.device) for layer in layers]
        wide = {id(layer.rows) for layer in layers}
        inner = [p for p in model.features.parameters() if p.requires_grad and id(p) not in wide]
        adam = torch.optim.Adam([{"params": list(model.weights.values())}, {"params": inner}])
        with _in_training(model):
            for step, (source, batch, decay) in enumerate(self._batches(pool, round)):
                model.zero_grad()
                for name, weights in model.weights.items():
                    weights.grad = self.l2 * (weights.detach() - round.start[f"weights.{name}"])
                loss = batch.loss(model(source.derivations(batch.hypotheses, model.device)))
                loss.backward()
                round.monitor.scalar(f"training/loss_{round.number}", loss.item(), step)
                adam.param_groups[0]["lr"] = decay * self.weight_rate
                adam.param_groups[1]["lr"] = decay * self.inner_rate
                adam.step()
                for layer, normaliser in zip(layers, normalisers, strict=True):
                    _step_rows(layer, normaliser, decay * self.row_step)

    def _batches(self, pool: Pool, round: Round) -> Iterator[tuple[Pool, Batch, float]]:
        """Each batch with its pool and the rates' factor, which falls from 1 to 0."""
        pools = len(round.shards) + 1
        visits = np.concatenate([round.random.permutation(pools) for _ in range(self.epochs)])
        for visit, index in enumerate(track(visits, "fine-tuning")):
            source = round.shards[index - 1].load() if index else pool
            count = max(1, source.sentences // self.objective.batch_size)
            for i, batch in enumerate(islice(self.objective.batches(source, round.random), count)):
                yield source, batch, 1 - (visit + i / count) / len(visits)


def _step_rows(layer: SparseInput, normaliser: RowNormaliser, rate: float) -> None:
    if layer.rows.grad is not None:  # empty sentences have no rules
        gradient = layer.rows.grad.coalesce()
        present = gradient.indices()[0]
        layer.descend(present, normaliser(present, gradient.values()), rate, decay=0)


@contextmanager
def _in_training(model: AdditiveModel) -> Iterator[None]:
    """Dropout is for the features that learn, and only while they do."""
    for _, feature, _ in model.blocks():
        feature.train(not feature.is_frozen)
    try:
        yield
    finally:
        model.eval().zero_grad()
