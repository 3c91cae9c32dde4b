"""From a table's rows to sentence pairs: its header, and what its columns are."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, takewhile
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers.labels import (
    TARGET,
    forbids,
    is_language,
    is_status,
    language_fields,
    matching,
    parsed,
)
from adnn_torch.corpus.readers.request import BOTH, Request, Rows, Units
from adnn_torch.text.lines import normalise

Record = tuple[int, list[str]]  # a line's number, and its cells

_SAMPLE = 200  # rows that the columns are judged by
MOST_TITLES = 10  # rows above a header
_SHORT_CODE = re.compile(r"[a-z]{2}([-_][A-Za-z]{2,4})?|[A-Z]{2}")
_CODE = re.compile(r" ?[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,4}){0,2} ?")
# A word, or a character of a script that has no spaces between words.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d\u3040-\u9fff]+")
# callhome's references share two thirds of their words, and pydocs' two languages a fifth.
_LEAST_SHARED = 0.3
_THIRD_COLUMN = (
    "the third could be a translation or a comment, so give each translation a line of its own, "
    "or add a header such as source, target, comment"
)


class _Layout(NamedTuple):
    first_line: int  # above it are only titles
    header: list[str] | None
    width: int  # the most cells that a row may fill
    needed: int  # the fewest that it may have
    places: list[int]  # of the wanted texts
    declared: Callable | None  # gives a row's own two languages


def rows_of(records: Iterator[Record], path: Path, request: Request, mend: str) -> Rows:
    """The wanted cells of `records`, which are from the file at `path`.

    `mend` is the remedy for a row with the wrong number of cells. A blank row is an empty pair.
    """
    sample: list[Record] = []
    filled: list[Record] = []
    while not filled:
        if not (more := list(islice(records, _SAMPLE))):
            return
        sample += more
        filled = [record for record in more if _is_filled(record[1])]
    first_line, header, width, needed, places, declared = _layout(filled, path, request, mend)
    sample = [record for record in sample if record[0] >= first_line]

    def checked(records: Iterable[Record]) -> Iterator[Record]:
        for line, row in records:
            if header and request.terms:  # a term need not be there in every language
                row = row + [""] * (len(header) - len(row))
            # A cell too many is usually a separator inside a sentence, which shifts the rest.
            if len(row) < needed or (len(row) > width and _is_filled(row[width:])):
                if _is_filled(row):
                    cure = _THIRD_COLUMN if request.terms and len(row) > width == 2 else mend
                    found = "1 column" if len(row) == 1 else f"{len(row)} columns"
                    raise InputError(f"{path}:{line}: {found} where {width} were expected; {cure}.")
                row = [""] * needed
            if row != header:  # files that were joined repeat their header
                yield line, row

    rows = checked(chain(sample, records))
    if header and request.terms:
        rows = _allowed_terms(rows, header, places)
    if declared:
        units = partial(_units, declared=declared, places=places)
        yield from request.directed(units(rows), lambda: units(checked(sample)), path)
    elif header and request.terms:
        sources, targets = request.candidates(header) or ([], [])
        for line, row in rows:
            if _is_filled(translations := [row[place] for place in targets]):
                yield from ((line, (row[n], *translations)) for n in sources if row[n].strip())
    else:
        for line, row in rows:
            yield line, tuple([row[place] for place in places])


def _layout(filled: list[Record], path: Path, request: Request, mend: str) -> _Layout:
    """What the first `filled` rows show of the table."""
    codes = _code_columns([cells for _, cells in filled], request)
    # A row that names its own languages looks like a header, and is none.
    top = list(takewhile(lambda r: not (codes and _are_codes(r[1], codes)), filled))
    header = _header(top, path, request) if top else None
    start = header or filled[len(top) if codes else 0]
    (line, cells), width = start, len(start[1])
    where = f"{path}:{line}"
    while width > len(request.sides) and not any(
        _is_filled(r[width - 1 : width]) for _, r in filled
    ):
        width -= 1
    if any(_is_filled(above[1:]) for _, above in filled[: filled.index(start)]):
        request.warn(f"{where}: the table begins here, so the rows above are left out.")

    declared = None
    if not request.columns:
        declared = (header and language_fields(cells)) or (itemgetter(*codes) if codes else None)
    if header:
        if not (places := declared and request.by_role(cells, where)):
            declared, places = None, request.places(cells, where)
    elif width < len(request.sides):
        raise InputError(f"{where}: 1 column where 2 were expected; {mend}.")
    elif request.columns and width > 1:
        places = request.places([str(n) for n in range(1, len(cells) + 1)], where)
    elif not codes:
        places = _by_position([row for _, row in filled], width, where, request)
    elif len(places := [n for n in range(width) if n not in codes]) != 2:
        raise InputError(f"{where}: {len(places)} columns besides the languages; {request.remedy}.")
    if places is None:
        raise request.missing(cells, where)

    needed = max([*places, *codes]) + 1
    if not (header or request.columns):  # or one column of sentences could be cut at its commas
        needed = max(needed, min(width, 2))
    first_line = line if header or (codes and top) else 0
    return _Layout(first_line, cells if header else None, width, needed, places, declared)


def _units(rows: Iterable[Record], declared: Callable, places: list[int]) -> Units:
    for line, row in rows:
        if _is_filled(row):
            yield line, tuple(map(str.strip, declared(row))), [row[place] for place in places]


def _code_columns(rows: Sequence[list[str]], request: Request) -> list[int]:
    """The two columns that give each row's languages, or none."""
    rows = [row for row in rows if sum(map(bool, row)) >= 4]
    rows, first = rows[1:] or rows, rows[0] if rows else []  # the first may be a header
    counts = {n: sum(_are_codes(row, [n]) for row in rows) for n in range(len(first))}
    # Most short words are codes too. Of equal columns, those with two letters are preferred.
    ranked = sorted(counts, key=lambda n: (-counts[n], len(first[n].strip()) != 2))
    columns = sorted(n for n in ranked[:2] if 2 * counts[n] >= len(rows))
    if len(columns) != 2:
        return []
    codes = [row[n] for row in rows for n in columns if n < len(row)]
    is_repeated = len({first[n] for n in columns} & set(codes)) == 2
    return columns if is_repeated or any(matching(codes, request.languages)) else []


def _are_codes(row: list[str], columns: list[int]) -> bool:
    return all(n < len(row) and _CODE.fullmatch(row[n]) and is_language(row[n]) for n in columns)


def _allowed_terms(
    rows: Iterable[Record], header: list[str], places: list[int]
) -> Iterator[Record]:
    """A glossary's `rows`, with each term blank that a column such as `status` forbids.

    A status is the whole row's, unless every column of terms is followed by one of its own.
    """
    terms = [n for n, x in enumerate(header) if n in places or (n > min(places) and is_language(x))]
    statuses = [n for n, label in enumerate(header) if is_status(label)]
    owners = {n: max((term for term in terms if term < n), default=None) for n in statuses}
    has_own = set(places) <= set(owners.values())
    for line, row in rows:
        for status in statuses:
            if forbids(header[status], row[status]):
                for place in places:
                    if not has_own or owners[status] in (place, None):
                        row[place] = ""
        yield line, row


def _is_filled(cells: Sequence[str]) -> bool:
    return bool("".join(cells).strip())


def _header(filled: Sequence[Record], path: Path, request: Request) -> Record | None:
    """The first row that names the wanted columns. Only titles stand above it."""
    named = not all(column.isdecimal() for column in request.chosen)
    for number, (line, cells) in enumerate(filled[:MOST_TITLES]):
        if named:
            found = request.places(cells, f"{path}:{line}") is not None
        else:  # a single word that names one language is a header only at the very top
            by_side = matching(cells, request.languages)
            found = all(by_side[side] for side in (BOTH if number else request.sides))
        if found:
            return line, cells
    line, cells = filled[0]
    if not request.columns and _names_other_languages(cells, request):
        raise request.missing(cells, f"{path}:{line}")
    return None


def _names_other_languages(cells: Sequence[str], request: Request) -> bool:
    """Whether a first row is a header of languages that are not both ours, and so no pair."""
    known = all(map(is_language, request.languages))
    short = [cell for cell in cells if _SHORT_CODE.fullmatch(cell)]
    if not known:
        return len({parsed(cell).language for cell in short} - {None}) > 1
    long = [cell for cell in cells if len(cell) > 3 and is_language(cell)]
    # Many words name some rare language, and short ones are codes, like Czech ne and English no.
    common = {c for c in short + long if re.match(r"\w\w\b", str(parsed(c).language))}
    if any(parsed(cell).role is not None and common - {cell} for cell in cells):
        return True
    if any(matching(short + long, request.languages)):
        return len({parsed(cell).language for cell in short + long} - {None}) > 1
    return len({parsed(cell).language for cell in common.intersection(long)}) > 1


def _by_position(rows: Sequence[list[str]], width: int, where: str, request: Request) -> list[int]:
    """The source, its translation, and further columns if they look like further translations."""
    if width == 1:
        return [0]
    words = [[set(_WORD.findall(normalise(cell).lower())) for cell in row] for row in rows]
    doubt = None
    if width > 2 and request.terms:
        raise InputError(f"{where}: {width} columns; {_THIRD_COLUMN}.")
    if width > 2 and not request.references:
        doubt = f"{width} columns, of which only two can be used"
    elif 2 * sum(not row[0] for row in words) > len(words):
        doubt = "column 1 does not hold sentences"
        if width == 2 and request.sides == BOTH:  # numbers may be what is translated
            request.warn(f"{where}: {doubt}, and is read as the source; check the file.")
            return [0, 1]
    for column in range(2, width):
        pairs = [(r[1], r[column]) for r in words if len(r) > column and r[1] and r[column]]
        shared = [2 * _letters(a & b) / (_letters(a) + _letters(b)) for a, b in pairs]
        if not shared or sum(shared) < _LEAST_SHARED * len(shared):
            doubt = doubt or f"column {column + 1} does not look like another reference"
    if doubt:
        raise InputError(f"{where}: {doubt}; {request.remedy}.")
    return [place for place in range(width) if min(place, TARGET) in request.sides]


def _letters(words: set[str]) -> int:
    """Short words count for little, since any two texts share them."""
    return sum(map(len, words))
