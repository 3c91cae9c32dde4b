"""A word feature as tables, from which C++ scores a word without any matrix product.

This is the pre-computed hidden layer of Devlin et al. (2014), section 2.4. The target side is
computed once for a model, and the source side once for each sentence.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adnn_torch import _core
from adnn_torch.errors import InputError
from adnn_torch.features.batch import known_only
from adnn_torch.features.words.feature import WordFeature
from adnn_torch.grammar.table import RuleTable
from adnn_torch.progress import track
from adnn_torch.ragged import row_ids


@dataclass(eq=False)
class _Exported:
    """The tables of a feature whose tensors had these `versions`. Rows are padded for C++."""

    versions: list[tuple[int, int]]
    history: np.ndarray  # [history * capped ids, units]: what each word adds from each place
    output: np.ndarray  # [capped ids, units]
    biases: np.ndarray  # [ids]
    sources: WeakKeyDictionary[RuleTable, np.ndarray] = field(default_factory=WeakKeyDictionary)


# Kept apart from the modules, so that it is neither saved nor sent to a cluster.
_exported: WeakKeyDictionary[WordFeature, _Exported] = WeakKeyDictionary()


def word_tables(feature: WordFeature, table: RuleTable) -> _core.WordTables:
    """The feature as C++ applies it to the sentences and rules of `table`."""
    exported, sources = _export(feature, table), source_rows(feature, table)
    if lattices := table.lattices:  # C++ knows their arcs, and only their best paths are encoded
        sources = sources[table.sentences.offsets[row_ids(lattices.offsets)] + lattices.positions]
    arrays = exported.history, exported.output, exported.biases, sources
    return _core.WordTables(table.core, table.rules.links, *arrays)


@torch.no_grad()
def source_rows(feature: WordFeature, table: RuleTable) -> np.ndarray:
    """[the table's source words, units]

    Each sentence is encoded alone, so that no rounding depends on what else is in the batch.
    """
    exported, device = _export(feature, table), feature.target_vectors.device
    if table not in exported.sources:
        ids = known_only(table.sentences.values, table.source_vocabulary)
        sentences = (
            torch.as_tensor(ids, device=device).long().split(table.sentences.lengths.tolist())
        )
        rows = [feature.encoded(s[None])[0] for s in track(sentences, "encoding") if len(s)]
        nothing = torch.zeros(0, feature.hidden, device=device)
        exported.sources[table] = _padded(feature, torch.cat([nothing, *rows]))
    return exported.sources[table]


@torch.no_grad()
def _export(feature: WordFeature, table: RuleTable) -> _Exported:
    tensors = *feature.parameters(), *feature.buffers()
    versions = [(id(tensor), 0 if tensor.is_inference() else tensor._version) for tensor in tensors]
    if (known := _exported.get(feature)) and known.versions == versions:
        return known
    vectors = feature.target_vectors  # [capped ids, dimension]
    by_place = feature.from_history.weight.chunk(feature.history, 1)  # each [hidden, dimension]
    ids = torch.arange(table.target_vocabulary.known, device=vectors.device)
    _exported[feature] = exported = _Exported(
        versions,
        _padded(feature, torch.cat([vectors @ matrix.T for matrix in by_place])),
        _padded(feature, vectors @ feature.to_output.weight),
        _finite(feature, feature.biases(ids)),
    )
    return exported


def _padded(feature: WordFeature, rows: Tensor) -> np.ndarray:
    return _finite(feature, functional.pad(rows, (0, -feature.hidden % _core.WORD_LANES)))


def _finite(feature: WordFeature, values: Tensor) -> np.ndarray:
    if not values.sum().isfinite():
        raise InputError(f"{type(feature).__name__} has values that are NaN or infinite; mend it.")
    return values.float().cpu().numpy()
