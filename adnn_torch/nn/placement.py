"""Which source word the next target word belongs to: a small model of word order."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

_RANK = 32
_FARTHEST = 8  # longer jumps count as this long


class Placement(nn.Module):
    """A source word's score is `fitness` of its hidden layer, plus that of the jump to it."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.fitness = nn.Parameter(torch.zeros(hidden))
        self.start = nn.Parameter(torch.zeros(_RANK))
        self.leaving = nn.Linear(hidden, _RANK)
        self.arriving = nn.Linear(hidden, _RANK)
        self.distances = nn.Linear(hidden, 2 * _FARTHEST + 1)

    def jumps(self, rows: Tensor) -> Tensor:
        """[m, 1 + length, length]: from the start or a word, to a word.

        `rows` is [m, length, hidden]. The word that is left has a preference for each distance, and
        the two words are matched as in attention.
        """
        sentences, length, _ = rows.shape
        start = self.start.expand(sentences, 1, -1)
        leaving = torch.cat([start, self.leaving(rows)], 1)  # [m, 1 + length, rank]
        matches = leaving @ self.arriving(rows).mT / _RANK**0.5
        places = torch.arange(length, device=rows.device)
        distances = (places - places[:, None]).clamp(-_FARTHEST, _FARTHEST) + _FARTHEST
        by_distance = self.distances(rows).gather(2, distances.expand(sentences, -1, -1))
        return matches + functional.pad(by_distance, (0, 0, 1, 0))
