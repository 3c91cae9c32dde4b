"""Dataclasses whose annotations give their fields' ranges."""

import pickle
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pytest
from msgspec import Meta

from adnn_torch.base.errors import InputError
from adnn_torch.base.settings import Settings, Size


@dataclass(frozen=True)
class Example(Settings):
    prefix = "example."

    span: Annotated[int, Meta(ge=1, le=32)] = 1
    limit: Size | None = None
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0
    offset: float = 0


@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        ("span", 0, "a whole number between 1 and 32"),
        ("span", 2.0, "a whole number between 1 and 32"),
        ("span", True, "a whole number between 1 and 32"),
        ("limit", 0, "a whole number of at least 1"),
        ("dropout", 1, "a number of at least 0 and below 1"),
        ("offset", "big", "a number"),
        ("offset", float("nan"), "a number"),
    ],
)
def test_a_wrong_value_is_told_the_whole_range(name, value, allowed):
    with pytest.raises(InputError) as error:
        Example(**{name: value})
    message = f"example.{name} is {value!r}; set it to {allowed}."
    assert str(error.value) == str(pickle.loads(pickle.dumps(error.value))) == message


def test_numpys_numbers_become_pythons():
    example = Example(np.int64(32), dropout=np.float32(0.5))
    assert repr(example) == "Example(span=32, limit=None, dropout=0.5, offset=0)"
