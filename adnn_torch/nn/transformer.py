"""The Transformer of Vaswani et al. (2017), with rotary positions and each norm before its block.

d is the model's dimension, and token 0 is padding, and a sentence's beginning and end. One table of
vectors serves both languages and the output layer.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch.nn.attention import NO_SLOT, Attention, Listed, Padded, Slots
from adnn_torch.nn.layers import ByteDropout
from adnn_torch.nn.linear import Linear, as_rows, from_rows, linear
from adnn_torch.nn.prefix_cache import PrefixCache, Prefixes

REVERSE_START = 1  # begins a sentence of the source language, in place of token 0

_SLOTS_PER_SOURCE_TOKEN = 8  # a cache's first size; memory that is never written costs nothing


class Memory(NamedTuple):
    """What the decoder reads of the source sentences."""

    keys_and_values: list[Tensor]  # per layer, [sentences, source, 2d]
    real: Tensor  # [sentences, source]: not padding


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
            Linear(dimension, hidden),
            nn.ReLU(inplace=True),
            Linear(hidden, dimension),
        )
        self.dropout = dropout

    def forward(
        self, states: Tensor, own: Padded | Listed, source: Padded | Listed | None = None
    ) -> Tensor:
        """[rows, d] -> [rows, d]"""
        states = states + self.dropout(self.own_attention(self.own_norm(states), own))
        if source is not None:
            states = states + self.dropout(self.source_attention(self.source_norm(states), source))
        return states + self.dropout(self.feed_forward(states))


class Transformer(nn.Module):
    """`encode` a batch of sentences, and then `decode` whole translations or `step` by tokens."""

    def __init__(
        self, dimension: int, heads: int, hidden: int, layers: tuple[int, int], dropout: float
    ) -> None:
        """`layers` counts the encoder's and the decoder's. `resize` gives it its tokens."""
        super().__init__()
        self.dimension, self.heads = dimension, heads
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
        return Memory(self._encoded(sentences, real[:, None]), real)

    def decode(self, tokens: Tensor, memory: Memory) -> Tensor:
        """The state after each of `tokens`, [n, places, d]. `memory` has the same n rows."""
        everything = memory.real.new_ones(1, tokens.shape[1], tokens.shape[1])
        return self._decoded(tokens, everything, memory.keys_and_values, memory.real[:, None])

    def forward(
        self,
        source: Tensor,
        target: Tensor,
        source_owners: Tensor,
        target_owners: Tensor,
        is_reversed: bool = False,
    ) -> Tensor:
        """The state before each token of `target`, for rows that each hold several pairs.

        Every sentence has its end, and a place sees only those that have the same owner.
        """
        sources, targets = source_owners[:, None], target_owners[:, :, None]
        previous = functional.pad(target[:, :-1], (1, 0))
        if is_reversed:
            previous = previous.masked_fill(previous == 0, REVERSE_START)
        encoded = self._encoded(source, sources.mT == sources)
        return self._decoded(previous, targets == targets.mT, encoded, targets == sources)

    def _encoded(self, tokens: Tensor, visible: Tensor) -> list[Tensor]:
        """The keys and values for each layer of the decoder."""
        states = self._embedded(tokens)
        for layer in self.encoder:
            states = layer(states, Padded(tokens.shape, visible))
        states = self.encoder_norm(states)
        attentions = (layer.get_submodule("source_attention") for layer in self.decoder)
        projected = (a.get_submodule("keys_and_values")(states) for a in attentions)
        return [from_rows(rows, tokens.shape) for rows in projected]

    def _decoded(
        self, tokens: Tensor, own: Tensor, encoded: list[Tensor], of_source: Tensor
    ) -> Tensor:
        """`own` and `of_source` say which places are visible, were it not for their order."""
        states, earlier = self._embedded(tokens), Padded(tokens.shape, own.tril())
        for layer, source in zip(self.decoder, encoded, strict=True):
            states = layer(states, earlier, Padded(tokens.shape, of_source, source))
        return from_rows(self.decoder_norm(states), tokens.shape)

    def cache_for(self, memory: Memory) -> PrefixCache:
        """An empty cache for the translations of these sentences."""
        shape = _SLOTS_PER_SOURCE_TOKEN * memory.real.numel(), 2 * self.dimension
        return PrefixCache([self.vectors.new_empty(shape) for _ in self.decoder])

    def step(
        self, tokens: Tensor, memory: Memory, cache: PrefixCache, prefixes: Prefixes
    ) -> tuple[Tensor, Prefixes]:
        """Read one token for each prefix, [n]. Returns the next one's logits, and the prefixes."""
        sentence_ids, past = prefixes
        places, (slots, new) = (past != NO_SLOT).sum(1), cache.extend(past)
        sources = [table.flatten(0, 1) for table in memory.keys_and_values]
        length = memory.real.shape[1]
        in_source = sentence_ids[:, None] * length + torch.arange(length, device=tokens.device)
        in_source.masked_fill_(~memory.real.index_select(0, sentence_ids), NO_SLOT)
        own = Slots(slots, self.heads, cache.tables[0])
        of_source = Slots(in_source, self.heads, sources[0])
        states = self._embedded(tokens)
        for layer, table, source in zip(self.decoder, cache.tables, sources, strict=True):
            states = layer(
                states, Listed(own, table, table[new], places), Listed(of_source, source)
            )
        return self.logits(self.decoder_norm(states))[: len(tokens)], Prefixes(sentence_ids, slots)

    def logits(self, states: Tensor, is_reversed: bool = False) -> Tensor:
        """[..., d] -> [..., outputs]. From target to source, every token is an output."""
        if is_reversed:
            return linear(states, self.vectors)
        return linear(states, self.vectors[: len(self.output_bias)], self.output_bias)

    def _embedded(self, tokens: Tensor) -> Tensor:
        vectors = functional.embedding(tokens, self.vectors) * self.dimension**0.5
        return self.dropout(as_rows(vectors))
