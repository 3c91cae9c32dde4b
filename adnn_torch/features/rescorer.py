"""Features of whole hypotheses, which cannot be used in the search and rescore its k-best lists."""

from __future__ import annotations

from torch import Tensor

from adnn_torch.features.base import FittedModule
from adnn_torch.features.hypotheses import HypothesisBatch


class Rescorer(FittedModule):
    """`forward` gives each hypothesis `width` values, whose weights are tuned. It learns in `fit`.

    The constructor takes `Sizes`, and then options that JSON can hold.
    """

    def forward(self, hypotheses: HypothesisBatch) -> Tensor:
        """Each translation's values: [n] or [n, width]."""
        raise NotImplementedError
