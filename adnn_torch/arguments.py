"""What the Python API accepts as text, and what it says of anything else."""

from __future__ import annotations

import reprlib
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from types import ModuleType

from adnn_torch.base.errors import InputError
from adnn_torch.text.lines import MAX_LINE_BYTES, is_too_long


def checked_sentence(text: object, name: str = "the sentence") -> str:
    """`text`, if it is a string. `name` is what the message calls it."""
    if isinstance(text, str):
        if is_too_long(text):
            raise InputError(f"{name} has over {MAX_LINE_BYTES:,} bytes; divide it into sentences.")
        return text
    remedy = "give a string"
    if isinstance(text, bytes):
        remedy = "decode it first"
    elif isinstance(text, list | tuple):
        remedy = "give one string, with its words joined by spaces"
    raise InputError(f"{name} is {reprlib.repr(text)}; {remedy}.")


def checked_sentences(lines: object, name: str = "sentence") -> list[str]:
    """`lines` as a list, if they are strings. `name` is what the message calls one of them."""
    return [
        checked_sentence(line, f"{name} {number}")
        for number, line in enumerate(_listed(lines, name), 1)
    ]


def checked_partners(lines: object, sentences: int, name: str) -> list[str]:
    """`checked_sentences`, if there is one for each of so many `sentences`."""
    if len(checked := checked_sentences(lines, name)) != sentences:
        raise InputError(f"lists of {sentences} and {len(checked)}; give each sentence one {name}.")
    return checked


def checked_references(references: object, sentences: int) -> list[list[str]]:
    """[sentence][reference], from a string or several strings for each sentence."""
    rows = _listed(references, "reference")
    if len(rows) != sentences or not sentences:
        raise InputError(
            f"{sentences} sentences and {len(rows)} references; give each sentence a reference, or "
            "a list of them."
        )
    checked = []
    for number, row in enumerate(rows, 1):
        several = isinstance(row, Iterable) and not isinstance(row, str | bytes)
        lines = _listed(row, "reference") if several else [row]
        if not lines:
            raise InputError(f"sentence {number} has an empty list of references; give it one.")
        checked.append([checked_sentence(line, f"reference {number}") for line in lines])
    return checked


def warn_of_split_references(
    references: Sequence[Sequence[str]], tokenize: Callable[[str], list[str]]
) -> None:
    """A list of words reads as many references of one word each. Rows are sentences."""

    def is_split(row: Sequence[str]) -> bool:
        # A sentence of Chinese has no space either, and a word with its comma is two tokens.
        unspaced = all(len(line.split()) == 1 for line in row)
        return unspaced and sum(len(tokenize(line)) == 1 for line in row) >= len(row) / 2

    several = [row for row in references if len(row) > 1]
    if sum(map(is_split, several)) > len(several) / 2:
        warnings.warn(
            "each of a sentence's references is a single word. If you gave a list of words, join "
            "them into one string: a list means several references.",
            stacklevel=5,
        )


def checked_path(path: object, name: str) -> Path:
    """`path`, if it is a string or a path. `name` is what the message calls it."""
    if not isinstance(path, str | PathLike):
        raise InputError(f"{name} is {reprlib.repr(path)}; give a path.")
    return Path(path)


def checked_allowed(allow: object) -> list[str | type]:
    """The classes and names that `allow` gives, alone or in a list. A module gives its name."""
    several = isinstance(allow, Iterable) and not isinstance(allow, str | type)
    allowed: list[str | type] = []
    for item in _listed(allow, "name") if several else [] if allow is None else [allow]:
        if not isinstance(item, str | type | ModuleType):
            raise InputError(f"allow has {reprlib.repr(item)}; give classes, modules or names.")
        allowed.append(item.__name__ if isinstance(item, ModuleType) else item)
    return allowed


def _listed(items: object, name: str) -> list[object]:
    names = f"{name}es" if name.endswith("x") else f"{name}s"
    if isinstance(items, str):
        raise InputError(f"a list of {names} is expected here; put the string in one.")
    if not isinstance(items, Iterable) or isinstance(items, bytes | Mapping):
        raise InputError(f"a list of {names} is expected here, not {reprlib.repr(items)}.")
    return list(items)
