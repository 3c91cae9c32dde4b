"""The user's word vectors: word2vec text or binary, or GloVe."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.text.lines import MAX_LINE_BYTES, normalise, open_bytes, read_lines, split
from adnn_torch.text.vocabulary import UNKNOWN, Vocabulary

_HEADER = re.compile(rb"([0-9]+) ([0-9]{1,6}) ?\n")
_NOT_IN_TEXT = re.compile(rb"[^-+.,0-9a-zA-Z\s]")


def read_vectors(path: Path, vocabulary: Vocabulary) -> np.ndarray:
    """[ids, dimension]. Absent words get the mean vector.

    Of a word's spellings the one in NFC counts, and of duplicates the first.
    """
    composed: dict[int, np.ndarray] = {}
    others: dict[int, np.ndarray] = {}
    for word, vector in _read_binary(path) if _is_binary(path) else _read_text(path):
        ours = normalise(word)
        (composed if ours == word else others).setdefault(vocabulary.id(ours), vector)
    found = others | composed
    found.pop(UNKNOWN, None)
    if not found:
        raise InputError(
            f"{path}: it has none of the corpus' words; check its language and casing."
        )
    log.info(f"{path}: vectors for {len(found)} of {len(vocabulary.own_words)} words")
    known = np.stack([found[symbol] for symbol in sorted(found)])
    matrix = np.tile(known.mean(0), (len(vocabulary), 1))
    matrix[sorted(found)] = known
    return matrix


def _is_binary(path: Path) -> bool:
    """Both word2vec formats open alike, and differ in what follows the first word."""
    with open_bytes(path) as stream:
        header = _HEADER.fullmatch(stream.readline(100))
        if not header:
            return False
        first_vector = b"".join(stream.read(1 << 16).split(None, 1)[1:])[: 4 * int(header[2])]
    first_line = first_vector.split(b"\n")[0]
    too_few_numbers = b"\n" in first_vector and len(first_line.split()) < int(header[2])
    return bool(_NOT_IN_TEXT.search(first_vector if too_few_numbers else first_line))


def _read_binary(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    with open_bytes(path) as stream:
        count, dimension = map(int, stream.readline().split())
        for number in range(1, count + 1):
            word = bytearray()
            while (byte := stream.read(1)) not in (b" ", b""):
                word += byte
                if len(word) > MAX_LINE_BYTES:
                    raise InputError(f"{path}: word {number} never ends; copy the file again.")
            data = stream.read(4 * dimension)
            if len(data) < 4 * dimension or not np.isfinite(np.frombuffer(data, "<f4")).all():
                raise InputError(
                    f"{path}: vector {number} of {count} is cut short or not finite; "
                    "copy the file again."
                )
            # word2vec cuts long words in the middle of a character; those match nothing.
            yield word.strip().decode(errors="replace"), np.frombuffer(data, "<f4")


def _read_text(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    promised, dimension, count = None, None, 0
    for number, line in enumerate(read_lines(path, verbatim=True), 1):
        if not (fields := split(line)):
            continue
        if line[0] in " \t" and len(fields) == dimension:
            fields.insert(0, "\ufeff")  # a word in web text, which the reader took for a mark
        if dimension is None:
            if len(fields) == 2 and all(field.isdecimal() for field in fields):
                promised, dimension = map(int, fields)
                continue
            dimension = len(fields) - 1
        try:
            with np.errstate(over="ignore"):
                vector = np.array(fields[1:], np.float32)
        except ValueError:
            vector = np.empty(0, np.float32)
        if not dimension or len(vector) != dimension or not np.isfinite(vector).all():
            raise InputError(
                f"{path}:{number}: expected a word and {dimension or 'some'} finite numbers; "
                "mend or remove the line."
            )
        count += 1
        yield fields[0], vector
    if promised not in (None, count):
        raise InputError(
            f"{path}:1: the header promises {promised} vectors and there are {count}; "
            "copy the file again, or mend the header."
        )
