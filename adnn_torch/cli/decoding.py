"""The decoding program: lines in, and translations, k-best lists, pages or an export out."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, islice

from adnn_torch.cli.decode_config import DecodeConfig
from adnn_torch.cli.decode_input import Batch, Input, check_input
from adnn_torch.cli.decode_output import open_output, refuse_overwriting
from adnn_torch.decoding.translator import Translator
from adnn_torch.display.pages import derivations_page, differences_page
from adnn_torch.errors import InputError, reporting_memory
from adnn_torch.formats.export import export
from adnn_torch.formats.kbest import kbest_lines
from adnn_torch.formats.loading import load_foreign
from adnn_torch.formats.report import Report
from adnn_torch.formats.translator import ForeignTranslator, decode_segments
from adnn_torch.model.folder import load_model
from adnn_torch.runtime import choose_device, choose_threads, using_threads
from adnn_torch.storage import user_path
from adnn_torch.training.cluster import Cluster

_LINES_ON_A_PAGE, _DIFFERENCES_SHOWN = 200, 20


def run_decoding(config: DecodeConfig) -> None:
    """Translate or export the input. Over-long lines are an error once the others are written."""
    refuse_overwriting(config)
    check_input(config)
    translator = _load(config, config.model)
    if config.beam_size is not None:
        translator.resize_beam(config.beam_size)
    source = Input(config, translator)
    with using_threads(translator.threads):
        if config.export:
            sentences = [words for batch in source.batches() for words in batch.sentences]
            export(translator, sentences, config.export_format, user_path(config.export))
        else:
            _decode(config, translator, source)
    if source.refused:
        remedy = "split them into sentences" + (
            "" if config.paragraphs else ", or give paragraphs=true"
        )
        raise InputError(
            f"{source.name}:{source.refused[0]}: {len(source.refused)} over-long lines, from this "
            "one on, were left empty, and all others translated; "
            f"{'prune or split them' if config.input_format == 'plf' else remedy}."
        )


def _load(config: DecodeConfig, model: str | None) -> Translator:
    device = choose_device(config.device, config.cluster)
    if model:
        translator = load_model(user_path(model), device, config.allow)
    else:
        assert config.grammar_format and config.weights
        named = config.grammar, config.lm, config.config
        grammar, lm, ini = (user_path(path) if path else None for path in named)
        with reporting_memory(f"loading {config.weights}", "filter the grammar to the input"):
            translator = load_foreign(
                config.grammar_format, user_path(config.weights), grammar, lm, config.max_span, ini
            )
        refuse_overwriting(config, translator.files)
    if config.glossary:
        translator.use_glossary(user_path(config.glossary))
    translator.pop_limit = config.pop_limit or translator.pop_limit
    translator.threads = choose_threads(config.threads)
    return translator


def _decode(config: DecodeConfig, translator: Translator, source: Input) -> None:
    rival = _load(config, config.versus) if config.versus else None
    report = Report.of_beam(translator.beam) if translator.beam else Report.of(translator.model)
    if isinstance(translator, ForeignTranslator):
        report = translator.report
    with (
        open_output(config.output) as file,
        Cluster(config.cluster, (config, translator, report)) as cluster,
    ):
        for text in cluster.map(_translate, source.batches()):
            file.write(text)
            file.flush()
    if config.html and rival:
        systems = {f"A, {config.model or config.weights}": translator, f"B, {config.versus}": rival}
        differences_page(systems, source.first_lines, _DIFFERENCES_SHOWN).save(
            user_path(config.html)
        )
    elif config.html:
        derivations_page(
            translator, source.first_lines[:_LINES_ON_A_PAGE], config.input_format
        ).save(user_path(config.html))


def _translate(state: tuple[DecodeConfig, Translator, Report], batch: Batch) -> bytes:
    config, translator, report = state
    groups = decode_segments(
        translator,
        batch.sentences,
        batch.first_id,
        config.nbest or 1,
        config.distinct,
        config.confidence,
    )
    lines: Iterable[str]
    if config.writes_lists:
        dialect = config.nbest_format or ("moses" if config.grammar_format == "moses" else "cdec")
        lines = chain.from_iterable(
            kbest_lines(
                kbest,
                translator,
                report,
                dialect,
                ids,
                config.alignments,
                config.trees,
                config.paths,
            )
            for ids, kbest in groups
            if kbest
        )
    else:
        target = translator.tokenizers.target
        best = chain.from_iterable(kbest.best() if kbest else [[]] for _, kbest in groups)
        sentences = map(target.detokenize, best)
        lines = (target.join_sentences(islice(sentences, size)) for size in batch.sizes)
    return "\n".join(chain(lines, [""])).encode()
