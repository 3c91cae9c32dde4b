"""Whole k-best lists as the words that sacreBLEU would count in their restored text.

Detokenising every hypothesis would take longer than the search. But sacreBLEU's tokenisers look
no further than the next space, and lists repeat themselves. So tokens that marks join are grouped
in NumPy, and only each distinct group is restored and tokenised.
"""

from __future__ import annotations

import numpy as np
from sacrebleu.metrics import BLEU

from adnn_torch.base.ragged import Ragged, compact
from adnn_torch.text.lines import split
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing.spacing import JOINED
from adnn_torch.text.vocabulary import Vocabulary


class ScoredWords:
    """Turns rows of a tokeniser's marked tokens into rows of scored words, in ids of its own."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._divide = BLEU(tokenize=tokenizer.bleu_tokenizer).tokenizer
        self._words = Vocabulary()

    def __call__(self, rows: Ragged, vocabulary: Vocabulary) -> Ragged:
        """`vocabulary` spells the ids in `rows`."""
        groups = _joined_groups(rows, vocabulary)
        row_starts = np.searchsorted(groups.offsets, rows.offsets)
        is_first = np.zeros(len(groups) + 1, bool)  # of its row, so that truecasing capitalises it
        is_first[row_starts] = True
        keys = _hashes(groups) + is_first[:-1]
        _, examples, places = np.unique(keys, return_index=True, return_inverse=True)
        distinct = [self._ids(vocabulary.decode(groups[g]), is_first[g]) for g in examples]
        words = Ragged.from_rows(distinct).take(places)
        return Ragged(words.values, words.offsets[row_starts])

    def _ids(self, tokens: list[str], is_first: bool) -> list[int]:
        text = self._tokenizer.detokenize(tokens) if is_first else self._tokenizer.join(tokens)
        return [self._words.add(word) for word in split(self._divide(text))]


def _joined_groups(rows: Ragged, vocabulary: Vocabulary) -> Ragged:
    """The same ids, with a row for each run of tokens that marks join."""
    distinct, places = compact(rows.values)
    spellings = [vocabulary.word(symbol) for symbol in distinct.tolist()]
    joins_left = np.array([word.startswith(JOINED) for word in spellings], bool)[places]
    joins_right = np.array([word.endswith(JOINED) for word in spellings], bool)[places]
    starts = np.ones(len(places) + 1, bool)
    starts[1:-1] = ~(joins_right[:-1] | joins_left[1:])
    starts[rows.offsets] = True
    return Ragged(rows.values, np.flatnonzero(starts))


def _hashes(rows: Ragged) -> np.ndarray:
    """64 bits for each row: its ids, which are never zero, times a random number for each place."""
    width = int(rows.lengths.max(initial=0))
    factors = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64)
    return rows.sums(rows.values.astype(np.uint64) * factors[rows.columns])
