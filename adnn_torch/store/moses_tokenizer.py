"""Version 1 of the tokeniser, which guesses spacing by Moses's rules.

Saved models depend on exactly what it does, faults included, so it does not change.
"""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Iterable
from functools import cached_property

from adnn_torch.base.imports import optional_library
from adnn_torch.text.lines import split
from adnn_torch.text.tokenizer import Tokenizer

_UNSPACED_LANGUAGES = ("ja", "zh")
_SPACE_OUTSIDE_LATIN = re.compile(r"(?<![!-~]) | (?![!-~])")


class MosesTokenizer(Tokenizer):
    """Uses sacremoses, or fugashi for `ja` and jieba for `zh`. It has no marks and no subwords."""

    @property
    def marks_spacing(self) -> bool:
        return False

    @property
    def finds_verbatim(self) -> bool:
        return False

    def tokenize(self, line: str) -> list[str]:
        words = self._words(line.lower() if self.case == "lower" else line)
        if self.case == "truecase" and (first := _first_word(words)) is not None:
            word = words[first]
            if word[1:] == word[1:].lower():  # a sentence's start does not explain other capitals
                words[first] = self.capitalised.get(word.lower(), word.lower())
        return words

    def detokenize(self, words: Iterable[str]) -> str:
        words = list(words)
        if self.case == "truecase" and (first := _first_word(words)) is not None:
            words[first] = words[first][0].upper() + words[first][1:]
        return self.join(words)

    def join(self, words: Iterable[str]) -> str:
        return self._join(list(words)) if self.raw else " ".join(words)

    def _words(self, line: str) -> list[str]:
        return split(" ".join(self._split(line)) if self.raw else line)

    @cached_property
    def _split(self) -> Callable[[str], Iterable[str]]:
        if self.language == "ja":
            tagger = optional_library("fugashi", "ja").Tagger()
            return lambda line: (w.surface for w in tagger(line) if not w.surface.isspace())
        if self.language == "zh":
            jieba = optional_library("jieba", "zh")
            jieba.setLogLevel("WARNING")
            return lambda line: (word for word in jieba.cut(line) if not word.isspace())
        moses = importlib.import_module("sacremoses").MosesTokenizer(self.language)
        return lambda line: moses.tokenize(line, escape=False)

    @cached_property
    def _join(self) -> Callable[[list[str]], str]:
        if self.language in _UNSPACED_LANGUAGES:
            return lambda words: _SPACE_OUTSIDE_LATIN.sub("", " ".join(words))
        moses = importlib.import_module("sacremoses").MosesDetokenizer(self.language)
        return lambda words: moses.detokenize(words, unescape=False)


def _first_word(words: list[str]) -> int | None:
    return next((i for i, word in enumerate(words) if word[0].isalnum()), None)
