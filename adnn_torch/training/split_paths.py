"""From the settings of a split to its files."""

from __future__ import annotations

import glob
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.base.files import user_path
from adnn_torch.base.progress import log
from adnn_torch.corpus.provenance import MOST_ORIGINS, Provenance
from adnn_torch.corpus.readers.formats import extension_of
from adnn_torch.corpus.readers.request import Request
from adnn_torch.corpus.split_files import Part, SplitFiles, find_lattices, find_split
from adnn_torch.corpus.word_lists import is_word_list
from adnn_torch.training.config import DataConfig, SplitConfig, TrainSplitConfig

_SAMPLE = 1000  # rows by which a file is judged


def files_of(
    data: DataConfig, name: str, folder: Path | None, lattices: Path | None = None
) -> SplitFiles | None:
    """The files of the split `name`, or None. `folder` supplies what `data` does not give.

    A held-out split's source is NAME.plf in the folder `lattices`, if that file is there.
    """
    split: SplitConfig = getattr(data, name)
    if split.lines == 0:
        return None
    groups: list[list[Part]]  # for each item of the setting
    if split.file:
        if split.src or split.tgt:
            log.warning(f"data.{name}.file is set, so data.{name}.src and .tgt are not read.")
        groups = [[[match] for match in _matches(path)] for path in paths_of(split.file)]
    elif len(sources := paths_of(split.src)) > 1:
        if not isinstance(split.tgt, list) or len(split.tgt) != len(sources):
            raise InputError(
                f"data.{name}.src has {len(sources)} files; give data.{name}.tgt as many, in the "
                "same order."
            )
        groups = [[[path, *paths_of(tgt)]] for path, tgt in zip(sources, split.tgt, strict=True)]
    else:
        source = sources[0] if sources else None
        if lattices and name != "train":
            source = source or find_lattices(lattices, name)
        groups = [[find_split(folder, name, data.src, data.tgt, source, paths_of(split.tgt))]]
    request = Request(
        (data.src, data.tgt),
        columns=[column.removeprefix("translation.") for column in split.columns or ()],
        setting=f"data.{name}.columns",
        references=name != "train",
    )
    parts = [part for group in groups for part in group]
    if not parts[0]:
        return None
    if name == "train" and len(parts) > 1:
        return _training_files(data.train, groups, request)
    return SplitFiles(*parts, request=request)


def _training_files(
    split: TrainSplitConfig, groups: list[list[Part]], request: Request
) -> SplitFiles:
    """Several, with their provenance."""
    weights, origins = np.array(split.weights or [1.0] * len(groups)), np.arange(len(groups))
    if len(groups) > MOST_ORIGINS:
        weights, origins = np.unique(weights, return_inverse=True)
        if len(weights) > MOST_ORIGINS:
            raise InputError(f"data.train.weights has over {MOST_ORIGINS} values; round them.")
        log.info(f"of over {MOST_ORIGINS} training files, those of one weight count as one")
    parts, lists, glossaries = [], [], []
    for group, declared in zip_longest(groups, split.word_list or ()):
        for part in group:
            parts.append(part)
            if len(part) == 1 and (declared or extension_of(part[0]) == "tbx"):
                glossaries.append(part)
            if declared is None and part not in glossaries:
                rows = SplitFiles(part, request=request).rows()
                lists.append(is_word_list([*islice(rows, _SAMPLE)]))
            else:
                lists.append(declared is not False)
    is_list = np.array(lists) & (not all(lists))  # with nothing else, words are the sentences
    of_parts = origins.repeat([*map(len, groups)]).astype(np.uint8)
    provenance = Provenance(of_parts, weights / weights.min(), is_list)
    return SplitFiles(*parts, request=request, provenance=provenance, glossaries=glossaries)


def paths_of(setting: Any) -> list[Path]:
    """The paths of a setting that is one, a list of them or None."""
    if isinstance(setting, list):
        return [path for item in setting for path in paths_of(item)]
    return [user_path(str(setting))] if setting else []


def _matches(path: Path) -> list[Path]:
    """A path that matches nothing is kept, so that reading it reports it."""
    found = [] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    return sorted(map(Path, found)) or [path]
