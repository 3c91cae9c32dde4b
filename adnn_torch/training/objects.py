"""Settings that Python gives as objects, turned into a config like any from the command line."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from omegaconf import DictConfig, open_dict

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import TARGET, Spec
from adnn_torch.training.compose import compose, config_errors
from adnn_torch.training.config import StepConfig
from adnn_torch.tuning.gradient.objectives import Objective
from adnn_torch.tuning.gradient.optimizers import NAMED, optimizer_settings
from adnn_torch.tuning.gradient.trainer import Trainer
from adnn_torch.tuning.tuner import Tuner

_KINDS = {"tuner": Tuner, "post_tuner": Tuner, "objective": Objective}
_TRAINERS_GROUPS = "objective", "optimizer"


def compose_objects(settings: Mapping[str, Any]) -> DictConfig:
    """The config for settings whose values may be tuners, optimisers, dataclasses and mappings."""
    settings = dict(settings)
    for trainer in [value for value in settings.values() if isinstance(value, Trainer)]:
        settings = {group: getattr(trainer, group) for group in _TRAINERS_GROUPS} | settings
    given: dict[str, object] = {}
    for group, kind in _KINDS.items():
        if not isinstance(choice := settings.get(group), str | Mapping | None):
            if not isinstance(choice, kind):
                raise InputError(f"{group} is {choice!r}; give a name or a {kind.__name__} object.")
            given[group] = settings.pop(group)
    optimizer = settings.get("optimizer", {})
    only_options = isinstance(optimizer, Mapping) and TARGET not in optimizer
    if not only_options and str(optimizer) not in NAMED:
        given["optimizer"] = optimizer_settings(settings.pop("optimizer"))
    return compose([text for item in settings.items() for text in _overrides(*item)], given)


def _overrides(key: str, value: object) -> Iterator[str]:
    if is_dataclass(value) and not isinstance(value, type):
        own = (field.name for field in fields(value) if not field.metadata.get("omegaconf_ignore"))
        value = {name: getattr(value, name) for name in own}
    if isinstance(value, Mapping) and value:
        for name, inner in value.items():
            yield from _overrides(f"{key}.{name}", inner)
    else:
        yield override(key, value)


def override(key: str, value: object) -> str:
    """A plain setting in Hydra's spelling."""
    return f"{key}={_spelled(value)}"


def _spelled(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_spelled, value))}]"
    return "null" if value is None else str(value)


def add_word_features(config: DictConfig, features: Mapping[str, Spec]) -> None:
    """Tune their weights in one more step of the first pass, as `system=nnjm` does."""
    if not features:
        return
    with config_errors(), open_dict(config):
        first, second = _passes(config)
        _define(config, features)
        config.system.steps = (
            first | {"custom_words": StepConfig(list(features), post=True)} | second
        )


def add_own_features(
    config: DictConfig, rule_features: Mapping[str, Spec], rescorers: Mapping[str, Spec]
) -> None:
    """Train the rule features as `system=custom` does, and the rescorers in a second pass.

    Any other system gets those steps after its own, but before its second pass.
    """
    if not (rule_features or rescorers):
        return
    with config_errors(), open_dict(config):
        first, second = _passes(config)
        if rule_features and "custom" in config.features:
            del config.features["custom"]
            for step in (step for step in first.values() if step and "custom" in step.add):
                step.add = [name for name in step.add if name != "custom"] + list(rule_features)
        elif rule_features:
            joint = StepConfig(list(rule_features), "${trainer}", cross_fit=True)
            first |= {"custom_joint": joint, "custom": StepConfig(post=True, iterations=2)}
        if rescorers and (beams := [step for step in second.values() if step.beam]):
            beams[-1].add += list(rescorers)
        elif rescorers and second.get("rescored"):
            second["rescored"].add += list(rescorers)
        elif rescorers:
            second = {"rescored": StepConfig(list(rescorers), rerank=True)} | second
        _define(config, {**rule_features, **rescorers})
        config.system.steps = first | second


def add_step_scorers(config: DictConfig, scorers: Mapping[str, Spec]) -> None:
    """Let them guide a new beam, or join whichever second pass the system has."""
    with config_errors(), open_dict(config):
        if scorers and not _passes(config)[1]:
            config.system.steps["beam"] = StepConfig(beam=True, iterations=3)
    add_own_features(config, {}, scorers)


def _passes(config: DictConfig) -> tuple[dict[str, Any], dict[str, Any]]:
    """The steps of the first pass, and those of the second."""
    steps = dict(config.system.steps)
    first = {
        name: step for name, step in steps.items() if not (step and (step.rerank or step.beam))
    }
    return first, {name: step for name, step in steps.items() if name not in first}


def _define(config: DictConfig, features: Mapping[str, Spec]) -> None:
    for name, spec in features.items():
        if name in config.features:
            raise InputError(f"the system has a feature called {name}; give yours a new name.")
        config.features[name] = dict(spec)
