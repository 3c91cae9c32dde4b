"""The second pass over k-best lists: rescoring, and minimum Bayes risk decoding."""

from __future__ import annotations

import numpy as np
import torch

from adnn_torch.search.additive import AdditiveModel
from adnn_torch.search.kbest import KBest
from adnn_torch.search.linear import LinearModel
from adnn_torch.second_pass.base import SecondPass
from adnn_torch.second_pass.mbr import consensus_bleu, expected_bleu


class Reranker(SecondPass):
    """It weights the dense features, each added feature's total, and each rescorer's values."""

    def __init__(
        self,
        model: AdditiveModel,
        k: int,
        mbr_sharpness: float | None = None,
        mbr_pairwise: bool = False,
    ) -> None:
        """With an `mbr_sharpness`, hypotheses are ranked by their expected BLEU."""
        super().__init__(torch.tensor(list(model.total_weights.values()), device=model.device))
        self.k, self.mbr_sharpness, self.mbr_pairwise = k, mbr_sharpness, mbr_pairwise

    def admit(self, model: AdditiveModel) -> None:
        """Give a weight to the feature that has just been added to the first pass."""
        place = len(model.total_weights) - 1
        before, after = self.weights[:place], self.weights[place:]
        self.weights = torch.cat([before, before.new_ones(1), after])

    def admit_dense(self, model: LinearModel, weight: float) -> None:
        """The same for a dense feature that is about to be added, with this `weight` there."""
        dense = self.weights.new_tensor(list(model.dense_weights.values()))
        own, others = self.weights[: len(dense)], self.weights[len(dense) :]
        self.weights = torch.cat([own, (weight * own.norm() / dense.norm())[None], others])

    def follow(self, model: AdditiveModel) -> None:
        """Take over the first pass's new weights, at the scale of the old ones."""
        new = self.weights.new_tensor(list(model.total_weights.values()))
        old = self.weights[: len(new)]
        old.copy_(new * old.norm() / new.norm())

    @torch.no_grad()
    def features(self, kbest: KBest, model: LinearModel) -> np.ndarray:
        """[hypotheses, weights]"""
        rescored = (self.rescore(kbest, name) for name in self.rescorers)
        return np.hstack([model.totals(kbest), *rescored])

    def rerank(self, kbest: KBest, model: LinearModel, k: int) -> KBest:
        """The best k hypotheses of each sentence, by the second pass's scores."""
        scores = self.features(kbest, model) @ self.weights.cpu().numpy()
        if self.mbr_sharpness is not None:
            gain = expected_bleu if self.mbr_pairwise else consensus_bleu
            scores = gain(kbest, scores, [self.mbr_sharpness])[0]
        return kbest.reranked(scores, k)
