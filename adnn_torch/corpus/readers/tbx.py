"""TBX, the term base format: concepts that each have some terms in several languages."""

from __future__ import annotations

from itertools import product
from pathlib import Path

from adnn_torch.corpus.readers.request import Request, Rows
from adnn_torch.corpus.readers.xml_stream import Element, elements, text_of

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_NOT_TO_BE_USED = ("deprecated", "superseded", "notrecommended", "obsolete", "forbidden")


def read(path: Path, request: Request) -> Rows:
    """Each source term of the file at `path`, with each of its translations that is in use."""
    labels_seen: set[str] = set()
    has_both = False
    for concept in elements(path, "termEntry", "conceptEntry"):  # versions 2 and 3
        sections = list(concept.iterchildren("{*}langSet", "{*}langSec"))
        labels = [section.get(_LANGUAGE, "") for section in sections]
        labels_seen.update(labels)
        if places := request.places(labels, f"{path}:{concept.sourceline}"):
            has_both = True
            sources, targets = (sections[place].iter("{*}term") for place in places)
            for source, target in product(sources, filter(_is_in_use, targets)):
                yield source.sourceline, (text_of(source, path), text_of(target, path))
    if not has_both:
        raise request.missing(sorted(labels_seen), str(path))


def _is_in_use(term: Element) -> bool:
    notes = term.getparent().iter("{*}termNote", "{*}administrativeStatus")
    return not any((note.text or "").strip().lower().startswith(_NOT_TO_BE_USED) for note in notes)
