"""The searches of a tuning loop as a cluster's tasks, with the same lists as one machine finds.

The tables' rules are scored here, so no network rounds differently for seeing only a part. The
parts are sent once, and after that each search sends only their scores.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from adnn_torch.base.devices import using_threads
from adnn_torch.features.words.feature import WordFeature
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.search.kbest import KBest, Scores
from adnn_torch.search.model import LinearModel, Model
from adnn_torch.search.parts import Part, joined, parts_of
from adnn_torch.training.cluster import Cluster

_WORDS_PER_TASK = 1500


class _Shared(NamedTuple):
    first_pass: FirstPass[Model]  # without its model
    word_features: dict[str, WordFeature]  # tuning changes only their weights
    tables: list[list[RuleTable]]  # the parts of each


class _Job(NamedTuple):
    table: int
    part: int
    scores: Scores
    dense_weights: dict[str, float]
    word_weights: dict[str, float]
    k: int
    distinct: bool


@contextmanager
def spread(
    first_pass: FirstPass, tables: Sequence[RuleTable], address: str | None
) -> Iterator[FirstPass]:
    """A first pass with the same model, which searches `tables` on the cluster, if there is one."""
    if not address:
        yield first_pass
        return
    parts = {table: list(parts_of(table, _WORDS_PER_TASK)) for table in tables}
    general: FirstPass[Model] = first_pass
    shared = _Shared(
        replace(general, model=LinearModel({})),
        {name: feature for name, feature, _ in first_pass.model.word_blocks()},
        # Copies, as a table that has been searched holds a C++ object, which cannot be sent.
        [[replace(part.table) for part in own] for own in parts.values()],
    )
    gpu = bool(shared.word_features) and first_pass.model.device.type == "cuda"
    with Cluster(address, shared, gpu) as cluster:
        yield _SpreadFirstPass(**vars(first_pass), cluster=cluster, parts=parts)


@dataclass(eq=False, kw_only=True)
class _SpreadFirstPass(FirstPass):
    cluster: Cluster[_Shared]
    parts: dict[RuleTable, list[Part]]

    def search(self, table: RuleTable, k: int = 1, distinct: bool = False) -> KBest:
        # Deferred features score what the search has found, and their networks stay here.
        if table not in self.parts or self.model.deferred_blocks():
            return super().search(table, k, distinct)
        model, parts, number = self.model, self.parts[table], list(self.parts).index(table)
        scores = model.scores(table)
        weights = model.dense_weights, {n: weight.item() for n, _, weight in model.word_blocks()}
        jobs = (
            _Job(number, place, part.share_of(scores), *weights, k, distinct)
            for place, part in enumerate(parts)
        )
        found = zip(parts, self.cluster.map(_search, jobs), strict=True)
        return joined([part.renumbered(lists) for part, lists in found])


class _Scored(AdditiveModel):
    """A model whose rules have been scored already."""

    def __init__(self, job: _Job, word_features: dict[str, WordFeature]) -> None:
        super().__init__(job.dense_weights)
        self._scores = job.scores
        for name, feature in word_features.items():
            self.to(feature.target_vectors.device).add(name, feature, {})
            self.weights[name].data.fill_(job.word_weights[name])

    def scores(self, table: RuleTable, without: Container[str] = ()) -> Scores:
        return self._scores


def _search(shared: _Shared, job: _Job) -> KBest:
    first_pass = replace(shared.first_pass, model=_Scored(job, shared.word_features))
    with using_threads(first_pass.threads):
        found = first_pass.search(shared.tables[job.table][job.part], job.k, job.distinct)
    return replace(found, table=None)  # type: ignore[arg-type]  # it need not travel back
