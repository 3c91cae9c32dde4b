"""Losses over a k-best pool, in mini-batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adnn_torch.errors import require_range
from adnn_torch.ragged import Ragged, gather_rows
from adnn_torch.tuning.pairs import PairSampler
from adnn_torch.tuning.pool import Pool


class Batch(NamedTuple):
    hypotheses: np.ndarray
    loss: Callable[[Tensor], Tensor]  # from their scores to a mean loss


@dataclass
class Objective:
    batch_size: int = 1000

    def __post_init__(self) -> None:
        require_range("objective.batch_size", self.batch_size, 1)

    def batches(self, pool: Pool, random: np.random.Generator) -> Iterator[Batch]:
        """As many as are asked for; none if the pool has nothing to teach."""
        raise NotImplementedError


@dataclass
class PairObjective(Objective):
    """`batch_size` preference pairs, drawn uniformly from those that PRO samples."""

    pairs: PairSampler = field(default_factory=PairSampler)

    def batches(self, pool: Pool, random: np.random.Generator) -> Iterator[Batch]:
        pairs = self.pairs.sample(pool, random)
        while len(pairs):
            drawn = pairs[random.integers(len(pairs), size=self.batch_size)]
            yield Batch(drawn.ravel(), lambda scores: self.delta(scores[::2], scores[1::2]).mean())

    def delta(self, better: Tensor, worse: Tensor) -> Tensor:
        raise NotImplementedError


@dataclass
class MaxMargin(PairObjective):
    """The loss of Eq. 6 in Liu et al."""

    def delta(self, better: Tensor, worse: Tensor) -> Tensor:
        return functional.relu(worse - better + 1)


@dataclass
class Logistic(PairObjective):
    """The loss of PRO's classifier."""

    def delta(self, better: Tensor, worse: Tensor) -> Tensor:
        return functional.softplus(worse - better)


@dataclass
class ExpectedBleu(Objective):
    """Minus the BLEU expected under a softmax over each of `batch_size` sentences' hypotheses."""

    batch_size: int = 32
    sharpness: float = 3.0  # multiplies the scores in the softmax

    def batches(self, pool: Pool, random: np.random.Generator) -> Iterator[Batch]:
        while True:
            order = random.permutation(pool.sentences)
            for sentences in np.array_split(order, max(1, len(order) // self.batch_size)):
                yield self._batch(pool, sentences)

    def _batch(self, pool: Pool, sentences: np.ndarray) -> Batch:
        hypotheses, offsets = gather_rows(pool.offsets, sentences)
        # Corpus BLEU counts words, so a sentence matters in proportion to its length.
        lengths = pool.statistics[pool.offsets[sentences], 1]
        gains = Ragged(pool.gains[hypotheses], offsets).padded(fill=-1)  # [sentences, most]
        shares = (lengths / max(lengths.sum(), 1)).astype(np.float32)

        def loss(scores: Tensor) -> Tensor:
            gain, share = (torch.as_tensor(a, device=scores.device) for a in (gains, shares))
            logits = torch.full_like(gain, -torch.inf).masked_scatter(gain >= 0, scores)
            return -((self.sharpness * logits).softmax(1) * gain).sum(1) @ share

        return Batch(hypotheses, loss)
