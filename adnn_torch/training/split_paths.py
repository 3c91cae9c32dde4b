"""From the settings of a split to its files."""

from __future__ import annotations

import glob
from pathlib import Path
from typing import Any

from adnn_torch.base.errors import InputError
from adnn_torch.base.files import user_path
from adnn_torch.base.progress import log
from adnn_torch.corpus.readers.request import Request
from adnn_torch.corpus.split_files import Part, SplitFiles, find_lattices, find_split
from adnn_torch.training.config import DataConfig, SplitConfig


def files_of(
    data: DataConfig, name: str, folder: Path | None, lattices: Path | None = None
) -> SplitFiles | None:
    """The files of the split `name`, or None. `folder` supplies what `data` does not give.

    A held-out split's source is NAME.plf in the folder `lattices`, if that file is there.
    """
    split: SplitConfig = getattr(data, name)
    if split.lines == 0:
        return None
    parts: list[Part]
    if split.file:
        if split.src or split.tgt:
            log.warning(f"data.{name}.file is set, so data.{name}.src and .tgt are not read.")
        parts = [[match] for path in paths_of(split.file) for match in _matches(path)]
    elif len(sources := paths_of(split.src)) > 1:
        if not isinstance(split.tgt, list) or len(split.tgt) != len(sources):
            raise InputError(
                f"data.{name}.src has {len(sources)} files; give data.{name}.tgt as many, in the "
                "same order."
            )
        parts = [[path, *paths_of(tgt)] for path, tgt in zip(sources, split.tgt, strict=True)]
    else:
        source = sources[0] if sources else None
        if lattices and name != "train":
            source = source or find_lattices(lattices, name)
        parts = [find_split(folder, name, data.src, data.tgt, source, paths_of(split.tgt))]
    request = Request(
        (data.src, data.tgt),
        columns=[column.removeprefix("translation.") for column in split.columns or ()],
        setting=f"data.{name}.columns",
        references=name != "train",
    )
    return SplitFiles(*parts, request=request) if parts[0] else None


def paths_of(setting: Any) -> list[Path]:
    """The paths of a setting that is one, a list of them or None."""
    if isinstance(setting, list):
        return [path for item in setting for path in paths_of(item)]
    return [user_path(str(setting))] if setting else []


def _matches(path: Path) -> list[Path]:
    """A path that matches nothing is kept, so that reading it reports it."""
    found = [] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    return sorted(map(Path, found)) or [path]
