"""BLEU of whole k-best lists, as sacreBLEU would count it in their restored text.

Detokenising every hypothesis would take longer than the search. But sacreBLEU's tokenisers look
no further than the next space, and lists repeat themselves. So tokens that marks join are grouped
in NumPy, and only each distinct group is restored and tokenised.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from sacrebleu.metrics import BLEU

from adnn_torch import _core
from adnn_torch.base.ragged import Ragged, argmax_rows, compact, offsets_of
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.search.bleu import (
    LENGTH,
    MATCHES,
    REFERENCE_LENGTH,
    TOTALS,
    bleu_of_sums,
    sentence_bleu,
)
from adnn_torch.text.lines import split
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing.spacing import JOINED
from adnn_torch.text.vocabulary import Vocabulary


class Quality(NamedTuple):
    """A corpus' BLEU, and the length of its translations over that of its references."""

    bleu: float  # 0 to 100
    length_ratio: float


class References:
    """The references of `held_out`, in the ids of the hypotheses' `vocabulary`.

    If the `target` tokeniser marks spacing, n-grams are counted in the text that it restores.
    """

    def __init__(
        self, held_out: HeldOut, vocabulary: Vocabulary, target: Tokenizer | None = None
    ) -> None:
        # A blank is no reference, unless the sentence has no other.
        rows = [[words for words in row if words] or row for row in held_out.references]
        sentences = [words for row in rows for words in row]
        self._vocabulary = vocabulary
        self._scored = ScoredWords(target) if target and target.marks_spacing else None
        if self._scored:
            spellings = vocabulary.extended(sentences)
            self._words = self._scored(spellings.encode(sentences), spellings)
        else:
            self._words = vocabulary.encode(sentences)
        self._offsets = offsets_of([len(row) for row in rows])

    def statistics(self, hypotheses: Ragged, offsets: np.ndarray) -> np.ndarray:
        """[hypotheses, 10]; `offsets` groups the hypotheses by sentence."""
        if self._scored:
            hypotheses = self._scored(hypotheses, self._vocabulary)
        references = self._words.values, self._words.offsets, self._offsets
        return _core.bleu_statistics(hypotheses.values, hypotheses.offsets, offsets, *references)


def quality(statistics: np.ndarray) -> Quality:
    """The quality of a corpus, from the [sentences, 10] statistics of its translations."""
    total = statistics.sum(0).tolist()
    score = BLEU.compute_bleu(
        total[MATCHES], total[TOTALS], total[LENGTH], total[REFERENCE_LENGTH], "exp"
    )
    return Quality(score.score, total[LENGTH] / max(total[REFERENCE_LENGTH], 1))


_PASSES = 3


def oracle(statistics: np.ndarray, offsets: np.ndarray) -> Quality:
    """Found greedily, one sentence at a time, so it is a lower bound on the true best.

    `statistics` is [hypotheses, 10], and `offsets` groups its rows by sentence.
    """
    starts = argmax_rows(sentence_bleu(statistics), offsets), offsets[:-1].copy()
    chosen = max(starts, key=lambda choice: quality(statistics[choice]).bleu)
    total = statistics[chosen].sum(0)
    for sentence in np.tile(np.arange(len(chosen)), _PASSES):
        rest = total - statistics[chosen[sentence]]
        rows = statistics[offsets[sentence] : offsets[sentence + 1]]
        bleus = bleu_of_sums(rest + rows)
        if bleus.max() > 0:
            chosen[sentence] = offsets[sentence] + bleus.argmax()
        total = rest + statistics[chosen[sentence]]
    return quality(statistics[chosen])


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
    """The words' ids, with a row for each run of tokens that marks join."""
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
