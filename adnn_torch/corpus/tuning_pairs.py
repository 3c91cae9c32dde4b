"""Choosing training pairs to tune on, for a corpus that has no other text for that."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from adnn_torch.corpus.bitext import Bitext
from adnn_torch.corpus.word_lists import is_word_list
from adnn_torch.text.tokenizer import Tokenizers

_SHARE, _MOST = 0.1, 2000  # of the distinct sentence pairs
_RUN = 10  # neighbours stay together, because they resemble each other more than new text would


class Drawn(NamedTuple):
    """Rows of a bitext, in order."""

    rows: np.ndarray  # to tune on
    with_copies: np.ndarray  # those, and every other that has the source or the target of one


def draw(bitext: Bitext, tokenizers: Tokenizers, barred: np.ndarray, count: int | None) -> Drawn:
    """Up to `count` distinct sentence pairs, or a suitable number, that are not in `barred` rows.

    A file gives in proportion to its weight, but keeps half of its pairs. The choice depends on the
    corpus alone, so that runs with different seeds are tuned on the same text.
    """
    sources, targets = bitext.source.first_copies(), bitext.target.first_copies()
    is_free = (sources == np.arange(len(bitext))) & ~bitext.is_entry
    is_free[barred] = False
    free, weights = np.flatnonzero(is_free), bitext.weights
    count = count or min(max(round(_SHARE * len(free)), 1), _MOST)
    random, runs = np.random.default_rng(0), list[tuple[float, np.ndarray]]()
    for origin in np.unique(bitext.origins[free]):
        own = free[bitext.origins[free] == origin]
        size = int(np.clip(len(own) // 2, 1, _RUN))
        parts = np.split(own, np.arange(size, len(own), size))
        # The earliest arrivals are a weighted sample (Efraimidis and Spirakis 2006).
        times = random.exponential(1 / weights[own[0]], len(parts))
        runs += [(times[n], parts[n]) for n in np.argsort(times)[: len(parts) // 2]]
    sentences, entries = list[int](), list[int]()
    for _, run in sorted(runs, key=lambda timed: timed[0]):
        if len(sentences) >= count:
            break
        pairs = bitext.take(run)
        sides = zip(tokenizers, (pairs.source, pairs.target), strict=True)
        lines = [map(tokenizer.detokenize, text.words()) for tokenizer, text in sides]
        # A file of sentences may have a word list pasted into it.
        (entries if is_word_list([*zip(*lines, strict=True)]) else sentences).extend(run)
    rows = np.sort(np.array((sentences or entries)[:count], np.int64))
    is_copy = np.isin(sources, sources[rows]) | np.isin(targets, targets[rows])
    return Drawn(rows, np.flatnonzero(is_copy))
