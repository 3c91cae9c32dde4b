"""JSON values as instances of annotated types, so that a dataclass is its own schema."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from adnn_torch.base.errors import InputError

_LARGEST_FLOAT32 = 3.4028235e38
_NAMES = {bool: "true or false", int: "a whole number", str: "a string", dict: "an object"}


def from_json(kind: Any, value: Any, key: str = "") -> Any:
    """`value` as a `kind`, or an `InputError` that names the faulty part by its dotted `key`.

    A kind is a dataclass, a list, tuple or mapping of kinds, `kind | None`, a scalar type or `Any`.
    """
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if is_dataclass(kind):
        return _dataclass(kind, from_json(dict, value, key), key)
    if origin in (Union, UnionType):
        (present,) = set(parts) - {NoneType}
        return None if value is None else from_json(present, value, key)
    if origin in (dict, Mapping):
        items = from_json(dict, value, key).items()
        return {name: from_json(parts[1], item, f"{key}.{name}") for name, item in items}
    if origin in (list, Sequence):
        _require(isinstance(value, list), "a list", value, key)
        return [from_json(parts[0], item, f"{key}.{n}") for n, item in enumerate(value)]
    if origin is tuple:
        fits = isinstance(value, list) and len(value) == len(parts)
        _require(fits, f"a list of {len(parts)}", value, key)
        return tuple(from_json(parts[n], item, f"{key}.{n}") for n, item in enumerate(value))
    if kind is float:
        fits = type(value) in (int, float) and abs(value) <= _LARGEST_FLOAT32
        _require(fits, "a finite number", value, key)
        return float(value)
    _require(type(value) is kind, _NAMES[kind], value, key)
    return value


def _dataclass(kind: Any, given: dict[str, Any], key: str) -> Any:
    prefix, hints = key and f"{key}.", get_type_hints(kind)
    known = {field.name: field for field in fields(kind) if field.init}
    for name, field in known.items():
        if name not in given and field.default is MISSING and field.default_factory is MISSING:
            raise InputError(f"{prefix}{name} is missing; restore it.")
    if unknown := given.keys() - known.keys():
        raise InputError(f"{prefix}{min(unknown)} is not a known key; remove it.")
    return kind(**{name: from_json(hints[name], given[name], prefix + name) for name in given})


def _require(fits: bool, expected: str, value: Any, key: str) -> None:
    if not fits:
        shown = json.dumps(value, ensure_ascii=False)[:40]
        raise InputError(f"{key or 'the whole'} is {shown}, and must be {expected}; mend it.")
