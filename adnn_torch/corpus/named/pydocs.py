"""The Python documentation and its Chinese translation, from PO files, split by page."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from adnn_torch.base.imports import optional_library
from adnn_torch.base.progress import track
from adnn_torch.corpus.named.documents import Pair, latin_words, tokenized, write_splits
from adnn_torch.corpus.named.download import Source

_LEFT_OUT = "whatsnew/changelog.po"  # a list of commits, larger than all the tutorials together

_HAN = re.compile("([\u3400-\u9fff]+)")
# reStructuredText's inline markup, and what a reader sees of it.
_MARKUP = [
    (re.compile(pattern), shown)
    for pattern, shown in (
        (r"``(.+?)``", r"\1"),
        (r"(?::[a-z:+-]+:)?`([^`<]+?)\s*<[^`<>]+>`_{0,2}", r"\1"),
        (r":[a-z:+-]+:`~[^`]*\.([^`.]+)`", r"\1"),
        (r"(?::[a-z:+-]+:)?`[!~.]?([^`]+)`_{0,2}", r"\1"),
        (r"(?<![A-Za-z0-9*\\])(\*{1,2})([^\s*](?:[^*]*[^\s*])?)\1(?![A-Za-z0-9*])", r"\2"),
        (r"\s*\[#\w*\]_", ""),
        (r"\\ |\\(?=[*_])", ""),
        (r"::$", ":"),
    )
]
_ENGLISH_BREAK = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+(?=[A-Z(])|(?<=[.!?])\s{2,}")
_CHINESE_BREAK = re.compile(r"(?<=[。！？])(?![）)”])\s*")

_BEADS = {(1, 1): 0.0, (1, 2): 0.4, (2, 1): 0.4, (1, 3): 0.9, (3, 1): 0.9}  # and what each costs
_MAX_LOG_RATIO = 0.7


def build(source: Source, output: Path) -> None:
    """Write the splits into `output` as SPLIT.zh and SPLIT.en, divided into words."""
    import polib

    jieba = optional_library("jieba", "zh")
    jieba.setLogLevel("WARNING")

    def segment(line: str) -> Iterator[str]:
        """Code and names are divided as on the English side."""
        for run in _HAN.split(line):
            yield from jieba.cut(run) if _HAN.match(run) else latin_words(run)

    pages = {}
    for name, content in track(source.members(".po"), "reading pages"):
        if name != _LEFT_OUT:
            entries = polib.pofile(content.decode()).translated_entries()
            pairs = (pair for entry in entries for pair in _sentences(entry.msgstr, entry.msgid))
            pages[name] = tokenized(pairs, segment)
    write_splits(pages, source.settings.splits, ("zh", "en"), output)


def _sentences(chinese: str, english: str) -> Iterator[Pair]:
    if "\n" not in english:  # only a block of code has line breaks
        sides = (
            [sentence for sentence in boundary.split(_plain(paragraph)) if sentence]
            for boundary, paragraph in ((_CHINESE_BREAK, chinese), (_ENGLISH_BREAK, english))
        )
        yield from (pair for pair in align_sentences(*sides) if _HAN.search(pair[0]))


def _plain(text: str) -> str:
    for pattern, shown in _MARKUP:
        text = pattern.sub(shown, text)
    return text


def align_sentences(chinese: Sequence[str], english: Sequence[str]) -> list[Pair]:
    """Pair up one paragraph's sentences by their lengths (after Gale and Church 1993)."""
    best: dict[tuple[int, int], tuple[float, list[Pair]]] = {(0, 0): (0.0, [])}
    for (i, j), ((m, n), penalty) in product(
        product(range(len(chinese) + 1), range(len(english) + 1)), _BEADS.items()
    ):
        if (i - m, j - n) in best:
            cost, pairs = best[i - m, j - n]
            pair = " ".join(chinese[i - m : i]), " ".join(english[j - n : j])
            # A Chinese character has three bytes, and says about as much as three letters.
            apart = abs(math.log((len(pair[0].encode()) + 10) / (len(pair[1].encode()) + 10)))
            if cost + penalty + apart < best.get((i, j), (math.inf,))[0]:
                best[i, j] = cost + penalty + apart, pairs + [pair] * (apart < _MAX_LOG_RATIO)
    return best.get((len(chinese), len(english)), (0.0, []))[1]
