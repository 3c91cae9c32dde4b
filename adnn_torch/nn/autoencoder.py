"""The deep autoencoder of Zhao et al. (section 3), at a cost per step that does not grow with D."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from adnn_torch.nn.factored_output import FactoredOutput
from adnn_torch.nn.sparse_input import SparseInput, SparseRows

Layer = tuple[int, str]  # units, and "linear" or "sigmoid"

ACTIVATIONS = ("linear", "sigmoid")


def _stack(layers: Sequence[Layer]) -> list[nn.Module]:
    """From the first layer's units to the last's."""
    modules: list[nn.Module] = []
    for (inputs, _), (units, activation) in pairwise(layers):
        linear = nn.Linear(inputs, units)
        nn.init.xavier_normal_(linear.weight, gain=4.0 if activation == "sigmoid" else 1.0)
        nn.init.zeros_(linear.bias)
        modules += [linear, _activation(activation)]
    return modules


class _CentredSigmoid(nn.Module):
    """sigmoid - 1/2. The next layer's bias makes this the same model, and it trains far faster."""

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.sigmoid() - 0.5


def _activation(name: str) -> nn.Module:
    return _CentredSigmoid() if name == "sigmoid" else nn.Identity()


class Encoder(nn.Module):
    """Sparse features [n, D] -> codes [n, units of the last layer]."""

    def __init__(self, features: int, layers: Sequence[Layer]) -> None:
        super().__init__()
        units, activation = layers[0]
        self.first = SparseInput(features, units, std=0.3 if len(layers) > 1 else 0.02)
        self.rest = nn.Sequential(_activation(activation), *_stack(layers))

    def forward(self, rows: SparseRows) -> Tensor:
        return self.rest(self.first(rows))


class Autoencoder(nn.Module):
    """D x layers x D, with a linear output. The code is the middle layer."""

    def __init__(
        self, features: int, layers: Sequence[Layer], encoder: Encoder | None = None
    ) -> None:
        super().__init__()
        middle = len(layers) // 2
        self.encoder = encoder or Encoder(features, layers[: middle + 1])
        self.decoder = nn.Sequential(*_stack(layers[middle:]))
        self.output = FactoredOutput(layers[-1][0], features)

    def forward(self, rows: SparseRows) -> Tensor:
        """The first term of Eq. 2, per rule: the mean of 1/2 |x - f(x)|^2."""
        return self.output(self.decoder(self.encoder(rows)), rows)

    def inner_parameters(self) -> list[nn.Parameter]:
        """All but the two D-wide matrices."""
        return [
            self.encoder.first.bias,
            *self.encoder.rest.parameters(),
            *self.decoder.parameters(),
        ]

    def descend(
        self, rows: SparseRows, input_rate: float, output_rate: float, decay: float
    ) -> float:
        """One exact gradient step of Eq. 2 (Eq. 3) on the two D-wide matrices; returns the loss.

        The inner parameters are left with their gradients, for any torch optimiser.
        """
        products = self.encoder.first.products(rows).requires_grad_()
        hidden = self.decoder(self.encoder.rest(products + self.encoder.first.bias))
        loss, gradient = self.output.descend(hidden.detach(), rows, output_rate, decay)
        hidden.backward(gradient)
        assert products.grad is not None
        self.encoder.first.descend(rows, products.grad, input_rate, decay)
        return float(loss)
