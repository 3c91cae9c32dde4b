"""Features that finish their work on the forest: those of words, and deferred ones of rules.

A word feature is estimated for each rule, and then applied exactly. Without the estimates the chart
would be pruned by only a part of the model, whose word bonus has been tuned to offset the rest.
`csrc/words/rescoring.h` describes the exact half. A deferred feature is costly, so it waits for the
search, and then scores only the rules that could win.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.progress import share_done
from adnn_torch.features.base import RuleFeature, require_finite, weighted
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.words.tables import source_side, word_tables
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.forest import GLUE_RULE, Forests
from adnn_torch.search.kbest import Scores
from adnn_torch.search.parts import Part

if TYPE_CHECKING:
    from adnn_torch.search.additive import AdditiveModel

# As in the chart, a node's effort falls by a factor of e with each so many nats of slack. That is
# at a pop limit of 100, and grows with the limit's root.
_TEMPERATURE_NATS = 3.0


def with_estimates(scores: Scores, model: AdditiveModel, table: RuleTable, threads: int) -> Scores:
    """`scores`, and those of the model's word features for as much context as each rule holds."""
    for _, feature, weight in model.word_blocks():
        estimates = word_tables(feature, table).estimates(threads)
        estimates *= weight.item()
        if scores.candidates is not None:
            estimates += scores.candidates
        scores = replace(scores, candidates=estimates)
    return scores


def with_word_scores(forests: Forests, part: Part, model: AdditiveModel, pop_limit: int) -> Forests:
    """A part's forests, searched `with_estimates`, with each word feature made exact in turn."""
    temperature = _TEMPERATURE_NATS * (model.nat or 1) * math.sqrt(max(pop_limit / 100, 1))
    for name, feature, weight in model.word_blocks():
        source = source_side(feature, part.whole).take(part.sentences, part.whole.sentences.lengths)
        tables, scores = word_tables(feature, part.table, source), forests.scores.astype(np.float64)
        settings = weight.item(), pop_limit, temperature, forests.threads
        with share_done(f"scoring words by {name}") as progress:
            found = tables.rescore(forests.core, scores, *settings, progress)
        values = found.pop("values")
        forests = forests.rebuilt(**found)
        forests = replace(forests, word_values=forests.word_values | {name: values})
    return forests


_BEAM_NATS = 6.0  # about one rule in twenty is in a derivation so near the best


@torch.no_grad()
def with_deferred_scores(
    forests: Forests,
    part: Part,
    blocks: Sequence[tuple[str, RuleFeature, Tensor]],
    nat: float,
    only_best: bool,
) -> Forests:
    """The forests of a `part` that was searched without these features, now scored by them too.

    If `only_best` is wanted of them, the derivations that are far behind it are dropped first.
    """
    if not blocks:
        return forests
    if only_best:
        forests = forests.pruned(forests.scores, _BEAM_NATS * (nat or 1))
    arcs, scores = np.flatnonzero(forests.rules != GLUE_RULE), forests.scores.copy()
    # Tuning keeps the features' values for the whole table.
    ids = part.rules[forests.rules[arcs]], part.sites[forests.sites[arcs]]
    uses = RuleBatch(part.whole, *ids, blocks[0][2].device)
    for name, feature, weights in blocks:
        rules, rows = uses.distinct(feature.sees_sentence)
        of_rules = require_finite(name, weighted(rules.values(feature), weights))
        scores[arcs] += of_rules.cpu().numpy()[rows]
    return replace(forests, scores=scores)
