"""The states of step scorers that need no `reorder` of their own.

Such a state is tensors with a row per prefix, alone or in tuples, lists, dicts and dataclasses.
Beside them it may have values that hold for all the prefixes, such as the number of steps so far.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import fields, is_dataclass
from typing import Any, TypeAlias

from torch import Tensor

from adnn_torch.base.errors import InputError

State: TypeAlias = Any


def mapped(function: Callable[..., Tensor], *states: State) -> State:
    """`function` of the states' matching tensors, in their structure. All else is the first's."""
    first = states[0]
    if isinstance(first, Tensor):
        return function(*states) if first.ndim else first
    if isinstance(first, dict):
        return {key: mapped(function, *(state[key] for state in states)) for key in first}
    if isinstance(first, tuple | list):
        parts = [mapped(function, *same) for same in zip(*states, strict=True)]
        return getattr(first, "_make", type(first))(parts)
    if is_dataclass(first):
        result = copy(first)
        for field in fields(first):
            part = mapped(function, *(getattr(state, field.name) for state in states))
            object.__setattr__(result, field.name, part)  # the class may be frozen
        return result
    return first


def require_rows(state: State, rows: int, maker: str) -> None:
    """Refuse a state from the method `maker`, unless `mapped` can choose among its `rows`."""
    if fault := next(_faults(state, rows), None):
        raise InputError(
            f"{maker} returned a state with {fault}; give it tensors whose first dimension is the "
            f"{rows} prefixes, or override `reorder`."
        )


def _faults(state: State, rows: int) -> Iterator[str]:
    parts: Any = ()
    if isinstance(state, Tensor):
        if state.ndim and len(state) != rows:
            yield f"a tensor of shape {list(state.shape)}"
    elif isinstance(state, list) and state and isinstance(state[0], int | float | str):
        yield f"a list of {type(state[0]).__name__}"
    elif isinstance(state, tuple | list):
        parts = state
    elif isinstance(state, dict):
        parts = state.values()
    elif is_dataclass(state):
        parts = (getattr(state, field.name) for field in fields(state))
    elif not isinstance(state, int | float | str | None):
        yield f"an object of class {type(state).__name__}"
    for part in parts:
        yield from _faults(part, rows)
