"""CSV and TSV: which separator divides a file's cells, and whose its quotation marks are."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers.request import Request, Rows
from adnn_torch.corpus.readers.table import MOST_TITLES, Record, rows_of
from adnn_torch.text.lines import MAX_LINE_BYTES, read_lines, split

_SEPARATORS = "\t,;|"
_ONE_COLUMN = "\x1f"  # a separator that text does not hold
_SAMPLE = 200  # lines
_MEND_CSV = "put any cell that holds the separator in quotation marks"
_BARS = re.compile(r"(?<![^ \t])\|\|\|(?![^ \t])")
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"([^"]*(?:""[^"]*)*)"(?![^\t\n])')
_LINES_AHEAD = 10_000  # in which quotation marks show whose they are
_MEND_TSV = (
    "divide the sides by one tab or |||, put each in a file of its own, or give a file of another "
    "format its extension, such as .csv"
)


def read_csv(path: Path, request: Request) -> Rows:
    """The rows of a file with the commas, semicolons or tabs that a spreadsheet has chosen."""
    lines = _lines(path, request, _SEPARATORS)
    sample = list(islice(lines, _SAMPLE))
    if declared := re.fullmatch(r'sep=([^\w" ])\W*', sample[0] if sample else ""):  # Excel's habit
        records = _quoted_records(chain(sample[1:], lines), declared[1], path, 2)
    else:
        records = _quoted_records(chain(sample, lines), _separator(sample, path, request), path)
    return rows_of(records, path, request, _MEND_CSV)


def _separator(sample: Sequence[str], path: Path, request: Request) -> str:
    """The one under which most rows have one width. Sentences hold commas, but not evenly."""
    even_rows = {}
    for separator in _SEPARATORS:
        widths: Counter[int] = Counter()
        with suppress(InputError):  # the separator is another, or the sample ends inside a cell
            for _, cells in _quoted_records(sample, separator, path):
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


def read_tsv(path: Path, request: Request) -> Rows:
    """The rows of a file whose columns are divided by tabs or by |||."""
    records = _records(path, request)
    if request.terms and _is_omegats(path):
        records = _without_comments(records, path, request)
    return rows_of(records, path, request, _MEND_TSV)


def _lines(path: Path, request: Request, separators: str) -> Iterator[str]:
    """A glossary's comments are blank. They begin with #, and have no second cell."""
    lines = read_lines(path, verbatim=True)
    entry = re.compile(rf"[^#]|.*[{separators}] *[^\s{separators}]")
    return (line if entry.match(line) else "" for line in lines) if request.terms else lines


def _is_omegats(path: Path) -> bool:
    """Whether a glossary has an extension of OmegaT's, or the first line that it writes."""
    if {".txt", ".tab", ".utf8"} & {suffix.lower() for suffix in path.suffixes[-2:]}:
        return True
    return path.is_file() and re.match(r"#.*-\*- coding", next(read_lines(path), "")) is not None


def _without_comments(records: Iterator[Record], path: Path, request: Request) -> Iterator[Record]:
    """OmegaT's third column is a comment. A file with a header, or wider rows, is not its."""
    rows = list(records)
    has_header = any(request.candidates(cells) for _, cells in rows[:MOST_TITLES])
    if has_header or any("".join(cells[3:]).strip() for _, cells in rows):
        return iter(rows)
    if line := next((line for line, cells in rows if "".join(cells[2:]).strip()), None):
        request.warn(f"{path}:{line}: the third column is read as a comment, as in OmegaT.")
    return ((line, cells[:2]) for line, cells in rows)


def _records(path: Path, request: Request) -> Iterator[Record]:
    lines, start = _lines(path, request, "\t|"), []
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
        yield from _quoted_records(chain(ahead, lines), "\t", path, number)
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


def _quoted_records(
    lines: Iterable[str], separator: str, path: Path, first_line: int = 1
) -> Iterator[Record]:
    """The cells that `separator` divides, in `lines` from `first_line` of the file at `path`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))  # it has none per reader
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"{path}:{line}: a cell of over {csv.field_size_limit():,} characters, the limit; "
                "give one sentence per cell, or close its quotation marks."
            ) from None
        raise InputError(
            f"{path}:{line}: its quotation marks do not pair up ({error}); inside a quoted cell, "
            "double them, or put each side in a file of its own."
        ) from None
