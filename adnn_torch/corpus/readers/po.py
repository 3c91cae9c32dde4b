"""gettext's PO files: messages and their translations."""

from __future__ import annotations

import codecs
from functools import partial
from pathlib import Path
from typing import Any

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import optional_library
from adnn_torch.corpus.readers.labels import matching
from adnn_torch.corpus.readers.request import Request, Rows
from adnn_torch.text.lines import LINE_TOO_LONG, MAX_LINE_BYTES, open_bytes


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for, in either direction."""
    return request.translated(_messages(path, request), path)


def _messages(path: Path, request: Request) -> Rows:
    catalogue = _parsed(path)
    header = catalogue.parseheader()
    declared = header.get("X-Source-Language", ""), header.get("Language", "").partition("@")[0]
    if not any(declared) and any(matching(["en"], request.languages)):
        declared = "en", ""  # gettext's convention
    if (places := request.direction(declared, str(path))) is None:
        raise request.missing([*declared, "source", "target"], str(path))
    for unit in catalogue.units:
        if unit.istranslatable():
            originals = unit.source
            translations: Any = unit.target if unit.istranslated() else ""
            pairs = [(originals, translations)]
            if unit.hasplural() and translations:
                # Only with two forms is it known which translates the plural. One form serves both.
                forms = translations.strings if len(translations.strings) == 2 else [translations]
                pairs = list(zip(originals.strings, forms, strict=False))
            for pair in pairs:
                yield unit.line_number, tuple(str(pair[place]) for place in places)


def _parsed(path: Path) -> Any:
    po = optional_library("translate.storage.pypo", "localization")
    content = bytearray()  # as bytes, because the header declares the encoding
    with open_bytes(path) as stream:
        for number, line in enumerate(iter(partial(stream.readline, MAX_LINE_BYTES + 2), b""), 1):
            if len(line.rstrip(b"\r\n")) > MAX_LINE_BYTES:
                raise InputError(f"{path}:{number}: {LINE_TOO_LONG}")
            # The library takes one kind of line end for all, and would drop entries with another.
            content += line.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return po.pofile(bytes(content).removeprefix(codecs.BOM_UTF8))
    except (ValueError, LookupError) as error:
        raise InputError(
            f"{path}: this is not a valid PO file ({str(error)[:200]}); check it with msgfmt, and "
            "save it in the charset that its header names."
        ) from None
