"""Scores of finished translations, all by sacreBLEU and of the text as it stands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.metrics.base import Metric

from adnn_torch.base.errors import InputError, require_choice

METRICS = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER"}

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
        if name == "chrf":
            return CHRF(lowercase=self.lowercase)
        # TER would otherwise take a whole Chinese or Japanese sentence for one word.
        unspaced = self.tokenize in _TOKENIZERS_OF_UNSPACED_TEXT
        return TER(normalized=unspaced, asian_support=unspaced)


class Scorer:
    """One metric on one test set. A score is a function of summed per-sentence statistics.

    `name` is a key of `METRICS`, and `references` has a list of lines per reference translation.
    """

    def __init__(self, name: str, references: Sequence[Sequence[str]], scoring: Scoring) -> None:
        self.metric, self.references = scoring.metric(name), references

    def statistics(self, hypotheses: Sequence[str]) -> np.ndarray:
        """[sentences, statistics], for a translation of each sentence."""
        if any(len(lines) != len(hypotheses) for lines in self.references):
            counts = " and ".join(str(len(lines)) for lines in self.references)
            raise InputError(
                f"{len(hypotheses)} translations, but references of {counts} lines; give one "
                "line of each per sentence."
            )
        by_sentence = map(_blanks_as_absent, zip(*self.references, strict=True))
        references: Any = list(zip(*by_sentence, strict=True))
        # sacreBLEU's own significance tests are built on the same two methods.
        return np.array(self.metric._extract_corpus_statistics(hypotheses, references), np.float64)

    def score(self, total: np.ndarray) -> float:
        """The score of a corpus whose rows of `statistics` sum to `total`."""
        return self.metric._compute_score_from_stats(total.tolist()).score

    @property
    def signature(self) -> str:
        """sacreBLEU's account of the settings. It is known once something has been scored."""
        return self.metric.get_signature().format()


def _blanks_as_absent(references: Sequence[str]) -> Sequence[str | None]:
    """As a reference of length 0, a blank would cancel the brevity penalty."""
    present = [line if line.strip() else None for line in references]
    return present if any(present) else references


def evaluate(
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    scoring: Scoring,
    metrics: Sequence[str],
) -> dict[str, Any]:
    """BLEU with its length ratio, any other `metrics`, and their signatures.

    `hypotheses` has a line per sentence, and `references` such a list per reference translation.
    """
    result: dict[str, Any] = {}
    for name in dict.fromkeys(["bleu", *metrics]):
        scorer = Scorer(name, references, scoring)
        total = scorer.statistics(hypotheses).sum(0)
        result |= {name: scorer.score(total), f"{name}_signature": scorer.signature}
        if name == "bleu":
            result["length_ratio"] = total[0] / max(total[1], 1)
    return result
