"""Adding a feature or a rescorer to a trained system, which has no run and no files behind it."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import Monitor
from adnn_torch.features.adnn.word_vectors import EmbeddingSettings, train_word_vectors
from adnn_torch.features.base import FittedModule, Rescorer, TrainingData
from adnn_torch.features.steps import StepScorer
from adnn_torch.grammar.extraction import CorpusGrammar
from adnn_torch.grammar.index import indexed_corpus
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.additive import Feature
from adnn_torch.second_pass.beam.beam import Beam
from adnn_torch.second_pass.beam.settings import BeamSettings
from adnn_torch.second_pass.reranker import Reranker
from adnn_torch.store import specs
from adnn_torch.training.config import require_feature_name
from adnn_torch.translator import Translator

_RESCORED_HYPOTHESES = 100
_SAMPLED_SENTENCES = 500  # of the corpus, in place of a tuning set


def add_feature(
    translator: Translator, name: str, cls: type | str, options: Mapping[str, Any], rerank: bool
) -> None:
    """Build `cls` with `options`, fit it to the translator's corpus, and add it under `name`.

    A step scorer guides a beam, unless it is to `rerank` or the translator has a reranker.
    If any of that fails, the translator is left as it was.
    """
    grammar, model, reranker = translator.grammar, translator.model, translator.reranker
    if not isinstance(grammar, CorpusGrammar):
        raise InputError("features can be added to a trained system, not to another toolkit's.")
    require_feature_name(name, name in model.dense_names)
    if rerank and translator.beam:
        raise InputError("this system has a beam in place of a reranker; leave out rerank=True.")
    if name in model.features or (translator.second_pass and name in translator.second_pass.specs):
        raise InputError(f"this system already has {name}; load it again, or choose another name.")
    spec, classes = specs.spec_of(cls, options)
    sizes = specs.sizes_of(grammar.source_vocabulary, grammar.target_vocabulary, grammar.settings)

    def fresh() -> FittedModule:
        return specs.build(spec, sizes, [*classes, *specs.named(spec)]).to(model.device)

    module = fresh()
    module.check_all(model.device)
    if type(module).fit is not FittedModule.fit:
        with tempfile.TemporaryDirectory() as folder:
            module.fit(_training_data(translator, grammar, Path(folder)))
        # Never the fitted object: a saved model has only its state to go on.
        state, module = module.state_dict(), fresh()
        module.load_state_dict(state)

    if isinstance(module, StepScorer) and not (rerank or reranker):
        translator.beam = translator.beam or Beam(BeamSettings(), model.device)
    if isinstance(module, Rescorer) and translator.beam:
        translator.beam.add(name, module, spec)
    elif isinstance(module, Rescorer):
        translator.reranker = reranker or Reranker(model, _RESCORED_HYPOTHESES)
        translator.reranker.add(name, module, spec)
    elif isinstance(module, Feature):
        model.add(name, module, spec)
        if reranker:
            reranker.admit(model)


def _training_data(translator: Translator, grammar: CorpusGrammar, folder: Path) -> TrainingData:
    """The corpus is read back from the index that every model carries."""
    vocabularies = grammar.source_vocabulary, grammar.target_vocabulary
    bitext, alignment = indexed_corpus(grammar.arrays, *vocabularies)
    device, monitor = translator.model.device, Monitor()

    def sampled_rules() -> RuleTable:
        rows = np.arange(0, len(bitext), -(-len(bitext) // _SAMPLED_SENTENCES))
        return translator.table(bitext.source.take(rows).words())

    @cache
    def word_vectors(side: str) -> Tensor:
        text = getattr(bitext, side)
        settings = EmbeddingSettings()
        return train_word_vectors(text, text.vocabulary, settings, device, folder / side, monitor)

    services = sampled_rules, translator.table, word_vectors
    return TrainingData(
        bitext, alignment, *services, device, folder, monitor, translator.tokenizers
    )
