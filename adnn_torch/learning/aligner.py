"""Aligning new pairs one at a time, by the model's links and those of the pairs before them.

Each direction is an HMM whose emissions are the links' relative frequencies, smoothed towards
the words' own. A word that has found its partner then becomes a poor partner for others, which is
what pairs the new words with each other. The directions are joined as in training.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adnn_torch import _core
from adnn_torch.corpus.pair_aligner import link_posteriors
from adnn_torch.learning.lexicon import Lexicon
from adnn_torch.learning.whole_words import with_whole_words
from adnn_torch.text.tokenizing.spacing import JOINED
from adnn_torch.text.vocabulary import NULL

_STEM = 4  # letters that cognates share
_SAME_SPELLING = 0.3  # added to t(word | a word that is spelled alike)
_TAKEN = 0.95  # of its appeal that a word loses by being surely linked to another
_UNLINKED_PRIOR = 0.15  # a count, for each word
_LEAST_POSTERIOR = 0.2  # of a link


class Aligned(NamedTuple):
    links: np.ndarray  # [links, 2]: source and target positions
    source_lexical: np.ndarray  # each word's term of ln lex(f|e)
    target_lexical: np.ndarray  # and of ln lex(e|f)


class Aligner:
    """Word ids are those of `lexicon`, and any higher ones for new words."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._links: defaultdict[int, Counter[int]] = defaultdict(Counter)  # NULL is on both sides
        self._sources, self._targets = Counter[int](), Counter[int]()
        self._totals = lexicon.source_counts.sum() + 1000, lexicon.target_counts.sum() + 1000
        self._unlinked_total = lexicon.unlinked_targets.sum() + 1

    def learn(
        self, source: list[int], target: list[int], spellings: tuple[Sequence[str], Sequence[str]]
    ) -> Aligned:
        """Align a pair, and `count` it."""
        joint, sources, targets = self._counts(source, target)
        links = self._aligned(joint, sources, targets, _likeness(*spellings))
        links = with_whole_words(links, *spellings)
        self.count(source, target, links)

        # As in `grammar/index.py`, a term is the mean w(word | linked word), or w(word | NULL).
        f, e = links.T
        both = joint[f, e] + 1
        share = self._unlinked_total / self._totals[1]
        of_source = _terms(
            f, both / (targets[e] + 1), (joint[:-1, -1] + 1) / (share * self._totals[0])
        )
        of_target = _terms(e, both / (sources[f] + 1), (joint[-1, :-1] + 1) / self._unlinked_total)
        return Aligned(links, of_source, of_target)

    def count(self, source: list[int], target: list[int], links: np.ndarray) -> None:
        """Let an aligned pair inform those that follow."""
        self._sources.update(source)
        self._targets.update(target)
        linked = links.tolist()
        for f, e in linked:
            self._links[source[f]][target[e]] += 1
        for f in set(range(len(source))).difference(f for f, _ in linked):
            self._links[source[f]][NULL] += 1
        for e in set(range(len(target))).difference(e for _, e in linked):
            self._links[NULL][target[e]] += 1

    def _counts(
        self, source: list[int], target: list[int]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the links, as [source + 1, target + 1] with NULL last, and of each side's words."""
        lexicon, columns = self._lexicon, [*target, NULL]
        known = len(lexicon.source_counts)
        rows = [lexicon.links_of(f) if f < known else {} for f in source]
        rows.append(dict(zip(target, _at(lexicon.unlinked_targets, target).tolist(), strict=True)))
        old, new = (
            np.array([[row.get(e, 0) for e in columns] for row in table], float)
            for table in (rows, [self._links[f] for f in (*source, NULL)])
        )
        return (
            old + new,
            _at(lexicon.source_counts, source) + [self._sources[f] for f in source],
            _at(lexicon.target_counts, target) + [self._targets[e] for e in target],
        )

    def _aligned(
        self, joint: np.ndarray, sources: np.ndarray, targets: np.ndarray, likeness: np.ndarray
    ) -> np.ndarray:
        forwards = _emissions(joint.T, targets, sources, self._totals[1], likeness.T)
        backwards = _emissions(joint, sources, targets, self._totals[0], likeness)
        of_targets, of_sources = link_posteriors(*forwards).T, link_posteriors(*backwards)
        sure = of_targets * of_sources  # [source, target]
        source_free, target_free = (
            1 - _TAKEN * (sure.sum(axis, keepdims=True) - sure).clip(0, 1) for axis in (1, 0)
        )
        of_targets = link_posteriors(forwards[0] * source_free.T, forwards[1]).T
        of_sources = link_posteriors(backwards[0] * target_free, backwards[1])
        return _core.grow_diag_final_and(
            _best(of_targets.T),
            np.array([0, len(targets)]),
            _best(of_sources),
            np.array([0, len(sources)]),
        )[0]


def _emissions(
    joint: np.ndarray, explained: np.ndarray, given: np.ndarray, total: int, likeness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """t(explained word | given word), and the weight of no link, over the word's own frequency."""
    frequencies = (explained[:, None] + 1) / total
    smoothing = np.sqrt(given + 1)
    ratios = (joint[:-1, :-1] / frequencies + smoothing) / (given + smoothing)
    unlinked = (joint[:-1, -1] + _UNLINKED_PRIOR) / (explained + 1)
    return ratios + _SAME_SPELLING * likeness / frequencies, unlinked


def _best(posteriors: np.ndarray) -> np.ndarray:
    """Each row's likeliest link, or -1 if it more likely has none."""
    is_linked = posteriors.max(1) > np.maximum(1 - posteriors.sum(1), _LEAST_POSTERIOR)
    return np.where(is_linked, posteriors.argmax(1), -1).astype(np.int16)


def _likeness(source: Sequence[str], target: Sequence[str]) -> np.ndarray:
    """[source, target]: 1 for words of one spelling, and a little for those that begin alike."""
    f, e = ([word.strip(JOINED).lower() for word in words] for words in (source, target))
    same = np.equal.outer(f, e)
    alike = np.equal.outer(*([word[:_STEM] for word in words] for words in (f, e)))
    return np.maximum(same, 0.1 * alike)


def _terms(linked: np.ndarray, weights: np.ndarray, unlinked: np.ndarray) -> np.ndarray:
    counts = np.bincount(linked, minlength=len(unlinked))
    means = np.bincount(linked, weights, len(unlinked)) / counts.clip(1)
    return np.log(np.where(counts, means, unlinked).clip(max=1)).astype(np.float32)


def _at(counts: np.ndarray, words: list[int]) -> np.ndarray:
    """The counts of these words, which are zero for new ones."""
    ids = np.array(words)
    return counts.take(ids, mode="clip") * (ids < len(counts))
