"""The config for what `train` is given: settings as Python objects, and features of one's own."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch
from omegaconf import DictConfig, OmegaConf, open_dict

from adnn_torch.base.errors import InputError, SettingError
from adnn_torch.base.imports import TARGET, Spec, name_of
from adnn_torch.base.settings import CONF_DIR
from adnn_torch.features.base import Rescorer, RuleFeature
from adnn_torch.features.steps import StepScorer
from adnn_torch.features.words.feature import WordFeature
from adnn_torch.training.compose import TEXT_KEY, compose, config_errors
from adnn_torch.training.config import StepConfig
from adnn_torch.tuning.choices import GROUPS, OPTIMIZERS
from adnn_torch.tuning.gradient.objectives import Objective
from adnn_torch.tuning.gradient.optimizers import optimizer_settings
from adnn_torch.tuning.gradient.trainer import Trainer
from adnn_torch.tuning.tuner import Tuner

_OF_STEP = re.compile(r"system\.steps\.(\w+)\.")
_OBJECT_TYPES = {"tuner": Tuner, "post_tuner": Tuner, "objective": Objective}


def compose_objects(settings: Mapping[str, Any]) -> DictConfig:
    """Hydra composes the groups that are chosen by name. All else is then set, as it is given."""
    choices: dict[str, Any] = {}  # a name or an object for each group
    values: dict[str, Any] = {}
    for trainer in (value for value in settings.values() if isinstance(value, Trainer)):
        choices |= {"objective": trainer.objective, "optimizer": trainer.optimizer}
    for key, value in settings.items():
        (choices if _is_choice(key, value) else values)[key] = value
    names = {group: name for group, name in choices.items() if _is_name(group, name)}
    config = compose([_override(group, name) for group, name in names.items()])
    with config_errors():
        for group in choices.keys() - names.keys():
            config[group] = _node(group, choices[group])
        for key, value in values.items():
            _set(config, key, value)
    return config


def _is_choice(key: str, value: object) -> bool:
    """Whether a setting chooses an option of a config group, and is not a value below the group."""
    if isinstance(value, Mapping):
        return key == "optimizer" and TARGET in value
    group = key.lstrip("+~").partition("@")[0]
    in_conf = group in (path.name for path in CONF_DIR.iterdir())
    return group in GROUPS or (in_conf and not is_dataclass(value))


def _is_name(group: str, choice: object) -> bool:
    return isinstance(choice, str | list | tuple) and (
        group != "optimizer" or str(choice) in OPTIMIZERS
    )


def _override(group: str, name: str | list[str]) -> str:
    return f"{group}={name if isinstance(name, str) else list(map(str, name))}"


def _node(group: str, choice: Any) -> object:
    """What the config holds for a group whose choice is an object."""
    if group == "optimizer":
        return _plain(optimizer_settings(choice))
    if (kind := _OBJECT_TYPES.get(group)) and isinstance(choice, kind):
        return choice
    remedy = "give one of the names that `adnn-train --help` lists"
    raise SettingError(group, choice, f"{remedy}, or a {kind.__name__} object" if kind else remedy)


def _set(config: DictConfig, key: str, value: Any) -> None:
    """As on the command line, a `key` that starts with + is added, and one with ~ is removed."""
    path = key.lstrip("+~")
    if key.startswith("~"):
        parent, _, name = path.rpartition(".")
        if not isinstance(node := OmegaConf.select(config, parent), DictConfig) or name not in node:
            raise InputError(f"{path} is not a setting, so it cannot be removed; leave out {key}.")
        with open_dict(node):
            del node[name]
    elif isinstance(value, Tuner | Objective):  # its class matters, and not only its fields
        OmegaConf.update(config, path, value, merge=False, force_add=key != path)
    elif is_dataclass(value) and not isinstance(value, type):
        _set(config, key, {field.name: getattr(value, field.name) for field in fields(value)})
    elif isinstance(value, Mapping) and value:
        for name, inner in value.items():
            _set(config, f"{key}.{name}", inner)
    else:
        if key != path and (step := _OF_STEP.match(path)) and not config.system.steps.get(step[1]):
            OmegaConf.update(config, f"system.steps.{step[1]}", StepConfig(), force_add=True)
        plain = _plain(value, literal=bool(TEXT_KEY.fullmatch(path)))
        OmegaConf.update(config, path, plain, force_add=key != path)


def _plain(value: Any, literal: bool = False) -> Any:
    """`value` in the types that a run records. In a path or a `literal`, ${ is just text."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item, literal) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item, literal) for key, item in value.items()}
    if inspect.isfunction(value):
        return name_of(value)
    if isinstance(value, os.PathLike | torch.device) or (literal and isinstance(value, str)):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", str(value))
    return value


def add_features(config: DictConfig, features: Mapping[type, Mapping[str, Spec]]) -> None:
    """Define the user's `features`, given by kind and name, and add the steps that train them.

    Rule features are trained as in `system=custom`, and word features as in `system=nnjm`, at the
    end of the first pass. Rescorers and step scorers join the second pass, or start one.
    """
    rules, words = list(features[RuleFeature]), list(features[WordFeature])
    scorers, rescorers = list(features[StepScorer]), list(features[Rescorer])
    steps = dict(config.system.steps)
    second = {name: step for name, step in steps.items() if step and (step.rerank or step.beam)}
    first = {name: step for name, step in steps.items() if name not in second}
    with config_errors(), open_dict(config):
        if rules and "custom" in config.features:  # they take that placeholder's steps
            del config.features["custom"]
            for step in (step for step in first.values() if step and "custom" in step.add):
                step.add = [name for name in step.add if name != "custom"] + rules
        elif rules:
            first["custom_joint"] = StepConfig(rules, "${trainer}", cross_fit=True)
            first["custom"] = StepConfig(post=True, iterations=2)
        if words:
            first["custom_words"] = StepConfig(words, post=True)
        if scorers and not second:
            second["beam"] = StepConfig(beam=True, iterations=3)
        if scorers or rescorers:
            joined = next((name for name in reversed(second) if second[name].beam), "rescored")
            if joined not in second:
                second = {joined: StepConfig(rerank=True)} | second
            second[joined].add += scorers + rescorers
        config.system.steps = first | second
        for kind in StepScorer, RuleFeature, Rescorer, WordFeature:
            for name, spec in features[kind].items():
                if name in config.features:
                    raise InputError(f"the system has a feature called {name}; rename yours.")
                config.features[name] = dict(spec)
