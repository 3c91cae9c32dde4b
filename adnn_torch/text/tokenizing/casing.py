"""Lower case and capitals, as each language has them."""

from __future__ import annotations

from collections.abc import Sequence

import regex

from adnn_torch.text.language import Language
from adnn_torch.text.lines import normalise
from adnn_torch.text.tokenizing.scanner import LITERAL, WORD, Token

_WITH_DOTLESS_I = ("tr", "az", "crh", "gag")
_LOWER_I, _UPPER_I = str.maketrans("Iİ", "ıi"), str.maketrans("i", "İ")
_INNER_CAPITAL = regex.compile(r".[\p{Ll}\p{M}\d]*\p{Lu}|.\.")  # iPhone, NATO, U.S.


def lower(text: str, language: Language) -> str:
    """`str.lower`, except that Turkish I has no dot."""
    return (text.translate(_LOWER_I) if language.code in _WITH_DOTLESS_I else text).lower()


def upper(text: str, language: Language) -> str:
    """`str.upper`, except that Turkish i keeps its dot."""
    return normalise(
        (text.translate(_UPPER_I) if language.code in _WITH_DOTLESS_I else text).upper()
    )


def folded(text: str, language: Language) -> str:
    """What a word's forms have in common, in whatever case they are: STRASSE and Straße alike."""
    return lower(text, language).casefold()


def has_capital(word: str) -> bool:
    return word != word.lower()


def has_inner_capital(word: str) -> bool:
    return _INNER_CAPITAL.match(word) is not None


def decapitalised(word: str, language: Language) -> str:
    """The word without the capital that the start of a sentence may have given it."""
    return word if _INNER_CAPITAL.match(word) else lower(word[0], language) + word[1:]


def capitalised(word: str, language: Language) -> str:
    """The word as it starts a sentence."""
    if _INNER_CAPITAL.match(word) and word[1] != ".":
        return word
    initial = word[0].translate(_UPPER_I) if language.code in _WITH_DOTLESS_I else word[0]
    # Georgian has an upper case, but its title case is the ordinary letter.
    return normalise(initial.title() + word[1:])


def first_word(tokens: Sequence[Token]) -> int | None:
    """Where the word is that starts the sentence, unless a number or an address starts it."""
    first = next((n for n, token in enumerate(tokens) if token.kind in (WORD, LITERAL)), None)
    return first if first is not None and tokens[first].kind == WORD else None
