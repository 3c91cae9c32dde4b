"""The checksums of a folder's files, by which damage is seen before the files are used.

A model folder lists them in its manifest. A sealed folder has them in a file of their own.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.base.held_file import HeldFile

_SEAL = "checksums.json"


def checksums(folder: Path) -> dict[str, str]:
    """Each file's XXH3 by its relative path, but for hidden files such as a file browser leaves."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    visible = (name for name in names if name != _SEAL and "/." not in f"/{name}")
    return {name: HeldFile(folder / name).digest for name in sorted(visible)}


def verified_files(
    folder: Path, expected: Mapping[str, str], threads: int = 1
) -> dict[str, HeldFile]:
    """Open the files that `expected` names, in its order, and refuse any with another checksum."""

    def opened(name: str) -> HeldFile:
        path = folder / name
        if not path.is_file() or (file := HeldFile(path)).digest != expected[name]:
            raise InputError(
                f"{path}: it is missing, damaged or from another model; copy the folder again."
            )
        return file

    with ThreadPoolExecutor(threads) as pool:
        return dict(zip(expected, pool.map(opened, expected), strict=True))


def seal(folder: Path, name: str) -> dict[str, str]:
    """Record that the folder is complete, and is the one called `name`. Returns its checksums."""
    found = checksums(folder)
    (folder / _SEAL).write_bytes(_seal_of(name, found))
    for written in *found, _SEAL:  # hours of work must survive a power cut
        with (folder / written).open("rb") as file:
            os.fsync(file.fileno())
    return found


def verified(folder: Path, name: str) -> dict[str, str] | None:
    """The folder's checksums, or None unless it is as it was when it was sealed as `name`."""
    try:
        recorded, found = (folder / _SEAL).read_bytes(), checksums(folder)
    except OSError:
        return None
    return found if recorded == _seal_of(name, found) else None


def _seal_of(name: str, found: dict[str, str]) -> bytes:
    return json.dumps({"name": name, "xxh3": found}, indent=1).encode()
