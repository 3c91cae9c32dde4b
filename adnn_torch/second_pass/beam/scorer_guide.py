"""A step scorer as a guide of the beam, which moves by words while the scorer moves by tokens."""

from __future__ import annotations

import numpy as np
import torch

from adnn_torch.base.ragged import ranks_within
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.steps import StepScorer
from adnn_torch.second_pass.beam.cursors import Cursors, Prediction, Snapshot
from adnn_torch.second_pass.beam.search import Candidates, Guide, Prefixes
from adnn_torch.second_pass.beam.spellings import NO_WORD, Spellings
from adnn_torch.text.vocabulary import UNKNOWN


class ScorerGuide(Guide):
    """Its one value is ln p of a word's tokens. That of the first token bounds it."""

    _next: Prediction  # at the end of each prefix

    def __init__(
        self,
        scorer: StepScorer,
        spellings: Spellings,
        batch: HypothesisBatch,
        known: int,
        weight: float,
    ) -> None:
        """`batch` has the sentences. Words from `known` on are new, and `weight` is positive."""
        self.scorer, self.spellings, self.weights = scorer, spellings, np.array([weight])
        self._known, self._device, rows = known, batch.sentences.device, np.arange(len(batch))
        first = np.full(len(rows), scorer.start_token)
        self._cursors = Cursors([Snapshot(scorer.checked_start(batch), 0)], 0 * rows, rows, first)

    def propose(self, prefixes: Prefixes, size: int) -> Candidates:
        """The words that this scorer likes best, by a small beam search of its own in the trie."""
        self._next = prediction = self._cursors.read(self.scorer, self._device)
        rows, scores = np.arange(len(prefixes.scores)), prefixes.scores
        nodes = np.zeros(len(rows), np.int64)
        found, found_scores = Candidates(rows[:0], rows[:0]), scores[:0]
        is_first = not prefixes.words.shape[1]
        for level in self.spellings.first_levels if is_first else self.spellings.levels:
            log_p, tokens = prediction.likeliest(size + 1)  # one of them may be the end
            parents = np.arange(len(rows)).repeat(tokens.shape[1])
            present, nodes = level.find(nodes[parents], tokens.ravel())
            parents, tokens = parents[present], tokens.ravel()[present]
            rows, scores = rows[parents], scores[parents] + self.weights * log_p.ravel()[present]

            whole = level.words[nodes] != NO_WORD
            partial = np.flatnonzero(level.has_children[nodes])
            found = Candidates(
                np.r_[found.rows, rows[whole]], np.r_[found.words, level.words[nodes[whole]]]
            )
            found_scores = np.r_[found_scores, scores[whole]]
            # The beginning of a word goes on only while it outscores the last word to be kept.
            sentences = prefixes.sentence_ids[np.r_[rows[partial], found.rows]]
            ranks = ranks_within(sentences, np.r_[scores[partial], found_scores])
            if not len(partial := partial[ranks[: len(partial)] < size]):
                break
            cursors = prediction.followed_by(parents[partial], tokens[partial])
            prediction = cursors.read(self.scorer, self._device)
            rows, scores, nodes = rows[partial], scores[partial], nodes[partial]
        return found

    def bound(self, candidates: Candidates) -> np.ndarray:
        tokens = self.spellings.tokens
        first = tokens.values[tokens.offsets[candidates.words]]
        return self.weights * (self._next.of(candidates.rows, first) + self._shares(candidates))

    def extend(self, candidates: Candidates) -> np.ndarray:
        tokens = self.spellings.tokens.take(candidates.words)
        first = tokens.values[tokens.offsets[:-1]]
        log_p = self._next.of(candidates.rows, first) + self._shares(candidates)
        cursors = self._next.followed_by(candidates.rows, first)
        for depth in range(1, tokens.lengths.max(initial=0)):
            longer = np.flatnonzero(tokens.lengths > depth)
            prediction = cursors.take(longer).read(self.scorer, self._device)
            following = np.arange(len(longer)), tokens.values[tokens.offsets[longer] + depth]
            log_p[longer] += prediction.of(*following)
            cursors = cursors.replaced(longer, prediction.followed_by(*following))
        self._cursors = cursors
        return log_p[:, None]

    def keep(self, rows: np.ndarray) -> None:
        self._cursors = self._cursors.take(rows)

    def _shares(self, candidates: Candidates) -> np.ndarray:
        words = np.where(candidates.words < self._known, candidates.words, UNKNOWN)
        ids = torch.as_tensor(words, dtype=torch.long, device=self._device)
        return self.scorer.shares_of(ids).cpu().numpy()
