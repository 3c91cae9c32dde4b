"""Training and comparing systems from Python."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from adnn_torch.arguments import checked_allowed, checked_path, checked_sentences
from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import Spec, name_of
from adnn_torch.base.progress import log
from adnn_torch.display.comparison import Comparison
from adnn_torch.evaluation.choices import chosen_metric
from adnn_torch.features.base import Rescorer, RuleFeature
from adnn_torch.features.steps import StepScorer
from adnn_torch.features.words.feature import WordFeature
from adnn_torch.store import specs
from adnn_torch.system import System
from adnn_torch.training.compared_text import GivenText
from adnn_torch.training.comparing import argument_of, closing_table, compare_arguments
from adnn_torch.training.compose import recipe_of
from adnn_torch.training.objects import add_features, compose_objects
from adnn_torch.training.run import metric_of_run, run_training
from adnn_torch.training.run_folder import RunFolder

Feature = type | str  # a class, or the name of one


class Run:
    """A finished run, with its `folder` and the `results` that are recorded there."""

    def __init__(
        self, folder: str | Path, *, allow: Iterable[str | type | ModuleType] = ()
    ) -> None:
        """Open a run's folder. `allow` is what `System.load` needs for its model."""
        self.folder = checked_path(folder, "the run's folder")
        self.results: dict[str, Any] = RunFolder(self.folder).results
        self._allow = checked_allowed(allow)
        self._system: System | None = None

    @property
    def system(self) -> System:
        """The trained system, loaded when it is first asked for."""
        if self._system is None:
            self._system = System.load(self.folder / "model", allow=self._allow)
        return self._system

    def __repr__(self) -> str:
        return closing_table(RunFolder(self.folder), self._allow)


Compared = Run | str | Path


def train(
    settings: Mapping[str, Any] | None = None,
    /,
    *,
    feature: Feature | None = None,
    feature_options: Mapping[str, Any] | None = None,
    features: Mapping[str, Feature | tuple[Feature, Mapping[str, Any]]] | None = None,
    **more: Any,
) -> Run:
    """Takes the settings of `adnn-train`: `train({"tuner.iterations": 4}, data="tanaka", seed=2)`.

    A value may be an object, as in `tuner=Mert()` or `optimizer=torch.optim.Adagrad`, or a mapping
    of the settings below its key. `features` gives the classes of your own features and rescorers
    by name, each alone or in a pair with its options. `feature` and `feature_options` are short for
    one that is named "custom". They are added to `hiero` unless `system` is given.
    """
    if not isinstance(settings, Mapping | None):
        raise InputError(f"the settings are {settings!r}; give a dict, or keyword arguments.")
    own, classes = _own_features(feature, feature_options, features)
    default = {"system": "custom" if own[RuleFeature] else "hiero"} if any(own.values()) else {}
    settings = default | dict(settings or {}) | more
    if isinstance(settings.get("system"), System | Run):
        raise InputError(
            'system= names the steps to train, such as "hiero"; to go on from a trained system, '
            "use its `add` and `tune`."
        )
    if isinstance(metric := settings.get("metric", "auto"), type):
        classes, settings = [*classes, metric], settings | {"metric": name_of(metric)}
    elif metric != "auto":
        chosen_metric(metric)  # an object would get a worse message from the config
    config = compose_objects(settings)
    if any(own.values()):
        add_features(config, own)
    if not log.hasHandlers():
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
    recipe = recipe_of(config)
    run = run_training(recipe, classes)
    return Run(
        run.path, allow=[*classes, *recipe.config.named, metric_of_run(recipe.config, classes)]
    )


def _own_features(
    feature: Feature | None, options: Mapping[str, Any] | None, features: Mapping[str, Any] | None
) -> tuple[dict[type, dict[str, Spec]], list[type]]:
    """The specs of each kind of feature, and their classes."""
    if not isinstance(features, Mapping | None) or isinstance(feature, list | tuple):
        raise InputError('several features go by name, as in features={"topic": Topic}.')
    if options and feature is None:
        raise InputError("feature_options has no feature; give its class as feature=.")
    given = ({"custom": (feature, options or {})} if feature else {}) | dict(features or {})
    kinds: dict[type, dict[str, Spec]] = {
        kind: {} for kind in (RuleFeature, WordFeature, StepScorer, Rescorer)
    }
    classes: list[type] = []
    for name, entry in given.items():
        pair = entry if isinstance(entry, tuple | list) else (entry, {})
        if len(pair) != 2 or not isinstance(pair[1], Mapping):
            raise InputError(f"the feature {name} must be a class, or (class, dict of options).")
        spec, own = specs.spec_of(*pair)
        cls = specs.resolve(spec, [*own, *specs.named(spec)])
        kinds[next(kind for kind in kinds if issubclass(cls, kind))][name] = spec
        classes += own
    return kinds, classes


def compare(
    *runs: Compared | Mapping[str, Compared | Sequence[Compared]],
    split: str | None = None,
    metrics: Sequence[str] | None = None,
    metric: str | type | None = None,
    reference: str | Path | Sequence[str | Path] = (),
    source: str | Path | None = None,
    training_text: str | Path | None = None,
    tokenize: str | None = None,
    lowercase: bool = False,
) -> Comparison:
    """A table of scores on `split`, with each system's gain over the first and its p-value.

    A system is a `Run`, its folder, `FOLDER:STEP`, or a file with a translation per line. A dict
    names rows, each of one system or a list. The options are those of `adnn-compare`.
    The split is test, or dev or tune if the runs have no later one.

    The result has `rows`, `signatures`, `table(style)` for "text", "markdown" or "latex",
    `write(stem)`, and `page(sentences=20)`, which shows in a notebook and has `save(path)`.
    """
    metrics = None if metrics is None else checked_sentences(metrics, "metric")
    paths: list[tuple[Path, str | None]] = []
    for given in runs:
        if isinstance(given, Mapping):
            for name, row in given.items():
                paths += [(_path_of(run), str(name)) for run in _listed(row)]
        else:
            paths.append((_path_of(given), None))
    arguments = [argument_of(path, name) for path, name in paths]
    text = GivenText(
        [checked_path(path, "a reference file") for path in _listed(reference)],
        None if source is None else checked_path(source, "source"),
        None if training_text is None else checked_path(training_text, "training_text"),
        tokenize,
        lowercase,
    )
    return compare_arguments(arguments, split, metrics, metric and chosen_metric(metric), text)


def _listed(given: object) -> Sequence[object]:
    return given if isinstance(given, list | tuple) else [given]


def _path_of(run: object) -> Path:
    if isinstance(run, list | tuple):
        raise InputError("runs are given one by one; write compare(*runs).")
    if isinstance(run, System):
        raise InputError(
            "a System holds no translations to compare; give its run, or a file of its "
            "translations of the split."
        )
    return run.folder if isinstance(run, Run) else checked_path(run, "a run")
