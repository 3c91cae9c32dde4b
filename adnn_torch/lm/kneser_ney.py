"""Interpolated modified Kneser-Ney estimation (Chen and Goodman 1998), as KenLM's lmplz does it.

Each order is a set of parallel arrays. An n-gram is its context's index in the order below plus
one word, so that estimation is a few sorts and gathers.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from adnn_torch.base.progress import log
from adnn_torch.base.ragged import Ragged, distinct_pairs
from adnn_torch.text.vocabulary import UNKNOWN

BEGIN, END = 1, 2  # text has no non-terminals, so the sentence markers borrow their ids

_FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)


@dataclass
class Order:
    """The n-grams of one length, with an entry for each in every array."""

    context: np.ndarray  # the first n - 1 words, as an index into the order below
    suffix: np.ndarray  # the last n - 1 words, as an index into the order below
    word: np.ndarray
    count: np.ndarray
    opens_sentence: np.ndarray
    probability: np.ndarray = field(init=False)
    backoff: np.ndarray = field(init=False)


def estimate(sentences: Ragged, order: int) -> list[Order]:
    """The n-grams of `sentences` up to `order`, with their probabilities, unigrams first."""
    orders = _count(sentences, order)
    _adjust_counts(orders)
    uniform = np.array([1 / (len(orders[0].word) - 1)])  # <s> is never predicted
    for n, current in enumerate(orders):
        lower = orders[n - 1].probability if n else uniform
        discount = _discounts(current.count, n + 1)[np.minimum(current.count, 3)]
        total = np.bincount(current.context, current.count, len(lower))
        discounted = np.bincount(current.context, discount, len(lower))
        backoff = np.divide(discounted, total, out=np.ones(len(lower)), where=total > 0)
        current.probability = (current.count - discount) / total[current.context]
        current.probability += backoff[current.context] * lower[current.suffix]
        if n:
            orders[n - 1].backoff = backoff
    return orders


def _count(sentences: Ragged, order: int) -> list[Order]:
    boundaries = np.stack([sentences.offsets[:-1], sentences.offsets[1:]], 1).ravel()
    tokens = np.insert(sentences.values, boundaries, np.tile([BEGIN, END], len(sentences)))
    counts = np.bincount(tokens, minlength=UNKNOWN + 1)
    is_word = (counts > 0) | (np.arange(len(counts)) == UNKNOWN)
    words = np.flatnonzero(is_word)
    empty = np.zeros(len(words), np.int32)
    orders = [Order(empty, empty, words, counts[words], words == BEGIN)]

    # ids[i] is the n-gram that ends at token i, for the tokens in `ends`.
    ends, ids = np.arange(len(tokens)), (np.cumsum(is_word, dtype=np.int32) - 1)[tokens]
    for _ in range(1, order):
        ends = ends[tokens[ends] != END] + 1
        ngrams = distinct_pairs(ids[ends - 1], tokens[ends])
        suffix, opens = ids[ends[ngrams.examples]], orders[-1].opens_sentence[ngrams.firsts]
        orders.append(Order(ngrams.firsts, suffix, ngrams.seconds, ngrams.counts, opens))
        ids[ends] = ngrams.ids
    return orders


def _adjust_counts(orders: list[Order]) -> None:
    """Below the highest order, count the distinct words that precede an n-gram, if any can."""
    for lower, higher in pairwise(orders):
        continuations = np.bincount(higher.suffix, minlength=len(lower.count))
        lower.count = np.where(lower.opens_sentence, lower.count, continuations)
    orders[0].count[orders[0].opens_sentence] = 0


def _discounts(counts: np.ndarray, n: int) -> np.ndarray:
    """What is taken from counts of 0, 1, 2 and more (Chen and Goodman, Eq. 26)."""
    t = np.bincount(np.minimum(counts, 5), minlength=6)
    if t[1:5].all():
        y = t[1] / (t[1] + 2 * t[2])
        discounts = np.array([0, *(k - (k + 1) * y * t[k + 1] / t[k] for k in (1, 2, 3))])
        if (discounts[1:] > 0).all():
            return discounts
    # Any closed vocabulary lacks rare words, and the discounts of common ones hardly matter.
    say = log.warning if n > 1 else log.debug
    say(f"too little text to estimate {n}-gram discounts; using 0.5, 1 and 1.5.")
    return np.array(_FALLBACK_DISCOUNTS)
