"""Files that a loaded system depends on, kept open so that it outlives their names."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from adnn_torch.base.errors import InputError

LARGE_BYTES = 1 << 30

_BLOCK_BYTES = 1 << 20
_WRITABLE = 0o222


class HeldFile:
    """The bytes that a file had when it was opened, and their XXH3 checksum as `digest`.

    The file may be moved, replaced or deleted afterwards. If it is overwritten in place, those
    bytes are gone, and every use raises `InputError`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._verified_at = self._stamp()
        self.digest = self._hash()

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle names the file while it is still in place, and otherwise holds its bytes."""
        if self._is_in_place():
            self.require_unchanged()
            return _reopened, (self.path, self.digest)
        return _from_bytes, (self.read_bytes(),)

    def read_bytes(self) -> bytes:
        content = b"".join(self._blocks())
        self.require_unchanged()
        return content

    def copy_to(self, path: Path) -> None:
        """Write a copy. It is no link, through which writing to either file would spoil both."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as copy:
            copy.writelines(self._blocks())
        self.require_unchanged()

    @property
    def is_large(self) -> bool:
        return os.fstat(self._descriptor).st_size >= LARGE_BYTES

    def share_as(self, path: Path) -> bool:
        """Hard-link the file if it is large and read-only, or else copy it. True for a link.

        A large copy is made read-only, so that it is not copied again.
        """
        path.parent.mkdir(parents=True, exist_ok=True)
        is_read_only = not os.fstat(self._descriptor).st_mode & _WRITABLE
        if self.is_large and is_read_only and self._is_in_place():
            with suppress(OSError):  # as between two file systems
                path.hardlink_to(self.path)
                self.require_unchanged()
                return True
        self.copy_to(path)
        if self.is_large:
            path.chmod(path.stat().st_mode & ~_WRITABLE)
        return False

    @contextmanager
    def named(self) -> Iterator[Path]:
        """A path that has these bytes, for a library to open. A mapping outlives the block."""
        if self._is_in_place():
            self.require_unchanged()
            yield self.path
            if not self._is_in_place():
                raise InputError(f"{self.path}: it was replaced while being read; try again.")
            return
        with tempfile.TemporaryDirectory() as folder:
            self.copy_to(Path(folder, self.path.name))
            yield Path(folder, self.path.name)

    def require_unchanged(self) -> None:
        """Refuse a file that was overwritten. Its bytes are read only if it has been touched."""
        if (stamp := self._stamp()) == self._verified_at:
            return
        if self._hash() != self.digest:
            raise InputError(
                f"{self.path}: it was overwritten after loading; load the model again."
            )
        self._verified_at = stamp

    def _is_in_place(self) -> bool:
        try:
            return os.path.samestat(self.path.stat(), os.fstat(self._descriptor))
        except OSError:
            return False

    def _stamp(self) -> tuple[int, ...]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _hash(self) -> str:
        hashed = xxhash.xxh3_128()  # it finds damage four times as fast as SHA-256
        for block in self._blocks():
            hashed.update(block)
        return hashed.hexdigest()

    def _blocks(self) -> Iterator[bytes]:
        offset = 0  # not the descriptor's own, which threads and forked processes share
        while block := os.pread(self._descriptor, _BLOCK_BYTES, offset):
            offset += len(block)
            yield block


def _reopened(path: Path, digest: str) -> HeldFile:
    if path.is_file() and (file := HeldFile(path)).digest == digest:
        return file
    raise InputError(
        f"{path}: a pickled system needs this file, and it is missing or has changed; restore it. "
        "To keep or move a system, use its `save`."
    )


def _from_bytes(content: bytes) -> HeldFile:
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        return HeldFile(Path(file.name))
