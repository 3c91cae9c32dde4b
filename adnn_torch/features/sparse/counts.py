"""Sparse rule features as CSR arrays, over a stored vocabulary (Zhao et al., section 2)."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from adnn_torch.base.errors import require_choice
from adnn_torch.base.progress import log, track
from adnn_torch.base.ragged import Ragged
from adnn_torch.base.settings import Positive, Size, require
from adnn_torch.features.base import RuleFeature, Sizes, TrainingData
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.sparse.families import FAMILIES, Context, Found, RuleWords
from adnn_torch.features.sparse.model1 import HostTables, TranslationTable, find, spontaneous_words
from adnn_torch.text.vocabulary import Vocabulary

_FAMILY_SHIFT = 56
_RULES_PER_BATCH = 100_000
_WORDS_PER_CHUNK = 10_000


class SparseFeatures(HostTables, RuleFeature):
    """Counts of each feature in each rule. Features outside the vocabulary are dropped."""

    refitted_per_fold = False
    keys: Tensor
    spontaneous: Tensor

    def __init__(
        self,
        sizes: Sizes,
        families: Mapping[str, bool] | None = None,
        max_features: int = 200_000,
        sample_rules: int = 10_000_000,
        min_probability: float = 0.01,
        spontaneous_count: int = 30,
        sample_word_pairs: int = 50_000_000,
    ) -> None:
        """The vocabulary is the most frequent features of `sample_rules` training rules.

        A family is on unless `families` switches it off. Word pairs are those to which Model 1
        gives `min_probability`. It learns from evenly spaced sentence pairs, in which about
        `sample_word_pairs` source and target words meet at most.
        """
        super().__init__()
        for name in families or {}:
            require_choice("a sparse family", name, *FAMILIES)
        require("max_features", max_features, Size)
        require("sample_word_pairs", sample_word_pairs, Positive)
        self.families = [name for name in FAMILIES if (families or {}).get(name, True)]
        require("the number of sparse families", len(self.families), Size)
        self.max_features, self.sample_rules = max_features, sample_rules
        self.min_probability, self.spontaneous_count = min_probability, spontaneous_count
        self.sample_word_pairs = sample_word_pairs
        self.lexicon = TranslationTable()
        self.register_buffer("keys", torch.empty(0, dtype=torch.int64))
        self.register_buffer("spontaneous", torch.zeros(sizes.target_words, dtype=torch.bool))

    @property
    def width(self) -> int:  # type: ignore[override]
        return len(self.keys)

    def fit(self, data: TrainingData) -> None:
        target, links, flags = data.bitext.target.sentences, data.alignment, self.spontaneous
        if "word_pair" in self.families:
            self._fit_lexicon(data.bitext.source.sentences, target)
        flags.copy_(spontaneous_words(target, links, 1, len(flags), self.spontaneous_count))
        seen = self._ranked_keys(data)
        self.keys = torch.as_tensor(np.sort(seen[: self.max_features])).to(self.keys)
        log.info(f"  {self.width} sparse features, of {len(seen)} seen")

    def _fit_lexicon(self, source: Ragged, target: Ragged) -> None:
        """Train Model 1 on a sample, which bounds the memory and still has the common pairs."""
        word_pairs = int((source.lengths.astype(np.int64) * target.lengths).sum())
        rows = np.arange(0, len(source), max(math.ceil(word_pairs / self.sample_word_pairs), 1))
        self.lexicon.estimate(source.take(rows), target.take(rows), self.min_probability)

    def _ranked_keys(self, data: TrainingData) -> np.ndarray:
        """The features of a sample of training rules, the most frequent first."""
        keys: np.ndarray = np.empty(0, np.int64)
        counts: np.ndarray = np.empty(0)
        for rules in self._sample(data):
            new_keys, new_counts = np.unique(self._find(rules)[1], return_counts=True)
            keys, places = np.unique(np.concatenate([keys, new_keys]), return_inverse=True)
            counts = np.bincount(places, np.concatenate([counts, new_counts]))
        return keys[np.argsort(-counts, kind="stable")]

    def _sample(self, data: TrainingData) -> Iterator[RuleBatch]:
        seen = 0
        for sentences in track(training_chunks(data, seed=0), "collecting features"):
            rules = chunk_rules(data, sentences, np.random.default_rng(0))
            rules.ids.sort()
            for start in range(0, len(rules), _RULES_PER_BATCH):
                yield RuleBatch(rules.table, rules.ids[start : start + _RULES_PER_BATCH])
            if (seen := seen + len(rules)) >= self.sample_rules:
                return

    def forward(self, rules: RuleBatch) -> csr_array:
        rows, keys = self._find(rules)
        columns, known = find(self.keys.numpy(), keys)
        places = rows[known].astype(np.int32), columns[known].astype(np.int32)
        return csr_array((np.ones(len(places[0]), np.float32), places), (len(rules), self.width))

    def _find(self, rules: RuleBatch) -> Found:
        words, context = RuleWords(rules), Context(self.lexicon, self.spontaneous.numpy())
        rows, keys = [], []
        for number, (name, family) in enumerate(FAMILIES.items()):
            if name in self.families:
                found = family.find(words, context)
                rows.append(found[0])
                keys.append(found[1] | number << _FAMILY_SHIFT)
        return np.concatenate(rows), np.concatenate(keys)

    def names(self, source: Vocabulary, target: Vocabulary) -> list[str]:
        families = list(FAMILIES.items())
        parts = (
            (*families[key >> _FAMILY_SHIFT], key % 2**_FAMILY_SHIFT) for key in self.keys.tolist()
        )
        return [f"{name}: {family.name(key, source, target)}" for name, family, key in parts]


def training_chunks(data: TrainingData, seed: int) -> list[np.ndarray]:
    """The training sentences, shuffled and divided, as all their rules would not fit in memory."""
    lengths = data.bitext.source.sentences.lengths
    order = np.random.default_rng(seed).permutation(len(lengths))
    chunks = np.cumsum(lengths[order]) // _WORDS_PER_CHUNK
    return np.split(order, np.flatnonzero(np.diff(chunks)) + 1)


def chunk_rules(
    data: TrainingData, sentences: np.ndarray, random: np.random.Generator
) -> RuleBatch:
    """Every extracted rule that applies to these training sentences, shuffled."""
    table = data.extract(data.bitext.source.take(sentences).words())
    ids = np.flatnonzero(table.rules.columns["pass_through"] == 0)
    return RuleBatch(table, random.permutation(ids), device=data.device)
