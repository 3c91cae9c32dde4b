"""Cells in a spreadsheet's quotation marks, parsed by the `csv` module."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers.table import Record


def quoted_records(
    lines: Iterable[str], separator: str, path: Path, first_line: int = 1
) -> Iterator[Record]:
    """The cells that `separator` divides, in `lines` from `first_line` of the file at `path`."""
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}:{line}: its quotation marks do not pair up ({error}); inside a quoted cell, "
            "double them, or put each side in a file of its own."
        ) from None
