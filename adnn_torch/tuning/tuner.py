"""What the tuning loop asks of a tuner, and what the linear tuners share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from adnn_torch.base.errors import InputError, require_choice
from adnn_torch.base.progress import Monitor
from adnn_torch.base.settings import Amount, Count, Settings
from adnn_torch.search.additive import DENSE, AdditiveModel
from adnn_torch.tuning.pool import Pool

Matrix: TypeAlias = np.ndarray | sparse.csr_array

FEW_WEIGHTS = 100  # up to so many can be fitted to a tuning set without overfitting it

_HYPOTHESES_PER_BATCH = 50_000


class Shard(NamedTuple):
    """A pool of so many `sentences` from cross-fitting, which is read when it is needed."""

    sentences: int
    load: Callable[[], Pool]


@dataclass(frozen=True)
class Round:
    """One pass of the outer loop."""

    number: int  # from 1
    random: np.random.Generator
    start: dict[str, Tensor]  # the parameters before the first round
    monitor: Monitor
    threads: int = 1
    shards: Sequence[Shard] = ()


@dataclass
class Tuner(Settings):
    """How the tuning loop changes a model after each decoding. The fields are its settings."""

    iterations: Count = 6  # of decoding and optimising
    select: str = "best"  # keep the best iteration, if its gain is not noise; or the last
    length_ratio: Amount | None = 1.0  # after each update, set the word penalty to give this

    trains_networks: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("select", self.select, "best", "last")

    def prepare(self, model: AdditiveModel, pool: Pool, random: np.random.Generator) -> None:
        """Called once, before the first round. It must not change how the model ranks. Optional."""

    def update(self, model: AdditiveModel, pool: Pool, round: Round) -> None:
        """Change the model's parameters so that it ranks the pool better."""
        raise NotImplementedError


@dataclass
class LinearTuner(Tuner):
    """Holds every network constant, so that its outputs are features like any other."""

    def update(self, model: AdditiveModel, pool: Pool, round: Round) -> None:
        parameters = list(model.weights.values())
        start = [round.start.get(f"weights.{name}", w) for name, w in model.weights.items()]
        weights, anchor = (
            parameters_to_vector(parts).detach().cpu().double().numpy()
            for parts in (parameters, start)
        )
        features = partial(feature_matrix, model, pool)
        problem = LinearProblem(pool, features, _blocks(model, pool), anchor)
        weights = self.optimise(problem, weights, round)
        vector_to_parameters(parameters[0].new_tensor(weights), parameters)

    def optimise(self, problem: LinearProblem, weights: np.ndarray, round: Round) -> np.ndarray:
        """New weights, [weights], from the present ones."""
        raise NotImplementedError


class Block(NamedTuple):
    """The consecutive columns of one feature, or those of the dense features."""

    name: str
    width: int
    is_sparse: bool = False


@dataclass(frozen=True)
class LinearProblem:
    """A pool as a matrix of features, which is built only for the hypotheses that are asked for."""

    pool: Pool
    features: Callable[[np.ndarray], Matrix]  # the rows of some hypotheses
    blocks: Sequence[Block]
    anchor: np.ndarray  # [weights]: where they stood before the first round

    def per_weight(self, value: Callable[[Block], float]) -> np.ndarray:
        """[weights]: each block's value, for all of its columns."""
        return np.repeat([value(b) for b in self.blocks], [b.width for b in self.blocks])

    def all_features(self, tuner: str) -> np.ndarray:
        """[hypotheses, weights], for tuners that look at every hypothesis many times."""
        if any(block.is_sparse for block in self.blocks):
            raise InputError(f"{tuner} cannot tune sparse features; use tuner=pro.")
        return self.features(np.arange(len(self.pool)))


def _blocks(model: AdditiveModel, pool: Pool) -> list[Block]:
    some = pool.derivations(pool.offsets[:-1], model.device)
    sums = zip(model.features, model.sums(some), strict=True)
    added = [Block(name, values.shape[1], sparse.issparse(values)) for name, values in sums]
    return [Block(DENSE, len(model.dense_names)), *added]


def feature_matrix(model: AdditiveModel, pool: Pool, hypotheses: np.ndarray) -> Matrix:
    """[hypotheses, weights], in the order of `model.weights`; sparse if any feature is."""
    if not model.features:
        return pool.dense[hypotheses]
    parts = []
    for rows in np.array_split(hypotheses, len(hypotheses) // _HYPOTHESES_PER_BATCH + 1):
        blocks = [pool.dense[rows], *model.sums(pool.derivations(rows, model.device))]
        if any(map(sparse.issparse, blocks)):
            parts.append(sparse.hstack([sparse.csr_array(block) for block in blocks], "csr"))
        else:
            parts.append(np.hstack(blocks))
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
