"""What we read of a KenLM binary file ourselves: its header, and the words at its end."""

from __future__ import annotations

import mmap
import struct
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.lm.arpa import require_order

# After 88 bytes that test portability: the order, whether the words are stored, and their number.
_HEADER = struct.Struct("<88xB11x?7xQ")
HEADER_BYTES = _HEADER.size

_MAGIC = b"mmap lm http://kheafield.com/code"
_OTHER_TOOLKITS = {
    (b"blmt", b"Qblmt"): ("IRSTLM", "compile-lm --text=yes"),
    (b"SRILM_BINARY_NGRAM",): ("SRILM", "ngram -write-lm"),
}


def is_binary(start: bytes, path: Path) -> bool:
    """Whether the file that starts so is KenLM's. Other toolkits' binary files are refused."""
    for magics, (toolkit, command) in _OTHER_TOOLKITS.items():
        if start.startswith(magics):
            raise InputError(
                f"{path}: it is an {toolkit} binary file; give ARPA, which `{command}` writes."
            )
    if not start.startswith(_MAGIC):
        return False
    if len(start) < HEADER_BYTES:
        raise InputError(f"{path}: this KenLM binary file is cut short; copy it again.")
    require_order(_HEADER.unpack_from(start)[0], str(path))
    return True


def is_mappable(path: Path) -> bool:
    """Whether `path` is a KenLM binary file as it stands, and not compressed or a pipe."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return is_binary(file.read(HEADER_BYTES), path)


def stored_words(path: Path) -> list[str]:
    """The model's words, or none if it was built without them. The first may be spurious."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        _, has_words, count = _HEADER.unpack_from(data)
        if not has_words:
            return []
        size = 8 * (count + 1)  # each word ends with a NUL, and nothing says where they begin
        while (tail := data[-size:]).count(0) <= count and size < len(data):
            size *= 2
    return tail.decode(errors="replace").rsplit("\0", count + 1)[1:-1]
