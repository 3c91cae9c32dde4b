"""Symbols that a language uses as letters, such as Wixarika's + and a glottal stop's apostrophe."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from adnn_torch.text.tokenizing.scanner import LITERAL, SIGN, WORD, Token

APOSTROPHES = "'’‘´`"
_INSIDE_A_WORD = regex.compile(rf"(?<=\p{{L}}\p{{M}}*)[{APOSTROPHES}+=:^~?!|@°](?=\p{{Ll}})")
# A tokeniser's work: k ’ ari, jach 'a.
_DETACHED = regex.compile(rf"(?<=\p{{L}}) [{APOSTROPHES}] ?(?=\p{{Ll}})")
_LEAST_COUNT, _LEAST_PER_WORD, _LEAST_INSIDE = 10, 0.01, 0.4


def letters_of(lines: Sequence[str]) -> str:
    """The symbols that these lines have inside their words, both often and as a rule."""
    text = "\n".join(lines)
    inside = _inside_words(text)
    least = max(_LEAST_COUNT, _LEAST_PER_WORD * len(text.split()))
    found = {s for s, count in inside.items() if count >= max(least, _LEAST_INSIDE * text.count(s))}
    if found.intersection(APOSTROPHES):  # keyboards and editors disagree about this one letter
        found.update(APOSTROPHES)
    return "".join(sorted(found))


def usual_apostrophe(lines: Iterable[str]) -> str:
    """The one that these lines most often have inside a word, or nothing."""
    inside = _inside_words("\n".join(lines)).most_common()
    return next((symbol for symbol, _ in inside if symbol in APOSTROPHES), "")


def detaches_apostrophes(lines: Iterable[str]) -> bool:
    """Whether most apostrophes between letters have spaces on both sides, as no writer's do."""
    text = "\n".join(lines)
    detached = sum(found.endswith(" ") for found in _DETACHED.findall(text))
    return detached > sum(symbol in APOSTROPHES for symbol in _INSIDE_A_WORD.findall(text))


def _inside_words(text: str) -> Counter[str]:
    detached = _DETACHED.findall(text) if detaches_apostrophes([text]) else []
    return Counter([*_INSIDE_A_WORD.findall(text), *map(str.strip, detached)])


def with_letters(tokens: Sequence[Token], letters: str) -> list[Token]:
    """The tokens, with each of these `letters` joined to the words that it touches."""
    result: list[Token] = []
    is_open = False  # whether the last token is made of letters of either kind
    for token in tokens:
        is_part = token.kind == WORD or (token.kind == SIGN and token.text in letters)
        is_part |= token.kind == LITERAL and token.text[0] in letters and token.text[1:].isalpha()
        if is_part and is_open and not token.spaced:
            kind = token.kind if token.kind == result[-1].kind == SIGN else WORD
            result[-1] = Token(result[-1].text + token.text, kind, result[-1].spaced)
        else:
            result.append(token)
        is_open = is_part
    return result


def with_apostrophe(line: str, apostrophe: str, reattaches: bool) -> str:
    """The line with one spelling for each apostrophe inside a word."""
    line = _DETACHED.sub(apostrophe, line) if reattaches else line
    return _INSIDE_A_WORD.sub(
        lambda found: apostrophe if found[0] in APOSTROPHES else found[0], line
    )
