"""A sentence's rules as Python objects."""

from __future__ import annotations

from dataclasses import dataclass

from adnn_torch.display.hypothesis import rule_scores
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.dense import is_of_rules
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.additive import AdditiveModel


@dataclass(frozen=True)
class Candidate:
    """A rule at one place in a sentence."""

    source: str
    target: str
    positions: tuple[int, ...]  # of its source words
    features: dict[str, float]  # the dense features' values
    scores: dict[str, float]  # "linear", and each added feature's weighted score


def candidates_of(table: RuleTable, model: AdditiveModel) -> list[Candidate]:
    """Every rule of a table of one sentence, at every place."""
    batch = RuleBatch(table, *table.candidates(0, 1), model.device)
    names = [*filter(is_of_rules, model.dense_weights | model.untuned_weights(table))]
    values, scores = batch.dense(*names).tolist(), rule_scores(model, batch)
    return [
        Candidate(
            " ".join(table.describe(rule)[0]),
            " ".join(table.describe(rule)[1]),
            tuple(at for at in table.sites.positions[site].tolist() if at >= 0),
            dict(zip(names, values[row], strict=True)),
            {name: float(column[row]) for name, column in scores.items()},
        )
        for row, (rule, site) in enumerate(zip(batch.ids, batch.sites, strict=True))
    ]
