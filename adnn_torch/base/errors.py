"""The errors that a user can mend. The command line prints them as one line."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from numbers import Integral, Real

_NO_MEMORY = re.compile(r"(can't|cannot) allocate memory|out of memory|bad_alloc", re.IGNORECASE)


class InputError(ValueError):
    """A file or setting is wrong. The message names the place and the remedy."""


class SettingError(InputError):
    """The setting `name` has a `value` that it may not have."""

    def __init__(self, name: str, value: object, remedy: str) -> None:
        super().__init__(f"{name} is {value!r}; {remedy}.")
        self.name, self.value, self.remedy = name, value, remedy

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.name, self.value, self.remedy)


class TrainingError(RuntimeError):
    """Training cannot go on. The last good checkpoint is kept."""


class OutOfMemory(MemoryError):
    """The message says what was being done, and the remedy."""


@contextmanager
def reporting_memory(
    doing: str, remedy: str = "free some, or use a machine with more"
) -> Iterator[None]:
    """Raise `OutOfMemory` for a failed allocation, which libraries report under other types."""
    try:
        yield
    except (InputError, OutOfMemory):
        raise
    except Exception as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            raise OutOfMemory(f"out of memory while {doing}; {remedy}.") from error
        raise


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place`, such as file:line, before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def require_range(name: str, value: float, low: float, high: float | None = None) -> None:
    """Refuse a setting outside [low, high]."""
    if not isinstance(value, Real):
        raise InputError(f"{name} is {value!r}; set it to a number.")
    if not low <= value <= (value if high is None else high):
        allowed = f"at least {low}" if high is None else f"between {low} and {high}"
        raise InputError(f"{name} is {value}; set it to {allowed}.")


def require_count(name: str, value: float, low: float, high: float | None = None) -> None:
    """Refuse anything but a whole number in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} is {value!r}; set it to a whole number.")
    require_range(name, value, low, high)


def require_fields(what: str, names: Iterable[str], settings: type) -> None:
    """Refuse any of `names` that the dataclass `settings` lacks."""
    for name in names:
        require_choice(what, name, *(field.name for field in fields(settings)))


def require_choice(name: str, value: object, *choices: str) -> None:
    """Refuse a setting that is none of `choices`."""
    if value not in choices:
        raise SettingError(name, value, f"choose one of {', '.join(choices)}")
