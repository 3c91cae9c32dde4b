"""A rule table divided by its sentences, so that the parts can be searched apart."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from adnn_torch.decoding.search import Scores
from adnn_torch.grammar.lattices import Lattices
from adnn_torch.grammar.table import RuleTable
from adnn_torch.ragged import Ragged, compact


@dataclass(frozen=True, eq=False)
class Part:
    """The `table` of some consecutive sentences, and the ids of its contents in the whole one."""

    table: RuleTable
    rules: np.ndarray
    sites: np.ndarray
    candidates: slice

    def share_of(self, scores: Scores) -> Scores:
        """Its own, from the whole table's."""
        candidates = None if scores.candidates is None else scores.candidates[self.candidates]
        return replace(scores, rules=scores.rules[self.rules], candidates=candidates)


def parts_of(table: RuleTable, size: int) -> list[Part]:
    """Each has `size` sentences, but for the last."""
    count = len(table.sentences)
    return [_part(table, first, min(first + size, count)) for first in range(0, count, size)]


def _part(table: RuleTable, first: int, stop: int) -> Part:
    rules, sites = (compact(ids)[0].astype(np.int32) for ids in table.candidates(first, stop))
    own, rows = table.restricted(rules, sites)[0], slice(first, stop)
    own = replace(
        own,
        sentences=table.sentences.take(rows),
        sites=replace(own.sites, offsets=own.sites.offsets[first : stop + 1]),
        terms=table.terms[rows],
        lattices=table.lattices and _some_lattices(table.lattices, first, stop),
    )
    candidates = table.candidate_offsets[table.sites.offsets[[first, stop]]]
    return Part(own, rules, sites, slice(*candidates))


def _some_lattices(lattices: Lattices, first: int, stop: int) -> Lattices:
    offsets, paths = (
        lattices.offsets[first : stop + 1],
        lattices.best_paths.take(slice(first, stop)),
    )
    arcs = slice(offsets[0], offsets[-1])
    return Lattices(
        lattices.words[first:stop],
        offsets - arcs.start,
        lattices.nodes[arcs],
        {name: values[arcs] for name, values in lattices.scores.items()},
        lattices.positions[arcs],
        Ragged(paths.values - arcs.start, paths.offsets),
    )
