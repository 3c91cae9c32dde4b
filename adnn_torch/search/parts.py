"""A rule table divided by its sentences, so that the parts can be searched apart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from adnn_torch.base.progress import track
from adnn_torch.base.ragged import Ragged, compact, joined_offsets
from adnn_torch.grammar.lattices import Lattices
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.kbest import KBest, Scores


@dataclass(frozen=True, eq=False)
class Part:
    """The `table` of some consecutive sentences, and the ids of its contents in the `whole` one."""

    table: RuleTable
    whole: RuleTable
    sentences: slice
    rules: np.ndarray
    sites: np.ndarray
    candidates: slice

    @classmethod
    def all_of(cls, table: RuleTable) -> Part:
        """The table itself, which keeps whatever has been computed for it."""
        counts = len(table.rules), len(table.sites.patterns)
        rules, sites = (np.arange(count, dtype=np.int32) for count in counts)
        return cls(table, table, slice(0, len(table.sentences)), rules, sites, slice(None))

    def share_of(self, scores: Scores) -> Scores:
        """The part's scores, given the whole table's."""
        candidates = None if scores.candidates is None else scores.candidates[self.candidates]
        return replace(scores, rules=scores.rules[self.rules], candidates=candidates)

    def renumbered(self, lists: KBest) -> KBest:
        """The part's lists with the whole table's ids, ready to be `joined`."""
        uses = replace(lists.uses, values=self.rules[lists.uses.values])
        return replace(lists, table=self.whole, uses=uses, use_sites=self.sites[lists.use_sites])


def parts_of(table: RuleTable, words: int) -> Iterator[Part]:
    """At least one. Each has the sentences that begin within a stretch of so many `words`.

    A lattice has a word for each arc.
    """
    stretches = (table.lattices or table.sentences).offsets[:-1] // words
    if not stretches.any():
        yield Part.all_of(table)
        return
    firsts = np.unique(stretches, return_index=True)[1].tolist()
    for first, stop in track([*pairwise([*firsts, len(stretches)])], "first pass"):
        yield _part(table, first, stop)


def joined(lists: Sequence[KBest]) -> KBest:
    """The `renumbered` lists of all a table's parts, as one."""
    return KBest(
        lists[0].table,
        joined_offsets([found.offsets for found in lists]),
        np.concatenate([found.scores for found in lists]),
        Ragged.concatenate([found.words for found in lists]),
        np.concatenate([found.lm for found in lists]),
        np.concatenate([found.glue for found in lists]),
        Ragged.concatenate([found.uses for found in lists]),
        np.concatenate([found.use_sites for found in lists]),
        np.concatenate([found.use_spans for found in lists]),
    )


def _part(table: RuleTable, first: int, stop: int) -> Part:
    rules, sites = (compact(ids)[0].astype(np.int32) for ids in table.candidates(first, stop))
    own, rows = table.restricted(rules, sites)[0], slice(first, stop)
    own = replace(
        own,
        sentences=table.sentences.take(rows),
        sites=replace(own.sites, offsets=own.sites.offsets[first : stop + 1]),
        terms=table.terms[rows],
        given=table.given[rows],
        adaptations=table.adaptations[rows],
        lattices=table.lattices and _some_lattices(table.lattices, first, stop),
    )
    candidates = table.candidate_offsets[table.sites.offsets[[first, stop]]]
    return Part(own, table, rows, rules, sites, slice(*candidates))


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
