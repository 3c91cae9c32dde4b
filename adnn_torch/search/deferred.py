"""Costly rule features that wait for the search, and then score only the rules that could win."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from adnn_torch.features.base import RuleFeature, require_finite, weighted
from adnn_torch.features.batch import RuleBatch
from adnn_torch.search.forest import GLUE_RULE, Forests
from adnn_torch.search.parts import Part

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
