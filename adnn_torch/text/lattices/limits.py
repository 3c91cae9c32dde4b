"""How large and how dense a lattice may be. Both are checked before any rule is looked for."""

from __future__ import annotations

import numpy as np

from adnn_torch._core import MAX_LATTICE_ARCS, MAX_SENTENCE_LENGTH
from adnn_torch.base.errors import InputError
from adnn_torch.text.lattices.lattice import Lattice

MAX_PLACEMENTS = 10_000_000
_REACH = 10  # words on either side: half of the default span of a rule
_LONGEST_PHRASE = 5
_SMALL = 100  # arcs, which cannot have many placements
_PLACEMENTS_PER_WORD = 500  # that take about the memory of one word of text


class TooLarge(InputError):
    """A sound line or lattice that is over a limit."""


def require_size(last_node: int, arcs: int, note: str = "") -> None:
    """Refuse too many nodes or `arcs`. The `note` says how those were counted."""
    if last_node > MAX_SENTENCE_LENGTH:
        raise _too_large(last_node, f"nodes{note}", MAX_SENTENCE_LENGTH)
    if arcs > MAX_LATTICE_ARCS:
        raise _too_large(arcs, f"arcs{note}", MAX_LATTICE_ARCS)


def require_sparse(lattice: Lattice) -> None:
    """Refuse a lattice that could take minutes and gigabytes, as a small but dense one can."""
    if len(lattice.words) > _SMALL and (count := placements(lattice)) > MAX_PLACEMENTS:
        raise _too_large(count, "places where a rule's words could stand", MAX_PLACEMENTS)


def _too_large(count: float, what: str, limit: int) -> TooLarge:
    return TooLarge(
        f"a lattice with {count:,.0f} {what}, and the limit is {limit:,}; prune it, or split it "
        "into shorter utterances."
    )


def size_in_words(lattice: Lattice) -> int:
    """How many words of text take as much memory: one for each arc, and more if it is dense."""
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
