"""A system between two steps, as data from which its translator is assembled."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, cast

import torch

from adnn_torch.base.checkpoints import load_tensors
from adnn_torch.features.base import Rescorer
from adnn_torch.search.additive import AdditiveModel, Feature
from adnn_torch.second_pass.base import SecondPass
from adnn_torch.second_pass.beam.beam import Beam
from adnn_torch.second_pass.beam.settings import BeamSettings
from adnn_torch.second_pass.reranker import Reranker
from adnn_torch.training.cache import Backend, Fingerprinted, Stored
from adnn_torch.training.stages.corpus import Corpus
from adnn_torch.training.stages.feature import Fitted
from adnn_torch.translator import Translator

STATE = "state.safetensors"  # a step's result: the tuned tensors, with its report as their notes


@dataclass(frozen=True, eq=False)
class Reranking:
    """A reranker of `k`-best lists. `tuned` is the result of the last step that tuned it."""

    k: int
    rescorers: dict[str, Fitted] = field(default_factory=dict)
    tuned: Stored | None = None

    def reranker(self, model: AdditiveModel) -> Reranker:
        """A new reranker for `model`'s lists."""
        reranker = Reranker(model, self.k)
        if report := _fill(reranker, self.rescorers, self.tuned):
            reranker.mbr_sharpness = report["mbr_sharpness"]
        return reranker


@dataclass(frozen=True, eq=False)
class BeamDesign:
    """A beam search. `tuned` is the result of the last step that tuned it."""

    settings: BeamSettings
    scorers: dict[str, Fitted] = field(default_factory=dict)
    tuned: Stored | None = None

    def beam(self, device: torch.device) -> Beam:
        """A new beam."""
        beam = Beam(self.settings, device)
        if report := _fill(beam, self.scorers, self.tuned):
            beam.sharpness = report["sharpness"]
        return beam


def _fill(second: SecondPass, scorers: dict[str, Fitted], tuned: Stored | None) -> dict[str, Any]:
    """Add the scorers, and restore any tuned weights. Returns that tuning's report, or nothing."""
    for name, fitted in scorers.items():
        second.add(name, cast(Rescorer, fitted.module()), fitted.design.spec)
    if tuned is None:
        return {}
    state, report = load_tensors(tuned.path / STATE)
    second.weights[: len(state["weights"])] = state["weights"]
    return report


@dataclass(frozen=True, eq=False)
class Blueprint(Fingerprinted):
    """`tuned` is the result of the last step that tuned the first pass. What was added since then
    has its initial weights.
    """

    corpus: Corpus
    dense: dict[str, float]  # the initial weights
    pop_limit: int
    features: dict[str, Fitted] = field(default_factory=dict)
    tuned: Stored | None = None
    reranking: Reranking | None = None
    beam: BeamDesign | None = None
    backend: Backend | None = None  # None while torch computes nothing, so the CPU serves

    def model(self) -> AdditiveModel:
        """A new model, which the caller may change."""
        device = self.backend.device if self.backend else "cpu"
        model = AdditiveModel(self.dense).to(device).eval()
        for name, fitted in self.features.items():
            model.add(name, cast(Feature, fitted.module()), fitted.design.spec)
        if self.tuned:
            model.load_state_dict(load_tensors(self.tuned.path / STATE)[0], strict=False)
        return model

    def translator(self, threads: int) -> Translator:
        """A new translator, with its own model and second pass."""
        model = self.model()
        return replace(
            self.corpus.translator(threads),
            model=model,
            reranker=self.reranking.reranker(model) if self.reranking else None,
            beam=self.beam.beam(model.device) if self.beam else None,
            pop_limit=self.pop_limit,
        )
