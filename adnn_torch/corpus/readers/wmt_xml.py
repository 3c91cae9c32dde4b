"""The XML of WMT's test sets since 2021: documents, each with its source and references."""

from __future__ import annotations

from pathlib import Path

from adnn_torch.corpus.readers.request import BOTH, Request, Rows
from adnn_torch.corpus.readers.xml_stream import Element, elements, text_of


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for. Systems' outputs are passed over."""
    return request.translated(_segments(path, request), path)


def _segments(path: Path, request: Request) -> Rows:
    languages: set[str] = set()
    any_wanted = False
    for document in elements(path, "doc"):
        source, references = document.find("{*}src"), document.findall("{*}ref")
        if source is None:
            continue
        languages |= {side.get("lang", "") for side in (source, *references)}
        columns: list[Element | None] = []
        for reference in references or [None]:
            pair = source, reference
            declared = (
                source.get("lang", ""),
                "" if reference is None else reference.get("lang", ""),
            )
            places = request.direction(declared, f"{path}:{document.sourceline}")
            if places and not columns:
                columns = [pair[place] for place in places]
            elif places == list(request.sides) and places[-1] == BOTH[-1] and request.references:
                columns.append(reference)  # a further one, unless the direction is reversed
        any_wanted |= bool(columns)
        texts = [{} if side is None else _by_id(side, path) for side in columns]
        for segment in source.iter("{*}seg") if columns else ():
            yield segment.sourceline, tuple(side.get(segment.get("id"), "") for side in texts)
    if not any_wanted:
        raise request.missing(sorted(languages), str(path))


def _by_id(side: Element, path: Path) -> dict[str, str]:
    return {segment.get("id"): text_of(segment, path) for segment in side.iter("{*}seg")}
