"""Columns divided by tabs or by |||."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers.quoting import quoted_records
from adnn_torch.corpus.readers.request import Request, Rows
from adnn_torch.corpus.readers.table import Record, rows_of
from adnn_torch.text.lines import read_lines, split

_BARS = re.compile(r"(?<![^ \t])\|\|\|(?![^ \t])")
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"([^"]*(?:""[^"]*)*)"(?![^\t\n])')
_LINES_AHEAD = 10_000  # in which quotation marks show whose they are
_MEND = (
    "divide the sides by one tab or |||, put each in a file of its own, or give a file of another "
    "format its extension, such as .csv"
)


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for."""
    return rows_of(_records(path, request), path, request, _MEND)


def _records(path: Path, request: Request) -> Iterator[Record]:
    lines, start = read_lines(path, verbatim=True), []
    for line in lines:
        start.append(line)
        if split(line):
            break
    if not (start and _BARS.search(start[-1])):
        yield from _tab_records(chain(start, lines), path, request)
    elif re.search(r"[^ \t|] *\t *[^ \t|]", start[-1]):
        raise InputError(
            f"{path}:{len(start)}: either a tab or ||| could divide this line; put each side in a "
            "file of its own."
        )
    else:
        yield from enumerate(map(_BARS.split, chain(start, lines)), 1)


def _tab_records(lines: Iterator[str], path: Path, request: Request) -> Iterator[Record]:
    """Quotation marks are text in most corpora, and syntax in a spreadsheet's export."""
    for number, line in enumerate(lines, 1):
        if '"' in line:
            break
        yield number, line.split("\t")
    else:
        return
    ahead = [line, *islice(lines, _LINES_AHEAD)]
    marks = sum(line.count('"') for line in ahead)
    while marks % 2 and len(ahead) < 2 * _LINES_AHEAD and (more := next(lines, None)) is not None:
        ahead.append(more)  # to the end of a cell of several lines
        marks += more.count('"')
    text = "\n".join(ahead)
    if _is_spreadsheets(text, at_top=number <= 2):
        yield from quoted_records(chain(ahead, lines), "\t", path, number)
        return
    for offset, line in enumerate(ahead):
        if any('""' in cell for cell in _QUOTED_CELL.findall(line)):
            request.warn(
                f"{path}:{number + offset}: this looks like a spreadsheet's quoting, but other "
                "lines do not, so all quotation marks are kept as text."
            )
            break
    yield from enumerate((line.split("\t") for line in chain(ahead, lines)), number)


def _is_spreadsheets(text: str, at_top: bool) -> bool:
    """A spreadsheet leaves no mark outside a quoted cell, and quotes all cells or has a reason."""
    cells, outside = _QUOTED_CELL.findall(text), _QUOTED_CELL.sub("", text)
    # A quotation that runs over several sentences would swallow whole rows.
    if '"' in outside or "\t" not in outside or any("\t" in c and "\n" in c for c in cells):
        return False
    if at_top and not any(map(str.isalpha, outside)):
        return True
    # Tokenised text has spaces inside its quotation marks.
    plain = any(c.startswith(" ") and c.endswith(" ") for c in cells)
    certain = any(re.search(r'["\t\n]', cell) for cell in cells)
    return certain or (not plain and all(re.search("[,;]", cell) for cell in cells))
