"""From a table's rows to sentence pairs: its header, and what its columns are."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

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
    codes = _code_columns([cells for _, cells in filled])
    header = None if codes else _header(filled, path, request)
    line, cells = header or filled[0]
    where, width = f"{path}:{line}", len(cells)
    while width > len(request.sides) and not any(
        _is_filled(r[width - 1 : width]) for _, r in filled
    ):
        width -= 1
    declared = None  # gives a row's own languages
    if header:
        sample = sample[sample.index(header) + 1 :]
        declared = None if request.columns else language_fields(cells)
        if not (places := declared and request.by_role(cells, where)):
            declared, places = None, request.places(cells, where)
    elif width < len(request.sides):
        raise InputError(f"{where}: 1 column where 2 were expected; {mend}.")
    elif request.columns and width > 1:
        places = request.places([str(n) for n in range(1, len(cells) + 1)], where)
    elif codes:
        declared, places = itemgetter(*codes), [n for n in range(width) if n not in codes]
        if len(places) != 2:
            raise InputError(
                f"{where}: besides two languages, it has {len(places)} columns; {request.remedy}."
            )
    else:
        places = _by_position([row for _, row in filled], width, where, request)
    if places is None:
        raise request.missing(cells, where)

    needed = max([*places, *codes]) + 1
    if not (header or request.columns):  # or one column of sentences could be cut at its commas
        needed = max(needed, min(width, 2))
    if header and request.terms:  # a term need not be there in every language
        needed = 1

    def checked(records: Iterable[Record]) -> Iterator[Record]:
        for line, row in records:
            # A cell too many is usually a separator inside a sentence, which shifts the rest.
            if len(row) < needed or (len(row) > width and _is_filled(row[width:])):
                if _is_filled(row):
                    cure = _THIRD_COLUMN if request.terms and len(row) > width == 2 else mend
                    raise InputError(
                        f"{path}:{line}: {len(row)} columns where {width} were expected; {cure}."
                    )
                row = [""] * needed
            if not header or row != cells:  # files that were joined repeat their header
                yield line, row

    rows = checked(chain(sample, records))
    if header and request.terms:
        rows = _allowed_terms(rows, cells, places)
    if declared:

        def units(rows: Iterable[Record]) -> Units:
            filled = (record for record in rows if _is_filled(record[1]))
            return ((n, declared(row), [row[place] for place in places]) for n, row in filled)

        yield from request.directed(units(rows), lambda: units(checked(sample)), path)
    elif header and request.terms:
        sources, targets = request.candidates(cells) or ([], [])
        for line, row in rows:
            translations = [row[place] for place in targets]
            if _is_filled(translations):
                yield from ((line, (row[n], *translations)) for n in sources if row[n].strip())
    else:
        for line, row in rows:
            yield line, tuple([row[place] for place in places])


def _code_columns(rows: Sequence[list[str]]) -> list[int]:
    """The two columns of a table without a header that give each row's languages, or none."""
    columns = [
        n
        for n in range(len(rows[0]) if len(rows[0]) >= 4 else 0)
        if all(n < len(row) and _CODE.fullmatch(row[n]) and is_language(row[n]) for row in rows)
    ]
    return columns if len(columns) == 2 else []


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
        row = row + [""] * (len(header) - len(row))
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
            if any(_is_filled(above[1:]) for _, above in filled[:number]):
                request.warn(f"{path}:{line}: this is the header, so the rows above are left out.")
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
