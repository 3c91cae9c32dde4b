"""Checks of a split's rows as they stand in its files, before any tokenising."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from itertools import product

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.corpus.checks import MARKUP, first_markup
from adnn_torch.corpus.drift import Drift, find_drift
from adnn_torch.corpus.split_files import Row, SplitFiles, UnequalLengths

_SAMPLE = 1000  # rows of each part that are searched for markup
_MOST_COPIED = 0.1  # of the source's characters: names and numbers are the same in any corpus
_MOST_SHIFTED = 0.01  # of the rows: a large corpus has such stretches, and is none the worse


def checked_rows(files: SplitFiles, limit: int | None, accepting: str | None) -> Iterator[Row]:
    """The first `limit` rows of `files`, or all. What seems wrong is warned of after the last.

    Shifted lines are an error if there is an `accepting` setting for the message to name.
    """
    lengths: list[array[int]] = [array("i"), array("i")]  # of the source and each translation
    copies, samples = array("q"), dict[int, list[Row]]()
    try:
        for number, row in enumerate(files.rows(limit)):
            while len(lengths) < len(row):
                lengths.append(array("i", [0]) * number)
            for column, found in enumerate(lengths):
                found.append(len(row[column]) if column < len(row) else 0)
            if row[0] == row[1] and row[0]:
                copies.append(number)
            if number - files.part_start < _SAMPLE:
                samples.setdefault(files.part_start, []).append(row)
            yield row
    except UnequalLengths as error:
        if drift := find_drift(*map(np.asarray, lengths[:2])):
            raise InputError(f"{error} {_drift_message(files, drift, 1)}.") from None
        raise

    for (start, rows), side in product(samples.items(), (0, 1)):
        if (first := first_markup([row[side] for row in rows])) is not None:
            log.warning(f"{files.place(start + first, side)}: {MARKUP}")
    source, *targets = map(np.asarray, lengths)
    if provenance := files.provenance_of(np.arange(len(source))):
        source = source * ~provenance.is_entry  # words' lengths are unrelated, and names are copied
    if source[np.asarray(copies)].sum() > _MOST_COPIED * source.sum():
        log.warning(
            f"{files.place(copies[0], 1)}: the same text is on both sides, in {len(copies)} of "
            f"{len(source)} pairs; check the files and columns, or remove untranslated pairs."
        )
    for column, target in enumerate(targets, 1):
        if drift := find_drift(source, target):
            message = _drift_message(files, drift, column)
            if accepting and drift.shift and drift.stop - drift.start > _MOST_SHIFTED * len(source):
                raise InputError(
                    f"{message}, or accept the files as they are with {accepting}=true."
                )
            log.warning(f"{message}.")


def _drift_message(files: SplitFiles, drift: Drift, column: int) -> str:
    found = "their lengths are unrelated"
    if drift.shift:
        direction = "below" if drift.shift > 0 else "above"
        found = f"each translation stands {abs(drift.shift)} {direction} its source"
    return (
        f"{files.place(drift.start, column)}: from about here, {drift.stop - drift.start} pairs "
        f"seem to be out of step: {found}; look for a lost or added line near "
        f"{files.place(drift.start)}"
    )
