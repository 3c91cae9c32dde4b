"""The decoding program's input, in batches that keep its memory constant."""

from __future__ import annotations

import io
import os
import stat
import sys
from bisect import insort
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, islice
from typing import Any, NamedTuple, cast

from adnn_torch.base.errors import InputError, located
from adnn_torch.base.files import user_path
from adnn_torch.base.progress import log
from adnn_torch.cli.decode_config import DecodeConfig
from adnn_torch.cli.decode_output import refuse_overwriting
from adnn_torch.corpus import checks
from adnn_torch.corpus.readers import sgml
from adnn_torch.corpus.readers.formats import READERS, extension_of, reader_of
from adnn_torch.corpus.readers.labels import SOURCE
from adnn_torch.corpus.readers.request import Request
from adnn_torch.interop.loading import ForeignTranslator
from adnn_torch.interop.segments import has_bare_segments
from adnn_torch.text.inputs import Input
from adnn_torch.text.lattices.limits import TooLarge
from adnn_torch.text.lattices.plf import parse_plf
from adnn_torch.text.lines import LINE_TOO_LONG, decompressed, normalise, open_bytes, read_blocks
from adnn_torch.text.source import Source
from adnn_torch.translator import BATCH_HYPOTHESES, Translator

_ROWS_PER_BLOCK = 10_000


def check_input(config: DecodeConfig) -> None:
    """Read through the file `config.input`, so that a fault at its end is found at once."""
    if config.input and (path := user_path(config.input)).is_file():
        if extension_of(path) in READERS:
            return  # it may declare its encoding, and its sentences depend on the model's languages
        with open_bytes(path) as stream:
            blocks = read_blocks(stream, str(path), on_long_line=lambda _: None)
            for number, line in enumerate(chain.from_iterable(blocks), 1):
                if config.model and config.input_format == "plf":  # other models allow markup
                    with located(f"{path}:{number}"):
                        parse_plf(line)
    elif config.input and not path.exists():
        raise InputError(f"{path}: no such file; check the path.")


class Batch(NamedTuple):
    """The `inputs` of consecutive lines, and the place of the first line, from 0."""

    first_id: int
    inputs: list[Input]

    @property
    def sources(self) -> list[Source]:
        return [source for line in self.inputs for source in line.sources]


class Lines:
    """The lines of `config.input`, or of standard input, as `translator` reads them.

    A line or a lattice that is too large becomes an empty sentence, and `refused` lists its number.
    """

    def __init__(self, config: DecodeConfig, translator: Translator[Any]) -> None:
        self.config, self.translator = config, translator
        self.name = config.input or "standard input"
        self.refused: list[int] = []
        self._reads_markup = isinstance(translator, ForeignTranslator)
        self._warned = False

    def batches(self, cut_after: int = 0) -> Iterator[Batch]:
        """Whatever lines have arrived, up to about `config.batch_words` at a time.

        One batch ends with the line whose number is `cut_after`.
        """
        most = BATCH_HYPOTHESES // (self.config.nbest or 1)
        batch, words, number = Batch(0, []), 0, 0
        for lines, more_at_hand in self._blocks():
            if not (number or self._reads_markup):
                self._warn_of_formats(lines[:1000])
            last = None if more_at_hand else number + len(lines)
            for line in lines:
                number += 1
                batch.inputs.append(self._read(line, number))
                words += sum(source.size for source in batch.inputs[-1].sources) + 1
                is_full = words >= self.config.batch_words or len(batch.inputs) >= most
                if is_full or number in (last, cut_after):
                    yield self._inspected(batch)
                    batch, words = Batch(number, []), 0
        if batch.inputs:
            yield self._inspected(batch)

    def require_none_refused(self) -> None:
        """Over-long lines are an error, once the others are written."""
        if not self.refused:
            return
        is_split = self.config.paragraphs or self.translator.first_pass.tokenizers.source.raw
        remedy = "split long lines into sentences" + (
            "" if is_split else ", or give paragraphs=true"
        )
        raise InputError(
            f"{self.name}:{self.refused[0]}: this line is too long, and was left empty, as were "
            f"any others like it ({len(self.refused)} in all). The rest were translated; "
            f"{'prune or split long lattices' if self.config.input_format == 'plf' else remedy}."
        )

    def _blocks(self) -> Iterator[tuple[list[str], bool]]:
        """Lines, and whether more can be had without waiting."""
        source, target = self.translator.first_pass.tokenizers
        request = Request((source.language or "src", target.language or "tgt"), (SOURCE,))
        path = user_path(self.config.input) if self.config.input else None
        reader = reader_of(path, request) if path else None
        if path and reader and self._reads_markup and reader is sgml.read:
            reader = None if has_bare_segments(path) else reader
        if path and reader:
            rows = reader(path, request)
            while lines := [normalise(texts[0]) for _, texts in islice(rows, _ROWS_PER_BLOCK)]:
                yield lines, True
            return
        with ExitStack() as stack:
            if path:
                stream = stack.enter_context(open_bytes(path))
            else:
                stdin = cast(io.BufferedReader, sys.stdin.buffer)
                stream = stack.enter_context(decompressed(stdin, self.name))
            is_file = stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
            blocks = read_blocks(stream, self.name, on_long_line=self._refuse)
            yield from ((lines, is_file) for lines in blocks)

    def _warn_of_formats(self, lines: list[str]) -> None:
        """To our own models any token is a word, so the syntax of other formats is translated."""
        if (first := checks.first_markup(lines)) is not None:
            log.warning(f"{self.name}:{first + 1}: {checks.MARKUP}")
        if self.config.input_format == "text":
            checks.warn_of_lattices(lines, self.name)
            checks.warn_of_references(lines, self.name)

    def _refuse(self, number: int, reason: str = LINE_TOO_LONG) -> None:
        log.warning(f"{self.name}:{number}: {reason}")
        insort(self.refused, number)

    def _read(self, line: str, number: int) -> Input:
        config, translator = self.config, self.translator
        try:
            if config.export:
                return Input([translator.read_words(line)])
            if config.writes_lists:
                return Input([translator.read_sentence(line, config.input_format)])
            return translator.read(line, config.input_format, config.paragraphs)
        except TooLarge as error:
            self._refuse(number, str(error))
            return Input([Source([])])
        except InputError as error:
            raise InputError(f"{self.name}:{number}: {error}") from None

    def _inspected(self, batch: Batch) -> Batch:
        if grammars := [path for source in batch.sources for path in source.grammars]:
            refuse_overwriting(self.config, grammars)
            return batch  # the model's own vocabulary says nothing of these sentences
        vocabulary = self.translator.first_pass.source_vocabulary
        sentences = [source.words for source in batch.sources]
        self._warned = (
            self._warned
            or checks.warn_of_unsegmented(sentences, self.name)
            or checks.warn_of_unknown(vocabulary, sentences, self.name)
        )
        return batch
