"""What a model knows of single words: how often each occurs, and what it is linked to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from functools import cached_property

import numpy as np

from adnn_torch.base.ragged import Ragged, distinct_pairs, offsets_of
from adnn_torch.grammar.extraction import CorpusGrammar
from adnn_torch.grammar.fixed import FixedGrammar
from adnn_torch.grammar.index import source_records, target_records
from adnn_torch.grammar.table import Grammar
from adnn_torch.text.vocabulary import NULL, is_word

_SAMPLED_WORDS, _SAMPLED_PLACES = 1_000_000, 1000


class Lexicon(ABC):
    """Counts by the ids of a grammar's vocabularies. An unlinked word counts as linked to NULL."""

    source_counts: np.ndarray
    target_counts: np.ndarray
    unlinked_targets: np.ndarray

    @staticmethod
    def of(grammar: Grammar) -> Lexicon:
        if isinstance(grammar, CorpusGrammar):
            return _CorpusLexicon(grammar)
        assert isinstance(grammar, FixedGrammar)
        return _RuleLexicon(grammar)

    @abstractmethod
    def links_of(self, word: int) -> dict[int, float]:
        """How often a source word of the grammar is linked to each target word."""


class _CorpusLexicon(Lexicon):
    """Read from the index as it is needed, so a large corpus costs no more than a small one."""

    def __init__(self, grammar: CorpusGrammar) -> None:
        self._grammar, self._rows = grammar, dict[int, dict[int, float]]()
        self.source_counts = np.diff(grammar.arrays["position_offsets"])
        records, size = target_records(grammar.arrays), len(grammar.target_vocabulary)
        stride = len(records) // _SAMPLED_WORDS + 1
        words, is_unlinked = records["word"][::stride], records["links"][::stride] == 0
        self.target_counts = (np.bincount(words, minlength=size) * stride).clip(1)
        self.target_counts[NULL] = 0
        self.unlinked_targets = np.bincount(words[is_unlinked], minlength=size) * stride

    def links_of(self, word: int) -> dict[int, float]:
        if word not in self._rows:
            index = self._grammar.arrays
            places = Ragged(np.asarray(index["positions"]), index["position_offsets"])[word]
            sample = source_records(index)[places[:: len(places) // _SAMPLED_PLACES + 1]]
            first, last = sample["first"], sample["last"]
            linked = target_records(index)["word"][np.r_[first[last >= 0], last[last > first]]]
            counts = Counter(linked.tolist()) + Counter({NULL: np.count_nonzero(last < 0)})
            self._rows[word] = {e: n * len(places) / len(sample) for e, n in counts.items()}
        return self._rows[word]


class _RuleLexicon(Lexicon):
    """Without a corpus, a link counts once for each rule that has it.

    If the rules have no links, those of one word stand in for them.
    """

    def __init__(self, grammar: FixedGrammar) -> None:
        rules = grammar.rules
        owners, targets, links = (
            rules.pattern_ids[rules.targets.rows],
            rules.targets.values,
            rules.links,
        )
        sources, sizes = (
            rules.patterns,
            map(len, (grammar.source_vocabulary, grammar.target_vocabulary)),
        )
        if not links.any():
            is_single = (sources[:, 1:] == NULL).all(1)[owners]
            owners, targets = owners[is_single], targets[is_single]
            links = np.ones(len(targets), np.uint16)
        pairs = [
            (sources[owners[has], n], targets[has])
            for n in range(sources.shape[1])
            if (has := links >> n & 1 > 0).any()
        ]
        f, e = np.concatenate([np.empty((2, 0), np.int32), *map(np.stack, pairs)], 1)
        self._pairs = distinct_pairs(f, e)
        self.source_counts = np.bincount(f, minlength=next(sizes))
        self.target_counts = np.bincount(targets[is_word(targets)], minlength=next(sizes))
        self.unlinked_targets = np.bincount(targets[links == 0], minlength=len(self.target_counts))

    @cached_property
    def _offsets(self) -> np.ndarray:
        return offsets_of(np.bincount(self._pairs.firsts, minlength=len(self.source_counts)))

    def links_of(self, word: int) -> dict[int, float]:
        row = slice(*self._offsets[word : word + 2])
        return dict(
            zip(self._pairs.seconds[row].tolist(), self._pairs.counts[row].tolist(), strict=True)
        )
