"""BLEU (Papineni et al. 2002) of whole k-best lists. `search/bleu.py` gives the rows' columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from sacrebleu.metrics import BLEU

from adnn_torch import _core
from adnn_torch.evaluation.consensus import consensus_counts
from adnn_torch.evaluation.protocol import Metric, Spelling, Translations, length_ratio
from adnn_torch.evaluation.scored_words import ScoredWords
from adnn_torch.search.bleu import LENGTH, MATCHES, REFERENCE_LENGTH, TOTALS, sentence_bleu
from adnn_torch.text.lines import split

if TYPE_CHECKING:
    from torch import Tensor

_ORDERS = 4


class Bleu(Metric):
    """BLEU over the model's words, or over the restored text's if the model's mark spacing."""

    name, title = "bleu", "BLEU"

    def statistics(
        self, hypotheses: Translations, references: Translations, spelling: Spelling
    ) -> np.ndarray:
        (ours, offsets), (theirs, their_offsets) = _scored(spelling, hypotheses, references)
        return _core.bleu_statistics(
            ours.values, ours.offsets, offsets, theirs.values, theirs.offsets, their_offsets
        )

    def score(self, sums: np.ndarray) -> np.ndarray:
        """With sacreBLEU's smoothing: the nth order without a match is given 1 / 2^n of one."""
        matches, totals = sums[..., MATCHES], sums[..., TOTALS]
        smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches <= 0, -1))
        with np.errstate(divide="ignore", invalid="ignore"):
            precision = np.exp(np.log(100 * smoothed / totals).sum(-1) / _ORDERS)
            brevity = np.exp(np.minimum(0, 1 - sums[..., REFERENCE_LENGTH] / sums[..., LENGTH]))
            return np.where(matches.any(-1) & totals.all(-1), brevity * precision, 0)

    def sentence_gain(self, rows: np.ndarray) -> np.ndarray:
        return sentence_bleu(rows)

    @property
    def core_gain(self) -> str:
        return "bleu"

    def log_gain(self, sums: Tensor) -> Tensor:
        """Smoothed, and with a soft brevity penalty."""
        from torch.nn.functional import softplus

        columns = sums.T
        precisions = (columns[MATCHES] + 0.1) / (columns[TOTALS] + 0.1)
        shortfall = columns[REFERENCE_LENGTH] / columns[LENGTH].clamp(min=1) - 1
        return precisions.log().mean(0) - softplus(shortfall, beta=100)

    def expected_gains(
        self, lists: Translations, posteriors: np.ndarray, spelling: Spelling
    ) -> np.ndarray:
        (words,) = _scored(spelling, lists)
        own, expected, matches = consensus_counts(words, posteriors, _ORDERS)
        return sentence_bleu(np.concatenate([own[..., :1], expected[..., :1], matches, own], -1))


def _scored(spelling: Spelling, *lists: Translations) -> tuple[Translations, ...]:
    if not spelling.target.marks_spacing:
        return lists
    name = spelling.target.bleu_tokenizer
    divide, by_spaces = BLEU(tokenize=name).tokenizer, name in ("13a", "none")
    return tuple(map(ScoredWords(spelling, lambda text: split(divide(text)), by_spaces), lists))


class Quality(NamedTuple):
    """A corpus' BLEU, and the length of its translations over that of its references."""

    bleu: float  # 0 to 100
    length_ratio: float


def quality(statistics: np.ndarray) -> Quality:
    """The quality of a corpus, from the [sentences, 10] statistics of its translations."""
    total = statistics.sum(0)
    return Quality(float(Bleu().score(total)), float(length_ratio(total)))
