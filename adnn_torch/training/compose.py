"""From overrides such as `data=tanaka seed=2` to a checked `TrainConfig`, through Hydra."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from difflib import get_close_matches
from typing import Any, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException, MissingConfigException
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import (
    ConfigAttributeError,
    ConfigKeyError,
    MissingMandatoryValue,
    OmegaConfBaseException,
)

from adnn_torch.base.devices import choose_device
from adnn_torch.base.errors import InputError, SettingError
from adnn_torch.base.imports import locate
from adnn_torch.base.settings import CONF_DIR
from adnn_torch.training.config import Recipe, TrainConfig
from adnn_torch.training.run_folder import flattened
from adnn_torch.tuning.choices import GROUPS

_SEE_SETTINGS = "`adnn-train --cfg job` lists all the settings."
_DATACLASS_GROUPS = "tuner", "post_tuner", "objective"
# The settings that are paths or names of columns, and those of them that may be lists.
TEXT_KEY = re.compile(r".*(dir|file|src|tgt|_text|_vectors|columns|monolingual|lm\.(text|further))")
_LIST_KEY = re.compile(
    r".*(tgt|columns|monolingual|lm\.(text|further)|(train|tune|dev|test)\.(src|file))"
)


def register_schemas() -> None:
    """Offer Hydra the choices that are defined in Python, beside those in `conf/`."""
    store = ConfigStore.instance()
    store.store("schema", TrainConfig)
    for group in GROUPS:
        for name, node in _choices(group):
            store.store(name, node, group)
    OmegaConf.register_new_resolver("adnn.gpus", _gpus, replace=True)


def _choices(group: str) -> Iterator[tuple[str, Any]]:
    """Each name that Python defines in a group, with its dataclass or its dict of settings."""
    for name, node in GROUPS.get(group, {}).items():
        yield name, locate(node) if isinstance(node, str) else node


def _gpus(device: str, where: str) -> int | None:
    """What a launcher reserves for a run "here" or "elsewhere", whose GPUs we cannot see."""
    if (device, where) == ("auto", "here"):
        device = choose_device(device).type
    return 1 if device == "cuda" else None


def quoted(argument: str, sweeping: bool = False) -> str:
    """Hydra's grammar has no place for a path with spaces or accents, so paths are quoted."""
    key, equals, value = argument.partition("=")
    if not equals or not TEXT_KEY.fullmatch(key) or key.startswith("-") or value in ("null", "[]"):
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
    """Raise Hydra's and OmegaConf's errors as an `InputError` of one line."""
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
        cause = error.__cause__ if isinstance(error, HydraException) else error
        raise InputError(_misnamed_setting(cause) or _shortened(error)) from None
    except (AssertionError, AttributeError) as error:  # OmegaConf's, for a key under a null
        if not re.search("for root: NoneType|object_type=NoneType", str(error)):
            raise
        raise InputError(
            f"a setting is for a step or a group that is null here; remove it. {_SEE_SETTINGS}"
        ) from None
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
    if isinstance(error, ConfigAttributeError | ConfigKeyError) and parent is not None:
        return _no_such_setting(key, parent)
    return None


def _no_such_setting(key: str, siblings: Iterable[object]) -> str:
    group, _, name = key.rpartition(".")
    if owners := [f"{group}={c}" for c, node in _choices(group) if name in OmegaConf.create(node)]:
        return f"{key} is a setting of {' or '.join(owners)}; give that too."
    remedy = _SEE_SETTINGS
    if close := get_close_matches(name, list(map(str, siblings)), 1, cutoff=0.75):
        remedy = f"did you mean {key.removesuffix(name)}{close[0]}?"
    elif OmegaConf.get_type(siblings) is dict:  # such as the options of a user's feature
        remedy = f"to add it, write +{key}."
    return f"{key} is not a setting; {remedy}"


def _shortened(error: Exception) -> str:
    if isinstance(error, OmegaConfBaseException) and error.full_key:
        return f"{error.full_key}: {str(error).splitlines()[0].rstrip('.')}; {_SEE_SETTINGS}"
    text = re.split(
        r"Config search path|To append|See https|\s+(?:reference|object)_type=", str(error)
    )[0]
    if isinstance(error.__cause__, OmegaConfBaseException):
        text += f": {str(error.__cause__).splitlines()[0]}"
    return f"{' '.join(text.split()).rstrip('.')}; {_SEE_SETTINGS}"


def compose(overrides: Sequence[str]) -> DictConfig:
    """The config that `adnn-train` has with these arguments."""
    with config_errors(), _own_hydra():
        register_schemas()
        with hydra.initialize_config_dir(str(CONF_DIR), version_base="1.3"):
            return hydra.compose("train", list(map(quoted, overrides)))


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


def checked(composed: DictConfig) -> TrainConfig:
    """The config as dataclasses, each of which has verified its own settings."""
    try:
        with config_errors():
            config = cast(TrainConfig, OmegaConf.to_object(composed))
    except SettingError as error:  # a dataclass does not know the key under which it stands
        flat = flattened(cast(dict[str, Any], OmegaConf.to_container(composed)))
        keys = [k for k in flat if f".{k}".endswith(f".{error.name}") and flat[k] == error.value]
        key = min(keys, key=len, default=error.name)
        raise SettingError(key, error.value, error.remedy) from None
    for group in _DATACLASS_GROUPS:  # a key that was added with + would be ignored
        if is_dataclass(choice := getattr(config, group)):
            names = [field.name for field in fields(choice)]
            if added := [key for key in composed[group] if key not in names]:
                raise InputError(_no_such_setting(f"{group}.{added[0]}", names))
    return config


def recipe_of(composed: DictConfig) -> Recipe:
    """The checked config, with the plain data that a run records of it."""
    config = checked(composed)
    resolved = cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True))
    for group in _DATACLASS_GROUPS:  # two choices may have the same settings
        if choice := getattr(config, group):
            resolved[group] = {"name": type(choice).__name__} | resolved[group]
    return Recipe(config, resolved)
