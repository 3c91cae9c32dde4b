"""The sentences that a tuner learns from, and those that judge its iterations."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress

import numpy as np

from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.evaluation.bleu import References
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.search.kbest import Lists
from adnn_torch.tuning.pool import Pool

_FEWEST_TO_DIVIDE = 40
_RUN = 10  # neighbours stay together, because they resemble each other more than new text would


class TuningSet:
    """Held-out sentences with their rules, which are extracted once and rescored many times."""

    def __init__(self, held_out: HeldOut, table: RuleTable) -> None:
        self.held_out, self.table = held_out, table
        self.references = References(held_out, table.target_vocabulary, table.tokenizers.target)

    def statistics(self, lists: Lists) -> np.ndarray:
        """[hypotheses, 10], for BLEU."""
        return self.references.statistics(lists.words, lists.offsets)

    def pool(self, first_pass: FirstPass, k: int) -> Pool:
        """The first pass's k best distinct translations of each sentence."""
        kbest = first_pass.search(self.table, k, distinct=True)
        pool = Pool.of(kbest, self.statistics(kbest), first_pass.model.dense_names)
        return pool.with_word_values({name: f for name, f, _ in first_pass.model.word_blocks()})


def divided(sentences: HeldOut) -> tuple[HeldOut, HeldOut | None]:
    """Three quarters to tune on, and a quarter to stand in for a missing dev split.

    Judged by the sentences that it was fitted to, a model that overfits would always be kept.
    """
    if len(sentences) < _FEWEST_TO_DIVIDE:
        return sentences, None
    judging = np.arange(len(sentences)) // _RUN % 4 == 3
    return _part(sentences, ~judging), _part(sentences, judging)


def at_most(sentences: HeldOut, count: int) -> HeldOut:
    """No more than `count` of them, evenly spread."""
    places = np.arange(len(sentences) + 1) * count // max(len(sentences), 1)
    return _part(sentences, np.diff(places) > 0) if len(sentences) > count else sentences


def _part(sentences: HeldOut, chosen: np.ndarray) -> HeldOut:
    return replace(
        sentences,
        sources=list(compress(sentences.sources, chosen)),
        references=list(compress(sentences.references, chosen)),
        raw_references=list(compress(sentences.raw_references, chosen)),
    )
