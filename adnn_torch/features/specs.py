"""Modules described as data: `{"_target_": "package.Class", "option": value}`.

A saved model names its features this way. Naming a class must not be a way to run code, so only
this package's own features, and those that the user allows, are ever imported.
"""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from adnn_torch.errors import InputError
from adnn_torch.features.base import FittedModule, Sizes

Spec = Mapping[str, Any]
Allowed = Collection[str | type]  # module names, dotted class names, or classes

TARGET = "_target_"
_OWN_PACKAGE = "adnn_torch.features."
_LIBRARIES = ("adnn_torch.", "torch.", "builtins")


def name_of(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def locate(target: str) -> Callable[..., Any]:
    module, _, name = target.rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"cannot import {target} ({error}); name it as file.Class, with the file in the "
            "working folder or on PYTHONPATH."
        ) from None


def resolve(spec: Spec, allowed: Allowed) -> type[FittedModule]:
    target = str(spec.get(TARGET))
    module = target.rpartition(".")[0]
    found = next((c for c in allowed if isinstance(c, type) and name_of(c) == target), None)
    if not (found or target.startswith(_OWN_PACKAGE) or {target, module} & set(allowed)):
        raise InputError(
            f"this model uses {target}, which is not part of adnn-torch; if you trust that code, "
            f"pass allow=[{module}]."
        )
    cls = found or locate(target)
    if not (isinstance(cls, type) and issubclass(cls, FittedModule)):
        raise InputError(f"{target} is not a feature; derive it from RuleFeature or Rescorer.")
    return cls


def build(spec: Spec, sizes: Sizes, allowed: Allowed = ()) -> FittedModule:
    cls = resolve(spec, allowed)
    options = {
        key: build(value, sizes, allowed) if _is_spec(value) else value
        for key, value in spec.items()
        if key != TARGET
    }
    try:
        inspect.signature(cls).bind(sizes, **options)
    except TypeError as error:
        raise InputError(f"{spec[TARGET]}: {error}; check its options.") from None
    return cls(sizes, **options).eval()


def targets(spec: Spec) -> list[str]:
    """The classes that a spec names, those of nested features among them."""
    return [
        spec[TARGET],
        *(t for value in spec.values() if _is_spec(value) for t in targets(value)),
    ]


def source_code(target: str, allowed: Allowed) -> str:
    """A user's feature changes as they work on it, and its cached results must go with it."""
    cls = resolve({TARGET: target}, allowed)
    if cls.__module__.startswith(_OWN_PACKAGE):
        return ""
    # The class as loaded: in a notebook it has no file, and a file may be newer than it is.
    own = (base for base in cls.__mro__ if not base.__module__.startswith(_LIBRARIES))
    members = [item for base in own for item in vars(base).items() if item[0] != "__firstlineno__"]
    text = repr(_fingerprint(members))
    with suppress(OSError, TypeError):
        text += inspect.getsource(inspect.getmodule(cls) or cls)
    return text


def _fingerprint(value: Any) -> object:
    """What a class's member does, without any memory address."""
    value = inspect.unwrap(getattr(value, "fget", None) or getattr(value, "func", value))
    if inspect.isfunction(value):
        value = value.__code__, value.__defaults__, value.__kwdefaults__
    elif inspect.iscode(value):
        value = value.co_code, value.co_names, value.co_consts
    elif isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(repr(_fingerprint(item)) for item in value)
    if isinstance(value, list | tuple):
        return [_fingerprint(item) for item in value]
    return value if isinstance(value, int | float | str | bytes) else type(value).__name__


def _is_spec(value: object) -> bool:
    return isinstance(value, Mapping) and TARGET in value
