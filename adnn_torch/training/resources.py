"""What is learned from the bitext before tuning: alignment, index, language model, features.

Here a run's configuration and inputs become the fields of stages.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from adnn_torch.base.files import map_arrays, user_path
from adnn_torch.base.imports import TARGET, Spec
from adnn_torch.base.progress import Monitor, log
from adnn_torch.base.ragged import Ragged
from adnn_torch.display.tensorboard import Board
from adnn_torch.features.base import Sizes, TrainingData
from adnn_torch.features.dense import LATTICE_WEIGHTS, initial_weights
from adnn_torch.features.pretrained.model import Pretrained
from adnn_torch.store import specs
from adnn_torch.training.budget import budgeted
from adnn_torch.training.cache import Backend, Cache, Stored
from adnn_torch.training.config import TrainConfig
from adnn_torch.training.inputs import SIDES, Inputs
from adnn_torch.training.stages.corpus import Alignment, Corpus, Index
from adnn_torch.training.stages.feature import (
    Design,
    FitInputs,
    Fitted,
    Fitting,
    WordVectors,
    for_training,
)
from adnn_torch.training.stages.language_model import (
    ConvertedLm,
    EstimatedLm,
    FurtherLm,
    further_lm,
)


@dataclass(eq=False)
class Resources:
    """Each is built, or found in the cache, when it is first asked for."""

    config: TrainConfig
    inputs: Inputs
    cache: Cache
    board: Board
    device: torch.device
    threads: int
    allowed: specs.Allowed

    def __post_init__(self) -> None:
        cluster = self.config.cluster
        self.cache = replace(self.cache, board=self.board, threads=self.threads, cluster=cluster)
        self.backend = Backend(self.device, self.threads)

    @cached_property
    def alignment(self) -> Ragged:
        """The user's links, or the aligner's."""
        if self.inputs.alignment is not None:
            return self.inputs.alignment
        stage = Alignment(self.inputs.train, self.config.alignment)
        return Ragged(**map_arrays(self.cache.result("alignment", stage).path))

    @cached_property
    def lm(self) -> Stored:
        """The folder of the user's language model, or of one estimated from the bitext."""
        settings = self.config.lm
        if settings.file and self.inputs.lm_digest:
            file = Stored(user_path(settings.file), self.inputs.lm_digest)
            return self.cache.result("lm", ConvertedLm(file))
        return self.cache.result("lm", EstimatedLm.of(self.inputs.train, settings.order))

    @cached_property
    def further_lms(self) -> list[FurtherLm]:
        """The models of `data.monolingual`, `lm.text` and `lm.further`."""
        order, target = self.config.lm.order, self.inputs.train.target
        numbered = enumerate(self.inputs.further_lms, 1)
        return [further_lm(n, given, order, target, self.cache) for n, given in numbered]

    @cached_property
    def corpus(self) -> Corpus:
        """The whole bitext, ready for extraction."""
        bitext, alignment, extraction = self.inputs.train, self.alignment, self.config.grammar
        index = self.cache.result("index", Index(bitext, alignment, extraction))
        order = None if self.config.lm.file else self.config.lm.order
        lms = self.lm, order, self.further_lms
        return Corpus(bitext, alignment, self.inputs.tokenizers, extraction, index, *lms)

    @cached_property
    def tuning_corpus(self) -> Corpus:
        """The bitext without the pairs that are set aside. Its words have the ids of the whole."""
        if not len(rows := self.inputs.set_aside):
            return self.corpus
        if self.config.lm.file or self.config.lm.further:
            log.warning(
                "lm.file and lm.further cannot be estimated again without the pairs that are set "
                "aside; if such a model has seen them, it will get too much weight."
            )
        return self.corpus.without(rows, "held-out pairs", self.cache)

    @cached_property
    def fit_inputs(self) -> FitInputs:
        """What features are fitted on."""
        vectors = {side: self._word_vectors(side) for side in SIDES}
        return FitInputs(
            self.tuning_corpus, self.inputs.held_out["tune"], vectors, self.inputs.monolingual
        )

    @property
    def initial_weights(self) -> dict[str, float]:
        """Of the dense features: the system's, and those that this run's inputs bring."""
        lms, origins = 1 + len(self.further_lms), self.inputs.train.origin_count
        of_lattices = LATTICE_WEIGHTS if self.config.input_format == "plf" else {}
        return initial_weights(self.config.system.dense, lms, origins) | of_lattices

    @property
    def sizes(self) -> Sizes:
        """The first argument of the features' constructors."""
        train = self.inputs.train
        return specs.sizes_of(train.source.vocabulary, train.target.vocabulary, self.config.grammar)

    def training_data(self, folder: Path, monitor: Monitor) -> TrainingData:
        """For a `fit` outside any stage, which keeps its checkpoints in `folder`."""
        return self.fit_inputs.training_data(self.device, folder, monitor, self.cache)

    def feature(self, name: str) -> Fitted:
        """The module of `features.<name>`, fitted on the `tuning_corpus`."""
        spec = self._specs[name]
        classes: list[type] = [
            specs.resolve({TARGET: t}, self.allowed) for t in specs.targets(spec)
        ]
        design = Design(spec, classes, self.sizes, self.config.seed, self.backend)
        handles = (part for part in design.module().modules() if isinstance(part, Pretrained))
        design = replace(
            design, pretrained=tuple(handle.model.checksum.hex() for handle in handles)
        )
        ignored = specs.resolve(spec, self.allowed).ignored_by_fit
        fitting = Fitting(design.without(ignored), self.fit_inputs)
        return Fitted(design, self.cache.result(f"feature {name}", fitting))

    @cached_property
    def _specs(self) -> dict[str, Spec]:
        """Of all the features, with those that a step adds held to the run's budget."""
        config, words = self.config, len(self.inputs.train.source.sentences.values)
        added = {name: config.features[name] for name in config.added}
        return config.features | budgeted(added, config.budget, words)

    def _word_vectors(self, side: str) -> np.ndarray | WordVectors:
        if side in self.inputs.vectors:
            return self.inputs.vectors[side]
        own = getattr(self.tuning_corpus.bitext, side)
        text = self.inputs.vector_texts.get(side, own)
        return WordVectors(own, text, for_training(self.config.embedding), self.backend)
