"""A system's steps, each of which adds features to the model and tunes it."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

import torch

from adnn_torch.base.checkpoints import load_tensors
from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import TARGET, locate
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.evaluation.choices import MetricChoice
from adnn_torch.features.base import Rescorer
from adnn_torch.features.dense import CHARACTERS
from adnn_torch.features.sparse.counts import SparseFeatures
from adnn_torch.features.steps import StepScorer
from adnn_torch.store import specs
from adnn_torch.store.description import Description, SecondPassDescription
from adnn_torch.text.lines import read_lines
from adnn_torch.training.cache import Stage
from adnn_torch.training.config import StepConfig, TrainConfig
from adnn_torch.training.metric_choice import automatic_metric
from adnn_torch.training.resources import Resources
from adnn_torch.training.stages.cross_fitting import CrossFitting
from adnn_torch.training.stages.feature import STATE, Fitted
from adnn_torch.training.stages.snapshot import OUTPUT, Snapshot, Translation
from adnn_torch.training.stages.tuning import FirstPassStep, SecondPassStep
from adnn_torch.translator import Translator
from adnn_torch.tuning.division import at_most, can_overfit, divided, is_wide
from adnn_torch.tuning.gradient.optimizers import optimizer_settings
from adnn_torch.tuning.gradient.trainer import Trainer
from adnn_torch.tuning.linear.mert import Mert
from adnn_torch.tuning.linear.mira import Mira
from adnn_torch.tuning.tuner import LinearTuner, Tuner

_BEAM_SENTENCES = 1000  # enough for its few weights


def tuner_of(config: TrainConfig, step: StepConfig) -> Tuner:
    """The step's own tuner or the run's, with the run's objective and optimiser."""
    tuner = step.tuner or (step.post and config.post_tuner) or config.tuner
    if tuner is config.tuner and step.iterations is not None:
        tuner = replace(tuner, iterations=step.iterations)
    if isinstance(tuner, Trainer):
        return replace(tuner, objective=config.objective, optimizer=config.optimizer)
    return tuner


def check_steps(resources: Resources) -> None:
    """Refuse now what would otherwise fail after the steps before it had run."""
    config, second_pass, has_sparse = resources.config, "", False
    if not config.steps:
        raise InputError("system.steps is empty; choose a system, such as system=hiero.")
    for name, step in config.steps.items():
        tuner, own = (
            tuner_of(config, step),
            "beam" if step.beam else "rerank" if step.rerank else "",
        )
        if "beam" in (second_pass, own) and second_pass not in ("", own):
            raise InputError(
                f"step {name}: steps with beam=true come last, in place of any that rerank. To "
                "rescore the beam's translations, add the rescorer in a step with beam=true."
            )
        if (second_pass and not own) or (step.rerank and not isinstance(tuner, LinearTuner)):
            raise InputError(f"step {name}: reranking steps come last, with pro, mert or mira.")
        if step.cross_fit and not tuner.trains_networks:
            raise InputError(f"step {name}: only the trainer can cross-fit; set its tuner to that.")
        if isinstance(tuner, Trainer):
            tuner.make_optimizer([torch.zeros(1, requires_grad=True)])
        has_guide, second_pass = not step.beam or second_pass == "beam", own
        for feature in step.add:
            module = specs.build(config.features[feature], resources.sizes, resources.allowed)
            if isinstance(module, Rescorer) != bool(own):
                kind = "Rescorer" if own else "RuleFeature or a WordFeature"
                raise InputError(f"step {name} adds {feature}, which must be a {kind}.")
            module.check_all(resources.device)
            has_guide |= isinstance(module, StepScorer)
            has_sparse |= isinstance(module, SparseFeatures)
        if has_sparse and not own and isinstance(tuner, Mert | Mira):
            raise InputError(
                f"step {name}: MERT and MIRA cannot tune sparse features; set its tuner to pro."
            )
        if not has_guide:
            raise InputError(f"step {name} starts a beam search; let it add a StepScorer.")


def _updates_of(added: dict[str, Fitted]) -> dict[str, dict[str, int]]:
    """How long each Transformer trained, which repeats a training that was given minutes."""
    named = {n: f for n, f in added.items() if f.design.spec[TARGET] == "transformer"}
    updates = {n: int(load_tensors(f.state.path / STATE)[0]["updates"]) for n, f in named.items()}
    return {"updates": updates} if updates else {}


class Steps:
    """Runs the steps in order. `system` is what they have made so far."""

    def __init__(self, resources: Resources, metric: MetricChoice = "auto") -> None:
        self.resources, self.config, self.cache = resources, resources.config, resources.cache
        self.held_out = resources.inputs.held_out
        self.tuning, self.dev = self.held_out["tune"], self.held_out.get("dev")
        self._spared: HeldOut | None = None  # of `tuning`, once a step has overfitted the rest
        description = Description(resources.initial_weights, {}, None, self.config.pop_limit)
        untuned = Snapshot(description, resources.tuning_corpus)
        if metric == "auto":
            metric = automatic_metric(untuned, self.tuning, self.cache)
        self.metric = metric
        weights = description.weights | ({} if metric == "bleu" else {CHARACTERS: 0.0})
        self.system = replace(
            untuned, description=replace(description, weights=weights, metric=metric)
        )

    @property
    def completed(self) -> Snapshot:
        """The system so far, whose rules and language models have the pairs set aside too."""
        return replace(self.system, corpus=self.resources.corpus)

    @property
    def translator(self) -> Translator:
        """The completed system, newly assembled."""
        return self.completed.translator(self.resources.threads)

    def run(self, name: str, step: StepConfig) -> dict[str, Any]:
        """Add the step's features, and tune. Returns what it has to report."""
        system, tuner = self.system, tuner_of(self.config, step)
        second_pass = self._second_pass(step)
        if step.beam and not (system.description.second_pass or self._adds_guide(step)):
            return {"rejected": True}  # as was the step that would have given it a beam
        added = {feature: self.resources.feature(feature) for feature in step.add}
        specs = {feature: dict(fitted.design.spec) for feature, fitted in added.items()}
        description = system.description.adding(specs, second_pass)
        system = replace(system, description=description, fitted=system.fitted | added)
        if added or second_pass or tuner.trains_networks:
            system = replace(system, backend=self.resources.backend)
        if second_pass:
            stage, spared = self._second_pass_step(system, tuner, step), None
        else:
            stage, spared = self._first_pass_step(system, tuner, name)
        result = self.cache.result(f"step {name}", stage)
        notes = load_tensors(result.path / STATE)[1]
        notes["report"] |= _updates_of(added)
        if notes["report"].get("rejected"):
            return notes["report"]
        # A network keeps what it has learned even if it is given no weight.
        if spared and (notes["report"]["kept"] or tuner.trains_networks):
            self._spared = spared
        if description.second_pass:
            tuned = replace(description.second_pass, **notes["tuned"])
            self.system = replace(system, description=replace(description, second_pass=tuned))
        else:
            self.system = replace(system, tuned=result)
        return notes["report"]

    def translate(self, name: str, split: str) -> list[str]:
        """A held-out split's translations by the system so far, whose last step is `name`."""
        system = self.completed if split == "test" else self.system  # the others may be set aside
        stage = Translation(system, split, self.held_out[split])
        result = self.cache.result(f"translation of {split} by {name}", stage)
        return list(read_lines(result.path / OUTPUT))

    def _adds_guide(self, step: StepConfig) -> bool:
        sizes, allowed = self.resources.sizes, self.resources.allowed
        modules = (specs.build(self.config.features[name], sizes, allowed) for name in step.add)
        return any(isinstance(module, StepScorer) for module in modules)

    def _second_pass(self, step: StepConfig) -> SecondPassDescription | None:
        """The one that this step tunes: an earlier step's, or a new one."""
        earlier = self.system.description.second_pass
        if step.beam:
            return earlier or SecondPassDescription("beam", asdict(self.config.beam))
        if not step.rerank:
            return None
        reranker = earlier or SecondPassDescription("reranker", {"k": self.config.nbest})
        return replace(reranker, settings={"k": step.nbest}) if step.nbest else reranker

    def _first_pass_step(
        self, system: Snapshot, tuner: Tuner, name: str
    ) -> tuple[Stage, HeldOut | None]:
        """The stage, and the part of the tuning set that it spares, if it may overfit the rest."""
        step, cross_fitting, optimizer = self.config.steps[name], None, None
        if step.cross_fit and self.config.cross_fit.sentences:
            # Folds are decoded by the system as it stands, so that many steps can share them.
            folds = asdict(self.config.cross_fit)
            cross_fitting = CrossFitting(self.system, self.resources.fit_inputs, **folds)
        if isinstance(tuner, Trainer):
            optimizer = locate(optimizer_settings(tuner.optimizer)[TARGET])
        tuning, dev, spared, learns_from_tune = self._spared or self.tuning, self.dev, None, True
        model = system.translator(self.resources.threads).first_pass.model
        if tuner.select == "best" and can_overfit(model, tuner):
            later = list(self.config.steps.values())[list(self.config.steps).index(name) + 1 :]
            # In a wide model, a later step of the first pass fits all these weights again.
            has_heirs = any(s.rerank or s.beam or not is_wide(model) for s in later)
            in_folds = min(self.config.cross_fit.sentences, len(system.corpus.bitext))
            if has_heirs and cross_fitting and in_folds >= len(self.tuning):
                learns_from_tune = False
            elif has_heirs or not dev:
                tuning, spared = divided(self.tuning)
                dev = dev or spared
            else:
                tuning = self.tuning
        settings = self._seed(step), step.nbest or self.config.nbest, step.add, optimizer
        stage = FirstPassStep(
            system, tuner, tuning, dev, *settings, cross_fitting, learns_from_tune
        )
        return stage, spared

    def _second_pass_step(self, system: Snapshot, tuner: Tuner, step: StepConfig) -> Stage:
        tuning, dev = self._spared or self.tuning, self.dev
        if step.beam:
            tuning, dev = at_most(tuning, _BEAM_SENTENCES), dev and at_most(dev, _BEAM_SENTENCES)
        # Scorers that translate alone were asked for as such, and have no system to fall back on.
        is_guided = step.beam and self.config.beam.forest and self.system.tuned is not None
        before = self.system if is_guided and tuner.select == "best" else None
        settings = self._seed(step), step.mbr_sharpness, step.add, before
        return SecondPassStep(system, tuner, tuning, dev, *settings)

    def _seed(self, step: StepConfig) -> int:
        post_seed = self.config.post_seed
        return post_seed if step.post and post_seed is not None else self.config.seed
