"""Parallel text in memory: a training bitext as ids, and held-out sets as words."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adnn_torch.base.files import digest
from adnn_torch.base.ragged import Ragged
from adnn_torch.text.lines import normalise
from adnn_torch.text.source import Source
from adnn_torch.text.vocabulary import FIRST_WORD, Vocabulary

Sentence = Sequence[str]


@dataclass(frozen=True, eq=False)
class Text:
    """Sentences of one language: `sentences` has a row for each, of ids in `vocabulary`."""

    vocabulary: Vocabulary
    sentences: Ragged

    @classmethod
    def of(cls, sentences: Iterable[Sentence]) -> Text:
        """The text of these `sentences`, with a vocabulary of its own."""
        builder = TextBuilder()
        for words in sentences:
            builder.add(words)
        return builder.finish()

    @cached_property
    def digest(self) -> str:
        """A hash of the words."""
        return digest(self.vocabulary.own_words, self.sentences.values, self.sentences.offsets)

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each id occurs."""
        return np.bincount(self.sentences.values, minlength=len(self.vocabulary))

    def take(self, rows: np.ndarray) -> Text:
        """The sentences at `rows`, with the same vocabulary."""
        return replace(self, sentences=self.sentences.take(rows))

    def contains(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """For each of `sentences`, whether it is one of this text's, none of which may be empty."""
        return np.array([bool(rows) for rows in self.rows_of(sentences)])

    def rows_of(self, sentences: Sequence[Sentence]) -> list[list[int]]:
        """For each of `sentences`, the rows that have it. No row of this text may be empty."""
        theirs = self.vocabulary.encode(sentences)
        # Sums of random codes leave only a few of a large corpus' sentences to be compared.
        codes = np.random.default_rng(0).integers(2**32, size=len(self.vocabulary), dtype="u4")
        sums = np.add.reduceat(
            codes[self.sentences.values], self.sentences.offsets[:-1], dtype="u4"
        )
        likely = np.isin(sums, [codes[row].sum(dtype="u4") for row in theirs])
        ours: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(likely).tolist():
            ours.setdefault(self.sentences[row].tobytes(), []).append(row)
        return [ours.get(row.tobytes(), []) for row in theirs]

    def has_each_of(self, other: Text) -> np.ndarray:
        """For each sentence of a text that is too large to spell out, whether this one has it."""
        ids = np.array([*map(self.vocabulary.id, other.vocabulary.words)], np.int32)
        theirs = Ragged(ids[other.sentences.values], other.sentences.offsets)
        ours = {row.tobytes() for row in self.sentences}
        return np.array([row.tobytes() in ours for row in theirs])

    def forgetting(self) -> Text:
        """The text with a vocabulary in which a word that does not occur here has no spelling.

        So it is unknown when it is met, as a word of new text would be.
        """
        words = zip(self.vocabulary.own_words, self.counts[FIRST_WORD:].tolist(), strict=True)
        return replace(self, vocabulary=Vocabulary(word if n else "" for word, n in words))

    def words(self) -> list[list[str]]:
        """Every sentence, spelled out."""
        return self.vocabulary.spell(self.sentences)


class TextBuilder:
    """Encodes sentences as they are read, so that a corpus is never held as strings."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}
        self._values = array("i")
        self._offsets = array("q", [0])

    def add(self, words: Sentence) -> None:
        """Append a sentence of these `words`."""
        ids = self._ids
        self._values.extend([ids.setdefault(word, len(ids)) for word in words])
        self._offsets.append(len(self._values))

    def finish(self) -> Text:
        """The text so far, with its words numbered from the most frequent."""
        values, words = np.asarray(self._values), list(self._ids)
        by_frequency = np.argsort(-np.bincount(values), kind="stable")
        renumbered = np.argsort(by_frequency).astype(np.int32) + FIRST_WORD
        vocabulary = Vocabulary(words[i] for i in by_frequency.tolist())
        return Text(vocabulary, Ragged(renumbered[values], np.array(self._offsets)))


@dataclass(frozen=True, eq=False)
class Bitext:
    """The usable training pairs. `lines` gives each one's place among the files' `line_count`."""

    source: Text
    target: Text
    lines: np.ndarray
    line_count: int

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def digest(self) -> str:
        """A hash of both sides' words."""
        return digest(self.source.digest, self.target.digest)

    def take(self, rows: np.ndarray) -> Bitext:
        """The pairs at `rows`, with the same vocabularies."""
        source, target = self.source.take(rows), self.target.take(rows)
        return Bitext(source, target, self.lines[rows], self.line_count)

    def without(self, rows: np.ndarray) -> Bitext:
        """The other pairs, with the same vocabularies."""
        return self.take(np.delete(np.arange(len(self)), rows))

    def first_copies(self) -> np.ndarray:
        """[pairs]: the first row that has each pair, which is its own unless it is a duplicate."""
        pairs = zip(self.source.sentences, self.target.sentences, strict=True)
        hashes = np.fromiter((hash((f.tobytes(), e.tobytes())) for f, e in pairs), np.int64)
        _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
        return firsts[places]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Sentences to translate, each with the same number of references, of which some may be blank.

    `raw_references` are the references as their files spell them, which is what scores are
    reported against. `processed` says that a tokeniser or casing made `references` from them.
    """

    sources: Sequence[Source]
    references: Sequence[Sequence[Sentence]]  # [sentence][reference]
    raw_references: Sequence[Sequence[str]] = ()  # [sentence][reference]
    processed: bool = False

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def source_words(self) -> list[Sentence]:
        return [source.words for source in self.sources]

    @property
    def reference_lines(self) -> list[Sequence[str]]:
        """A list of lines per reference translation, as a `Scorer` takes them."""
        rows = self.raw_references or [list(map(" ".join, row)) for row in self.references]
        return list(zip(*rows, strict=True))

    @cached_property
    def digest(self) -> str:
        """A hash of the text, which does not depend on how its files were saved."""
        raw = [list(map(normalise, row)) for row in self.raw_references if self.processed]
        lattices = [source.lattice.digest for source in self.sources if source.lattice]
        return digest(self.source_words, self.references, raw, *lattices)
