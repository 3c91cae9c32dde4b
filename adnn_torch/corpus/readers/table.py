"""From a table's rows to sentence pairs: its header, and what its columns are."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import mean

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers.labels import TARGET, is_language, language_named, matching
from adnn_torch.corpus.readers.request import BOTH, Request, Rows
from adnn_torch.text.lines import normalise

Record = tuple[int, list[str]]  # a line's number, and its cells

_SAMPLE = 200  # rows that the columns are judged by
_MOST_TITLES = 10  # rows above a header
_SHORT_CODE = re.compile(r"[a-z]{2}([-_][A-Za-z]{2,4})?|[A-Z]{2}")
_NAME = re.compile(r"\w{4,}")  # as in French and fra_Latn
# A word, or a character of a script that has no spaces between words.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d\u3040-\u9fff]+")
# callhome's references share two thirds of their words, and pydocs' two languages a fifth.
_LEAST_SHARED = 0.3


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
    header = _header(filled, path, request)
    line, cells = header or filled[0]
    width = len(cells)
    while width > len(request.sides) and not any(
        _is_filled(r[width - 1 : width]) for _, r in filled
    ):
        width -= 1
    if header:
        sample = sample[sample.index(header) + 1 :]
        places = request.places(cells, f"{path}:{line}")
    elif width < len(request.sides):
        raise InputError(f"{path}:{line}: 1 column where 2 were expected; {mend}.")
    elif request.columns and width > 1:
        places = request.places([str(n) for n in range(1, len(cells) + 1)], f"{path}:{line}")
    else:
        places = _by_position([row for _, row in filled], width, f"{path}:{line}", request)
    if places is None:
        raise request.missing(cells, f"{path}:{line}")

    needed = max(places) + 1
    if not (header or request.columns):  # or one column of sentences could be cut at its commas
        needed = max(needed, min(width, 2))
    for line, row in chain(sample, records):
        # A cell too many is usually a separator inside a sentence, which shifts the rest.
        if len(row) < needed or (len(row) > width and _is_filled(row[width:])):
            if _is_filled(row):
                raise InputError(
                    f"{path}:{line}: {len(row)} columns where {width} were expected; {mend}."
                )
            row = [""] * needed
        if not header or row != cells:  # files that were joined repeat their header
            yield line, tuple([row[place] for place in places])


def _is_filled(cells: Sequence[str]) -> bool:
    return bool("".join(cells).strip())


def _header(filled: Sequence[Record], path: Path, request: Request) -> Record | None:
    """The first row that names the wanted columns. Only titles stand above it."""
    named = not all(column.isdecimal() for column in request.chosen)
    for number, (line, cells) in enumerate(filled[:_MOST_TITLES]):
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
    # Short words are often codes too, so it takes one of our languages, if they are known.
    known = all(map(is_language, request.languages))
    labels = [c for c in cells if _SHORT_CODE.fullmatch(c) or (known and _NAME.fullmatch(c))]
    several = len(set(map(language_named, labels)) - {None}) > 1
    return several and (not known or any(matching(labels, request.languages)))


def _by_position(rows: Sequence[list[str]], width: int, where: str, request: Request) -> list[int]:
    """The source, its translation, and further columns if they look like further translations."""
    if width == 1:
        return [0]
    words = [[set(_WORD.findall(normalise(cell).lower())) for cell in row] for row in rows]
    doubt = None
    if width > 2 and not request.references:
        doubt = f"{width} columns, of which only two can be used"
    elif mean(not row[0] for row in words) > 0.5:
        doubt = "column 1 does not hold sentences"
        if width == 2 and request.sides == BOTH:  # numbers may be what is translated
            request.warn(f"{where}: {doubt}, and is read as the source; check the file.")
            return [0, 1]
    for column in range(2, width):
        pairs = [(r[1], r[column]) for r in words if len(r) > column and r[1] and r[column]]
        shared = [2 * _letters(a & b) / (_letters(a) + _letters(b)) for a, b in pairs]
        if not shared or mean(shared) < _LEAST_SHARED:
            doubt = doubt or f"column {column + 1} does not look like another reference"
    if doubt:
        raise InputError(f"{where}: {doubt}; {request.remedy}.")
    return [place for place in range(width) if min(place, TARGET) in request.sides]


def _letters(words: set[str]) -> int:
    """Short words count for little, since any two texts share them."""
    return sum(map(len, words))
