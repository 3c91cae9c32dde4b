"""A digest of any value, which covers its contents and the code that it can run.

The package's code counts a module at a time, with all that the module imports. A user's code may
be a notebook's, which has no file, so it is followed a function at a time as it stands in memory,
through the globals, closures and modules that each one uses. A library counts by its version.
"""

from __future__ import annotations

import dis
import hashlib
import inspect
import pickle
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

from adnn_torch.base.checkpoints import tensor_digest
from adnn_torch.base.files import digest, file_digest
from adnn_torch.base.loaded_code import code_digests, is_ours

_INSTALLED = {"site-packages", "dist-packages"}
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def fingerprint(value: Any) -> str:
    """Changes with the value, and with the user's, the package's and the libraries' code for it."""
    description = _Description(value)
    ours = set(filter(is_ours, description.modules))
    libraries = {name.partition(".")[0] for name in description.modules}
    versions = {name: str(getattr(sys.modules.get(name), "__version__", "")) for name in libraries}
    return digest(description.parts, code_digests(ours), versions)


def own_fingerprint(value: Any) -> str:
    """Changes with the value and the user's code, and survives an upgrade of anything else."""
    return digest(_Description(value).parts)


def state_of(value: object) -> dict[str, Any]:
    """An object's attributes, without those that it has derived from the others."""
    return {
        name: item
        for name, item in vars(value).items()
        if not isinstance(getattr(type(value), name, None), cached_property)
    }


class _Description:
    """`parts` is the value as JSON's types, followed by each definition of the user's that it
    leads to. `modules` are those of the other code that it leads to.
    """

    def __init__(self, value: Any) -> None:
        self.modules: set[str] = set()
        self._extensions: set[str] = set()  # installed packages that derive from our classes
        self._definitions: list[Any] = []
        self._open: list[int] = []  # the ids of the objects being described, to notice a cycle
        self.parts = [self._value(value)]
        for definition in self._definitions:  # which grows meanwhile
            self.parts.append(self._value(self._body(definition)))

    def _value(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, type | FunctionType | ModuleType):
            return self._reference(value)
        if id(value) in self._open:
            return ["cycle", self._open.index(id(value))]
        self._open.append(id(value))
        described = [self._reference(type(value)), self._contents(value)]
        self._open.pop()
        return described

    def _contents(self, value: Any) -> Any:
        if isinstance(value, bytes):
            return hashlib.sha256(value).hexdigest()
        if isinstance(value, Tensor):
            return tensor_digest(value)
        if isinstance(value, np.ndarray):
            return self._value(value.tolist()) if value.dtype.hasobject else digest(value)
        if isinstance(value, set | frozenset):
            return [self._value(item) for item in sorted(value, key=repr)]
        if is_ours(type(value).__module__) and isinstance(getattr(value, "digest", None), str):
            return value.digest
        if (parts := self._parts(value)) is not None:
            return [self._value(part) for part in parts]
        try:  # the repr of a sparse matrix or a data frame leaves most of it out
            return self._contents(pickle.dumps(value, protocol=4))
        except Exception:  # each library refuses in its own way
            return _ADDRESS.sub("", repr(value))

    def _parts(self, value: Any) -> Any:
        """The values that this one is made of, or None if it is a library's own business."""
        if isinstance(value, Mapping):
            return [part for item in value.items() for part in item]
        if isinstance(value, list | tuple):
            return value
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_varnames, value.co_consts
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return [value.func]
        if inspect.ismethod(value):
            return value.__func__, value.__self__
        if inspect.getattr_static(value, "__wrapped__", None):
            return [value.__wrapped__]
        home = type(value).__module__
        transparent = isinstance(value, nn.Module) or is_ours(home) or self._is_users(home)
        return [state_of(value)] if transparent and hasattr(value, "__dict__") else None

    def _reference(self, definition: Any) -> Any:
        """A name for a class, function or module. The user's are described later."""
        if isinstance(definition, ModuleType):
            home = name = definition.__name__
        elif isinstance(definition, FunctionType):  # a decorator copies __module__
            home, name = definition.__globals__.get("__name__", ""), definition.__qualname__
        else:
            home, name = definition.__module__, definition.__qualname__
            if any(is_ours(base.__module__) for base in definition.__mro__):
                self._extensions.add(home.partition(".")[0])
        if self._is_users(home):
            if definition not in self._definitions:
                self._definitions.append(definition)
            return [name, self._definitions.index(definition)]
        self.modules.add(home)
        wrapped = vars(definition).get("__wrapped__") if inspect.isfunction(definition) else None
        return [name if is_ours(home) else f"{home}.{name}", self._value(wrapped)]

    def _is_users(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package in self._extensions:
            return not is_ours(package)
        if is_ours(package) or package in sys.stdlib_module_names:
            return False
        return _INSTALLED.isdisjoint(_file_of(package).parts + _file_of(module).parts)

    def _body(self, definition: Any) -> Any:
        if isinstance(definition, FunctionType):
            defaults = definition.__defaults__, definition.__kwdefaults__
            return definition.__code__, defaults, list(_used_by(definition))
        # Python adds entries of its own to a namespace while a program runs.
        members = {
            name: member
            for name, member in vars(definition).items()
            if not name.startswith("__") or inspect.isfunction(member)
        }
        if isinstance(definition, ModuleType):
            return members
        # Its file may do more than the class shows: set a default, or look a name up by string.
        file = _file_of(definition.__module__)
        return definition.__bases__, members, file.is_file() and file_digest(file)


def _file_of(module: str) -> Path:
    return Path(getattr(sys.modules.get(module), "__file__", None) or "")


def _used_by(function: FunctionType) -> Iterator[Any]:
    """The values that a function takes from its closure, its globals and its own imports."""
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents
    codes = [function.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
        for instruction in dis.get_instructions(code):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield function.__globals__.get(instruction.argval)
            elif instruction.opname == "IMPORT_NAME":
                with suppress(ImportError, ValueError):  # the function may never get that far
                    yield import_module(instruction.argval)
