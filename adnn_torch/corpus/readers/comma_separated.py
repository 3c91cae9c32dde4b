"""CSV, with the commas, semicolons or tabs that a spreadsheet has chosen."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers.quoting import quoted_records
from adnn_torch.corpus.readers.request import Request, Rows
from adnn_torch.corpus.readers.table import rows_of
from adnn_torch.text.lines import read_lines

_SEPARATORS = "\t,;|"
_ONE_COLUMN = "\x1f"  # a separator that text does not hold
_SAMPLE = 200  # lines
_MEND = "put any cell that holds the separator in quotation marks"


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for."""
    lines = read_lines(path, verbatim=True)
    sample = list(islice(lines, _SAMPLE))
    if declared := re.fullmatch(r'sep=([^\w" ])\W*', sample[0] if sample else ""):  # Excel's habit
        records = quoted_records(chain(sample[1:], lines), declared[1], path, 2)
    else:
        records = quoted_records(chain(sample, lines), _separator(sample, path, request), path)
    return rows_of(records, path, request, _MEND)


def _separator(sample: Sequence[str], path: Path, request: Request) -> str:
    """The one under which most rows have one width. Sentences hold commas, but not evenly."""
    even_rows = {}
    for separator in _SEPARATORS:
        widths: Counter[int] = Counter()
        with suppress(InputError):  # the separator is another, or the sample ends inside a cell
            for _, cells in quoted_records(sample, separator, path):
                widths[len(cells)] += any(cells)
        rows, width = max(((rows, width) for width, rows in widths.items()), default=(0, 1))
        even_rows[separator] = rows if width > 1 else 0
    best = [s for s in _SEPARATORS if even_rows[s] == max(even_rows.values()) > 0]
    if len(best) > 1 and best[0] != "\t":
        raise InputError(
            f"{path}:1: either {best[0]} or {best[1]} could divide its columns; add a header that "
            f"names the languages, or the first line sep={best[1]} or sep={best[0]}"
        )
    return best[0] if best else "," if len(request.sides) > 1 else _ONE_COLUMN
