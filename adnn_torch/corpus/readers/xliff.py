"""XLIFF 1 and 2: a document's segments, each with its translation if there is one yet."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from adnn_torch.corpus.readers.request import Request, Rows
from adnn_torch.corpus.readers.xml_stream import Element, elements, text_of

_UNFINISHED = ("new", "needs-translation")
_SEGMENTS = ".//{*}mrk[@mtype='seg']"


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for, in either direction."""
    return request.translated(_segments(path, request), path)


def _segments(path: Path, request: Request) -> Rows:
    choices: dict[tuple[str, str], list[int] | None] = {}
    for unit in elements(path, "trans-unit", "unit"):
        if _inherited(unit, "translate") == "no":
            continue
        declared = (
            _inherited(unit, "source-language", "srcLang"),
            _inherited(unit, "target-language", "trgLang"),
        )
        if declared not in choices:
            choices[declared] = request.direction(declared, f"{path}:{unit.sourceline}")
        for pair in _pairs(unit):
            texts = [text_of(pair[place], path) for place in choices[declared] or ()]
            yield unit.sourceline, tuple(texts) or ("",) * len(request.sides)
    if choices and not any(choices.values()):
        raise request.missing([*chain(*choices), "source", "target"], str(path))


def _inherited(element: Element, *attributes: str) -> str:
    values = (e.get(name) for e in (element, *element.iterancestors()) for name in attributes)
    return next(filter(None, values), "")


def _pairs(unit: Element) -> Iterator[tuple[Element, Element | None]]:
    """Version 2 divides a unit into segments, and version 1 may mark sentences in a copy."""
    for segment in unit.findall("{*}segment") or [unit]:
        source, target = segment.find("{*}source"), segment.find("{*}target")
        if target is not None and target.get("state") in _UNFINISHED:
            target = None
        sentences = segment.findall(f"{{*}}seg-source/{_SEGMENTS}")
        translated = {} if target is None else {m.get("mid"): m for m in target.findall(_SEGMENTS)}
        if sentences and (translated or target is None):
            yield from ((sentence, translated.get(sentence.get("mid"))) for sentence in sentences)
        else:
            yield source, target
