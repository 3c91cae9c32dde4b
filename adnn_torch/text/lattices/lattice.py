"""A lattice in the model's words, and its best path, which stands for it where text is needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adnn_torch.base.files import digest

LATTICE = "lattice"  # the feature that sums the arcs' scores along a path


class Arc(NamedTuple):
    """A `word` from the node `begin` to the node `end`, with its `scores` by feature."""

    begin: int
    end: int
    word: str
    scores: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Lattice:
    """Arcs as parallel arrays, sorted by the node that they leave.

    Every arc leads to a higher node, and lies on a path from node 0 to the last.
    """

    words: list[str]
    nodes: np.ndarray  # [arcs, 2]
    scores: dict[str, np.ndarray]  # by feature, each [arcs]

    @classmethod
    def of(cls, arcs: Sequence[Arc]) -> Lattice:
        """A feature that an arc lacks is zero there."""
        names = dict.fromkeys(name for arc in arcs for name in arc.scores)
        return cls(
            [arc.word for arc in arcs],
            np.array([arc[:2] for arc in arcs], np.int16).reshape(-1, 2),
            {n: np.array([arc.scores.get(n, 0) for arc in arcs], np.float32) for n in names},
        )

    @classmethod
    def of_sentence(cls, words: Sequence[str]) -> Lattice:
        """The lattice with this one path, and no scores."""
        return cls.of([Arc(node, node + 1, word, {}) for node, word in enumerate(words)])

    @property
    def last_node(self) -> int:
        return int(self.nodes.max(initial=0))

    @property
    def digest(self) -> str:
        """A hash of all that it says."""
        return digest(self.words, self.nodes, list(self.scores), *self.scores.values())

    def score(self, name: str) -> np.ndarray:
        """[arcs]: the values of one feature, which are zero if no arc has it."""
        return self.scores.get(name, np.zeros(len(self.words), np.float32))

    @cached_property
    def best_path(self) -> list[int]:
        """The arcs of the path with the highest `LATTICE` score. Earlier arcs win ties."""
        path, node, last = [], 0, self.last_node
        while node < last:
            path.append(self._best_exits[node])
            node = int(self.nodes[path[-1], 1])
        return path

    @property
    def best_words(self) -> list[str]:
        """The words along `best_path`."""
        return [self.words[arc] for arc in self.best_path]

    @cached_property
    def positions(self) -> np.ndarray:
        """[arcs]: the place in the best path of each arc, or of the word that it competes with.

        An arc off that path lies on a detour. The detour's words are spread evenly over the words
        that it bypasses.
        """
        arcs = self.nodes.tolist()
        # For each node, the place where its detour forks or joins, and the words from there.
        forks = {arcs[arc][0]: (place, 0) for place, arc in enumerate(self.best_path)}
        joins = forks | {self.last_node: (len(forks), 0)}
        for begin, end in arcs:
            forks.setdefault(end, (forks[begin][0], forks[begin][1] + 1))
        for node in reversed(range(self.last_node)):
            place, words = joins[arcs[self._best_exits[node]][1]]
            joins.setdefault(node, (place, words + 1))

        def position(begin: int, end: int) -> int:
            (fork, before), (join, after) = forks[begin], joins[end]
            return fork + int((join - fork) * (before + 0.5) / (before + 1 + after))

        return np.array([position(*arc) for arc in arcs], np.int16)

    @cached_property
    def _best_exits(self) -> dict[int, int]:
        """For each node, the arc that begins its best path to the end (Viterbi's algorithm)."""
        exits, totals = {}, {self.last_node: 0.0}
        arcs = enumerate(zip(self.nodes.tolist(), self.score(LATTICE).tolist(), strict=True))
        for arc, ((begin, end), score) in reversed(list(arcs)):
            if score + totals[end] >= totals.get(begin, -np.inf):
                exits[begin], totals[begin] = arc, score + totals[end]
        return exits
