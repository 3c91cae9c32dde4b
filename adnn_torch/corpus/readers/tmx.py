"""TMX, the translation memory format: units that each hold a sentence in several languages."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from adnn_torch.corpus.readers.labels import SOURCE, TARGET
from adnn_torch.corpus.readers.request import Request, Rows, Units
from adnn_torch.corpus.readers.xml_stream import elements, language_attribute, text_of


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path`. A unit's further variants of the target are references."""
    return request.translated(_rows(path, request), path)


def _rows(path: Path, request: Request) -> Rows:
    units, codes = partial(_units, path), request.keeps_codes
    for line, places, variants in request.select(request.candidates, units(), units, path):
        if places is None:
            yield line, ("",) * len(request.sides)
            continue
        sources = places[0] if SOURCE in request.sides else []
        targets = places[-1][: None if request.references else 1] if TARGET in request.sides else []
        # In a glossary, each variant of the source is a term.
        for wanted in (
            [[n, *targets] for n in sources] if request.terms else [sources[:1] + targets]
        ):
            yield line, tuple([text_of(variants[n].find("{*}seg"), path, codes) for n in wanted])


def _units(path: Path) -> Units:
    for unit in elements(path, "tu"):
        variants = list(unit.iterchildren("{*}tuv"))
        yield unit.sourceline, tuple(map(language_attribute, variants)), variants
