"""The first pass: rules for some sentences, their search, and what is read from its forests."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

from typing_extensions import TypeVar

from adnn_torch.base.errors import InputError
from adnn_torch.base.ragged import row_ids
from adnn_torch.corpus.bitext import Sentence
from adnn_torch.corpus.term_pairs import Entries
from adnn_torch.grammar.given import with_given
from adnn_torch.grammar.glossary import Glossary
from adnn_torch.grammar.single_words import translating_single_words
from adnn_torch.grammar.table import Given, Grammar, RuleTable
from adnn_torch.grammar.terms import with_terms
from adnn_torch.grammar.verbatim import keeping_order, keeping_verbatim
from adnn_torch.learning.examples import Example
from adnn_torch.learning.memory import Memory, key_of
from adnn_torch.learning.rules import with_learned
from adnn_torch.lm.model import LanguageModel
from adnn_torch.search.forest import Forests
from adnn_torch.search.kbest import KBest, Lists, Scores, add_lm_columns, cube_pruning
from adnn_torch.search.model import Model
from adnn_torch.search.ngram_posteriors import NgramPosteriors
from adnn_torch.search.parts import Part, joined, parts_of
from adnn_torch.search.prefixes import given_by
from adnn_torch.text.prefixes import Prefix
from adnn_torch.text.source import Source
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from adnn_torch.search.additive import AdditiveModel

# The language model's weight in a word's confidence. `experiments.confidence` compares values.
CONFIDENCE_SHARPNESS = 0.3
_RAREST_WORD, _RAREST_NGRAM = 1e-4, 0.005  # a posterior below these counts as zero
_WORDS_PER_PART = 4000  # the forest of a source word takes about 0.15 MB
_LEARNING = threading.Lock()  # only `learn` takes it; translating never waits

AnyModel = TypeVar("AnyModel", bound=Model, default="AdditiveModel", covariant=True)
AnyLists = TypeVar("AnyLists", bound=Lists)


@dataclass(frozen=True)
class Request:
    """What is wanted of each sentence."""

    k: int = 1
    distinct: bool = False  # one derivation for each string
    confidence: bool = False  # the posterior of each word
    derivations: bool = False  # also for translations that a second pass writes itself
    sharpnesses: Sequence[float] = ()  # n-gram posteriors, with each as the language model's weight


class SearchResult(NamedTuple):
    """All that a `Request` keeps of the forests, which are far larger."""

    kbest: KBest
    posteriors: dict[float, NgramPosteriors]  # by sharpness
    confidences: NgramPosteriors | None  # of single words


@dataclass(eq=False)
class FirstPass(Generic[AnyModel]):
    """A Hiero decoder. Sentences become rules by `table`, and rules become lists by `run`."""

    grammar: Grammar
    lms: Sequence[LanguageModel]  # in the order of their features: lm, lm_2 and so on
    model: AnyModel
    tokenizers: Tokenizers = field(default_factory=Tokenizers)
    pop_limit: int = 100
    threads: int = 1
    glossary: Glossary | None = None
    saves_glossary: bool = False  # unless told otherwise, as it was saved or loaded with one
    memory: Memory | None = None  # of what has been learned since training

    def learn(self, examples: Iterable[Example]) -> None:
        """Translate with these pairs too from now on; or, if that fails, with none of them."""
        with _LEARNING:
            memory = (self.memory or Memory.of(self.grammar)).learned(examples, self.tokenizers)
            self.memory = memory if memory.size else None

    @property
    def source_vocabulary(self) -> Vocabulary:
        """The words that it has been trained on, or has learned."""
        return (self.memory.store if self.memory else self.grammar).source_vocabulary

    def use_glossary(self, entries: Entries | None) -> None:
        """Honour these terms from now on, in place of any others."""
        glossary = None if entries is None else Glossary(entries, self.tokenizers)
        self.glossary = glossary if glossary and glossary.translations else None
        if self.glossary:
            self.glossary.warn_if_reversed(self.grammar.source_vocabulary)

    def table(self, sources: Sequence[Source], only_copies: bool = False) -> RuleTable:
        """The rules for these sentences, ready to be scored; or `only_copies` of their words."""
        if any(source.reference for source in sources):
            raise InputError(
                "`source ||| reference` asks for forced decoding, which is not done here; remove "
                "the reference, or use System.force."
            )
        glossary = self.glossary
        terms = [glossary.find(s.words, s.terms) if glossary else s.terms for s in sources]
        if (glossary or any(terms)) and any(source.lattice for source in sources):
            raise InputError(
                "a glossary cannot be used on lattices, whose other paths would avoid its terms; "
                "remove it and any XML markup, or translate the best paths as text."
            )
        table = self._copies(sources) if only_copies else self.grammar.table(sources, self.threads)
        table = replace(table, tokenizers=self.tokenizers)
        if memory := self.memory:
            table = with_learned(table, sources, memory, self.lms[0])
            terms = [*map(memory.terms, sources, terms)]
        table = with_terms(keeping_verbatim(table), terms)
        for_readers = [n for n, source in enumerate(sources) if source.form]
        table = translating_single_words(keeping_order(table, for_readers), for_readers)
        table = with_given(table, [self._given(s, table, n) for n, s in enumerate(sources)])
        add_lm_columns(table.rules, table.target_vocabulary, self.lms, self.threads)
        return table

    def extract(self, sentences: Sequence[Sentence]) -> RuleTable:
        """The `table` of sentences that are given as their words."""
        return self.table([Source(words) for words in sentences])

    def search(self, table: RuleTable, k: int = 1, distinct: bool = False) -> KBest:
        """The k best derivations of each sentence; if `distinct`, one for each string."""
        return self.run(table, Request(k, distinct)).kbest

    def run(self, table: RuleTable, request: Request) -> SearchResult:
        """Search each sentence once, and read all that is requested from its forest."""
        if not (request.confidence or request.sharpnesses or self.model.rescores_forests(False)):
            lists = self._cube_pruning(table, self.model.scores(table), request, forests=False)
            return SearchResult(KBest.of(table, lists), {}, None)
        scores = self.model.estimated_scores(table, self.threads)
        parts = parts_of(table, _WORDS_PER_PART)
        results = [self._read_forests(part, scores, request) for part in parts]
        confidences = [found.confidences for found in results if found.confidences]
        return SearchResult(
            joined([found.kbest for found in results]),
            {
                sharpness: NgramPosteriors.concatenate([r.posteriors[sharpness] for r in results])
                for sharpness in request.sharpnesses
            },
            NgramPosteriors.concatenate(confidences) if confidences else None,
        )

    def forests(self, table: RuleTable) -> Forests:
        """All the derivations that the search finds, scored by any word features too."""
        part, scores = Part.all_of(table), self.model.estimated_scores(table, self.threads)
        _, forests = self._searched(part, scores, Request())
        return self.model.rescored(forests, part, self.pop_limit, only_best=False)

    def scale(self, sharpness: float) -> float:
        """What the model's scores are multiplied by to give its language models this weight.

        Tuning fixes only the weights' ratios, so their own scale says nothing of probabilities. A
        model that ignores its language models keeps its scale.
        """
        return sharpness / self.model.nat if self.model.nat else 1.0

    def confidences(self, forests: Forests) -> NgramPosteriors:
        """The probability that a sentence's translation holds each word."""
        return word_posteriors(forests, self.scale(CONFIDENCE_SHARPNESS))

    def _copies(self, sources: Sequence[Source]) -> RuleTable:
        empty, words = self.grammar.table([Source(())] * len(sources)), [s.words for s in sources]
        vocabulary = self.grammar.source_vocabulary.extended(words)
        table = replace(empty, sentences=vocabulary.encode(words), source_vocabulary=vocabulary)
        return table.with_pass_through()

    def _given(self, source: Source, table: RuleTable, sentence: int) -> Given | None:
        if source.words and source.taught is not None:
            return Given((tuple(self.tokenizers.target.tokenize(key_of(source.taught))),), (), True)
        if not (source.prefix and source.words):
            return None
        prefix = Prefix(source.prefix, source.form, self.tokenizers.target)
        return given_by(prefix, table, sentence, self.lms[0])

    def _read_forests(self, part: Part, scores: Scores, request: Request) -> SearchResult:
        for_posteriors = bool(request.confidence or request.sharpnesses)
        if self.model.rescores_forests(for_posteriors):
            _, forests = self._searched(part, scores, Request())
            only_best = request.k == 1 and not for_posteriors
            forests = self.model.rescored(forests, part, self.pop_limit, only_best)
            kbest = forests.kbest(forests.scores, request.k, request.distinct)
        else:
            kbest, forests = self._searched(part, scores, request)
        unit = self.scale(1.0)
        posteriors = {
            s: forests.ngram_posteriors(s * unit * forests.scores, threshold=_RAREST_NGRAM)
            for s in request.sharpnesses
        }
        confidences = self.confidences(forests) if request.confidence else None
        return SearchResult(part.renumbered(kbest), posteriors, confidences)

    def _searched(self, part: Part, scores: Scores, request: Request) -> tuple[KBest, Forests]:
        """`scores` are the whole table's."""
        arrays = self._cube_pruning(part.table, part.share_of(scores), request, forests=True)
        forests = Forests(part.table, **arrays.pop("forests"), threads=self.threads)
        return KBest.of(part.table, arrays), forests

    def _cube_pruning(
        self, table: RuleTable, scores: Scores, request: Request, forests: bool
    ) -> dict[str, Any]:
        return cube_pruning(
            table,
            self.lms,
            scores,
            pop_limit=self.pop_limit,
            k=request.k,
            distinct=request.distinct,
            threads=self.threads,
            forests=forests,
        )


def word_posteriors(forests: Forests, scale: float) -> NgramPosteriors:
    """The posteriors of single words, under the forests' scores times `scale`."""
    return forests.ngram_posteriors(scale * forests.scores, 1, _RAREST_WORD)


def with_confidence(lists: AnyLists, confidences: NgramPosteriors) -> AnyLists:
    """The lists with their words' `confidence`. Their translations need not be in the forests."""
    return replace(lists, confidence=confidences.along(row_ids(lists.offsets), lists.words)[:, 0])
