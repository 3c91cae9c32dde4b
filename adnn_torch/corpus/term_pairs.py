"""A glossary's entries, from a file or a mapping: pairs of a term and one allowed translation."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers.formats import read_file
from adnn_torch.corpus.readers.request import Request
from adnn_torch.text.lines import normalise

Entries: TypeAlias = str | PathLike[str] | Mapping[str, str | Iterable[str]]


class TermPair(NamedTuple):
    """Two phrases as ordinary text, and the place that an error about them names."""

    term: str
    translation: str
    where: str


def term_pairs(entries: Entries, languages: tuple[str, str]) -> Iterator[TermPair]:
    """The pairs of a file with both sides, or of a mapping from terms to their translations."""
    if isinstance(entries, Mapping):
        pairs = _of_mapping(entries)
    elif isinstance(entries, str | PathLike):
        pairs = _of_file(Path(entries), languages)
    else:
        raise InputError(
            f"the glossary is {reprlib.repr(entries)}; give a path, or a dict from each term to "
            "its translation or a list of them."
        )
    for term, translation, where in pairs:
        if not term.strip():
            raise InputError(f"{where}: the term is empty; fill it in, or remove the entry.")
        if not translation.strip():
            raise InputError(f"{where}: {term[:40]!r} has no translation; add one, or remove it.")
        yield TermPair(normalise(term.strip()), normalise(translation.strip()), where)


def _of_file(path: Path, languages: tuple[str, str]) -> Iterator[TermPair]:
    is_empty = True
    for line, (term, *texts) in read_file(path, Request(languages, terms=True)):
        for translation in [*filter(str.strip, texts)] or ([""] if term.strip() else []):
            is_empty = False
            yield TermPair(term, translation, f"{path}:{line}")
    if is_empty:
        raise InputError(f"{path}: there are no terms in it that may be used; check the path.")


def _of_mapping(entries: Mapping[str, str | Iterable[str]]) -> Iterator[TermPair]:
    for number, (term, allowed) in enumerate(entries.items(), 1):
        where = f"entry {number} of the glossary"
        several = isinstance(allowed, Iterable) and not isinstance(allowed, str)
        for translation in (list(allowed) or [""]) if several else [allowed]:
            if not (isinstance(term, str) and isinstance(translation, str)):
                raise InputError(
                    f"{where} is {reprlib.repr(term)}: {reprlib.repr(allowed)}; give a string, "
                    "with a string or a list of strings."
                )
            yield TermPair(term, translation, where)
