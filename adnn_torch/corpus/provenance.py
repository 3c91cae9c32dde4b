"""Where the training pairs came from, when that is several files."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

MOST_ORIGINS = 16  # each has a feature, and a small tuning set cannot weight many


@dataclass(frozen=True, eq=False)
class Provenance:
    """An *origin* is one of the user's files, or all that one pattern matches."""

    origins: np.ndarray  # [pairs], in uint8
    weights: np.ndarray  # [origins]: how many times a pair of each counts; the least is 1
    is_entry: np.ndarray  # [pairs]: whether it is from a word list, and so is no sentence

    def take(self, rows: np.ndarray) -> Provenance:
        """The provenance of the pairs at `rows`."""
        return replace(self, origins=self.origins[rows], is_entry=self.is_entry[rows])

    def extended(self, origin: int, pairs: int) -> Provenance:
        """With so many more sentence pairs, all of one `origin`."""
        origins = np.pad(self.origins, (0, pairs), constant_values=origin)
        return replace(self, origins=origins, is_entry=np.pad(self.is_entry, (0, pairs)))
