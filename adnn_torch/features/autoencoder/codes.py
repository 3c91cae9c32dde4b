"""The autoencoder's code of a rule's sparse features (Zhao et al., section 4.2)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import torch
from msgspec import Meta
from torch import Tensor

from adnn_torch.base.devices import block_size
from adnn_torch.base.errors import require_choice
from adnn_torch.base.progress import log
from adnn_torch.base.settings import Size, require
from adnn_torch.features.autoencoder.reconstruction import (
    Reconstruction,
    RuleSamples,
    error_of_mean,
)
from adnn_torch.features.base import RuleFeature, Sizes, TrainingData
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.likelihood import training_options
from adnn_torch.features.sparse.counts import SparseFeatures
from adnn_torch.nn.autoencoder import ACTIVATIONS, Autoencoder, Encoder, require_room
from adnn_torch.nn.sparse_input import SparseRows

_RULES_PER_BLOCK = 512  # few enough for a wide layer's activations to stay in the cache


class RuleCodes(RuleFeature):
    """The middle layer of an autoencoder of `inputs`, of which only the encoder is kept."""

    refitted_per_fold = False
    ignored_by_fit = ("deferred",)

    def __init__(
        self,
        sizes: Sizes,
        inputs: SparseFeatures,
        layers: Sequence[Sequence[Any]],
        training: Mapping[str, Any] | None = None,
        fine_tune: bool = False,
        fine_tune_first: bool = False,
        dropout: float = 0.0,
        deferred: bool = False,
    ) -> None:
        """`layers` is [units, activation] per hidden layer; `training` sets `Reconstruction`.

        With `fine_tune`, the translation loss goes on to train the encoder, but for the D-wide
        matrix of its first layer. `fine_tune_first` adds that matrix, which is for `FineTuner` to
        train, and meanwhile a share `dropout` of a rule's features is hidden. `deferred` codes are
        computed after the search, for only the rules of its better derivations.
        """
        super().__init__()
        self.layers = [(int(units), str(activation)) for units, activation in layers]
        require("the number of autoencoder layers", len(layers), Size)
        for units, activation in self.layers:
            require("an autoencoder layer's size", units, Size)
            require_choice("an autoencoder layer's activation", activation, *ACTIVATIONS)
        require("the codes' dropout", dropout, Annotated[float, Meta(ge=0, le=0.99)])
        self.inputs, self.dropout, self.deferred = inputs, dropout, deferred
        self.fine_tune, self.fine_tune_first = fine_tune, fine_tune_first
        self.schedule = training_options(Reconstruction, training)
        self.width = self.layers[len(layers) // 2][0]
        self._make_encoder(0)

    def check(self, device: torch.device) -> None:
        require_room(self.inputs.max_features, self.layers, self.schedule.batch_size, device)

    def _make_encoder(self, features: int) -> None:
        layers = self.layers[: len(self.layers) // 2 + 1]
        encoder = Encoder(features, layers, self.schedule.initial_scale)
        self.encoder = encoder.requires_grad_(self.fine_tune)
        self.encoder.first.rows.requires_grad_(self.fine_tune_first)

    def set_up_for(self, state: dict[str, Tensor], prefix: str) -> None:
        rows = state.get(f"{prefix}encoder.first.rows")
        if rows is not None and rows.shape != self.encoder.first.rows.shape:
            self.encoder.first.rows.data = self.encoder.first.rows.new_empty(rows.shape)

    def fit(self, data: TrainingData) -> None:
        self.inputs.fit(data)
        self._make_encoder(self.inputs.width)
        self.encoder.to(data.device)
        if not self.schedule.max_batches:
            return
        model = Autoencoder(self.inputs.width, self.layers, self.encoder).to(data.device)
        stream = RuleSamples(self.inputs, data, self.schedule.batch_size)
        held_out = stream.held_out()
        of_mean = error_of_mean(held_out)
        data.monitor.scalar("reconstruction/error_of_mean", of_mean, 0)
        with self.learning():
            error = self.schedule.train(model, stream.batches, held_out, data.folder, data.monitor)
        log.info(f"  held-out error {error:.3f}; predicting the mean gives {of_mean:.3f}")

    def forward(self, rules: RuleBatch) -> Tensor:
        rows, size = rules.values(self.inputs), block_size(_RULES_PER_BLOCK, rules.device)
        blocks = (SparseRows(rows[i : i + size], rules.device) for i in range(0, len(rules), size))
        if self.training and self.dropout:
            blocks = (block.dropped(self.dropout) for block in blocks)
        return torch.cat([self.encoder(block) for block in blocks])
