"""A word feature as tables, from which C++ scores a word without any matrix product.

This is the pre-computed hidden layer of Devlin et al. (2014), section 2.4. The target side is
computed once for a model, and the source side once for each sentence.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adnn_torch import _core
from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import track
from adnn_torch.base.ragged import offsets_of
from adnn_torch.features.batch import known_only
from adnn_torch.features.words.feature import WordFeature
from adnn_torch.grammar.table import RuleTable


class SourceSide(NamedTuple):
    """What a feature makes of a table's sentences."""

    rows: np.ndarray  # [words, units]
    jumps: np.ndarray  # each sentence's [1 + length, length], flat; empty without a placement

    def take(self, sentences: slice, lengths: np.ndarray) -> SourceSide:
        """The part for some consecutive `sentences`. `lengths` is of all the sentences."""
        ends = [sentences.start, sentences.stop]
        words, jumps = (slice(*offsets_of(n)[ends]) for n in (lengths, (1 + lengths) * lengths))
        return SourceSide(self.rows[words], self.jumps[jumps])


@dataclass(eq=False)
class _Exported:
    """The tables of a feature whose tensors had these `versions`. Rows are padded for C++."""

    versions: list[tuple[int, int, float]]
    history: np.ndarray  # [history * capped ids, units]: what each word adds from each place
    output: np.ndarray  # [capped ids, units]
    biases: np.ndarray  # [ids]
    sources: WeakKeyDictionary[RuleTable, SourceSide] = field(default_factory=WeakKeyDictionary)


# Kept apart from the modules, so that it is neither saved nor sent to a cluster.
_exported: WeakKeyDictionary[WordFeature, _Exported] = WeakKeyDictionary()


def word_tables(
    feature: WordFeature, table: RuleTable, source: SourceSide | None = None
) -> _core.WordTables:
    """The feature as C++ applies it to the sentences and rules of `table`."""
    exported, source = _export(feature, table), source or source_side(feature, table)
    return _core.WordTables(
        table.core,
        links=table.rules.links,
        positions=table.sites.positions,
        source_offsets=table.sentences.offsets,
        history=exported.history,
        output=exported.output,
        biases=exported.biases,
        sources=source.rows,
        jumps=source.jumps,
    )


@torch.no_grad()
def source_side(feature: WordFeature, table: RuleTable) -> SourceSide:
    """Encode each of the table's sentences alone, so that no rounding depends on the batch."""
    exported, device = _export(feature, table), feature.target_vectors.device
    if table not in exported.sources:
        ids = known_only(table.sentences.values, table.source_vocabulary)
        lengths = [length for length in table.sentences.lengths.tolist() if length]
        rows = [torch.zeros(0, feature.hidden, device=device)]
        jumps = [torch.zeros(0, device=device)]
        for words in track(torch.as_tensor(ids, device=device).long().split(lengths), "encoding"):
            rows.append(feature.encoded(words[None])[0])
            if feature.placement:
                jumps.append(feature.placement.jumps(rows[-1][None]).flatten())
        found = _padded(feature, torch.cat(rows)), _finite(feature, torch.cat(jumps))
        exported.sources[table] = SourceSide(*found)
    return exported.sources[table]


@torch.no_grad()
def _export(feature: WordFeature, table: RuleTable) -> _Exported:
    tensors = *feature.parameters(), *feature.buffers()
    # A fused optimiser's step is not counted in `_version`, but shows in the sum.
    versions = [(id(t), 0 if t.is_inference() else t._version, t.sum().item()) for t in tensors]
    if (known := _exported.get(feature)) and known.versions == versions:
        return known
    vectors = feature.target_vectors  # [capped ids, dimension]
    by_place = feature.from_history.weight.chunk(feature.history, 1)  # each [hidden, dimension]
    ids = torch.arange(table.target_vocabulary.fitted, device=vectors.device)
    _exported[feature] = exported = _Exported(
        versions,
        _padded(feature, torch.cat([vectors @ matrix.T for matrix in by_place])),
        _padded(feature, feature.outputs(ids[: len(vectors)])),
        _finite(feature, feature.biases(ids)),
    )
    return exported


def _padded(feature: WordFeature, rows: Tensor) -> np.ndarray:
    return _finite(feature, functional.pad(rows, (0, -feature.hidden % _core.WORD_LANES)))


def _finite(feature: WordFeature, values: Tensor) -> np.ndarray:
    if not values.sum().isfinite():
        raise InputError(f"{type(feature).__name__} has values that are NaN or infinite; mend it.")
    return values.float().cpu().numpy()
