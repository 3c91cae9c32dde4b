"""Importing by name: the classes that `_target_` settings give, and the libraries of extras."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from adnn_torch.base.errors import InputError

TARGET = "_target_"

Spec = Mapping[str, Any]  # a module as data: {"_target_": its name, "option": value}


def name_of(cls: Callable[..., Any]) -> str:
    """The dotted name by which `locate` finds a class or function."""
    return f"{cls.__module__}.{cls.__qualname__}"


def locate(target: str) -> Callable[..., Any]:
    """Import what a dotted name means. This runs code, so the name must be one that is trusted."""
    try:
        return pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"cannot import {target} ({error}); name it as file.name, with the file in the "
            "working folder or on PYTHONPATH."
        ) from None


def optional_library(name: str, extra: str) -> ModuleType:
    """Import `name`, or say which extra installs it."""
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f'this needs {name} ({error}); run pip install ".[{extra}]" in the source folder.'
        ) from None
