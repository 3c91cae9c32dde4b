"""A system without its corpus, for those who may pass on a model but not their texts."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from adnn_torch.base.progress import log
from adnn_torch.corpus.bitext import Text
from adnn_torch.grammar.extraction import CorpusGrammar
from adnn_torch.grammar.index import build_index, indexed_corpus, indexed_targets, indexed_weights
from adnn_torch.grammar.pruned import PrunedGrammar
from adnn_torch.lm.model import LanguageModel
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.text.vocabulary import FIRST_WORD, Vocabulary

_SAME_TEXT = 0.1  # two models whose scores of a corpus differ by a smaller share are both of it


def without_corpus(first_pass: FirstPass, folder: Path) -> FirstPass:
    """With a pruned grammar and language model, and no learned pairs. `folder` is for scratch."""
    if first_pass.memory:
        log.warning(
            "learned pairs are sentences too, so they are left out; to keep what they teach, train "
            "with them."
        )
    if not isinstance(grammar := first_pass.grammar, CorpusGrammar):
        return replace(first_pass, memory=None)
    own = _pruned_lm(grammar, first_pass.lms[0], folder)
    lms = [own or first_pass.lms[0], *first_pass.lms[1:]]
    if lms[1:] or not own:
        log.warning(
            "a language model that is not of the training corpus alone is saved whole, and its "
            "text can be read back from its n-grams; share it only if you may share that text."
        )
    pruned = PrunedGrammar.of(_without_duplicates(grammar), first_pass.threads)
    return replace(first_pass, grammar=pruned, lms=lms, memory=None)


def _without_duplicates(grammar: CorpusGrammar) -> CorpusGrammar:
    """Pruning keeps what recurs, which would be all of a pair that the corpus has twice."""
    sides = grammar.source_vocabulary, grammar.target_vocabulary
    bitext, alignment = indexed_corpus(grammar.arrays, *(Vocabulary(v.own_words) for v in sides))
    if len(rows := np.unique(bitext.first_copies())) == len(bitext):
        return grammar
    index = build_index(bitext.take(rows), alignment.take(rows), grammar.settings.max_span)
    return CorpusGrammar(index, *sides, grammar.settings)


def _pruned_lm(grammar: CorpusGrammar, lm: LanguageModel, folder: Path) -> LanguageModel | None:
    """`lm` estimated again with pruning, or None if it is a model of some other text."""
    vocabulary, sentences = grammar.target_vocabulary, indexed_targets(grammar.arrays)
    weights = indexed_weights(grammar.arrays)
    whole = LanguageModel.estimate(
        Text(vocabulary, sentences), lm.order, folder / "whole", False, weights
    )
    given, expected = (
        model.core.score_sentences(sentences.values, sentences.offsets, model.ids(vocabulary)).sum()
        for model in (lm, whole)
    )
    if abs(given / expected - 1) > _SAME_TEXT:
        return None
    # KenLM keeps the order of the words, which must not be that of their first occurrences.
    alphabetical = Vocabulary(sorted(vocabulary.own_words))
    ids = np.r_[:FIRST_WORD, alphabetical.encode([vocabulary.own_words]).values].astype(np.int32)
    text = Text(alphabetical, replace(sentences, values=ids[sentences.values]))
    rows = np.unique(text.first_copies())
    weights = weights if weights is None else weights[rows]
    return LanguageModel.estimate(text.take(rows), lm.order, folder, weights=weights, pruned=True)
