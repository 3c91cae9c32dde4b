"""The stages that tune a system's first pass and its second."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from adnn_torch.base.checkpoints import save_tensors
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.evaluation.bleu import Quality
from adnn_torch.training.cache import Stage, Work
from adnn_torch.training.spread_search import spread
from adnn_torch.training.stages.blueprint import STATE, Blueprint
from adnn_torch.training.stages.cross_fitting import CrossFitting
from adnn_torch.translator import Translator
from adnn_torch.tuning.beam import tune_beam
from adnn_torch.tuning.curves import record_rule_codes
from adnn_torch.tuning.loop import tunable_state, tune
from adnn_torch.tuning.reranker import tune_reranker
from adnn_torch.tuning.tuner import LinearTuner, Tuner
from adnn_torch.tuning.tuning_set import TuningSet


@dataclass(frozen=True, eq=False)
class _Tuning(Stage):
    system: Blueprint
    tuner: Tuner
    tuning: HeldOut
    dev: HeldOut | None
    seed: int

    has_curves = True

    def _sets(self, work: Work) -> tuple[TuningSet, TuningSet | None]:
        def with_rules(split: str, sentences: HeldOut) -> TuningSet:
            return TuningSet(sentences, self.system.corpus.table(split, sentences, work.cache))

        return with_rules("tune", self.tuning), with_rules("dev", self.dev) if self.dev else None


@dataclass(frozen=True, eq=False)
class FirstPassTuning(_Tuning):
    """Writes the model's tunable parameters, and each iteration's scores."""

    nbest: int
    added: list[str]  # the features that this step is the first to tune
    optimizer: Any  # the class that the tuner's settings name, so that its code is in the key
    cross_fitting: CrossFitting | None

    def build(self, work: Work) -> None:
        translator = self.system.translator(work.cache.threads)
        model, (tuning, dev) = translator.model, self._sets(work)
        shards, fold_bleus = (
            self.cross_fitting.shards(self.system, model, work.cache)
            if self.cross_fitting
            else ([], [])
        )
        with _spread(translator, tuning, dev, work) as searching:
            history, kept = tune(
                searching,
                self.tuner,
                tuning,
                dev,
                k=self.nbest,
                seed=self.seed,
                added=self.added,
                untuned=self.system.tuned is None,
                shards=shards,
                checkpoint=work.scratch / "checkpoint.safetensors",
                monitor=work.monitor,
            )
        record_rule_codes(work.monitor, model, tuning.table)
        report = _report(history, kept) | ({"fold_bleu": fold_bleus} if shards else {})
        save_tensors(work.output / STATE, tunable_state(model), report)


@dataclass(frozen=True, eq=False)
class SecondPassTuning(_Tuning):
    """Writes the reranker's weights, and the best of the sharpnesses for MBR, if any is given."""

    mbr_sharpness: list[float]

    def build(self, work: Work) -> None:
        translator = self.system.translator(work.cache.threads)
        reranker, (tuning, dev) = translator.reranker, self._sets(work)
        assert reranker and isinstance(self.tuner, LinearTuner)
        with _spread(translator, tuning, dev, work) as searching:
            history, kept = tune_reranker(
                searching,
                reranker,
                self.tuner,
                tuning,
                dev,
                mbr_sharpness=self.mbr_sharpness,
                seed=self.seed,
                monitor=work.monitor,
            )
        report = _report(history, kept) | {"mbr_sharpness": reranker.mbr_sharpness}
        save_tensors(work.output / STATE, {"weights": reranker.weights}, report)


@dataclass(frozen=True, eq=False)
class BeamTuning(_Tuning):
    """Writes the beam's weights and sharpness."""

    def build(self, work: Work) -> None:
        translator = self.system.translator(work.cache.threads)
        beam = translator.beam
        assert beam
        sets, checkpoint = self._sets(work), work.scratch / "checkpoint.safetensors"
        history, kept = tune_beam(translator, beam, self.tuner, *sets, work.monitor, checkpoint)
        report = _report(history, kept) | {"sharpness": beam.sharpness}
        save_tensors(work.output / STATE, {"weights": beam.weights}, report)


def _spread(
    translator: Translator, tuning: TuningSet, dev: TuningSet | None, work: Work
) -> AbstractContextManager[Translator]:
    tables = [held_out.table for held_out in (tuning, dev) if held_out]
    return spread(translator, tables, work.cache.cluster)


def _report(history: list[dict[str, Quality]], kept: int) -> dict[str, Any]:
    iterations = [{split: score._asdict() for split, score in row.items()} for row in history]
    return {"iterations": iterations, "kept": kept}
