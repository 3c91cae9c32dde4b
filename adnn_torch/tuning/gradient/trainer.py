"""Algorithm 1 of Liu et al.: training the networks and their weights together, in mini-batches."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.errors import InputError, TrainingError
from adnn_torch.base.progress import track
from adnn_torch.base.settings import Count, Positive, Size
from adnn_torch.search.additive import AdditiveModel, Derivations
from adnn_torch.tuning.choices import OPTIMIZERS
from adnn_torch.tuning.gradient.objectives import Batch, Listwise, Objective
from adnn_torch.tuning.gradient.optimizers import OptimizerChoice, build_optimizer
from adnn_torch.tuning.pool import Pool
from adnn_torch.tuning.ranking import best_scale
from adnn_torch.tuning.tuner import Round, Tuner

_OWN_GROUP = {"omegaconf_ignore": True}  # a run sets these through top-level config groups
_CALIBRATING_BATCHES = 10


@dataclass
class Trainer(Tuner):
    """Minimises Eq. 6: 1/2 |theta|^2 + lambda * (mean loss), or its like for another objective.

    `optimizer` is "adam", "cg", "pcg", a dotted name, a class, a function of the parameters such
    as a `functools.partial`, an optimiser whose settings are copied, or `{"_target_": name, ...}`.
    `objective` is the loss, which is listwise by default.
    """

    iterations: Count = 3  # of decoding and training: MaxIter in Algorithm 2
    batches: Size = 30  # mini-batches in an iteration: T
    loss_weight: Positive | None = None  # lambda; None suits it to the objective and the data
    anchored: bool = True  # measure theta from its pre-trained value, not from zero
    averaged: bool = True  # return the mean of the iterates, not the last
    calibrated: bool = field(default=True, kw_only=True)  # first rescale the weights for the loss
    objective: Objective = field(default_factory=Listwise, metadata=_OWN_GROUP)
    optimizer: OptimizerChoice = field(default_factory=OPTIMIZERS["pcg"].copy, metadata=_OWN_GROUP)

    trains_networks: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.objective, Objective):
            raise InputError(f"objective is {self.objective!r}; give one such as Listwise().")

    def make_optimizer(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        """A new optimiser for `parameters`. Each iteration starts one."""
        return build_optimizer(self.optimizer, parameters)

    @torch.no_grad()
    def prepare(self, model: AdditiveModel, pool: Pool, random: np.random.Generator) -> None:
        """Rescale the weights to suit the loss, since a tuner may leave them at any scale."""
        objective = self.objective.for_calibration()
        batches = list(islice(objective.batches(pool, random), _CALIBRATING_BATCHES))
        if not (self.calibrated and batches):
            return
        scores = pool.scores(model)

        def loss(factor: float) -> float:
            scaled = torch.as_tensor(factor * scores)
            return sum(float(batch.loss(scaled[batch.hypotheses])) for batch in batches)

        behind_first = scores - scores[pool.offsets[:-1]].repeat(np.diff(pool.offsets))
        scale = best_scale(loss, behind_first, least=0.2)
        for weights in model.weights.values():
            weights.mul_(scale)

    def update(self, model: AdditiveModel, pool: Pool, round: Round) -> None:
        theta = {name: p for name, p in model.named_parameters() if p.requires_grad}
        origin = {name: round.start[name] * self.anchored for name in theta}
        mean = {name: parameter.detach().clone() for name, parameter in theta.items()}
        optimizer = self.make_optimizer(theta.values())
        sentences = pool.sentences + sum(shard.sentences for shard in round.shards)
        loss_weight = self.loss_weight or self.objective.suitable_loss_weight(sentences)
        total = self.batches * (1 + len(round.shards))
        for t, (source, batch) in enumerate(
            track(self._batches(pool, round), "training", total), 1
        ):
            derivations = source.derivations(batch.hypotheses, model.device)
            evaluate = _Closure(model, derivations, batch, theta, origin, loss_weight)
            optimizer.step(evaluate)  # type: ignore[arg-type]  # torch's stub wants a float
            if not math.isfinite(evaluate.objective + evaluate.gradient_norm):
                raise TrainingError(
                    f"the objective is {evaluate.objective} and its gradient's norm is "
                    f"{evaluate.gradient_norm} in batch {t} of iteration {round.number}; lower "
                    "optimizer.radius, optimizer.lr or trainer.loss_weight, or check the features "
                    "for NaN."
                )
            update = (round.number - 1) * total + t
            round.monitor.scalar("training/objective", evaluate.objective, update)
            round.monitor.scalar("training/gradient_norm", evaluate.gradient_norm, update)
            for name, parameter in theta.items():
                # Iterate t counts t times, so the early ones fade.
                mean[name].lerp_(parameter.detach(), 2 / (t + 1) if self.averaged else 1.0)
        model.zero_grad()
        model.load_state_dict(mean, strict=False)

    def _batches(self, pool: Pool, round: Round) -> Iterator[tuple[Pool, Batch]]:
        """`batches` from each pool in turn, so that only one shard is in memory at a time."""
        for index in round.random.permutation(len(round.shards) + 1):
            source = round.shards[index - 1].load() if index else pool
            for batch in islice(self.objective.batches(source, round.random), self.batches):
                yield source, batch


@dataclass
class _Closure:
    """An optimiser's closure. It remembers its first result, from before the optimiser moved."""

    model: AdditiveModel
    derivations: Derivations
    batch: Batch
    theta: Mapping[str, Tensor]
    origin: dict[str, Tensor]
    loss_weight: float
    objective: float = math.nan
    gradient_norm: float = math.nan
    calls: int = 0

    def __call__(self) -> Tensor:
        # The regulariser's gradient is theta itself, and autograd adds the loss' to it in place.
        gradients = [p.detach() - self.origin[name] for name, p in self.theta.items()]
        penalty = 0.5 * torch.stack([gradient.norm() for gradient in gradients]).square().sum()
        for parameter, gradient in zip(self.theta.values(), gradients, strict=True):
            parameter.grad = gradient
        objective = self.loss_weight * self.batch.loss(self.model(self.derivations))
        objective.backward()
        objective = objective.detach() + penalty
        self.calls += 1
        if self.calls == 1:
            norms = [float(gradient.norm()) for gradient in gradients]
            self.objective, self.gradient_norm = objective.item(), math.hypot(*norms)
        return objective
