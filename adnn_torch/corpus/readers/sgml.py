"""The SGML of NIST's test sets and of WMT's before 2021, and the same tags written as XML.

A file holds one side. It is seldom well-formed XML: `&` and `<` stand unescaped in the sentences.
"""

from __future__ import annotations

import html
import re
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers.labels import SOURCE, matching
from adnn_torch.corpus.readers.request import BOTH, Request, Rows
from adnn_torch.text.lines import read_lines

_ENTITY = re.compile(r"&#?\w+;")  # html.unescape alone would also change "?a=1&copy=2"
_LONGEST_SEGMENT = 100  # in lines


def read(path: Path, request: Request) -> Rows:
    """The segments of the file at `path`, each in as many references as `request` can use."""
    if request.sides == BOTH:
        split = (request.setting or "data.SPLIT").removesuffix(".columns")
        raise InputError(f"{path}: it holds one side only; set {split}.src and {split}.tgt.")
    parser = _Segments(path)
    for number, line in enumerate(read_lines(path, verbatim=True), 1):
        parser.feed(f"{line}\n")
        if parser.open_at and number > parser.open_at + _LONGEST_SEGMENT:
            break
    if parser.open_at:
        raise parser.unclosed()
    if not parser.segments:
        raise InputError(f"{path}: it has no <seg>; if it is plain text, change its extension.")
    found = matching([parser.language], request.languages)
    if found[1 - request.sides[0]] and len(set(request.languages)) > 1:
        raise InputError(
            f"{path}: it declares {parser.language}, and is given for "
            f"{request.languages[request.sides[0]]}; swap the files, or mend that attribute."
        )
    parser.require_equal_copies()
    most = None if request.references and SOURCE not in request.sides else 1
    for line_number, texts in parser.segments.values():
        yield line_number, tuple(texts[:most])


class _Segments(HTMLParser):
    """Gathers `segments`. Each translator's copy of a document gives them a further reference."""

    CDATA_CONTENT_ELEMENTS = ("seg",)  # type: ignore[misc]

    def __init__(self, path: Path) -> None:
        super().__init__(convert_charrefs=False)
        self.path = path
        self.segments: dict[tuple[str | None, int], tuple[int, list[str]]] = {}
        self.language = ""  # of the segments, if the set declares it
        self.open_at = 0  # the line of the segment that is being read
        self._text: list[str] = []
        self._names: dict[str, str | None] = dict.fromkeys(["docid", "sysid", "refid"])
        self._counts: Counter[tuple[str | None, ...]] = Counter()

    def unclosed(self) -> InputError:
        return InputError(f"{self.path}:{self.open_at}: this <seg> is not closed; add </seg>.")

    def require_equal_copies(self) -> None:
        """A segment that one copy of a document lacks would shift that reference."""
        first: dict[str | None, int] = {}
        for (document, *_), count in self._counts.items():
            if count != first.setdefault(document, count):
                raise InputError(
                    f"{self.path}:{self.segments[document, 1][0]}: one copy of this document has "
                    f"{first[document]} segments and another has {count}; add an empty <seg> "
                    "where one is missing."
                )

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._names |= {name: value for name, value in attrs if name in self._names}
        if tag in ("srcset", "refset", "tstset"):
            self.language = dict(attrs).get("srclang" if tag == "srcset" else "trglang") or ""
        if tag == "seg":
            self.open_at, self._text = self.getpos()[0], []

    def handle_data(self, data: str) -> None:
        if self.open_at:
            self._text.append(data)

    def handle_endtag(self, tag: str) -> None:
        if tag == "seg" and self.open_at:
            text, copy = "".join(self._text), tuple(self._names.values())
            if re.search(r"<seg[ >]", text, re.IGNORECASE):
                raise self.unclosed()
            self._counts[copy] += 1
            key = self._names["docid"], self._counts[copy]
            _, texts = self.segments.setdefault(key, (self.open_at, []))
            texts.append(_ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
            self.open_at = 0
