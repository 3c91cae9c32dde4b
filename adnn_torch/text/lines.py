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
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import cast

from adnn_torch.base.errors import InputError
from adnn_torch.text import signatures

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")
MAX_LINE_BYTES = 1_000_000  # in UTF-8
LINE_TOO_LONG = f"a line of over {MAX_LINE_BYTES:,} bytes, the limit; give one sentence per line."
CR_ALONE = "its lines end with CR alone; save it with LF or CRLF."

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
    """`text` in NFC, in which a word has one spelling however its accents were typed."""
    return unicodedata.normalize("NFC", text)


def is_too_long(line: str) -> bool:
    """Whether `line` is over the limit in bytes. Ask before anything slow, such as tokenising."""
    if not MAX_LINE_BYTES // 4 < len(line) <= MAX_LINE_BYTES:
        return len(line) > MAX_LINE_BYTES
    return len(line.encode(errors="replace")) > MAX_LINE_BYTES


def read_lines(path: Path | str, *, verbatim: bool = False) -> Iterator[str]:
    """The lines of the file at `path`, without their ends, and in NFC unless `verbatim`."""
    with open_bytes(path) as stream:
        yield from chain.from_iterable(read_blocks(stream, str(path), verbatim=verbatim))


@contextmanager
def open_bytes(path: Path | str) -> Iterator[io.BufferedReader]:
    """The bytes of the file at `path`, decompressed if its content shows a need."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path.") from None
    with file, decompressed(file, str(path)) as stream:
        yield stream


@contextmanager
def decompressed(stream: io.BufferedReader, name: str) -> Iterator[io.BufferedReader]:
    """`stream` itself or, if it is compressed, its content. Errors call it `name`."""
    start = stream.peek(signatures.LENGTH)
    opener = next((opener for magic, opener in _DECOMPRESSORS if magic.match(start)), None)
    if opener is None:
        signatures.refuse_known_binary(start, name)
        yield stream
        return
    try:
        with opener(stream, "rb") as inner:
            content = cast(io.BufferedReader, inner)
            signatures.refuse_known_binary(content.peek(signatures.LENGTH), name)
            yield content
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None) is not None:
            raise  # from the system, not from the decompressor
        raise InputError(
            f"{name}: the compressed data is damaged or cut short ({error}); copy the file again."
        ) from None


def read_blocks(
    stream: io.BufferedReader,
    name: str,
    *,
    verbatim: bool = False,
    on_long_line: Callable[[int], None] | None = None,
) -> Iterator[list[str]]:
    """The lines of `stream`, in the blocks in which they arrive: a typed line is not held back.

    Errors call the stream `name`. Lines are in NFC unless `verbatim`. A line is refused as soon
    as it passes `MAX_LINE_BYTES`; with `on_long_line`, that is told its number, and it is blank.
    """
    lines_read, returns = 0, 0
    try:
        for lines in _ended_lines(_decoded(stream)):
            for place in _long_lines(lines):
                if lines[place].count("\r") > 1:
                    raise InputError(f"{name}:{lines_read + place + 1}: {CR_ALONE}")
                if on_long_line is None:
                    raise InputError(f"{name}:{lines_read + place + 1}: {LINE_TOO_LONG}")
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


def _decoded(stream: io.BufferedReader) -> Iterator[str]:
    """The text as it arrives. All that precedes a fault is given first, so that it has a line."""
    data = stream.read1(_BLOCK_BYTES)
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), "utf-8")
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
