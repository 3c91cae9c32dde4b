"""A model folder's language models: the first at its top, and the others in lm_2/ and so on."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path, PurePosixPath

from adnn_torch.base.held_file import HeldFile
from adnn_torch.features.dense import LM, of_lm
from adnn_torch.lm.model import ARPA_NAME, BINARY_NAME, LanguageModel


def lm_count(names: Collection[str]) -> int:
    """How many language models a folder has, given the `names` of its files."""
    return 1 + len([*takewhile(lambda number: _name(number, BINARY_NAME) in names, count(1))])


def further_lm_files(folder: Path) -> list[str]:
    """The names that further language models may take in `folder`, their own folders' too."""
    numbers = takewhile(lambda number: (folder / of_lm(LM, number)).is_dir(), count(1))
    return [_name(number, file) for number in numbers for file in ("", BINARY_NAME, ARPA_NAME)]


def save_lms(lms: Sequence[LanguageModel], folder: Path) -> None:
    """Copy each model's files into its place in `folder`."""
    for number, lm in enumerate(lms):
        lm.save(folder / _name(number, ""))


def load_lms(files: Mapping[str, HeldFile]) -> list[LanguageModel]:
    """The language models among a folder's `files`, which are by name."""
    return [
        LanguageModel(files[_name(number, BINARY_NAME)], files.get(_name(number, ARPA_NAME)))
        for number in range(lm_count(files))
    ]


def _name(number: int, file: str) -> str:
    return str(PurePosixPath(of_lm(LM, number) if number else "", file))
