"""The XML of WMT's test sets since 2021: documents, each with its source and references.

The lines are those that sacreBLEU reads: test suites and segments without a reference are left out,
and each translator has a column. A file that has no reference at all gives every segment.
"""

from __future__ import annotations

from collections import Counter
from functools import partial
from pathlib import Path

from adnn_torch.corpus.readers.request import Request, Rows, Units
from adnn_torch.corpus.readers.xml_stream import Element, elements, text_of

Translator = tuple[str, str, int]  # a language, a name, and a number among any namesakes


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for. Systems' outputs are passed over."""
    translators: set[Translator] = set()
    pairs: set[tuple[str, str]] = set()
    for document in elements(path, "doc"):
        translators.update(found := _references(document))
        pairs.update((s.get("lang", ""), t[0]) for s in document.iter("{*}src") for t in found)
    wanted = [target for source, target in sorted(pairs) if request.direction((source, target))]
    columns = sorted(t for t in translators if t[0] in wanted[:1] or not wanted)
    units = partial(_segments, path, columns)
    return request.directed(units(), units, path)


def _segments(path: Path, translators: list[Translator]) -> Units:
    for document in elements(path, "doc"):
        source = document.find("{*}src")
        if source is None or (translators and document.get("testsuite") is not None):
            continue
        declared = source.get("lang", ""), translators[0][0] if translators else ""
        columns = [_by_id(side, path) for side in map(_references(document).get, translators)]
        for segment in source.iter("{*}seg"):
            texts = [column.get(segment.get("id"), "") for column in columns]
            if any(texts) or not translators:
                yield segment.sourceline, declared, (text_of(segment, path), *(texts or [""]))


def _references(document: Element) -> dict[Translator, Element]:
    found, counts = {}, Counter[tuple[str, str]]()
    for reference in document.iterchildren("{*}ref"):
        counts[key := (reference.get("lang", ""), reference.get("translator", ""))] += 1
        found[(*key, counts[key])] = reference
    return found


def _by_id(side: Element | None, path: Path) -> dict[str, str]:
    segments = () if side is None else side.iter("{*}seg")
    return {segment.get("id"): text_of(segment, path) for segment in segments}
