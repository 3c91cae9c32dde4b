"""A split's files: finding them, and reading them side by side and one after another."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.provenance import Provenance
from adnn_torch.corpus.readers.formats import READERS, read_file, uncompressed_name
from adnn_torch.corpus.readers.labels import SOURCE, TARGET
from adnn_torch.corpus.readers.request import Request
from adnn_torch.text.lines import split

SPLITS = ("train", "tune", "dev", "test")

Part = Sequence[Path]  # one file with both sides, or a source and each of its references
Row = tuple[str, ...]  # a source and its translations, as they are written

# Found in a folder only so that they are refused as what they are.
_UNREADABLE = ("zip", "tar", "tgz", "7z", "rar", "xlsx", "xls", "ods", "parquet", "arrow")


class UnequalLengths(InputError):
    """Parallel files differ in their numbers of lines."""


class SplitFiles:
    """The `parts` of one split, which follow each other, read as `request` says.

    Several training files have a `provenance`, with a row for each part. Those that are
    `glossaries` give a row for each term with each of its allowed translations.
    """

    def __init__(
        self,
        *parts: Part,
        request: Request | None = None,
        provenance: Provenance | None = None,
        glossaries: Collection[Part] = (),
    ) -> None:
        self.parts, self.request, self.provenance = parts, request or Request(), provenance
        self.glossaries = glossaries
        self.part_start = 0  # the first row of the part that is being read
        self._starts: list[int] = []  # the first row of each part
        self._lines: list[list[array[int]]] = []  # [part][file][row]

    def __str__(self) -> str:
        return str(self.parts[0][0])

    def rows(self, limit: int | None = None) -> Iterator[Row]:
        """The first `limit` rows, or all."""
        rows = self._all_rows()
        yield from islice(rows, limit)
        for _ in rows:  # a line missing from the first few shows only in the counts at the end
            pass

    def sentences_first(self, limit: int | None = None) -> Iterator[Row]:
        """`rows` with word lists last, for whatever judges a corpus by its beginning."""
        entries: list[Row] = []
        for row in self.rows(limit):
            if self.provenance and self.provenance.is_entry[len(self._starts) - 1]:
                entries.append(row)
            else:
                yield row
        yield from entries

    def provenance_of(self, rows: np.ndarray) -> Provenance | None:
        """The provenance of some `rows` which have been read."""
        if not self.provenance:
            return None
        return self.provenance.take(np.searchsorted(self._starts, rows, "right") - 1)

    def place(self, row: int, column: int = 0) -> str:
        """The file and line of a `row` that has been read, from 0. `column` 0 is its source."""
        part = bisect_right(self._starts, row) - 1
        file = min(column, len(self.parts[part]) - 1)
        lines, row = self._lines[part][file], row - self._starts[part]
        return f"{self.parts[part][file]}:{lines[row]}"

    def _all_rows(self) -> Iterator[Row]:
        self._starts, self._lines, self.part_start = [], [], 0
        for paths in self.parts:
            lines = [array("q") for _ in paths]
            self._starts.append(self.part_start)
            self._lines.append(lines)
            if paths in self.glossaries:
                yield from _term_rows(paths[0], self.request, lines[0])
            elif len(paths) == 1:
                yield from _noting_lines(paths[0], self.request, lines[0])
            else:
                yield from self._side_by_side(paths, lines)
            self.part_start += min(map(len, lines))

    def _side_by_side(self, paths: Part, lines: Sequence[array[int]]) -> Iterator[Row]:
        paired = replace(self.request, paired=True)
        files = [
            _noting_lines(path, replace(paired, sides=(TARGET if n else SOURCE,)), lines[n])
            for n, path in enumerate(paths)
        ]
        for row in zip_longest(*files, fillvalue=()):
            if all(row):
                yield sum(row, ())
            elif any(map(split, sum(row, ()))):  # blank lines at the end shift nothing
                counts = [len(lines[n]) + sum(1 for _ in file) for n, file in enumerate(files)]
                told = ", ".join(f"{p} has {n} lines" for p, n in zip(paths, counts, strict=True))
                raise UnequalLengths(f"{told}; parallel files need one line each per sentence.")


def _noting_lines(path: Path, request: Request, lines: array[int]) -> Iterator[Row]:
    for line, texts in read_file(path, request):
        lines.append(line)
        yield texts


def _term_rows(path: Path, request: Request, lines: array[int]) -> Iterator[Row]:
    for line, (term, *texts) in read_file(path, replace(request, terms=True, references=True)):
        for translation in filter(str.strip, texts):
            lines.append(line)
            yield term, translation


def find_split(
    folder: Path | None,
    name: str,
    source_code: str,
    target_code: str,
    source: Path | None = None,
    targets: Sequence[Path] = (),
) -> Part:
    """The files of the split `name` in the two languages, or none if it is absent.

    The `folder` supplies whichever of `source` and `targets` is not given.
    """
    files = _by_ending(folder, name) if folder and not (source and targets) else {}
    formats = "|".join(READERS)
    # Plain files come first, since another format beside them is probably where they came from.
    for extension in "", rf"\.(?:{formats})":
        sources = _matching(files, re.escape(source_code) + extension)
        if len(sources) > 1:
            raise _both_there(sources, f"data.{name}.src")
        source = source or next(iter(sources), None)
        targets = targets or _matching(files, rf"{re.escape(target_code)}(\.\d+)?{extension}")
        if not (source or targets) and "tsv" in files:
            break
    if source and targets:
        return [source, *targets]
    if source or targets:
        side, code = ("tgt", target_code) if source else ("src", source_code)
        raise InputError(
            f"{source or targets[0]} has no other side; add {name}.{code} to the corpus' folder, "
            f"or check data.{side} and data.{name}.{side}."
        )
    choices = (_matching(files, endings) for endings in ("tsv", formats, "|".join(_UNREADABLE)))
    if len(found := next(filter(None, choices), [])) > 1:
        raise _both_there(found, f"data.{name}.file")
    return found


def find_lattices(folder: Path, name: str) -> Path | None:
    """The file with the lattices of the split `name`, if the `folder` has one."""
    return next(iter(_matching(_by_ending(folder, name), "plf")), None)


def _by_ending(folder: Path, name: str) -> dict[str, list[Path]]:
    if folder.is_file():
        raise InputError(
            f"{folder}: data.dir must be a folder; unpack an archive, or give a file with both "
            f"sides as data.{name}.file."
        )
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; check data.dir.")
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.glob(f"{name}.*")):
        found.setdefault(uncompressed_name(path).removeprefix(f"{name}."), []).append(path)
    return found


def _matching(files: dict[str, list[Path]], pattern: str) -> list[Path]:
    """In numeric order, so that reference 10 follows reference 9."""
    endings = sorted((e for e in files if re.fullmatch(pattern, e)), key=lambda e: (len(e), e))
    for first, *copies in (files[ending] for ending in endings):
        if copies:
            raise InputError(f"{first} and {copies[0].name} are both there; remove one.")
    return [files[ending][0] for ending in endings]


def _both_there(paths: Sequence[Path], setting: str) -> InputError:
    return InputError(f"{paths[0]} and {paths[1].name} are both there; choose with {setting}.")
