"""What the recipes share that start from translated documents: cleaning, and cutting into splits.

A recipe's output is pinned by hash, so nothing here may depend on a library's version.
"""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from adnn_torch.base.files import write_lines

Pair = tuple[str, str]

_MAX_WORDS, _MAX_RATIO = 40, 4
# A clitic; a word, number or dotted name; a run of dashes or dots; or any other character.
_TOKEN = re.compile(r"(?<=\w)'(?:s|t|d|m|ll|re|ve)\b|\w+(?:[-.]\w+|(?<=\d),\d{3}\b)*|-+|\.+|\S")


def latin_words(text: str) -> list[str]:
    return _TOKEN.findall(text)


def tokenized(pairs: Iterable[Pair], segment: Callable[[str], Iterable[str]]) -> list[Pair]:
    """NFKC and lower case, without pairs whose lengths are too great or too far apart.

    `segment` divides the source side into words. The target side is English.
    """
    kept = []
    for pair in pairs:
        source, target = (unicodedata.normalize("NFKC", side).lower() for side in pair)
        sides = " ".join(segment(source)).split(), latin_words(target)
        shorter, longer = sorted(map(len, sides))
        if shorter and longer <= min(_MAX_WORDS, _MAX_RATIO * shorter):
            kept.append((" ".join(sides[0]), " ".join(sides[1])))
    return kept


def write_splits(
    documents: Mapping[str, list[Pair]], sizes: Mapping[str, int], languages: Pair, output: Path
) -> None:
    """Fill the held-out splits in `sizes` with whole documents, and leave the rest to `train`.

    Documents are drawn in the order of their names' hashes. No source sentence is written twice.
    """
    remaining: dict[str, list[Pair]] = {}
    seen = set()
    for name in sorted(documents):
        remaining[name] = unseen = []
        for source, target in documents[name]:
            if source not in seen:
                seen.add(source)
                unseen.append((source, target))
    drawn = iter(sorted(remaining, key=lambda name: hashlib.sha256(name.encode()).digest()))
    splits: dict[str, list[Pair]] = {split: [] for split in sizes}
    for split, size in sizes.items():
        while len(splits[split]) < size and (document := next(drawn, None)):
            splits[split] += remaining.pop(document)
        del splits[split][size:]
    splits["train"] = [pair for pairs in remaining.values() for pair in pairs]
    for split, pairs in splits.items():
        for side, language in enumerate(languages):
            write_lines(output / f"{split}.{language}", (pair[side] for pair in pairs))
