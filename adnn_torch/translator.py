"""The one path from lines to translations, for `System` and for the decoding program.

    line ─ read ─► Input ─ decode ─► first pass ─► second pass ─► Decoded ─ texts ─► translation

It imports no torch, so that a linear model starts without it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Generic, NamedTuple

import numpy as np

from adnn_torch import _core
from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.bleu import sentence_bleu
from adnn_torch.search.first_pass import AnyModel, FirstPass, Request, SearchResult, with_confidence
from adnn_torch.search.forced import PATIENCE, TooAmbiguousError, force
from adnn_torch.search.kbest import KBest, Lists
from adnn_torch.second_pass.settings import BeamSettings
from adnn_torch.text.source import Source, read_source

if TYPE_CHECKING:
    from adnn_torch.second_pass.base import SecondPass

BATCH_WORDS = 30_000
BATCH_HYPOTHESES = 200_000
_BATCH_GRAMMARS = 32  # sentences that bring their own
_BEST = Request()


class Input(NamedTuple):
    """One line: the `texts` of its sentences, and each as a `Source`."""

    texts: list[str]
    sources: list[Source]


class Decoded(NamedTuple):
    """The translations of a batch of `sources`, with what the first pass found for them."""

    sources: Sequence[Source]
    lists: Lists | None  # None for a reference that the rules cannot produce
    searched: SearchResult | None = None

    def best(self) -> list[list[str]]:
        """The words of each sentence's best translation."""
        return [[]] if self.lists is None else self.lists.best()


@dataclass(eq=False)
class Translator(Generic[AnyModel]):
    """A system: a first pass, and at most one second pass."""

    first_pass: FirstPass[AnyModel]
    second_pass: SecondPass | None = None
    _warned: set[str] = field(default_factory=set, init=False)

    def read(self, line: str, input_format: str = "text", paragraphs: bool = False) -> Input:
        """A normalised line in the model's words. With `paragraphs` it may be several sentences."""
        texts = self.sentences_of(line) if paragraphs else [line]
        return Input(texts, [self.read_sentence(text, input_format) for text in texts])

    def sentences_of(self, line: str) -> list[str]:
        return self.first_pass.tokenizers.source.split_sentences(line)

    def read_sentence(self, text: str, input_format: str = "text") -> Source:
        return read_source(text, self.first_pass.tokenizers.source, input_format)

    def translate(self, inputs: Sequence[Input], batch_words: int = BATCH_WORDS) -> list[str]:
        """The best translation of each line."""
        sources = [source for line in inputs for source in line.sources]
        return self.texts(inputs, self.decode(sources, Request(), batch_words))

    def texts(self, inputs: Sequence[Input], batches: Iterable[Decoded]) -> list[str]:
        """Each line's best translation as text, given what `decode` gave for its sentences."""
        target = self.first_pass.tokenizers.target
        sentences = map(target.detokenize, chain.from_iterable(map(Decoded.best, batches)))
        return [target.join_sentences(islice(sentences, len(line.sources))) for line in inputs]

    def decode(
        self, sources: Sequence[Source], request: Request, batch_words: int = BATCH_WORDS
    ) -> Iterator[Decoded]:
        """Translate `sources` in their order, in batches whose rules fit in memory."""
        for batch in _batches(sources, batch_words, BATCH_HYPOTHESES // request.k):
            if not (reference := batch[0].reference):
                yield Decoded(batch, *self.decode_table(self.table(batch), request))
                continue
            if (forced := self.force(batch[0], reference, request.confidence)).lists is None:
                log.warning(f"the rules cannot produce the reference {' '.join(reference)[:60]!r}.")
            yield forced

    def table(self, sources: Sequence[Source]) -> RuleTable:
        """The rules for these sentences."""
        table = self.first_pass.table(sources)
        if self.first_pass.model.untuned_weights(table):
            self.warn_once(
                "the model was not tuned on lattices, so their scores get a default weight; tune "
                "it with input_format=plf to fit that weight."
            )
        return table

    def decode_table(
        self, table: RuleTable, request: Request = _BEST
    ) -> tuple[Lists, SearchResult | None]:
        """Both passes. Returns the final lists, and what the one search of each sentence found."""
        lists: Lists
        searched: SearchResult | None
        if self.second_pass is None:
            searched = self.first_pass.run(table, request)
            lists = searched.kbest
        else:
            needs = self.second_pass.needs(table, request)
            searched = self.first_pass.run(table, needs) if needs else None
            lists = self.second_pass.decode(table, searched, request.k)
        if searched and searched.confidences:
            lists = with_confidence(lists, searched.confidences)
        return lists, searched

    def force(self, source: Source, target: Sequence[str], confidence: bool = False) -> Decoded:
        """The first pass's best derivation of `target`, if the rules have one."""
        first_pass = self.first_pass
        if (found := force(first_pass, source, target)) and confidence:
            found = with_confidence(found, first_pass.confidences(first_pass.forests(found.table)))
        return Decoded([source], found)

    def derivation(self, decoded: Decoded, hypothesis: int) -> tuple[KBest, int, bool]:
        """A hypothesis' derivation, as lists and a row of them, and whether it has the same words.

        A beam may write what no rules can. The derivation is then the one among the search's best
        whose words have the highest BLEU against those. `Request.derivations` must have been set.
        """
        lists, searched = decoded.lists, decoded.searched
        if isinstance(lists, KBest):
            return lists, hypothesis, True
        assert lists and searched
        sentence = int(np.searchsorted(lists.offsets, hypothesis, "right")) - 1
        words, (first, stop) = lists.words[hypothesis], searched.kbest.offsets[sentence:][:2]
        others = searched.kbest.words.take(np.arange(first, stop))
        if same := [n for n, other in enumerate(others) if np.array_equal(other, words)]:
            return searched.kbest, first + same[0], True
        with suppress(TooAmbiguousError):
            path = replace(decoded.sources[sentence], lattice=None)
            if forced := force(self.first_pass, path, lists.translation(hypothesis), PATIENCE):
                return forced, 0, True
        as_reference = words, np.array([0, len(words)]), np.array([0, 1])
        one_list = np.array([0, len(others)])
        statistics = _core.bleu_statistics(others.values, others.offsets, one_list, *as_reference)
        return searched.kbest, first + int(sentence_bleu(statistics).argmax()), False

    @property
    def beam_size(self) -> int | None:
        """The prefixes that the beam keeps for each sentence, if the second pass is one."""
        settings = self.second_pass and self.second_pass.settings
        return settings.size if isinstance(settings, BeamSettings) else None

    @beam_size.setter
    def beam_size(self, size: int) -> None:
        if not (self.second_pass and self.beam_size):
            raise InputError("this system has no beam search to size; its effort is pop_limit.")
        self.second_pass.settings = replace(self.second_pass.settings, size=size)

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message)


def _batches(sources: Sequence[Source], words: int, most: int) -> Iterator[list[Source]]:
    """Runs of about so many `words` and up to `most` sentences. A forced one stands alone."""
    batch: list[Source] = []
    size = grammars = 0
    for source in sources:
        is_full = size >= words or len(batch) >= most or grammars == _BATCH_GRAMMARS
        if batch and (is_full or source.reference or batch[0].reference):
            yield batch
            batch, size, grammars = [], 0, 0
        batch.append(source)
        size, grammars = size + source.size, grammars + bool(source.grammars)
    if batch:
        yield batch
