"""The stage that aligns the bitext."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adnn_torch.base.files import write_arrays
from adnn_torch.corpus.aligner import (
    AlignmentSettings,
    Direction,
    align,
    directions,
    sample,
    symmetrised,
)
from adnn_torch.corpus.bitext import Bitext
from adnn_torch.training.cache import Stage, Work
from adnn_torch.training.cluster import Cluster


@dataclass(frozen=True, eq=False)
class Alignment(Stage):
    """Writes the two arrays of a `Ragged` that has each pair's links."""

    bitext: Bitext
    settings: AlignmentSettings

    def build(self, work: Work) -> None:
        address, threads = work.cache.cluster, work.cache.threads
        if address:
            with Cluster(address, (self.settings, threads)) as cluster:
                links = symmetrised(self.bitext, *cluster.map(_sample, directions(self.bitext)))
        else:
            links = align(self.bitext, self.settings, threads)
        write_arrays(work.output, vars(links))


def _sample(state: tuple[AlignmentSettings, int], direction: Direction) -> np.ndarray:
    return sample([direction], *state)[0]
