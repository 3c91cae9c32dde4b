"""A toolkit's features as linear functions of ours, so that scores are converted in one place."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from adnn_torch.data.tokenizer import Tokenizers
from adnn_torch.decoding.model import AdditiveModel
from adnn_torch.decoding.search import KBest
from adnn_torch.errors import InputError
from adnn_torch.grammar.fixed import FixedGrammar

LOG10_E = 1 / math.log(10)


@dataclass(frozen=True)
class Term:
    """One reported value: `constant` plus the sum of coefficient x our feature."""

    name: str
    weight: float
    coefficients: Mapping[str, float]
    constant: float = 0.0


@dataclass(frozen=True)
class Report:
    terms: Sequence[Term]

    @classmethod
    def of(cls, model: AdditiveModel) -> Report:
        """Our own features. An added one is reported as its weighted total."""
        weights = model.dense_weights | dict.fromkeys(model.features, 1.0)
        return cls([Term(name, weight, {name: 1.0}) for name, weight in weights.items()])

    @property
    def model_weights(self) -> dict[str, float]:
        """The weights on our features that rank hypotheses as the terms' weights do."""
        weights: dict[str, float] = defaultdict(float)
        for term in self.terms:
            for name, coefficient in term.coefficients.items():
                weights[name] += term.weight * coefficient
        return dict(weights)

    @property
    def offset(self) -> float:
        """What the toolkit's total exceeds ours by."""
        return sum(term.weight * term.constant for term in self.terms)

    def values(self, kbest: KBest, model: AdditiveModel) -> np.ndarray:
        """[hypotheses, terms]"""
        names = [*model.dense_names, *model.features]
        matrix = np.array([[t.coefficients.get(name, 0) for t in self.terms] for name in names])
        return model.totals(kbest) @ matrix + [term.constant for term in self.terms]


@dataclass
class ForeignModel:
    """What a toolkit's files say."""

    grammar: FixedGrammar
    report: Report
    lm: Path | None = None
    pop_limit: int | None = None
    table_limit: int = 0  # rules kept per source side; 0 for all
    tokenizers: Tokenizers = field(default_factory=Tokenizers)


def rule_column(name: str | int) -> str:
    """Where a grammar file's feature is kept, apart from the columns that we add."""
    return f"rule:{name}"


def number(text: str, where: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) < 1e30:
        raise InputError(f"{where}: {text[:40]!r} is not a finite number; mend the line.")
    return value


def whole_number(text: str, where: str) -> int:
    if not number(text, where).is_integer():
        raise InputError(f"{where}: {text} is not a whole number; mend the line.")
    return int(float(text))


def unsupported(where: str, what: str) -> InputError:
    return InputError(f"{where}: {what} is not supported; remove it, or use the toolkit itself.")


def beside(config: Path, name: str) -> Path:
    """A path in a config, which is often stale once the model has been copied."""
    candidates = config.parent / name, Path(name), config.parent / Path(name).name
    return next((path for path in candidates if path.is_file()), candidates[0])
