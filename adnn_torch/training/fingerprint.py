"""Digests of data and code, from which the cache makes its keys.

The package counts by all of its files, and a library by its version. A user's module counts by its
file and its global values, which lead on to the modules that it uses. Code that no file describes,
such as a notebook's, is unidentified, and so is a value that cannot be pickled.
"""

from __future__ import annotations

import ast
import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from torch import Tensor

from adnn_torch import _core
from adnn_torch.base.checkpoints import tensor_digest
from adnn_torch.base.files import digest, file_digest
from adnn_torch.base.version import matches_its_file, package_digest

UNIDENTIFIED = "?"  # begins a fingerprint that may stay the same when its code changes

_LIBRARIES = "numpy", "sacrebleu", "scipy", "torch"  # whose arithmetic is in the stages' results
_INSTALLED = {"site-packages", "dist-packages"}


def fingerprint(value: Any) -> str:
    """Changes with the value, the user's code that it leads to, and that code's libraries."""
    described = _Description(value)
    versions = {name: _version(name) for name in described.libraries}
    return described.mark + digest(described.hashed.hexdigest(), versions)


def own_fingerprint(value: Any) -> str:
    """Changes with the value and the user's code, and survives an upgrade of anything else."""
    described = _Description(value)
    return described.mark + described.hashed.hexdigest()


def package_fingerprint() -> str:
    """Changes with any file of the package, its compiled core, and the libraries that it uses."""
    if (sources := package_digest()) and matches_its_file(_core.__name__):
        return digest(sources, _binaries_and_versions())
    return UNIDENTIFIED


def state_of(value: object) -> dict[str, Any]:
    """An object's attributes, without those that it has derived from the others."""
    return {
        name: item
        for name, item in vars(value).items()
        if not isinstance(getattr(type(value), name, None), cached_property)
    }


class _Description(pickle.Pickler):
    """Pickles a value into a hash, followed by each definition of the user's that it leads to."""

    def __init__(self, value: Any) -> None:
        self.hashed, self.mark = hashlib.sha256(), ""
        self.libraries: set[str] = set()
        self._extensions: set[str] = set()  # packages that derive from our classes
        self._definitions: list[Any] = []
        super().__init__(SimpleNamespace(write=self.hashed.update), protocol=4)
        self.fast = True  # equal values give equal bytes, whether or not they are one object
        self._add(value)
        for definition in self._definitions:  # which grows meanwhile
            for part in self._parts(definition):
                self._add(part)

    def persistent_id(self, value: Any) -> Any:
        """What is pickled in place of `value`, or None for the value itself."""
        if value is None or isinstance(value, int | float | str):
            return None
        if isinstance(value, type | FunctionType | ModuleType):
            return self._reference(value)
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_consts
        if isinstance(value, Tensor):
            return "tensor", tensor_digest(value)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return "array", digest(value)
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if _is_ours(type(value).__module__) and isinstance(getattr(value, "digest", None), str):
            self.mark = UNIDENTIFIED if value.digest.startswith(UNIDENTIFIED) else self.mark
            return type(value), value.digest
        if _is_ours(type(value).__module__) and hasattr(value, "__dict__"):
            return type(value), state_of(value)
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, staticmethod | classmethod) or hasattr(type(value), "cache_info"):
            return [value.__wrapped__]
        return None

    def _add(self, value: Any) -> None:
        try:
            self.dump(value)
        except Exception:  # each library refuses in its own way
            self.mark = UNIDENTIFIED

    def _reference(self, definition: Any) -> Any:
        """A name for a class, function or module. The user's are described later."""
        home = _home(definition)
        package, name = home.partition(".")[0], getattr(definition, "__qualname__", "")
        if isinstance(definition, type) and any(_is_ours(b.__module__) for b in definition.__mro__):
            self._extensions.add(package)
        if not _is_ours(home) and (package in self._extensions or not _is_library(home)):
            if definition not in self._definitions:
                self._definitions.append(definition)
            return name, self._definitions.index(definition)
        self.libraries.add(package)
        held = _enclosed(definition) if isinstance(definition, FunctionType) else None
        return "" if _is_ours(home) else home, name, held

    def _parts(self, definition: Any) -> Iterator[Any]:
        """What a class, function or module of the user's consists of."""
        home, file = _home(definition), _file_of(_home(definition))
        if not matches_its_file(home):
            self.mark = UNIDENTIFIED
        has_source = home != "__main__" and file.is_file()  # a script's globals are its whole state
        if isinstance(definition, FunctionType):
            yield definition.__code__, definition.__defaults__, definition.__kwdefaults__
            yield _enclosed(definition)
        elif isinstance(definition, type):
            yield from (definition.__bases__, *_members(definition))
        elif has_source:
            yield from (file_digest(file), *_lazy_imports(definition), *_members(definition))
        if has_source:
            yield sys.modules[home]


def _members(namespace: type | ModuleType) -> list[tuple[str, Any]]:
    """The attributes of a class or module, without those that Python keeps there for itself."""
    return [
        (name, member)
        for name, member in vars(namespace).items()
        if inspect.isfunction(member) or not name.startswith(("__", "_abc_"))
    ]


def _enclosed(function: FunctionType) -> list[Any]:
    """The function that a library's decorator has wrapped, or else the values in the closure."""
    if "__wrapped__" in vars(function) and _is_library(_home(function)):
        return [vars(function)["__wrapped__"]]
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _lazy_imports(module: ModuleType) -> Iterator[ModuleType]:
    """The modules that are imported inside functions, and so are not among the global values."""
    file = _file_of(module.__name__)
    tree = ast.parse(file.read_bytes() if file.suffix == ".py" else "")
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    for node in (node for function in functions for node in ast.walk(function)):
        with suppress(ImportError):  # the function may never get that far
            if isinstance(node, ast.Import):
                yield from (__import__(alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names = [alias.name for alias in node.names]
                yield __import__(node.module or "", vars(module), None, names, node.level)


def _home(definition: Any) -> str:
    if isinstance(definition, FunctionType):  # a decorator copies __module__
        return definition.__globals__.get("__name__", "")
    return definition.__name__ if isinstance(definition, ModuleType) else definition.__module__


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "adnn_torch"


def _is_library(module: str) -> bool:
    package = module.partition(".")[0]
    installed = not _INSTALLED.isdisjoint(_file_of(package).parts + _file_of(module).parts)
    return package in sys.stdlib_module_names or (installed and package != "__main__")


def _file_of(module: str) -> Path:
    return Path(getattr(sys.modules.get(module), "__file__", None) or "")


def _version(library: str) -> str:
    return str(getattr(sys.modules.get(library), "__version__", ""))


@cache
def _binaries_and_versions() -> list[str]:
    versions = [import_module(name).__version__ for name in _LIBRARIES]
    with suppress(PackageNotFoundError):  # it is optional, and slow to import
        versions.append(version("transformers"))
    return [file_digest(Path(_core.__file__)), *versions]
