"""Tuning a system's passes: which tuning suits its second pass, and one pass after the other."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from adnn_torch.base.progress import log
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.evaluation.choices import MetricChoice, metric_of
from adnn_torch.features.dense import CHARACTERS
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.second_pass.base import SecondPass
from adnn_torch.second_pass.beam.beam import Beam
from adnn_torch.second_pass.reranker import Reranker
from adnn_torch.text.lattices.lattice import LATTICE
from adnn_torch.translator import Translator
from adnn_torch.tuning.beam import BeamTuning
from adnn_torch.tuning.division import can_overfit, divided
from adnn_torch.tuning.first_pass import FirstPassTuning, tunable_state
from adnn_torch.tuning.linear.pro import Pro
from adnn_torch.tuning.loop import Outcome, Scores, Tuning, announce_length, tune
from adnn_torch.tuning.reranker import MBR_SHARPNESSES, RerankerTuning
from adnn_torch.tuning.tuner import LinearTuner, Tuner
from adnn_torch.tuning.tuning_set import TuningSet


def second_pass_tuning(
    first_pass: FirstPass,
    second_pass: SecondPass,
    tuner: Tuner,
    tuning: TuningSet,
    dev: TuningSet | None,
    mbr_sharpnesses: Sequence[float] = (),
    added: Collection[str] = (),
) -> Tuning:
    """The tuning for this kind of second pass. A reranker has no network for a trainer to train.

    `added` names the scorers that have not been tuned yet.
    """
    if isinstance(second_pass, Beam):
        return BeamTuning(first_pass, second_pass, tuner, tuning, dev, untuned=bool(added))
    assert isinstance(second_pass, Reranker)
    linear = tuner if isinstance(tuner, LinearTuner) else Pro()
    return RerankerTuning(first_pass, second_pass, linear, tuning, dev, mbr_sharpnesses, added)


def retune(
    translator: Translator,
    tuner: Tuner,
    metric: MetricChoice,
    sentences: HeldOut,
    dev: HeldOut | None,
    *,
    added: Collection[str],
    k: int,
    seed: int,
) -> list[Scores]:
    """Returns the scores of each iteration: the first pass's, if it is tuned, then the second's.

    `added` names what has not been tuned yet. If that is all in the second pass, the first is left.
    Without `dev`, a quarter of the `sentences` stands in for it.
    """
    first, second, history = translator.first_pass, translator.second_pass, []
    model, selects = first.model, tuner.select == "best"
    features = [name for name in added if name in model.features]

    @cache
    def with_rules(part: HeldOut) -> TuningSet:
        table = translator.table([replace(source, is_tuned_on=True) for source in part.sources])
        return TuningSet(part, table, metric_of(metric))

    def sets(fitted: HeldOut) -> tuple[TuningSet, TuningSet | None]:
        return with_rules(fitted), with_rules(dev) if dev else None

    def run(tuning: Tuning) -> Outcome:
        outcome = tune(tuning, seed=seed, threads=first.threads)
        announce_length(outcome.report)
        history.extend(outcome.history)
        return outcome

    most, quarter = divided(sentences) if selects else (sentences, None)
    if not dev:
        sentences, dev = most, quarter
    with _undone_on_failure(translator):
        new = model.untuned_weights(with_rules(sentences).table)  # of lattices and learned pairs
        if metric != "bleu" and CHARACTERS not in model.dense_names and not second:
            new[CHARACTERS] = 0.0
        if features or LATTICE in new or not added:
            if new:
                model.replace_dense(model.dense_weights | new)
            spares = quarter if second and can_overfit(model, tuner) else None
            fitted = most if spares else sentences
            outcome = run(FirstPassTuning(first, tuner, *sets(fitted), k=k, added=features))
            sentences = spares if spares and outcome.kept else sentences
            if isinstance(second, Reranker):
                second.follow_first_pass()
        if second:
            for_mbr = () if second.sharpness is None else MBR_SHARPNESSES
            scorers = [name for name in added if name in second.scorers]
            of_second = second_pass_tuning(first, second, tuner, *sets(sentences), for_mbr, scorers)
            outcome = run(of_second)
            if isinstance(second, Beam) and scorers:
                _warn_of_loss(first, of_second, outcome)
    translator.metric = metric
    if isinstance(second, Reranker):
        second.metric = metric
    return history


def _warn_of_loss(first_pass: FirstPass, tuning: Tuning, outcome: Outcome) -> None:
    (judge,) = tuning.judges
    held_out, result = tuning.sets[judge], outcome.scores[judge]
    if (alone := held_out.result(first_pass.search(held_out.table))).gain > result.gain:
        log.warning(
            f"the beam scores {result.score:.2f} {result.metric.title} on {judge}, and the search "
            f"alone {alone.score:.2f}; train its scorer for longer, or use the system without it."
        )


@contextmanager
def _undone_on_failure(translator: Translator) -> Iterator[None]:
    model, second = translator.first_pass.model, translator.second_pass
    dense, parameters = model.dense_weights, tunable_state(model)
    of_second = second and (second.weights, second.sharpness)
    try:
        yield
    except BaseException:
        if model.dense_names != list(dense):
            model.replace_dense(dense)
        model.load_state_dict(parameters, strict=False)
        if second and of_second:
            second.weights, second.sharpness = of_second
        raise
