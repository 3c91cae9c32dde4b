"""ARPA files: writing ours, and tidying the user's into the strict form that KenLM reads."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from adnn_torch._core import MAX_LM_ORDER
from adnn_torch.data.text import read_lines, split
from adnn_torch.data.vocabulary import Vocabulary
from adnn_torch.errors import InputError
from adnn_torch.lm.kneser_ney import Order

_MARKER = re.compile(r"\\*(<s>|</s>|<unk>|<UNK>)")
_COUNT = re.compile(r"ngram ([0-9]+) ?= ?([0-9]+)")
_BLOCK = 100_000


def escape(word: str) -> str:
    """A word that looks like a marker gets a backslash, and so stays an ordinary word."""
    return "\\" + word if word.endswith(">") and _MARKER.fullmatch(word) else word


def arpa_lines(orders: list[Order], vocabulary: Vocabulary) -> Iterator[str]:
    spellings = np.array(["", "<s>", "</s>", "<unk>", *map(escape, vocabulary.words)], object)
    yield "\\data\\"
    yield from (f"ngram {n}={len(order.word)}" for n, order in enumerate(orders, 1))
    for n, order in enumerate(orders, 1):
        yield f"\n\\{n}-grams:"
        layout = "%.7g\t" + " ".join(["%s"] * n) + ("\t%.7g" if n < len(orders) else "")
        for start in range(0, len(order.word), _BLOCK):
            block = rows = np.arange(start, min(start + _BLOCK, len(order.word)))
            words: list[list[str]] = []
            for lower in reversed(orders[:n]):
                words.insert(0, spellings[lower.word[rows]].tolist())
                rows = lower.context[rows]
            columns = [np.minimum(np.log10(order.probability[block]), 0).tolist(), *words]
            if n < len(orders):
                columns.append(np.log10(order.backoff[block]).tolist())
            yield "\n".join([layout % row for row in zip(*columns, strict=True)])
    yield "\n\\end\\"


def respelled_lines(lines: Iterable[str], spell: Callable[[str], str]) -> Iterator[str]:
    """An ARPA file of ours with its words, but not its markers, spelled another way."""

    @cache
    def respell(word: str) -> str:
        if not _MARKER.fullmatch(word):
            return spell(word)
        return spell(word[1:]) if word.startswith("\\") else word

    for line in lines:
        fields = line.split("\t")
        fields[1:2] = (" ".join(map(respell, words.split(" "))) for words in fields[1:2])
        yield "\t".join(fields)


def require_order(order: int, where: str) -> None:
    if not 2 <= order <= MAX_LM_ORDER:
        raise InputError(
            f"{where}: order {order} is outside 2 to {MAX_LM_ORDER}; use such a model or, for a "
            f"higher order, reinstall with pip's option -Ccmake.define.KENLM_MAX_ORDER={order}."
        )


def tidy_lines(path: Path) -> Iterator[str]:
    """The file with tabs where KenLM wants them, checked so that faults have line numbers."""
    rows = ((n, fields) for n, fields in enumerate(map(split, read_lines(path)), 1) if fields)
    if not any(fields == ["\\data\\"] for _, fields in rows):
        raise InputError(f"{path}: no \\data\\ line; give an ARPA or KenLM binary file.")
    yield "\\data\\"
    counts: list[int] = []
    n = left = 0  # the current section, and how many of its n-grams are yet to come
    for number, fields in rows:
        if left and (entry := _entry(fields, n, len(counts))):
            left -= 1
            yield entry
            continue
        line = " ".join(fields)
        heading = f"\\{n + 1}-grams:" if n < len(counts) else "\\end\\"
        if n == 0 and (match := _COUNT.fullmatch(line)) and int(match[1]) == len(counts) + 1:
            counts.append(int(match[2]))
            yield f"ngram {match[1]}={match[2]}"
        elif left or line != heading:
            expected = f"{left} more {n}-grams, each after its log probability" if left else heading
            raise InputError(f"{path}:{number}: expected {expected}; mend the line or the header.")
        else:
            require_order(len(counts), str(path))
            yield f"\n{heading}"
            if n == len(counts):
                return
            n, left = n + 1, counts[n]
    raise InputError(f"{path}: it stops before \\end\\, so it is cut short; copy the file again.")


def _entry(fields: list[str], n: int, order: int) -> str | None:
    backoff = fields[n + 1 :]
    try:
        sound = float(fields[0]) <= 0 and all(math.isfinite(float(value)) for value in backoff)
    except ValueError:
        return None
    if not sound or len(fields) <= n or len(backoff) > 1:
        return None
    # Some tools write an impossible word as -inf, which no sum of scores would survive.
    probability = "-99" if float(fields[0]) == -math.inf else fields[0]
    return "\t".join([probability, " ".join(fields[1 : n + 1]), *(backoff if n < order else [])])
