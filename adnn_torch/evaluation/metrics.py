"""Scores of finished translations as they stand: all by sacreBLEU, but for a user's metric."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.metrics.base import Metric

from adnn_torch.base.errors import InputError, require_choice
from adnn_torch.evaluation.choices import MetricChoice
from adnn_torch.evaluation.custom import Custom
from adnn_torch.evaluation.protocol import length_ratio

METRICS = {"bleu": "BLEU", "chrf": "chrF", "chrf++": "chrF++", "ter": "TER"}

_TOKENIZERS_OF_UNSPACED_TEXT = ("zh", "char", "ja-mecab")


@dataclass(frozen=True)
class Scoring:
    """How text is compared.

    `tokenize` names sacreBLEU's tokeniser, and is "none" for text that is already in words.
    `lowercase` makes BLEU and chrF ignore case, as TER always does.
    """

    tokenize: str = "none"
    lowercase: bool = False

    def metric(self, name: str) -> Metric:
        """sacreBLEU's object for `name`, a key of `METRICS`."""
        require_choice("metric", name, *METRICS)
        if name == "bleu":
            return BLEU(tokenize=self.tokenize, lowercase=self.lowercase, force=True)
        if name.startswith("chrf"):
            return CHRF(word_order=name.count("+"), lowercase=self.lowercase)
        # TER would otherwise take a whole Chinese or Japanese sentence for one word.
        unspaced = self.tokenize in _TOKENIZERS_OF_UNSPACED_TEXT
        return TER(normalized=unspaced, asian_support=unspaced)


class Scorer:
    """One metric on one test set. A score is a function of summed per-sentence statistics.

    `metric` is a key of `METRICS` or a user's class, and `references` has a list of lines per
    reference translation. But for TER's, the statistics start with the two sides' lengths.
    """

    def __init__(
        self, metric: MetricChoice, references: Sequence[Sequence[str]], scoring: Scoring
    ) -> None:
        self.references, self.scoring = references, scoring
        self.metric: Metric | Custom
        if isinstance(metric, str):
            self.metric, self.name, self.title = scoring.metric(metric), metric, METRICS[metric]
        else:
            self.metric = Custom(metric)
            self.name, self.title = self.metric.name, self.metric.title

    def statistics(self, hypotheses: Sequence[str]) -> np.ndarray:
        """[sentences, statistics], for a translation of each sentence."""
        if any(len(lines) != len(hypotheses) for lines in self.references):
            counts = " and ".join(str(len(lines)) for lines in self.references)
            raise InputError(
                f"{len(hypotheses)} translations, but references of {counts} lines; give one "
                "line of each per sentence."
            )
        by_sentence = map(_blanks_as_absent, zip(*self.references, strict=True))
        if isinstance(self.metric, Custom):
            present = ([line for line in row if line is not None] for row in by_sentence)
            return self.metric.of_text(hypotheses, present)
        # sacreBLEU's own significance tests are built on the same private methods.
        if not self.metric._ref_cache:
            references: Any = list(zip(*by_sentence, strict=True))
            self.metric._ref_cache = self.metric._cache_references(references)
        return np.array(self.metric._extract_corpus_statistics(hypotheses, None), np.float64)

    def score(self, total: np.ndarray) -> float:
        """The score of a corpus whose rows of `statistics` sum to `total`."""
        if isinstance(self.metric, Custom):
            return float(self.metric.score(total))
        return self.metric._compute_score_from_stats(total.tolist()).score

    def sentence_scores(self, statistics: np.ndarray) -> np.ndarray:
        """[sentences]. As in sacreBLEU, a short one is not held to n-grams longer than itself."""
        if isinstance(self.metric, Custom):
            return self.metric.score(statistics)
        metric = BLEU(effective_order=True) if self.name == "bleu" else self.metric
        return np.array([metric._compute_score_from_stats(r).score for r in statistics.tolist()])

    @property
    def signature(self) -> str:
        """sacreBLEU's account of the settings. It is known once something has been scored."""
        return (
            self.name if isinstance(self.metric, Custom) else self.metric.get_signature().format()
        )


def _blanks_as_absent(references: Sequence[str]) -> Sequence[str | None]:
    """As a reference of length 0, a blank would cancel the brevity penalty."""
    present = [line if line.strip() else None for line in references]
    return present if any(present) else references


def evaluate(
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    scoring: Scoring,
    metrics: Sequence[MetricChoice],
) -> dict[str, Any]:
    """BLEU and any other `metrics`, their signatures, and the length ratio in each one's unit.

    `hypotheses` has a line per sentence, and `references` such a list per reference translation.
    """
    result: dict[str, Any] = {}
    for metric in dict.fromkeys(["bleu", *metrics]):
        scorer = Scorer(metric, references, scoring)
        total = scorer.statistics(hypotheses).sum(0)
        result |= {scorer.name: scorer.score(total), f"{scorer.name}_signature": scorer.signature}
        if metric != "ter":
            key = "length_ratio" if metric == "bleu" else "character_ratio"
            result[key] = float(length_ratio(total))
    return result
