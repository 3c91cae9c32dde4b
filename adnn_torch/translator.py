"""A grammar, language models and a scoring model: all that it takes to translate."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Generic, cast

from typing_extensions import TypeVar

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import track
from adnn_torch.corpus.bitext import Sentence
from adnn_torch.corpus.term_pairs import Entries
from adnn_torch.grammar.glossary import Glossary
from adnn_torch.grammar.table import Grammar, RuleTable, Term
from adnn_torch.grammar.terms import with_terms
from adnn_torch.grammar.verbatim import keeping_verbatim
from adnn_torch.lm.model import LanguageModel
from adnn_torch.search.confidence import confidences_of, sharpness_of, with_confidence
from adnn_torch.search.forest import Forests, search_forests
from adnn_torch.search.kbest import KBest, Scores, add_lm_columns, search
from adnn_torch.search.linear import LinearModel
from adnn_torch.search.ngram_posteriors import NgramPosteriors
from adnn_torch.search.parts import Part, joined, parts_of
from adnn_torch.second_pass.beam.lists import FirstPass
from adnn_torch.text.lattices.lattice import any_lattice
from adnn_torch.text.tokenizer import Tokenizers

if TYPE_CHECKING:
    from adnn_torch.search.additive import AdditiveModel
    from adnn_torch.second_pass.base import SecondPass
    from adnn_torch.second_pass.beam.beam import Beam
    from adnn_torch.second_pass.reranker import Reranker

_RAREST_NGRAM = 0.005
_WORDS_PER_PART = 4000  # the forest of a source word takes about 0.15 MB

Model = TypeVar("Model", bound=LinearModel, default="AdditiveModel", covariant=True)


@dataclass(eq=False)
class Translator(Generic[Model]):
    """Sentences become rules by `table`, and rules become k-best lists by `decode`.

    A `Translator[LinearModel]` need not have torch behind it. It translates, but cannot be tuned.
    """

    grammar: Grammar
    lm: LanguageModel
    model: Model
    tokenizers: Tokenizers = field(default_factory=Tokenizers)
    reranker: Reranker | None = None
    pop_limit: int = 100
    threads: int = 1
    glossary: Glossary | None = None
    further_lms: Sequence[LanguageModel] = ()
    beam: Beam | None = None  # a second pass in place of a reranker

    @property
    def lms(self) -> list[LanguageModel]:
        """All the language models, in the order of their features: lm, lm_2 and so on."""
        return [self.lm, *self.further_lms]

    @property
    def second_pass(self) -> SecondPass | None:
        """Whichever it has."""
        return self.reranker or self.beam

    def scoring_by(self, model: AdditiveModel) -> Translator:
        """The same in all but its model."""
        return replace(cast("Translator", self), model=model)

    def resize_beam(self, size: int) -> None:
        """Keep so many prefixes for each sentence from now on."""
        if self.beam is None:
            raise InputError("this system has no beam search to size; its effort is pop_limit.")
        self.beam.settings = replace(self.beam.settings, size=size)

    def table(self, sentences: Sequence[Sentence]) -> RuleTable:
        """The rules for these tokenised sentences, ready to be scored."""
        terms = [self.terms_of(words) for words in sentences]
        if (self.glossary or any(terms)) and any_lattice(sentences):
            raise InputError(
                "a glossary cannot be used on lattices, whose other paths would avoid its terms; "
                "remove it and any XML markup, or translate the best paths as text."
            )
        table = self.grammar.table(sentences, self.threads)
        table = keeping_verbatim(replace(table, tokenizers=self.tokenizers))
        table = with_terms(table, terms)
        add_lm_columns(table.rules, table.target_vocabulary, self.lms, self.threads)
        return table

    def use_glossary(self, entries: Entries | None) -> None:
        """Honour these terms from now on, in place of any others."""
        glossary = None if entries is None else Glossary(entries, self.tokenizers)
        self.glossary = glossary if glossary and glossary.translations else None
        if self.glossary:
            self.glossary.warn_if_reversed(self.grammar.source_vocabulary)

    def terms_of(self, words: Sentence) -> Sequence[Term]:
        """The phrases of a sentence whose translations are prescribed."""
        return self.glossary.find(words) if self.glossary else ()

    def search(
        self, table: RuleTable, k: int = 1, distinct: bool = False, confidence: bool = False
    ) -> KBest:
        """The first pass alone. With `confidence`, the lists have their words' posteriors."""
        if not (confidence or self.model.needs_forests(for_confidence=False)):
            scores = self.model.scores(table)
            return search(table, self.lms, scores, k=k, distinct=distinct, **self._effort)
        scores = self.model.estimated_scores(table, self.threads)
        return joined([self._lists(p, scores, k, distinct, confidence) for p in _parts(table)])

    def decode(
        self, table: RuleTable, k: int = 1, distinct: bool = False, confidence: bool = False
    ) -> KBest:
        """The search, and then the second pass if there is one."""
        if beam := self.beam:
            sharpnesses = [beam.sharpness] if beam.settings.forest else []
            rivals = beam.settings.first_pass_size
            # A beam alone may never need a first pass.
            first_pass = cache(partial(self.first_pass, table, sharpnesses, rivals, confidence))
            lists = beam.decode(table, first_pass, k)
            confidences = first_pass().confidences if confidence else None
            return lists if confidences is None else with_confidence(lists, confidences)
        if self.reranker is None:
            return self.search(table, k, distinct, confidence)
        kbest = self.search(table, max(k, self.reranker.k), True, confidence)
        return self.reranker.rerank(kbest, self.model, k)

    def forests(self, table: RuleTable) -> Forests:
        """All the derivations that the first pass finds, scored by any word features too."""
        return self._forests(Part.all_of(table), self.model.estimated_scores(table, self.threads))

    def first_pass(
        self, table: RuleTable, sharpnesses: Sequence[float], k: int = 1, confidence: bool = False
    ) -> FirstPass:
        """What a beam needs: the k best translations, and n-gram posteriors at each sharpness."""
        scores = self.model.estimated_scores(table, self.threads)
        return FirstPass.concatenate(
            [
                self._guidance(self._forests(part, scores), sharpnesses, k, confidence)
                for part in _parts(table)
            ]
        )

    def with_confidence(self, kbest: KBest) -> KBest:
        """A sentence's lists with their words' posteriors, for which it searches."""
        return with_confidence(kbest, self._confidences(self.forests(kbest.table)))

    @property
    def _effort(self) -> dict[str, Any]:
        return {
            "pop_limit": self.pop_limit,
            "threads": self.threads,
        }

    def _forests(self, part: Part, scores: Scores, only_best: bool = False) -> Forests:
        """`scores` are the whole table's estimated ones."""
        _, found = search_forests(part.table, self.lms, part.share_of(scores), **self._effort)
        return self.model.rescored(found, part, self.pop_limit, only_best)

    def _lists(self, part: Part, scores: Scores, k: int, distinct: bool, confidence: bool) -> KBest:
        if self.model.needs_forests(confidence):
            forests = self._forests(part, scores, only_best=k == 1 and not confidence)
            kbest = forests.kbest(forests.scores, k, distinct)
        else:
            kbest, forests = search_forests(
                part.table, self.lms, part.share_of(scores), k=k, distinct=distinct, **self._effort
            )
        if confidence:
            kbest = with_confidence(kbest, self._confidences(forests))
        return part.renumbered(kbest)

    def _guidance(
        self, forests: Forests, sharpnesses: Sequence[float], k: int, confidence: bool
    ) -> FirstPass:
        unit = sharpness_of(self.model, 1.0)
        best = forests.kbest(forests.scores, k, distinct=k > 1)
        posteriors = {
            s: forests.ngram_posteriors(s * unit * forests.scores, threshold=_RAREST_NGRAM)
            for s in sharpnesses
        }
        confidences = self._confidences(forests) if confidence else None
        return FirstPass(best.words, best.offsets, posteriors, confidences)

    def _confidences(self, forests: Forests) -> NgramPosteriors:
        return confidences_of(forests, sharpness_of(self.model))


def _parts(table: RuleTable) -> Iterable[Part]:
    """Forests are far larger than what is read from them, so a few are made at a time."""
    return track(parts_of(table, _WORDS_PER_PART), "first pass")
