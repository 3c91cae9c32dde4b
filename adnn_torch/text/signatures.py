"""Files that are given for text and are not, known by their first bytes."""

from __future__ import annotations

import re
from pathlib import PurePath

from adnn_torch.base.errors import InputError

_UNPACK = "unpack it, and give the files inside"
_SAVE = "save it as CSV or as plain text, in UTF-8"
_EXPORT = "export it as JSON Lines or CSV"
_SIGNATURES = [
    (re.compile(signature, re.DOTALL), kind, remedy)
    for signature, kind, remedy in (
        (rb"PK(\x03\x04|\x05\x06)", "a zip archive", _UNPACK),
        (rb".{257}ustar(\0|  \0)", "a tar archive", _UNPACK),
        (rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", _UNPACK),
        (rb"Rar!\x1a\x07", "a RAR archive", _UNPACK),
        (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", "decompress it, or use gzip or xz"),
        (rb"\xd0\xcf\x11\xe0", "an Excel or Word file", _SAVE),
        (rb"%PDF-\d\.\d\s+[%\d]", "a PDF file", "extract its text, one sentence per line"),
        (rb"PAR1\x15", "a Parquet file", _EXPORT),
        (rb"ARROW1\0|\xff\xff\xff\xff", "an Arrow file", _EXPORT),
        (rb"SQLite format 3\0", "an SQLite database", _EXPORT),
        (rb"\xde\x12\x04\x95|\x95\x04\x12\xde", "gettext's MO", "make a PO file with msgunfmt"),
    )
]
_ZIPPED_DOCUMENTS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".ods", ".numbers"], "a spreadsheet's workbook"),
    **dict.fromkeys([".docx", ".odt"], "a word processor's document"),
}

LENGTH = 265  # of the longest signature


def refuse_known_binary(start: bytes, name: str) -> None:
    """Refuse the file `name`, which opens with `start`, if it is an archive or the like."""
    for signature, kind, remedy in _SIGNATURES:
        if signature.match(start):
            if document := _ZIPPED_DOCUMENTS.get(PurePath(name).suffix.lower()):
                kind, remedy = document, _SAVE
            raise InputError(f"{name}: this is {kind}, which is not read directly; {remedy}.")
