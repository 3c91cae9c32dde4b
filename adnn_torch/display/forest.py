"""One sentence's forest, with tensors in and readable objects out."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from adnn_torch._core import MAX_NGRAM_ORDER
from adnn_torch.base.errors import InputError, require_count, require_range
from adnn_torch.display.forest_drawing import draw_forest
from adnn_torch.display.hypothesis import Hypothesis, derived_hypotheses
from adnn_torch.display.page import Page
from adnn_torch.features.batch import RuleBatch
from adnn_torch.search.additive import Derivations
from adnn_torch.search.first_pass import CONFIDENCE_SHARPNESS, with_confidence, word_posteriors
from adnn_torch.search.forest import DEFAULT_THRESHOLD, GLUE_RULE, NO_WORD, Forests
from adnn_torch.search.kbest import MAX_K, KBest
from adnn_torch.search.partition import log_partitions_and_marginals, to_array
from adnn_torch.text.vocabulary import NULL
from adnn_torch.translator import Translator

_LARGEST_SCORE = 1e30
_LARGEST_SEED = 2**63 - 1


class Forest:
    """All the derivations that the search found for one sentence. Get one from `System.forest`.

    A node is a source span with a language-model state, and an arc reaches a node from two
    children, by a rule or by glue. Node 0 stands for "no child", and the last node is the goal.

    A derivation's score is the sum of its arcs', and its probability is proportional to the
    exponential of that. The methods take `scores`, a tensor of [arcs] that defaults to the
    search's own. Minus infinity removes an arc.
    """

    def __init__(self, forests: Forests, translator: Translator) -> None:
        self._forests, self._translator = forests, translator
        self.source = forests.table.source_vocabulary.decode(forests.table.sentences[0])
        self._model = translator.first_pass.model
        self._sharpness = translator.first_pass.scale(CONFIDENCE_SHARPNESS)

    @property
    def sharpness(self) -> float:
        """Multiply the scores by this for the probabilities that confidences have."""
        return self._sharpness

    @property
    def scores(self) -> Tensor:
        """[arcs]: the search's."""
        return self._tensor(self._forests.scores)

    @property
    def heads(self) -> Tensor:
        """[arcs]: the node that each reaches. They are sorted, and children come before them."""
        return self._tensor(self._forests.heads)

    @property
    def children(self) -> Tensor:
        """[arcs, 2]: nodes, in source order."""
        return self._tensor(self._forests.children).long()

    @property
    def spans(self) -> Tensor:
        """[nodes, 2]: of source words, the end excluded. For a lattice they are its nodes."""
        return self._tensor(self._forests.spans).long()

    @property
    def rule_arcs(self) -> Tensor:
        """[n]: the arcs that use a rule. The others are glue."""
        return self._tensor(np.flatnonzero(self._forests.rules != GLUE_RULE))

    @property
    def rules(self) -> RuleBatch:
        """The n rules of `rule_arcs`, each at its place, as a feature gets them."""
        return self._arcs.uses

    @cached_property
    def lm_states(self) -> list[tuple[list[str], list[str]]]:
        """[nodes]: the first words, which still lack context, and the last, which give it."""
        return [
            (self._spell(left, "<s>"), self._spell(right, "<s>"))
            for left, right in self._forests.state_words().tolist()
        ]

    def model_scores(self) -> Tensor:
        """[arcs]: the scores as a differentiable function of `system.model`, as it is now."""
        return self._model(self._arcs)

    def log_partition(self, scores: Tensor | None = None) -> Tensor:
        """The logarithm of the sum of exp(score) over all derivations. It is differentiable."""
        return log_partitions_and_marginals(self._forests, self._checked(scores))[0][0]

    def marginals(self, scores: Tensor | None = None) -> Tensor:
        """[arcs]: the probability that the derivation uses each. They are differentiable too."""
        return log_partitions_and_marginals(self._forests, self._checked(scores))[1]

    def best(self, scores: Tensor | None = None) -> Hypothesis:
        """The derivation with the highest score."""
        return self.kbest(1, scores)[0]

    def kbest(
        self, k: int = 10, scores: Tensor | None = None, *, distinct: bool = True
    ) -> list[Hypothesis]:
        """The k best derivations, best first. Unless `distinct`, several may have one text."""
        require_count("k", k, 1, MAX_K)
        return self._hypotheses(self._forests.kbest(self._array(scores), k, bool(distinct)))

    def sample(
        self, count: int, scores: Tensor | None = None, *, seed: int | None = None
    ) -> list[Hypothesis]:
        """Independent draws of a derivation. Without a `seed`, torch's generator gives one."""
        require_count("count", count, 1, MAX_K)
        seed = int(torch.randint(_LARGEST_SEED, ())) if seed is None else seed
        require_count("seed", seed, 0, _LARGEST_SEED)
        return self._hypotheses(self._forests.samples(self._array(scores), count, seed))

    def ngram_posteriors(
        self,
        scores: Tensor | None = None,
        *,
        order: int = MAX_NGRAM_ORDER,
        threshold: float = DEFAULT_THRESHOLD,
    ) -> dict[tuple[str, ...], float]:
        """The probability that the translation holds each n-gram of up to `order` words.

        "<s>" and "</s>" count as words. N-grams whose expected count is below `threshold` are left
        out. One of several words that a derivation can hold twice gets an upper bound.
        """
        require_count("order", order, 1, MAX_NGRAM_ORDER)
        require_range("threshold", threshold, 0, 1)
        posteriors = self._forests.ngram_posteriors(self._array(scores), order, threshold)
        return {
            (*self._spell(list(history), "<s>"), *self._spell([word], "</s>")): posterior
            for (*history, word), posterior, _ in posteriors.listed(0)
        }

    def prune(self, beam: float, scores: Tensor | None = None) -> Forest:
        """A forest of the arcs of derivations within `beam` of the best, with these scores."""
        require_range("beam", beam, 0)
        return Forest(self._forests.pruned(self._array(scores), beam), self._translator)

    def show(self, scores: Tensor | None = None, *, most: int = 30) -> Page:
        """A picture of the best derivation's rules, among the `most` likeliest."""
        require_count("most", most, 0)
        return Page(draw_forest(self._forests, self._array(scores), most))

    def __repr__(self) -> str:
        sizes = f"nodes={len(self._forests.spans)}, arcs={len(self._forests.rules)}"
        return f"Forest({' '.join(self.source)!r}, {sizes})"

    def _repr_html_(self) -> str:
        return self.show().body

    @cached_property
    def _arcs(self) -> Derivations:
        forests = self._forests
        return self._model.derivations(forests.arcs_as_hypotheses(), forests.word_values)

    def _tensor(self, array: np.ndarray) -> Tensor:
        """A copy, since C++ trusts the arrays that it has checked."""
        return torch.tensor(array, device=self._model.device)

    def _checked(self, scores: Tensor | None) -> Tensor:
        if scores is None:
            return self.scores
        arcs = len(self._forests.rules)
        if not (isinstance(scores, Tensor) and scores.is_floating_point()):
            given = scores.dtype if isinstance(scores, Tensor) else type(scores).__name__
            raise InputError(f"the scores are of {given}; give a floating-point tensor.")
        if scores.shape != (arcs,):
            raise InputError(
                f"the scores have shape {tuple(scores.shape)}; give one for each of {arcs} arcs."
            )
        if not ((scores.double().abs() < _LARGEST_SCORE) | scores.isneginf()).all():
            raise InputError(
                f"a score is NaN or beyond ±{_LARGEST_SCORE:g}; give smaller numbers, or -inf to "
                "remove an arc."
            )
        return scores

    def _array(self, scores: Tensor | None) -> np.ndarray:
        return to_array(self._checked(scores))

    def _hypotheses(self, kbest: KBest) -> list[Hypothesis]:
        if not len(kbest):
            raise InputError("every derivation has an arc with a score of -inf; remove fewer arcs.")
        kbest = with_confidence(kbest, word_posteriors(self._forests, self.sharpness))
        return derived_hypotheses(kbest, self._translator)

    def _spell(self, symbols: list[int], boundary: str) -> list[str]:
        word = self._forests.table.target_vocabulary.word
        return [boundary if s == NULL else word(s) for s in symbols if s != NO_WORD]
