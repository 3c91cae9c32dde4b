"""BLEU from rows of statistics, without the libraries that a linear decoder does not import.

A row is: length, reference length, four counts of matching n-grams, four of all n-grams.
"""

from __future__ import annotations

import numpy as np

LENGTH, REFERENCE_LENGTH, MATCHES, TOTALS = 0, 1, slice(2, 6), slice(6, 10)


def bleu_of_sums(sums: np.ndarray) -> np.ndarray:
    """Unsmoothed BLEU, 0 to 1, of each row."""
    with np.errstate(divide="ignore", invalid="ignore"):
        precision = (sums[..., MATCHES] / sums[..., TOTALS]).prod(-1) ** 0.25
        brevity = np.exp(np.minimum(0, 1 - sums[..., REFERENCE_LENGTH] / sums[..., LENGTH]))
    return np.nan_to_num(precision * brevity)


def sentence_bleu(statistics: np.ndarray) -> np.ndarray:
    """BLEU+1 of each row, 0 to 1.

    Adding one to the counts flatters short output, so the reference is made one word longer too
    (Nakov, Guzman and Vogel 2012).
    """
    return bleu_of_sums(statistics + np.array([0, 1, 0, 1, 1, 1, 0, 1, 1, 1], np.float32))
