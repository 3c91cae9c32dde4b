"""How long a feature that learns the bitext by likelihood is trained."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from torch import Tensor

from adnn_torch.base.errors import require_fields, require_range
from adnn_torch.features.base import FittedModule, TrainingData
from adnn_torch.features.likelihood import train_by_likelihood


@dataclass
class Schedule:
    """A feature's `training` options: how long it learns, in what batches, and how fast."""

    epochs: float = 6
    max_words: int = 10_000_000  # source words trained on, over all epochs
    batch_words: int = 1000
    rate: float = 0.005
    matrix_pace: float = 0  # Muon's rate for `hidden_matrices`, over `rate`; 0 leaves them to Adam

    def __post_init__(self) -> None:
        for name in "epochs", "max_words", "rate", "matrix_pace":
            require_range(name, getattr(self, name), 0)
        require_range("batch_words", self.batch_words, 1)

    @classmethod
    def of(cls, options: Mapping[str, Any] | None, **defaults: Any) -> Schedule:
        """From a config's options, any of which may be misspelled."""
        require_fields("an option under training", options or {}, cls)
        return cls(**{**defaults, **(options or {})})

    def run(
        self, module: FittedModule, loss: Callable[[np.ndarray], Tensor], data: TrainingData
    ) -> None:
        """Train all of `module` to lower `loss`, which is given the rows of some training pairs."""
        with module.learning():
            self.train(module, loss, data)

    def train(
        self, module: FittedModule, loss: Callable[[np.ndarray], Tensor], data: TrainingData
    ) -> None:
        """The same for only those parameters that require gradients."""
        train_by_likelihood(
            module.train(),
            loss,
            data.bitext.source.sentences.lengths,
            **asdict(self),
            name=type(module).__name__,
            folder=data.folder,
            monitor=data.monitor,
            matrices=module.hidden_matrices(),
        )
        module.eval().zero_grad()
