"""The references of held-out sentences, against which lists of the model's ids are counted."""

from __future__ import annotations

import numpy as np

from adnn_torch.base.ragged import Ragged, offsets_of
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.evaluation.protocol import Metric, Spelling, Translations
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.vocabulary import Vocabulary


class References:
    """The references of `held_out`, for hypotheses in `vocabulary`, which `target` restores."""

    def __init__(self, held_out: HeldOut, vocabulary: Vocabulary, target: Tokenizer) -> None:
        # A blank is no reference, unless the sentence has no other.
        rows = [[words for words in row if words] or row for row in held_out.references]
        sentences = [words for row in rows for words in row]
        self._spelling = Spelling(vocabulary.extended(sentences), target)
        words = self._spelling.vocabulary.encode(sentences)
        self._references = Translations(words, offsets_of([len(row) for row in rows]))

    def statistics(self, metric: Metric, hypotheses: Ragged, offsets: np.ndarray) -> np.ndarray:
        """[hypotheses, statistics]; `offsets` groups the hypotheses by sentence."""
        lists = Translations(hypotheses, offsets)
        return metric.statistics(lists, self._references, self._spelling)
