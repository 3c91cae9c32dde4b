"""Parallel text in memory: a training bitext as ids, and held-out sets as words."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adnn_torch.base.files import digest
from adnn_torch.base.ragged import Ragged, pair_keys
from adnn_torch.corpus.provenance import Provenance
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
        words, sentences = self.vocabulary, self.sentences
        fitted = [words.fitted] if words.fitted < len(words) else []
        return digest(words.own_words, sentences.values, sentences.offsets, *fitted)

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
        ours = {row.tobytes() for row in self.sentences}
        return np.array(
            [row.tobytes() in ours for row in other.in_ids_of(self.vocabulary).sentences]
        )

    def in_ids_of(self, vocabulary: Vocabulary) -> Text:
        """The same sentences, in which a word that `vocabulary` lacks is the unknown one."""
        ids = np.array([*map(vocabulary.id, self.vocabulary.words)], np.int32)
        return Text(vocabulary, Ragged(ids[self.sentences.values], self.sentences.offsets))

    def forgetting(self) -> Text:
        """The text with a vocabulary in which a word that does not occur here has no spelling.

        So it is unknown when it is met, as a word of new text would be. None that occurs may be
        beyond the vocabulary's `fitted` ids, and those are dropped.
        """
        counts = self.counts[FIRST_WORD : self.vocabulary.fitted].tolist()
        words = zip(self.vocabulary.own_words, counts, strict=False)
        return replace(self, vocabulary=Vocabulary(word if n else "" for word, n in words))

    def fitted_without(self, rows: np.ndarray) -> Text:
        """With the words numbered by their frequency outside `rows`, where `fitted` ones occur."""
        counts = (self.counts - self.take(rows).counts)[FIRST_WORD:]
        order = np.argsort(-counts, kind="stable")
        words = map(self.vocabulary.own_words.__getitem__, order.tolist())
        vocabulary = Vocabulary(words, fitted=FIRST_WORD + int(np.count_nonzero(counts)))
        ids = np.argsort(order).astype(np.int32)[self.sentences.values - FIRST_WORD] + FIRST_WORD
        return Text(vocabulary, Ragged(ids, self.sentences.offsets))

    def followed_by(self, sentences: Sequence[Sentence]) -> Text:
        """With more `sentences`, whose new words get the next ids."""
        vocabulary = Vocabulary(self.vocabulary.extended(sentences).words[FIRST_WORD:])
        return Text(vocabulary, Ragged.concatenate([self.sentences, vocabulary.encode(sentences)]))

    def first_copies(self) -> np.ndarray:
        """[sentences]: the first row that has each, which is its own unless it is a duplicate."""
        return _firsts(np.fromiter((hash(row.tobytes()) for row in self.sentences), np.int64))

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
    provenance: Provenance | None = None  # if it is from several files

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def digest(self) -> str:
        """A hash of both sides' words, and of their provenance."""
        provenance = vars(self.provenance).values() if self.provenance else ()
        return digest(self.source.digest, self.target.digest, *provenance)

    @property
    def origin_count(self) -> int:
        return len(self.provenance.weights) if self.provenance else 1

    @property
    def origins(self) -> np.ndarray:
        """[pairs]: the number of the file that each is from."""
        return self.provenance.origins if self.provenance else np.zeros(len(self), np.uint8)

    @property
    def weights(self) -> np.ndarray:
        """[pairs]: how many times each counts."""
        return self.provenance.weights[self.origins] if self.provenance else np.ones(len(self))

    @property
    def is_entry(self) -> np.ndarray:
        """[pairs]: whether each is from a word list."""
        return self.provenance.is_entry if self.provenance else np.zeros(len(self), bool)

    def take(self, rows: np.ndarray) -> Bitext:
        """The pairs at `rows`, with the same vocabularies."""
        source, target = self.source.take(rows), self.target.take(rows)
        provenance = self.provenance and self.provenance.take(rows)
        return Bitext(source, target, self.lines[rows], self.line_count, provenance)

    def without(self, rows: np.ndarray) -> Bitext:
        """The other pairs, with the same vocabularies."""
        return self.take(np.delete(np.arange(len(self)), rows))

    def first_copies(self) -> np.ndarray:
        """[pairs]: the first row that has each pair, which is its own unless it is a duplicate."""
        return _firsts(pair_keys(self.source.first_copies(), self.target.first_copies()))

    def forgetting(self) -> Bitext:
        """The pairs with vocabularies in which a word that does not occur here is unknown."""
        return replace(self, source=self.source.forgetting(), target=self.target.forgetting())

    def fitted_without(self, rows: np.ndarray) -> Bitext:
        """The pairs with each side's words numbered by their frequency outside `rows`."""
        source, target = (side.fitted_without(rows) for side in (self.source, self.target))
        return replace(self, source=source, target=target)

    def followed_by(self, pairs: Sequence[Sequence[Sentence]]) -> Bitext:
        """With more `pairs`. Tuning has never seen them, so they join the file most like them."""
        sources, targets = zip(*pairs, strict=True)
        count, provenance = self.line_count + len(pairs), self.provenance
        return Bitext(
            self.source.followed_by(sources),
            self.target.followed_by(targets),
            np.r_[self.lines, self.line_count : count],
            count,
            provenance and provenance.extended(self._likeliest_origin(sources), len(pairs)),
        )

    def _likeliest_origin(self, sources: Sequence[Sentence]) -> int:
        """The origin whose unigram model, mixed evenly with the whole's, best fits `sources`."""
        words = self.source.vocabulary.encode(sources).values
        words, whole = words[words >= FIRST_WORD], self.source.counts

        def log_likelihood(origin: int) -> float:
            own = self.source.take(np.flatnonzero(self.origins == origin)).counts
            return np.log(own[words] / own.sum() + whole[words] / whole.sum()).sum()

        return max(np.unique(self.origins[~self.is_entry]).tolist(), key=log_likelihood)


def _firsts(keys: np.ndarray) -> np.ndarray:
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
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
