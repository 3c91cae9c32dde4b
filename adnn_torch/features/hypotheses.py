"""Whole translations as tensors and as text: what a rescorer's `forward` receives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.errors import InputError
from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Text
from adnn_torch.features.batch import known_only
from adnn_torch.text.tokenizer import Tokenizers


@dataclass(frozen=True, eq=False)
class Spelling:
    """What the ids of a batch stand for."""

    source: Text  # a row per sentence
    target: Text  # a row per translation
    tokenizers: Tokenizers
    links: Callable[[], Ragged]  # per translation, (source position, target position)


@dataclass(frozen=True, eq=False)
class HypothesisBatch:
    """n translations of m sentences, with the ids of `RuleBatch` and padded with 0.

    Text, spellings and alignments are built when they are first used.
    """

    sentences: Tensor  # [m, longest]: the source sentences
    sentence_ids: Tensor  # [n]: each translation's row of `sentences`
    words: Tensor  # [n, longest]: the translations
    spelling: Spelling | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls, spelling: Spelling, sentence_ids: np.ndarray, device: torch.device
    ) -> HypothesisBatch:
        """`sentence_ids` gives each row of `spelling.target` its row of `spelling.source`."""
        sentences, words = (
            known_only(text.sentences.padded(), text.vocabulary)
            for text in (spelling.source, spelling.target)
        )
        ids = partial(torch.as_tensor, dtype=torch.long, device=device)
        return cls(ids(sentences), ids(sentence_ids), ids(words), spelling)

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def source_text(self) -> list[str]:
        """[m]: the source sentences as ordinary text."""
        return list(map(self._spelling.tokenizers.source.detokenize, self.sentence_spellings))

    @cached_property
    def text(self) -> list[str]:
        """[n]: the translations as the user would get them."""
        return list(map(self._spelling.tokenizers.target.detokenize, self.spellings))

    @cached_property
    def sentence_spellings(self) -> list[list[str]]:
        """[m]: the words of each row of `sentences`, unknown ones included."""
        return self._spelling.source.words()

    @cached_property
    def spellings(self) -> list[list[str]]:
        """[n]: the words of each row of `words`, unknown ones included."""
        return self._spelling.target.words()

    @cached_property
    def alignment(self) -> Tensor:
        """[n, longest sentence, longest translation]: which words are linked."""
        links = self._spelling.links()
        linked = np.zeros((len(self), self.sentences.shape[1], self.words.shape[1]), bool)
        linked[links.rows, links.values[:, 0], links.values[:, 1]] = True
        return torch.as_tensor(linked, device=self.words.device)

    @property
    def tokenizers(self) -> Tokenizers:
        """The tokenisers that made the words."""
        return self._spelling.tokenizers

    @property
    def _spelling(self) -> Spelling:
        if self.spelling is None:
            raise InputError(
                "this batch was made from ids alone; in `fit`, use data.hypotheses(rows)."
            )
        return self.spelling
