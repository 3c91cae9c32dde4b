"""The hypergraphs that the search leaves, as flat arrays, and the C++ algorithms over them.

A *node* is a source span with a language-model state, and with that of any word feature. An *arc*
is one way of reaching a node, its *head*: a rule or glue, and two children. A derivation's score is
the sum of its arcs' scores, and its probability is proportional to the exponential of that. Each
algorithm takes one array of arc scores, so the search's own can be sharpened, added to or replaced.
Minus infinity removes an arc.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from adnn_torch import _core
from adnn_torch.base.errors import require_count
from adnn_torch.base.ragged import Ragged, offsets_of, row_ids
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.kbest import MAX_K, KBest
from adnn_torch.search.ngram_posteriors import NgramPosteriors, Ngrams

LEAF = 0  # each sentence's first node: "no child", and <s> as the first child of glue
GLUE_RULE = -1
NO_WORD = -1  # pads a language-model state

DEFAULT_THRESHOLD = 1e-3


@dataclass(frozen=True, eq=False)
class Forests:
    """A forest for each sentence of `table`.

    Within a sentence, children come before their heads, from the leaf to the goal. The goal's arcs
    score </s>. An empty sentence has only the leaf, and so one derivation, which has no arcs.
    """

    table: RuleTable
    node_offsets: np.ndarray  # [sentences + 1]
    arc_offsets: np.ndarray  # [nodes + 1]: arcs are grouped by their heads
    spans: np.ndarray  # [nodes, 2]: of source words, the end excluded; or a lattice's nodes
    state_lengths: np.ndarray  # [nodes, 2]: the words in the left and the right state
    children: np.ndarray  # [arcs, 2]: in source order, and counted from their sentence's leaf
    rules: np.ndarray  # [arcs]: of the table, or GLUE_RULE
    sites: np.ndarray  # [arcs]: of the table, or -1 for glue
    lm: np.ndarray  # [arcs, language models]: what the arc adds to ln p
    scores: np.ndarray  # [arcs]: the search's
    threads: int = 1
    word_values: dict[str, np.ndarray] = field(default_factory=dict)  # [arcs], by word feature

    def __len__(self) -> int:
        return len(self.node_offsets) - 1

    @cached_property
    def core(self) -> _core.Forests:
        return _core.Forests(
            self.table.core,
            node_offsets=self.node_offsets,
            arc_offsets=self.arc_offsets,
            spans=self.spans,
            state_lengths=self.state_lengths,
            children=self.children,
            rules=self.rules,
            sites=self.sites,
            lm=self.lm,
        )

    @property
    def heads(self) -> np.ndarray:
        """[arcs]: counted over the whole batch."""
        return row_ids(self.arc_offsets)

    @property
    def sentence_ids(self) -> np.ndarray:
        """[arcs]"""
        return row_ids(self.arc_offsets[self.node_offsets])

    def state_words(self) -> np.ndarray:
        """[nodes, 2, width]: each node's language-model state, as target ids. NULL is <s>.

        The left state is the first words, whose scores still depend on what comes before them. The
        right state is the last words, on which the scores of those that follow depend. Of
        several models' states, each end is the longest.
        """
        width = int(self.state_lengths.max(initial=0))
        return self.core.state_words(width).reshape(len(self.spans), 2, width)

    def marginals(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sentence's log-partition, and the probability that its derivation uses each arc."""
        return self.core.marginals(_doubles(scores), self.threads)

    def covariances(self, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
        """[arcs]: the log-partition's Hessian times `values`, which has one for each arc."""
        return self.core.covariances(_doubles(scores), _doubles(values), self.threads)

    def kbest(self, scores: np.ndarray, k: int = 1, distinct: bool = False) -> KBest:
        """Each sentence's k best derivations. It has none if `scores` removes them all."""
        require_count("nbest", k, 1, MAX_K)
        return KBest.of(self.table, self.core.best(_doubles(scores), k, distinct, self.threads))

    def samples(self, scores: np.ndarray, count: int, seed: int) -> KBest:
        """`count` independent derivations of each sentence, in the order of their drawing."""
        return KBest.of(self.table, self.core.samples(_doubles(scores), count, seed, self.threads))

    def ngram_posteriors(
        self,
        scores: np.ndarray,
        order: int = _core.MAX_NGRAM_ORDER,
        threshold: float = DEFAULT_THRESHOLD,
    ) -> NgramPosteriors:
        """Of orders 1 to `order`, without the n-grams whose expected count is below `threshold`."""
        found = self.core.ngram_posteriors(_doubles(scores), order, threshold, self.threads)
        return NgramPosteriors([Ngrams(**arrays) for arrays in found])

    def pruned(self, scores: np.ndarray, beam: float) -> Forests:
        """Only the arcs of the derivations within `beam` of the best. They keep these scores."""
        slacks = self.core.slacks(_doubles(scores), self.threads)
        arcs = np.flatnonzero((slacks <= beam) & np.isfinite(slacks))
        arc_counts = np.diff(np.searchsorted(arcs, self.arc_offsets))
        kept = arc_counts > 0
        kept[self.node_offsets[:-1]] = kept[self.node_offsets[1:] - 1] = True  # leaves and goals
        kept_before = offsets_of(kept)
        leaves = self.node_offsets[self.sentence_ids[arcs], None]
        children = kept_before[leaves + self.children[arcs]] - kept_before[leaves]
        offsets = kept_before[self.node_offsets], offsets_of(arc_counts[kept])
        return self.rebuilt(*offsets, np.flatnonzero(kept), arcs, children, scores[arcs])

    def rebuilt(
        self,
        node_offsets: np.ndarray,
        arc_offsets: np.ndarray,
        nodes: np.ndarray,
        arcs: np.ndarray,
        children: np.ndarray,
        scores: np.ndarray,
    ) -> Forests:
        """Forests of copies of these `nodes` and `arcs`, which are counted over the whole batch."""
        return replace(
            self,
            node_offsets=node_offsets,
            arc_offsets=arc_offsets,
            spans=self.spans.take(nodes, 0),
            state_lengths=self.state_lengths.take(nodes, 0),
            children=children.astype(np.int32, copy=False),
            rules=self.rules[arcs],
            sites=self.sites[arcs],
            lm=self.lm.take(arcs, 0),
            scores=scores.astype(np.float32, copy=False),
            word_values={name: values[arcs] for name, values in self.word_values.items()},
        )

    def arcs_as_hypotheses(self) -> KBest:
        """Each arc as a hypothesis of no words and at most one rule, so that a model can score it.

        `model(model.derivations(this, self.word_values))` is [arcs], and is differentiable.
        """
        has_rule = self.rules != GLUE_RULE
        return KBest(
            self.table,
            offsets=self.arc_offsets[self.node_offsets],
            scores=self.scores,
            lm=self.lm,
            glue=(~has_rule & (self.children[:, 0] != LEAF)).astype(np.float32),
            words=Ragged(np.empty(0, np.int32), np.zeros(len(has_rule) + 1, np.int64)),
            uses=Ragged(self.rules[has_rule], offsets_of(has_rule)),
            use_sites=self.sites[has_rule],
            use_spans=self.spans[self.heads[has_rule]],
        )


def _doubles(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float64)
