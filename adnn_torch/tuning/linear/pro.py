"""Pairwise ranking optimisation (Hopkins and May 2011): tuning as binary classification."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from adnn_torch.base.errors import require_choice
from adnn_torch.base.progress import log
from adnn_torch.base.settings import Amount, Count, Share, require
from adnn_torch.search.additive import DENSE
from adnn_torch.search.bleu import REFERENCE_LENGTH
from adnn_torch.tuning.linear.classifier import LOSSES, Classifier, Examples
from adnn_torch.tuning.ranking import PairSampler, best_scale
from adnn_torch.tuning.tuner import Block, LinearProblem, LinearTuner, Round

_L2_PER_WEIGHT = 1e-5  # enough for a feature that separates the pairs to keep a finite weight
_INTERPOLATION = 0.75


@dataclass
class Pro(LinearTuner):
    """Minimises the mean loss of a pair, plus each block's penalty on how far its weights move.

    The penalty of sparse features is `l2`. Any other added feature's grows with its width, up to
    `l2`, and `penalties` sets any feature's by name.
    """

    pairs: PairSampler = field(default_factory=PairSampler)  # its `draws`, `keep` and `min_gap`
    classifier: str = "logistic"  # or "svm"
    l2: Amount = 1e-3  # the penalty on sparse features
    interpolation: Share = _INTERPOLATION  # the share of the new weights
    selection_folds: Count = 0  # cross-validate how many sparse features to keep; 0 keeps all
    penalties: dict[str, float] = field(default_factory=dict)  # by the features' names
    anchored: bool = True  # measure added features' weights from their start, not from zero
    interpolated: list[str] | None = None  # if given, `interpolation` is for these features alone
    by_length: bool = True  # a pair counts by its reference's length, as it does in a corpus' score

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("classifier", self.classifier, *LOSSES)
        for name, penalty in self.penalties.items():
            require(f"penalties.{name}", penalty, Amount)

    def optimise(self, problem: LinearProblem, weights: np.ndarray, round: Round) -> np.ndarray:
        if unknown := self.penalties.keys() - {block.name for block in problem.blocks}:
            log.warning(f"penalties names {min(unknown)}, which this step does not tune.")
        pairs = self.pairs.sample(problem.pool, round.random)
        if not len(pairs):
            title = problem.pool.metric.title
            log.warning(
                f"no two hypotheses differ enough in {title} to tune on; check the references."
            )
            return weights
        examples = self._examples(problem, pairs)
        # The classifier works at the scale that suits its loss, and the model keeps its own.
        loss, margins = LOSSES[self.classifier], examples.x @ weights.astype(np.float32)
        scale = best_scale(lambda s: examples.mean(loss(s * margins)[0]), margins, least=0.5)
        anchor = problem.anchor * problem.per_weight(lambda b: self.anchored or b.name == DENSE)
        classifier = Classifier(loss, problem.per_weight(self._penalty), scale * anchor)

        new = self._step(classifier, examples, scale * weights, problem, round)
        prunable = problem.per_weight(lambda block: block.is_sparse)
        if self.selection_folds > 1 and prunable.any():
            sentences = np.searchsorted(problem.pool.offsets, pairs[:, 0], side="right")
            folds = sentences % self.selection_folds
            share = classifier.best_share(examples, folds, prunable)
            new = classifier.pruned(new, share, prunable)
        return new / scale

    def _examples(self, problem: LinearProblem, pairs: np.ndarray) -> Examples:
        hypotheses, places = np.unique(pairs, return_inverse=True)
        features = problem.features(hypotheses)
        lengths = np.maximum(problem.pool.statistics[pairs[:, 0], REFERENCE_LENGTH], 1)
        importance = lengths if self.by_length else np.ones(len(pairs))
        return Examples(features[places[:, 0]] - features[places[:, 1]], importance.astype("f4"))

    def _penalty(self, block: Block) -> float:
        if block.name == DENSE:
            return self.penalties.get(DENSE, _L2_PER_WEIGHT)
        default = self.l2 if block.is_sparse else min(self.l2, _L2_PER_WEIGHT * block.width)
        return self.penalties.get(block.name, default)

    def _step(
        self,
        classifier: Classifier,
        examples: Examples,
        weights: np.ndarray,
        problem: LinearProblem,
        round: Round,
    ) -> np.ndarray:
        fitted, objective = classifier.fit(examples, weights)
        round.monitor.scalar("training/objective", objective, round.number)
        new = weights + self.interpolation * (fitted - weights)
        if self.interpolated is None:
            return new
        # The other weights are fitted to where these have got, and not to where they are going.
        held = problem.per_weight(lambda block: block.name in (self.interpolated or ()))
        weights = np.where(held, new, weights)
        fitted, _ = classifier.fit(examples, weights, held)
        return weights + _INTERPOLATION * (fitted - weights)
