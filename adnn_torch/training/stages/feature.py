"""The stages that fit a feature or a scorer to the bitext, and train its word vectors."""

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
from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Bitext, HeldOut, Text
from adnn_torch.features.adnn.word_vectors import EmbeddingSettings, train_word_vectors
from adnn_torch.features.base import FittedModule, Sizes, TrainingData
from adnn_torch.store import specs
from adnn_torch.training.cache import Backend, Cache, Fingerprinted, Stage, Stored, Work
from adnn_torch.training.fingerprint import own_fingerprint
from adnn_torch.training.stages.back_translation import BackTranslation
from adnn_torch.training.stages.corpus import Corpus

_FILE = "vectors.safetensors"


@dataclass(frozen=True, eq=False)
class WordVectors(Stage):
    """Vectors that are trained on `text`, for the vocabulary of the bitext's `side`."""

    side: Text
    text: Text
    settings: EmbeddingSettings
    backend: Backend

    has_curves = True

    def build(self, work: Work) -> None:
        places = self.backend.device, work.scratch, work.monitor
        vectors = train_word_vectors(self.text, self.side.vocabulary, self.settings, *places)
        save_tensors(work.output / _FILE, {"vectors": vectors})

    def vectors(self, name: str, cache: Cache) -> Tensor:
        """[ids, dimension], built or found under this stage name."""
        return load_tensors(cache.result(name, self).path / _FILE)[0]["vectors"]


def for_training(settings: EmbeddingSettings) -> EmbeddingSettings:
    """Without the paths and the settings of the vectors' use, so that more runs share a key."""
    used = replace(settings, scale=None, trainable=False, pooled=False)
    return replace(
        used, source_text=None, target_text=None, source_vectors=None, target_vectors=None
    )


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
    pretrained: tuple[str, ...] = ()  # checksums of the models that `spec` gives only by name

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
    monolingual: Text | None = None  # in the target language, to be back-translated

    def training_data(
        self, device: torch.device, folder: Path, monitor: Monitor, cache: Cache
    ) -> TrainingData:
        """The argument of `fit`, which keeps its checkpoints in `folder`."""

        def word_vectors(side: str) -> Tensor:
            if isinstance(given := self.vectors[side], WordVectors):
                return given.vectors(f"vectors {side}", cache)
            return torch.tensor(given)

        def back_translated() -> tuple[Bitext, Ragged] | None:
            text = self.monolingual
            return BackTranslation(self.corpus, self.tuning, text).pairs(cache) if text else None

        corpus, extractor = self.corpus, self.corpus.extractor(cache.threads)
        services = partial(extractor.table, self.tuning.sources), extractor.extract, word_vectors
        places = device, folder, monitor
        return TrainingData(
            corpus.bitext, corpus.alignment, *services, *places, corpus.tokenizers, back_translated
        )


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
