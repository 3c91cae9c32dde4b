"""Tuning rescores the same rules many times, so features that stay constant are computed once."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from scipy import sparse

from adnn_torch.features.base import RuleFeature, Values
from adnn_torch.features.batch import RuleBatch
from adnn_torch.grammar.table import RuleTable

_MAX_BYTES = 2 << 30


def memoize(table: RuleTable, features: Sequence[RuleFeature], device: torch.device) -> None:
    """Make `table.memo` hold these features' values, where they fit, and no others.

    Only a frozen feature's are kept from before: any other may have been trained since.
    """
    for feature in list(table.memo):
        if feature not in features or not feature.is_frozen:
            del table.memo[feature]
    for feature in features:
        if (
            feature not in table.memo
            and (values := _all_values(table, feature, device)) is not None
        ):
            table.memo[feature] = values


@torch.no_grad()
def _all_values(table: RuleTable, feature: RuleFeature, device: torch.device) -> Values | None:
    if not feature.worth_keeping:
        return None
    rows = int(table.candidate_offsets[-1]) if feature.sees_sentence else len(table.rules)
    parts = map(feature.checked, RuleBatch.covering(table, feature.sees_sentence, device))
    first = next(parts)
    if sparse.issparse(first):
        return sparse.vstack([first, *parts], "csr")
    if 4 * rows * feature.width > _MAX_BYTES:
        return None
    values = torch.empty(rows, feature.width, device=device)
    values[: len(first)], done = first, len(first)
    for part in parts:
        values[done : done + len(part)] = part
        done += len(part)
    return values
