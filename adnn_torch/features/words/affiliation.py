"""The source word to which each target word belongs (Devlin et al. 2014, sections 2 and 3.2).

A word with links is affiliated with the middle one, rounding down. A word without takes the
affiliation of the word after it, and if there is none, the last source word. The paper takes that
of the nearest aligned word on either side, for which a search needs more states.
`csrc/words/affiliation.h` applies this definition to rules.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.grammar.table import UNLINKED
from adnn_torch.text.vocabulary import NULL, X1


def middle_links(linked: Tensor) -> Tensor:
    """[...]: the index of the middle true value in each row of [..., source], or UNLINKED."""
    so_far = linked.cumsum(-1)  # [..., source]
    total = so_far[..., -1]
    return (2 * so_far < total[..., None]).sum(-1).where(total > 0, UNLINKED)


def affiliations(alignment: Tensor, source_lengths: Tensor) -> Tensor:
    """[n, target + 1] source positions, from links of [n, source, target]. </s> has no link."""
    own = functional.pad(middle_links(alignment.mT), (0, 1))  # [n, target + 1]
    own[:, -1] = source_lengths - 1
    places = torch.arange(own.shape[1], device=own.device)
    linked_places = places.where(own != UNLINKED, own.shape[1])
    next_linked = linked_places.flip(1).cummin(1).values.flip(1)
    return own.gather(1, next_linked)


GAP = X1  # in a history, a word that is not yet known


class Events(NamedTuple):
    """The w words of some translations in order, each with the context in which it is scored.

    Id 0 is </s> as a word, and <s> in a history.
    """

    translations: Tensor  # [w]: the translation that each word is in
    sentences: Tensor  # [w]: its source sentence
    words: Tensor  # [w]
    histories: Tensor  # [w, history]: the nearest word first
    positions: Tensor  # [w]: of the affiliated source word
    origins: Tensor  # [w]: 1 + the position of the word before, or 0 at the start

    @classmethod
    def of(cls, hypotheses: HypothesisBatch, words: Tensor, history: int) -> Events:
        """The events of `words`, which are the batch's own, perhaps with some made unknown."""
        owners, longest = hypotheses.sentence_ids, words.shape[1]
        lengths = (hypotheses.sentences != NULL).sum(1)[owners]  # [n]
        positions = affiliations(hypotheses.alignment, lengths)  # [n, longest + 1]
        origins = functional.pad(positions[:, :-1] + 1, (1, 0))
        padded = functional.pad(words, (history, 1))
        ngrams = padded.unfold(1, history + 1, 1).flip(2)  # [n, longest + 1, 1 + history]
        real = torch.arange(longest + 1, device=words.device) <= (words != NULL).sum(1)[:, None]
        rows, ngrams = real.nonzero()[:, 0], ngrams[real]
        return cls(rows, owners[rows], ngrams[:, 0], ngrams[:, 1:], positions[real], origins[real])

    def rounded_up(self, step: int) -> Events:
        """Repeat the first events at the end, to make their number a multiple of `step`."""
        count = len(self.words)
        rows = torch.arange(count + -count % step, device=self.words.device) % count
        return Events(*(column.index_select(0, rows) for column in self))

    def with_gaps(self, share: float) -> Events:
        """Cut this share of the histories short, to any length alike."""
        (count, history), device = self.histories.shape, self.words.device
        lengths = (torch.rand(count, 1, device=device) * history / share).long()  # most are longer
        known = torch.arange(history, device=device) < lengths
        return self._replace(histories=self.histories.where(known, GAP))

    def pick(self, table: Tensor, columns: Tensor) -> Tensor:
        """[w, ...]: `table[self.sentences, columns]`, with a faster gradient."""
        return table.flatten(0, 1).index_select(0, self.sentences * table.shape[1] + columns)
