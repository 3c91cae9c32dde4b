"""gettext's PO files: messages and their translations."""

from __future__ import annotations

import codecs
import re
from pathlib import Path
from typing import Any

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers.labels import matching
from adnn_torch.corpus.readers.request import Request, Rows
from adnn_torch.text.lines import MAX_LINE_BYTES, open_bytes, read_lines

_PLAIN_COMMENT = re.compile(r"\s*#(?!,|~ )")  # polib refuses some that gettext allows
_BYTE_ESCAPES = re.compile(r"\\\\|(?:\\(?:a|[0-3][0-7]{2}|x[0-9a-fA-F]{2}))+")  # polib leaves them


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for, in either direction."""
    return request.translated(_messages(path, request), path)


def _messages(path: Path, request: Request) -> Rows:
    catalogue = _parsed(path)
    header = catalogue.metadata
    declared = header.get("X-Source-Language", ""), header.get("Language", "").partition("@")[0]
    if not any(declared) and any(matching(["en"], request.languages)):
        declared = "en", ""  # gettext's convention
    if (places := request.direction(declared, str(path))) is None:
        raise request.missing([*declared, "source", "target"], str(path))
    for entry in catalogue:
        if entry.msgid and not entry.obsolete:
            forms = [*entry.msgstr_plural.values()] or [entry.msgstr]
            # Only with two forms is it known which translates the plural. One form serves both.
            forms = [""] if entry.fuzzy else forms if len(forms) == 2 else forms[:1]
            for pair in zip((entry.msgid, entry.msgid_plural), forms, strict=False):
                yield max(entry.linenum, 1), tuple(pair[place] for place in places)


def _parsed(path: Path) -> Any:
    import polib

    with open_bytes(path) as stream:
        encoding = polib.detect_encoding(stream.read(MAX_LINE_BYTES) + b"\n")

    def unescaped(escapes: re.Match[str]) -> str:
        return polib.escape(codecs.escape_decode(escapes[0])[0].decode(encoding, "replace"))

    lines = (  # polib would also end a line at U+2028 and the like
        "" if _PLAIN_COMMENT.match(line) else " ".join(line.splitlines())
        for line in read_lines(path, verbatim=True, encoding=encoding)
    )
    text = _BYTE_ESCAPES.sub(unescaped, "\n".join(lines))
    try:
        return polib.pofile(text + "\n", encoding=encoding)
    except OSError as error:
        line = "".join(re.findall(r"line (\d+)", str(error)))
        raise InputError(f"{path}:{line}: this is not valid PO; check it with msgfmt.") from None
