"""Moses's XML input. `<np translation="a||b">words</np>` is a term for that place alone."""

from __future__ import annotations

import re

from adnn_torch.base.errors import InputError
from adnn_torch.text.source import Term
from adnn_torch.text.tokenizer import Tokenizers

MARKUP = re.compile(
    r"<[\w-]+\s[^<>]*?\b(?:translation|english)\s*=|<wall\s*/>|<zone>|<(?:dlt|tree|update)\s"
)

_ATTRIBUTE = r"""\s+([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')"""
_ELEMENT = re.compile(
    rf"<(?P<tag>[\w-]+)(?P<attributes>(?:{_ATTRIBUTE})+)\s*>(?P<words>[^<>]*)</(?P=tag)\s*>"
)
_TRANSLATION = ("translation", "english")


def words_and_terms(text: str, spellings: Tokenizers) -> tuple[list[str], list[Term]]:
    """A line's words without its markup, and what that prescribes. Other markup is refused."""
    words: list[str] = []
    terms, done = [], 0
    for element in _ELEMENT.finditer(text):
        if MARKUP.match(element[0]):  # any other element is text
            words += _plain(text[done : element.start()], spellings)
            inside, done = spellings.source.tokenize(element["words"]), element.end()
            allowed = [tuple(spellings.target.tokenize(line)) for line in _translations(element)]
            if not (inside and allowed and all(allowed)):
                raise _refusal(element[0], "it needs words inside it, and in each translation")
            terms.append(Term(len(words), len(words) + len(inside), (*dict.fromkeys(allowed),)))
            words += inside
    return words + _plain(text[done:], spellings), terms


def _plain(text: str, spellings: Tokenizers) -> list[str]:
    if markup := MARKUP.search(text):
        raise _refusal(markup[0], 'only <tag translation="...">words</tag> is, without nesting')
    return spellings.source.tokenize(text)


def _translations(element: re.Match[str]) -> list[str]:
    translations = []
    for name, *quoted in re.findall(_ATTRIBUTE, element["attributes"]):
        values = "".join(quoted).split("||")
        if name in _TRANSLATION:
            translations += values
        elif name != "prob":
            raise _refusal(element[0], f"{name}= has no counterpart here")
        elif len({value.strip() for value in values}) > 1:
            raise _refusal(element[0], "the model chooses a translation, so prob= cannot")
    return translations


def _refusal(markup: str, reason: str) -> InputError:
    return InputError(
        f"Moses's XML markup {markup[:60]!r} is not supported: {reason}; mend or remove it."
    )
