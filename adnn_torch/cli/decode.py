"""The decoding program, from its settings to its output.

torch takes longer to import than all the rest of start-up, so only a model with networks, a page or
an export brings it in.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from adnn_torch.base.errors import reporting_memory
from adnn_torch.base.files import user_path
from adnn_torch.base.threads import choose_threads
from adnn_torch.cli.decode_config import DecodeConfig
from adnn_torch.cli.decode_input import Batch, Lines, check_input
from adnn_torch.cli.decode_output import open_output, refuse_overwriting
from adnn_torch.display.listings import ListFormat, kbest_lines
from adnn_torch.interop.loading import load_foreign
from adnn_torch.learning.examples import examples_in
from adnn_torch.search.first_pass import Request
from adnn_torch.search.model import LinearModel
from adnn_torch.store.folder import load_model
from adnn_torch.training.cluster import Cluster
from adnn_torch.translator import Decoded, Translator

if TYPE_CHECKING:
    from adnn_torch.display.pages import DerivationsPage, DifferencesPage

_LINES_DRAWN, _LINES_COMPARED, _DIFFERENCES_SHOWN = 200, 5000, 20


def decode(config: DecodeConfig) -> None:
    """Translate or export the input."""
    refuse_overwriting(config)
    check_input(config)
    translator = _load(config, config.model)
    if config.beam_size is not None:
        translator.beam_size = config.beam_size
    if config.learn:
        first_pass = translator.first_pass
        first_pass.learn(examples_in(user_path(config.learn), first_pass.tokenizers))
    lines = Lines(config, translator)
    with _limited_threads(translator):
        if config.export:
            from adnn_torch.interop.export import export

            sources = [source for batch in lines.batches() for source in batch.sources]
            export(translator, sources, config.export_format, user_path(config.export))
        else:
            _write_translations(config, translator, lines)
    lines.require_none_refused()


def _load(config: DecodeConfig, model: str | None) -> Translator[Any]:
    """The model folder `model`, or else the other toolkit's model that the settings name."""
    threads = choose_threads(config.threads)
    with_torch = bool(config.html or config.export) or config.device not in ("auto", "cpu")
    # That this machine has a GPU says nothing of a cluster's.
    device = "cpu" if config.cluster and config.device == "auto" else config.device
    translator: Translator[Any]
    if model:
        folder = user_path(model)
        translator = load_model(folder, device, config.allow, threads, with_torch=with_torch)
    else:
        translator = _load_foreign(config, device if with_torch else None, threads)
    first_pass = translator.first_pass
    first_pass.pop_limit = config.pop_limit or first_pass.pop_limit
    if config.glossary:
        first_pass.use_glossary(user_path(config.glossary))
    return translator


def _load_foreign(config: DecodeConfig, device: str | None, threads: int) -> Translator[Any]:
    assert config.grammar_format and config.weights
    chosen = None
    if device:
        from adnn_torch.base.devices import choose_device

        chosen = choose_device(device)
    named = config.grammar, config.lm, config.config
    grammar, lm, ini = (user_path(path) if path else None for path in named)
    files = user_path(config.weights), grammar, lm, config.max_span, ini
    with reporting_memory(f"loading {config.weights}", "filter the grammar to the input"):
        translator = load_foreign(config.grammar_format, *files, device=chosen, threads=threads)
    refuse_overwriting(config, translator.files)
    return translator


def _limited_threads(translator: Translator[Any]) -> AbstractContextManager[object]:
    if isinstance(translator.first_pass.model, LinearModel):
        return threadpool_limits(1, "blas")
    from adnn_torch.base.devices import using_threads

    return using_threads(translator.first_pass.threads)


def _write_translations(config: DecodeConfig, translator: Translator[Any], lines: Lines) -> None:
    """Each batch is written as soon as it is translated. A page shows the first ones."""
    page = _page(config, translator) if config.html else None
    on_page = (_LINES_COMPARED if config.versus else _LINES_DRAWN) if page else 0
    batches = lines.batches(cut_after=on_page)
    with (
        open_output(config.output) as write,
        Cluster(config.cluster, (config, translator), config.device == "cuda") as cluster,
    ):
        drawn = _drawn(config, translator, page, batches, on_page) if page else ()
        for text in chain(drawn, cluster.map(_translate, batches)):
            write(text)
    if page and config.html:
        page.page().save(user_path(config.html))


def _translate(state: tuple[DecodeConfig, Translator[Any]], batch: Batch) -> bytes:
    config, translator = state
    decoded = translator.decode(batch.sources, _request(config), config.batch_words)
    return _output(config, translator, batch, decoded)


def _page(config: DecodeConfig, translator: Translator) -> DerivationsPage | DifferencesPage:
    from adnn_torch.display.pages import DerivationsPage, DifferencesPage

    if not config.versus:
        return DerivationsPage(translator)
    own, rival = f"A, {config.model or config.weights}", f"B, {config.versus}"
    systems = {own: translator, rival: _load(config, config.versus)}
    return DifferencesPage(systems, _DIFFERENCES_SHOWN)


def _drawn(
    config: DecodeConfig,
    translator: Translator,
    page: DerivationsPage | DifferencesPage,
    batches: Iterator[Batch],
    lines: int,
) -> Iterator[bytes]:
    """The output for the first `lines`, whose one search also serves the `page`."""
    request = replace(_request(config), confidence=True, derivations=True)
    for batch in batches:
        decoded = list(translator.decode(batch.sources, request, config.batch_words))
        yield _output(config, translator, batch, decoded)
        page.add(decoded)
        if batch.first_id + len(batch.inputs) >= lines:
            return


def _request(config: DecodeConfig) -> Request:
    derivations = _list_format(config).needs_derivations
    return Request(config.nbest or 1, config.distinct, config.confidence, derivations)


def _list_format(config: DecodeConfig) -> ListFormat:
    dialect = config.nbest_format or ("moses" if config.grammar_format == "moses" else "cdec")
    return ListFormat(dialect, config.alignments, config.trees, config.paths, config.confidence)


def _output(
    config: DecodeConfig, translator: Translator[Any], batch: Batch, decoded: Iterable[Decoded]
) -> bytes:
    if not config.writes_lists:
        return "\n".join([*translator.texts(batch.inputs, decoded), ""]).encode()
    lines: list[str] = []
    place, form = batch.first_id, _list_format(config)
    for part in decoded:
        ids = [n if s.id is None else s.id for n, s in enumerate(part.sources, place)]
        lines += kbest_lines(part, translator, ids, form)
        place += len(ids)
    return "\n".join([*lines, ""]).encode()
