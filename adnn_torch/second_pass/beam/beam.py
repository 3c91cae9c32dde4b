"""The beam as a system's second pass: its settings, scorers and weights."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import torch

from adnn_torch._core import MAX_NGRAM_ORDER
from adnn_torch.base.devices import block_size
from adnn_torch.base.imports import Spec
from adnn_torch.base.progress import track
from adnn_torch.base.ragged import Ragged, row_ids
from adnn_torch.features.base import Rescorer
from adnn_torch.features.steps import StepScorer
from adnn_torch.grammar.table import RuleTable
from adnn_torch.second_pass.base import SecondPass, hypothesis_batch, like_lengths
from adnn_torch.second_pass.beam.evidence import (
    COUNTS,
    CountGuide,
    ForestGuide,
    count_values,
    forest_values,
)
from adnn_torch.second_pass.beam.lists import BeamLists, FirstPass
from adnn_torch.second_pass.beam.required import required_words
from adnn_torch.second_pass.beam.requirements import Requirements
from adnn_torch.second_pass.beam.scorer_guide import ScorerGuide
from adnn_torch.second_pass.beam.search import Finished, Guide, beam_search
from adnn_torch.second_pass.beam.settings import BeamSettings
from adnn_torch.second_pass.beam.spellings import Spellings
from adnn_torch.text.vocabulary import FIRST_WORD, UNKNOWN

NGRAMS = tuple(f"{n}-grams" for n in range(1, MAX_NGRAM_ORDER + 1))

_WORDS_PER_BATCH = 6000  # source words with their padding, times the beam's size
# A translation's length may be from 0.85 to 1.5 times the search's, give or take two words.
_LEAST_RATIO, _MOST_RATIO, _LENGTH_GRACE = 0.85, 1.5, 2
_INITIAL = dict.fromkeys(NGRAMS, 0.5) | {"words": 0.3, "new_words": 0.0}


class Beam(SecondPass):
    """It weights the n-gram posteriors of each order, two counts, and each scorer's values.

    Step scorers guide the search, and any other rescorer judges the translations that it finishes.
    """

    def __init__(
        self, settings: BeamSettings, device: torch.device, sharpness: float = 0.3
    ) -> None:
        """`sharpness` is the language model's weight in the forest's posteriors."""
        self.own_names = [*(NGRAMS if settings.forest else ()), *COUNTS]
        super().__init__(torch.tensor([_INITIAL[name] for name in self.own_names], device=device))
        self.settings, self.sharpness = replace(settings), sharpness
        self._spellings: dict[str, Spellings] = {}

    def add(self, name: str, rescorer: Rescorer, spec: Spec) -> None:
        super().add(name, rescorer, spec)
        if isinstance(rescorer, StepScorer):  # it gets an even share, and all still sum to one
            columns = [self.columns[name].start for name in self.step_scorers]
            self.weights[columns] *= 1 - 1 / len(columns)
            self.weights[columns[-1]] = 1 / len(columns)

    @property
    def step_scorers(self) -> dict[str, StepScorer]:
        """Those of the rescorers that guide the search."""
        return {name: s for name, s in self.named_rescorers() if isinstance(s, StepScorer)}

    @property
    def names(self) -> list[str]:
        """Of the weights."""
        return [*self.own_names, *self.rescorer_names]

    @torch.no_grad()
    def decode(self, table: RuleTable, first_pass: Callable[[], FirstPass], k: int) -> BeamLists:
        """Up to k translations of each sentence. `first_pass` is called only if it is needed."""
        first_pass = cache(first_pass)
        lists = self.without_failures(self.search(table, first_pass), first_pass)
        return lists.reranked(lists.scores, k)

    @torch.no_grad()
    def search(self, table: RuleTable, first_pass: Callable[[], FirstPass]) -> BeamLists:
        """Every candidate, best first, with the failures from which tuning learns."""
        first = first_pass() if self.settings.needs_search else None
        parts = list(self._searches(table, first))
        translated = np.concatenate([np.empty(0, int), *(part.sentence_ids for part in parts)])
        # The search's own best meets every requirement, and is an empty line's translation.
        left = np.setdiff1d(np.arange(len(table.sentences)), translated)
        if len(left) or not parts:
            first = first or (first_pass() if table.sentences.lengths[left].any() else None)
            words = first.best.take(left) if first else Ragged.from_rows([[]] * len(left))
            values = self.values(table, first, left, words, self.step_scorers)
            parts.append(Finished(left, words, values))
        lists = _lists_of(table, parts)
        for name in self.rescorers.keys() - self.step_scorers.keys():
            lists.values[:, self.columns[name]] = self.rescore(lists, name)
        if first and self.settings.has_rivals:
            lists = lists.merged(self.rivals(table, first))
        return self._ranked(lists)

    def values(
        self,
        table: RuleTable,
        first: FirstPass | None,
        sentence_ids: np.ndarray,
        words: Ragged,
        rescorers: Iterable[str],
    ) -> np.ndarray:
        """[translations, weights] for any `words`, with zeros for rescorers that are not named."""
        own = [count_values(words, table.target_vocabulary.known)]
        if first and self.settings.forest:
            own.insert(0, forest_values(first.posteriors[self.sharpness], sentence_ids, words))
        values = np.hstack([*own, np.zeros((len(words), len(self.rescorer_names)))])
        lists = BeamLists.of_words(table, sentence_ids, words, values)
        for name in rescorers:
            values[:, self.columns[name]] = self.rescore(lists, name)
        return values

    def rivals(self, table: RuleTable, first: FirstPass) -> BeamLists:
        """The search's own translations. On a long sentence they often outscore the beam's."""
        sentence_ids = row_ids(first.offsets)
        values = self.values(table, first, sentence_ids, first.words, self.rescorers)
        return BeamLists.of_words(table, sentence_ids, first.words, values)

    def without_failures(self, lists: BeamLists, first_pass: Callable[[], FirstPass]) -> BeamLists:
        """The search's own translation in place of any list whose best has a far different length.

        On a line unlike those it has learned from, a network gives up early or never ends. Held to
        a length, it only repeats itself.
        """
        if not self.settings.has_rivals:
            return lists
        first = first_pass()
        expected, lengths = first.best.lengths, lists.words.lengths[lists.offsets[:-1]]
        too_short = lengths < _LEAST_RATIO * expected - _LENGTH_GRACE
        too_long = lengths > _MOST_RATIO * expected + _LENGTH_GRACE
        if not len(failed := np.flatnonzero(too_short | too_long)):
            return lists
        found = Finished(row_ids(lists.offsets), lists.words, lists.values)
        kept = found.take(np.flatnonzero(~np.isin(found.sentence_ids, failed)))
        words = first.best.take(failed)
        values = self.values(lists.table, first, failed, words, self.rescorers)
        return self._ranked(_lists_of(lists.table, [kept, Finished(failed, words, values)]))

    def _ranked(self, lists: BeamLists) -> BeamLists:
        return lists.reranked(lists.values @ self.weights.cpu().numpy(), len(lists))

    @property
    def _margin(self) -> float:
        """Bonuses can raise any prefix, so no margin is safe. This one allows for two nats, as the
        step scorers' weights sum to one, and for all the bonuses of two words.
        """
        bonuses = self.weights[: self.own_names.index("words") + 1]
        return 2 + 2 * float(bonuses.clamp(min=0).sum())

    def _searches(self, table: RuleTable, first: FirstPass | None) -> Iterator[Finished]:
        """A search for each batch of sentences. Only the guides' columns have their values."""
        size, lengths = self.settings.size, table.sentences.lengths
        best = first.best if first and self.settings.copy_unknown else None
        required, reserved = required_words(table, best)
        spellings = {name: self._spelled(name, table) for name in self.step_scorers}
        guided = [*range(len(self.own_names)), *(self.columns[name].start for name in spellings)]
        words = block_size(_WORDS_PER_BATCH, self.weights.device) // size
        for batch in track(like_lengths(lengths, words), "beam"):
            guides = list(self._guides(table, first, batch, spellings))
            needs = Requirements([required[sentence] for sentence in batch], reserved)
            found = beam_search(guides, needs, 3 * lengths[batch] + 10, size, self._margin)
            values = np.zeros((len(found.values), len(self.weights)))
            values[:, guided] = found.values
            yield Finished(batch[found.sentence_ids], found.words, values)

    def _guides(
        self,
        table: RuleTable,
        first: FirstPass | None,
        batch: np.ndarray,
        spellings: dict[str, Spellings],
    ) -> Iterator[Guide]:
        """For the sentences in `batch`, in the order of the weights."""
        weights, vocabulary = self.weights.cpu().double().numpy(), table.target_vocabulary
        ngrams, counts = np.split(weights[: len(self.own_names)], [-len(COUNTS)])
        if first and self.settings.forest:
            yield ForestGuide(first.posteriors[self.sharpness], batch, ngrams)
        copies = vocabulary.encode(table.source_vocabulary.spell(table.sentences.take(batch)))
        yield CountGuide(copies.where(copies.values != UNKNOWN), vocabulary.known, counts)
        empty = Ragged.from_rows([[]] * len(batch))
        sources = hypothesis_batch(table, batch, empty, lambda: empty, self.weights.device)
        for name, scorer in self.step_scorers.items():
            weight = weights[self.columns[name].start]
            yield ScorerGuide(scorer, spellings[name], sources, vocabulary.known, weight)

    def _spelled(self, name: str, table: RuleTable) -> Spellings:
        scorer, vocabulary = self.step_scorers[name], table.target_vocabulary
        if name not in self._spellings:
            words = vocabulary.words[FIRST_WORD : vocabulary.known]
            self._spellings[name] = Spellings.of(scorer, words, table.tokenizers.target)
        return self._spellings[name].extended(scorer, vocabulary, table.tokenizers.target)


def _lists_of(table: RuleTable, parts: Sequence[Finished]) -> BeamLists:
    found = Finished.concatenate(parts)
    return BeamLists.of_words(table, *found.take(np.argsort(found.sentence_ids, kind="stable")))
