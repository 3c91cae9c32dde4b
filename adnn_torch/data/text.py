"""The one text reader, and the one splitter.

Every text file comes through here, so a file gives the same lines however it was saved: plain,
gzip, bzip2 or xz; UTF-8 with or without a byte-order mark, or UTF-16 or -32 with one; LF or CRLF;
accents composed or not. Only LF ends a line, and only ASCII blanks separate words.
"""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import cast

from adnn_torch.errors import InputError

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")

_BLOCK_BYTES = 1 << 20
_WORD = re.compile(r"[^ \t\n\r\f\v]+")
_DECOMPRESSORS = (
    (re.compile(rb"\x1f\x8b"), gzip.open),
    (re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"), bz2.open),
    (re.compile(rb"\xfd7zXZ\x00"), lzma.open),
)
_MARKS = (  # UTF-32's marks first: one of them begins like UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def split(line: str) -> list[str]:
    """The words of a line. Unlike `str.split`, no-break and ideographic spaces stay in words."""
    # A printable line has no blank but the space, and the built-in is several times faster.
    return line.split() if line.isprintable() else _WORD.findall(line)


def normalise(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def read_lines(path: Path | str) -> Iterator[str]:
    with open_bytes(path) as stream:
        yield from chain.from_iterable(read_blocks(stream, str(path)))


@contextmanager
def open_bytes(path: Path | str) -> Iterator[io.BufferedReader]:
    """The file's bytes, decompressed according to its content rather than its name."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path.") from None
    with file, decompressed(file, str(path)) as stream:
        yield stream


@contextmanager
def decompressed(stream: io.BufferedReader, name: str) -> Iterator[io.BufferedReader]:
    start = stream.peek(10)
    opener = next((opener for magic, opener in _DECOMPRESSORS if magic.match(start)), None)
    if opener is None:
        yield stream
        return
    try:
        with opener(stream, "rb") as inner:
            yield cast(io.BufferedReader, inner)
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None) is not None:
            raise  # from the system, not from the decompressor
        raise InputError(
            f"{name}: the compressed data is damaged or cut short ({error}); copy the file again."
        ) from None


def read_blocks(stream: io.BufferedReader, name: str) -> Iterator[list[str]]:
    """The lines of a stream, in the blocks in which they arrive: a typed line is not held back."""
    data = stream.read1(_BLOCK_BYTES)
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), "utf-8")
    decoder = codecs.getincrementaldecoder(encoding)()
    lines_read, unfinished = 0, ""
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
        *lines, unfinished = (unfinished + text).split("\n")
        if not data and not fault and unfinished.lstrip("\ufeff"):
            if not lines_read and unfinished.count("\r") > 1:
                raise InputError(f"{name}:1: its lines end with CR alone; save it with LF or CRLF.")
            lines.append(unfinished)
        if lines:
            # A mark may open any line, where files have been concatenated.
            yield [normalise(line.lstrip("\ufeff").removesuffix("\r")) for line in lines]
        lines_read += len(lines)
        if fault:
            raise InputError(
                f"{name}:{lines_read + 1}: {fault}; convert the file to UTF-8 (for example with "
                "iconv)."
            )
        if not data:
            return
        data = stream.read1(_BLOCK_BYTES)
