"""Forced decoding: the best derivation of one given translation, found exactly.

This is Viterbi parsing of both sentences at once. An *item* says that a *cell* can spell the
translation's words from `begin` to `end`. There is a cell for each source span, and also one for
each n-gram of the translation, whose items are its occurrences. A rule's target side is then a
short sequence of cells, and applying it is a join of their items, end to beginning. All rules over
all source spans of one width are joined together, as arrays.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.base.ragged import Ragged, offsets_of
from adnn_torch.grammar.table import NO_POSITION, UNLINKED, RuleTable
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.search.kbest import KBest, Scores, sentence_lm_scores, weights_of
from adnn_torch.search.model import Model
from adnn_torch.text.source import Source
from adnn_torch.text.vocabulary import NULL, X1, X2

if TYPE_CHECKING:
    from adnn_torch.search.forced_words import ForcedWords

PATIENCE = 50_000_000  # a `limit` that is reached in a few seconds

_PARTS = 5  # of a target side: two non-terminals, and the runs of words around them
_EMPTY = 0  # the cell of the n-gram with no words, which pads a target side
_ROWS_AT_ONCE = 200_000  # bounds a join's memory


class TooAmbiguousError(Exception):
    """The rules fit the translation in more ways than the caller would wait for."""


def force(
    first_pass: FirstPass[Model], source: Source, target: Sequence[str], limit: float = math.inf
) -> KBest | None:
    """None if no derivation gives `target`. The language models' scores are the same for all.

    Text that repeats a word or two has very many partial derivations. Once more than `limit` have
    been tried, this raises `TooAmbiguousError`.
    """
    if source.lattice:
        raise InputError("forced decoding takes a sentence, and not a lattice; give one path.")
    table = first_pass.table([replace(source, reference=(), prefix="", taught=None)])
    scores, words = first_pass.model.scores(table), table.target_vocabulary.encode([target])
    of_words = first_pass.model.forced_words(table, words.values) if source.words else None
    chart = _Chart(table, scores, words.values.tolist(), limit, of_words)
    if (glued := chart.glued(scores.glue_weight)) is None:
        return None
    score, pieces = glued
    score += of_words.sentence_end if of_words else 0
    uses = np.array([use for item in pieces for use in chart.uses(item)], np.int32).reshape(-1, 4)
    lm = sentence_lm_scores(table, first_pass.lms, words)
    glue = np.array([max(len(pieces) - 1, 0)], np.float32)
    total = score + lm @ np.array(weights_of(first_pass.lms, scores.lm_weights), np.float32)
    rules = Ragged(uses[:, 0], np.array([0, len(uses)]))
    return KBest(table, np.array([0, 1]), total, words, lm, glue, rules, uses[:, 1], uses[:, 2:])


class _Candidates:
    """The rules at sites whose runs of words all occur in the translation."""

    def __init__(
        self, table: RuleTable, scores: Scores, ngrams: dict[tuple[int, ...], int]
    ) -> None:
        targets, vocabulary = table.rules.targets, [ngram[0] for ngram in ngrams if len(ngram) == 1]
        strangers = np.isin(targets.values, [X1, X2, *vocabulary], invert=True)
        sides = np.full((len(targets), _PARTS), _EMPTY, np.int32)
        usable = targets.sums(strangers.astype(int)) == 0
        for rule in np.flatnonzero(usable).tolist():
            if (cells := _cells_of(targets[rule].tolist(), ngrams)) is None:
                usable[rule] = False
            else:
                sides[rule, : len(cells)] = cells
        rules, sites = table.candidates(0, 1)
        totals = scores.rules[rules] + (0 if scores.candidates is None else scores.candidates)
        self.rules, self.sites, self.scores = (a[usable[rules]] for a in (rules, sites, totals))
        self.sides = sides[self.rules]  # [candidates, parts]: an n-gram's cell, or -X1 or -X2

        patterns = table.rules.patterns[table.sites.patterns[self.sites]]
        positions = table.sites.positions[self.sites].astype(int)
        rows, last = np.arange(len(patterns)), (patterns != NULL).sum(1) - 1
        # Whether a non-terminal opens or closes the source side, and the span of its words.
        self.left, self.right = (positions[rows, at] == NO_POSITION for at in (0, last))
        self.first = positions[rows, self.left.astype(int)]
        self.stop = positions[rows, last - self.right] + 1
        # The words before and after each non-terminal: [candidates, 2].
        places = np.stack([(patterns == symbol).argmax(1) for symbol in (X1, X2)], 1)
        padded = np.pad(positions, [(0, 0), (1, 1)], constant_values=NO_POSITION)
        self.before, self.after = (padded[rows[:, None], places + shift] for shift in (0, 2))

    def placed(self, width: int, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Each way to cover `width` of `length` source words: the candidate, and its beginning."""
        spare = width - (self.stop - self.first)
        fewest_before = np.maximum(self.left, spare - (length - self.stop) * self.right)
        most_before = np.minimum(self.first * self.left, spare - self.right)
        candidates, before = _ranges(fewest_before, np.maximum(most_before + 1, fewest_before))
        return candidates, self.first[candidates] - before

    def holes(
        self, candidates: np.ndarray, begins: np.ndarray, width: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where X1 and X2 begin and end, [candidates, 2] each; arbitrary for one that is absent."""
        before, after, begins = self.before[candidates], self.after[candidates], begins[:, None]
        return (
            np.where(before == NO_POSITION, begins, before + 1),
            np.where(after == NO_POSITION, begins + width, after),
        )


def _cells_of(side: list[int], ngrams: dict[tuple[int, ...], int]) -> list[int] | None:
    """A target side as a row of `_Candidates.sides`, or None if the translation lacks a run."""
    cells = []
    for is_word, group in groupby(side, lambda symbol: symbol > X2):
        symbols = tuple(group)
        if is_word and symbols not in ngrams:
            return None
        cells += [ngrams[symbols]] if is_word else [-symbol for symbol in symbols]
    return cells


def _ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each number in each of these ranges, after the index of its range."""
    offsets = offsets_of(stops - starts)
    rows = np.repeat(np.arange(len(starts)), stops - starts)
    return rows, np.arange(len(rows)) + (starts - offsets[:-1])[rows]


class _Items(NamedTuple):
    slot: np.ndarray  # the cell and the beginning, as one number
    end: np.ndarray
    score: np.ndarray
    candidate: np.ndarray  # -1 for an n-gram
    parts: np.ndarray  # [items, parts]: the items that it was joined from
    edges: np.ndarray  # [items, 2]: with word features, its first and last words' affiliations

    @classmethod
    def concatenate(cls, groups: Sequence[_Items]) -> _Items:
        return cls(*map(np.concatenate, zip(*groups, strict=True)))

    def best(self) -> _Items:
        """The best of those with each slot, end and edges, sorted by slot."""
        key = self.slot * (self.end.max(initial=0) + 1) + self.end
        for edge in self.edges.T:
            key = key * (edge.max(initial=0) + 2) + edge - UNLINKED
        order = np.lexsort((-self.score, key))
        kept = order[np.diff(key[order], prepend=-1) != 0]
        return _Items(*(column[kept] for column in self))


class _Chart:
    """`items` are sorted by slot. The n-grams' cells come first, then the spans by their width."""

    def __init__(
        self,
        table: RuleTable,
        scores: Scores,
        target: list[int],
        limit: float,
        of_words: ForcedWords | None,
    ) -> None:
        self._length, self._places = len(table.sentences.values), len(target) + 1
        self._rows_left, self._of_words = limit, of_words
        longest = int(table.rules.targets.lengths.max(initial=0))
        ngrams: dict[tuple[int, ...], int] = {(): _EMPTY}
        occurrences = [
            (ngrams.setdefault(tuple(target[begin:end]), len(ngrams)) * self._places + begin, end)
            for begin in range(self._places)
            for end in range(begin, min(begin + longest + 1, self._places))
        ]
        slots, ends = np.array(sorted(occurrences)).T
        nothing = np.full((len(slots), _PARTS), -1)
        edges = np.full((len(slots), 2), UNLINKED)
        self.items = _Items(slots, ends, np.zeros(len(slots)), nothing[:, 0], nothing, edges)
        self._ngram_cells, self._candidates = len(ngrams), _Candidates(table, scores, ngrams)
        for width in range(1, min(table.max_span, self._length) + 1):
            if found := list(self._items_of_width(width)):
                self.items = _Items.concatenate([self.items, _Items.concatenate(found).best()])

    def glued(self, glue_weight: float) -> tuple[float, list[int]] | None:
        """The best items that cover both sentences one after another, after their total score.

        A prefix of the translation is its length and, with word features, its last affiliation.
        """
        jumps = self._of_words.jumps if self._of_words else np.zeros((1, 1))
        pieces, origins = np.flatnonzero(self.items.candidate >= 0), len(jumps)
        rows, before = _ranges(0 * pieces, np.minimum(self._spans(pieces)[0] + 1, origins))
        pieces = pieces[rows]
        (begins, ends), (first, last) = self._spans(pieces), self.items.edges[pieces].T
        starts = self.items.slot[pieces] % self._places * origins + before
        stops = self.items.end[pieces] * origins + np.where(last == UNLINKED, before, last + 1)
        scores = self.items.score[pieces] + glue_weight * (begins > 0)
        scores += (first != UNLINKED) * jumps[before, first]
        best = np.full((self._length + 1, self._places * origins), -np.inf)  # of pairs of prefixes
        best[0, 0] = 0
        for end in range(1, self._length + 1):
            here = np.flatnonzero(ends == end)
            np.maximum.at(best[end], stops[here], best[begins[here], starts[here]] + scores[here])
        whole = best[-1, -origins:] + jumps[:, -1]  # with the jump to </s>
        if whole.max() == -np.inf:
            return None
        totals, chosen = best[begins, starts] + scores, []
        end, stop = self._length, (self._places - 1) * origins + whole.argmax()
        while end:
            piece = np.where((ends == end) & (stops == stop), totals, -np.inf).argmax()
            chosen.append(pieces[piece])
            end, stop = begins[piece], starts[piece]
        return whole.max(), chosen[::-1]

    def uses(self, item: int) -> Iterator[tuple[int, ...]]:
        """The rule, site and source span of each use in an item's derivation, in pre-order."""
        candidate, parts = self.items.candidate[item], self.items.parts[item]
        rule, site = self._candidates.rules[candidate], self._candidates.sites[candidate]
        yield tuple(map(int, (rule, site, *self._spans(item))))
        children = parts[self.items.candidate[parts] >= 0]
        for child in sorted(children, key=self._spans):
            yield from self.uses(child)

    def _cells(self, begins: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return self._ngram_cells + (ends - begins - 1) * self._length + begins

    def _spans(self, items: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        cells = self.items.slot[items] // self._places
        extra, begins = np.divmod(cells - self._ngram_cells, max(self._length, 1))
        return begins, begins + extra + 1

    def _items_of_width(self, width: int) -> Iterator[_Items]:
        candidates, begins = self._candidates.placed(width, self._length)
        holes = self._cells(*self._candidates.holes(candidates, begins, width))
        sides = self._candidates.sides[candidates]
        sides = np.select([sides == -X1, sides == -X2], [holes[:, :1], holes[:, 1:]], sides)
        possible = np.isin(sides, self.items.slot // self._places, kind="table").all(1)
        candidates, begins, sides = candidates[possible], begins[possible], sides[possible]
        for rows, parts in self._joined(sides * self._places, np.arange(len(sides)), []):
            cells = self._cells(begins[rows], begins[rows] + width)
            slots = cells * self._places + self.items.slot[parts[:, 0]] % self._places
            scores = self._candidates.scores[candidates[rows]] + self.items.score[parts].sum(1)
            ends, edges = self.items.end[parts[:, -1]], np.full((len(rows), 2), UNLINKED)
            if self._of_words:
                added, edges = self._word_scores(self._of_words, candidates[rows], ends, parts)
                scores += added
            yield _Items(slots, ends, scores, candidates[rows], parts, edges).best()

    def _word_scores(
        self, of_words: ForcedWords, candidates: np.ndarray, ends: np.ndarray, parts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        sides, rows = self._candidates.sides[candidates], np.arange(len(parts))
        items = np.stack([parts[rows, (sides == -symbol).argmax(1)] for symbol in (X1, X2)])
        children = np.dstack([self.items.slot[items] % self._places, self.items.edges[items]])
        rules, sites = self._candidates.rules[candidates], self._candidates.sites[candidates]
        return of_words.of_rules(rules, sites, ends, children)

    def _joined(
        self, sides: np.ndarray, rows: np.ndarray, parts: list[np.ndarray]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """In batches, each way to complete these `rows` of `sides`, which are cells' first slots.

        `parts` has each row's item for the cells so far. Yields rows, and [rows, parts] of items.
        """
        if len(parts) == _PARTS:
            yield rows, np.stack(parts, 1)
            return
        lowest = sides[rows, len(parts)] + (self.items.end[parts[-1]] if parts else 0)
        beyond = lowest + (1 if parts else self._places)  # the first part may begin anywhere
        starts, stops = (np.searchsorted(self.items.slot, slots) for slots in (lowest, beyond))
        offsets = offsets_of(stops - starts)
        self._rows_left -= offsets[-1]
        if self._rows_left < 0:
            raise TooAmbiguousError
        cuts = np.searchsorted(offsets, np.arange(0, offsets[-1], _ROWS_AT_ONCE), "right") - 1
        for batch in map(slice, cuts, [*cuts[1:], None]):
            extended, items = _ranges(starts[batch], stops[batch])
            so_far = [part[batch][extended] for part in parts]
            yield from self._joined(sides, rows[batch][extended], [*so_far, items])
