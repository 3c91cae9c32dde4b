"""A corpus made ready as `adnn-train` would, for experiments that train a part of a system."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from adnn_torch.cli.compose import checked, compose
from adnn_torch.cores import choose_threads
from adnn_torch.display.tensorboard import Board
from adnn_torch.features.base import TrainingData
from adnn_torch.progress import Monitor
from adnn_torch.runtime import choose_device
from adnn_torch.training.cache import Cache
from adnn_torch.training.inputs import read_inputs
from adnn_torch.training.materials import Materials


def materials_of(settings: Sequence[str]) -> Materials:
    config = checked(compose(list(settings)))
    cache = Cache(Path(config.cache_dir))
    board = Board(cache.root / "curves")
    device, threads = choose_device(config.device), choose_threads(config.threads)
    return Materials(config, read_inputs(config, cache), cache, board, device, threads, allowed=())


def training_data(materials: Materials) -> TrainingData:
    """For a `fit` that writes no checkpoints."""
    return materials.training_data(Path(), Monitor())
