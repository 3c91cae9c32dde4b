"""Tuning the beam's weights and the sharpness of its posteriors, on the merged lists of its runs.

The lists are short and the weights are few, so the objective is smooth: the BLEU of the expected
statistics (Rosti et al. 2010). It also lets the weights keep the signs that pruning relies on.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adnn_torch.base.ragged import Ragged, offsets_of
from adnn_torch.evaluation.bleu import quality
from adnn_torch.search.bleu import LENGTH, MATCHES, REFERENCE_LENGTH, TOTALS
from adnn_torch.search.first_pass import FirstPass, Request, SearchResult
from adnn_torch.second_pass.beam.beam import NGRAMS, Beam
from adnn_torch.second_pass.beam.evidence import forest_values
from adnn_torch.second_pass.beam.search import Finished
from adnn_torch.tuning.loop import Scores, Tensors, Tuning
from adnn_torch.tuning.pool import Judged, word_bonus
from adnn_torch.tuning.tuner import Round, Tuner
from adnn_torch.tuning.tuning_set import TuningSet

SHARPNESSES = 0.15, 0.3, 0.6, 1.0, 2.0

_LISTED = 25  # of a decoding's best translations join each list, as the rest could never be chosen
_INVERSE_TEMPERATURE = 2.0  # what scores are multiplied by at first, to give probabilities
_L2 = 5e-4  # on the weights' change, as the lists say little of weights far from their own
_STEPS, _LEARNING_RATE, _HOTTEST = 150, 0.05, 30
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
    ) -> None:
        super().__init__(tuner, tuning, dev)
        self.beam = beam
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
        beam, scores = self.beam, {}
        if self._lists:
            self._update(self._lists)
        elif beam.settings.forest and (searched := self._searched["tune"]):
            # The first pass's translations show what trusting the forest is worth, so they are in
            # the lists even if the initial weights rank them last.
            self._lists = beam.rivals(self.sets["tune"].table, searched)
        for split, held_out in self.sets.items():
            found = beam.search(held_out.table, self._searched[split])
            best = beam.output(held_out.table, self._searched[split], found, 1)
            scores[split] = quality(held_out.statistics(best))
            if split == "tune":
                listed = found.top(beam.vector, _LISTED)
                self._lists = self._lists.merged(listed) if self._lists else listed
        for name, weight in beam.weights.items():
            round.monitor.scalar(f"weights/{name}", weight, round.number)
        return scores, self._parameters()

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
        offsets = offsets_of(np.bincount(found.sentence_ids))
        lists = Judged(offsets, self.sets["tune"].references.statistics(found.words, offsets))
        options = {beam.sharpness: found.values}
        for sharpness, posteriors in searched.posteriors.items() if searched else ():
            ngrams = forest_values(posteriors, found.sentence_ids, found.words)
            options[sharpness] = np.hstack([ngrams, found.values[:, len(NGRAMS) :]])
        stepped = np.isin(names, beam.step_names)
        start, positive = beam.vector.astype(float), stepped | np.isin(names, NGRAMS)
        best, weights = _fitted(lists, np.stack(list(options.values())), start, positive)
        beam.sharpness = list(options)[best]
        weights /= weights[stepped].sum()
        if (ratio := self.tuner.length_ratio) is not None:
            scores, lengths = options[beam.sharpness] @ weights, found.words.lengths
            weights[names == "words"] += word_bonus(lists, scores, lengths, ratio, _LENGTH_REACH)
        beam.vector = weights


@torch.enable_grad()
def _fitted(
    lists: Judged, values: np.ndarray, start: np.ndarray, positive: np.ndarray
) -> tuple[int, np.ndarray]:
    """The best option in `values`, [options, hypotheses, weights], and its weights.

    They are fitted from `start`, and those that are `positive` stay so.
    """
    rows = Ragged(np.arange(len(lists.statistics)), lists.offsets).padded(
        fill=-1
    )  # [sentences, longest list]
    features = torch.tensor(values[:, rows.ravel()]).float()
    statistics = torch.tensor(lists.statistics[rows.ravel()]).float()
    origin, is_positive = torch.tensor(_INVERSE_TEMPERATURE * start).float(), torch.tensor(positive)
    absent = torch.tensor(rows < 0)
    change = torch.zeros(len(values), len(start), requires_grad=True)
    optimizer = torch.optim.Adam([change], _LEARNING_RATE)
    # The temperature is annealed, or hypotheses far below the best would have no gradient.
    for temperature in np.geomspace(_HOTTEST, 1 / _HOTTEST, _STEPS).clip(min=1):
        weights = torch.where(is_positive, origin * change.exp(), origin + change)
        scores = (features @ weights[..., None] / temperature).view(-1, *rows.shape)
        shares = scores.masked_fill(absent, -torch.inf).softmax(2)  # [options, sentences, list]
        losses = _L2 * change.square().sum(1) - _log_bleu((shares.flatten(1) @ statistics).T)
        optimizer.zero_grad()
        losses.sum().backward()
        optimizer.step()
    best = int(losses.argmin())
    return best, weights[best].detach().double().numpy()


def _log_bleu(statistics: Tensor) -> Tensor:
    """ln BLEU of summed statistics, [10, options], smoothed and with a soft brevity penalty."""
    precisions = (statistics[MATCHES] + 0.1) / (statistics[TOTALS] + 0.1)
    shortfall = statistics[REFERENCE_LENGTH] / statistics[LENGTH].clamp(min=1) - 1
    return precisions.log().mean(0) - functional.softplus(shortfall, beta=100)
