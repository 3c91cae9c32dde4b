"""Losses over a k-best pool, in mini-batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adnn_torch.base.ragged import Ragged, gather_rows
from adnn_torch.base.settings import Positive, Settings, Size
from adnn_torch.search.bleu import REFERENCE_LENGTH
from adnn_torch.tuning.pool import Pool
from adnn_torch.tuning.ranking import PairSampler

_LOSS_WEIGHTS = 200, 10_000  # the least and the most that suits a loss by default


class Batch(NamedTuple):
    """Some rows of a pool, and their loss."""

    hypotheses: np.ndarray
    loss: Callable[[Tensor], Tensor]  # from their scores to a mean loss


@dataclass
class Objective(Settings):
    """A loss that `Trainer` minimises, and the way that its mini-batches are drawn."""

    batch_size: Size = 1000

    def batches(self, pool: Pool, random: np.random.Generator) -> Iterator[Batch]:
        """Endless mini-batches from `pool`; or none, if it has nothing to learn from."""
        raise NotImplementedError

    def for_calibration(self) -> Objective:
        """The loss by which the weights' scale is set before training."""
        return self

    def suitable_loss_weight(self, sentences: int) -> float:
        """Lambda, for a trainer that has none. On little data it is low, or features overfit."""
        return float(np.clip(sentences / 5, *_LOSS_WEIGHTS))


@dataclass
class PairObjective(Objective):
    """`batch_size` preference pairs, drawn from those that `pairs` samples."""

    pairs: PairSampler = field(default_factory=PairSampler)
    by_length: bool = field(default=True, kw_only=True)  # draw by the reference's length

    def batches(self, pool: Pool, random: np.random.Generator) -> Iterator[Batch]:
        pairs = self.pairs.sample(pool, random)
        lengths = np.maximum(pool.statistics[pairs[:, 0], REFERENCE_LENGTH], 1)
        ends = np.cumsum(lengths if self.by_length else np.ones(len(pairs), int))
        while len(pairs):
            drawn = pairs[ends.searchsorted(random.integers(ends[-1], size=self.batch_size) + 1)]
            yield Batch(drawn.ravel(), lambda scores: self.delta(scores[::2], scores[1::2]).mean())

    def delta(self, better: Tensor, worse: Tensor) -> Tensor:
        """[pairs]: each pair's loss, from the scores of its two hypotheses."""
        raise NotImplementedError


@dataclass
class MaxMargin(PairObjective):
    """The loss of Eq. 6 in Liu et al.

    It asks for the whole margin however slight the evidence, so it needs a far lower lambda than
    the other losses do.
    """

    pairs: PairSampler = field(default_factory=lambda: PairSampler(draws=500))
    loss_weight: Positive = field(default=100.0, kw_only=True)  # unless the trainer has its own

    def suitable_loss_weight(self, sentences: int) -> float:
        return self.loss_weight

    def delta(self, better: Tensor, worse: Tensor) -> Tensor:
        return functional.relu(worse - better + 1)


@dataclass
class Logistic(PairObjective):
    """The loss of PRO's classifier."""

    def delta(self, better: Tensor, worse: Tensor) -> Tensor:
        return functional.softplus(worse - better)


@dataclass
class ListObjective(Objective):
    """`batch_size` sentences, each with a softmax over the scores of all its hypotheses."""

    batch_size: Size = 64
    sharpness: float = 1.0  # multiplies the scores in the softmax

    def batches(self, pool: Pool, random: np.random.Generator) -> Iterator[Batch]:
        while True:
            order = random.permutation(pool.sentences)
            for sentences in np.array_split(order, max(1, len(order) // self.batch_size)):
                yield self._batch(pool, sentences)

    def _batch(self, pool: Pool, sentences: np.ndarray) -> Batch:
        hypotheses, offsets = gather_rows(pool.offsets, sentences)
        gains = Ragged(pool.gains[hypotheses], offsets).padded(fill=-1)
        lengths = pool.statistics[pool.offsets[sentences], REFERENCE_LENGTH].astype(np.float32)

        def loss(scores: Tensor) -> Tensor:
            gain, length = (torch.as_tensor(a, device=scores.device) for a in (gains, lengths))
            logits = torch.full_like(gain, -torch.inf)
            logits = logits.masked_scatter(gain >= 0, self.sharpness * scores)
            return self.loss(logits, gain, length)

        return Batch(hypotheses, loss)

    def loss(self, logits: Tensor, gains: Tensor, lengths: Tensor) -> Tensor:
        """`logits` and `gains` are [sentences, most hypotheses], padded with -inf and -1."""
        raise NotImplementedError


@dataclass
class ExpectedBleu(ListObjective):
    """Minus the sentence BLEU, or other metric, that is expected under the softmax."""

    sharpness: float = 3.0

    def for_calibration(self) -> Objective:
        return Listwise(self.batch_size)  # this one would only ever ask for a larger scale

    def loss(self, logits: Tensor, gains: Tensor, lengths: Tensor) -> Tensor:
        return -_mean_by_length((logits.softmax(1) * gains).sum(1), lengths)


@dataclass
class Listwise(ListObjective):
    """The softmax's cross-entropy with a softmax over the gains (ListNet; Cao et al. 2007)."""

    target_sharpness: float = 10.0  # multiplies the gains, which run from 0 to 1
    by_length: bool = field(default=True, kw_only=True)  # as a sentence counts in corpus BLEU

    def loss(self, logits: Tensor, gains: Tensor, lengths: Tensor) -> Tensor:
        padding = gains < 0
        target = (self.target_sharpness * gains).masked_fill(padding, -torch.inf).softmax(1)
        losses = -(target * logits.log_softmax(1).masked_fill(padding, 0)).sum(1)
        return _mean_by_length(losses, lengths) if self.by_length else losses.mean()


def _mean_by_length(values: Tensor, lengths: Tensor) -> Tensor:
    """A score sums counts, so a sentence matters in proportion to its reference's length."""
    return values @ lengths / lengths.sum().clamp(min=1)
