"""Reading a word alignment from the user's file.

An alignment is a `Ragged` with a row per sentence pair, whose values are (source, target) links.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.base.ragged import Ragged, offsets_of
from adnn_torch.corpus.bitext import Bitext
from adnn_torch.text.lines import read_lines, split

_LINK = re.compile(r"([0-9]{1,6})-([0-9]{1,6})")


def _from_links(pairs: Iterable[list[int]]) -> Ragged:
    """From a list per sentence pair, of source and target positions in turn."""
    positions, lengths = array("i"), array("q")
    for pair in pairs:
        positions.extend(pair)
        lengths.append(len(pair) // 2)
    return Ragged(np.asarray(positions).reshape(-1, 2), offsets_of(lengths))


def read_alignment(path: Path, bitext: Bitext, cut: bool = False) -> Ragged:
    """Lines like `0-0 1-2`, one per line of the bitext; more if the bitext was `cut` short."""
    every_line = _from_links(_parse(path))
    surplus = every_line.lengths[bitext.line_count :]
    if len(every_line) <= bitext.lines[-1] or (surplus.any() and not cut):
        raise InputError(
            f"{path} has {len(every_line)} lines and the training text has {bitext.line_count}; "
            "give one line per sentence pair, empty where it has no links."
        )
    links = every_line.take(bitext.lines)
    lengths = np.stack([bitext.source.sentences.lengths, bitext.target.sentences.lengths], 1)
    limits = lengths[links.rows]
    outside = np.flatnonzero((links.values >= limits).any(1))
    if len(outside):
        if (links.values[:, ::-1] < limits).all():
            remedy = "all links fit the other way round, so swap them to source-target"
        elif (links.values <= limits).all() and links.values.min() > 0:
            remedy = "the positions seem to count from 1, so subtract 1 from each"
        else:
            remedy = "align the text exactly as it is tokenised here, counting from 0"
        (f, e), (f_words, e_words) = links.values[outside[0]], limits[outside[0]]
        raise InputError(
            f"{path}:{bitext.lines[links.rows[outside[0]]] + 1}: link {f}-{e} is outside a pair "
            f"of {f_words} and {e_words} words; {remedy}."
        )
    return links


def _parse(path: Path) -> Iterator[list[int]]:
    for number, line in enumerate(read_lines(path), 1):
        links = set()
        for token in split(line):
            if not (match := _LINK.fullmatch(token)):
                raise InputError(
                    f"{path}:{number}: {token[:40]!r} is not a link; write source-target "
                    "positions like 0-0 1-2."
                )
            links.add((int(match[1]), int(match[2])))
        yield [position for link in sorted(links) for position in link]
