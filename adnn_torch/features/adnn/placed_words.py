"""One side of some rules as a sparse matrix, so that M h' costs only what their words do."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from adnn_torch.base.ragged import Ragged, compact
from adnn_torch.nn.sparse_input import SparseRows
from adnn_torch.text.vocabulary import UNKNOWN


class PlacedWords:
    """The distinct words of `rows`, and which of them stands at each of a row's `positions`."""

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
    """torch's own backward pass would sort the slots again at every call."""

    @staticmethod
    def forward(context: Any, products: Tensor, placed: PlacedWords) -> Tensor:
        context.placed = placed
        return placed.slots.times(products)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.placed.transposed.times(gradient.contiguous()), None
