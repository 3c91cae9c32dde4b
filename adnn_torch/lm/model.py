"""A language model behind KenLM's C++. Scores are natural logarithms."""

from __future__ import annotations

import gzip
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from adnn_torch import _core
from adnn_torch.base.errors import InputError, reporting_memory
from adnn_torch.base.files import write_lines
from adnn_torch.base.held_file import HeldFile
from adnn_torch.base.progress import log
from adnn_torch.corpus.bitext import Text
from adnn_torch.lm.arpa import arpa_lines, escape, kenlm_refusal, require_order, tidy_lines
from adnn_torch.lm.binary import HEADER_BYTES, is_binary, is_mappable, stored_words
from adnn_torch.lm.kneser_ney import estimate
from adnn_torch.text.lines import normalise, open_bytes
from adnn_torch.text.tokenizing.spacing import continues_word
from adnn_torch.text.vocabulary import FIRST_WORD, Vocabulary

BINARY_NAME, ARPA_NAME = "lm.bin", "lm.arpa.gz"
UNKNOWN_ID = 0  # KenLM's


class LanguageModel:
    """Maps a KenLM binary file. `open` takes any file, and `estimate` makes one from text."""

    def __init__(self, binary: Path | HeldFile, arpa: HeldFile | None = None) -> None:
        """`arpa` is the same model as text. Given a path, it is the one kept beside it, if any."""
        if isinstance(binary, Path):
            if binary.name == BINARY_NAME and binary.with_name(ARPA_NAME).exists():
                arpa = HeldFile(binary.with_name(ARPA_NAME))
            binary = HeldFile(binary)
        self.binary_file, self.arpa_file = binary, arpa
        with _kenlm_errors(self.path), binary.named() as path:
            self.core = _core.LanguageModel.open(os.fsencode(path))
            self._spellings = self._spellings_outside_nfc(stored_words(path))
        self._ids: WeakKeyDictionary[Vocabulary, np.ndarray] = WeakKeyDictionary()

    @classmethod
    def open(cls, path: Path) -> LanguageModel:
        """The user's ARPA or binary file, compressed or not, without keeping a copy."""
        if is_mappable(path):
            return cls(HeldFile(path))
        with tempfile.TemporaryDirectory() as folder:  # the open file outlives its name
            return cls.convert(path, Path(folder), keep_arpa=False)

    @classmethod
    def convert(cls, path: Path, folder: Path, keep_arpa: bool = True) -> LanguageModel:
        """Put the user's ARPA or binary file, compressed or not, into `folder`."""
        if is_mappable(path):
            file = cls(HeldFile(path)).binary_file
            if not file.share_as(folder / BINARY_NAME) and file.is_large:
                log.info(
                    f"{path} was copied once; a file of yours that is read-only (chmod a-w) and on "
                    "the same disk is linked instead."
                )
            return cls(folder / BINARY_NAME)
        with _kenlm_errors(path):
            with open_bytes(path) as stream:
                start = stream.read(HEADER_BYTES)
                if binary := is_binary(start, path):
                    with (folder / BINARY_NAME).open("wb") as copy:
                        copy.write(start)
                        shutil.copyfileobj(stream, copy)
            if binary:
                _core.LanguageModel.open(os.fsencode(folder / BINARY_NAME))
            else:
                _compile_users(path, folder, keep_arpa)
        return cls(folder / BINARY_NAME)

    @classmethod
    def estimate(
        cls,
        text: Text,
        order: int,
        folder: Path,
        keep_arpa: bool = True,
        weights: np.ndarray | None = None,
        is_fragment: np.ndarray | None = None,
        pruned: bool = False,
    ) -> LanguageModel:
        """A Kneser-Ney model of `text`, written into `folder`. See `kneser_ney.estimate`."""
        require_order(order, "lm.order")
        is_subword = np.array([*map(continues_word, text.vocabulary.words)]) if pruned else None
        orders = estimate(text.sentences, order, weights, is_fragment, is_subword)
        _compile(arpa_lines(orders, text.vocabulary), folder, keep_arpa)
        return cls(folder / BINARY_NAME)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.binary_file, self.arpa_file)

    def save(self, folder: Path) -> None:
        """Put the binary file, and the ARPA file if it was kept, into `folder`."""
        self.binary_file.share_as(folder / BINARY_NAME)
        if self.arpa_file:
            self.arpa_file.share_as(folder / ARPA_NAME)

    @property
    def path(self) -> Path:
        """Where the binary file was when it was opened."""
        return self.binary_file.path

    @property
    def arpa(self) -> Path | None:
        """Where the ARPA file was when it was opened, if one was kept."""
        return self.arpa_file.path if self.arpa_file else None

    @property
    def order(self) -> int:
        return self.core.order

    @property
    def unknown_score(self) -> float:
        """ln p of a word that the model lacks, without context."""
        return float(self._alone(np.array([UNKNOWN_ID], "u4"))[0])

    def spelling(self, word: str) -> str:
        """How the model spells a word, which we always have in NFC."""
        return self._spellings.get(word, word)

    def _spellings_outside_nfc(self, words: list[str]) -> dict[str, str]:
        """For each word that the model has only in other forms than NFC, the likeliest of them."""
        others = sorted(word for word in words if word != normalise(word))
        if not others:
            return {}
        ids = self.core.index(others)
        needed = (ids != UNKNOWN_ID) & (self.core.index([*map(normalise, others)]) == UNKNOWN_ID)
        likeliest_last = np.argsort(self._alone(ids), kind="stable")
        return {normalise(others[i]): others[i] for i in likeliest_last if needed[i]}

    def _alone(self, ids: np.ndarray) -> np.ndarray:
        """ln p of each of KenLM's `ids` as a 1-gram."""
        symbols = np.arange(len(ids), dtype=np.int32) + FIRST_WORD
        by_symbol = np.concatenate([np.zeros(FIRST_WORD, "u4"), ids])
        return self.core.score_targets(symbols, np.arange(len(ids) + 1), by_symbol, 1)[0]

    def ids(self, vocabulary: Vocabulary) -> np.ndarray:
        """KenLM's id for each of the vocabulary's."""
        self.binary_file.require_unchanged()  # every query begins here
        if vocabulary not in self._ids:
            below = self.ids(vocabulary.base) if vocabulary.base else np.zeros(FIRST_WORD, "u4")
            own = self.core.index([escape(self.spelling(word)) for word in vocabulary.own_words])
            self._ids[vocabulary] = np.concatenate([below, own])
        return self._ids[vocabulary]

    def score(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """ln p of each whole sentence."""
        text = Text.of(sentences)
        encoded = text.sentences
        return self.core.score_sentences(encoded.values, encoded.offsets, self.ids(text.vocabulary))


def _compile_users(arpa: Path, folder: Path, keep_arpa: bool) -> None:
    try:
        _compile((line for _, line in tidy_lines(arpa)), folder, keep_arpa)
    except ValueError as error:
        if isinstance(error, InputError) or " Byte: " not in str(error):
            raise
        raise kenlm_refusal(arpa, str(error)) from None


def _compile(lines: Iterable[str], folder: Path, keep_arpa: bool) -> None:
    plain = folder / "lm.arpa"
    write_lines(plain, lines)
    try:
        _core.LanguageModel.compile(os.fsencode(plain), os.fsencode(folder / BINARY_NAME))
    except OSError as error:
        raise OSError(f"cannot write {folder / BINARY_NAME}: {_cause(error)}") from None
    if keep_arpa:
        with (
            plain.open("rb") as text,
            gzip.GzipFile(folder / ARPA_NAME, "wb", 1, mtime=0) as packed,
        ):
            shutil.copyfileobj(text, packed)
    plain.unlink()


@contextmanager
def _kenlm_errors(path: Path) -> Iterator[None]:
    try:
        with reporting_memory(f"reading {path}"):
            yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"{path}: KenLM cannot read it ({_cause(error)}); build it again."
        ) from None


def _cause(error: Exception) -> str:
    return str(error).strip().split("\n")[-1]  # the lines before it locate KenLM's source
