"""Interpolated modified Kneser-Ney estimation (Chen and Goodman 1998), as KenLM's lmplz does it.

Each order is a set of parallel arrays. An n-gram is its context's index in the order below plus
one word, so that estimation is a few sorts and gathers.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from adnn_torch.base.progress import log
from adnn_torch.base.ragged import Ragged, distinct_pairs, offsets_of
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
    mass: np.ndarray | None  # the summed weights of what `count` counts, if rows have weights
    probability: np.ndarray = field(init=False)
    backoff: np.ndarray = field(init=False)


def estimate(
    sentences: Ragged,
    order: int,
    weights: np.ndarray | None = None,
    is_fragment: np.ndarray | None = None,
    is_subword: np.ndarray | None = None,
) -> list[Order]:
    """The n-grams of `sentences` up to `order`, with their probabilities, unigrams first.

    With `weights` for the rows, an n-gram's count and its discount are both scaled by the mean
    weight of what was counted. A row that `is_fragment` neither begins nor ends a sentence.

    Given `is_subword`, which marks the ids that continue a word, it prunes: an n-gram that
    occurs once and touches over two words is left out, and its share goes to the backoff.
    """
    orders = _count(sentences, order, weights, is_fragment)
    kept = None if is_subword is None else _kept(orders, is_subword)
    _adjust_counts(orders)
    uniform = np.array([1 / (len(orders[0].word) - 1)])  # <s> is never predicted
    for n, current in enumerate(orders):
        lower = orders[n - 1].probability if n else uniform
        count = current.count
        discount = _discounts(count, n + 1)[np.minimum(count, 3)]
        if current.mass is not None:
            count, discount = current.mass, discount * current.mass / np.maximum(count, 1)
        discount = np.where(kept[n], discount, count) if kept else discount
        total = np.bincount(current.context, count, len(lower))
        discounted = np.bincount(current.context, discount, len(lower))
        backoff = np.divide(discounted, total, out=np.ones(len(lower)), where=total > 0)
        current.probability = (count - discount) / total[current.context]
        current.probability += backoff[current.context] * lower[current.suffix]
        if n:
            orders[n - 1].backoff = backoff
    if kept:
        _keep(orders, kept)
    return orders


def _kept(orders: list[Order], is_subword: np.ndarray) -> list[np.ndarray]:
    """For each of the orders that `_count` gives, which n-grams pruning keeps."""
    counts, words = [orders[-1].count], [np.ones(len(orders[0].word), np.int8)]
    for higher, lower in pairwise(reversed(orders)):
        counts.insert(0, lower.count + np.bincount(higher.suffix, counts[0], len(lower.count)))
    for order in orders[1:]:
        words.append(words[-1][order.context] + ~is_subword[order.word])
    return [(count > 1) | (touched <= 2) for count, touched in zip(counts, words, strict=True)]


def _keep(orders: list[Order], kept: list[np.ndarray]) -> None:
    """Drop the other n-grams. The contexts and suffixes of those that are `kept` must be too."""
    for order, is_kept, below in zip(orders[1:], kept[1:], kept, strict=False):
        vars(order).update({n: a[is_kept] for n, a in vars(order).items() if a is not None})
        ids = np.cumsum(below) - 1
        order.context, order.suffix = ids[order.context], ids[order.suffix]


def _count(
    sentences: Ragged, order: int, weights: np.ndarray | None, is_fragment: np.ndarray | None
) -> list[Order]:
    """Below the highest order, only the n-grams that open a row are counted yet."""
    is_whole = np.ones(len(sentences), bool) if is_fragment is None else ~is_fragment
    boundaries = np.stack([sentences.offsets[:-1], sentences.offsets[1:]], 1)[is_whole].ravel()
    tokens = np.insert(sentences.values, boundaries, np.tile([BEGIN, END], is_whole.sum()))
    rows = Ragged(tokens, offsets_of(sentences.lengths + 2 * is_whole))
    is_last = np.zeros(len(tokens), bool)
    is_last[rows.offsets[1:] - 1] = True
    is_word = np.bincount(tokens, minlength=UNKNOWN + 1) > 0
    is_word[[BEGIN, END, UNKNOWN]] = True
    word = np.flatnonzero(is_word)
    context = suffix = np.zeros(len(word), np.int32)

    # ids[i] is the n-gram that ends at token i, for the tokens in `ends`.
    ends, ids = np.arange(len(tokens)), (np.cumsum(is_word, dtype=np.int32) - 1)[tokens]
    orders = []
    for n in range(1, order + 1):
        if n > 1:
            ends = ends[~is_last[ends]] + 1
            ngrams = distinct_pairs(ids[ends - 1], tokens[ends])
            context, suffix, word = ngrams.firsts, ids[ends[ngrams.examples]], ngrams.seconds
            ids[ends] = ngrams.ids
        counted = ends if n == order else rows.offsets[:-1][rows.lengths >= n] + n - 1
        counted = counted[tokens[counted] != BEGIN]
        count = np.bincount(ids[counted], minlength=len(word)).astype(np.int32)
        mass = None
        if weights is not None:
            mass = np.bincount(ids[counted], weights[rows.rows[counted]], len(word))
        orders.append(Order(context, suffix, word, count, mass))
    return orders


def _adjust_counts(orders: list[Order]) -> None:
    """Below the highest order, add the distinct words that precede each n-gram."""
    for higher, lower in pairwise(reversed(orders)):
        size = len(lower.count)
        lower.count = lower.count + np.bincount(higher.suffix, minlength=size)
        if lower.mass is not None and higher.mass is not None:
            lower.mass = lower.mass + np.bincount(higher.suffix, higher.mass / higher.count, size)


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
