"""The beam as a system's second pass: its scorers and weights, and the search's rivals."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

import numpy as np
import torch

from adnn_torch._core import MAX_NGRAM_ORDER
from adnn_torch.base.devices import block_size
from adnn_torch.base.imports import Spec
from adnn_torch.base.progress import track
from adnn_torch.base.ragged import Ragged, offsets_of, row_ids
from adnn_torch.features.base import Rescorer
from adnn_torch.features.steps import StepScorer, TextScorer
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.search.first_pass import Request, SearchResult
from adnn_torch.search.kbest import Lists
from adnn_torch.search.ngram_posteriors import NgramPosteriors
from adnn_torch.second_pass.base import SecondPass, hypothesis_batch, like_lengths
from adnn_torch.second_pass.beam.evidence import COUNTS, count_values, for_core, forest_values
from adnn_torch.second_pass.beam.guide import Guide
from adnn_torch.second_pass.beam.required_words import Requirement, has_requirements, required_words
from adnn_torch.second_pass.beam.search import Finished, Pruning, Sentence, beam_search
from adnn_torch.second_pass.beam.spellings import Speller
from adnn_torch.second_pass.settings import BeamSettings
from adnn_torch.text.vocabulary import UNKNOWN

NGRAMS = tuple(f"{n}-grams" for n in range(1, MAX_NGRAM_ORDER + 1))

_INITIAL_WEIGHTS = dict.fromkeys(NGRAMS, 0.5) | {"words": 0.3, "new_words": 0.0}
_INITIAL_SHARPNESS = 0.15
_WORDS_PER_BATCH = 24_000  # source words with their padding, times the beam's size
_WORDS_FOR_TEXT_SCORERS = 2000  # the same with a large network, all of whose states are kept
# A translation's length may be from 0.85 to 1.5 times the search's, give or take two words.
_LEAST_RATIO, _MOST_RATIO, _LENGTH_GRACE = 0.85, 1.5, 2
_JUDGES_REACH = 4.0  # a judge seldom prefers a losing translation by more than so many nats
_DERIVATIONS = 500  # of the search's best, among which the nearest to a translation is sought


class Beam(SecondPass):
    """A linear model of the n-gram posteriors of each order, two counts, and the scorers' values.

    Step scorers guide the search, and any other scorer judges the translations that it finishes.
    `sharpness` is the language model's weight in the forest's posteriors.
    """

    kind = "beam"
    settings: BeamSettings
    sharpness: float

    def __init__(
        self,
        settings: BeamSettings,
        model: AdditiveModel,
        scorers: Mapping[str, Rescorer],
        specs: Mapping[str, Spec],
        weights: Mapping[str, float],
        sharpness: float | None,
    ) -> None:
        sharpness = _INITIAL_SHARPNESS if sharpness is None else sharpness
        super().__init__(settings, model, scorers, specs, weights, sharpness)
        self.step_scorers = {n: s for n, s in self.scorers.items() if isinstance(s, StepScorer)}
        if not self.step_scorers:
            raise ValueError("a beam needs a step scorer")
        self._spellers: dict[str, Speller] = {}
        # A new step scorer gets an even share, and their weights still sum to one.
        names = self.step_names
        tuned = [name for name in names if name in weights]
        self.weights |= dict.fromkeys(names, 1 / len(names))
        self.weights |= {name: weights[name] * (len(tuned) / len(names)) for name in tuned}

    def __getstate__(self) -> dict[str, object]:
        """The core's spellings do not travel between processes, and are made again."""
        return vars(self) | {"_spellers": {}}

    def _own_weights(self, tuned: Mapping[str, float]) -> dict[str, float]:
        names = [*(NGRAMS if self.settings.forest else ()), *COUNTS]
        return {name: tuned.get(name, _INITIAL_WEIGHTS[name]) for name in names}

    @property
    def step_names(self) -> list[str]:
        """The names of the step scorers' weights."""
        return [self.names_of(name)[0] for name in self.step_scorers]

    def always_needs_search(self, request: Request) -> bool:
        settings = self.settings
        return settings.forest or settings.copy_unknown or request.confidence or request.derivations

    def needs(self, table: RuleTable, request: Request) -> Request | None:
        settings, wanted = self.settings, self.always_needs_search(request)
        if not (wanted or has_requirements(table) or _is_settled(table).any()):
            return None
        k = max(settings.rivals * settings.forest, _DERIVATIONS * request.derivations, 1)
        sharpnesses = [self.sharpness] if settings.forest else []
        return replace(request, k=k, distinct=k > 1, sharpnesses=sharpnesses)

    def decode(self, table: RuleTable, searched: SearchResult | None, k: int) -> Lists:
        return self.output(table, searched, self.search(table, searched, k), k)

    @torch.no_grad()
    def search(self, table: RuleTable, searched: SearchResult | None, k: int) -> Finished:
        """The candidates for each sentence's k best, with the failures from which tuning learns."""
        parts = list(self._searches(table, searched, k))
        translated = np.concatenate([np.empty(0, int), *(part.sentence_ids for part in parts)])
        # The search's own best meets every requirement, and an empty line stays empty.
        left = np.setdiff1d(np.arange(len(table.sentences)), translated)
        if len(left) or not parts:
            words = _best(searched).take(left) if searched else Ragged.from_rows([[]] * len(left))
            parts.append(self.scored(table, searched, left, words, self.step_scorers))
        found = Finished.concatenate(parts)
        found = self._contenders(found.take(np.argsort(found.sentence_ids, kind="stable")), k)
        self._fill(table, found, [name for name in self.scorers if name not in self.step_scorers])
        self._fill(table, found, self._judges, judging=True)
        return found

    def output(
        self, table: RuleTable, searched: SearchResult | None, found: Finished, k: int
    ) -> Lists:
        """The k best of what `search` has `found`, or the first pass's best where that failed.

        On a line unlike those it has learned from, a network gives up early or never ends. Held to
        a length, it only repeats itself. So a winner of a far different length is a failure.
        Of a single word it makes a sentence, whatever that word means.
        """
        found = self._contenders(found, k)
        if searched:
            has_failed = _is_settled(table)
            if self.settings.has_rivals and not self._has_translator:
                expected, lengths = _best(searched).lengths, found.top(self.vector, 1).words.lengths
                has_failed |= lengths < _LEAST_RATIO * expected - _LENGTH_GRACE
                has_failed |= lengths > _MOST_RATIO * expected + _LENGTH_GRACE
            if len(failed := np.flatnonzero(has_failed)):
                kept = found.take(np.flatnonzero(~has_failed[found.sentence_ids]))
                instead = self.scored(table, searched, failed, _best(searched).take(failed))
                found = Finished.concatenate([kept, instead])
        sentence_ids, words, values = found.top(self.vector, k)
        offsets = offsets_of(np.bincount(sentence_ids, minlength=len(table.sentences)))
        features = dict(zip(self.weights, values.T, strict=True))
        return Lists(table, offsets, values @ self.vector, words, features=features)

    def rivals(self, table: RuleTable, searched: SearchResult) -> Finished:
        """The search's own best translations. On a long sentence they often outscore the beam's."""
        best = searched.kbest.top(max(self.settings.rivals, 1))
        return self.scored(table, searched, row_ids(best.offsets), best.words)

    def scored(
        self,
        table: RuleTable,
        searched: SearchResult | None,
        sentence_ids: np.ndarray,
        words: Ragged,
        scorers: Iterable[str] | None = None,
    ) -> Finished:
        """Any `words` with their values. If only some `scorers` are named, the others give zero."""
        own = [count_values(words, table.target_vocabulary.known)]
        if posteriors := self._posteriors(searched):
            own.insert(0, forest_values(posteriors, sentence_ids, words))
        values = np.zeros((len(words), len(self.weights)))
        values[:, : self._own_columns] = np.hstack(own)
        found = Finished(sentence_ids, words, values)
        self._fill(table, found, self.scorers if scorers is None else scorers)
        return found

    def _fill(
        self, table: RuleTable, found: Finished, scorers: Iterable[str], judging: bool = False
    ) -> None:
        """Write these scorers' values of whole translations into `found`, or those of `judge`."""
        links = partial(_no_links, len(found.words))
        for name in scorers:
            values = self.rescore(name, table, found.sentence_ids, found.words, links, judging)
            found.values[:, self._columns(self.names_of(name)[judging:])] = values

    @property
    def _has_translator(self) -> bool:
        """Such a scorer knows more than the first pass, whose length and copies do not bind it."""
        return any(isinstance(s, TextScorer) and s.translates for s in self.step_scorers.values())

    @property
    def _judges(self) -> list[str]:
        """The step scorers that have further values for a finished translation."""
        return [name for name, scorer in self.step_scorers.items() if scorer.width > 1]

    def _contenders(self, found: Finished, k: int) -> Finished:
        """The translations that are worth judging, which costs as much as finding them did."""
        if not self._judges or len(self.step_scorers) < len(self.scorers):
            return found
        weights = self.vector
        judged = self._columns(n for name in self._judges for n in self.names_of(name)[1:])
        reach, weights[judged] = _JUDGES_REACH * np.abs(weights[judged]).sum(), 0
        found = found.top(weights, max(k, self.settings.size))
        scores, firsts = found.values @ weights, found.sentence_ids.searchsorted(found.sentence_ids)
        is_near = scores >= scores[firsts] - reach
        return found.take(np.flatnonzero(is_near | (np.arange(len(scores)) < firsts + k)))

    def _columns(self, names: Iterable[str]) -> list[int]:
        return list(map(list(self.weights).index, names))

    @cached_property
    def _own_columns(self) -> int:
        """How many weights come before those of the scorers."""
        return len(self._own_weights({}))

    def _posteriors(self, searched: SearchResult | None) -> NgramPosteriors | None:
        return searched.posteriors[self.sharpness] if searched and self.settings.forest else None

    def _pruning(self, k: int) -> Pruning:
        """Bonuses can raise any prefix, so no limit is safe. These are in nats, as the step
        scorers' weights sum to one. They grow with the beam, the list, and what one word can earn.
        """
        bonus = sum(max(self.weights.get(name, 0), 0) for name in (*NGRAMS, "words"))
        margin = 1 + bonus / 2 + 1.5 * math.log(k)
        threshold = margin + 1 + math.log(self.settings.size)
        return Pruning(self.settings.size, threshold, margin, math.inf)

    def _searches(
        self, table: RuleTable, searched: SearchResult | None, k: int
    ) -> Iterator[Finished]:
        """A search for each batch of sentences. Only the step scorers have their values."""
        vocabulary, device, weights = (
            table.target_vocabulary,
            self.model.device,
            self.vector.tolist(),
        )
        kbest = searched.kbest if searched else None
        copies = self.settings.copy_unknown and not self._has_translator
        required, reserved = required_words(table, kbest, copies)
        sentences = self._sentences(table, searched, required)
        posteriors, own = for_core(self._posteriors(searched)), weights[: self._own_columns]
        stepped = self._columns(self.step_names)
        for name, scorer in self.step_scorers.items():
            if name not in self._spellers:
                self._spellers[name] = Speller(scorer, table.tokenizers.target)
        keeps_all = any(isinstance(scorer, TextScorer) for scorer in self.step_scorers.values())
        words = block_size(_WORDS_FOR_TEXT_SCORERS if keeps_all else _WORDS_PER_BATCH, device)
        words = max(words // self.settings.size, 1)
        for batch in track(like_lengths(table.sentences.lengths, words), "beam"):
            empty, links = Ragged.from_rows([[]] * len(batch)), partial(_no_links, len(batch))
            sources = hypothesis_batch(table, batch, empty, links, device)
            guides = [
                Guide(self._spellers[name], weights[column], sources, vocabulary)
                for name, column in zip(self.step_scorers, stepped, strict=True)
            ]
            drafts = [guide.drafted([sentences[n].longest for n in batch]) for guide in guides]
            chosen = [
                sentences[n].for_core(vocabulary.known, chain(*own_drafts))
                for n, *own_drafts in zip(batch, *drafts, strict=True)
            ]
            limits = vocabulary.known, reserved
            found = beam_search(chosen, posteriors, own, guides, *limits, self._pruning(k))
            values = np.zeros((len(found.values), len(weights)))
            values[:, [*range(self._own_columns), *stepped]] = found.values
            yield found._replace(values=values)

    def _sentences(
        self, table: RuleTable, searched: SearchResult | None, required: list[list[Requirement]]
    ) -> list[Sentence]:
        """What holds for each sentence's translations."""
        vocabulary, longest = table.target_vocabulary, 3 * table.sentences.lengths + 10
        copies = vocabulary.encode(table.source_vocabulary.spell(table.sentences))
        rivals: list[list[list[int]]] = [[] for _ in required]
        if searched and self.settings.has_rivals:
            best = searched.kbest.top(self.settings.rivals)
            for sentence, words in zip(row_ids(best.offsets).tolist(), best.words, strict=True):
                rivals[sentence].append(words.tolist())
            if not self._has_translator:
                # One word beyond what `output` accepts is enough to show that the beam has failed.
                most = _MOST_RATIO * _best(searched).lengths + _LENGTH_GRACE
                longest = np.minimum(longest, most.astype(int) + 1)
        sentences = []
        for n, words in enumerate(copies.where(copies.values != UNKNOWN)):
            given = table.given[n] if table.given else None
            openings = [ids.tolist() for ids in vocabulary.encode(given.forms)] if given else []
            most = int(longest[n]) + max(map(len, openings), default=0)
            sentences.append(Sentence(n, most, words.tolist(), required[n], openings, rivals[n]))
        return sentences


def _best(searched: SearchResult) -> Ragged:
    """The words of each sentence's best translation in the first pass."""
    return searched.kbest.words.take(searched.kbest.offsets[:-1])


def _is_settled(table: RuleTable) -> np.ndarray:
    """[sentences]: which are a single word, or have a translation that is given whole."""
    sentences = table.source_vocabulary.spell(table.sentences)
    settled = np.array([*map(table.tokenizers.source.is_one_word, sentences)], bool)
    settled[[n for n, given in enumerate(table.given) if given and given.is_whole]] = True
    return settled


def _no_links(translations: int) -> Ragged:
    """The beam aligns no words."""
    return Ragged(np.empty((0, 2), np.int64), np.zeros(translations + 1, np.int64))
