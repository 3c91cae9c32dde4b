"""A corpus many times its size, with as many new words and n-grams as real text would bring.

Each further copy shuffles the pairs of words that are linked one to one among those of about the
same frequency. That makes new n-grams and phrases, whose two sides still translate each other.
Words that occur once are spelled anew in each copy.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import numpy as np

from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Bitext, Text

_FUNCTION_WORDS = 30  # the most frequent source words stay, as do their n-grams in real text


def copies(bitext: Bitext, alignment: Ragged) -> Iterator[tuple[Iterator[str], Iterator[str]]]:
    """Without end: the lines of each side of the `bitext` itself, and then of its variants."""
    sides = bitext.source, bitext.target
    f, e = (
        text.sentences.offsets[alignment.rows] + positions
        for text, positions in zip(sides, alignment.values.T, strict=True)
    )
    source_ids = bitext.source.sentences.values[f]
    movable = (np.bincount(f)[f] == 1) & (np.bincount(e)[e] == 1) & (source_ids > _FUNCTION_WORDS)
    f, e = f[movable], e[movable]
    bands = np.log2(bitext.source.counts[source_ids[movable]]).astype(int)
    in_order, random = np.argsort(bands, kind="stable"), np.random.default_rng(0)
    for number in count():
        shuffled = np.argsort(bands + random.random(len(bands))) if number else in_order
        yield (
            _lines(bitext.source, f[in_order], f[shuffled], number),
            _lines(bitext.target, e[in_order], e[shuffled], number),
        )


def _lines(text: Text, places: np.ndarray, origins: np.ndarray, number: int) -> Iterator[str]:
    ids, spellings = text.sentences.values.copy(), np.array(text.vocabulary.words, object)
    ids[places] = ids[origins]
    spellings[text.counts == 1] += f"_{number}" if number else ""
    return (" ".join(words.tolist()) for words in Ragged(spellings[ids], text.sentences.offsets))
