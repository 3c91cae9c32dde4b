"""The deep autoencoder of Zhao et al. (section 3), at a cost per step that does not grow with D."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

from adnn_torch.base.errors import InputError
from adnn_torch.nn.factored_output import FactoredOutput
from adnn_torch.nn.sparse_input import RowNormaliser, SparseInput, SparseRows

Layer = tuple[int, str]  # units, and "linear" or "sigmoid"

ACTIVATIONS = ("linear", "sigmoid")
# Small, so that a row holds what it has learned, and a feature that was never seen says nothing.
INITIAL_SCALE = 0.02


def _stack(layers: Sequence[Layer]) -> list[nn.Module]:
    """Linear layers and activations, from the units of the first of `layers` to the last's."""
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


class _Centring(nn.Module):
    """Subtracts each unit's mean: the batch's in training, and a running one afterwards."""

    mean: Tensor

    def __init__(self, units: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(units))

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training:
            return inputs - self.mean
        mean = inputs.mean(0)
        self.mean.lerp_(mean.detach(), 0.1)
        return inputs - mean


def _decoder(layers: Sequence[Layer]) -> nn.Sequential:
    """The layers from the code to the last hidden one. Its normalisations end up affine.

    A standardised code drives the sigmoids beyond their linear range from the first step. The last
    units' mean would be the output layer's direction of most curvature, and would limit its rate.
    """
    standardising = [nn.BatchNorm1d(layers[0][0], affine=False)] if len(layers) > 1 else []
    return nn.Sequential(*standardising, *_stack(layers), _Centring(layers[-1][0]))


class Encoder(nn.Module):
    """Sparse features [n, D] -> codes [n, units of the last layer].

    The first layer's weights start with a deviation of `scale`.
    """

    def __init__(
        self, features: int, layers: Sequence[Layer], scale: float = INITIAL_SCALE
    ) -> None:
        super().__init__()
        units, activation = layers[0]
        self.first = SparseInput(features, units, std=scale)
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
        self.decoder = _decoder(layers[middle:])
        self.row_normaliser = RowNormaliser(features)
        self.output = FactoredOutput(layers[-1][0], features)

    def forward(self, rows: SparseRows) -> Tensor:
        """The first term of Eq. 2, per rule: the mean of 1/2 |x - f(x)|^2."""
        return self.output(self.decoder(self.encoder(rows)), rows)

    def inner_parameters(self) -> list[nn.Parameter]:
        """All parameters but the two D-wide matrices."""
        return [
            self.encoder.first.bias,
            *self.encoder.rest.parameters(),
            *self.decoder.parameters(),
        ]

    def decoder_sigmoid_parameters(self) -> list[nn.Parameter]:
        """The weights of the decoder's sigmoid layers, which must grow large to be of any use."""
        layers = (a for a, b in pairwise(self.decoder) if isinstance(b, _CentredSigmoid))
        return [parameter for layer in layers for parameter in layer.parameters()]

    def descend(
        self, rows: SparseRows, row_step: float, output_rate: float, decay: float, factor: float = 1
    ) -> float:
        """One exact gradient step of Eq. 2 (Eq. 3) on the two D-wide matrices; returns the loss.

        Each row of the first has its gradient normalised, and `factor` scales both steps. The inner
        parameters are left with their gradients, for any torch optimiser.
        """
        products = self.encoder.first.products(rows).requires_grad_()
        hidden = self.decoder(self.encoder.rest(products + self.encoder.first.bias))
        loss, gradient = self.output.descend(hidden.detach(), rows, output_rate, decay, factor)
        hidden.backward(gradient)
        assert products.grad is not None
        present, direction = rows.transposed_times(products.grad)
        direction = self.row_normaliser(present, direction)
        self.encoder.first.descend(present, direction, factor * row_step, decay)
        return float(loss)


def require_room(
    features: int, layers: Sequence[Layer], batch_size: int, device: torch.device
) -> None:
    """Raise `InputError` unless `device` can train these `layers` on so many input `features`."""
    needed, there = _bytes_needed(features, layers, batch_size), _memory(device)
    if needed > there:
        shape = " x ".join(map(str, [features, *(units for units, _ in layers), features]))
        free = " free" if device.type == "cuda" else ""
        raise InputError(
            f"an autoencoder of {shape} needs {needed / 2**30:.1f} GB, and the {device.type} has "
            f"{there / 2**30:.1f}{free}; lower max_features, or choose smaller layers."
        )


def _bytes_needed(features: int, layers: Sequence[Layer], batch_size: int) -> int:
    """The two wide matrices, the inner ones with Adam's state, the factors, and one batch."""
    units = [size for size, _ in layers]
    inner = sum(a * b for a, b in pairwise(units))
    batch = batch_size * (6 * sum(units) + 20 * units[-1] + 4 * batch_size)
    values = features * (units[0] + units[-1] + 2) + 4 * inner + 12 * units[-1] ** 2 + batch
    return values * torch.float32.itemsize


def _memory(device: torch.device) -> int:
    if device.type == "cuda":
        # Other programs may hold the rest. What torch has reserved and does not use is ours.
        spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + spare
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # a container or a batch job may have less
        return min(physical, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return physical
