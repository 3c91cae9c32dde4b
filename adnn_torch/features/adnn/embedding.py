"""The word-embedding features h'(r) of Liu et al., section 3.3."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch.base.devices import block_size
from adnn_torch.base.errors import InputError
from adnn_torch.base.ragged import Ragged, compact, offsets_of
from adnn_torch.features.base import RuleFeature, Sizes, TrainingData
from adnn_torch.features.batch import RuleBatch, capped
from adnn_torch.grammar.table import RuleTable
from adnn_torch.nn.sparse_input import SparseRows
from adnn_torch.text.vocabulary import NULL, UNKNOWN, X1, X2

NONTERMINAL_VALUE = 0.1

_RULES_PER_BLOCK = 1 << 15  # few enough for their activations to stay in the cache


class RuleEmbedding(RuleFeature):
    """The vectors of a rule's source symbols, then of its target symbols, each side padded with
    NULL: K' = 30 x (5 + 12) = 510 values. Words rarer than the first `vocabulary` share a vector.
    """

    refitted_per_fold = False
    worth_keeping = False  # a lookup is as fast as reading stored values

    def __init__(
        self,
        sizes: Sizes,
        dimension: int = 30,
        vocabulary: int = 30_000,
        scale: float | None = None,
        trainable: bool = False,
        pooled: bool = False,
    ) -> None:
        """With a `scale`, the vectors are centred and given that standard deviation.

        `pooled` appends the sum of each side's vectors. A network can express nothing more with
        them, but what it learns of a word at one position then holds at the others.
        """
        super().__init__()
        self.sizes, self.dimension, self.scale, self.pooled = sizes, dimension, scale, pooled
        self.width = dimension * (sizes.source_symbols + sizes.target_symbols + 2 * pooled)
        self.source = nn.Embedding(min(sizes.source_words, vocabulary), dimension, NULL)
        self.target = nn.Embedding(min(sizes.target_words, vocabulary), dimension, NULL)
        self.requires_grad_(trainable)

    def fit(self, data: TrainingData) -> None:
        for side, embedding in ("source", self.source), ("target", self.target):
            vectors = data.word_vectors(side)[: embedding.num_embeddings].clone()
            if vectors.shape[1] != self.dimension:
                raise InputError(
                    f"the {side} vectors have {vectors.shape[1]} dimensions; set "
                    f"embedding.dimension={vectors.shape[1]}."
                )
            if self.scale is not None:
                vectors -= vectors[UNKNOWN:].mean(0)
                vectors *= self.scale / vectors[UNKNOWN:].std().clamp(min=1e-12)
            vectors[NULL], vectors[[X1, X2]] = 0, NONTERMINAL_VALUE
            embedding.weight.data.copy_(vectors)

    def forward(self, rules: RuleBatch) -> Tensor:
        source = self.source(capped(rules.source, self.source.num_embeddings))
        target = self.target(capped(rules.target, self.target.num_embeddings))
        sums = [side.sum(1, keepdim=True) for side in (source, target) if self.pooled]
        return torch.cat([source, target, *sums], 1).flatten(1)

    def score_table(self, table: RuleTable, weights: Tensor) -> Tensor:
        return torch.cat([weights.new_empty(0, 1), *self.project(table, weights[None])])[:, 0]

    def times_matrix(self, rules: RuleBatch, matrix: Tensor) -> Tensor:
        """M h'(r) as `project` finds it, from the products of only this batch's words."""
        embeddings = self.source, self.target
        if rules not in _symbols:
            sides = _unpadded(rules.source_array), rules.target_rows
            widths = self.sizes.source_symbols, self.sizes.target_symbols
            _symbols[rules] = list(map(PlacedWords, sides, embeddings, widths))
        source, target = map(PlacedWords.times, _symbols[rules], embeddings, self._columns(matrix))
        return source + target

    def project(self, table: RuleTable, matrix: Tensor) -> Iterator[Tensor]:
        """M h'(r) for every rule, in blocks of [rules, u], without forming h'.

        M h' is a sum over a rule's symbols of (that position's columns of M) x (the word's vector).
        Those products are tabulated per word and position, and source sides are summed once each.
        """
        rules, (source, target) = table.rules, self._columns(matrix)
        patterns = _unpadded(rules.patterns)
        sources = _sum_rows(torch.tensordot(self.source.weight, source, 1), patterns)
        products = torch.tensordot(self.target.weight, target, 1)
        size = block_size(_RULES_PER_BLOCK, matrix.device)
        for start in range(0, len(rules), size):
            block = slice(start, start + size)
            pattern_ids = torch.as_tensor(rules.pattern_ids[block], device=matrix.device)
            targets = _sum_rows(products, rules.targets.take(block).clipped(table.target_width))
            yield targets.add_(sources.index_select(0, pattern_ids))

    def _columns(self, matrix: Tensor) -> tuple[Tensor, Tensor]:
        """M's columns for each side, as [dimension, positions, u], with the pooled ones added."""
        columns = matrix.view(len(matrix), -1, self.dimension).permute(2, 1, 0)
        width = self.sizes.source_symbols
        source, target = columns[:, :width], columns[:, width : width + self.sizes.target_symbols]
        if self.pooled:
            return source + columns[:, -2:-1], target + columns[:, -1:]
        return source, target


# Per batch, since a line search evaluates one several times.
_symbols: WeakKeyDictionary[RuleBatch, list[PlacedWords]] = WeakKeyDictionary()


def _unpadded(patterns: np.ndarray) -> Ragged:
    real = patterns != NULL
    return Ragged(patterns[real], offsets_of(real.sum(1)))


def _sum_rows(products: Tensor, rows: Ragged) -> Tensor:
    """Sums `products`, [words, positions, u], over the symbols of each row."""
    words, positions, units = products.shape
    slots = rows.columns
    slots += np.where(rows.values < words, rows.values, UNKNOWN) * positions
    indices, offsets = (torch.as_tensor(a, device=products.device) for a in (slots, rows.offsets))
    return functional.embedding_bag(
        indices, products.view(-1, units), offsets, mode="sum", include_last_offset=True
    )


class PlacedWords:
    """One side of some rules as a sparse matrix, so that M h' costs only what their words do.

    It has the distinct words of `rows`, and which of them stands at each of a row's `positions`.
    """

    def __init__(self, rows: Ragged, embedding: nn.Embedding, positions: int) -> None:
        known = np.where(rows.values < embedding.num_embeddings, rows.values, UNKNOWN)
        words, places = compact(known)
        ones, slots = np.ones(len(places), np.float32), places * positions + rows.columns
        matrix = csr_array((ones, slots, rows.offsets), (len(rows), len(words) * positions))
        self.words = torch.as_tensor(words, device=embedding.weight.device)
        self.slots = SparseRows(matrix, embedding.weight.device)

    def times(self, embedding: nn.Embedding, columns: Tensor) -> Tensor:
        """[rows, u]: sums each word's vector times its place in `columns`, [d, places, u]."""
        products = torch.tensordot(embedding(self.words), columns, 1)  # [words, positions, u]
        return _SumOverSlots.apply(products.flatten(0, 1), self)

    @cached_property
    def transposed(self) -> SparseRows:
        """[words x positions, rows]"""
        return SparseRows(self.slots.matrix.T.tocsr(), self.slots.device)


class _SumOverSlots(torch.autograd.Function):
    """A sparse product. torch's own backward pass would sort the slots again at every call."""

    @staticmethod
    def forward(context: Any, products: Tensor, placed: PlacedWords) -> Tensor:
        context.placed = placed
        return placed.slots.times(products)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.placed.transposed.times(gradient.contiguous()), None
