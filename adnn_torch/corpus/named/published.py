"""The corpora whose published splits are used as they are, in raw text."""

from __future__ import annotations

from itertools import product
from pathlib import Path

from adnn_torch.base.files import write_lines
from adnn_torch.corpus.named.download import Source
from adnn_torch.text.lines import read_lines

_AMERICAS = {"aym": "aymara", "cni": "ashaninka", "hch": "wixarika", "shp": "shipibo_konibo"}


def build_chren(source: Source, output: Path) -> None:
    """ChrEn (Zhang et al. 2020): SPLIT.chr and SPLIT.en, and monolingual.chr."""
    for split, code in product(("train", "dev", "test"), ("chr", "en")):
        _copy(source, f"data/parallel/{split}.{code}", output / f"{split}.{code}")
    _copy(source, "data/monolingual/chr", output / "monolingual.chr")


def build_americas(source: Source, output: Path) -> None:
    """AmericasNLP 2021: CODE/SPLIT.es and CODE/SPLIT.CODE, for each language's code."""
    for language, name in _AMERICAS.items():
        own = f"data/{name}-spanish"
        folders = {"train": own, "dev": own, "test": "test_data"}
        for (split, folder), code in product(folders.items(), ("es", language)):
            _copy(source, f"{folder}/{split}.{code}", output / language / f"{split}.{code}")


def _copy(source: Source, name: str, path: Path) -> None:
    write_lines(path, read_lines(source.file(name), verbatim=True))
