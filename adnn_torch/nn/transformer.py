"""The Transformer of Vaswani et al. (2017), with rotary positions and each norm before its block.

d is the model's dimension, and token 0 is padding, and a sentence's beginning and end. One table of
vectors serves both languages and the output layer.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch.nn.layers import ByteDropout

_SLOWEST_ROTATION = 1000  # places to a radian; sentences are short
_ROW_MULTIPLE = 64


class Memory(NamedTuple):
    """What the decoder reads of the source sentences."""

    keys_and_values: list[Tensor]  # per layer, [sentences, source, 2d]
    real: Tensor  # [sentences, source]: not padding


class Past(NamedTuple):
    """What the decoder keeps of the tokens that it has read."""

    keys_and_values: list[Tensor]  # per layer, [prefixes, places, 2d]
    real: Tensor  # [prefixes, places]: shorter prefixes are padded at the front

    @classmethod
    def joined(cls, parts: Sequence[Past]) -> Past:
        """The prefixes of all the `parts`, whatever their lengths."""
        longest = int(torch.cat([part.real.sum(1) for part in parts]).max())
        # A negative gap cuts off the padding that only prefixes which are gone have needed.
        gaps = [longest - part.real.shape[1] for part in parts]

        def stacked(tensors: Sequence[Tensor]) -> Tensor:
            later = (0, 0) * (tensors[0].ndim - 2)
            padded = zip(tensors, gaps, strict=True)
            return torch.cat(
                [functional.pad(t, (*later, gap, 0)) if gap else t for t, gap in padded]
            )

        layers = zip(*(part.keys_and_values for part in parts), strict=True)
        return cls(list(map(stacked, layers)), stacked([part.real for part in parts]))


class Attention(nn.Module):
    """Multi-head attention (section 3.2). Keys and values are projected apart, to be kept."""

    def __init__(self, dimension: int, heads: int, rotary: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.rotation = Rotation(dimension // heads) if rotary else None
        self.queries = nn.Linear(dimension, dimension, bias=False)
        self.keys_and_values = nn.Linear(dimension, 2 * dimension, bias=False)
        self.softmax = nn.Softmax(-2)  # a module, so that a hook can watch the attention
        self.output = nn.Linear(dimension, dimension, bias=False)

    def forward(
        self, inputs: Tensor, shape: torch.Size, keys_and_values: Tensor, visible: Tensor
    ) -> Tensor:
        """The rows of `shape`, [n, places], attend to [n, others, 2d].

        `visible` fits [n, places, others].
        """
        parts = from_rows(self.queries(inputs), shape), *keys_and_values.chunk(2, -1)
        queries, keys, values = map(self._by_head, parts)
        if self.rotation:
            queries, keys = self.rotation(queries, keys)
        # On a CPU, torch's fused attention takes several times as long for sentences this short.
        # These products have too many shapes for bfloat16, and a softmax is slow along short rows.
        with torch.autocast("cpu", enabled=False):
            scores = keys @ queries.mT * keys.shape[-1] ** -0.5  # [n, heads, others, places]
            weights = self.softmax(scores.masked_fill(~visible.mT[:, None], -torch.inf))
            mixed = weights.mT @ values
        return self.output(as_rows(mixed.transpose(1, 2).flatten(2)))

    def _by_head(self, vectors: Tensor) -> Tensor:
        """[n, places, d] -> [n, heads, places, d / heads]"""
        heads = vectors.unflatten(-1, (self.heads, -1)).transpose(1, 2)
        return heads.to(self.output.weight.dtype, memory_format=torch.contiguous_format)


class Layer(nn.Module):
    """Self-attention, attention to the source if it is a decoder's, and a feed-forward block."""

    def __init__(
        self, dimension: int, heads: int, hidden: int, dropout: nn.Dropout, decodes: bool
    ) -> None:
        super().__init__()
        self.own_norm = nn.LayerNorm(dimension)
        self.own_attention = Attention(dimension, heads, rotary=True)
        if decodes:
            self.source_norm = nn.LayerNorm(dimension)
            self.source_attention = Attention(dimension, heads)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(dimension),
            nn.Linear(dimension, hidden, bias=False),
            nn.ReLU(inplace=True),
            nn.Linear(hidden, dimension, bias=False),
        )
        self.dropout = dropout

    def forward(
        self,
        states: Tensor,
        shape: torch.Size,
        visible: Tensor,
        past: Tensor | None = None,
        source: tuple[Tensor, Tensor] | None = None,
    ) -> tuple[Tensor, Tensor]:
        """New states for the rows of `shape`, and the keys and values of `past` and these."""
        normed = self.own_norm(states)
        own = from_rows(self.own_attention.keys_and_values(normed), shape)
        if past is not None:
            own = torch.cat([past, own], 1)
        states = states + self.dropout(self.own_attention(normed, shape, own, visible))
        if source is not None:
            normed = self.source_norm(states)
            states = states + self.dropout(self.source_attention(normed, shape, *source))
        return states + self.dropout(self.feed_forward(states)), own


class Transformer(nn.Module):
    """`encode` a batch of sentences, `decode` whole translations or a token, and take `logits`."""

    def __init__(
        self, dimension: int, heads: int, hidden: int, layers: tuple[int, int], dropout: float
    ) -> None:
        """`layers` counts the encoder's and the decoder's. `resize` gives it its tokens."""
        super().__init__()
        self.dimension = dimension
        self.dropout = ByteDropout(dropout)  # the layers share it, so that training can change it
        layer = partial(Layer, dimension, heads, hidden, self.dropout)
        self.encoder, self.decoder = (
            nn.ModuleList(layer(decodes) for _ in range(count))
            for count, decodes in zip(layers, (False, True), strict=True)
        )
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(dimension), nn.LayerNorm(dimension)
        self.resize(0, 0)

    def resize(self, tokens: int, outputs: int) -> None:
        """Make new vectors for so many tokens, of which the first `outputs` can be predicted."""
        like = self.encoder_norm.weight
        vectors = like.new_empty(tokens, self.dimension).normal_(0, self.dimension**-0.5)
        self.vectors = nn.Parameter(vectors, like.requires_grad)
        self.output_bias = nn.Parameter(like.new_zeros(outputs), like.requires_grad)

    def encode(self, sentences: Tensor, real: Tensor) -> Memory:
        """Tokens and mask are [sentences, source]. A place is added for the sentence's end."""
        # Rotations only know distances. Without an end, "no no" would look like "no no no".
        sentences = functional.pad(sentences, (0, 1))
        real = functional.pad(real, (1, 0), value=True)
        states = self._embedded(sentences)
        for layer in self.encoder:
            states, _ = layer(states, real.shape, real[:, None])
        states = self.encoder_norm(states)
        attentions = (layer.get_submodule("source_attention") for layer in self.decoder)
        projected = (a.get_submodule("keys_and_values")(states) for a in attentions)
        return Memory([from_rows(rows, real.shape) for rows in projected], real)

    def no_past(self, prefixes: int) -> Past:
        """The `Past` of so many empty prefixes."""
        nothing = self.vectors.new_empty(prefixes, 0, 2 * self.dimension)
        return Past([nothing] * len(self.decoder), nothing.new_empty(prefixes, 0, dtype=torch.bool))

    def decode(self, tokens: Tensor, memory: Memory, past: Past | None) -> tuple[Tensor, Past]:
        """The state after each of `tokens`, [n, places, d]. `memory` has the same n rows."""
        before = (past or self.no_past(len(tokens))).real
        real = functional.pad(before, (0, tokens.shape[1]), value=True)  # [n, all places]
        states = self._embedded(tokens)
        visible = real[:, None].expand(-1, tokens.shape[1], -1).tril(before.shape[1])
        kept = []
        for number, layer in enumerate(self.decoder):
            source = memory.keys_and_values[number], memory.real[:, None]
            earlier = past and past.keys_and_values[number]
            states, own = layer(states, tokens.shape, visible, earlier, source)
            kept.append(own)
        return from_rows(self.decoder_norm(states), tokens.shape), Past(kept, real)

    def logits(self, states: Tensor) -> Tensor:
        """[..., d] -> [..., outputs]"""
        return functional.linear(states, self.vectors[: len(self.output_bias)], self.output_bias)

    def _embedded(self, tokens: Tensor) -> Tensor:
        vectors = functional.embedding(tokens, self.vectors) * self.dimension**0.5
        return self.dropout(as_rows(vectors))


class Rotation(nn.Module):
    """Rotary positions (Su et al. 2021): a query's score for a key depends on their distance.

    Training cannot drown them out, as it does sinusoids when the token vectors grow.
    """

    frequencies: Tensor  # [width / 2], in radians for each place

    def __init__(self, width: int) -> None:
        super().__init__()
        shares = torch.arange(0, width, 2) / width
        self.register_buffer("frequencies", _SLOWEST_ROTATION**-shares)

    def forward(self, queries: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        """Rotate queries and keys, [..., places, width]. The queries have the keys' last places.

        As only distances count, padding at the front changes nothing.
        """
        places = torch.arange(keys.shape[-2], device=keys.device)
        angles = places[:, None] * self.frequencies.float()  # [places, width / 2]
        turns = torch.polar(torch.ones_like(angles), angles)
        return _turned(queries, turns[-queries.shape[-2] :]), _turned(keys, turns)


def _turned(vectors: Tensor, turns: Tensor) -> Tensor:
    """Each two neighbouring values are a complex number, which a product rotates."""
    numbers = torch.view_as_complex(vectors.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(numbers * turns).flatten(-2).to(vectors.dtype)


def as_rows(vectors: Tensor) -> Tensor:
    """[..., d] -> [rows, d], perhaps with rows of zeros at the end.

    A CPU compiles a bfloat16 kernel for each shape of product. That takes ten times as long as a
    small product itself, and it keeps only a thousand of them. So in such training the rows are
    padded to a few round numbers, and stay in bfloat16.
    """
    if not (vectors.is_cpu and torch.is_autocast_enabled("cpu")):
        return vectors.flatten(0, -2)
    rows = vectors.to(torch.bfloat16, memory_format=torch.contiguous_format).flatten(0, -2)
    return functional.pad(rows, (0, 0, 0, -len(rows) % _ROW_MULTIPLE))


def from_rows(rows: Tensor, shape: torch.Size) -> Tensor:
    """[rows, d] -> [*shape, d], without the rows that `as_rows` added."""
    return rows[: shape.numel()].unflatten(0, shape)
