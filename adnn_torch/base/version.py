"""Which code this process runs: the installed release, and a digest of the package's files."""

from __future__ import annotations

import hashlib
import sys
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path

__version__ = version("adnn-torch")

# This module loads with the package. Whatever loads later was read from its file after this time.
_IMPORTED_AT_NS = time.time_ns()
_LOADED_EARLIER = frozenset(sys.modules)
_PACKAGE = Path(__file__).resolve().parents[1]


def matches_its_file(module: str) -> bool:
    """Whether a loaded module is known to be what its file holds now."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return bool(file) and module not in _LOADED_EARLIER and _is_unchanged(Path(str(file)))


def package_digest() -> str | None:
    """The digest of the package's Python files, or None if one has changed since the import.

    Modules load on first use, so after a change the process may be running parts of both versions.
    """
    paths, digest = _sources()
    return digest if all(map(_is_unchanged, paths)) else None


@cache
def _sources() -> tuple[list[Path], str]:
    paths, hashed = sorted(_PACKAGE.rglob("[!.]*.py")), hashlib.sha256()
    for path in paths:
        hashed.update(f"\0{path.relative_to(_PACKAGE)}\0".encode() + path.read_bytes())
    return paths, hashed.hexdigest()


def _is_unchanged(path: Path) -> bool:
    # Unlike the time of modification, ctime is not carried over when a file is copied into place.
    return path.exists() and path.stat().st_ctime_ns < _IMPORTED_AT_NS
