"""Tuning the beam's weights and the sharpness of its posteriors, on the merged lists of its runs.

The lists are short and the weights are few, so the objective is smooth: the BLEU of the expected
statistics (Rosti et al. 2010). It also lets the weights keep the signs that pruning relies on.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adnn_torch.base.checkpoints import load_progress, save_progress
from adnn_torch.base.progress import Monitor, log, track
from adnn_torch.base.ragged import Ragged, row_ids
from adnn_torch.evaluation.bleu import Quality, quality
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.bleu import LENGTH, MATCHES, REFERENCE_LENGTH, TOTALS
from adnn_torch.second_pass.beam.beam import NGRAMS, Beam
from adnn_torch.second_pass.beam.evidence import forest_values
from adnn_torch.second_pass.beam.lists import BeamLists, FirstPass
from adnn_torch.translator import Translator
from adnn_torch.tuning.length import word_bonus
from adnn_torch.tuning.pool import Pool
from adnn_torch.tuning.tuner import Tuner
from adnn_torch.tuning.tuning_set import TuningSet

SHARPNESSES = 0.15, 0.3, 0.6, 1.0, 2.0

_LISTED = 25  # of a decoding's best translations join each list
_PEAKEDNESS = 2.0  # what scores are multiplied by at first, to give probabilities
_STIFFNESS = 5e-4  # the lists say little of weights far from those that made them
_STEPS, _RATE, _FLATTEST = 150, 0.05, 30
_LENGTH_REACH = 1.0  # in nats per word


@dataclass
class _Progress:
    """The iterations so far, and the tuning set's lists from all of them."""

    lists: BeamLists | None
    history: list[dict[str, Quality]] = field(default_factory=list)
    settings: list[tuple[list[float], float]] = field(default_factory=list)  # weights, sharpness

    def add(self, found: BeamLists) -> None:
        """A long sentence has thousands of translations, most of which could never be chosen."""
        best = found.reranked(found.scores, _LISTED)
        self.lists = self.lists.merged(best) if self.lists else best

    def save(self, path: Path) -> None:
        assert self.lists
        ids, words = row_ids(self.lists.offsets), self.lists.words
        arrays = {"ids": ids, "words": words.values, "offsets": words.offsets}
        tensors = {n: torch.tensor(a) for n, a in (arrays | {"values": self.lists.values}).items()}
        save_progress(path, tensors, [self.history, self.settings])

    @classmethod
    def load(cls, path: Path | None, table: RuleTable) -> _Progress | None:
        if not (saved := path and load_progress(path)):
            return None
        arrays, (history, settings) = {n: t.numpy() for n, t in saved[0].items()}, saved[1]
        words = Ragged(arrays["words"], arrays["offsets"])
        lists = BeamLists.of_words(table, arrays["ids"], words, arrays["values"])
        return cls(lists, [{n: Quality(*q) for n, q in row.items()} for row in history], settings)

    def restore(self, beam: Beam, iteration: int) -> None:
        weights, beam.sharpness = self.settings[iteration]
        beam.weights = beam.weights.new_tensor(weights)


def tune_beam(
    translator: Translator,
    beam: Beam,
    tuner: Tuner,
    tuning: TuningSet,
    dev: TuningSet | None,
    monitor: Monitor,
    checkpoint: Path | None = None,
) -> tuple[list[dict[str, Quality]], int]:
    """Set the beam's weights and sharpness. Of `tuner`, only the settings of all tuners count.

    Returns each iteration's BLEU, and which was kept. Iteration 0 is the start.
    """
    sharpnesses = sorted({beam.sharpness, *SHARPNESSES}) if beam.settings.forest else []
    rivals = beam.settings.first_pass_size
    sets = {"tune": tuning} | ({"dev": dev} if dev else {})
    first_pass = {
        name: cache(partial(translator.first_pass, held_out.table, sharpnesses, rivals))
        for name, held_out in sets.items()
    }
    first = first_pass["tune"]() if beam.settings.forest else None
    if progress := _Progress.load(checkpoint, tuning.table):
        progress.restore(beam, -1)
    else:
        # However low they rank at first, the rivals show what trusting the search does.
        progress = _Progress(beam.rivals(tuning.table, first) if first else None)
    for iteration in track(range(len(progress.history), tuner.iterations + 1), "iterations"):
        if iteration and progress.lists:
            _update(beam, progress.lists, tuning, first, tuner.length_ratio)
        scores = {}
        for name, held_out in sets.items():
            found = beam.search(held_out.table, first_pass[name])
            output = beam.without_failures(found, first_pass[name])
            scores[name] = quality(held_out.statistics(output)[output.offsets[:-1]])
            monitor.scalar(f"bleu/{name}", scores[name].bleu, iteration)
            monitor.scalar(f"length_ratio/{name}", scores[name].length_ratio, iteration)
            if name == "tune":
                progress.add(found)
        for name, weight in zip(beam.names, beam.weights.tolist(), strict=True):
            monitor.scalar(f"weights/{name}", weight, iteration)
        progress.history.append(scores)
        progress.settings.append((beam.weights.tolist(), beam.sharpness))
        if checkpoint:
            progress.save(checkpoint)
        shown = (f"{name} {s.bleu:.2f} (length {s.length_ratio:.3f})" for name, s in scores.items())
        log.debug(f"  iteration {iteration}: BLEU {', '.join(shown)}")
    bleus = [scores[list(sets)[-1]].bleu for scores in progress.history]
    kept = tuner.iterations if tuner.select == "last" else int(np.argmax(bleus))
    progress.restore(beam, kept)
    return progress.history, kept


def _update(
    beam: Beam,
    lists: BeamLists,
    tuning: TuningSet,
    first: FirstPass | None,
    length_ratio: float | None,
) -> None:
    pool, names = Pool.of(lists, tuning.statistics(lists), []), np.array(beam.names)
    stepped = np.isin(names, [f"{name}/0" for name in beam.step_scorers])
    positive, start = stepped | np.isin(names, NGRAMS), beam.weights.cpu().double().numpy()
    options = {beam.sharpness: lists.values}
    for sharpness, posteriors in first.posteriors.items() if first else ():
        ngrams = forest_values(posteriors, row_ids(lists.offsets), lists.words)
        options[sharpness] = np.hstack([ngrams, lists.values[:, len(NGRAMS) :]])
    best, weights = _fitted(pool, np.stack(list(options.values())), start, positive)
    beam.sharpness = list(options)[best]
    weights /= weights[stepped].sum()
    if length_ratio is not None:
        scores, lengths = options[beam.sharpness] @ weights, lists.words.lengths
        weights[names == "words"] += word_bonus(pool, scores, lengths, length_ratio, _LENGTH_REACH)
    beam.weights = beam.weights.new_tensor(weights)


@torch.enable_grad()
def _fitted(
    pool: Pool, values: np.ndarray, start: np.ndarray, positive: np.ndarray
) -> tuple[int, np.ndarray]:
    """The best option in `values`, [options, hypotheses, weights], and its weights.

    They are fitted from `start`, and those that are `positive` stay so.
    """
    rows = Ragged(np.arange(len(pool)), pool.offsets).padded(fill=-1)  # [sentences, longest list]
    features = torch.tensor(values[:, rows.ravel()]).float()
    statistics = torch.tensor(pool.statistics[rows.ravel()]).float()
    origin, is_positive = torch.tensor(_PEAKEDNESS * start).float(), torch.tensor(positive)
    absent = torch.tensor(rows < 0)
    change = torch.zeros(len(values), len(start), requires_grad=True)
    optimizer = torch.optim.Adam([change], _RATE)
    # Flat probabilities come first, or hypotheses far below the best would have no gradient.
    for flatness in np.geomspace(_FLATTEST, 1 / _FLATTEST, _STEPS).clip(min=1):
        weights = torch.where(is_positive, origin * change.exp(), origin + change)
        scores = (features @ weights[..., None] / flatness).view(-1, *rows.shape)
        shares = scores.masked_fill(absent, -torch.inf).softmax(2)  # [options, sentences, list]
        losses = _STIFFNESS * change.square().sum(1) - _log_bleu((shares.flatten(1) @ statistics).T)
        optimizer.zero_grad()
        losses.sum().backward()
        optimizer.step()
    best = int(losses.argmin())
    return best, weights[best].detach().double().numpy()


def _log_bleu(statistics: Tensor) -> Tensor:
    """Of summed statistics, [10, options], a little smoothed and with a rounded brevity penalty."""
    precisions = (statistics[MATCHES] + 0.1) / (statistics[TOTALS] + 0.1)
    shortfall = statistics[REFERENCE_LENGTH] / statistics[LENGTH].clamp(min=1) - 1
    return precisions.log().mean(0) - functional.softplus(shortfall, beta=100)
