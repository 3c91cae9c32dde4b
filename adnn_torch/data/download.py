"""Where the named corpora are: in the folder that ADNN_DATA names or, for tanaka, on the web."""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pooch

from adnn_torch.data.text import read_lines
from adnn_torch.errors import InputError
from adnn_torch.progress import log
from adnn_torch.storage import write_lines


@dataclass
class Download:
    """One file per language, named `train.LANG`, to be cut into consecutive splits."""

    url: str
    sha256: dict[str, str]  # by language
    splits: dict[str, int]  # their sizes, in order


def local_folder(name: str) -> Path | None:
    root = os.environ.get("ADNN_DATA")
    return Path(root, name) if root and Path(root, name).is_dir() else None


def fetch(download: Download, folder: Path) -> dict[str, Path]:
    """The checked file of each language. Files already in `folder` are not fetched again."""
    pooch.get_logger().setLevel("WARNING")
    files = {}
    for language, sha256 in download.sha256.items():
        name = f"train.{language}"
        url = f"{download.url.rstrip('/')}/{name}"
        if not (folder / name).exists():
            log.info(f"downloading {url}")
        try:
            files[language] = Path(pooch.retrieve(url, f"sha256:{sha256}", name, folder))
        except OSError as error:
            raise InputError(
                f"cannot download {url} ({type(error).__name__}); save it as {folder / name}, or "
                "set ADNN_DATA to a folder that has the corpus."
            ) from None
        except ValueError:
            raise InputError(
                f"{url} does not have the SHA-256 {sha256}; save the original as {folder / name}."
            ) from None
    return files


def write_splits(download: Download, files: dict[str, Path], folder: Path) -> None:
    for language, path in files.items():
        lines = read_lines(path)
        for split, size in download.splits.items():
            write_lines(folder / f"{split}.{language}", islice(lines, size))
