"""Classes and functions by their dotted names, as `_target_` settings give them."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from adnn_torch.errors import InputError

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
            f"cannot import {target} ({error}); name it as file.Class, with the file in the "
            "working folder or on PYTHONPATH."
        ) from None
