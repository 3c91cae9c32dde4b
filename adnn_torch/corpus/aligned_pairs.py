"""Sentence pairs and their links as three arrays, for making examples of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged, ranges
from adnn_torch.corpus.bitext import Bitext


class AlignedPairs(NamedTuple):
    """A row for each pair."""

    source: Ragged
    target: Ragged
    links: Ragged  # [links, 2]: source position and target position

    @classmethod
    def of(cls, bitext: Bitext, alignment: Ragged) -> AlignedPairs:
        return cls(bitext.source.sentences, bitext.target.sentences, alignment)

    @property
    def size(self) -> int:
        """The words of both sides, and their sentences' ends."""
        return len(self.source.values) + len(self.target.values) + 2 * len(self.source)

    def spelled(self, source: Ragged, target: Ragged) -> AlignedPairs:
        """With each word replaced by its row of these tables. All its tokens get its links."""
        sides, firsts, counts = [], [], []
        for side, table, linked in zip(self[:2], (source, target), self.flat_links(), strict=True):
            tokens = table.take(side.values)
            sides.append(Ragged(tokens.values, tokens.offsets[side.offsets]))
            firsts.append(tokens.offsets[linked] - sides[-1].offsets[self.links.rows])
            counts.append(tokens.lengths[linked])
        cells = Ragged(*ranges(0 * counts[0], counts[0] * counts[1]))  # a row for each link
        within = np.divmod(cells.values, counts[1][cells.rows])
        links = np.stack(firsts, 1)[cells.rows] + np.stack(within, 1)
        return AlignedPairs(sides[0], sides[1], Ragged(links, cells.offsets[self.links.offsets]))

    def take(self, rows: np.ndarray | slice) -> AlignedPairs:
        return AlignedPairs(*(side.take(rows) for side in self))

    def reversed(self) -> AlignedPairs:
        """The pairs from target to source."""
        links = Ragged(self.links.values[:, ::-1], self.links.offsets)
        return AlignedPairs(self.target, self.source, links)

    @classmethod
    def concatenate(cls, parts: list[AlignedPairs]) -> AlignedPairs:
        return cls(*map(Ragged.concatenate, zip(*parts, strict=True)))

    def flat_links(self) -> tuple[np.ndarray, np.ndarray]:
        """Each link's index in the `values` of the source, and of the target."""
        rows, links = self.links.rows, self.links.values
        return self.source.offsets[rows] + links[:, 0], self.target.offsets[rows] + links[:, 1]
