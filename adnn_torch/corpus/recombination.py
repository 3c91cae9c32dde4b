"""New pairs from old ones: aligned phrases are replaced by others that were seen in a like context.

This applies a synchronous grammar once. The pair with its phrases taken out is a rule, and the
phrases' neighbouring words stand in for the label that a Hiero non-terminal lacks.
"""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged, offsets_of, pair_keys, ranges
from adnn_torch.corpus.aligned_pairs import AlignedPairs

_LONGEST_PHRASE = 4  # in words, on either side
_WORDS_PER_SWAP = 6
_MOST_PAIRS = 100_000  # that give fillers and are recombined; this bounds the memory


class Phrases(NamedTuple):
    """Phrase pairs, in the order of their source sides."""

    rows: np.ndarray  # [phrases]
    starts: np.ndarray  # [2, phrases]: in the `values` of the source and of the target
    ends: np.ndarray

    def take(self, which: np.ndarray) -> Phrases:
        return Phrases(self.rows[which], self.starts[:, which], self.ends[:, which])


def phrases_of(pairs: AlignedPairs, longest: int = _LONGEST_PHRASE) -> Phrases:
    """The phrase pairs that no link leaves, and whose edges on both sides are linked."""
    (f, e), words, rows = pairs.flat_links(), len(pairs.source.values), pairs.source.rows
    first, last = np.full(words + longest, len(pairs.target.values)), np.full(words + longest, -1)
    np.minimum.at(first, f, e)
    np.maximum.at(last, f, e)
    of_source = offsets_of(np.bincount(f, minlength=words))  # the links before each word
    of_target = offsets_of(np.bincount(e, minlength=len(pairs.target.values)))

    a = np.flatnonzero(last >= 0)
    c, d, found = first[a], last[a] + 1, []
    for length in range(1, longest + 1):
        b = a + length
        c, d = np.minimum(c, first[b - 1]), np.maximum(d, last[b - 1] + 1)
        fits = (b <= pairs.source.offsets[rows[a] + 1]) & (last[b - 1] >= 0) & (d - c <= longest)
        spans = np.stack([a, c, b, d])[:, fits]
        links = of_source[spans[2]] - of_source[spans[0]], of_target[spans[3]] - of_target[spans[1]]
        found.append(spans[:, links[0] == links[1]])
    spans = np.hstack(found)
    spans = spans[:, np.argsort(spans[0], kind="stable")]
    return Phrases(rows[spans[0]], spans[:2], spans[2:])


class Recombiner:
    """Finds the phrases of `pairs` once, and which of them can stand for each other.

    A phrase has four neighbours, two in each language. Any two of them are a context. Its fillers
    are the distinct phrases that were seen in it, so a rare one is as likely as a common one.
    """

    def __init__(self, pairs: AlignedPairs) -> None:
        self._pairs = pairs
        self._phrases = phrases = phrases_of(pairs.take(slice(_MOST_PAIRS)))
        kinds, neighbours = _kinds(pairs, phrases), _neighbours(pairs, phrases)
        fillers, contexts, count = [], [], 0
        for one, other in combinations(neighbours, 2):
            distinct, own = np.unique(pair_keys(one, other), return_inverse=True)
            _, examples = np.unique(pair_keys(own, kinds), return_index=True)
            fillers.append(Ragged(examples, offsets_of(np.bincount(own[examples]))))
            contexts.append((own + count).astype(np.int32))
            count += len(distinct)
        self._fillers = Ragged.concatenate(fillers)  # a row of phrases for each context
        self._contexts = np.stack(contexts, 1)  # [phrases, 6]
        self._choices = self._fillers.lengths[self._contexts] > 1
        offsets = np.searchsorted(phrases.rows, np.arange(len(pairs.source) + 1))
        has_choice = self._choices.sum(1) > 0
        self._replaceable = Ragged(np.arange(len(kinds)), offsets).where(has_choice)

    def recombined(self, share: float, random: np.random.Generator) -> AlignedPairs:
        """All the pairs, of which this `share` has some phrases replaced: more if it is longer."""
        lengths, candidates = self._pairs.source.lengths, self._replaceable
        swaps = random.integers(1, 2 + lengths // _WORDS_PER_SWAP)
        swaps *= (random.random(len(lengths)) < share) & (candidates.lengths > 0)
        draws = np.arange(len(lengths)).repeat(swaps)
        drawn = np.unique(candidates.offsets[draws] + random.integers(candidates.lengths[draws]))
        holes = candidates.values[drawn]
        starts, ends = self._phrases.starts[0, holes], self._phrases.ends[0, holes]
        holes = holes[starts >= np.maximum.accumulate(np.r_[0, ends])[:-1]]  # none may overlap

        choices = self._choices[holes]
        contexts = self._contexts[holes, (choices * random.random(choices.shape)).argmax(1)]
        starts, ends = self._fillers.offsets[contexts], self._fillers.offsets[contexts + 1]
        fillers = self._phrases.take(self._fillers.values[random.integers(starts, ends)])
        return _replaced(self._pairs, self._phrases.take(holes), _cut_out(self._pairs, fillers))


def _cut_out(pairs: AlignedPairs, phrases: Phrases) -> AlignedPairs:
    """The `phrases` as pairs of their own."""
    sides, firsts = [], []
    for side, starts, ends in zip(pairs[:2], phrases.starts, phrases.ends, strict=True):
        places, offsets = ranges(starts, ends - starts)
        sides.append(Ragged(side.values[places], offsets))
        firsts.append(starts - side.offsets[phrases.rows])
    links = pairs.links.take(phrases.rows)
    inner = links.values - np.stack(firsts, 1)[links.rows]
    is_inside = (inner[:, 0] >= 0) & (inner[:, 0] < sides[0].lengths[links.rows])
    return AlignedPairs(sides[0], sides[1], Ragged(inner, links.offsets).where(is_inside))


def _replaced(pairs: AlignedPairs, holes: Phrases, fillers: AlignedPairs) -> AlignedPairs:
    """The `pairs` with a filler in each of the `holes`, which do not overlap."""
    sides, moved, is_kept = [], [], []
    for side, filler, starts, ends in zip(
        pairs[:2], fillers[:2], holes.starts, holes.ends, strict=True
    ):
        kept = np.ones(len(side.values), bool)
        kept[ranges(starts, ends - starts)[0]] = False
        sizes = kept.astype(np.int64)
        sizes[starts] = filler.lengths
        new = offsets_of(sizes)  # where each old word goes, or the filler that takes its place
        words = np.empty(new[-1], side.values.dtype)
        words[new[:-1][kept]] = side.values[kept]
        words[inserted := ranges(new[starts], filler.lengths)[0]] = filler.values
        sides.append(Ragged(words, new[side.offsets]))
        moved.append((new, inserted))
        is_kept.append(kept)

    old, added = pairs.flat_links(), fillers.flat_links()
    f, e = (
        np.r_[new[own[is_kept[0][old[0]]]], inserted[theirs]]
        for (new, inserted), own, theirs in zip(moved, old, added, strict=True)
    )
    order, (source, target) = np.lexsort((e, f)), sides
    f, e = f[order], e[order]
    links = np.stack([source.columns[f], target.columns[e]], 1).astype(pairs.links.values.dtype)
    return AlignedPairs(source, target, Ragged(links, np.searchsorted(f, source.offsets)))


def _kinds(pairs: AlignedPairs, phrases: Phrases) -> np.ndarray:
    """[phrases]: a number that those with the same words share."""
    kinds = np.zeros(len(phrases.rows), np.int64)
    for side, starts, ends in zip(pairs[:2], phrases.starts, phrases.ends, strict=True):
        for place in range(_LONGEST_PHRASE):
            words = side.values.take(starts + place, mode="clip") * (starts + place < ends)
            kinds = np.unique(pair_keys(kinds, words), return_inverse=True)[1]
    return kinds


def _neighbours(pairs: AlignedPairs, phrases: Phrases) -> list[np.ndarray]:
    """The words before and after each phrase on both sides, with 0 at a sentence's edge."""
    neighbours = []
    for side, starts, ends in zip(pairs[:2], phrases.starts, phrases.ends, strict=True):
        words, _ = side.joined()
        neighbours += [words[starts + phrases.rows], words[ends + phrases.rows + 1]]
    return neighbours
