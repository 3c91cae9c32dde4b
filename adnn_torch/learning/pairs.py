"""Learned pairs as plain data, which is all that a model folder keeps of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adnn_torch.base.ragged import Ragged


@dataclass(frozen=True, eq=False)
class Pairs:
    """Some pairs in the order of their learning. Word ids continue the model's own."""

    texts: list[tuple[str, str]]  # each source's `key_of`, and its translation as it was taught
    source: Ragged
    target: Ragged
    links: Ragged  # a row per pair of [links, 2]
    source_lexical: np.ndarray  # for each of `source.values`: its term of ln lex(f|e)
    target_lexical: np.ndarray
    new_source_words: list[str]  # those that first occur here, in the order of their ids
    new_target_words: list[str]

    def __len__(self) -> int:
        return len(self.texts)

    @classmethod
    def concatenate(cls, parts: Sequence[Pairs]) -> Pairs:
        return cls(
            [pair for part in parts for pair in part.texts],
            Ragged.concatenate([part.source for part in parts]),
            Ragged.concatenate([part.target for part in parts]),
            Ragged.concatenate([part.links for part in parts]),
            np.concatenate([part.source_lexical for part in parts]),
            np.concatenate([part.target_lexical for part in parts]),
            [word for part in parts for word in part.new_source_words],
            [word for part in parts for word in part.new_target_words],
        )
