"""Finding a named corpus under ADNN_DATA, or building it from its source and checking it."""

from __future__ import annotations

import os
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from adnn_torch.base.errors import InputError, require_choice
from adnn_torch.base.files import digest, file_digest, write_lines
from adnn_torch.corpus.named import callhome, kyoto, published, pydocs
from adnn_torch.corpus.named.download import Source
from adnn_torch.text.lines import read_lines


def local_folder(name: str) -> Path | None:
    """The folder of this name under ADNN_DATA, if there is one."""
    root = os.environ.get("ADNN_DATA")
    return Path(root, name) if root and Path(root, name).is_dir() else None


def build(source: Source, output: Path) -> None:
    """Write the corpus' splits into `output`.

    An archive's bytes may change while its contents do not, so it is the splits that are checked.
    """
    settings = source.settings
    require_choice("data.download.recipe", settings.recipe, *_RECIPES)
    _RECIPES[settings.recipe](source, output)
    for split, expected in settings.built.items():
        if (found := split_digest(output, split)) != expected:
            raise InputError(
                f"the {split} split built from {settings.url} has the SHA-256 {found}, not "
                f"{expected}; remove {source.folder} and run again, or accept a different corpus "
                f"with data.download.built.{split}={found}."
            )


def split_digest(folder: Path, split: str) -> str:
    """One SHA-256 for the names and contents of all of a split's files, in any folder below."""
    paths = folder.rglob(f"{split}.*")
    return digest({path.relative_to(folder).as_posix(): file_digest(path) for path in paths})


def _cut_lines(source: Source, output: Path) -> None:
    """One file per language, named `train.LANG`, cut into consecutive splits."""
    for language, sha256 in source.settings.sha256.items():
        lines = read_lines(source.file(f"train.{language}", sha256))
        for split, size in source.settings.splits.items():
            write_lines(output / f"{split}.{language}", islice(lines, size))


_RECIPES: dict[str, Callable[[Source, Path], None]] = {
    "lines": _cut_lines,
    "callhome": callhome.build,
    "callhome_lattices": callhome.build_with_lattices,
    "chren": published.build_chren,
    "americas": published.build_americas,
    "kyoto": kyoto.build,
    "pydocs": pydocs.build,
}
