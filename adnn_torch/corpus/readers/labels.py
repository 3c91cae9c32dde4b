"""What a label says: a header's cell, a JSON key, a language attribute or a term's status."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from langcodes import Language, tag_is_valid

SOURCE, TARGET = 0, 1

_ROLES = dict.fromkeys(["source", "src", "original", "term"], SOURCE) | dict.fromkeys(
    ["target", "tgt", "trg", "translation", "reference", "ref"], TARGET
)
_ROLE = f"(?P<role>{'|'.join(_ROLES)})"
# As in text_de, sentence_eng_Latn, "source text", "target term", en.1 and ref2.
_DECORATION = re.compile(
    r"^(text|sentence)[ _.-]|[ _.-]?(text|sentence|string)$|[ _.-]term$|[ _.-]?(?<!\d)\d\d?$"
)
_QUALIFIED = (
    rf"{_ROLE}[\w ]*[(\[](?P<language>.+)[)\]]",  # Target (en)
    rf"{_ROLE}(?:[ _.-]?(?:text|sentence|term))?[ _.:-]+(?P<language>.+)",  # source_en
    rf"(?P<language>.+?)[ _.:(\[-]+{_ROLE}[)\]]?",  # English original
)
_LANGUAGE_FIELD = re.compile(
    rf"{_ROLE}[ _.-]?(lang(uage)?|locale)([ _.-]?(code|id))?|lp|lang(uage)?[ _.-]?pair"
)
_STATUS_FIELD = re.compile(r"status|usage|verwendung|authori[sz]|flag|note|comment|forbidden")
_ABOUT_TEXT = re.compile(rf"{_STATUS_FIELD.pattern}|definition|description|context|example")
_FORBIDDEN = re.compile(
    r"(deprecated|superseded|notrecommended|obsolete|forbidden|(donot|dont|never)use|prohibited"
    r"|rejected|banned|blacklisted|avoid|unwort|verboten)(term)?(admnsts)?"
)
_SCRIPT_NAMES = {"traditional": "hant", "simplified": "hans", "latin": "latn", "cyrillic": "cyrl"}
_ALSO_ROW_NUMBERS = ("id", "no")  # and Indonesian and Norwegian
_LONGEST_NAME = 3  # in words
_SAME_LANGUAGE = 1  # the distance between Norwegian and its written standard, Bokmål
_BY_ROLE = 1000  # a distance beyond any between languages: `source` may also be a row's origin


class Label(NamedTuple):
    """The side and the language that a label names. Columns of one kind have the same `stem`."""

    stem: str
    role: int | None
    language: Language | None


@lru_cache(1024)
def parsed(label: str) -> Label:
    """What `label` names, as in `target`, `de-AT`, `German` or `source_de`."""
    stem = _DECORATION.sub("", " ".join(label.lower().split()))
    if _ABOUT_TEXT.search(label.lower()) or _LANGUAGE_FIELD.fullmatch(stem):
        return Label(stem, None, None)
    for pattern in _QUALIFIED:
        if (found := re.fullmatch(pattern, stem)) and (language := _language(found["language"])):
            return Label(found["language"], _ROLES[found["role"]], language)
    return Label(stem, _ROLES.get(stem), _language(stem))


def is_language(label: str) -> bool:
    """Whether `label` is a language's code or name, which the defaults src and tgt are not."""
    return parsed(label).language is not None


def matching(labels: Sequence[str], languages: Sequence[str]) -> list[list[int]]:
    """For each of the two `languages`, the places of those `labels` that name it best.

    A language outranks a role, so `source_en` is the target of a German-English system.
    """
    named = [*map(parsed, labels)]
    roles = [[n for n, x in enumerate(named) if x.role == s and not x.language] for s in (0, 1)]
    found: list[dict[int, list[int]]] = [{}, {}]  # by side and distance
    for place, label in enumerate(labels):
        distances = {side: _distance(label, languages[side], side) for side in (SOURCE, TARGET)}
        near = [(distance, side) for side, distance in distances.items() if distance is not None]
        if near and not (all(roles) and named[place].stem in _ALSO_ROW_NUMBERS):
            distance, side = min(near)
            found[side].setdefault(distance, []).append(place)
    best = [places[min(places)] if places else [] for places in found]
    # Many short words, such as key, are also the three-letter code of a language.
    others = (x for n, x in enumerate(named) if n not in best[0] + best[1] and len(x.stem) != 3)
    if not any(x.language and x.stem not in _ALSO_ROW_NUMBERS for x in others):
        for side in SOURCE, TARGET:  # beside `de`, a column `source` holds the other language
            if not best[side] and any(named[n].language for n in best[1 - side]):
                best[side] = roles[1 - side]
    return best


def _distance(label: str, code: str, side: int) -> int | None:
    """0 for the language itself, more for another variety of it, and None for anything else."""
    (stem, role, theirs), ours = parsed(label), _language(code.lower())
    if code.lower() in (label.strip().lower(), stem):
        return 0
    if theirs is None or ours is None:
        return _BY_ROLE + (theirs is not None) if role == side else None
    apart = Language.make(ours.language).distance(Language.make(theirs.language))
    both_say = all(language.script or language.territory for language in (ours, theirs))
    if apart > _SAME_LANGUAGE or (both_say and script_of(label) != script_of(code)):
        return None
    return 1 + ours.distance(theirs)


def script_of(label: str) -> str | None:
    """The script that `label` names or implies, such as Hant for zh-TW and Hans for zh."""
    script = (language := parsed(label).language) and language.maximize().script
    return "Kore" if script == "Hang" else script or None


@lru_cache(1024)
def _language(name: str) -> Language | None:
    if found := re.fullmatch(r"([\w ]*?) ?[(\[](.+)[)\]]", name):
        base, detail = _language(found[1]), _SCRIPT_NAMES.get(found[2], found[2])
        own = _language(detail) if re.fullmatch(r"[a-z]{2}([-_]\w+)*", detail) else None
        if base is None or (own and own.language == base.language):  # as in Text (de-AT)
            return own
        with suppress(LookupError):
            detail = Language.find_name("territory", detail, "en").territory or detail
        tag = f"{base}-{detail}"  # as in English (UK), which is not Ukrainian
        return Language.get(tag) if tag.isascii() and tag_is_valid(tag) else base
    if name not in _ROLES and 0 < len(name.split()) <= _LONGEST_NAME:
        if name.isascii() and tag_is_valid(name) and Language.get(name).language:
            return Language.get(name)
        with suppress(LookupError):
            return Language.find(name)
    return None


def language_fields(labels: Sequence[str]) -> Callable[[Sequence[str]], tuple[str, str]] | None:
    """A function from a row to the two languages that it declares, if `labels` has such fields.

    They are fields like `source_lang` and `tgt_language`, or one like `lp` with the value en-de.
    """
    found = (_LANGUAGE_FIELD.fullmatch(label.strip().lower()) for label in labels)
    places = {_ROLES.get(field["role"]): n for n, field in enumerate(found) if field}

    def declared(row: Sequence[str]) -> tuple[str, str]:
        values = {role: row[n].strip() for role, n in places.items() if n < len(row)}
        pair = values.get(None, "")
        source, _, target = pair.partition("-" if "-" in pair else "_")
        return values.get(SOURCE, source), values.get(TARGET, target)

    return declared if places else None


def is_status(field: str) -> bool:
    """Whether a field of this name may say that a term is not to be used."""
    return _STATUS_FIELD.search(field.lower()) is not None


def forbids(field: str, value: str) -> bool:
    """Whether a `field` with this `value` says that a term is not to be used."""
    if "forbidden" in field.lower() and value.strip().lower() in ("true", "yes", "y", "x", "1"):
        return True
    parts = (re.sub(r"[\W_]", "", part) for part in re.split("[,;:(]", value.lower()))
    return is_status(field) and any(map(_FORBIDDEN.fullmatch, parts))
