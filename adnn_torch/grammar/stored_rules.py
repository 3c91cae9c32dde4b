"""The rules that only the commonest words make up, extracted once and kept beside the index.

Nearly every sentence needs them, and they are the dearest to find. They change no result.
`csrc/extraction/stored_rules.h` describes the arrays.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from adnn_torch import _core
from adnn_torch.base.progress import share_done
from adnn_torch.text.vocabulary import FIRST_WORD

ARRAYS = ("patterns", "targets", "target_offsets", "links", "statistics", "settings")

_FEWEST_OCCURRENCES = 2000  # the places of a rarer word are scanned in well under a millisecond
_TOKENS_PER_RULE = 6  # so that the store is at most about a quarter of the index's size


class StoredRules:
    """`arrays` are those of `ARRAYS`, by name."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = arrays
        self.core = _core.StoredRules(**{n: arrays[n] for n in ARRAYS if n != "settings"})

    @classmethod
    def extract(
        cls, index: _core.CorpusIndex, counts: np.ndarray, settings: Mapping[str, int], threads: int
    ) -> StoredRules | None:
        """None if no word is common enough. `counts` has each source id's number of occurrences."""
        if not (common := int(np.count_nonzero(counts >= _FEWEST_OCCURRENCES))):
            return None
        limits = min(FIRST_WORD + common, len(counts)), int(counts.sum() // _TOKENS_PER_RULE)
        with share_done("storing common rules") as progress:
            found = index.rules_to_store(
                _core.ExtractionSettings(**settings), *limits, threads, progress
            )
        found["settings"] = np.array(list(settings.values()), np.int64)
        return cls({name: np.asarray(found[name]) for name in ARRAYS})

    def were_extracted_at(self, settings: Mapping[str, int]) -> bool:
        """At any other settings they are not the right rules."""
        return self.arrays["settings"].tolist() == list(settings.values())
