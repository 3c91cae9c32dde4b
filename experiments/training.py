"""The runs behind the tables, each trained once however many experiments ask for it."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from adnn_torch import train
from adnn_torch.base.files import digest, user_path
from adnn_torch.training.cache import Cache
from adnn_torch.training.comparing import output_of
from adnn_torch.training.compose import checked, recipe_of
from adnn_torch.training.config import DataConfig
from adnn_torch.training.grouping import Output
from adnn_torch.training.inputs import corpus_folder
from adnn_torch.training.objects import compose_objects
from adnn_torch.training.run import CIRCUMSTANCES
from adnn_torch.training.run_folder import RESULTS
from experiments.costs import training_seconds
from experiments.preparing import settings_of

_LONG_SECONDS = 10 * 60  # a training that takes so long is not repeated
_SEEDS = "seed", "alignment.seed", "embedding.seed"


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus")
    parser.add_argument("settings", nargs="*", help="key=value, for every run")
    parser.add_argument("--folder", type=Path, default=Path("runs/tables"), help="for the runs")


def add_repeats_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--runs", type=int, default=3, help="of a system that trains quickly")


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The command line's corpus and settings, as `train` takes them."""
    return {"data": arguments.corpus} | settings_of(arguments.settings)


def located_corpus(arguments: argparse.Namespace) -> tuple[DataConfig, Path]:
    """The command line's corpus, and the folder of its splits, which is built if need be."""
    config = checked(compose_objects(given_settings(arguments)))
    folder, _ = corpus_folder(config.data, Cache(user_path(config.cache_dir)))
    if not folder:
        raise SystemExit("this experiment needs a corpus in one folder; give it as data.dir.")
    return config.data, folder


def finished(settings: dict[str, Any], arguments: argparse.Namespace) -> Output:
    """The run of these settings and the command line's; trained if it is not there yet."""
    settings = {"metrics": ["bleu"]} | given_settings(arguments) | settings
    folder = arguments.folder / run_name(settings)
    if not (folder / RESULTS).exists():
        train(settings, run_dir=folder)
    return output_of(folder)


def trainings(settings: dict[str, Any], arguments: argparse.Namespace) -> list[Output]:
    """The runs of these settings with one seed after another, until there are `enough`."""
    outputs: list[Output] = []
    while not enough([training_seconds(run) for run, _ in outputs], arguments.runs):
        outputs.append(finished(seeded(settings, len(outputs) + 1), arguments))
    return outputs


def seeded(settings: dict[str, Any], seed: int) -> dict[str, Any]:
    """A whole training, which shares no random choice with that of another seed."""
    return settings | dict.fromkeys(_SEEDS, seed)


def enough(seconds: Sequence[float], runs: int) -> bool:
    """Whether trainings that took these times need no further one."""
    return bool(seconds) and (len(seconds) >= runs or seconds[0] >= _LONG_SECONDS)


def method(arguments: argparse.Namespace) -> list[str]:
    """The command line's settings, without those that say where the data is or what to print."""
    incidental = "dir", "file", "lm.text", "verbose"
    return [s for s in arguments.settings if not s.partition("=")[0].endswith(incidental)]


def run_name(settings: dict[str, Any]) -> str:
    """It changes with the defaults too, so that no table shows an outdated run."""
    config = compose_objects({k: v for k, v in settings.items() if k not in CIRCUMSTANCES})
    identity = digest(recipe_of(config).settings)
    return f"{config.data.name}-{config.system.name}-{identity[:8]}"
