"""The decoding program as far as it goes without torch: lines in, and translations or lists out.

torch takes longer to import than all the rest of start-up, so nothing that this module imports may
import it. `decoding_with_torch.py` has the remainder of the program.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, islice

from threadpoolctl import threadpool_limits

from adnn_torch.base.errors import reporting_memory
from adnn_torch.base.files import user_path
from adnn_torch.base.threads import choose_threads
from adnn_torch.cli.decode_config import DecodeConfig
from adnn_torch.cli.decode_input import Batch, Input
from adnn_torch.cli.decode_output import open_output, refuse_overwriting
from adnn_torch.display.kbest_lines import kbest_lines
from adnn_torch.interop.loading import load_foreign
from adnn_torch.interop.report import Report
from adnn_torch.interop.translator import ForeignTranslator, decode_segments
from adnn_torch.search.linear import LinearModel
from adnn_torch.store.opening import load_linear_model, read_manifest
from adnn_torch.training.cluster import Cluster
from adnn_torch.translator import Translator


def needs_torch(config: DecodeConfig) -> bool:
    """Whether the model has more than dense weights, or the settings ask for more than lines."""
    if config.html or config.export or config.beam_size is not None:
        return True
    if config.device not in ("auto", "cpu"):
        return True
    return config.model is not None and not read_manifest(user_path(config.model)).is_linear


def decode_linear(config: DecodeConfig) -> None:
    """Translate the input, unless that `needs_torch`."""
    if config.model:
        translator = load_linear_model(user_path(config.model), choose_threads(config.threads))
    else:
        translator = foreign(config)
    configure(translator, config)
    source = Input(config, translator)
    with threadpool_limits(1, "blas"):
        write_translations(config, translator, source)
    source.require_none_refused()


def foreign(config: DecodeConfig) -> Translator[LinearModel]:
    """The other toolkit's model that the settings name."""
    assert config.grammar_format and config.weights
    named = config.grammar, config.lm, config.config
    grammar, lm, ini = (user_path(path) if path else None for path in named)
    with reporting_memory(f"loading {config.weights}", "filter the grammar to the input"):
        translator = load_foreign(
            config.grammar_format, user_path(config.weights), grammar, lm, config.max_span, ini
        )
    refuse_overwriting(config, translator.files)
    return translator


def configure(translator: Translator[LinearModel], config: DecodeConfig) -> None:
    """Apply the settings that hold for a model of any kind."""
    if config.glossary:
        translator.use_glossary(user_path(config.glossary))
    translator.pop_limit = config.pop_limit or translator.pop_limit
    translator.threads = choose_threads(config.threads)


def write_translations(
    config: DecodeConfig, translator: Translator[LinearModel], source: Input
) -> None:
    """Each batch is written as soon as it is translated."""
    report = Report.of_beam(translator.beam) if translator.beam else Report.of(translator.model)
    if isinstance(translator, ForeignTranslator):
        report = translator.report
    with (
        open_output(config.output) as file,
        Cluster(config.cluster, (config, translator, report), config.device == "cuda") as cluster,
    ):
        for text in cluster.map(_translate, source.batches()):
            file.write(text)
            file.flush()


def _translate(state: tuple[DecodeConfig, Translator[LinearModel], Report], batch: Batch) -> bytes:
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
