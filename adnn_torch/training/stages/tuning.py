"""The stages that tune a system's first pass and its second."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from adnn_torch.base.checkpoints import save_tensors
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.training.cache import Stage, Work
from adnn_torch.training.spread_search import spread
from adnn_torch.training.stages.cross_fitting import CrossFitting
from adnn_torch.training.stages.feature import STATE
from adnn_torch.training.stages.snapshot import Snapshot
from adnn_torch.tuning.curves import record_rule_codes
from adnn_torch.tuning.first_pass import FirstPassTuning, tunable_state
from adnn_torch.tuning.loop import Tuning, tune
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
            return TuningSet(sentences, self.system.corpus.table(split, sentences, work.cache))

        return with_rules("tune", self.tuning), with_rules("dev", self.dev) if self.dev else None

    def _report(self, tuning: Tuning, work: Work) -> dict[str, Any]:
        checkpoint, threads = work.scratch / "checkpoint.safetensors", work.cache.threads
        return tune(
            tuning, seed=self.seed, threads=threads, checkpoint=checkpoint, monitor=work.monitor
        ).report


@dataclass(frozen=True, eq=False)
class FirstPassStep(_Step):
    """Writes the model's tunable parameters, and each iteration's scores."""

    nbest: int
    added: list[str]  # the features that this step is the first to tune
    optimizer: Any  # the class that the tuner's settings name, so that its code is in the key
    cross_fitting: CrossFitting | None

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
            )
            report = self._report(tuning, work) | ({"fold_bleu": fold_bleus} if shards else {})
        record_rule_codes(work.monitor, model, sets[0].table)
        save_tensors(work.output / STATE, tunable_state(model), {"report": report})


@dataclass(frozen=True, eq=False)
class SecondPassStep(_Step):
    """Writes the second pass's weights and sharpness, and each iteration's scores."""

    mbr_sharpness: list[float]  # for a reranker to choose from

    def build(self, work: Work) -> None:
        translator, sets = self.system.translator(work.cache.threads), self._sets(work)
        second = translator.second_pass
        assert second
        with _spread(translator.first_pass, sets, work) as searching:
            tuning = second_pass_tuning(searching, second, self.tuner, *sets, self.mbr_sharpness)
        report = self._report(tuning, work)
        tuned = {"weights": second.weights, "sharpness": second.sharpness}
        save_tensors(work.output / STATE, {}, {"report": report, "tuned": tuned})


def _spread(
    first_pass: FirstPass, sets: tuple[TuningSet, TuningSet | None], work: Work
) -> AbstractContextManager[FirstPass]:
    return spread(first_pass, [held_out.table for held_out in sets if held_out], work.cache.cluster)
