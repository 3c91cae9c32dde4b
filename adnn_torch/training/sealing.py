"""Folders that carry their files' checksums, so that damage is seen before they are used."""

from __future__ import annotations

import json
import os
from pathlib import Path

from adnn_torch.base.files import file_digest

_SEAL = "sha256.json"
_known: dict[tuple[object, ...], str] = {}


def seal(folder: Path, name: str) -> dict[str, str]:
    """Record that the folder is complete, and is the one called `name`. Returns its checksums."""
    checksums = {relative: file_digest(path) for relative, path in _files(folder).items()}
    (folder / _SEAL).write_bytes(_seal_of(name, checksums))
    for path in filter(Path.is_file, folder.rglob("*")):  # hours of work must survive a power cut
        with path.open("rb") as file:
            os.fsync(file.fileno())
    return checksums


def verified(folder: Path, name: str) -> dict[str, str] | None:
    """The SHA-256 of each file by its relative path, or None unless all is as it was sealed."""
    try:
        recorded = (folder / _SEAL).read_bytes()
        checksums = {relative: _checksum(path) for relative, path in _files(folder).items()}
    except OSError:
        return None
    return checksums if recorded == _seal_of(name, checksums) else None


def _seal_of(name: str, checksums: dict[str, str]) -> bytes:
    return json.dumps({"name": name, "files": checksums}, indent=1).encode()


def _files(folder: Path) -> dict[str, Path]:
    """Without the hidden files that a file browser leaves wherever it has looked."""
    return {
        path.relative_to(folder).as_posix(): path
        for path in sorted(folder.rglob("[!.]*"))
        if path.is_file() and path != folder / _SEAL
    }


def _checksum(path: Path) -> str:
    """A file is read once in a process, unless something writes to it."""
    status = path.stat()
    version = path.absolute(), status.st_ino, status.st_size, status.st_ctime_ns
    if version not in _known:
        _known[version] = file_digest(path)
    return _known[version]
