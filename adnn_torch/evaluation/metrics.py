"""Scores of finished translations, all by sacreBLEU."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.metrics.base import Metric

from adnn_torch.errors import InputError, require_choice

METRICS = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER"}

_WIDE_SPACE = re.compile(r"[^\S ]")


@dataclass(frozen=True)
class Scoring:
    """How text is compared: by its words as they stand, unless a sacreBLEU tokeniser is named."""

    tokenize: str = "none"
    lowercase: bool = False

    def metric(self, name: str) -> Metric:
        require_choice("metric", name, *METRICS)
        if name == "bleu":
            return BLEU(tokenize=self.tokenize, lowercase=self.lowercase, force=True)
        return CHRF(lowercase=self.lowercase) if name == "chrf" else TER()

    def prepared(self, lines: Sequence[str]) -> list[str]:
        """sacreBLEU would split a word at a no-break space, so such spaces are disguised."""
        if self.tokenize != "none":
            return list(lines)
        return [_WIDE_SPACE.sub(lambda m: chr(0xF0000 + ord(m[0])), line) for line in lines]


class Scorer:
    """One metric on one test set. A score is a function of summed per-sentence statistics."""

    def __init__(self, name: str, references: Sequence[Sequence[str]], scoring: Scoring) -> None:
        """`references` has a list of lines per reference translation."""
        self.scoring, self.metric = scoring, scoring.metric(name)
        self.references = [scoring.prepared(lines) for lines in references]

    def statistics(self, hypotheses: Sequence[str]) -> np.ndarray:
        """[sentences, statistics]"""
        if any(len(lines) != len(hypotheses) for lines in self.references):
            counts = " and ".join(str(len(lines)) for lines in self.references)
            raise InputError(
                f"{len(hypotheses)} translations, but references of {counts} lines; give one "
                "line of each per sentence."
            )
        # sacreBLEU's own significance tests are built on the same two methods.
        rows = self.metric._extract_corpus_statistics(
            self.scoring.prepared(hypotheses), self.references
        )
        return np.array(rows, np.float64)

    def score(self, total: np.ndarray) -> float:
        return self.metric._compute_score_from_stats(total.tolist()).score

    @property
    def signature(self) -> str:
        return self.metric.get_signature().format()


def evaluate(
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    scoring: Scoring,
    metrics: Sequence[str],
) -> dict[str, Any]:
    """BLEU with its length ratio, any other `metrics`, and their signatures."""
    result: dict[str, Any] = {}
    for name in dict.fromkeys(["bleu", *metrics]):
        scorer = Scorer(name, references, scoring)
        total = scorer.statistics(hypotheses).sum(0)
        result |= {name: scorer.score(total), f"{name}_signature": scorer.signature}
        if name == "bleu":
            result["length_ratio"] = total[0] / max(total[1], 1)
    return result
