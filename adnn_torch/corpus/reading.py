"""From a split's files to a training bitext or a held-out set, and monolingual text."""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from adnn_torch.base.errors import InputError, located
from adnn_torch.base.progress import log
from adnn_torch.corpus.bitext import Bitext, HeldOut, Text, TextBuilder
from adnn_torch.corpus.pair_checks import checked_rows
from adnn_torch.corpus.readers.formats import read_file
from adnn_torch.corpus.readers.labels import TARGET
from adnn_torch.corpus.readers.request import Request
from adnn_torch.corpus.split_files import Row, SplitFiles
from adnn_torch.text.lines import normalise, split
from adnn_torch.text.source import read_source
from adnn_torch.text.tokenizer import Tokenizer, Tokenizers


def read_bitext(
    files: SplitFiles,
    tokenizers: Tokenizers,
    max_length: int,
    limit: int | None = None,
    accepting: str | None = None,
) -> Bitext:
    """The first `limit` rows of `files`, or all, in the words that `tokenizers` give.

    Pairs with an empty side, or one of over `max_length` words, are skipped and counted.
    Shifted lines are an error if there is an `accepting` setting for the message to name.
    """
    source, target = TextBuilder(), TextBuilder()
    kept, empty, too_long = array("q"), array("q"), array("q")
    for number, row in enumerate(checked_rows(files, limit, accepting)):
        if len(row) != 2:
            raise InputError(
                f"{files.place(number, 2)}: {len(row) - 1} translations of a training sentence; "
                "give exactly one. Further training files need a list of sources too."
            )
        source_words = tokenizers.source.tokenize(normalise(row[0]))
        target_words = tokenizers.target.tokenize(normalise(row[1]))
        if not (source_words and target_words):
            empty.append(number)
        elif len(source_words) > max_length or len(target_words) > max_length:
            too_long.append(number)
        else:
            kept.append(number)
            source.add(source_words)
            target.add(target_words)
    for rows, fault in (empty, "an empty side"), (too_long, f"over data.max_length={max_length}"):
        if rows:
            log.warning(f"{files.place(rows[0])}: {fault}; skipped {len(rows)} such pairs.")
    if len(kept) < 2:
        raise InputError(
            f"{files}: {len(kept)} usable sentence pairs; give one sentence per line, with "
            f"LF or CRLF line ends and 1 to {max_length} words."
        )
    line_count = len(kept) + len(empty) + len(too_long)
    lines = np.array(kept)
    bitext = Bitext(source.finish(), target.finish(), lines, line_count, files.provenance_of(lines))
    if bitext.provenance:
        _announce_origins(bitext, files)
    return bitext


def _announce_origins(bitext: Bitext, files: SplitFiles) -> None:
    kinds = 2 * bitext.origins + bitext.is_entry
    _, firsts, counts = np.unique(kinds, return_index=True, return_counts=True)
    for row, count, weight in zip(firsts, counts, bitext.weights[firsts], strict=True):
        kind = "entries of a word list" if bitext.is_entry[row] else "pairs"
        place, number = files.place(bitext.lines[row]), bitext.origins[row] + 1
        log.info(f"file {number} has {count} {kind} with the weight {weight:g}, from {place}")
    for origin in np.setdiff1d(np.arange(bitext.origin_count), bitext.origins):
        log.warning(f"training file {origin + 1} gives no pair; check it, and data.train.lines.")


def read_held_out(
    files: SplitFiles,
    tokenizers: Tokenizers,
    limit: int | None = None,
    input_format: str = "text",
    accepting: str | None = None,
) -> HeldOut:
    """The first `limit` rows of `files`, or all, in the words that `tokenizers` give.

    Shifted lines are an error if there is an `accepting` setting for the message to name.
    """
    rows = enumerate(checked_rows(files, limit, accepting))
    return held_out_of(rows, files, tokenizers, input_format)


def held_out_of(
    rows: Iterable[tuple[int, Row]],
    files: SplitFiles,
    tokenizers: Tokenizers,
    input_format: str = "text",
) -> HeldOut:
    """These `rows` of `files`, each with its number, in the words that `tokenizers` give."""
    sources, lines = [], []
    for number, (source, *translations) in rows:
        with located(files.place(number)):
            sources.append(read_source(normalise(source), tokenizers.source, input_format))
        lines.append([" ".join(split(line)) for line in translations])
    if not any(source.words for source in sources):
        raise InputError(f"{files}: there are no sentences in it; check the path.")
    width = max(map(len, lines))  # some sentences may have more references than others
    lines = [row + [""] * (width - len(row)) for row in lines]
    references = [[tokenizers.target.tokenize(normalise(line)) for line in row] for row in lines]
    return HeldOut(sources, references, lines, tokenizers.target.changes_text)


def read_monolingual(path: Path, languages: tuple[str, str], tokenizer: Tokenizer) -> Text:
    """A file's sentences in the second of `languages`, in the words that `tokenizer` gives."""
    builder = TextBuilder()
    for line, (text, *_) in read_file(path, Request(languages, (TARGET,), references=False)):
        if text.strip() == "\\data\\":
            raise InputError(f"{path}:{line}: this is an ARPA file; give it as lm.further.")
        if words := tokenizer.tokenize(normalise(text)):
            builder.add(words)
    if not len((found := builder.finish()).sentences):
        raise InputError(f"{path}: there are no sentences in it; check the path.")
    return found
