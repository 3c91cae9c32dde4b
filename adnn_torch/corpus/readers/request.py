"""What a reader is asked for, and how that picks among the texts of a row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.corpus.readers.labels import (
    SOURCE,
    TARGET,
    is_language,
    matching,
    parsed,
    script_of,
)
from adnn_torch.text.lines import normalise

BOTH = (SOURCE, TARGET)

# Each row's line in its file, and its texts as they are written: the source, then translations.
Rows = Iterator[tuple[int, tuple[str, ...]]]
# Entries that each name their own languages: a line, those labels, and the content for each.
Units = Iterable[tuple[int, tuple[str, ...], Any]]
Places = list[list[int]]  # among a row's labels, for each side that is wanted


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
    paired: bool = False  # another file has the other side
    terms: bool = False  # the file is a glossary
    with_codes: bool = False  # its pairs are to be recalled, so they are read as an input is
    _said: set[str] = field(default_factory=set, repr=False)

    @property
    def chosen(self) -> list[str]:
        """The `columns` that are for this file's sides."""
        return [c for n, c in enumerate(self.columns) if min(n, TARGET) in self.sides]

    @property
    def to_translate(self) -> bool:
        """Whether the file is a decoder's input, of which no placeholder may be lost."""
        return self.sides == (SOURCE,) and not self.paired

    @property
    def keeps_codes(self) -> bool:
        """Whether the inline codes of XLIFF and TMX become tokens."""
        return self.to_translate or self.with_codes

    def candidates(self, labels: Sequence[str]) -> Places | None:
        """For each wanted side, all of a row's `labels` that name it. None if one has none."""
        if self.columns:
            found = [_place_of(column, labels) for column in self.columns]
            by_side: list[Any] = [found[:1], found[1:]]
        else:
            by_side = matching(labels, self.languages)
        wanted = [by_side[side] for side in self.sides]
        return wanted if all(places and None not in places for places in wanted) else None

    def places(self, labels: Sequence[str], where: str) -> list[int] | None:
        """The places of the wanted texts among a header's `labels`, or None if any is missing.

        A header that leaves a choice is refused, in an error that begins with `where`.
        """
        if (found := self.candidates(labels)) is None:
            return None
        for side, places in zip(self.sides, found, strict=True):
            names = [labels[place] for place in places]
            kinds = names if side == SOURCE and not self.terms else {parsed(n).stem for n in names}
            if len(kinds) > 1 and not self.columns:
                raise InputError(
                    f"{where}: {' or '.join(names)} could be {self.languages[side]}; {self.remedy}."
                )
        places = [place for places in found for place in places]
        return places if self.references or self.columns else places[: len(self.sides)]

    def direction(self, declared: Sequence[str]) -> Places | None:
        """Which of an original and its translation is each wanted side, or None if they are not.

        `declared` has their two languages, each "" if the file does not say.
        """
        if self.columns:
            return self.candidates(declared) or self.candidates(("source", "target"))
        found = matching(declared, self.languages)

        def fits(place: int, side: int) -> bool:
            is_open = not (declared[place] and is_language(self.languages[side]))
            return place in found[side] or (is_open and place not in found[1 - side])

        for order in BOTH, BOTH[::-1]:
            if all(fits(order[side], side) for side in BOTH):
                return [[order[side]] for side in self.sides]
        return self.candidates(declared)  # one side alone needs only its own language

    def by_role(self, labels: Sequence[str], where: str) -> list[int] | None:
        """The places of an original and its translations, whatever their languages."""
        return replace(self, languages=("src", "tgt"), sides=BOTH).places(labels, where)

    def select(
        self,
        choose: Callable[[Sequence[str]], Places | None],
        units: Units,
        again: Callable[[], Units],
        path: Path,
    ) -> Iterator[tuple[int, Places | None, Any]]:
        """The `units` of the file at `path`, with what `choose` makes of their labels.

        A language is not taken in another script if any unit has it in ours. To see that, the file
        is read `again`. A file of which no unit is wanted is refused.
        """
        all_labels = cache(lambda: sorted({label for _, labels, _ in again() for label in labels}))

        def is_misfit(label: str, side: int) -> bool:
            ours = script_of(self.languages[side])
            if self.columns or not ours or script_of(label) in (ours, None):
                return False
            nearest = matching(all_labels(), self.languages)[side]
            return any(script_of(all_labels()[place]) == ours for place in nearest)

        choices: dict[tuple[str, ...], Places | None] = {}
        for line, labels, content in units:
            if labels not in choices:
                choices[labels] = choose(labels)
                by_side = zip(self.sides, choices[labels] or (), strict=False)
                if any(is_misfit(labels[places[0]], side) for side, places in by_side):
                    choices[labels] = None
            yield line, choices[labels], content
        if choices and not any(choices.values()):
            raise self.missing(sorted({label for labels in choices for label in labels}), str(path))

    def directed(self, units: Units, again: Callable[[], Units], path: Path) -> Rows:
        """The rows of `units` that hold an original and its translations, either way round."""

        def rows() -> Rows:
            for line, places, texts in self.select(self.direction, units, again, path):
                if places is None:
                    yield line, ("",) * len(self.sides)
                    continue
                pair = texts[0], texts[1] or next(filter(None, texts[2:]), "")
                row = [pair[place] for place, *_ in places]
                if self.references and self.sides[-1] == places[-1][0] == TARGET:
                    row[-1:] = texts[1:]
                yield line, tuple(row)

        return self.translated(rows(), path)

    def translated(self, rows: Rows, path: Path) -> Rows:
        """The `rows` of the file at `path`, without those that lack a side if both are wanted."""
        first, count, has_text = 0, 0, False
        for line, texts in rows:
            if texts[0].strip() and (self.sides != BOTH or any(map(str.strip, texts[1:]))):
                has_text = True
            else:
                first, count = first or line, count + 1
                if self.sides == BOTH:
                    continue
            yield line, texts
        if count and self.sides == BOTH:
            self.warn(f"{path}:{first}: no finished translation; skipped {count} such entries.")
        elif count and self.to_translate and not has_text:
            raise InputError(
                f"{path}: it has no text in {self.languages[SOURCE]}; check the model's direction."
            )

    @property
    def remedy(self) -> str:
        """What to tell a user whose file leaves the choice of columns open."""
        if self.terms or self.with_codes:
            return "save it as a table, under a header that calls two columns source and target"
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


def _place_of(column: str, labels: Sequence[str]) -> int | None:
    if column.isdecimal():
        return int(column) - 1 if int(column) <= len(labels) else None
    names = [normalise(label).strip().casefold() for label in labels]
    name = normalise(column).strip().casefold()
    return names.index(name) if name in names else None
