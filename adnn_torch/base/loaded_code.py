"""The package's code as this process loaded it, whatever has happened to its files since.

Modules load on first use, which may be hours after the process began, so each file is read when
Python imports it. Importing this module starts that record.
"""

from __future__ import annotations

import ast
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

PACKAGE = "adnn_torch"

# Each module's distinct contents, oldest first. After a reload, others may still hold the old one.
_contents: dict[str, list[bytes]] = defaultdict(list)


def is_ours(module: str) -> bool:
    """Whether this module name lies within the package."""
    return module.partition(".")[0] == PACKAGE


def code_digests(modules: Iterable[str]) -> dict[str, list[str]]:
    """By module, the digests of these modules and of all that they import from the package.

    A file that differs from what was loaded counts too, because IPython's autoreload patches
    functions without an import. Such a process shares no digest with one that runs either version.
    """
    digests: dict[str, list[str]] = {}
    waiting = list(modules)
    while waiting:
        if (name := waiting.pop()) in digests:
            continue
        # An import inside a function may not have run yet, and must find the code that is hashed.
        path = Path(str(import_module(name).__file__))
        versions = dict.fromkeys([*_contents[name], path.read_bytes() if path.exists() else b""])
        digests[name] = list(map(_sha256, versions))
        if path.suffix == ".py":
            waiting += _imports(name, _contents[name][-1])
    return digests


def python_digests() -> dict[str, str]:
    """By module, the digest of the latest version of each Python file that has been loaded."""
    return {
        name: _sha256(versions[-1])
        for name, versions in _contents.items()
        if getattr(sys.modules.get(name), "__file__", "").endswith(".py")
    }


@cache
def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@cache
def _imports(module: str, source: bytes) -> list[str]:
    """The package's modules that a module's source imports, anywhere in it."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names if is_ours(alias.name)]
        elif isinstance(node, ast.ImportFrom):
            spelled = "." * node.level + (node.module or "")
            if is_ours(origin := resolve_name(spelled, sys.modules[module].__package__)):
                names += [_home(origin, alias.name) for alias in node.names]
    return names


def _home(origin: str, name: str) -> str:
    """The module that `from origin import name` depends on."""
    is_submodule = hasattr(import_module(origin), "__path__") and find_spec(f"{origin}.{name}")
    return f"{origin}.{name}" if is_submodule else origin


def _note(name: str, spec: ModuleSpec | None) -> None:
    if spec and spec.origin:
        content = Path(spec.origin).read_bytes()
        earlier = _contents[name] if name in sys.modules else []
        _contents[name] = [*(version for version in earlier if version != content), content]


class _Witness:
    """An import finder that leaves the finding to the others, and notes what they found."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not is_ours(name):
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        _note(name, spec)
        return spec


for _name in filter(is_ours, list(sys.modules)):
    _note(_name, sys.modules[_name].__spec__)
sys.meta_path.insert(0, _Witness())
