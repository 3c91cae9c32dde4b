"""TMX, the translation memory format: units that each hold a sentence in several languages."""

from __future__ import annotations

from pathlib import Path

from adnn_torch.corpus.readers.request import Request, Rows
from adnn_torch.corpus.readers.xml_stream import elements, text_of

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for."""
    return request.translated(_units(path, request), path)


def _units(path: Path, request: Request) -> Rows:
    choices: dict[tuple[str, ...], list[int] | None] = {}
    for unit in elements(path, "tu"):
        variants = list(unit.iterchildren("{*}tuv"))
        labels = tuple([v.get(_LANGUAGE) or v.get("lang", "") for v in variants])  # lang: TMX 1.1
        if labels not in choices:
            choices[labels] = request.places(labels, f"{path}:{unit.sourceline}")
        texts = [text_of(variants[place].find("{*}seg"), path) for place in choices[labels] or ()]
        yield unit.sourceline, tuple(texts) or ("",) * len(request.sides)
    if not any(choices.values()):
        raise request.missing(sorted({label for found in choices for label in found}), str(path))
