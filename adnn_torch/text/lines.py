"""The one text reader, and the one splitter.

Every text file comes through here, so a file gives the same lines however it was saved: plain or
compressed; UTF-8 with or without a byte-order mark, or UTF-16 or -32 with one; LF or CRLF; accents
composed or not. Only LF ends a line, and only ASCII blanks separate words.
"""

from __future__ import annotations

import codecs
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from xopen import xopen

from adnn_torch.base.errors import InputError

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
MAX_LINE_BYTES = 1_000_000  # in UTF-8
LINE_TOO_LONG = f"a line of over {MAX_LINE_BYTES:,} bytes, the limit; give one sentence per line."
CR_ALONE = "its lines end with CR alone; save it with LF or CRLF."

_BLOCK_BYTES = 1 << 20
_WORD = re.compile(r"[^ \t\n\r\f\v]+")
# webencodings knows no UTF-32, and holds back a typed line of under three bytes.
_MARKED = "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8"  # the longest marks first
_UNPACK, _EXPORT = "unpack it, and give the files inside", "save it as CSV or plain text, in UTF-8"
# The filetype library lacks Parquet, Arrow and MO, and takes a text that opens "BMW" for a picture.
_NOT_TEXT = {
    rb"PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/|word/|mimetype)|\xd0\xcf\x11\xe0": (
        f"a workbook or a word processor's document; {_EXPORT}"
    ),
    rb"PK(\x03\x04|\x05\x06)": f"a zip archive; {_UNPACK}",
    rb".{257}ustar(\0|  \0)": f"a tar archive; {_UNPACK}",
    rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07": f"a 7-Zip or RAR archive; {_UNPACK}",
    rb"%PDF-\d\.\d\s+[%\d]": "a PDF file; extract its text, one sentence per line",
    rb"PAR1\x15|ARROW1\0|\xff{4}|SQLite format 3\0": f"Parquet, Arrow or SQLite; {_EXPORT}",
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": "gettext's MO; make a PO file with msgunfmt",
}


def split(line: str) -> list[str]:
    """The words of a line. Unlike `str.split`, no-break and ideographic spaces stay in words."""
    # A printable line has no blank but the space, and the built-in is several times faster.
    return line.split() if line.isprintable() else _WORD.findall(line)


def normalise(text: str) -> str:
    """`text` in NFC, in which a word has one spelling however its accents were typed."""
    return unicodedata.normalize("NFC", text)


def is_too_long(line: str) -> bool:
    """Whether `line` is over the limit in bytes. Ask before anything slow, such as tokenising."""
    if not MAX_LINE_BYTES // 4 < len(line) <= MAX_LINE_BYTES:
        return len(line) > MAX_LINE_BYTES
    return len(line.encode(errors="replace")) > MAX_LINE_BYTES


def read_lines(
    path: Path | str, *, verbatim: bool = False, encoding: str = "utf-8"
) -> Iterator[str]:
    """The lines of the file at `path`, without their ends, and in NFC unless `verbatim`."""
    with open_bytes(path) as stream:
        blocks = read_blocks(stream, str(path), verbatim=verbatim, encoding=encoding)
        yield from chain.from_iterable(blocks)


@contextmanager
def open_bytes(path: Path | str) -> Iterator[io.BufferedReader]:
    """The bytes of the file at `path`, decompressed if its content shows a need."""
    try:
        file: Any = io.FileIO(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path.") from None
    file.name = ""  # or xopen would believe a .gz that a browser has already unpacked
    with io.BufferedReader(file) as buffered, decompressed(buffered, str(path)) as stream:
        yield stream


@contextmanager
def decompressed(stream: io.BufferedReader, name: str) -> Iterator[io.BufferedReader]:
    """`stream` itself or, if it is compressed, its content. Errors call it `name`."""
    if (content := xopen(stream, "rb", threads=0)) is not stream:
        stream = io.BufferedReader(_Decompressor(content, name))
    start = stream.peek()
    for signature, kind in _NOT_TEXT.items():
        if re.match(signature, start, re.DOTALL):
            raise InputError(f"{name}: this is {kind}.")
    yield stream


class _Decompressor(io.RawIOBase):
    """Turns damage into an `InputError`. Each library behind xopen has a type of its own for it."""

    def __init__(self, content: Any, name: str) -> None:
        self.content, self.name = content, name

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.content.fileno()

    def readinto(self, buffer: Any) -> int:
        try:
            return self.content.readinto1(buffer)
        except Exception as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            raise InputError(
                f"{self.name}: the compressed data is damaged or cut short ({error}); copy the "
                "file again."
            ) from None


def read_blocks(
    stream: io.BufferedReader,
    name: str,
    *,
    verbatim: bool = False,
    encoding: str = "utf-8",
    on_long_line: Callable[[int], None] | None = None,
) -> Iterator[list[str]]:
    """The lines of `stream`, in the blocks in which they arrive: a typed line is not held back.

    Errors call the stream `name`. Lines are in NFC unless `verbatim`. A byte-order mark overrules
    `encoding`. A line is refused as soon as it passes `MAX_LINE_BYTES`; with `on_long_line`, that
    is told its number, and it is blank.
    """
    lines_read, returns = 0, 0
    try:
        for lines in _ended_lines(_decoded(stream, encoding)):
            for place in _long_lines(lines):
                has_returns = lines[place].count("\r") > 1
                if has_returns or on_long_line is None:
                    cause = CR_ALONE if has_returns else LINE_TOO_LONG
                    raise InputError(f"{name}:{lines_read + place + 1}: {cause}")
                on_long_line(lines_read + place + 1)
                lines[place] = ""
            # A CR inside a line is a blank, unless it is all that the file has for line ends.
            if not lines_read:
                returns = lines[0].count("\r")
            if returns and any(map(str.strip, lines if lines_read else lines[1:])):
                returns = 0
            # A mark may open any line, where files have been concatenated.
            lines = [line.lstrip("\ufeff").removesuffix("\r") for line in lines]
            yield lines if verbatim else list(map(normalise, lines))
            lines_read += len(lines)
    except UnicodeError as fault:
        raise InputError(
            f"{name}:{lines_read + 1}: {fault}; convert the file to UTF-8 (for example with iconv)."
        ) from None
    if returns > 1:
        raise InputError(f"{name}:1: {CR_ALONE}")


def _decoded(stream: io.BufferedReader, encoding: str) -> Iterator[str]:
    """The text as it arrives. All that precedes a fault is given first, so that it has a line.

    `io.TextIOWrapper` would wait for a full block or give single lines, and fails without a place.
    """
    data = stream.read1(_BLOCK_BYTES)
    encoding = next((name for name in _MARKED if data.startswith("\ufeff".encode(name))), encoding)
    decoder = codecs.getincrementaldecoder(encoding)()
    while True:
        fault = None
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            text = error.object[: error.start].decode(encoding)
            fault = f"byte 0x{error.object[error.start]:02x} is not valid {encoding.upper()}"
        if "\0" in text:
            text = text[: text.index("\0")]
            fault = "a NUL byte, so this is binary data or UTF-16 without a byte-order mark"
        yield text
        if fault:
            raise UnicodeError(fault)
        if not data:
            return
        data = stream.read1(_BLOCK_BYTES)


def _ended_lines(texts: Iterator[str]) -> Iterator[list[str]]:
    """The lines that each text completes. One that passes the limit is cut short there."""
    unfinished, skipping = "", False
    for text in texts:
        if skipping:
            _, end, text = text.partition("\n")
            skipping = not end
        *lines, unfinished = (unfinished + text).replace("\r\n", "\n").split("\n")
        if is_too_long(unfinished.removesuffix("\r")):
            lines, unfinished, skipping = [*lines, unfinished], "", True
        if lines:
            yield lines
    if unfinished.lstrip("\ufeff"):
        yield [unfinished]


def _long_lines(lines: list[str]) -> list[int]:
    if max(map(len, lines)) <= MAX_LINE_BYTES // 4:
        return []
    return [place for place, line in enumerate(lines) if is_too_long(line)]
