"""A step scorer's tokens for each word, and the trie that leads from tokens back to words."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged, pair_keys
from adnn_torch.features.steps import StepScorer, TextScorer
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.vocabulary import FIRST_WORD, UNKNOWN, Vocabulary

NO_WORD = -1


class Level(NamedTuple):
    """The trie's nodes at one depth, sorted by their parent and then by their token."""

    keys: np.ndarray  # [nodes]
    words: np.ndarray  # [nodes]: the commonest that is spelled so, or NO_WORD
    has_children: np.ndarray  # [nodes]

    def find(self, parents: np.ndarray, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of these pairs are in the trie, and their nodes. The root is parent 0."""
        keys = pair_keys(parents, tokens)
        nodes = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        found = np.flatnonzero(self.keys[nodes] == keys)
        return found, nodes[found]


@dataclass(frozen=True, eq=False)
class Spellings:
    """The trie has only the corpus' words, so that one sentence is never offered another's."""

    tokens: Ragged  # a row per word id; that of NULL ends a translation
    levels: list[Level]
    first_levels: list[Level]  # the trie for a translation's first word

    @classmethod
    def of(cls, scorer: StepScorer, words: list[str], tokenizer: Tokenizer) -> Spellings:
        """For the corpus' `words`, whose ids are from FIRST_WORD on."""
        own = [[word] for word in range(FIRST_WORD, FIRST_WORD + len(words))]
        spelled = scorer.spelled(words, tokenizer) if scorer.has_subwords else own
        reserved = [[scorer.end_token]] * FIRST_WORD
        tokens = Ragged.from_rows(reserved + spelled)
        levels = first_levels = _levels(tokens, scorer.unknown_token)
        if isinstance(scorer, TextScorer):
            first = scorer.tokenize([tokenizer.detokenize([word]) for word in words])
            first_levels = _levels(Ragged.from_rows(reserved + first), scorer.unknown_token)
        return cls(tokens, levels, first_levels)

    def extended(
        self, scorer: StepScorer, vocabulary: Vocabulary, tokenizer: Tokenizer
    ) -> Spellings:
        """With the tokens of the words that a batch has added to the vocabulary."""
        words = vocabulary.decode(np.arange(len(self.tokens), len(vocabulary)))
        new = scorer.spelled(words, tokenizer) if scorer.has_subwords else [[UNKNOWN]] * len(words)
        return replace(self, tokens=Ragged.concatenate([self.tokens, Ragged.from_rows(new)]))


def _levels(tokens: Ragged, unknown: int | None) -> list[Level]:
    """The trie of the words that can be spelled without the `unknown` token."""
    writable = (tokens.lengths > 0) & (tokens.sums((tokens.values == unknown).astype(int)) == 0)
    words = FIRST_WORD + np.flatnonzero(writable[FIRST_WORD:])
    levels: list[Level] = []
    parents, lengths = np.zeros(len(words), np.int64), tokens.lengths
    while len(words):
        depth = len(levels)
        keys = pair_keys(parents, tokens.values[tokens.offsets[words] + depth])
        keys, nodes = np.unique(keys, return_inverse=True)
        ends = lengths[words] == depth + 1
        spelled, first = np.unique(nodes[ends], return_index=True)
        level = Level(keys, np.full(len(keys), NO_WORD), np.zeros(len(keys), bool))
        level.words[spelled], level.has_children[nodes[~ends]] = words[ends][first], True
        levels.append(level)
        words, parents = words[~ends], nodes[~ends]
    return levels
