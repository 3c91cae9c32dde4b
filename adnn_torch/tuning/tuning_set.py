"""The sentences that a tuner learns from or is judged by, with their rules and references."""

from __future__ import annotations

import numpy as np

from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.evaluation.bleu import Bleu, quality
from adnn_torch.evaluation.protocol import Metric
from adnn_torch.evaluation.references import References
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.search.kbest import KBest, Lists
from adnn_torch.tuning.evidence import Result
from adnn_torch.tuning.pool import Pool


class TuningSet:
    """Held-out sentences with their rules, which are extracted once and rescored many times."""

    def __init__(self, held_out: HeldOut, table: RuleTable, metric: Metric) -> None:
        self.held_out, self.table, self.metric = held_out, table, metric
        self.references = References(held_out, table.target_vocabulary, table.tokenizers.target)

    def statistics(self, words: Ragged, offsets: np.ndarray) -> np.ndarray:
        """[hypotheses, statistics]; `offsets` groups the rows of `words` by sentence."""
        return self.references.statistics(self.metric, words, offsets)

    def result(self, lists: Lists, rows: np.ndarray | None = None) -> Result:
        """How good these `rows` of the lists are, one for each sentence; by default, the first."""
        words = lists.words.take(lists.offsets[:-1] if rows is None else rows)
        offsets = np.arange(len(words) + 1)
        bleu = quality(self.references.statistics(Bleu(), words, offsets)).bleu
        return Result(self.metric, self.statistics(words, offsets), bleu)

    def pool(self, first_pass: FirstPass, k: int) -> Pool:
        """The first pass's k best distinct translations of each sentence."""
        return self.pool_of(first_pass, first_pass.search(self.table, k, distinct=True))

    def pool_of(self, first_pass: FirstPass, kbest: KBest) -> Pool:
        """The lists that the first pass has found, as a pool."""
        statistics, model = self.statistics(kbest.words, kbest.offsets), first_pass.model
        pool = Pool.of(kbest, self.metric, statistics, model.dense_names)
        return pool.with_word_values({name: f for name, f, _ in model.word_blocks()})
