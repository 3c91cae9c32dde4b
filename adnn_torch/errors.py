"""The errors that a user can mend. The command line prints them as one line."""


class InputError(ValueError):
    """A file or setting is wrong. The message names the place and the remedy."""


class TrainingError(RuntimeError):
    """Training cannot go on. The last good checkpoint is kept."""


def require_range(name: str, value: float, low: float, high: float | None = None) -> None:
    """Refuse a setting outside [low, high]."""
    if not low <= value <= (value if high is None else high):
        allowed = f"at least {low}" if high is None else f"between {low} and {high}"
        raise InputError(f"{name} is {value}; set it to {allowed}.")


def require_choice(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose one of {', '.join(choices)}.")
