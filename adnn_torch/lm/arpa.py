"""ARPA files: writing ours, and tidying the user's into the strict form that KenLM reads."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from adnn_torch._core import MAX_LM_ORDER, arpa_entries
from adnn_torch.base.errors import InputError
from adnn_torch.base.ragged import offsets_of
from adnn_torch.lm.kneser_ney import Order
from adnn_torch.text.lines import read_lines, split
from adnn_torch.text.vocabulary import Vocabulary

_MARKER = re.compile(r"\\*(<s>|</s>|<unk>|<UNK>)")
_COUNT = re.compile(r"ngram ([0-9]+) ?= ?([0-9]+)")
_BLOCK = 500_000
_ROUNDING = 1e-4  # how far above 0 a tool's arithmetic may leave the log of a probability of 1
_KENLM_FAULTS = {  # what KenLM says of an entry, and what we do
    "The context of every": "this n-gram is listed, and its first {context} words are not; add "
    "those, or prune with a tool that keeps contexts.",
    "not seen in the unigrams": "a word here is not among the 1-grams; add it there.",
    "Avoid pruning": "by this line, too many n-grams are listed without their suffixes; give "
    "the file that KenLM's `build_binary trie` makes of it.",
}


def escape(word: str) -> str:
    """A word that looks like a marker gets a backslash, and so stays an ordinary word."""
    return "\\" + word if word.endswith(">") and _MARKER.fullmatch(word) else word


def arpa_lines(orders: list[Order], vocabulary: Vocabulary) -> Iterator[str]:
    """An estimated model as text, in blocks of lines."""
    words = "", "<s>", "</s>", "<unk>", *map(escape, vocabulary.own_words)
    encoded = [word.encode() for word in words]
    spellings = np.frombuffer(b"".join(encoded), np.uint8), offsets_of(list(map(len, encoded)))
    yield "\\data\\"
    yield from (f"ngram {n}={len(order.word)}" for n, order in enumerate(orders, 1))
    for n, order in enumerate(orders, 1):
        yield f"\n\\{n}-grams:"
        for start in range(0, len(order.word), _BLOCK):
            block = rows = np.arange(start, min(start + _BLOCK, len(order.word)))
            ngrams = np.empty((len(block), n), np.int32)
            for place in reversed(range(n)):
                ngrams[:, place], rows = orders[place].word[rows], orders[place].context[rows]
            probabilities = np.minimum(np.log10(order.probability[block]), 0)
            backoffs = np.log10(order.backoff[block]) if n < len(orders) else np.empty(0)
            yield arpa_entries(probabilities, ngrams, backoffs, *spellings).decode()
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
    """Refuse an order that KenLM, as it was built, cannot load."""
    if order < 2:
        raise InputError(
            f"{where}: order {order} is too low, as KenLM needs 2-grams; use an order of 2 to "
            f"{MAX_LM_ORDER}."
        )
    if order > MAX_LM_ORDER:
        raise InputError(
            f"{where}: order {order} is outside 2 to {MAX_LM_ORDER}; use such a model or, for a "
            f"higher order, reinstall with pip's option -Ccmake.define.KENLM_MAX_ORDER={order}."
        )


def tidy_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The file's lines with tabs where KenLM wants them, checked, and each after its number.

    Words keep their spelling, since two that differ only in it have entries of their own.
    """
    lines = enumerate(map(split, read_lines(path, verbatim=True)), 1)
    rows = ((number, fields) for number, fields in lines if fields)
    yield (header := _skip_preamble(rows, path)), "\\data\\"
    counts: list[int] = []
    n = left = 0  # the current section, and how many of its n-grams are yet to come
    for number, fields in rows:
        if left and (entry := _entry(fields, n, len(counts))):
            left -= 1
            yield number, entry
            continue
        if left:
            raise InputError(f"{path}:{number}: {_fault(fields, n, left)}")
        line = " ".join(fields)
        heading = f"\\{n + 1}-grams:" if n < len(counts) else "\\end\\"
        if n == 0 and (match := _COUNT.fullmatch(line)) and int(match[1]) == len(counts) + 1:
            counts.append(int(match[2]))
            yield (header := number), f"ngram {match[1]}={match[2]}"
        elif line != heading:
            raise InputError(f"{path}:{number}: expected {heading}; mend the line or the header.")
        else:
            require_order(len(counts), f"{path}:{header}" if len(counts) < 2 else str(path))
            yield number, f"\n{heading}"
            if n == len(counts):
                return
            n, left = n + 1, counts[n]
    raise InputError(f"{path}: it stops before \\end\\, so it is cut short; copy the file again.")


def _skip_preamble(rows: Iterator[tuple[int, list[str]]], path: Path) -> int:
    for number, fields in rows:
        if fields == ["\\data\\"]:
            return number
        if fields[0] in ("iARPA", "qARPA"):
            raise InputError(
                f"{path}:{number}: it is IRSTLM's {fields[0]}, whose numbers are not ARPA's; "
                "convert it with `compile-lm --text=yes`."
            )
    raise InputError(f"{path}: no \\data\\ line; give an ARPA or KenLM binary file.")


def _entry(fields: list[str], n: int, order: int) -> str | None:
    backoff = fields[n + 1 :]
    try:
        value = float(fields[0])
        sound = value <= _ROUNDING and all(math.isfinite(float(text)) for text in backoff)
    except ValueError:
        return None
    if not sound or len(fields) <= n or len(backoff) > 1:
        return None
    # Some tools write an impossible word as -inf, which no sum of scores would survive.
    probability = "-99" if value == -math.inf else "0" if value > 0 else fields[0]
    return "\t".join([probability, " ".join(fields[1 : n + 1]), *(backoff if n < order else [])])


def _fault(fields: list[str], n: int, left: int) -> str:
    with suppress(ValueError):
        if float(fields[0]) > _ROUNDING:
            return f"{fields[0]} is positive, which no log probability is; mend the line."
    expected = f"{left} more {n}-grams, each after its log probability"
    return f"expected {expected}; mend the line or the header."


def kenlm_refusal(path: Path, complaint: str) -> InputError:
    """KenLM's `complaint` about the `tidy_lines` of `path`, in terms of the user's own file."""
    if marker := re.search(r"is missing (</?s>)", complaint):
        return InputError(f"{path}: {marker[1]} is not among its 1-grams; add it there.")
    complaint, _, offset = complaint.rpartition(" Byte: ")
    read = 0
    for number, line in tidy_lines(path):  # noqa: B007
        if (read := read + len(line.encode()) + 1) >= int(offset):
            break
    known = (ours for theirs, ours in _KENLM_FAULTS.items() if theirs in complaint)
    if ours := next(known, None):
        return InputError(f"{path}:{number}: {ours.format(context=line.count(' '))}")
    return InputError(f"{path}:{number}: KenLM cannot read this line; check its numbers.")
