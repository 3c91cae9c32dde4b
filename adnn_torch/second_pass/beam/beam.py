"""The beam as a system's second pass: its scorers and weights, and the search's rivals."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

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
from adnn_torch.second_pass.beam.evidence import (
    COUNTS,
    CountGuide,
    ForestGuide,
    count_values,
    forest_values,
)
from adnn_torch.second_pass.beam.required_words import has_requirements, required_words
from adnn_torch.second_pass.beam.requirements import Requirements
from adnn_torch.second_pass.beam.scorer_guide import ScorerGuide
from adnn_torch.second_pass.beam.search import Finished, Guide, beam_search
from adnn_torch.second_pass.beam.spellings import Spellings
from adnn_torch.second_pass.beam.text_guide import TextGuide
from adnn_torch.second_pass.settings import BeamSettings
from adnn_torch.text.vocabulary import FIRST_WORD, UNKNOWN

NGRAMS = tuple(f"{n}-grams" for n in range(1, MAX_NGRAM_ORDER + 1))

_INITIAL_WEIGHTS = dict.fromkeys(NGRAMS, 0.5) | {"words": 0.3, "new_words": 0.0}
_INITIAL_SHARPNESS = 0.3
_WORDS_PER_BATCH = 6000  # source words with their padding, times the beam's size
# A translation's length may be from 0.85 to 1.5 times the search's, give or take two words.
_LEAST_RATIO, _MOST_RATIO, _LENGTH_GRACE = 0.85, 1.5, 2
_DERIVATIONS = 500  # of the search's best, among which the nearest to a translation is sought


class Beam(SecondPass):
    """It weights the n-gram posteriors of each order, two counts, and each scorer's values.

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
        self._spellings: dict[str, Spellings] = {}
        # A new step scorer gets an even share, and their weights still sum to one.
        names = self.step_names
        tuned = [name for name in names if name in weights]
        self.weights |= dict.fromkeys(names, 1 / len(names))
        self.weights |= {name: weights[name] * (len(tuned) / len(names)) for name in tuned}

    def _own_weights(self, tuned: Mapping[str, float]) -> dict[str, float]:
        names = [*(NGRAMS if self.settings.forest else ()), *COUNTS]
        return {name: tuned.get(name, _INITIAL_WEIGHTS[name]) for name in names}

    @property
    def step_names(self) -> list[str]:
        """The names of the step scorers' weights."""
        return [self.names_of(name)[0] for name in self.step_scorers]

    def needs(self, table: RuleTable, request: Request) -> Request | None:
        settings = self.settings
        wanted = settings.forest, settings.copy_unknown, request.confidence, request.derivations
        if not (any(wanted) or has_requirements(table) or _is_one_word(table).any()):
            return None
        k = max(settings.rivals * settings.forest, _DERIVATIONS * request.derivations, 1)
        sharpnesses = [self.sharpness] if settings.forest else []
        return replace(request, k=k, distinct=k > 1, sharpnesses=sharpnesses)

    def decode(self, table: RuleTable, searched: SearchResult | None, k: int) -> Lists:
        return self.output(table, searched, self.search(table, searched), k)

    @torch.no_grad()
    def search(self, table: RuleTable, searched: SearchResult | None) -> Finished:
        """Every candidate of every sentence, with the failures from which tuning learns."""
        parts = list(self._searches(table, searched))
        translated = np.concatenate([np.empty(0, int), *(part.sentence_ids for part in parts)])
        # The search's own best meets every requirement, and an empty line stays empty.
        left = np.setdiff1d(np.arange(len(table.sentences)), translated)
        if len(left) or not parts:
            words = _best(searched).take(left) if searched else Ragged.from_rows([[]] * len(left))
            parts.append(self.scored(table, searched, left, words, self.step_scorers))
        found = Finished.concatenate(parts)
        found = found.take(np.argsort(found.sentence_ids, kind="stable"))
        self._fill(table, found, [name for name in self.scorers if name not in self.step_scorers])
        if searched and self.settings.has_rivals:
            return found.merged(self.rivals(table, searched))
        return found

    def output(
        self, table: RuleTable, searched: SearchResult | None, found: Finished, k: int
    ) -> Lists:
        """The k best of what `search` has `found`, or the first pass's best where that failed.

        On a line unlike those it has learned from, a network gives up early or never ends. Held to
        a length, it only repeats itself. So a winner of a far different length is a failure.
        Of a single word it makes a sentence, whatever that word means.
        """
        if searched:
            has_failed = _is_one_word(table)
            if self.settings.has_rivals:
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

    def _fill(self, table: RuleTable, found: Finished, scorers: Iterable[str]) -> None:
        """Write these scorers' values of whole translations into `found`."""
        links = partial(_no_links, len(found.words))
        for name in scorers:
            values = self.rescore(name, table, found.sentence_ids, found.words, links)
            found.values[:, self._columns(self.names_of(name))] = values

    def _columns(self, names: Iterable[str]) -> list[int]:
        return list(map(list(self.weights).index, names))

    @cached_property
    def _own_columns(self) -> int:
        """How many weights come before those of the scorers."""
        return len(self._own_weights({}))

    def _posteriors(self, searched: SearchResult | None) -> NgramPosteriors | None:
        return searched.posteriors[self.sharpness] if searched and self.settings.forest else None

    @property
    def _margin(self) -> float:
        """How far below a finished translation a prefix may fall before it is dropped.

        Bonuses can raise any prefix, so no margin is safe. This one allows for two nats, as the
        step scorers' weights sum to one, and for all the bonuses of two words.
        """
        return 2 + 2 * sum(max(self.weights.get(name, 0), 0) for name in (*NGRAMS, "words"))

    def _searches(self, table: RuleTable, searched: SearchResult | None) -> Iterator[Finished]:
        """A search for each batch of sentences. Only the guides' columns have their values."""
        size, lengths = self.settings.size, table.sentences.lengths
        kbest = searched.kbest if searched else None
        required, reserved = required_words(table, kbest, self.settings.copy_unknown)
        spellings = {name: self._spelled(name, table) for name in self.step_scorers}
        guided = [*range(self._own_columns), *self._columns(self.step_names)]
        words = block_size(_WORDS_PER_BATCH, self.model.device) // size
        for batch in track(like_lengths(lengths, words), "beam"):
            guides = list(self._guides(table, searched, batch, spellings))
            needs = Requirements([required[sentence] for sentence in batch], reserved)
            found = beam_search(guides, needs, 3 * lengths[batch] + 10, size, self._margin)
            values = np.zeros((len(found.values), len(self.weights)))
            values[:, guided] = found.values
            yield Finished(batch[found.sentence_ids], found.words, values)

    def _guides(
        self,
        table: RuleTable,
        searched: SearchResult | None,
        batch: np.ndarray,
        spellings: dict[str, Spellings],
    ) -> Iterator[Guide]:
        """The guides for the sentences in `batch`, in the order of the weights."""
        weights, vocabulary = self.vector.astype(float), table.target_vocabulary
        ngrams, counts = np.split(weights[: self._own_columns], [-len(COUNTS)])
        if posteriors := self._posteriors(searched):
            yield ForestGuide(posteriors, batch, ngrams)
        copies = vocabulary.encode(table.source_vocabulary.spell(table.sentences.take(batch)))
        yield CountGuide(copies.where(copies.values != UNKNOWN), vocabulary.known, counts)
        empty, links = Ragged.from_rows([[]] * len(batch)), partial(_no_links, len(batch))
        sources = hypothesis_batch(table, batch, empty, links, self.model.device)
        of_steps = weights[self._columns(self.step_names)]
        for (name, scorer), weight in zip(self.step_scorers.items(), of_steps, strict=True):
            guide = TextGuide if isinstance(scorer, TextScorer) else ScorerGuide
            yield guide(scorer, spellings[name], sources, vocabulary.fitted, weight)

    def _spelled(self, name: str, table: RuleTable) -> Spellings:
        scorer, vocabulary = self.step_scorers[name], table.target_vocabulary
        if name not in self._spellings:
            words = vocabulary.words[FIRST_WORD : vocabulary.known]
            self._spellings[name] = Spellings.of(scorer, words, table.tokenizers.target)
        return self._spellings[name].extended(scorer, vocabulary, table.tokenizers.target)


def _best(searched: SearchResult) -> Ragged:
    """The words of each sentence's best translation in the first pass."""
    return searched.kbest.words.take(searched.kbest.offsets[:-1])


def _is_one_word(table: RuleTable) -> np.ndarray:
    sentences = table.source_vocabulary.spell(table.sentences)
    return np.array([*map(table.tokenizers.source.is_one_word, sentences)], bool)


def _no_links(translations: int) -> Ragged:
    """The beam aligns no words."""
    return Ragged(np.empty((0, 2), np.int64), np.zeros(translations + 1, np.int64))
