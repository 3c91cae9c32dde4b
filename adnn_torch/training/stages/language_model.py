"""The stages that make language models: the first, and the further ones of texts and files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.base.files import file_digest
from adnn_torch.base.progress import log
from adnn_torch.corpus import checks
from adnn_torch.corpus.bitext import Bitext, HeldOut, Sentence, Text
from adnn_torch.corpus.reading import read_monolingual
from adnn_torch.features.dense import LM, of_lm
from adnn_torch.lm.checks import warn_of_gaps
from adnn_torch.lm.model import BINARY_NAME, LanguageModel
from adnn_torch.text.lines import open_bytes
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.training.cache import Cache, Stage, Stored, Work
from adnn_torch.training.config import TrainConfig
from adnn_torch.training.split_paths import paths_of

_LEAST_OVERLAP = 0.01  # of a fold's words: less is not worth estimating a large model again


@dataclass(frozen=True, eq=False)
class EstimatedLm(Stage):
    """A Kneser-Ney model of `text`. With `keep_arpa`, it is also kept as text, for export."""

    text: Text
    order: int
    keep_arpa: bool = True
    weights: np.ndarray | None = None  # [rows]
    is_fragment: np.ndarray | None = None  # [rows]: whether it is no whole sentence

    @classmethod
    def of(cls, bitext: Bitext, order: int, keep_arpa: bool = True) -> EstimatedLm:
        """The model of the bitext's target side."""
        of_rows = (bitext.weights, bitext.is_entry) if bitext.provenance else ()
        return cls(bitext.target, order, keep_arpa, *of_rows)

    def build(self, work: Work) -> None:
        of_rows = self.weights, self.is_fragment
        LanguageModel.estimate(self.text, self.order, work.output, self.keep_arpa, *of_rows)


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


LmInput = tuple[Path, Text | Stored]  # a file, with its sentences or as a model

_SAMPLE = 1000  # sentences by which a text is judged
_LEAST_LEAK = 0.05  # of a split's words; short sentences recur in any text


def read_lm_inputs(
    config: TrainConfig, tokenizer: Tokenizer, held_out: Mapping[str, HeldOut]
) -> list[LmInput]:
    """Each further model's file, checked. `tokenizer` is the target side's."""
    inputs: list[LmInput] = []
    for path in (*paths_of(config.data.monolingual), *paths_of(config.lm.text)):
        text = read_monolingual(path, (config.data.src, config.data.tgt), tokenizer)
        inputs.append((path, _checked(text, path, held_out)))
    for path in paths_of(config.lm.further):
        with open_bytes(path):
            inputs.append((path, Stored(path, file_digest(path))))
    return inputs


def further_lm(number: int, given: LmInput, order: int, target: Text, cache: Cache) -> FurtherLm:
    """The run's language model of this `number`, from 0. `target` is the bitext's side."""
    (path, content), name = given, of_lm(LM, number)
    if isinstance(content, Text):
        lm = FurtherLm(name, cache.result(name, EstimatedLm(content, order)), content, order)
    else:
        lm = FurtherLm(name, cache.result(name, ConvertedLm(content)))
    warn_of_gaps(LanguageModel(lm.files.path / BINARY_NAME), target, str(path))
    return lm


def _checked(text: Text, path: Path, held_out: Mapping[str, HeldOut]) -> Text:
    """The text without a split's references, if it has more of them than chance would give."""
    sample = text.take(np.arange(min(len(text.sentences), _SAMPLE)))
    checks.warn_of_unsegmented(sample.words(), str(path))
    for split, sentences in held_out.items():
        references = [words for row in sentences.references for words in row if words]
        if (share := share_held(text, references)) >= _LEAST_LEAK:
            text = text.take(np.flatnonzero(~Text.of(references).has_each_of(text)))
            if not len(text.sentences):
                raise InputError(
                    f"{path}: it has only the {split} split's references; leave it out."
                )
            log.warning(
                f"{path}: {share:.0%} of the {split} split's references are left out of it."
            )
    log.info(f"{path}: {len(text.sentences)} sentences for a further language model")
    return text
