"""Writes that happen whole or leave the old file, files that hold no pickle, and digests."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from adnn_torch.base.errors import InputError

_SCRATCH_PREFIX, _LOCK = ".adnn-scratch-", "lock"


class PartlyWritten(KeyboardInterrupt):
    """An interruption of `writing`, which has kept what it had written so far in `path`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A new hidden folder for the block. If this process is killed, a later one clears it.

    The folder holds a locked file, whose lock the system releases however the process ends.
    """
    parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned_scratch(parent.absolute())
    folder = parent / f"{_SCRATCH_PREFIX}{os.urandom(8).hex()}"
    try:
        folder.mkdir()
        with (folder / _LOCK).open("wb", buffering=0) as lock:
            with suppress(OSError):  # on a file system without locks, it never counts as abandoned
                fcntl.flock(lock, fcntl.LOCK_EX)
                lock.truncate(1)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@cache  # once in a process, so that filling a folder does not take quadratic time
def _clear_abandoned_scratch(parent: Path) -> None:
    for folder in parent.glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError):
            with (folder / _LOCK).open("r+b") as lock:
                if not lock.read():  # its writer is about to lock it
                    continue
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` if the block succeeds.

    Each writer has its own, so `path` ends up with the whole work of the one that finished last.
    """
    with scratch_folder(path.parent) as folder:
        new, old = folder / "new", folder / "old"
        yield new
        try:
            if new.is_dir() and path.is_dir():  # a folder cannot be renamed over another
                shutil.copymode(path, new)
                path.rename(old)
            new.replace(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)


def user_path(text: str) -> Path:
    """A path as a user typed it, with `~` expanded."""
    return Path(text).expanduser()


def is_occupied(path: Path) -> bool:
    """Whether `path` is a file, or a folder with something in it."""
    return path.is_file() or (path.is_dir() and any(path.iterdir()))


def remove(path: Path) -> None:
    """Delete a file or a whole folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def writing(path: Path, keep_partial: bool = False) -> Iterator[BinaryIO]:
    """Write through a symlink, pipe or device. A file is replaced whole, and keeps its mode.

    With `keep_partial`, Ctrl-C leaves what was written beside `path`, and raises `PartlyWritten`.
    """
    is_descriptor = str(path).startswith(("/dev/fd/", "/dev/std", "/proc/"))
    if is_descriptor or (path.exists() and not path.is_file()):
        with path.open("ab") as file:
            yield file
        return
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path}: it is read-only; write elsewhere, or change its mode.")
    with atomic(Path(os.path.realpath(path))) as scratch, scratch.open("wb") as file:
        if path.exists():
            shutil.copymode(path, scratch)
        try:
            yield file
        except KeyboardInterrupt:
            if not (keep_partial and file.tell()):
                raise
            file.close()
            raise PartlyWritten(scratch.replace(_new_partial(os.path.realpath(path)))) from None


def _new_partial(path: str) -> Path:
    """Create `path.partial`, or `path.partial-2` and so on if that is taken."""
    for number in count(1):
        partial = Path(f"{path}.partial" if number == 1 else f"{path}.partial-{number}")
        with suppress(FileExistsError):
            partial.touch(exist_ok=False)
            break
    return partial


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write UTF-8 with LF after each line, in the manner of `writing`."""
    with writing(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(value, indent=1, ensure_ascii=False)
    # A path from a foreign locale may hold lone surrogates, which JSON can only escape.
    write_lines(path, [text.encode(errors="backslashreplace").decode()])


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: damaged JSON ({error}); restore it from a copy.") from None


def write_arrays(folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write each array as `folder/NAME.npy`."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        try:
            np.save(folder / f"{name}.npy", array, allow_pickle=False)
        except OSError as error:  # NumPy reports a short write with neither the file nor a cause
            raise OSError(
                f"cannot write in {folder}: {error.strerror or 'the disk is full'}"
            ) from None


def map_array(path: Path) -> np.ndarray:
    """An array of `write_arrays`, memory-mapped and read-only."""
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


def map_arrays(folder: Path) -> dict[str, np.ndarray]:
    """All of a folder's arrays by name, without the hidden files that macOS puts beside them."""
    return {path.stem: map_array(path) for path in sorted(folder.glob("[!.]*.npy"))}


def file_digest(path: Path) -> str:
    """The file's SHA-256, in hexadecimal."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def digest(*values: Any) -> str:
    """SHA-256 of arrays and of values that JSON can hold."""
    hashed = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray):
            hashed.update(f"{value.dtype}{value.shape}".encode())
            hashed.update(np.ascontiguousarray(value).data)
        else:
            hashed.update(json.dumps(value, sort_keys=True).encode())
    return hashed.hexdigest()
