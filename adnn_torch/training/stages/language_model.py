"""The stages that make a language model's files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.base.files import file_digest
from adnn_torch.corpus.bitext import Sentence, Text
from adnn_torch.lm.model import LanguageModel
from adnn_torch.training.cache import Cache, Stage, Stored, Work

_LEAST_OVERLAP = 0.01  # of a fold's words: less is not worth estimating a large model again


@dataclass(frozen=True, eq=False)
class EstimatedLm(Stage):
    """A Kneser-Ney model of `text`. With `keep_arpa`, it is also kept as text, for export."""

    text: Text
    order: int
    keep_arpa: bool = True

    def build(self, work: Work) -> None:
        LanguageModel.estimate(self.text, self.order, work.output, self.keep_arpa)


@dataclass(frozen=True, eq=False)
class ConvertedLm(Stage):
    """The user's ARPA or binary file."""

    file: Stored

    def build(self, work: Work) -> None:
        LanguageModel.convert(self.file.path, work.output)
        if file_digest(self.file.path) != self.file.digest:
            raise InputError(f"{self.file.path} changed while it was being read; run again.")


@dataclass(frozen=True, eq=False)
class FurtherLm:
    """The folder of the model whose feature is `name`, and any `text` it was estimated from."""

    name: str
    files: Stored
    text: Text | None = None
    order: int = 0

    def without(self, fold: Text, label: str, cache: Cache) -> FurtherLm | None:
        """The model that has not seen `fold`, as monolingual text often includes the bitext's.

        It is None if the text has nothing else.
        """
        if self.text is None or share_held(self.text, fold.words()) < _LEAST_OVERLAP:
            return self
        rest = self.text.take(np.flatnonzero(~fold.has_each_of(self.text)))
        if not len(rest.sentences):
            return None
        stage = EstimatedLm(rest, self.order, keep_arpa=False)
        return replace(self, files=cache.result(f"{self.name} without {label}", stage), text=rest)


def share_held(text: Text, sentences: Sequence[Sentence]) -> float:
    """The share of the words of `sentences` that are in a sentence which `text` has too."""
    lengths = np.array([len(words) for words in sentences])
    return lengths[text.contains(sentences)].sum() / lengths.sum() if sentences else 0.0
