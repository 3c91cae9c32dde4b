"""The beam search, for many sentences at once. All its prefixes grow by a word in each step.

It knows nothing of networks or forests. Each `Guide` proposes words, and gives them a few values.
A translation's score is the weighted sum of all those values, over its words and its end.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged, gather_rows, pair_keys, ranks_within
from adnn_torch.search.kbest import top_rows
from adnn_torch.second_pass.beam.requirements import Requirements
from adnn_torch.text.vocabulary import NULL

END = NULL


@dataclass(frozen=True, eq=False)
class Prefixes:
    """The rows of the beam."""

    sentence_ids: np.ndarray  # [prefixes]
    words: np.ndarray  # [prefixes, steps so far]
    values: np.ndarray  # [prefixes, all the guides' values]
    scores: np.ndarray  # [prefixes]

    def take(self, rows: np.ndarray) -> Prefixes:
        return Prefixes(*(array[rows] for array in vars(self).values()))


class Candidates(NamedTuple):
    """Ways to go on: a row of the beam, and a word for it."""

    rows: np.ndarray
    words: np.ndarray

    @classmethod
    def each(cls, words: Ragged, owners: np.ndarray) -> Candidates:
        """For row i of the beam, all of `words[owners[i]]`."""
        places, offsets = gather_rows(words.offsets, owners)
        return cls(Ragged(places, offsets).rows, words.values[places])

    @classmethod
    def union(cls, parts: Sequence[Candidates]) -> Candidates:
        """Each one once, where it first occurs."""
        every = cls(*map(np.concatenate, zip(*parts, strict=True)))
        _, first = np.unique(pair_keys(*every), return_index=True)
        return every.take(np.sort(first))

    def take(self, which: np.ndarray) -> Candidates:
        return Candidates(self.rows[which], self.words[which])


class Guide:
    """Follows the beam's rows. A step calls these four methods in their order."""

    weights: np.ndarray  # [values]

    def propose(self, prefixes: Prefixes, size: int) -> Candidates:
        """Words that are worth considering, for a beam of this size."""
        raise NotImplementedError

    def bound(self, candidates: Candidates) -> np.ndarray:
        """[candidates]: cheap, and no less than the weighted values that `extend` would give."""
        raise NotImplementedError

    def extend(self, candidates: Candidates) -> np.ndarray:
        """[candidates, values]. From now on, the guide has a row for each candidate."""
        raise NotImplementedError

    def keep(self, rows: np.ndarray) -> None:
        """Go on with only these rows."""


class Finished(NamedTuple):
    """Whole translations, with the values of the beam's features."""

    sentence_ids: np.ndarray
    words: Ragged
    values: np.ndarray  # [translations, values]

    @classmethod
    def concatenate(cls, parts: Sequence[Finished]) -> Finished:
        ids, words, values = zip(*parts, strict=True)
        return cls(np.concatenate(ids), Ragged.concatenate(words), np.concatenate(values))

    def take(self, rows: np.ndarray) -> Finished:
        return Finished(self.sentence_ids[rows], self.words.take(rows), self.values[rows])

    def top(self, weights: np.ndarray, k: int) -> Finished:
        """The k best of each sentence under these `weights`, by sentence and then best first."""
        return self.take(top_rows(self.sentence_ids, self.values @ weights, k))

    def merged(self, other: Finished) -> Finished:
        """The translations of both, each once, sorted by sentence."""
        both = Finished.concatenate([self, other])
        # Not by sorting padded rows, as one long line would then pad all the others.
        keys = (
            (s, *words.tolist()) for s, words in zip(both.sentence_ids, both.words, strict=True)
        )
        rows = {key: row for row, key in enumerate(keys)}
        return both.take(np.array([rows[key] for key in sorted(rows)], np.int64))


def beam_search(
    guides: Sequence[Guide], required: Requirements, longest: np.ndarray, size: int, margin: float
) -> Finished:
    """Translations of one to `longest` words, which is [sentences], with all that is `required`.

    A prefix is dropped once it is `margin` below a finished translation. A sentence has none if the
    beam never met its requirements.
    """
    weights, count = np.concatenate([guide.weights for guide in guides]), len(longest)
    no_words, no_values = np.empty((count, 0), np.int32), np.zeros((count, len(weights)))
    beam = Prefixes(np.arange(count), no_words, no_values, np.zeros(count))
    best, finished = np.full(count, -np.inf), []
    while len(beam.scores):
        candidates = _shortlist(beam, guides, required, longest, size)
        beam, progress = beam.take(candidates.rows), required.extend(*candidates)
        values = beam.values + np.hstack([guide.extend(candidates) for guide in guides])
        words = np.hstack([beam.words, candidates.words[:, None].astype(np.int32)])
        beam = Prefixes(beam.sentence_ids, words, values, values @ weights)

        ended = beam.take(np.flatnonzero(candidates.words == END))
        finished.append(Finished(ended.sentence_ids, Ragged.of(ended.words[:, :-1]), ended.values))
        np.maximum.at(best, ended.sentence_ids, ended.scores)

        hopeful = beam.scores > best[beam.sentence_ids] - margin
        rows = np.flatnonzero(hopeful & (candidates.words != END))
        rows = rows[_chosen(beam.sentence_ids[rows], beam.scores[rows], progress[rows], size)]
        beam = beam.take(rows)
        required.keep(rows)
        for guide in guides:
            guide.keep(rows)
    return Finished.concatenate(finished)


def _shortlist(
    beam: Prefixes, guides: Sequence[Guide], required: Requirements, longest: np.ndarray, size: int
) -> Candidates:
    """The candidates whose exact values are worth computing: twice as many as will be kept."""
    ends = Candidates(np.arange(len(beam.scores)), np.full(len(beam.scores), END))
    # Of equal candidates the first wins. The forest's come last, as they are in the order of their
    # ids, and those of new words depend on the batch.
    proposed = [guide.propose(beam, size) for guide in reversed(guides)]
    candidates = Candidates.union([ends, Candidates(*required.wanted()), *proposed])
    sentences, length = beam.sentence_ids[candidates.rows], beam.words.shape[1]
    fits = np.where(candidates.words == END, length > 0, length < longest[sentences])
    bounds = beam.scores[candidates.rows] + sum(guide.bound(candidates) for guide in guides)
    allowed, progress = required.judge(*candidates)
    usable = np.flatnonzero(fits & allowed & np.isfinite(bounds))
    chosen = _chosen(sentences[usable], bounds[usable], progress[usable], 2 * size)
    # Prefixes that have only just met their requirements can crowd out those that are ready to end.
    chosen |= (candidates.words[usable] == END) & (progress[usable] > 0)
    return candidates.take(usable[chosen])


def _chosen(
    sentences: np.ndarray, scores: np.ndarray, progress: np.ndarray, size: int
) -> np.ndarray:
    """A mask of each sentence's best, and of its best at each degree of `progress`.

    The latter keep the prefixes that pay early for a required word (Post and Vilar 2018). The
    furthest degree has a whole beam of its own, or it would seldom find a good place to end.
    """
    chosen = ranks_within(sentences, scores) < size
    if progress.any():
        ranks = ranks_within(sentences * (progress.max() + 1) + progress, scores)
        leaders = np.flatnonzero(ranks == 0)
        chosen[leaders] |= ranks_within(sentences[leaders], scores[leaders]) < size
        furthest = np.zeros(sentences.max() + 1, progress.dtype)
        np.maximum.at(furthest, sentences, progress)
        chosen |= (progress == furthest[sentences]) & (ranks < size)
    return chosen
