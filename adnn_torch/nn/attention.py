"""Multi-head attention (Vaswani et al. 2017, section 3.2), with rotary positions.

Whole sentences attend to `Padded` ones. The newest tokens of prefixes attend to `Listed` slots of
one table, so that what several prefixes share is neither copied nor stored twice.
"""

from __future__ import annotations

import warnings
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch.nn.linear import Linear, as_rows, from_rows

NO_SLOT = -1

_UNSEEN = -1e9
_SLOWEST_ROTATION = 1000  # places to a radian; sentences are short
_SHORTEST_SOFTMAX = 16  # a CPU takes several times as long for a row that does not fill a vector

with warnings.catch_warnings():  # torch warns once that such tensors are new
    warnings.simplefilter("ignore")
    torch.zeros(1, 1).to_sparse_csr()


class Padded(NamedTuple):
    """What n sentences of inputs attend to."""

    shape: torch.Size  # [n, places], of the inputs
    visible: Tensor  # fits [n, places, others]
    keys_and_values: Tensor | None = None  # [n, others, 2d], unless they are the inputs' own


class Slots:
    """For each of n inputs, some rows of a table of keys and values."""

    def __init__(self, slots: Tensor, heads: int, table: Tensor) -> None:
        """`slots` is [n, others], padded with NO_SLOT. `table` is [rows, 2d]."""
        self.count = len(slots)
        if (missing := _SHORTEST_SOFTMAX - slots.shape[1]) > 0:
            slots = functional.pad(slots, (missing, 0), value=NO_SLOT)
        # The table is read as [rows * 2 * heads, d / heads]. `keys` is [n * heads, others].
        first = slots.clamp(min=0)[:, None] * (2 * heads)
        self.keys = (first + torch.arange(heads, device=slots.device)[:, None]).flatten(0, 1)
        bias = table.new_zeros(slots.shape).masked_fill_(slots == NO_SLOT, -torch.inf)
        self._bias = bias[:, None].expand(-1, heads, -1).flatten(0, 1)
        if slots.is_cpu:
            self._bias = torch.sparse_csr_tensor(
                torch.arange(0, self.keys.numel() + 1, slots.shape[1]),
                self.keys.flatten(),
                self._bias.flatten().contiguous(),
                (len(self.keys), len(table) * 2 * heads),
                check_invariants=False,  # the padding repeats a column
            )

    def scores(self, queries: Tensor, vectors: Tensor, scale: float) -> Tensor:
        """[n * heads, others]: each query times its keys among `vectors`, or -inf for padding."""
        if not queries.is_cpu:  # a GPU gathers them sooner than it sets up a sparse product
            return self._bias + scale * (vectors[self.keys] @ queries[..., None])[..., 0]
        products = torch.sparse.sampled_addmm(self._bias, queries, vectors.T, alpha=scale)
        return products.values().view(self.keys.shape)


class Listed(NamedTuple):
    """What n single tokens attend to."""

    slots: Slots
    table: Tensor  # [rows, 2d]: keys and values
    own: Tensor | None = None  # [n, 2d]: the part of the table that is to get the inputs' own
    places: Tensor | None = None  # [n]: of the inputs in their sentences


class Attention(nn.Module):
    """Keys and values are projected apart from the queries, to be kept."""

    def __init__(self, dimension: int, heads: int, rotary: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.rotation = Rotation(dimension // heads) if rotary else None
        self.queries = Linear(dimension, dimension)
        self.keys_and_values = Linear(dimension, 2 * dimension)
        self.softmax = nn.Softmax(-2)  # a module, so that a hook can watch the attention
        self.output = Linear(dimension, dimension)

    def forward(self, inputs: Tensor, others: Padded | Listed) -> Tensor:
        """[rows, d] -> [rows, d]"""
        if isinstance(others, Padded):
            return self.output(as_rows(self._of_padded(inputs, others)))
        return self.output(as_rows(self._of_listed(inputs, others)))

    def _of_padded(self, inputs: Tensor, others: Padded) -> Tensor:
        shape, visible, keys_and_values = others
        if keys_and_values is None:
            keys_and_values = from_rows(self.keys_and_values(inputs), shape)
        parts = from_rows(self.queries(inputs), shape), *keys_and_values.chunk(2, -1)
        queries, keys, values = map(self._by_head, parts)
        if self.rotation:
            places = torch.arange(shape[1], device=inputs.device)
            queries, keys = self.rotation(queries, keys, places)
        # On a CPU, torch's fused attention takes several times as long for sentences this short.
        # A softmax is slow along short rows. The bias is finite, as padding may see nothing.
        bias = queries.new_zeros(visible.mT.shape).masked_fill_(~visible.mT, _UNSEEN)[:, None]
        scores = keys @ (queries * keys.shape[-1] ** -0.5).mT  # [n, heads, others, places]
        mixed = self.softmax(scores + bias).mT @ values
        return mixed.transpose(1, 2).flatten(2)

    def _of_listed(self, inputs: Tensor, others: Listed) -> Tensor:
        slots, table, own, places = others
        count, width = slots.count, inputs.shape[1] // self.heads
        queries = self.queries(inputs)[:count].view(count, self.heads, width)
        if own is not None:
            own.copy_(self.keys_and_values(inputs)[:count])
            if self.rotation and places is not None:
                keys = own.view(count, 2, self.heads, width)[:, 0]
                queries, keys[:] = self.rotation(queries, keys, places[:, None])
        vectors = table.view(-1, width)  # for each slot, the heads' keys and then their values
        weights = slots.scores(queries.view(-1, width), vectors, width**-0.5).softmax(1)
        values = vectors[self.heads :]
        mixed = functional.embedding_bag(slots.keys, values, per_sample_weights=weights, mode="sum")
        return mixed.view(count, -1)

    def _by_head(self, vectors: Tensor) -> Tensor:
        """[n, places, d] -> [n, heads, places, d / heads]"""
        return vectors.unflatten(-1, (self.heads, -1)).transpose(1, 2).contiguous()


class Rotation(nn.Module):
    """Rotary positions (Su et al. 2021): a query's score for a key depends on their distance.

    Training cannot drown them out, as it does sinusoids when the token vectors grow.
    """

    frequencies: Tensor  # [width / 2], in radians for each place

    def __init__(self, width: int) -> None:
        super().__init__()
        shares = torch.arange(0, width, 2) / width
        self.register_buffer("frequencies", _SLOWEST_ROTATION**-shares)

    def forward(self, queries: Tensor, keys: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """Rotate queries and keys, [..., width], by their `places`, which fit [...]."""
        angles = places[..., None] * self.frequencies.float()  # [..., width / 2]
        turns = torch.complex(angles.cos(), angles.sin())
        return _turned(queries, turns), _turned(keys, turns)


def _turned(vectors: Tensor, turns: Tensor) -> Tensor:
    """Each two neighbouring values are a complex number, which a product rotates."""
    numbers = torch.view_as_complex(vectors.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(numbers * turns).flatten(-2).to(vectors.dtype)
