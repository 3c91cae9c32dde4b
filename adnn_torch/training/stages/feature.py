"""The stage that fits a feature or a rescorer to the bitext."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.checkpoints import load_tensors, save_tensors
from adnn_torch.base.devices import seed_torch
from adnn_torch.base.imports import TARGET, Spec
from adnn_torch.base.progress import Monitor
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.features.base import FittedModule, Sizes, TrainingData
from adnn_torch.store import specs
from adnn_torch.training.cache import Backend, Cache, Fingerprinted, Stage, Stored, Work
from adnn_torch.training.fingerprint import own_fingerprint
from adnn_torch.training.stages.corpus import Corpus
from adnn_torch.training.stages.word_vectors import WordVectors

STATE = "state.safetensors"  # a stage's tensors, with any report as their notes


def source_code(target: str, allowed: specs.Allowed) -> str:
    """The fingerprint of a user's feature, or nothing for one of the package's."""
    if not specs.is_users(target):
        return ""
    return own_fingerprint(specs.resolve({TARGET: target}, allowed))


@dataclass(frozen=True, eq=False)
class Design(Fingerprinted):
    """A module before it is fitted. `classes` are those that `spec` names."""

    spec: Spec
    classes: list[type]
    sizes: Sizes
    seed: int
    backend: Backend
    pretrained: tuple[float, ...] = ()  # checksums of the weights that `spec` gives only by name

    def module(self) -> FittedModule:
        """A new module, always with the same parameters."""
        seed_torch(self.seed, self.backend.device)
        allowed: specs.Allowed = [*self.classes, *specs.named(self.spec)]
        return specs.build(self.spec, self.sizes, allowed).to(self.backend.device)

    def without(self, options: Collection[str]) -> Design:
        """The design with these options left to their defaults."""
        return replace(self, spec={k: v for k, v in self.spec.items() if k not in options})


@dataclass(frozen=True, eq=False)
class FitInputs(Fingerprinted):
    """What `fit` may learn from. `vectors` has, by side, the user's or a stage that trains some."""

    corpus: Corpus
    tuning: HeldOut
    vectors: dict[str, np.ndarray | WordVectors]

    def training_data(
        self, device: torch.device, folder: Path, monitor: Monitor, cache: Cache
    ) -> TrainingData:
        """The argument of `fit`, which keeps its checkpoints in `folder`."""

        def word_vectors(side: str) -> Tensor:
            if isinstance(given := self.vectors[side], WordVectors):
                return given.vectors(f"vectors {side}", cache)
            return torch.tensor(given)

        corpus, extractor = self.corpus, self.corpus.extractor(cache.threads)
        services = partial(extractor.table, self.tuning.sources), extractor.extract, word_vectors
        places = device, folder, monitor
        return TrainingData(corpus.bitext, corpus.alignment, *services, *places, corpus.tokenizers)


@dataclass(frozen=True, eq=False)
class Fitting(Stage):
    """Writes the state that `fit` leaves the module in."""

    design: Design
    fit_inputs: FitInputs

    has_curves = True

    def build(self, work: Work) -> None:
        device, module = self.design.backend.device, self.design.module()
        data = self.fit_inputs.training_data(device, work.scratch, work.monitor, work.cache)
        seed_torch(self.design.seed, device)
        module.fit(data)
        save_tensors(work.output / STATE, module.state_dict())


@dataclass(frozen=True, eq=False)
class Fitted:
    """A design, and the result of its `Fitting`."""

    design: Design
    state: Stored

    def module(self) -> FittedModule:
        """A new module with the fitted state, which is all that a saved model has to go on."""
        module = self.design.module()
        module.load_state_dict(load_tensors(self.state.path / STATE)[0])
        return module.eval()
