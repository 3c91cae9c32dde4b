"""The lattices of a batch, as flat arrays.

Rules are found with each arc as one token of its line. `RuleTable.on_lattices` then puts the best
paths in the place of those tokens, so that whatever reads a table's sentences gets sentences.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adnn_torch.base.ragged import Ragged, offsets_of
from adnn_torch.corpus.bitext import Sentence
from adnn_torch.text.lattices.lattice import Lattice
from adnn_torch.text.source import Source


@dataclass(frozen=True, eq=False)
class Lattices:
    """`text/lattices/lattice.py` describes a single one."""

    words: Sequence[Sentence]  # of each lattice's arcs
    offsets: np.ndarray  # [lattices + 1], into the arcs
    nodes: np.ndarray  # [arcs, 2]
    scores: dict[str, np.ndarray]  # by feature, each [arcs]
    positions: np.ndarray  # [arcs]: in the best path
    best_paths: Ragged  # of arcs, counted over the batch

    @classmethod
    def of(cls, sources: Sequence[Source]) -> Lattices | None:
        """None if all are plain sentences. Otherwise a plain one is a lattice with one path."""
        if not any(source.lattice for source in sources):
            return None
        lattices = [source.lattice or Lattice.of_sentence(source.words) for source in sources]
        names = dict.fromkeys(name for lattice in lattices for name in lattice.scores)
        offsets = offsets_of([len(lattice.words) for lattice in lattices])
        paths = Ragged.from_rows([lattice.best_path for lattice in lattices])
        return cls(
            [lattice.words for lattice in lattices],
            offsets,
            np.concatenate([lattice.nodes for lattice in lattices]),
            {n: np.concatenate([lattice.score(n) for lattice in lattices]) for n in names},
            np.concatenate([lattice.positions for lattice in lattices]),
            Ragged(paths.values + offsets[paths.rows], paths.offsets),
        )

    def at_sites(
        self, values: np.ndarray, site_offsets: np.ndarray, arcs: np.ndarray, fill: int
    ) -> np.ndarray:
        """[sites, width]: the `values` of the sites' `arcs`, and `fill` for their other symbols."""
        found = np.empty(arcs.shape, values.dtype)
        for line, own in enumerate(Ragged(values, self.offsets)):
            sites = slice(*site_offsets[line : line + 2])
            found[sites] = np.append(own, values.dtype.type(fill))[arcs[sites]]  # no arc is -1
        return found
