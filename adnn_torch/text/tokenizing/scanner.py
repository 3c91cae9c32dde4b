"""Dividing a line into tokens, by rules that are the same for every language.

Only white space is lost: the tokens, with a space before those that are `spaced`, spell the line.
Patterns and classes of characters are in the version 1 syntax of the `regex` library.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import regex

# Scripts that have no spaces between words. Unicode gives the kana's length marks no script.
HAN_OR_KANA = r"[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ーｰ〆ﾞﾟ]"
SOUTHEAST_ASIAN = r"[\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]"
UNSPACED = rf"[{HAN_OR_KANA}{SOUTHEAST_ASIAN}\p{{sc=Tibetan}}]"

# Full-width punctuation, whose glyphs have their own white space.
WIDE_PUNCTUATION = r"[[\u3001-\u303f\u30fb\uff01-\uff65]&&[\p{P}\p{S}]]"

# The soft hyphen, Mongolian vowel separator, zero-width non-joiner and joiner, and word joiner.
JOINER = r"[\u00ad\u180e\u200c\u200d\u2060]"
# What belongs to the letter before it. A few spacing vowels, such as Thai's ำ, count as letters.
DEPENDENT = rf"[\p{{M}}\p{{GCB=Extend}}\p{{GCB=SpacingMark}}{JOINER}]"

NO_BREAK_SPACE = r"[\u00a0\u202f]"


WORD = "word"  # the only kind that is cased, or divided further
LITERAL = "literal"  # an address, number, time or placeholder
TAG = "tag"
SIGN = "sign"  # punctuation, a symbol or an emoji


class Token(NamedTuple):
    """A stretch of a line. It is `spaced` if white space, or the line's start, comes before it."""

    text: str
    kind: str
    spaced: bool


_ALPHANUMERIC = rf"[[\p{{L}}\p{{N}}_]--{UNSPACED}]"
_IN_WORD = rf"[{_ALPHANUMERIC}{DEPENDENT}]"
_IN_NAME = rf"[{_IN_WORD}\-]"
_UNSPACED_RUN = rf"[{UNSPACED}&&[\p{{L}}\p{{Nl}}]][[{UNSPACED}&&[\p{{L}}\p{{Nl}}]]{DEPENDENT}]*+"

_INITIALS = r"(?:[\p{Lu}\p{Ll}]\.){2,}+"  # U.S., z.B.
_CONNECTOR = r"[\-\u2010\u2011'’·׳״]|(?<=\d)[.,:](?=\d)"  # well-known, isn't, v1.2
_WORD = rf"{_ALPHANUMERIC}{_IN_WORD}*+(?:(?:{_CONNECTOR}){_ALPHANUMERIC}{_IN_WORD}*+)*+"

_THOUSANDS = rf"[{NO_BREAK_SPACE}'’，]\d{{3}}(?!\d)"
_DIGITS = rf"(?:(?<![^ (])[\-+−])?\d++(?:[.,:/\-٫٬．：]\d++|{_THOUSANDS})*+(?:[eE][\-+]?\d++)?+"
_NUMBER = rf"{_DIGITS}(?!{_IN_WORD}|-{_ALPHANUMERIC})"  # 20th and 3-fold are words

# Chinese or Japanese that follows an address without a space is usually the sentence going on.
_IN_URL = rf"[^\s<>\"“”„«»()\[\]{WIDE_PUNCTUATION}{UNSPACED}]"
_URL_PART = (
    rf"{_IN_URL}|\({_IN_URL}*+\)|\[{_IN_URL}*+\]|(?<=[/=#]){_UNSPACED_RUN}(?!{WIDE_PUNCTUATION})"
)
_URL = rf"(?:[A-Za-z][A-Za-z+]{{1,15}}://|www\.|mailto:)(?:{_URL_PART})+(?<![.,;:!?'’…])"
# Repetitions are bounded so that a long line without spaces is still scanned in linear time.
_EMAIL = rf"{_ALPHANUMERIC}[{_IN_NAME}.+%]{{0,63}}+@{_IN_NAME}++(?:\.{_IN_NAME}++)*+"
_DOTTED_NAME = (  # example.org:8080/a, notes.txt
    rf"{_ALPHANUMERIC}{_IN_NAME}{{0,63}}+(?:\.[a-z]{_IN_NAME}++)++"
    rf"(?::\d{{2,5}}(?!\w))?(?:/(?:{_URL_PART})*(?<![.,;:!?'’…]))?"
)
_PATH = rf"(?<![^ (])(?:~|[A-Z]:)?(?:[/\\]\.?{_IN_NAME}++(?:\.{_IN_NAME}++)*+){{2,}}"
_HANDLE = rf"(?<!{_IN_WORD})[@#](?=\p{{L}}){_ALPHANUMERIC}{_IN_WORD}*+"

_FORMAT = r"(?:\d+\$|\(\w+\))?[\-+#]?[\d*]*+(?:\.[\d*]+)?(?:hh?|ll?|[Ljzt])?[diouxXeEfFgGcsSpr@]"
# After a number it is a percent sign, as in 5%ig and 5 %ig, unless that is the 1 of %1%2.
_PRINTF = rf"(?<!(?<!%)\d)%(?:{_FORMAT}|\d(?!\d))(?!(?<=\d %\p{{L}})\p{{Ll}})"
_BRACES = r"\{\{[^{}]{1,64}\}\}|[$%#]?\{[^\s{}]{0,64}\}"
_VARIABLE = r"\$[A-Za-z_][A-Za-z_0-9]*+"
_ENTITY = r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"

# The first attribute must have a value, or `a <b and c> d` would hold a tag.
_NAME, _VALUE = r"[A-Za-z0-9_][A-Za-z0-9_:.\-]*+", r"""=(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++)"""
TAG_PATTERN = rf"</?{_NAME}(?: {_NAME}{_VALUE}(?: {_NAME}(?:{_VALUE})?)*+)? ?/?>"
# The elements whose text is no part of a neighbour's sentence.
HTML_BLOCK = "p|div|h[1-6]|[uod]l|li|d[td]|table|t[rdh]|caption|blockquote|title|option|button"

_FRENCH_SIGN = rf"{NO_BREAK_SPACE}[!?:;»%]|«{NO_BREAK_SPACE}"

_ADDRESSES = _URL, _EMAIL, _DOTTED_NAME, _PATH, _HANDLE
_PLACEHOLDERS = _PRINTF, _BRACES, _VARIABLE
# Numbers and entities are not among these, as 3,5 may become 3.5, and &amp; may become a word.
ADDRESS_OR_PLACEHOLDER = "|".join([*_ADDRESSES, *_PLACEHOLDERS])
_VERBATIM = f"{ADDRESS_OR_PLACEHOLDER}|{TAG_PATTERN}"

_KINDS = (  # the first that matches is taken
    (WORD, [r"[A-Za-z]++(?= |[.,]?$)"]),  # a short cut for the commonest case
    (LITERAL, [*_ADDRESSES, _NUMBER, *_PLACEHOLDERS, _ENTITY, "%%"]),
    (WORD, [_INITIALS, _WORD, _UNSPACED_RUN]),
    (TAG, [TAG_PATTERN]),
    (SIGN, [_FRENCH_SIGN, r"\.\.++|--++|……", r"\X"]),
)
_TOKEN = " ?(?:" + "|".join(f"(?P<{kind}>{'|'.join(forms)})" for kind, forms in _KINDS) + ")"

# A no-break space is kept where typography wants one: in 10 000, and in French punctuation.
_WHITE_SPACE = regex.compile(
    rf"(?:\d{NO_BREAK_SPACE}(?=\d{{3}}(?!\d))|(?<=\S){NO_BREAK_SPACE}(?=[!?:;»%])"
    rf"|«{NO_BREAK_SPACE}(?=\S))(*SKIP)(*FAIL)|[\s\x1c-\x1f]+",
    regex.V1,
)


@cache
def _compiled(pattern: str) -> regex.Pattern:
    """The long patterns are slow to compile, and tokenised text never needs them."""
    return regex.compile(pattern, regex.V1)


def scan(line: str) -> list[Token]:
    """The tokens of ordinary text. A run of an unspaced script is one word."""
    # A printable line has no white space but the space, and the built-in is much faster.
    line = " ".join(line.split()) if line.isprintable() else _WHITE_SPACE.sub(" ", line).strip(" ")
    return [
        Token(match[kind := match.lastgroup], kind, match[0][0] == " ")
        for match in _compiled(_TOKEN).finditer(f" {line}" if line else "")
    ]


def as_token(word: str) -> Token:
    """A word of text that is tokenised already, with the kind of its first part."""
    return Token(word, _compiled(_TOKEN).match(word).lastgroup, True)


def is_verbatim(text: str) -> bool:
    """Whether a token is an address, a placeholder or a tag, which no translation may change."""
    return _compiled(_VERBATIM).fullmatch(text) is not None


def number_value(text: str) -> str | None:
    """The digits of a number, a date or a time, the same for 1,000.5 and 1 000,5; or None."""
    if not _compiled(_DIGITS).fullmatch(text):
        return None
    groups = regex.findall(r"\d+", regex.sub(r"(?<=\d)\D(?=\d{3}(?!\d))", "", text))
    sign = "-" if text[0] in "-−" else ""
    return sign + ".".join("".join(str(int(digit)) for digit in group) for group in groups)


def takes_next_argument(text: str) -> bool:
    """Whether a token is a placeholder that has neither a name nor a number, as %s and {} have."""
    return text == "{}" or bool(_compiled(rf"%(?!\d+\$|\(){_FORMAT}").fullmatch(text))


def spelled(tokens: Iterable[Token]) -> str:
    """The line that these tokens came from."""
    return "".join(f" {t.text}" if t.spaced else t.text for t in tokens).removeprefix(" ")
