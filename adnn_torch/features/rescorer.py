"""Features of whole hypotheses, which cannot be used in the search and rescore its k-best lists."""

from __future__ import annotations

from dataclasses import dataclass

from torch import Tensor

from adnn_torch.features.base import FittedModule


@dataclass(frozen=True, eq=False)
class HypothesisBatch:
    """n translations of m sentences, with the ids of `RuleBatch` and padded with 0."""

    sentences: Tensor  # [m, longest]
    sentence_ids: Tensor  # [n]: each translation's row of `sentences`
    words: Tensor  # [n, longest]


class Rescorer(FittedModule):
    """`forward` gives each hypothesis `width` values, whose weights are tuned. It learns in `fit`.

    The constructor takes `Sizes`, and then options that JSON can hold.
    """

    def forward(self, hypotheses: HypothesisBatch) -> Tensor:
        """[n] or [n, width]"""
        raise NotImplementedError
