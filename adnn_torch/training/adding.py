"""Adding a feature or a rescorer to a trained system, which has no run and no files behind it."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, cast

import numpy as np
from torch import Tensor

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import Monitor
from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Bitext
from adnn_torch.features.adnn.word_vectors import EmbeddingSettings, train_word_vectors
from adnn_torch.features.base import FittedModule, Rescorer, TrainingData
from adnn_torch.features.steps import StepScorer
from adnn_torch.grammar.extraction import CorpusGrammar
from adnn_torch.grammar.index import indexed_corpus
from adnn_torch.grammar.pruned import PrunedGrammar
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.store import specs
from adnn_torch.store.description import Description, SecondPassDescription, assemble
from adnn_torch.store.parameters import modules_of
from adnn_torch.training.config import require_feature_name
from adnn_torch.translator import Translator

_SAMPLED_SENTENCES = 500  # of the corpus, in place of a tuning set


def with_feature(
    translator: Translator, name: str, cls: type | str, options: Mapping[str, Any], rerank: bool
) -> Translator:
    """The system with one more module: `cls`, built with `options` and fitted to its corpus.

    A step scorer guides a beam, unless it is to `rerank` or the system has a reranker.
    """
    first, description = translator.first_pass, Description.of(translator)
    grammar, device, second = first.grammar, first.model.device, description.second_pass
    if not isinstance(grammar, CorpusGrammar | PrunedGrammar):
        raise InputError("features can be added to a trained system, not to another toolkit's.")
    require_feature_name(name, name in description.weights)
    if rerank and second and second.kind == "beam":
        raise InputError("this system has a beam in place of a reranker; leave out rerank=True.")
    if name in description.specs:
        raise InputError(f"this system already has {name}; load it again, or choose another name.")
    spec, classes = specs.spec_of(cls, options)
    sizes = specs.sizes_of(grammar.source_vocabulary, grammar.target_vocabulary, grammar.settings)

    def fresh() -> FittedModule:
        return specs.build(spec, sizes, [*classes, *specs.named(spec)]).to(device)

    module = fresh()
    module.check_all(device)
    if type(module).fit is not FittedModule.fit:
        with tempfile.TemporaryDirectory() as folder:
            module.fit(_training_data(first, Path(folder)))
        # Never the fitted object: a saved model has only its state to go on.
        state, module = module.state_dict(), fresh()
        module.load_state_dict(state)

    guides = isinstance(module, StepScorer) and not rerank
    second = second or SecondPassDescription("beam" if guides else "reranker")
    extended = assemble(
        description.adding({name: spec}, second if isinstance(module, Rescorer) else None),
        grammar,
        first.lms,
        first.tokenizers,
        device=device,
        modules=modules_of(translator) | {name: module},
        tuned=first.model.weights.state_dict(prefix="weights."),
        threads=first.threads,
    )
    extended.first_pass = replace(first, model=extended.first_pass.model)
    return extended


class _NoCorpus:
    """Stands for the corpus of a model that has none, so that a `fit` which reads none works."""

    def refuse(self, *_: object) -> NoReturn:
        raise InputError(
            "this feature learns from the training corpus, and the model was saved without it; add "
            "it to the model that has the corpus, and save that with corpus=False again."
        )

    __getattr__ = __getitem__ = __iter__ = __len__ = refuse


def _training_data(first: FirstPass, folder: Path) -> TrainingData:
    """The corpus is read back from the index."""
    bitext, alignment = cast(Bitext, _NoCorpus()), cast(Ragged, _NoCorpus())
    if isinstance(grammar := first.grammar, CorpusGrammar):
        vocabularies = grammar.source_vocabulary, grammar.target_vocabulary
        bitext, alignment = indexed_corpus(grammar.arrays, *vocabularies)
    device, monitor = first.model.device, Monitor()

    def sampled_rules() -> RuleTable:
        rows = np.arange(0, len(bitext), -(-len(bitext) // _SAMPLED_SENTENCES))
        return first.extract(bitext.source.take(rows).words())

    @cache
    def word_vectors(side: str) -> Tensor:
        text = getattr(bitext, side)
        settings = EmbeddingSettings()
        return train_word_vectors(text, text.vocabulary, settings, device, folder / side, monitor)

    services = sampled_rules, first.extract, word_vectors
    return TrainingData(bitext, alignment, *services, device, folder, monitor, first.tokenizers)
