"""What a reader is asked for, and how that picks among the texts of a row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.corpus.readers.labels import SOURCE, TARGET, is_language, matching, stem
from adnn_torch.text.lines import normalise

BOTH = (SOURCE, TARGET)

# Each row's line in its file, and its texts as they are written: the source, then translations.
Rows = Iterator[tuple[int, tuple[str, ...]]]


@dataclass(frozen=True, eq=False)
class Request:
    """The part of a file that is wanted.

    `languages` has the codes of the source and the target, and `sides` says which of them this
    file is to give. `columns` is the user's choice of the source and then the translations, each
    a name or a number from 1, and `setting` is where that is made, if anywhere. Without
    `references`, only one translation is of use.
    """

    languages: tuple[str, str] = ("src", "tgt")
    sides: tuple[int, ...] = BOTH
    columns: Sequence[str] = ()
    setting: str | None = None
    references: bool = True
    _said: set[str] = field(default_factory=set, repr=False)

    @property
    def chosen(self) -> list[str]:
        """Those of `columns` that are for this file's sides."""
        return [c for n, c in enumerate(self.columns) if min(n, TARGET) in self.sides]

    def places(self, labels: Sequence[str], where: str) -> list[int] | None:
        """The places of the wanted texts among a row's `labels`, or None if any is missing.

        Errors begin with `where`.
        """
        if self.columns:
            found = [_place_of(column, labels) for column in self.chosen]
            return None if None in found else [place for place in found if place is not None]
        by_side = matching(labels, self.languages)
        if not all(by_side[side] for side in self.sides):
            return None
        for side in self.sides:
            names = [labels[place] for place in by_side[side]]
            if len(names if side == SOURCE else set(map(stem, names))) > 1:
                raise InputError(
                    f"{where}: {' or '.join(names)} could be {self.languages[side]}; {self.remedy}."
                )
        places = [place for side in self.sides for place in by_side[side]]
        return places if self.references else places[: len(self.sides)]

    def direction(self, declared: tuple[str, str], where: str) -> list[int] | None:
        """The places of the wanted texts in an original and its translation, either way round.

        `declared` has their languages, each "" if the file does not say. If those are not ours,
        the result is None. Errors begin with `where`.
        """
        if self.columns:
            return self.places(declared, where) or self.places(("source", "target"), where)
        if not all(map(is_language, self.languages)):
            return list(self.sides)
        found = matching(declared, self.languages)
        for order in BOTH, BOTH[::-1]:
            if all(not declared[order[side]] or order[side] in found[side] for side in BOTH):
                return [order[side] for side in self.sides]
        return None

    @property
    def remedy(self) -> str:
        """What to tell a user whose file leaves the choice of columns open."""
        if self.setting is None:
            return "put the sentences in a plain file of their own"
        return f"choose the source and target with {self.setting}=[A,B], by name or number from 1"

    def missing(self, labels: Sequence[str], where: str) -> InputError:
        """The error for a file, or the line `where`, that has only these `labels`."""
        wanted = " and ".join(self.chosen or [self.languages[side] for side in self.sides])
        found = ", ".join(label[:30] for label in labels[:12] if label) or "none"
        check = "check data.src and data.tgt, or " if self.setting and not self.columns else ""
        return InputError(f"{where}: {wanted} wanted, but it has {found}; {check}{self.remedy}.")

    def warn(self, message: str) -> None:
        """Log `message` once, however often the file is read."""
        if message not in self._said:
            self._said.add(message)
            log.warning(message)

    def translated(self, rows: Rows, path: Path) -> Rows:
        """The `rows` of the file at `path`, without those that lack a side if both are wanted."""
        first, count = 0, 0
        for line, texts in rows:
            if self.sides != BOTH or (texts[0].strip() and any(map(str.strip, texts[1:]))):
                yield line, texts
            else:
                first, count = first or line, count + 1
        if count:
            self.warn(f"{path}:{first}: no finished translation; skipped {count} such entries.")


def _place_of(column: str, labels: Sequence[str]) -> int | None:
    if column.isdecimal():
        return int(column) - 1 if int(column) <= len(labels) else None
    names = [normalise(label).strip().casefold() for label in labels]
    name = normalise(column).strip().casefold()
    return names.index(name) if name in names else None
