"""The Fisher and CALLHOME Spanish-English corpus (Post et al. 2013).

All of CALLHOME is the training set, and Fisher's three held-out sets are tune, dev and test. The
source side is the recogniser's oracle path, and `build_with_lattices` adds what it recognised.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from adnn_torch.base.files import write_lines
from adnn_torch.corpus.named.download import Source
from adnn_torch.text.lines import read_lines

_TRAIN = ("callhome_train", "callhome_devtest", "callhome_evltest")
_HELD_OUT = {"tune": "fisher_dev", "dev": "fisher_dev2", "test": "fisher_test"}
_REFERENCES = 4

_APOSTROPHE = re.compile("[´`’‘]")
_WORD = re.compile(r"(?<=\w)'\w+|\w+")  # speech has no punctuation, so the English loses its own


def build(source: Source, output: Path) -> None:
    """Write the splits into `output` as SPLIT.es, and SPLIT.en or SPLIT.en.N."""

    def lines(folder: str, parts: Sequence[str], ending: str) -> Iterator[str]:
        for part in parts:
            yield from map(str.lower, read_lines(source.file(f"corpus/{folder}/{part}.{ending}")))

    write_lines(output / "train.es", lines("oracle", _TRAIN, "es"))
    write_lines(output / "train.en", map(_words_only, lines("ldc", _TRAIN, "en")))
    for split, part in _HELD_OUT.items():
        write_lines(output / f"{split}.es", lines("oracle", [part], "es"))
        for ending in (f"en.{number}" for number in range(_REFERENCES)):
            write_lines(
                output / f"{split}.{ending}", map(_words_only, lines("ldc", [part], ending))
            )


def build_with_lattices(source: Source, output: Path) -> None:
    """Write the splits, with the recogniser's lattices (SPLIT.plf) and output (SPLIT.1best.es)."""
    build(source, output)
    for split, part in _HELD_OUT.items():
        for folder, ending in ("plf", "plf"), ("asr", "1best.es"):
            lines = read_lines(source.file(f"corpus/{folder}/{part}.es"))
            write_lines(output / f"{split}.{ending}", lines)


def _words_only(line: str) -> str:
    return " ".join(_WORD.findall(_APOSTROPHE.sub("'", line)))
