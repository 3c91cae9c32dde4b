"""Writes that either happen whole or leave the old file, and files that hold no pickle."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from adnn_torch.errors import InputError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.writing")
    remove(scratch)
    try:
        yield scratch
        if scratch.is_dir() and path.is_dir():
            # A folder cannot be renamed over another, so the old one steps aside first.
            aside = path.with_name(f".{path.name}.replaced")
            remove(aside)
            path.rename(aside)
            scratch.rename(path)
            remove(aside)
        else:
            scratch.replace(path)
    finally:
        remove(scratch)


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def is_occupied(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and any(path.iterdir()))


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def link_or_copy(source: Path | str, destination: Path | str) -> None:
    """Large files are never changed once written, so runs can share them."""
    try:
        os.link(source, destination)
    except OSError:
        shutil.copyfile(source, destination)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(value, indent=1, ensure_ascii=False)
    # A path from a foreign locale may hold lone surrogates, which JSON can only escape.
    write_lines(path, [text.encode(errors="backslashreplace").decode()])


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: damaged JSON ({error}); restore it from a copy.") from None


def write_arrays(folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        try:
            np.save(folder / f"{name}.npy", array, allow_pickle=False)
        except OSError as error:  # NumPy reports a short write with neither the file nor a cause
            raise OSError(
                f"cannot write in {folder}: {error.strerror or 'the disk is full'}"
            ) from None


def map_arrays(folder: Path) -> dict[str, np.ndarray]:
    """The arrays of `write_arrays`, memory-mapped and read-only."""
    return {
        path.stem: np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
        for path in sorted(folder.glob("*.npy"))
    }


def file_digest(path: Path) -> str:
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
