"""What `System.pool` and `System.tune` return."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from adnn_torch.base.ragged import row_ids
from adnn_torch.evaluation.bleu import Quality
from adnn_torch.evaluation.protocol import Metric
from adnn_torch.search.additive import Derivations
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.tuning.evidence import Result
from adnn_torch.tuning.tuning_set import TuningSet


@dataclass(frozen=True, eq=False)
class KBestPool:
    """K-best lists as tensors. `system.model(pool.derivations)` scores them, differentiably."""

    derivations: Derivations
    sentence_ids: Tensor  # [hypotheses]
    bleu: Tensor  # [hypotheses]: sentence BLEU, 0 to 1
    statistics: Tensor  # [hypotheses, 10]: sacreBLEU's, which sum to a corpus'
    gains: Tensor  # [hypotheses]: as `bleu`, in the system's own metric

    @classmethod
    def of(cls, first_pass: FirstPass, held_out: TuningSet, k: int, metric: Metric) -> KBestPool:
        """The k best of `held_out`, whose own metric is BLEU. The `gains` are in `metric`."""
        kbest = first_pass.search(held_out.table, k, distinct=True)
        pool = held_out.pool_of(first_pass, kbest)
        statistics = held_out.references.statistics(metric, kbest.words, kbest.offsets)
        gains = metric.sentence_gain(statistics).astype(np.float32)
        derivations = pool.derivations(np.arange(len(pool)), first_pass.model.device)
        arrays = row_ids(pool.offsets), pool.gains, pool.statistics, gains
        return cls(derivations, *map(derivations.uses.tensor, arrays))


class Scored(Quality):
    """A `Quality` with the `score` in the metric that was tuned for, whose length ratio it has."""

    score: float

    @classmethod
    def of(cls, result: Result) -> Scored:
        scored = cls(result.bleu, result.length_ratio)
        scored.score = result.score
        return scored

    def __repr__(self) -> str:
        return f"Scored(score={self.score}, bleu={self.bleu}, length_ratio={self.length_ratio})"
