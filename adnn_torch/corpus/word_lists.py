"""Word lists among the training files: telling them from sentences, and aligning their entries."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import regex

from adnn_torch.base.ragged import Ragged, offsets_of
from adnn_torch.corpus.bitext import Bitext

# In a script without spaces, about as many letters as make a word.
_WORD = regex.compile(r"\p{Han}{1,2}|[\p{Hiragana}\p{Katakana}]{1,4}|\p{Line_Break=SA}{1,6}|\S+")
_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}\W*$")
_HEADWORD, _GLOSS = 2, 6  # the most words of an entry's shorter side, and of its longer one
_LEAST_ENTRIES = 0.7  # of a list's rows; the rest may be idioms and abbreviations


def is_word_list(rows: Sequence[Sequence[str]]) -> bool:
    """Whether most of these pairs of lines are a word or two and its gloss, without a full stop."""
    filled = [row[:2] for row in rows if all(side.strip() for side in row[:2])]
    return bool(filled) and sum(map(_is_entry, filled)) >= _LEAST_ENTRIES * len(filled)


def _is_entry(pair: Sequence[str]) -> bool:
    shorter, longer = sorted(len(_WORD.findall(side)) for side in pair)
    return shorter <= _HEADWORD and longer <= _GLOSS and not all(map(_SENTENCE_END.search, pair))


def with_whole_entries(alignment: Ragged, bitext: Bitext) -> Ragged:
    """Link each word of an entry that has no link, to the word that stands opposite it.

    An entry is known to be a phrase pair, and a rule must begin and end with linked words.
    """
    if not bitext.is_entry.any():
        return alignment
    sides = bitext.source.sentences, bitext.target.sentences
    links = [np.column_stack([alignment.rows, alignment.values])]  # pair, source word, target word
    for side, (own, other) in enumerate([sides, sides[::-1]]):
        is_loose = bitext.is_entry[own.rows]
        is_loose[own.offsets[alignment.rows] + alignment.values[:, side]] = False
        rows, places = own.rows[is_loose], own.columns[is_loose]
        opposite = (2 * places + 1) * other.lengths[rows] // (2 * own.lengths[rows])
        links.append(np.column_stack([rows, *([opposite, places] if side else [places, opposite])]))
    found = np.unique(np.concatenate(links), axis=0)
    lengths = np.bincount(found[:, 0], minlength=len(bitext))
    return Ragged(found[:, 1:].astype(alignment.values.dtype), offsets_of(lengths))
