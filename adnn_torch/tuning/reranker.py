"""Tuning the reranker. The search is left as it is, so one decoding serves every iteration."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.progress import log
from adnn_torch.base.ragged import argmax_rows
from adnn_torch.features.dense import WORDS
from adnn_torch.search.additive import DENSE
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.second_pass.reranker import Reranker, expected_gains
from adnn_torch.tuning.evidence import Result
from adnn_torch.tuning.length import NEARER, word_bonus
from adnn_torch.tuning.loop import Scores, Tensors, Tuning
from adnn_torch.tuning.pool import Pool
from adnn_torch.tuning.tuner import Block, LinearProblem, LinearTuner, Round
from adnn_torch.tuning.tuning_set import TuningSet

MBR_SHARPNESSES = 1.0, 3.0, 10.0, 30.0, 100.0


class RerankerTuning(Tuning):
    """Sets the weights, and then the best of any `sharpnesses` for MBR. Scores are before MBR.

    The free parameters are the first pass's weight as a whole, a word bonus, and the scorers'
    weights. The first pass's parts were fitted to the tuning set, so tuning them again there would
    favour whichever overfits it most. The scorers that were just `added` have no weight in
    iteration 0, so one that does not help changes no translation.
    """

    tuner: LinearTuner

    def __init__(
        self,
        first_pass: FirstPass,
        reranker: Reranker,
        tuner: LinearTuner,
        tuning: TuningSet,
        dev: TuningSet | None,
        sharpnesses: Sequence[float],
        added: Collection[str],
    ) -> None:
        super().__init__(tuner, tuning, dev)
        self.reranker, self.sharpnesses = reranker, sharpnesses
        self._lists, self._pools = {}, {}
        for split, held_out in self.sets.items():
            kbest = first_pass.search(held_out.table, reranker.settings.k, distinct=True)
            pool = Pool.of(
                kbest, held_out.metric, held_out.statistics(kbest.words, kbest.offsets), []
            )
            values = reranker.values(reranker.rescored(kbest, reranker.scorers))
            self._lists[split], self._pools[split] = kbest, replace(pool, dense=values)

        weights, first = reranker.vector.astype(float), list(first_pass.model.total_weights)
        of_scorers = weights[len(first) :]
        self._free = np.r_[1, 0, of_scorers]
        self._basis = np.zeros((len(weights), len(self._free)))  # [weights, free]
        self._basis[: len(first), 0] = weights[: len(first)]
        self._basis[: len(first), 1] = [name == WORDS for name in first]
        self._basis[len(first) :, 2:] = np.eye(len(of_scorers))

        new = [column for name in added for column in reranker.names_of(name)]
        is_new = np.isin([*reranker.weights], new) & (
            tuner.select == "best" and tuner.iterations > 0
        )
        self._before = np.where(is_new, 0, self._basis @ self._free)

        pool = self._pools["tune"]
        self._features = pool.dense @ self._basis.astype(np.float32)
        blocks = [Block(DENSE, 2), *(Block(n, s.width) for n, s in reranker.scorers.items())]
        self._problem = LinearProblem(pool, self._features.__getitem__, blocks, self._free)

    def iterate(self, round: Round, history: list[Scores]) -> tuple[Scores, Tensors]:
        if round.number:
            self._free = free = self.tuner.optimise(self._problem, self._free, round).copy()
            ratio, features = self.tuner.length_ratio, self._features
            if ratio is not None and WORDS in self.reranker.weights:
                pool, reach = self._pools["tune"], np.abs(self._basis @ free).max()
                free[1] += word_bonus(pool, features @ free, features[:, 1], ratio, reach)
        weights = self._basis @ self._free if round.number else self._before
        scores = {s: self._result(s, pool.dense @ weights) for s, pool in self._pools.items()}
        return scores, {"weights": torch.tensor(weights)}

    def fitted_weights(self, parameters: Tensors) -> int:
        return len(self._free)

    def finish(self, parameters: Tensors, kept: int) -> dict[str, Any]:
        reranker = self.reranker
        reranker.vector = weights = parameters["weights"].numpy()
        if self.sharpnesses:
            reranker.sharpness = self._sharpness(weights)
            log.info(f"  MBR sharpness {reranker.sharpness}")
        return {"mbr_sharpness": reranker.sharpness}

    def _sharpness(self, weights: np.ndarray) -> float | None:
        """The best for MBR that holds the length, or None if the weights alone are as good."""
        (judge,), ratio = self.judges, self.tuner.length_ratio
        plain, options = {}, [Scores() for _ in self.sharpnesses]
        for split, pool in self._pools.items():
            scores = pool.dense @ weights
            gains = expected_gains(pool.metric, self._lists[split], scores, self.sharpnesses)
            plain[split] = self._result(split, scores)
            for option, row in zip(options, gains, strict=True):
                option[split] = self._result(split, row)
        allowed = plain["tune"].length_error(ratio) + NEARER
        holds = [option["tune"].length_error(ratio) <= allowed for option in options]
        best = max(range(len(options)), key=lambda n: (holds[n], options[n][judge].gain))
        is_better = holds[best] and self.convinces(options[best], plain, len(options))
        return self.sharpnesses[best] if is_better or self.tuner.select == "last" else None

    def _result(self, split: str, scores: np.ndarray) -> Result:
        kbest = self._lists[split]
        return self.sets[split].result(kbest, argmax_rows(scores, kbest.offsets))

    def state_dict(self) -> Tensors:
        return {"free": torch.tensor(self._free)}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._free = state["free"].numpy()
