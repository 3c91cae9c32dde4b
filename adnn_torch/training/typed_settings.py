"""A run's recorded settings as a command line gives them: `tuner=pro`, not the name of a class."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import yaml

from adnn_torch.base.imports import TARGET
from adnn_torch.base.settings import CONF_DIR
from adnn_torch.training.run_folder import flattened
from adnn_torch.tuning.choices import GROUPS

_GROUPS = *GROUPS, "autoencoder"


def as_typed(identity: Mapping[str, Any]) -> dict[str, str]:
    """`identity`, with each group's choice in place of its class, and values as they are typed."""
    settings = dict(identity)
    for group in _GROUPS:
        fits = {name: _fit(identity, group, name) for name in _choices(group)}
        classes = [settings.pop(key) for key in _class_keys(group) if key in settings]
        if any(fits.values()):
            settings[group] = max(fits, key=fits.__getitem__)
        elif classes:  # the user's own
            settings[group] = classes[0]
    return {key: _spelled(value) for key, value in settings.items()}


def differences(runs: Sequence[Mapping[str, str]]) -> list[str]:
    """The settings that vary, but for those that merely follow a choice such as `tuner`."""

    def varies(key: str) -> bool:
        group = key.partition(".")[0]
        values: dict[object, set[str]] = {}
        for settings in (settings for settings in runs if key in settings):
            chosen = None if key == group else settings.get(group)
            values.setdefault(chosen, set()).add(settings[key])
        return any(len(found) > 1 for found in values.values())

    keys = dict.fromkeys(key for settings in runs for key in settings)
    return [key for key in keys if varies(key) and not key.startswith("sha256.")]


def _class_keys(group: str) -> list[str]:
    return [f"{group}.name", f"{group}.{TARGET}"]


def _fit(identity: Mapping[str, Any], group: str, name: str) -> int:
    """How many of a choice's settings a run has. One from a file must have them all."""
    implied = _choices(group)[name]
    needed = _class_keys(group) if name in GROUPS.get(group, {}) else implied
    if any(identity.get(key) != implied.get(key) for key in needed):
        return 0
    return sum(identity.get(key) == value for key, value in implied.items())


@cache
def _choices(group: str) -> dict[str, dict[str, Any]]:
    """What each choice sets. Hydra could say so too, but only after importing torch."""
    choices = {
        name: flattened(
            {"name": node.rpartition(".")[2]} if isinstance(node, str) else node, f"{group}."
        )
        for name, node in GROUPS.get(group, {}).items()
    }

    def read(name: str) -> dict[str, Any]:
        if name not in choices:
            own = yaml.safe_load((CONF_DIR / group / f"{name}.yaml").read_bytes())
            bases = [read(base) for base in own.pop("defaults", []) if base != "_self_"]
            inherited = {key: value for base in bases for key, value in base.items()}
            choices[name] = inherited | flattened(own, f"{group}.")
        return choices[name]

    for path in sorted((CONF_DIR / group).glob("*.yaml")):
        read(path.stem)
    return choices


def _spelled(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_spelled, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)
