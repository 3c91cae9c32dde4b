"""XLIFF 1 and 2: a document's segments, each with its translation if there is one yet."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from adnn_torch.corpus.readers.labels import forbids
from adnn_torch.corpus.readers.request import Request, Rows, Units
from adnn_torch.corpus.readers.xml_stream import Element, elements, language_attribute, text_of

_UNFINISHED = {"new", "needs-translation", "needs-l10n", "initial"}  # the last is XLIFF 2's
_UNFINISHED_IN_MEMOQ = {"NotStarted", "Rejected"}
_SEGMENTS = ".//{*}mrk[@mtype='seg']"


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for, in either direction."""
    units = partial(_segments, path, request.keeps_codes)
    return request.directed(units(), units, path)


def _segments(path: Path, codes: bool) -> Units:
    for unit in elements(path, "trans-unit", "unit"):
        inherited = {k: v for e in [unit, *unit.iterancestors()][::-1] for k, v in e.items()}
        if inherited.get("translate") == "no" or unit.get("restype") == "x-gettext-domain-header":
            continue
        of_file = (
            inherited.get("source-language") or inherited.get("srcLang"),
            inherited.get("target-language") or inherited.get("trgLang"),
        )
        for source, target in _pairs(unit):
            declared = (
                of_file[0] or language_attribute(source),
                of_file[1] or language_attribute(target),
            )
            texts = text_of(source, path, codes), text_of(target, path, codes)
            yield unit.sourceline, declared, texts


def _pairs(unit: Element) -> Iterator[tuple[Element, Element | None]]:
    """Version 2 divides a unit into segments, and version 1 may mark sentences in a copy."""
    flags = unit.get("weblate-flags")
    is_void = unit.get("{MQXliff}status") in _UNFINISHED_IN_MEMOQ
    is_void = is_void or (flags and forbids("flags", flags))
    for segment in unit.findall("{*}segment") or [unit]:
        source, target = segment.find("{*}source"), segment.find("{*}target")
        if target is None or is_void or {segment.get("state"), target.get("state")} & _UNFINISHED:
            target = None
        sentences = segment.findall(f"{{*}}seg-source/{_SEGMENTS}")
        translated = {} if target is None else {m.get("mid"): m for m in target.findall(_SEGMENTS)}
        if sentences and (translated or target is None):
            for status in unit.iterfind("{*}seg-defs/{*}seg"):  # Trados has one for each sentence
                level = status.get("conf", "")
                if level.startswith("Rejected") or (not level and status.get("origin") == "source"):
                    translated.pop(status.get("id"), None)
            yield from ((sentence, translated.get(sentence.get("mid"))) for sentence in sentences)
        else:
            yield source, target
