"""PLF, the lattice format of cdec, Moses and Joshua. It looks like Python, and is never run.

    ((('a', -0.2, 1), ('the', -1.7, 1),), (('cat', 0, 1),),)

A lattice is a tuple of nodes, and a node is a tuple of the arcs that leave it. An arc has a word,
any scores, and the number of nodes that it advances. cdec's scores may be a {'name': value, ...}.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from adnn_torch.base.errors import InputError

MAX_SCORE = 1e9

ArcScores = dict[int | str, float]  # by place from 0, or by name

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NAMED_SCORE = re.compile(rf"\s*({_STRING})\s*:([^,{{}}]*)(?:,|(?=}}))")
_ARC = re.compile(
    rf"\(\s*(?P<word>{_STRING})\s*,"
    rf"(?:\s*{{(?P<named>(?:{_NAMED_SCORE.pattern})*\s*}})\s*,)?"
    r"""(?P<numbers>[^(){}'"]*)\)"""
)
_SIGN = re.compile(r"\s*(.?)")
_ESCAPE = re.compile(r"\\(.)")
_OPENING = re.compile(r"""\s*\(\s*\(\s*\(\s*['"]""")


class PlfArc(NamedTuple):
    """An arc as it is written, from the node `begin` to the node `end`."""

    begin: int
    end: int
    word: str
    scores: ArcScores


def looks_like_plf(line: str) -> bool:
    """Whether the line opens as a lattice does."""
    return bool(_OPENING.match(line))


def parse_plf(line: str) -> tuple[list[PlfArc], int]:
    """The arcs in the order of their nodes, and the last node. A blank line has no arcs."""
    cursor, arcs, nodes = _Cursor(line), list[PlfArc](), 0
    if cursor.peek():
        for _ in cursor.items("a lattice such as ((('word', -0.5, 1),),)"):
            arcs += [cursor.arc(nodes) for _ in cursor.items("a node, which is a tuple of arcs")]
            nodes += 1
    if cursor.peek():
        raise cursor.error("the end of the line")
    for arc in arcs:
        if arc.end > nodes:
            raise InputError(
                f"the arc {arc.word[:40]!r} leads from node {arc.begin} beyond the last node, "
                f"{nodes}; its last number must be how many nodes it advances."
            )
    return arcs, nodes


class _Cursor:
    """A place in a line, which moves on as the line is read."""

    def __init__(self, line: str) -> None:
        self.line, self.place = line, 0

    def peek(self) -> str:
        """Move to the next character that is not blank, and give it; or "" at the end."""
        sign = _SIGN.match(self.line, self.place)
        assert sign
        self.place = sign.start(1)
        return sign[1]

    def items(self, what: str) -> Iterator[None]:
        """Pass through a tuple, stopping at each item for the caller to read it."""
        if not self._take("("):
            raise self.error(what)
        while not self._take(")"):
            yield
            if not self._take(",") and self.peek() != ")":
                raise self.error("a comma or a closing parenthesis")

    def arc(self, node: int) -> PlfArc:
        """Read an arc that leaves `node`."""
        if not (match := _ARC.match(self.line, self.place)):
            raise self.error("an arc such as ('word', -0.5, 1), with \\' for a quote in its word")
        *values, advance = map(self._number, match["numbers"].rstrip().removesuffix(",").split(","))
        if advance < 1 or not advance.is_integer():
            raise self.error("an arc that ends with the number of nodes it advances, 1 or more")
        scores: ArcScores = dict(enumerate(values))
        for name, value in _NAMED_SCORE.findall(match["named"] or ""):
            scores[_unquoted(name)] = self._number(value)
        self.place = match.end()
        return PlfArc(node, node + int(advance), _unquoted(match["word"]), scores)

    def error(self, expected: str) -> InputError:
        """The error for finding something else here."""
        found = repr(text) if (text := self.line[self.place :][:40]) else "the end of the line"
        return InputError(
            f"at character {self.place + 1}, PLF needs {expected}, but has {found}; mend the line."
        )

    def _take(self, sign: str) -> bool:
        taken = self.peek() == sign
        self.place += taken
        return taken

    def _number(self, text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not abs(value) <= MAX_SCORE:
            raise self.error(f"an arc whose numbers are finite and within ±{MAX_SCORE:,.0f}")
        return value


def _unquoted(string: str) -> str:
    return _ESCAPE.sub(r"\1", string[1:-1]) if "\\" in string else string[1:-1]
