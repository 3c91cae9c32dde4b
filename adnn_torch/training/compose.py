"""From overrides such as `data=tanaka seed=2` to a checked `TrainConfig`, through Hydra."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from difflib import get_close_matches
from inspect import signature
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException, MissingConfigException
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import (
    ConfigAttributeError,
    ConfigKeyError,
    MissingMandatoryValue,
    OmegaConfBaseException,
)

from adnn_torch.base.devices import choose_device
from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import TARGET
from adnn_torch.optim import ConjugateGradient
from adnn_torch.training.config import Recipe, TrainConfig
from adnn_torch.tuning.gradient.fine_tuning import FineTuner
from adnn_torch.tuning.gradient.objectives import ExpectedBleu, Listwise, Logistic, MaxMargin
from adnn_torch.tuning.gradient.optimizers import NAMED
from adnn_torch.tuning.linear.automatic import Automatic
from adnn_torch.tuning.linear.mert import Mert
from adnn_torch.tuning.linear.mira import Mira
from adnn_torch.tuning.linear.pro import Pro

_PACKAGE = Path(__file__).parents[1]
# A wheel has the folder inside the package, and a checkout beside it.
CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

_TUNERS = {"auto": Automatic, "pro": Pro, "mert": Mert, "mira": Mira}
_OBJECTIVES = {
    "max_margin": MaxMargin,
    "logistic": Logistic,
    "expected_bleu": ExpectedBleu,
    "listwise": Listwise,
}
_GROUPS: dict[str, Mapping[str, Any]] = {
    "tuner": _TUNERS | {"fine_tuner": FineTuner},
    "post_tuner": _TUNERS,
    "objective": _OBJECTIVES,
    "optimizer": NAMED,
}
_SEE_SETTINGS = "`adnn-train --cfg job` lists all the settings."
_TEXT_KEY = re.compile(r".*(dir|file|src|tgt|_text|_vectors|columns)")
_LIST_KEY = re.compile(r".*(tgt|columns|(train|tune|dev|test)\.(src|file))")


def register_schemas() -> None:
    """Offer Hydra the choices that are defined in Python, beside those in `conf/`."""
    store = ConfigStore.instance()
    store.store("schema", TrainConfig)
    for group, options in _GROUPS.items():
        for name, node in options.items():
            store.store(name, node, group)
    OmegaConf.register_new_resolver("adnn.gpus", _gpus, replace=True)


def _gpus(device: str, where: str) -> int | None:
    """What a launcher reserves for a run "here" or "elsewhere", whose GPUs we cannot see."""
    if (device, where) == ("auto", "here"):
        device = choose_device(device).type
    return 1 if device == "cuda" else None


def with_implied_choices(arguments: Sequence[str]) -> list[str]:
    """Add `tuner=pro` or `optimizer=adam` before a setting that the group's default does not have.

    Those were once the defaults, and commands that relied on that must keep their meaning.
    """
    arguments = _implying(arguments, "tuner", "pro", [field.name for field in fields(Automatic)])
    if "preset=paper" in arguments:  # it chooses the optimiser itself
        return arguments
    own = list(signature(ConjugateGradient).parameters)
    given = [_key(argument).removeprefix("optimizer.") for argument in arguments]
    if "lr" in given and ("radius" in given or "optimizer=pcg" in arguments):
        raise InputError(
            "optimizer.lr is Adam's, and conjugate gradient's step is optimizer.radius; remove the "
            "rate, or choose optimizer=adam."
        )
    misspelled = [name for name in given if get_close_matches(name, own, 1, cutoff=0.75)]
    return _implying(arguments, "optimizer", "adam", [*own, *misspelled])


def _key(argument: str) -> str:
    return argument.lstrip("+~").partition("=")[0]


def _implying(arguments: Sequence[str], group: str, choice: str, known: Iterable[str]) -> list[str]:
    """With `choice` before the first setting of `group` that is not `known`, if it has no other."""
    keys = list(map(_key, arguments))
    shared = {f"{group}.{name}" for name in known}
    own = [i for i, key in enumerate(keys) if key.startswith(f"{group}.") and key not in shared]
    if not own or group in keys:
        return list(arguments)
    return [*arguments[: own[0]], f"{group}={choice}", *arguments[own[0] :]]


def quoted(argument: str, sweeping: bool = False) -> str:
    """Hydra's grammar has no place for a path with spaces or accents, so paths are quoted."""
    key, equals, value = argument.partition("=")
    if not equals or not _TEXT_KEY.fullmatch(key) or key.startswith("-") or value in ("null", "[]"):
        return argument
    if value[:1] in "'\"" or (sweeping and "," in value):
        try:
            OverridesParser.create().parse_overrides([argument])
            return argument
        except HydraException:
            pass

    def quote(text: str) -> str:
        return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()

    if _LIST_KEY.fullmatch(key) and re.fullmatch(r"\[.+\]", value):
        # Brackets are part of a name, unless the list is one of lists.
        item = r"[^][,\s][^][,]*" if value.startswith("[[") else "[^,]+"
        items = re.sub(item, lambda found: quote(found[0].strip(" '\"")), value[1:-1])
        return f"{key}=[{items}]"
    return f"{key}={quote(value)}"


@contextmanager
def config_errors() -> Iterator[None]:
    """Hydra's and OmegaConf's reports, cut down to one line."""
    try:
        yield
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} has no default; set it.") from None
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error, MissingConfigException) and error.options:
            group, _, choice = str(error.missing_cfg_file).rpartition("/")
            choices = ", ".join(error.options)
            raise InputError(f"{group} is {choice!r}; choose one of {choices}.") from None
        if twice := re.match(r"feature@features\.(\w+) appears more than once", str(error)):
            raise InputError(f"the system already has {twice[1]}; leave it out of extra.") from None
        raise InputError(_misnamed_setting(error.__cause__) or _shortened(error)) from None
    except ValueError as error:  # Hydra's report of this one does not name the key
        if not str(error).startswith("Config group override must be"):
            raise
        raise InputError(
            "a choice, such as system or post_tuner, was given null or a number; give it one of "
            "the names that `adnn-train --help` lists."
        ) from None


def _misnamed_setting(error: BaseException | None) -> str | None:
    """What to say of a key that does not exist, or that names a group of settings."""
    if not isinstance(error, OmegaConfBaseException):
        return None
    key, parent, child = str(error.full_key), error.parent_node, error.child_node
    if isinstance(child, DictConfig) and len(child):
        members = ", ".join(f"{key}.{name!s}" for name in child)
        return f"{key} is a group of settings; set any of {members}."
    if not (isinstance(error, ConfigAttributeError | ConfigKeyError) and parent is not None):
        return None
    remedy = _SEE_SETTINGS
    if close := get_close_matches(str(error.key), list(map(str, parent)), 1, cutoff=0.75):
        remedy = f"did you mean {key.removesuffix(str(error.key))}{close[0]}?"
    elif key == "optimizer.lr":
        remedy = "conjugate gradient has no learning rate. Set its radius, or optimizer=adam."
    elif error.object_type is dict:  # such as the options of a user's feature
        remedy = f"to add it, write +{key}."
    return f"{key} is not a setting; {remedy}"


def _shortened(error: Exception) -> str:
    text = re.split(
        r"Config search path|To append|See https|\s+(?:reference|object)_type=", str(error)
    )[0]
    if isinstance(error.__cause__, OmegaConfBaseException):
        text += f": {str(error.__cause__).splitlines()[0]}"
    return f"{' '.join(text.split()).rstrip('.')}; {_SEE_SETTINGS}"


def compose(overrides: Sequence[str], given: Mapping[str, object] | None = None) -> DictConfig:
    """The config with these overrides. `given` has an object as the choice of some groups."""
    with config_errors(), _own_hydra():
        register_schemas()
        for group, node in (given or {}).items():
            ConfigStore.instance().store("given", node, group)
        choices = [f"{group}=given" for group in given or {}]
        with hydra.initialize_config_dir(str(CONF_DIR), version_base="1.3"):
            return hydra.compose("train", with_implied_choices([*choices, *map(quoted, overrides)]))


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Hydra's state is global. Put aside that of the calling program, if it uses Hydra too."""
    store, running = ConfigStore.instance(), GlobalHydra.instance()
    version, job = VersionBase.instance(), JobRuntime()
    theirs = store.repo, running.hydra, version.version_base, job.conf.copy()
    store.repo, running.hydra = {"hydra": store.repo["hydra"]}, None
    try:
        yield
    finally:
        store.repo, running.hydra, version.version_base, job.conf = theirs
        GlobalHydra.set_instance(running)


def checked(config: DictConfig) -> TrainConfig:
    """The config as dataclasses, each of which has verified its own settings."""
    with config_errors():
        return cast(TrainConfig, OmegaConf.to_object(config))


def _keep_adams_rate(composed: DictConfig) -> None:
    """A config file that sets `optimizer.lr` and chooses no optimiser was written for Adam."""
    optimizer, default = composed.optimizer, NAMED["pcg"]
    if "lr" in optimizer and all(optimizer.get(k) == v for k, v in default.items() if k != TARGET):
        own = {key: value for key, value in optimizer.items() if key not in default}
        target = {} if optimizer[TARGET] == default[TARGET] else {TARGET: optimizer[TARGET]}
        with open_dict(composed):
            composed.optimizer = NAMED["adam"] | target | own


def recipe_of(composed: DictConfig) -> Recipe:
    """The checked config, and the same as plain data."""
    _keep_adams_rate(composed)
    config = checked(composed)
    resolved = cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True))
    for group in "tuner", "post_tuner", "objective":  # two choices may have the same settings
        if choice := getattr(config, group):
            resolved[group] = {"name": type(choice).__name__} | resolved[group]
    return Recipe(config, resolved)
