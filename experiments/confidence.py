"""How well confidence separates the output words that are in the reference from the others.

    python -m experiments.confidence NAME MODEL SOURCE REFERENCE

Each weight of the language model in the posterior is scored, as is the same posterior taken over
100-best lists of distinct strings.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scipy.special import softmax
from scipy.stats import mannwhitneyu

from adnn_torch.search.first_pass import CONFIDENCE_SHARPNESS, with_confidence, word_posteriors
from adnn_torch.search.kbest import KBest
from adnn_torch.store.folder import load_model
from adnn_torch.text.lines import read_lines
from experiments.measuring import command_line, save

_LM_WEIGHTS = sorted({0.1, 0.2, 0.3, 0.5, 1.0, CONFIDENCE_SHARPNESS})
_BAND_EDGES = 0.25, 0.5, 0.75, 0.95


def separation(confidence: np.ndarray, right: np.ndarray) -> dict[str, float]:
    """The area under the ROC curve, and the mean squared error as a probability."""
    ordered_pairs = mannwhitneyu(confidence[right], confidence[~right]).statistic
    return {
        "auc": float(ordered_pairs / right.sum() / (~right).sum()),
        "brier": float(np.mean((confidence - right) ** 2)),
    }


def list_confidence(kbest: KBest, sharpness: float) -> np.ndarray:
    """For each word of each best translation, the share of its list that has the word."""
    found = []
    for first, stop in zip(kbest.offsets, kbest.offsets[1:], strict=False):
        words = kbest.words.take(slice(first, stop))
        held = (words.padded()[:, :, None] == words[0]).any(1)  # [hypotheses, words of the best]
        found.append(softmax(sharpness * kbest.scores[first:stop]) @ held)
    return np.concatenate(found)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    for path in "model", "source", "reference":
        parser.add_argument(path, type=Path)
    arguments = parser.parse_args()

    system = load_model(arguments.model).first_pass
    source, target = system.tokenizers
    table = system.extract([source.tokenize(line) for line in read_lines(arguments.source)])
    forests = system.forests(table)
    lists = forests.kbest(forests.scores, 100, distinct=True)
    best, references = lists.take(lists.offsets[:-1]), read_lines(arguments.reference)
    pairs = zip(best.best(), map(target.tokenize, references), strict=True)
    right = np.array([word in reference for words, reference in pairs for word in words])

    rows, bands = [], []
    for weight in _LM_WEIGHTS:
        sharpness = system.scale(weight)
        posteriors = word_posteriors(forests, sharpness)
        confidence = np.asarray(with_confidence(best, posteriors).confidence)
        by_lists = separation(list_confidence(lists, sharpness), right)
        rows.append(
            {"lm_weight": weight, "forest": separation(confidence, right), "lists": by_lists}
        )
        if weight == CONFIDENCE_SHARPNESS:
            band_of_word = np.digitize(confidence, _BAND_EDGES)
            for band, low in enumerate((0, *_BAND_EDGES)):
                own = right[band_of_word == band]
                bands.append({"from": low, "words": len(own), "right": int(own.sum())})
    result = {
        "sentences": len(best),
        "words": len(right),
        "right": int(right.sum()),
        "lm_weight": CONFIDENCE_SHARPNESS,
        "rows": rows,
        "bands": bands,
    }
    save(arguments.results, f"confidence-{arguments.name}", result)
    print(result)


if __name__ == "__main__":
    main()
