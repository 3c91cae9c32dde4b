"""A corpus made ready as `adnn-train` would, for experiments that train a part of a system."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser

from adnn_torch.base.devices import choose_device
from adnn_torch.base.files import digest, write_lines
from adnn_torch.base.progress import Monitor
from adnn_torch.base.threads import choose_threads
from adnn_torch.display.tensorboard import Board
from adnn_torch.features.base import TrainingData
from adnn_torch.training.cache import Cache
from adnn_torch.training.compose import checked, config_errors, quoted
from adnn_torch.training.inputs import read_inputs
from adnn_torch.training.objects import compose_objects
from adnn_torch.training.resources import Resources


def settings_of(arguments: Iterable[str]) -> dict[str, Any]:
    """The settings of `train` that these arguments of `adnn-train` mean."""
    with config_errors():
        overrides = OverridesParser.create().parse_overrides(list(map(quoted, arguments)))
    return {override.get_key_element(): override.value() for override in overrides}


def resources_of(settings: Mapping[str, Any]) -> Resources:
    config = checked(compose_objects(settings))
    cache = Cache(Path(config.cache_dir))
    board = Board(cache.root / "curves")
    device, threads = choose_device(config.device), choose_threads(config.threads)
    return Resources(config, read_inputs(config, cache), cache, board, device, threads, allowed=())


def training_data(resources: Resources) -> TrainingData:
    """For a `fit` that writes no checkpoints."""
    return resources.training_data(Path(), Monitor())


def with_tuning_pairs(settings: Mapping[str, Any], root: Path) -> dict[str, Any]:
    """The settings for a copy of a tokenised corpus, in `root`, that trains on its tune split too.

    Each reference makes a pair. Dev becomes the tune split, which suits a network alone: it tunes
    little but its translations' length.
    """
    resources = resources_of(settings)
    data, train, held_out = resources.config.data, resources.inputs.train, resources.inputs.held_out
    has_own_files = any(s.src or s.file for s in (data.train, data.tune, data.dev, data.test))
    is_processed = any(side.changes_text for side in resources.inputs.tokenizers)
    if has_own_files or is_processed or {"tune", "dev"} - held_out.keys():
        raise SystemExit(
            "training on the tune split needs a tokenised corpus in one folder, with tune and dev "
            "splits; give it as data.dir, without settings under text."
        )
    tune = held_out["tune"]
    splits = held_out | {"tune": held_out["dev"]}
    pairs = [*zip(train.source.words(), train.target.words(), strict=True)]
    for source, references in zip(tune.source_words, tune.references, strict=True):
        pairs += [(list(source), list(words)) for words in references if source and words]
    files = {
        f"train.{language}": [" ".join(pair[side]) for pair in pairs]
        for side, language in enumerate((data.src, data.tgt))
    }
    for name, split in splits.items():
        files[f"{name}.{data.src}"] = list(map(" ".join, split.source_words))
        for number, lines in enumerate(split.reference_lines):
            files[f"{name}.{data.tgt}.{number}"] = list(lines)
    folder = root / f"{data.name}-{digest(files)[:8]}"
    for name, lines in files.items():
        write_lines(folder / name, lines)
    return {"data.dir": str(folder), "data.train.lines": None, "data.tune.lines": None}
