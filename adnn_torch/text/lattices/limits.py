"""How large and how dense a lattice may be. Both are checked before any rule is looked for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from adnn_torch._core import MAX_LATTICE_ARCS, MAX_SENTENCE_LENGTH
from adnn_torch.base.errors import InputError
from adnn_torch.text.lattices.lattice import Lattice, lattice_of

MAX_PLACEMENTS = 10_000_000
_REACH = 10  # words on either side: half of the default span of a rule
_LONGEST_PHRASE = 5
_SMALL = 100  # arcs, which cannot have many placements
_PLACEMENTS_PER_WORD = 500  # that take about the memory of one word of text


class LatticeTooLarge(InputError):
    """A sound lattice that is over a limit."""

    def __init__(self, count: float, what: str, limit: int) -> None:
        super().__init__(
            f"a lattice with {count:,.0f} {what}, and the limit is {limit:,}; prune it, or split "
            "it into shorter utterances."
        )

    def __reduce__(self) -> tuple[object, ...]:
        return InputError, self.args


def require_size(last_node: int, arcs: int, note: str = "") -> None:
    """Refuse too many nodes or `arcs`. The `note` says how those were counted."""
    if last_node > MAX_SENTENCE_LENGTH:
        raise LatticeTooLarge(last_node, f"nodes{note}", MAX_SENTENCE_LENGTH)
    if arcs > MAX_LATTICE_ARCS:
        raise LatticeTooLarge(arcs, f"arcs{note}", MAX_LATTICE_ARCS)


def require_sparse(lattice: Lattice) -> None:
    """Refuse a lattice that could take minutes and gigabytes, as a small but dense one can."""
    if len(lattice.words) > _SMALL and (count := placements(lattice)) > MAX_PLACEMENTS:
        raise LatticeTooLarge(count, "places where a rule's words could stand", MAX_PLACEMENTS)


def size_of(words: Sequence[str]) -> int:
    """What a line counts towards a batch: its words, or a lattice's arcs, and more if dense."""
    if (lattice := lattice_of(words)) is None:
        return len(words)
    arcs = len(lattice.words)
    return arcs if arcs <= _SMALL else max(arcs, int(placements(lattice)) // _PLACEMENTS_PER_WORD)


def placements(lattice: Lattice) -> float:
    """The ways to pick five arcs in a row, or an arc and another within ten words on each side."""
    (begins, ends), nodes = lattice.nodes.T, lattice.last_node + 1
    paths: np.ndarray = np.ones(nodes)  # of so many arcs, that end at each node
    for _ in range(_LONGEST_PHRASE):
        paths = np.bincount(ends, paths[begins], nodes)

    distances = np.where(np.eye(nodes), 0, nodes + _REACH).astype(np.int16)
    for begin, end in reversed(lattice.nodes.tolist()):
        np.minimum(distances[begin], distances[end] + 1, out=distances[begin])
    near = (distances < _REACH).astype(np.float32)
    before = np.bincount(ends, minlength=nodes) @ near
    after = near @ np.bincount(begins, minlength=nodes)
    return float(paths.sum() + before[begins] @ after[ends])
