"""Derivations for translations that the beam wrote word by word."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from adnn_torch import _core
from adnn_torch.base.ragged import row_ids
from adnn_torch.search.bleu import sentence_bleu
from adnn_torch.search.forced import PATIENCE, TooAmbiguousError, force
from adnn_torch.search.kbest import KBest
from adnn_torch.search.linear import LinearModel
from adnn_torch.second_pass.beam.lists import BeamLists
from adnn_torch.translator import Translator

_CANDIDATES = 500


class Nearest(NamedTuple):
    """A list of one `derivation`, and whether it spells the beam's own words."""

    derivation: KBest
    is_exact: bool


def nearest_derivations(translator: Translator[LinearModel], lists: BeamLists) -> Iterator[Nearest]:
    """For each translation, its best derivation. If the rules have none, the one among the
    search's best whose words have the highest BLEU against it.
    """
    table = lists.table
    searched = translator.search(table, _CANDIDATES, distinct=True)
    for hypothesis, sentence in enumerate(row_ids(lists.offsets)):
        words, (first, stop) = lists.words[hypothesis], searched.offsets[sentence : sentence + 2]
        others = searched.words.take(np.arange(first, stop))
        if same := [n for n, other in enumerate(others) if np.array_equal(other, words)]:
            yield Nearest(searched.take(first + np.array(same[:1])), True)
            continue
        forced, source = None, table.source_vocabulary.decode(table.sentences[sentence])
        with suppress(TooAmbiguousError):
            forced = force(translator, source, lists.translation(hypothesis), PATIENCE)
        if forced:
            yield Nearest(forced, True)
            continue
        reference = words, np.array([0, len(words)]), np.array([0, 1])
        one_list = np.array([0, len(others)])
        statistics = _core.bleu_statistics(others.values, others.offsets, one_list, *reference)
        yield Nearest(
            searched.take(first + sentence_bleu(statistics).argmax(0, keepdims=True)), False
        )
