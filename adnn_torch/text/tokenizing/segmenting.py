"""Dividing the scanner's words further: at apostrophes, by a dictionary, or into subwords."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import regex

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import locate, optional_library
from adnn_torch.text.language import CHINESE_SCRIPTS, JAPANESE_SCRIPTS, Language
from adnn_torch.text.tokenizing.scanner import (
    DEPENDENT,
    HAN_OR_KANA,
    JOINER,
    SOUTHEAST_ASIAN,
    WORD,
    Token,
)

Segmenter = Callable[[str], Sequence[str]]  # a word's parts, which spell it

WORDS_REMEMBERED = 100_000

# Where an apostrophe joins two words, it stays with the one that was shortened or added. In other
# languages it may be a letter, as in Ukrainian.
_BEFORE_SUFFIX = regex.compile(r"(?=['’](?:\p{Ll}+|\p{Lu}{1,2})$)", regex.V1)  # isn 't, Ankara 'da
_AFTER_ELISION = regex.compile(r"(?<=\p{L}['’])", regex.V1)  # l' eau
_APOSTROPHE_CUTS = {
    **dict.fromkeys(["en", "de", "nl", "tr", "az"], _BEFORE_SUFFIX),
    **dict.fromkeys(["fr", "it", "ca", "oc"], _AFTER_ELISION),
}

_HAN_OR_KANA = regex.compile(HAN_OR_KANA, regex.V1)
_SOUTHEAST_ASIAN = regex.compile(SOUTHEAST_ASIAN, regex.V1)
_INSEPARABLE = regex.compile(
    rf"{DEPENDENT}"
    rf"|(?<={JOINER}|\p{{Logical_Order_Exception}})"  # Thai's เ is written before its consonant
    r"|(?<=\p{InSC=Invisible_Stacker})"  # it puts the next consonant under the last
    r"|(?<=\d)[.,:]?\d|(?<=\d[.,:])\d",
    regex.V1,
)


def word_segmenter(language: Language) -> Segmenter:
    """What divides this language's runs of letters into words."""
    if language.script in JAPANESE_SCRIPTS:
        tagger = optional_library("fugashi", "ja").Tagger()
        return _by_dictionary(lambda run: [word.surface for word in tagger(run)])
    if language.script in CHINESE_SCRIPTS:
        jieba = optional_library("jieba", "zh")
        jieba.setLogLevel("WARNING")
        return _by_dictionary(jieba.cut)
    if cuts := _APOSTROPHE_CUTS.get(language.code):
        return lambda word: (word,) if word.isalpha() else cuts.split(word)
    return lambda word: (word,)


def cuts_at_apostrophes(language: Language) -> bool:
    return language.code in _APOSTROPHE_CUTS


def users_segmenter(name: str) -> Segmenter:
    """The function of this dotted name, whose results are checked and remembered."""
    function = locate(name)

    @lru_cache(WORDS_REMEMBERED)
    def segment(word: str) -> Sequence[str]:
        given = function(word)
        parts = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else []
        if not all(isinstance(part, str) for part in parts) or "".join(parts) != word:
            raise InputError(
                f"{name} gave {given!r} for {word!r}; return a list of parts that spell the word."
            )
        return cut(word, map(len, parts))

    return segment


def _by_dictionary(segment: Callable[[str], Iterable[str]]) -> Segmenter:
    return lambda word: cut(word, map(len, segment(word))) if _HAN_OR_KANA.match(word) else (word,)


def letters(word: str) -> Sequence[str]:
    """A run of Thai, Lao, Khmer or Burmese as letters with their marks. Other words stay whole."""
    return cut(word, [1] * len(word)) if _SOUTHEAST_ASIAN.match(word) else (word,)


def cut(word: str, lengths: Iterable[int]) -> list[str]:
    """Parts of these lengths, except that no cut divides a number, or a letter from its marks."""
    ends = {end for end in accumulate(lengths) if 0 < end < len(word)}
    allowed = sorted(end for end in ends if not _INSEPARABLE.match(word, end))
    return [word[start:end] for start, end in pairwise([0, *allowed, len(word)])]


def segmented(tokens: Iterable[Token], segment: Segmenter) -> list[Token]:
    """The tokens, with each word replaced by its parts."""
    result = []
    for token in tokens:
        if token.kind != WORD or len(parts := segment(token.text)) == 1:
            result.append(token)
        else:
            result += [Token(part, WORD, token.spaced and not n) for n, part in enumerate(parts)]
    return result
