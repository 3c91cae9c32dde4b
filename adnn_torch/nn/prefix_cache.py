"""The keys and values that a decoder keeps of all the prefixes of a batch of sentences.

Each token that is read gets a slot, which is never written again. A prefix is only the list of its
slots, so choosing among prefixes copies no vectors.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from adnn_torch.nn.attention import NO_SLOT


class PrefixCache:
    """For each layer, a table with a row for each slot. It grows as needed."""

    def __init__(self, tables: list[Tensor]) -> None:
        """The `tables`, [room, ...], are still to be filled."""
        self.tables, self._used = tables, 0

    def extend(self, past: Tensor, count: int = 1) -> tuple[Tensor, slice]:
        """The slots of `past`, [n, places], with `count` new ones each, and where those lie."""
        new = slice(self._used, self._used + len(past) * count)
        if new.stop > len(self.tables[0]):
            for layer, table in enumerate(self.tables):
                self.tables[layer] = table.new_empty(2 * new.stop, *table.shape[1:])
                self.tables[layer][: self._used] = table[: self._used]
        self._used = new.stop
        slots = torch.arange(new.start, new.stop, device=past.device).view(-1, count)
        return torch.cat([past, slots], 1), new


class Prefixes(NamedTuple):
    """Some prefixes of a batch's translations."""

    sentence_ids: Tensor  # [n]
    slots: Tensor  # [n, places]: shorter prefixes are padded at the front with NO_SLOT

    @classmethod
    def empty(cls, sentences: int, device: torch.device) -> Prefixes:
        """One for each sentence."""
        sentence_ids = torch.arange(sentences, device=device)
        return cls(sentence_ids, sentence_ids.new_empty(sentences, 0))

    @classmethod
    def joined(cls, parts: Sequence[Prefixes]) -> Prefixes:
        """The prefixes of all the `parts`, whatever their lengths."""
        widest = max(part.slots.shape[1] for part in parts)
        padded = [
            functional.pad(slots, (widest - slots.shape[1], 0), value=NO_SLOT) for _, slots in parts
        ]
        slots = torch.cat(padded)
        unneeded = int((slots == NO_SLOT).sum(1).min())
        return cls(torch.cat([part.sentence_ids for part in parts]), slots[:, unneeded:])

    def take(self, rows: Tensor) -> Prefixes:
        return Prefixes(self.sentence_ids.index_select(0, rows), self.slots.index_select(0, rows))
