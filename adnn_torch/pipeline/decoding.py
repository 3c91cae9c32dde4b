"""The decoding program: lines in, translations or k-best lists out, in constant memory."""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from adnn_torch._core import MAX_SENTENCE_LENGTH
from adnn_torch.data import corpus
from adnn_torch.data.text import decompressed, open_bytes, read_blocks, read_lines
from adnn_torch.decoding.pages import derivations_page, differences_page
from adnn_torch.decoding.search import MAX_K, MAX_POP_LIMIT
from adnn_torch.decoding.translator import Translator
from adnn_torch.errors import InputError, require_choice, require_range
from adnn_torch.formats.export import export
from adnn_torch.formats.kbest import kbest_lines
from adnn_torch.formats.loading import load_foreign
from adnn_torch.formats.report import Report
from adnn_torch.pipeline.cluster import Cluster
from adnn_torch.pipeline.model_folder import load_model
from adnn_torch.pipeline.runtime import choose_device, choose_threads, using_threads
from adnn_torch.progress import log
from adnn_torch.storage import atomic

_HYPOTHESES_PER_BATCH = 200_000
_LINES_ON_A_PAGE, _LINES_COMPARED, _DIFFERENCES_SHOWN = 200, 5000, 20


@dataclass
class DecodeConfig:
    model: str | None = None
    grammar: str | None = None
    grammar_format: str | None = None
    lm: str | None = None
    weights: str | None = None
    max_span: int | None = None
    input: str | None = None
    output: str | None = None
    nbest: int | None = None
    nbest_format: str | None = None
    distinct: bool = False
    alignments: bool = False
    trees: bool = False
    html: str | None = None
    versus: str | None = None
    export: str | None = None
    export_format: str = "cdec"
    pop_limit: int | None = None
    batch_words: int = 30_000
    threads: int = 0
    device: str = "auto"
    cluster: str | None = None
    allow: list[str] = field(default_factory=list)

    @property
    def writes_lists(self) -> bool:
        return bool(self.nbest or self.nbest_format or self.alignments or self.trees)


def parse_arguments(arguments: list[str]) -> DecodeConfig:
    """key=value pairs. Values are taken literally, so that any path can be one."""
    typed, known = OmegaConf.structured(DecodeConfig), [f.name for f in fields(DecodeConfig)]
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals or key not in known:
            raise InputError(
                f"{argument} is not a setting; give key=value with one of {', '.join(known)}."
            )
        try:
            literal = None if value == "null" else value.replace("${", r"\${")
            typed[key] = value.strip("[]").replace(",", " ").split() if key == "allow" else literal
        except OmegaConfBaseException as error:
            raise InputError(f"{argument}: {str(error).splitlines()[0]}; see --help.") from None
    config = cast(DecodeConfig, OmegaConf.to_object(typed))
    _check(config)
    return config


def _check(config: DecodeConfig) -> None:
    foreign = config.grammar, config.grammar_format, config.lm, config.weights, config.max_span
    if config.model and any(value is not None for value in foreign):
        raise InputError(
            "a model folder has its own grammar, lm, weights and max_span; give it alone."
        )
    if not config.model and not (config.grammar_format and config.weights):
        raise InputError(
            "give model=FOLDER, or grammar=, grammar_format=, lm= and weights=; see --help."
        )
    if config.versus and not config.html:
        raise InputError("versus= compares two systems on a page; give html=FILE too.")
    if (config.export or config.cluster) and not config.model:
        raise InputError("export= and cluster= work with our own models; give model=FOLDER.")
    require_choice("nbest_format", config.nbest_format or "cdec", "cdec", "moses")
    require_range("nbest", 1 if config.nbest is None else config.nbest, 1, MAX_K)
    require_range(
        "pop_limit", 1 if config.pop_limit is None else config.pop_limit, 1, MAX_POP_LIMIT
    )
    require_range("batch_words", config.batch_words, 1)
    paths = [
        Path(path).expanduser().resolve()
        for path in (config.input, config.output, config.html)
        if path
    ]
    if len(set(paths)) < len(paths):
        raise InputError("input, output and html must be different files; rename one.")


class Batch(NamedTuple):
    first_id: int
    sentences: list[list[str]]


class _Input:
    """Tokenised batches of whatever lines have arrived."""

    def __init__(self, config: DecodeConfig, translator: Translator) -> None:
        self.config, self.translator = config, translator
        self.name = config.input or "standard input"
        self.refused: list[int] = []
        self.first_lines: list[str] = []  # kept for a page
        self._warned = False

    def batches(self) -> Iterator[Batch]:
        most = max(1, _HYPOTHESES_PER_BATCH // (self.config.nbest or 1))
        batch, words = Batch(0, []), 0
        for lines, more_at_hand in self._blocks():
            for number, line in enumerate(lines, 1):
                batch.sentences.append(
                    self._tokenize(line, batch.first_id + len(batch.sentences) + 1)
                )
                words += len(batch.sentences[-1]) + 1
                full = words >= self.config.batch_words or len(batch.sentences) >= most
                if full or (number == len(lines) and not more_at_hand):
                    yield self._inspected(batch)
                    batch, words = Batch(batch.first_id + len(batch.sentences), []), 0
        if batch.sentences:
            yield self._inspected(batch)

    def _blocks(self) -> Iterator[tuple[list[str], bool]]:
        with ExitStack() as stack:
            if self.config.input:
                stream = stack.enter_context(open_bytes(_path(self.config.input)))
            else:
                stdin = cast(io.BufferedReader, sys.stdin.buffer)
                stream = stack.enter_context(decompressed(stdin, self.name))
            is_file = stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
            yield from ((lines, is_file) for lines in read_blocks(stream, self.name))

    def _tokenize(self, line: str, number: int) -> list[str]:
        words = self.translator.tokenizers.source.tokenize(line)
        if len(words) > MAX_SENTENCE_LENGTH:
            log.warning(f"{self.name}:{number}: {corpus.too_long(len(words))}")
            self.refused.append(number)
            line, words = "", []
        if self.config.html and number <= _LINES_COMPARED:
            self.first_lines.append(line)
        return words

    def _inspected(self, batch: Batch) -> Batch:
        vocabulary = self.translator.grammar.source_vocabulary
        self._warned = (
            self._warned
            or corpus.warn_of_unsegmented(batch.sentences, self.name)
            or corpus.warn_of_unknown(vocabulary, batch.sentences, self.name)
        )
        return batch


def run_decoding(config: DecodeConfig) -> None:
    if config.input and (path := _path(config.input)).is_file():
        for _ in read_lines(path):  # a fault in the last line should not wait for the rest
            pass
    elif config.input and not path.exists():
        raise InputError(f"{path}: no such file; check the path.")
    translator, report = _load(config, config.model)
    source = _Input(config, translator)
    with using_threads(translator.threads):
        if config.export:
            sentences = [words for batch in source.batches() for words in batch.sentences]
            export(translator, sentences, config.export_format, _path(config.export))
        else:
            _decode(config, translator, report, source)
    if source.refused:
        raise InputError(
            f"{source.name}:{source.refused[0]}: {len(source.refused)} over-long lines, from this "
            "one on, were left empty, and all others translated; split them into sentences."
        )


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _load(config: DecodeConfig, model: str | None) -> tuple[Translator, Report]:
    device = choose_device(config.device, config.cluster)
    if model:
        translator = load_model(_path(model), device, config.allow)
        report = Report.of(translator.model)
    else:
        assert config.grammar_format and config.weights
        grammar, lm = (_path(path) if path else None for path in (config.grammar, config.lm))
        translator, report = load_foreign(
            config.grammar_format, _path(config.weights), grammar, lm, config.max_span
        )
    translator.pop_limit = config.pop_limit or translator.pop_limit
    translator.threads = choose_threads(config.threads)
    return translator, report


def _decode(config: DecodeConfig, translator: Translator, report: Report, source: _Input) -> None:
    rival = _load(config, config.versus)[0] if config.versus else None
    with (
        _output(config.output) as file,
        Cluster(config.cluster, (config, translator, report)) as cluster,
    ):
        for text in cluster.map(_translate, source.batches()):
            file.write(text)
            file.flush()
    if config.html and rival:
        systems = {f"A, {config.model or config.weights}": translator, f"B, {config.versus}": rival}
        differences_page(systems, source.first_lines, _DIFFERENCES_SHOWN).save(_path(config.html))
    elif config.html:
        derivations_page(translator, source.first_lines[:_LINES_ON_A_PAGE]).save(_path(config.html))


def _translate(state: tuple[DecodeConfig, Translator, Report], batch: Batch) -> bytes:
    config, translator, report = state
    kbest = translator.decode(translator.table(batch.sentences), config.nbest or 1, config.distinct)
    if config.writes_lists:
        ids = range(batch.first_id, batch.first_id + len(batch.sentences))
        dialect = config.nbest_format or ("moses" if config.grammar_format == "moses" else "cdec")
        lines = kbest_lines(
            kbest, translator.model, report, dialect, ids, config.alignments, config.trees
        )
    else:
        lines = map(translator.tokenizers.target.detokenize, kbest.best())
    return "\n".join(chain(lines, [""])).encode()


@contextmanager
def _output(name: str | None) -> Iterator[BinaryIO]:
    if name is None or name in ("-", "/dev/stdout"):
        yield sys.stdout.buffer
    elif name.startswith(("/dev/fd/", "/proc/")) or (
        _path(name).exists() and not _path(name).is_file()
    ):
        with _path(name).open("ab") as file:  # a device or a pipe, which cannot be replaced
            yield file
    else:
        with atomic(_path(name).resolve()) as scratch, scratch.open("wb") as file:
            yield file
