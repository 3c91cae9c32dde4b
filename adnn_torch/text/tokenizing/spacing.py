"""Recording a line's spacing in its tokens, and restoring it from them.

    L’eau (10:30).   ⇄   L’￭ eau (￭ 10:30 ￭) ￭.
    我用Python。 好   ⇄   我 用 Python 。 ␣ 好

Each boundary between tokens has a norm, a space or none, which follows from the two characters
that meet there. Only departures from it are written, so unspaced scripts need few marks, and a
word that is copied into another language takes on that language's norm.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise

import regex

from adnn_torch.text.tokenizing.scanner import (
    LITERAL,
    SIGN,
    TAG,
    UNSPACED,
    WIDE_PUNCTUATION,
    WORD,
    Token,
)

JOINED = "￭"  # on the side of a token that had no space, where one is the norm
SPACE = "␣"  # a token for a space where none is the norm; also the space inside a tag

# Where a text has spaces around unspaced scripts. The norm at a boundary is no space if the two
# characters' `_grip` adds up to this much.
NOWHERE = "nowhere"  # ordinary Chinese, Japanese or Thai
AT_EDGES = "at_edges"  # spaced languages, and Chinese that sets Latin words off with spaces
EVERYWHERE = "everywhere"  # text that is divided into words already
_GRIP_THAT_JOINS = {NOWHERE: 1, AT_EDGES: 2, EVERYWHERE: 5}
NORMS = tuple(_GRIP_THAT_JOINS)

# The user's own marks are respelled. A digit, unlike a letter, never composes with an accent.
_ESCAPES = {"␛": "␛0", JOINED: "␛1", SPACE: "␛2", " ": SPACE}
_UNESCAPES = {escaped: plain for plain, escaped in _ESCAPES.items()}
_PLAIN, _ESCAPED = (re.compile("|".join(table)) for table in (_ESCAPES, _UNESCAPES))

# Of two tokens that touch, the higher takes the mark, so that words and literals keep one form.
_RANKS = {LITERAL: 0, WORD: 1, TAG: 2, SIGN: 2}

_UNSPACED = regex.compile(UNSPACED, regex.V1)
_WIDE_PUNCTUATION = regex.compile(WIDE_PUNCTUATION, regex.V1)


def marked(tokens: Sequence[Token], norm: str) -> list[str]:
    """The tokens as words for the model, with marks wherever their spacing is not the norm."""
    words = [_escaped(token.text) for token in tokens[:1]]
    opens = True  # whether there are only signs since the last space
    for left, right in pairwise(tokens):
        word, usual = _escaped(right.text), has_space(left.text, right.text, norm)
        opens = (opens or left.spaced) and left.kind in (SIGN, TAG)
        if right.spaced and not usual:
            words.append(SPACE)
        elif usual and not right.spaced:
            if _left_takes_mark(left, right, opens):
                words[-1] += JOINED
            else:
                word = JOINED + word
        words.append(word)
    return words


def restored(words: Iterable[str], norm: str) -> str:
    """The text of any sequence of words. Marks at its two ends have no effect."""
    return "".join(f" {text}" if spaced else text for _, text, spaced in unmarked(words, norm))


def unmarked(words: Iterable[str], norm: str) -> Iterator[tuple[int, str, bool]]:
    """For each word that has any text: its place, that text, and whether a space precedes it."""
    last, joined, spaced = "", False, False  # the last text, and what the marks since then ask for
    for place, word in enumerate(words):
        joined |= word.startswith(JOINED)
        spaced |= word == SPACE
        if word != SPACE and (text := _unescaped(word.strip(JOINED))):
            yield (
                place,
                text,
                bool(last) and (spaced or (not joined and has_space(last, text, norm))),
            )
            last, joined, spaced = text, word.endswith(JOINED), False


def continues_word(word: str) -> bool:
    """Whether it is a later subword."""
    return word.startswith(JOINED) and word[1:2].isalnum()


def markings(word: str) -> list[str]:
    """The word with each choice of marks at its two ends."""
    bare = word.strip(JOINED)
    return [bare, JOINED + bare, bare + JOINED, JOINED + bare + JOINED]


def commonest_norm(lines: Iterable[Sequence[Token]]) -> str:
    """The norm under which these lines need the fewest marks."""
    departures: Counter[str] = Counter()
    for tokens in lines:
        for left, right in pairwise(tokens):
            departures.update(
                norm for norm in NORMS if has_space(left.text, right.text, norm) != right.spaced
            )
    return min(NORMS, key=departures.__getitem__)


def _left_takes_mark(left: Token, right: Token, opens: bool) -> bool:
    if left.kind == right.kind == WORD:  # a stem keeps its form, unless it follows an elision
        return left.text.endswith(("'", "’"))
    if left.kind == TAG and left.text.startswith("</"):  # a suffix after it is not copied with it
        return False
    return opens or _RANKS[left.kind] > _RANKS[right.kind]


def has_space(left: str, right: str, norm: str) -> bool:
    """Whether a space between these two texts is the `norm`."""
    if left.isascii() and right.isascii():  # a short cut for the commonest case
        return True
    return _grip(left[-1]) + _grip(right[0]) < _GRIP_THAT_JOINS[norm]


def would_fuse(left: str, right: str) -> bool:
    """Whether two texts would read as one word or number if nothing stood between them."""
    return left[-1:].isalnum() and right[:1].isalnum() and has_space(left, right, NOWHERE)


def is_spaced(word: str) -> bool:
    """Whether a space is the norm between this word and any other of which that is true."""
    return word != SPACE and not any(map(_grip, word))


@cache
def _grip(character: str) -> int:
    """How strongly a character does without spaces beside it."""
    return 2 if _WIDE_PUNCTUATION.match(character) else 1 if _UNSPACED.match(character) else 0


def _escaped(text: str) -> str:
    return text if text.isalpha() else _PLAIN.sub(lambda match: _ESCAPES[match[0]], text)


def _unescaped(word: str) -> str:
    return word if word.isalpha() else _ESCAPED.sub(lambda match: _UNESCAPES[match[0]], word)
