"""All that a system has learned since its training, as a value that never changes.

`learned` returns a new `Memory`. A system adopts it in one assignment, so a call that fails has
changed nothing, and a translation that is under way keeps the memory that it began with. The two
share a `_Store`, which only grows, so nothing is copied.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from adnn_torch._core import MAX_EXTRACTION_SPAN, MAX_SENTENCE_LENGTH
from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import track
from adnn_torch.base.ragged import Ragged, offsets_of
from adnn_torch.grammar.table import Grammar
from adnn_torch.learning.aligner import Aligner
from adnn_torch.learning.archive import Archive
from adnn_torch.learning.examples import Example
from adnn_torch.learning.lexicon import Lexicon
from adnn_torch.learning.pairs import Pairs
from adnn_torch.learning.whole_words import Words, divided_words, word_starts
from adnn_torch.text.lines import normalise
from adnn_torch.text.source import Source, Term
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.text.vocabulary import Vocabulary

_PAIRS_WITHOUT_A_BAR = 200


def key_of(text: str) -> str:
    """What two lines have in common if they are the same sentence."""
    return " ".join(normalise(text).split())


class _Store:
    """The `parts` that calls have added, and all that is derived from them."""

    def __init__(self, grammar: Grammar, lexicon: Lexicon) -> None:
        self.lexicon, self.parts = lexicon, list[Pairs]()
        self.source_vocabulary = Vocabulary(base=grammar.source_vocabulary)
        self.target_vocabulary = Vocabulary(base=grammar.target_vocabulary)
        self.archive = Archive(
            lexicon.source_counts, min(grammar.settings.max_span, MAX_EXTRACTION_SPAN)
        )
        self.aligner = Aligner(lexicon)
        self.version = self.parts_counted = self.size = 0
        self._longest_source = grammar.settings.max_source_symbols
        # The divided words that were taught alone, or are too long for a rule. Each has the pairs
        # that hold it, by number, with its translation there. Any other is left to the search.
        self.divided: dict[Words, list[tuple[int, Words]]] = {}

    def add(self, pairs: Pairs) -> None:
        for word in pairs.new_source_words:
            self.source_vocabulary.add(word)
        for word in pairs.new_target_words:
            self.target_vocabulary.add(word)
        self.archive.add(pairs)
        sides = (
            self.source_vocabulary.spell(pairs.source),
            self.target_vocabulary.spell(pairs.target),
        )
        for number, pair in enumerate(zip(pairs.links, *sides, strict=True), self.size):
            for subwords, translation in divided_words(*pair):
                if len(subwords) == len(pair[1]) or len(subwords) > self._longest_source:
                    self.divided.setdefault(subwords, []).append((number, translation))
        self.size += len(pairs)
        self.parts.append(pairs)

    def aligned(
        self, texts: list[tuple[str, str]], words: Sequence[tuple[list[str], list[str]]]
    ) -> Pairs:
        """The next pairs. Loaded ones are counted only now, as most systems just translate."""
        for part in self.parts[self.parts_counted :]:
            for source, target, links in zip(part.source, part.target, part.links, strict=True):
                self.aligner.count(source.tolist(), target.tolist(), links)
        self.parts_counted = len(self.parts) + 1
        sides = self.source_vocabulary, self.target_vocabulary
        before = [len(side.own_words) for side in sides]
        sources, targets = (
            [[*map(side.add, pair[n])] for pair in words] for n, side in enumerate(sides)
        )
        rows = range(len(words))
        found = [
            self.aligner.learn(sources[n], targets[n], words[n])
            for n in (track(rows, "learning") if len(rows) > _PAIRS_WITHOUT_A_BAR else rows)
        ]
        links, source_lexical, target_lexical = map(np.concatenate, zip(*found, strict=True))
        return Pairs(
            texts,
            Ragged.from_rows(sources),
            Ragged.from_rows(targets),
            Ragged(links, offsets_of([len(pair.links) for pair in found])),
            source_lexical,
            target_lexical,
            sides[0].own_words[before[0] :],
            sides[1].own_words[before[1] :],
        )


@dataclass(frozen=True, eq=False)
class Memory:
    """The first `size` pairs of a `store`, which are its first `calls` parts. Get one from `of`."""

    grammar: Grammar
    store: _Store
    calls: int = 0
    size: int = 0

    @classmethod
    def of(cls, grammar: Grammar, pairs: Pairs | None = None) -> Memory:
        """For a model with this `grammar`, with any `pairs` that it had learned before."""
        return cls(grammar, _Store(grammar, Lexicon.of(grammar)))._with([pairs] if pairs else [])

    @property
    def pairs(self) -> Pairs:
        return Pairs.concatenate(self.store.parts[: self.calls])

    def taught(self, text: str) -> str | None:
        """The latest translation of exactly this line, if it has one."""
        found = self.store.archive.latest(key_of(text), self.size)
        return found[1] if found else None

    def terms(self, source: Source, settled: Sequence[Term]) -> Sequence[Term]:
        """The `settled` terms, and the store's `divided` words with their latest translations."""
        if source.lattice or not self.store.divided:
            return settled
        own = self.store.archive.latest(key_of(source.text), self.size)
        left_out, terms = own[0] if own and source.is_tuned_on else -1, list(settled)
        for begin, end in pairwise(word_starts(source.words)):
            uses = reversed(self.store.divided.get(tuple(source.words[begin:end]), ()))
            latest = next((words for n, words in uses if n < self.size and n != left_out), None)
            if latest and all(end <= term.begin or term.end <= begin for term in settled):
                terms.append(Term(begin, end, (latest,)))
        return sorted(terms)

    def learned(self, examples: Iterable[Example], tokenizers: Tokenizers) -> Memory:
        """With these `examples` too. Only one thread may call it at a time."""
        texts, words = [], []
        for source, target, where in examples:
            texts.append((key_of(source), " ".join(target.strip().splitlines())))
            words.append(
                (
                    tokenizers.source.tokenize(texts[-1][0]),
                    tokenizers.target.tokenize(key_of(target)),
                )
            )
            _require_learnable(words[-1], where)
        if not texts:
            return self
        memory = self
        if self.store.version != self.calls:  # one failed, and left words and counts behind
            memory = Memory(self.grammar, _Store(self.grammar, self.store.lexicon))
            memory = memory._with([self.pairs] if self.calls else [])
        memory.store.version = -1
        return memory._with([memory.store.aligned(texts, words)])

    def _with(self, parts: Sequence[Pairs]) -> Memory:
        for part in parts:
            self.store.add(part)
        self.store.version = calls = self.calls + len(parts)
        return replace(self, calls=calls, size=self.size + sum(map(len, parts)))


def _require_learnable(pair: tuple[list[str], list[str]], where: str) -> None:
    for side, words in zip(("source", "translation"), pair, strict=True):
        if not words:
            raise InputError(f"{where}: the {side} has no word; fill it in, or remove the pair.")
        if len(words) > MAX_SENTENCE_LENGTH:
            raise InputError(
                f"{where}: the {side} has {len(words)} words, and the limit is "
                f"{MAX_SENTENCE_LENGTH}; divide the pair into sentences."
            )
