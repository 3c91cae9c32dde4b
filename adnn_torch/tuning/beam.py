"""Tuning the beam's weights and the sharpness of its posteriors, on the merged lists of its runs.

The lists are short and the weights are few, so the objective is smooth: the gain of the expected
statistics (Rosti et al. 2010). It also lets the weights keep the signs that pruning relies on.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.ragged import Ragged, offsets_of
from adnn_torch.search.first_pass import FirstPass, Request, SearchResult
from adnn_torch.second_pass.beam.beam import NGRAMS, Beam
from adnn_torch.second_pass.beam.evidence import forest_values
from adnn_torch.second_pass.beam.search import Finished
from adnn_torch.tuning.evidence import Result
from adnn_torch.tuning.length import CORRECTIONS, word_bonus
from adnn_torch.tuning.loop import Scores, Tensors, Tuning
from adnn_torch.tuning.pool import Judged
from adnn_torch.tuning.tuner import Round, Tuner
from adnn_torch.tuning.tuning_set import TuningSet

SHARPNESSES = 0.15, 0.3, 0.6, 1.0, 2.0

_LISTED = 10  # of a decoding's best translations join each list, as the rest could never be chosen
_INVERSE_TEMPERATURE = 2.0  # what scores are multiplied by at first, to give probabilities
# L2 penalties on a change, as the lists say little of weights far from their own. A few hundred
# sentences tell how far to trust the forest and how long to be, but hardly the rest.
_LIGHT_L2, _L2_TIMES_SENTENCES = 5e-4, 5.0
_STEPS, _LEARNING_RATE, _HOTTEST = 150, 0.05, 30
_NEWTON_STEPS, _LEAST_VARIANCE = 3, 1e-4
_LENGTH_REACH = 1.0  # in nats per word


class BeamTuning(Tuning):
    """Sets the beam's weights and sharpness. The tuner's method plays no part in that."""

    def __init__(
        self,
        first_pass: FirstPass,
        beam: Beam,
        tuner: Tuner,
        tuning: TuningSet,
        dev: TuningSet | None,
        untuned: bool = False,
    ) -> None:
        super().__init__(tuner, tuning, dev)
        self.beam, self.untuned = beam, untuned
        self._searched = {
            split: self._search(first_pass, held_out) for split, held_out in self.sets.items()
        }
        self._lists: Finished | None = None  # the tuning set's, from all iterations

    def _search(self, first_pass: FirstPass, held_out: TuningSet) -> SearchResult | None:
        needs = self.beam.needs(held_out.table, Request())
        if needs and needs.sharpnesses:
            needs = replace(needs, sharpnesses=sorted({*needs.sharpnesses, *SHARPNESSES}))
        return first_pass.run(held_out.table, needs) if needs else None

    def iterate(self, round: Round, history: list[Scores]) -> tuple[Scores, Tensors]:
        beam, ratio = self.beam, self.tuner.length_ratio
        if self._lists:
            self._update(self._lists)
        elif beam.settings.forest and (searched := self._searched["tune"]):
            # The first pass's translations show what trusting the forest is worth, so they are in
            # the lists even if the initial weights rank them last.
            self._lists = beam.rivals(self.sets["tune"].table, searched)
        result, found = self._decode("tune")
        # The last iteration is the last chance of the right length, which the lists only estimate.
        is_last = round.number == self.tuner.iterations > 0
        for _ in range(CORRECTIONS if is_last else 0):
            if not result.length_error(ratio):
                break
            if not self._adopt_at_length(beam.vector.astype(float), self._judged(found), found):
                break
            result, found = self._decode("tune")
        scores = {"tune": result} | ({"dev": self._decode("dev")[0]} if "dev" in self.sets else {})
        for name, weight in beam.weights.items():
            round.monitor.scalar(f"weights/{name}", weight, round.number)
        return scores, self._parameters()

    def _decode(self, split: str) -> tuple[Result, Finished]:
        """The result and all the candidates. Those of the tuning set join its lists."""
        beam, held_out, searched = self.beam, self.sets[split], self._searched[split]
        found = beam.search(held_out.table, searched, _LISTED if split == "tune" else 1)
        if split == "tune":
            listed = found.top(beam.vector, _LISTED)
            self._lists = self._lists.merged(listed) if self._lists else listed
        return held_out.result(beam.output(held_out.table, searched, found, 1)), found

    def finish(self, parameters: Tensors, kept: int) -> dict[str, Any]:
        self._adopt(parameters)
        return {"sharpness": self.beam.sharpness}

    def state_dict(self) -> Tensors:
        assert self._lists
        ids, words, values = self._lists
        arrays = {"ids": ids, "words": words.values, "offsets": words.offsets, "values": values}
        return self._parameters() | {name: torch.tensor(array) for name, array in arrays.items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._adopt(state)
        ids, words, offsets, values = (
            state[name].numpy() for name in ("ids", "words", "offsets", "values")
        )
        self._lists = Finished(ids, Ragged(words, offsets), values)

    def _parameters(self) -> Tensors:
        sharpness = torch.tensor(self.beam.sharpness, dtype=torch.float64)
        return {"weights": torch.tensor(self.beam.vector), "sharpness": sharpness}

    def _adopt(self, parameters: Mapping[str, Tensor]) -> None:
        self.beam.vector = parameters["weights"].numpy()
        self.beam.sharpness = parameters["sharpness"].item()

    def _update(self, found: Finished) -> None:
        beam, searched, names = self.beam, self._searched["tune"], np.array([*self.beam.weights])
        lists, options = self._judged(found), {beam.sharpness: found.values}
        for sharpness, posteriors in searched.posteriors.items() if searched else ():
            ngrams = forest_values(posteriors, found.sentence_ids, found.words)
            options[sharpness] = np.hstack([ngrams, found.values[:, len(NGRAMS) :]])
        stepped = np.isin(names, beam.step_names)
        values, start = np.stack(list(options.values())), beam.vector.astype(float)
        losses, fits = _fitted(lists, values, start, names, stepped)
        changes = np.log(np.array([*options]) / beam.sharpness)
        best = np.argmin(losses + _l2(lists) * changes**2)
        weights = fits[best]
        beam.sharpness = list(options)[best]
        weights /= weights[stepped].sum()
        self._adopt_at_length(weights, lists, found._replace(values=options[beam.sharpness]))

    def _adopt_at_length(self, weights: np.ndarray, lists: Judged, found: Finished) -> float:
        """Use `weights`, with the word bonus that gives `found` its length. Returns that bonus."""
        bonus = 0.0
        if (ratio := self.tuner.length_ratio) is not None:
            scores, lengths = found.values @ weights, found.words.lengths
            bonus = word_bonus(lists, scores, lengths, ratio, _LENGTH_REACH)
        self.beam.vector = weights + bonus * (np.array([*self.beam.weights]) == "words")
        return bonus

    def _judged(self, found: Finished) -> Judged:
        tuning, offsets = self.sets["tune"], offsets_of(np.bincount(found.sentence_ids))
        return Judged(tuning.metric, offsets, tuning.statistics(found.words, offsets))


def _l2(lists: Judged) -> float:
    return _L2_TIMES_SENTENCES / (len(lists.offsets) - 1)


@torch.enable_grad()
def _fitted(
    lists: Judged, values: np.ndarray, start: np.ndarray, names: np.ndarray, stepped: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The loss and the weights of each option in `values`, [options, hypotheses, weights].

    Weights are fitted from `start`. Those of the forest and the `stepped` scorers stay positive.
    """
    numbered = Ragged(np.arange(len(lists.statistics)), lists.offsets)
    rows = numbered.padded(fill=-1)  # [sentences, longest list]
    features = torch.tensor(values[:, rows.ravel()]).float()
    statistics = torch.tensor(lists.statistics[rows.ravel()]).float()
    origin, absent = torch.tensor(_INVERSE_TEMPERATURE * start).float(), torch.tensor(rows < 0)
    of_forest = torch.tensor(np.isin(names, NGRAMS))
    is_positive = of_forest | torch.tensor(stepped)
    l2 = torch.tensor(np.where(names == "words", _LIGHT_L2, _l2(lists)))
    own = torch.zeros(len(values), len(start), requires_grad=True)
    trust = torch.zeros(len(values), 1, requires_grad=True)  # changes all the forest's weights
    optimizer = torch.optim.Adam([own, trust], _LEARNING_RATE)
    # The temperature is annealed, or hypotheses far below the best would have no gradient.
    for temperature in np.geomspace(_HOTTEST, 1 / _HOTTEST, _STEPS).clip(min=1):
        change = own + trust * of_forest
        weights = torch.where(is_positive, origin * change.exp(), origin + change)
        scores, at_origin = (
            (features @ each[..., None] / temperature).view(-1, *rows.shape)
            for each in (weights, origin)
        )
        scores = _as_peaked_as(at_origin, scores, absent)
        shares = scores.masked_fill(absent, -torch.inf).softmax(2)  # [options, sentences, list]
        penalties = (l2 * own.square()).sum(1) + _LIGHT_L2 * trust.square().sum(1)
        losses = penalties - lists.metric.log_gain(shares.flatten(1) @ statistics)
        optimizer.zero_grad()
        losses.sum().backward()
        optimizer.step()
    return losses.detach().numpy(), weights.detach().double().numpy()


def _as_peaked_as(model: Tensor, scores: Tensor, absent: Tensor) -> Tensor:
    """`scores`, [options, sentences, list], scaled to give their lists the entropy of `model`'s.

    Otherwise large weights would gain merely by sharpening the lists, and the forest's would grow
    at each iteration. Newton's method finds the scale, as dH / d ln(scale) = -variance.
    """

    def entropy_and_variance(values: Tensor) -> tuple[Tensor, Tensor]:
        log_p = values.masked_fill(absent, -torch.inf).log_softmax(2)
        p, surprise = log_p.exp(), -log_p.masked_fill(absent, 0)
        entropy = (p * surprise).sum(2, keepdim=True)
        variance = (p * (surprise - entropy).square()).sum(2, keepdim=True)
        return entropy.mean(1, keepdim=True), variance.mean(1, keepdim=True).detach()

    wanted, _ = entropy_and_variance(model)
    for _ in range(_NEWTON_STEPS):
        entropy, variance = entropy_and_variance(scores)
        scores = scores * ((entropy - wanted) / (variance + _LEAST_VARIANCE)).clamp(-1, 1).exp()
    return scores
