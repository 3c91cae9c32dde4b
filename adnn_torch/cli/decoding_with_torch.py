"""The rest of the decoding program: models with networks or a second pass, pages and exports."""

from __future__ import annotations

from adnn_torch.base.devices import choose_device, using_threads
from adnn_torch.base.files import user_path
from adnn_torch.base.threads import choose_threads
from adnn_torch.cli.decode_config import DecodeConfig
from adnn_torch.cli.decode_input import Input
from adnn_torch.cli.decoding import configure, foreign, write_translations
from adnn_torch.display.pages import derivations_page, differences_page
from adnn_torch.interop.export import export
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.store.folder import load_model
from adnn_torch.translator import Translator

_LINES_ON_A_PAGE, _DIFFERENCES_SHOWN = 200, 20


def decode_with_torch(config: DecodeConfig) -> None:
    """Translate or export the input, with any model and any settings."""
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
    source.require_none_refused()


def _load(config: DecodeConfig, model: str | None) -> Translator:
    device = choose_device(config.device, config.cluster)
    if model:
        translator = load_model(
            user_path(model), device, config.allow, choose_threads(config.threads)
        )
    else:
        linear = foreign(config)
        translator = linear.scoring_by(AdditiveModel(linear.model.dense_weights))
    configure(translator, config)
    return translator


def _decode(config: DecodeConfig, translator: Translator, source: Input) -> None:
    rival = _load(config, config.versus) if config.versus else None
    write_translations(config, translator, source)
    if config.html and rival:
        systems = {f"A, {config.model or config.weights}": translator, f"B, {config.versus}": rival}
        differences_page(systems, source.first_lines, _DIFFERENCES_SHOWN).save(
            user_path(config.html)
        )
    elif config.html:
        derivations_page(
            translator, source.first_lines[:_LINES_ON_A_PAGE], config.input_format
        ).save(user_path(config.html))
