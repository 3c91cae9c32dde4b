"""Term bases, in TBX or MultiTerm's XML: concepts that each have terms in several languages."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from adnn_torch.corpus.readers.labels import forbids
from adnn_torch.corpus.readers.request import Request, Rows, Units
from adnn_torch.corpus.readers.xml_stream import (
    Element,
    elements,
    language_attribute,
    name_of,
    text_of,
)

_CONCEPTS = ("termEntry", "conceptEntry", "conceptGrp")  # TBX 2, TBX 3 and MultiTerm
_SECTIONS = ("{*}langSet", "{*}langSec", "{*}languageGrp")


def read(path: Path, request: Request) -> Rows:
    """Each source term of the file at `path`, with those of its translations that are in use."""
    concepts = partial(_concepts, path)
    for _, places, sections in request.select(request.candidates, concepts(), concepts, path):
        if places:
            sources, targets = ([t for n in p for t in sections[n].iter("{*}term")] for p in places)
            allowed = [text_of(term, path).strip() for term in targets if _is_in_use(term)]
            for source in sources:
                if any(allowed) and (term := text_of(source, path).strip()):
                    yield source.sourceline, (term, *allowed)


def _concepts(path: Path) -> Units:
    for concept in elements(path, *_CONCEPTS):
        sections = list(concept.iterchildren(*_SECTIONS))
        labelled = (next(section.iterchildren("{*}language"), section) for section in sections)
        yield concept.sourceline, tuple(map(language_attribute, labelled)), sections


def _is_in_use(term: Element) -> bool:
    """A status may be given for the term, for its language or for the whole concept."""
    for scope in term.iterancestors():
        notes = (c.iter() for c in scope if next(c.iter("{*}term"), None) is None)
        fields = [(f"{name_of(n)} {n.get('type')}", n.text or "") for note in notes for n in note]
        if any(forbids(*field) for field in (*fields, *scope.items())):
            return False
        if name_of(scope) in _CONCEPTS:
            break
    return True
