"""Dataclasses of settings, whose annotations say what each field may hold."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, cast, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta

from adnn_torch.base.errors import SettingError

_PACKAGE = Path(__file__).parents[1]
# The config groups. A wheel has them inside the package, and a checkout beside it.
CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

Count = Annotated[int, Meta(ge=0)]
Size = Annotated[int, Meta(ge=1)]
Seed = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Amount = Annotated[float, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, le=1)]

_TYPE_NAMES = {
    "int": "a whole number",
    "float": "a number",
    "str": "a string",
    "bool": "true or false",
    "array": "a list",
    "object": "a mapping",
}
_BOUNDS = {"ge": "of at least", "gt": "above", "le": "of at most", "lt": "below"}


class Settings:
    """The base of a dataclass that checks its numbers against their annotations when it is made."""

    prefix: ClassVar[str] = ""  # of the fields' names in messages, such as "beam."

    def __post_init__(self) -> None:
        for name, kind in _numeric_fields(cast(type, type(self))).items():
            if isinstance(value := getattr(self, name), np.generic):  # a run could not record it
                object.__setattr__(self, name, value.item())
            require(self.prefix + name, value, kind)


def require(name: str, value: object, kind: Any) -> None:
    """Refuse NaN, or a `value` that is not of the annotated type `kind`. `name` is its setting."""
    value = value.item() if isinstance(value, np.generic) else value
    with suppress(msgspec.ValidationError):
        checked = msgspec.convert(value, kind)
        if not (isinstance(checked, float) and math.isnan(checked)):
            return
    raise SettingError(name, value, f"set it to {allowed_values(kind)}")


def allowed_values(kind: Any) -> str:
    """An annotated type in words, such as "a whole number between 1 and 32"."""
    return _in_words(msgspec.inspect.type_info(kind))


def _in_words(info: msgspec.inspect.Type) -> str:
    if isinstance(info, msgspec.inspect.UnionType):
        return " or ".join(_in_words(t) for t in info.types if t != msgspec.inspect.NoneType())
    if isinstance(info, msgspec.inspect.LiteralType):
        return f"one of {', '.join(map(str, info.values))}"
    name = type(info).__name__.removesuffix("Type").lower()
    noun = _TYPE_NAMES.get({"list": "array", "dict": "object"}.get(name, name), name)
    bounds = {key: bound for key in _BOUNDS if (bound := getattr(info, key, None)) is not None}
    if bounds.keys() == {"ge", "le"}:
        return f"{noun} between {bounds['ge']} and {bounds['le']}"
    return f"{noun} {' and '.join(f'{_BOUNDS[key]} {n}' for key, n in bounds.items())}".strip()


def in_plain_words(error: msgspec.ValidationError) -> str:
    """msgspec's message, with its names for types spelled out."""

    def spelled(types: re.Match[str]) -> str:
        return " or ".join(_TYPE_NAMES.get(name, name) for name in types[1].split(" | "))

    text = re.sub(r"(?:(?<=Expected )|(?<=got ))`([^`]*)`", spelled, str(error))
    return text[:1].lower() + text[1:]


@cache
def _numeric_fields(cls: Any) -> dict[str, Any]:
    plain, annotated = get_type_hints(cls), get_type_hints(cls, include_extras=True)
    numbers = int, float, int | None, float | None
    return {f.name: annotated[f.name] for f in fields(cls) if plain[f.name] in numbers}
