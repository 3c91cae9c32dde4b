"""The stages that tune a system's first pass and its second."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from adnn_torch.base.checkpoints import save_tensors
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.evaluation.choices import metric_of
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.training.cache import Stage, Work
from adnn_torch.training.spread_search import spread
from adnn_torch.training.stages.cross_fitting import CrossFitting
from adnn_torch.training.stages.feature import STATE
from adnn_torch.training.stages.snapshot import Snapshot
from adnn_torch.tuning.curves import record_rule_codes
from adnn_torch.tuning.first_pass import FirstPassTuning, tunable_state
from adnn_torch.tuning.loop import Outcome, Tuning, tune
from adnn_torch.tuning.system import second_pass_tuning
from adnn_torch.tuning.tuner import Tuner
from adnn_torch.tuning.tuning_set import TuningSet


@dataclass(frozen=True, eq=False)
class _Step(Stage):
    system: Snapshot
    tuner: Tuner
    tuning: HeldOut
    dev: HeldOut | None
    seed: int

    has_curves = True

    def _sets(self, work: Work) -> tuple[TuningSet, TuningSet | None]:
        def with_rules(split: str, sentences: HeldOut) -> TuningSet:
            table = self.system.corpus.table(split, sentences, work.cache)
            return TuningSet(sentences, table, metric_of(self.system.description.metric))

        return with_rules("tune", self.tuning), with_rules("dev", self.dev) if self.dev else None

    def _tune(self, tuning: Tuning, work: Work) -> Outcome:
        checkpoint, threads = work.scratch / "checkpoint.safetensors", work.cache.threads
        return tune(
            tuning, seed=self.seed, threads=threads, checkpoint=checkpoint, monitor=work.monitor
        )


@dataclass(frozen=True, eq=False)
class FirstPassStep(_Step):
    """Writes the model's tunable parameters, and each iteration's scores."""

    nbest: int
    added: list[str]  # the features that this step is the first to tune
    optimizer: Any  # the class that the tuner's settings name, so that its code is in the key
    cross_fitting: CrossFitting | None
    learns_from_tune: bool  # as well as from any folds

    def build(self, work: Work) -> None:
        first_pass, sets = self.system.translator(work.cache.threads).first_pass, self._sets(work)
        model, folds = first_pass.model, self.cross_fitting
        shards, fold_bleus = folds.shards(self.system, model, work.cache) if folds else ([], [])
        with _spread(first_pass, sets, work) as searching:
            tuning = FirstPassTuning(
                searching,
                self.tuner,
                *sets,
                k=self.nbest,
                added=self.added,
                untuned=self.system.tuned is None,
                shards=shards,
                learns_from_tune=self.learns_from_tune,
            )
            report = self._tune(tuning, work).report | ({"fold_bleu": fold_bleus} if shards else {})
        record_rule_codes(work.monitor, model, sets[0].table)
        save_tensors(work.output / STATE, tunable_state(model), {"report": report})


@dataclass(frozen=True, eq=False)
class SecondPassStep(_Step):
    """Writes the second pass's weights and sharpness, and each iteration's scores.

    A beam has no weights at which it changes nothing. So its report says that it is `rejected` if
    it is not clearly better than the system `before` it.
    """

    mbr_sharpness: list[float]  # for a reranker to choose from
    added: list[str]
    before: Snapshot | None  # None if the step is to be kept in any case

    def build(self, work: Work) -> None:
        translator, sets = self.system.translator(work.cache.threads), self._sets(work)
        second = translator.second_pass
        assert second
        with _spread(translator.first_pass, sets, work) as searching:
            tuning = second_pass_tuning(
                searching, second, self.tuner, *sets, self.mbr_sharpness, self.added
            )
        outcome = self._tune(tuning, work)
        fails = self._fails(tuning, outcome, work)
        report = outcome.report | ({"rejected": True} if fails else {})
        tuned = {"weights": second.weights, "sharpness": second.sharpness}
        save_tensors(work.output / STATE, {}, {"report": report, "tuned": tuned})

    def _fails(self, tuning: Tuning, outcome: Outcome, work: Work) -> bool:
        if not self.before:
            return False
        (judge,) = tuning.judges
        held_out, earlier = tuning.sets[judge], self.before.translator(work.cache.threads)
        old = {judge: held_out.result(earlier.decode_table(held_out.table)[0])}
        return not tuning.convinces(outcome.scores, old, outcome.weights)


def _spread(
    first_pass: FirstPass, sets: tuple[TuningSet, TuningSet | None], work: Work
) -> AbstractContextManager[FirstPass]:
    return spread(first_pass, [held_out.table for held_out in sets if held_out], work.cache.cluster)
