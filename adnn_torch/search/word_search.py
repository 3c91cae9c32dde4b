"""Word features in the search: estimated for each rule, and then applied exactly to the forest.

Without the estimates the chart would be pruned by only a part of the model, whose word bonus has
been tuned to offset the rest. `csrc/words/rescoring.h` describes the second half.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from adnn_torch.base.progress import share_done
from adnn_torch.features.words.tables import source_side, word_tables
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.forest import Forests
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


def rescored(forests: Forests, part: Part, model: AdditiveModel, pop_limit: int) -> Forests:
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
