"""Dividing a paragraph into sentences, and joining their translations."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from functools import cache

import regex

from adnn_torch.text.language import Language
from adnn_torch.text.tokenizing.scanner import (
    HTML_BLOCK,
    NO_BREAK_SPACE,
    TAG_PATTERN,
    WIDE_PUNCTUATION,
)

# German closes a quotation with “ or «. French, and tokenised text, have a space before a closer.
_CLOSER = rf"[\p{{Pe}}\p{{Pf}}\"']|[“‘«](?!\S)|[ {NO_BREAK_SPACE}][\p{{Pe}}\p{{Pf}}](?!\w)|</\w+>"
_CLOSER += r"|[*_~`]++(?!\w)"  # of Markdown's emphasis
_ENDING = regex.compile(
    rf"{TAG_PATTERN}(*SKIP)(*FAIL)"
    rf"|(?P<stop>[\p{{Sentence_Terminal}}…]++)(?P<closers>(?:{_CLOSER})*+)(?P<space>\s*+)",
    regex.V1,
)
_BETWEEN_BLOCKS = regex.compile(rf"(?i)(?<=</(?:{HTML_BLOCK})>)\s*+(?=<(?:{HTML_BLOCK})[ >])")
_LAST_WORD = regex.compile(r"(?r)[\w.]{0,32}")  # matched backwards
_NEXT_LETTER = regex.compile(rf"(?:{TAG_PATTERN}|\W){{0,8}}+(\w?)", regex.V1)
_GOES_ON = regex.compile(r"[,;:，、]|(?<=[」』] ?)(?:と|って)")  # 「行く。」と言った
# A list's number has no word before it.
_HAS_WORD = regex.compile(rf"{TAG_PATTERN}(*SKIP)(*FAIL)|\w", regex.V1)
_INITIALS = regex.compile(r"(?:\p{LC}\.)*\p{LC}")  # J. Smith, z. B., U.S.
_WIDE_STOP = regex.compile(r"[。｡！？]|(?<!\d)．")
_ENDS_WIDE = regex.compile(rf"(?r){WIDE_PUNCTUATION}(?:[\p{{Pf}}\p{{Pe}}]|</\w+>)*", regex.V1)


def split_sentences(line: str, language: Language) -> list[str]:
    """The sentences of a line, ordinary or tokenised. A blank line is one empty sentence."""
    blocks = _BETWEEN_BLOCKS.split(line) if "</" in line else [line]
    return [sentence for block in blocks for sentence in _sentences(block, language)]


def _sentences(text: str, language: Language) -> Iterator[str]:
    start, has_capitals = 0, text != text.lower()
    for ending in _ENDING.finditer(text):
        if ending.end() < len(text) and _ends_sentence(ending, language, has_capitals):
            yield text[start : ending.start("space")]
            start = ending.end()
    yield text[start:]


def needs_space_after(sentence: str, unspaced: bool) -> bool:
    """Whether a space follows a sentence. In an `unspaced` language, none follows a wide stop."""
    return not (unspaced and _ENDS_WIDE.match(sentence))


def _ends_sentence(ending: regex.Match[str], language: Language, has_capitals: bool) -> bool:
    line = ending.string
    if _GOES_ON.match(line, ending.end()):
        return False
    if _WIDE_STOP.match(line, ending.end("stop") - 1):
        return True
    following = _NEXT_LETTER.match(line, ending.end())[1]
    # Georgian letters are lower case, but have no title case to start a sentence with.
    is_apart = ending["space"] or (ending["closers"].endswith(">") and line[ending.end()] == "<")
    if not is_apart or (has_capitals and following != following.title()):
        return False
    if ending["stop"] != "." or ending["closers"]:
        return True
    word = _LAST_WORD.match(line, endpos=ending.start())[0]
    always, before_numbers = _abbreviations(language.code, has_capitals)
    return not (
        _INITIALS.fullmatch(word)
        or (word.isdigit() and not _HAS_WORD.search(line, endpos=ending.start() - len(word)))
        or word in always
        or (word in before_numbers and following.isdigit())
    )


@cache
def _abbreviations(code: str, has_capitals: bool) -> tuple[set[str], set[str]]:
    """Moses's words whose full stop ends no sentence: anywhere, and before a number (No. 5).

    A language that Moses has no list for gets the English one.
    """
    entries = importlib.import_module("sacremoses.corpus").NonbreakingPrefixes().words(code)
    always: set[str] = set()
    before_numbers: set[str] = set()
    for entry in entries:
        word = entry.split()[0]
        kept = before_numbers if "#NUMERIC_ONLY#" in entry else always
        kept.add(word if has_capitals else word.lower())
    return always, before_numbers
