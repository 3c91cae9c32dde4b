"""`metric=auto`: BLEU where it is informative, and otherwise chrF.

BLEU is a geometric mean, which follows its rarest count. Where words are long or translations poor,
that is a handful of 4-grams, and a tuner fits their accidents.
"""

from __future__ import annotations

from dataclasses import replace

from adnn_torch.base.progress import log
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.evaluation.bleu import Bleu
from adnn_torch.evaluation.metrics import Scorer, Scoring
from adnn_torch.features.dense import INITIAL_WEIGHTS
from adnn_torch.search.bleu import LENGTH, REFERENCE_LENGTH
from adnn_torch.text.lines import read_lines
from adnn_torch.training.cache import Cache
from adnn_torch.training.stages.snapshot import OUTPUT, Snapshot, Translation
from adnn_torch.tuning.division import at_most

_LEAST_BLEU = 4.0  # of whole words, with untuned weights
_SENTENCES = 500


def automatic_metric(untuned: Snapshot, tuning: HeldOut, cache: Cache) -> str:
    """The choice depends on the corpus and not on the system, so that systems can be compared."""
    weights = untuned.description.weights | INITIAL_WEIGHTS
    system = replace(untuned, description=replace(untuned.description, weights=weights))
    sample, target = at_most(tuning, _SENTENCES), untuned.corpus.tokenizers.target
    stage = Translation(system, "tune", sample)
    lines = list(read_lines(cache.result("translation to choose the metric", stage).path / OUTPUT))
    # Signs that 13a parts from words match easily, and would make a few matches look like many.
    tokenize = "none" if target.bleu_tokenizer == "13a" else target.bleu_tokenizer
    scoring = Scoring(tokenize, lowercase=target.case == "lower")
    total = Scorer("bleu", sample.reference_lines, scoring).statistics(lines).sum(0)
    total[REFERENCE_LENGTH] = total[LENGTH]  # tuning will mend the length
    if (bleu := float(Bleu().score(total))) >= _LEAST_BLEU:
        log.info(f"the metric is BLEU, as whole words score {bleu:.1f} before tuning")
        return "bleu"
    log.info(f"the metric is chrF, as whole words score only {bleu:.1f} BLEU before tuning")
    return "chrf"
