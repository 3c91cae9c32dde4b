"""Dataclasses of settings, whose annotations say what each field may hold."""

from __future__ import annotations

import re
from dataclasses import fields
from functools import cache
from typing import Annotated, Any, ClassVar, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta

from adnn_torch.base.errors import InputError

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


class Settings:
    """The base of a dataclass that checks its numbers against their annotations when it is made."""

    prefix: ClassVar[str] = ""  # of the fields' names on the command line, such as "beam."

    def __post_init__(self) -> None:
        for name, kind in _numeric_fields(type(self)).items():
            require(self.prefix + name, getattr(self, name), kind)


def require(name: str, value: object, kind: Any) -> None:
    """Refuse a `value` that is not of the annotated type `kind`. The message calls it `name`."""
    try:
        msgspec.convert(value.item() if isinstance(value, np.generic) else value, kind)
    except msgspec.ValidationError as error:
        expected = re.split(", got | - at ", in_plain_words(error).removeprefix("expected "))[0]
        raise InputError(f"{name} is {value!r}; set it to {expected}.") from None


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
