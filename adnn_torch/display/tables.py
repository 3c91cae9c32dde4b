"""A table of named rows and aligned numbers, as text, Markdown or LaTeX."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tabulate import tabulate

from adnn_torch.display import latex

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w)")
_PADDING = "\ue000"  # stands for a space, which tabulate would strip


class Cell(NamedTuple):
    """A column's numbers end in line, and what comes `after` them, such as a spread, follows."""

    number: str = ""
    after: str = ""


@dataclass(frozen=True)
class Table:
    """`columns` have a title, perhaps of two lines, and a cell for each of the rows' `names`."""

    names: Sequence[str]
    columns: Sequence[tuple[str, Sequence[Cell]]]
    notes: Sequence[str]
    signatures: Sequence[str]

    def text(self) -> str:
        """The rows alone."""

        def aligned(cells: Sequence[Cell]) -> list[str]:
            width = max(len(cell.after) for cell in cells)
            return [cell.number + cell.after.ljust(width, _PADDING) for cell in cells]

        columns = [("system", self.names), *((t, aligned(cells)) for t, cells in self.columns)]
        lines = _tabulated(columns, "simple").replace(_PADDING, " ").split("\n")
        return "\n".join(line.rstrip() for line in lines)

    def markdown(self) -> str:
        """The rows alone."""
        columns = [("system", self.names)]
        columns += ((t.replace("\n", " "), list(map("".join, cells))) for t, cells in self.columns)
        return _tabulated([(markdown(t), list(map(markdown, c))) for t, c in columns], "pipe")

    def latex(self) -> str:
        """One box with the rows, notes and signatures, which needs no package."""

        def aligned(cells: Sequence[Cell]) -> list[str]:
            longest = max((cell.after for cell in cells), key=len)
            return [latex.number(*cell, room=longest) for cell in cells]

        columns = [["system", *map(latex.escaped, self.names)]]
        columns += ([latex.stacked(title), *aligned(cells)] for title, cells in self.columns)
        below = [*map(latex.escaped, self.notes), *map(latex.breakable, self.signatures)]
        return latex.table("l" + "r" * len(self.columns), list(zip(*columns, strict=True)), below)


def markdown(text: str) -> str:
    """`text`, escaped so that it shows as it is."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)


def _tabulated(columns: Sequence[tuple[str, Sequence[str]]], style: str) -> str:
    titles, cells = zip(*columns, strict=True)
    sides = ["left", *["right"] * (len(columns) - 1)]
    rows = list(zip(*cells, strict=True))
    return tabulate(rows, titles, style, disable_numparse=True, colalign=sides)
