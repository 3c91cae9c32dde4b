"""Which side of a corpus a label names: a header's cell, a JSON key or a language attribute."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from langcodes import Language, tag_is_valid

SOURCE, TARGET = 0, 1

_ROLES = dict.fromkeys(["source", "src", "original", "term"], SOURCE) | dict.fromkeys(
    ["target", "tgt", "trg", "translation", "reference", "ref"], TARGET
)
# As in text_de, sentence_eng_Latn, "source text", "target term", en.1 and ref2.
_DECORATION = re.compile(
    r"^(text|sentence|term)[ _.-]|[ _.-]?(text|sentence|string)$|[ _.-]term$|[ _.-]?(?<!\d)\d\d?$",
    re.IGNORECASE,
)
_ROLE_WITH_LANGUAGE = re.compile(rf"(?:{'|'.join(_ROLES)})[\w ]*[(\[](.+)[)\]]")  # Target (en)
_LONGEST_NAME = 3  # in words
_SAME_LANGUAGE = 1  # the distance between Norwegian and its written standard, Bokmål
_BY_ROLE = 1000  # a distance beyond any between languages: `source` may also be a row's origin


def is_language(label: str) -> bool:
    """Whether `label` is a language's code or name, which the defaults src and tgt are not."""
    return language_named(label) is not None


def language_named(label: str) -> Language | None:
    """The language whose code or name `label` is, if any."""
    return _language(stem(label))


def stem(label: str) -> str:
    """`label` without what tells apart columns of one kind."""
    label = label.strip().lower()
    if (found := _ROLE_WITH_LANGUAGE.fullmatch(label)) and _language(found[1]):
        return found[1]
    return _DECORATION.sub("", label)


def matching(labels: Sequence[str], languages: Sequence[str]) -> list[list[int]]:
    """For each of the two `languages`, the places of those `labels` that name it best."""
    found: list[dict[int, list[int]]] = [{}, {}]  # by side and distance
    for place, label in enumerate(labels):
        distances = {side: _distance(label, languages[side], side) for side in (SOURCE, TARGET)}
        if near := [(d, side) for side, d in distances.items() if d is not None]:
            distance, side = min(near)
            found[side].setdefault(distance, []).append(place)
    return [places[min(places)] if places else [] for places in found]


def _distance(label: str, code: str, side: int) -> int | None:
    """0 for the language itself, more for another variety of it, and None for anything else."""
    if code.lower() in (label.strip().lower(), stem(label)):
        return 0
    if _ROLES.get(stem(label)) == side:
        return _BY_ROLE
    theirs, ours = language_named(label), _language(code)
    if theirs is None or ours is None:
        return None
    apart = Language.make(ours.language).distance(Language.make(theirs.language))
    return 1 + ours.distance(theirs) if apart <= _SAME_LANGUAGE else None


@lru_cache(1024)
def _language(name: str) -> Language | None:
    if name not in _ROLES and 0 < len(name.split()) <= _LONGEST_NAME:
        if name.isascii() and tag_is_valid(name) and Language.get(name).language:
            return Language.get(name)
        with suppress(LookupError):
            return Language.find(name)
    return None
