"""Finding a glossary's terms in tokenised sentences. `terms.py` makes the rules honour them.

Terms are matched as text and not as tokens, because a phrase's marks, subwords and segmentation
depend on what stands beside it.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, chain, islice

from adnn_torch.base.errors import InputError, located
from adnn_torch.base.progress import log
from adnn_torch.corpus.bitext import Sentence
from adnn_torch.corpus.term_pairs import Entries, term_pairs
from adnn_torch.text.language import language_of
from adnn_torch.text.source import Term
from adnn_torch.text.tokenizer import Tokenizer, Tokenizers
from adnn_torch.text.tokenizing import casing
from adnn_torch.text.vocabulary import UNKNOWN, Vocabulary

_SAMPLE = 200  # entries by which the direction is judged


class Glossary:
    """Source phrases with their allowed translations, for a model with these `tokenizers`.

    `entries` is a file with both sides, or a mapping from a term to one translation or several.
    `translations` has them by term, with each term as the source tokeniser restores it.
    """

    def __init__(self, entries: Entries, tokenizers: Tokenizers) -> None:
        self._source, self._target = map(_inside_a_sentence, tokenizers)
        self._is_truecased = tokenizers.source.case == "truecase"
        self._language = language_of(self._source.language)
        self._undivided = self._source.undivided
        self.translations: dict[str, tuple[str, ...]] = {}
        languages = self._source.language or "src", self._target.language or "tgt"
        for term, translation, where in term_pairs(entries, languages):
            with located(where):
                text = self._text(self._source.tokenize(term))
                # Only control characters vanish, and tokenising every translation would be slow.
                if not (text and (translation.isprintable() or self._target.tokenize(translation))):
                    raise InputError("one side has no word, but only control characters; mend it.")
            if translation not in (allowed := self.translations.get(text, ())):
                self.translations[text] = *allowed, translation
        self._sorted = sorted(self.translations)

    @cached_property
    def words(self) -> dict[str, str]:
        """The words of the terms, by their case-folded forms."""
        tokens = chain.from_iterable(map(self._source.tokens, self.translations))
        return {casing.folded(token.text, self._language): token.text for token in tokens}

    def warn_if_reversed(self, source: Vocabulary) -> None:
        """Say so if the model's `source` words spell the translations, and not the terms."""

        def share_known(phrases: Iterable[str]) -> float:
            words = [word for phrase in phrases for word in self._source.tokenize(phrase)]
            return sum(source.id(word) != UNKNOWN for word in words) / max(len(words), 1)

        sample = dict(islice(self.translations.items(), _SAMPLE))
        if share_known(chain(*sample.values())) > share_known(sample) + 0.5:
            log.warning(
                "the glossary's translations look like the source language, and its terms do not; "
                "put the source first, or add a header that names the languages."
            )

    def find(self, words: Sentence, settled: Sequence[Term] = ()) -> list[Term]:
        """The terms of a sentence from left to right, which include those `settled` beforehand.

        Of two that overlap, the one with more characters wins, and then the earlier one.
        """
        terms, matches = list(settled), list(self._matches(words))
        edges = self._word_edges(words) if matches else set()
        for begin, end, text in sorted(matches, key=lambda match: -len(match[2])):
            if {begin, end} <= edges and all(end <= t.begin or t.end <= begin for t in terms):
                allowed = (tuple(self._target.tokenize(line)) for line in self.translations[text])
                terms.append(Term(begin, end, tuple(dict.fromkeys(allowed))))
        return sorted(terms)

    def _matches(self, words: Sentence) -> Iterator[tuple[int, int, str]]:
        """Each span that spells a term, with that term. An exact spelling comes first."""
        texts = [self._text([word]) for word in words]
        opening = next((n for n, text in enumerate(texts) if text[:1].isalnum()), -1)
        filled = [n for n, text in enumerate(texts) if text]  # a space may be a token
        for n, begin in enumerate(filled):
            for last in filled[n:]:
                text = self._text(words[begin : last + 1])
                spellings = self._as_opening(text) if begin <= opening <= last else [text]
                yield from ((begin, last + 1, s) for s in spellings if s in self.translations)
                if not any(map(self._begins_a_term, spellings)):
                    break

    def _as_opening(self, text: str) -> list[str]:
        """A sentence's start gives a word a capital, and truecasing takes one from a name."""
        start = next(n for n, character in enumerate(text) if character.isalnum())
        signs, words = text[:start], text[start:]  # as in ¿Qué es?
        spellings = [text, signs + casing.decapitalised(words, self._language)]
        if self._is_truecased:
            spellings.append(signs + casing.capitalised(words, self._language))
        return spellings

    def _begins_a_term(self, text: str) -> bool:
        place = bisect_left(self._sorted, text)
        return place < len(self._sorted) and self._sorted[place].startswith(text)

    def _word_edges(self, words: Sentence) -> set[int]:
        """The places between tokens that are not between two subwords of one word."""
        if not self._source.divides_words:
            return set(range(len(words) + 1))
        whole = self._undivided.tokenize(self._source.join(words))
        edges = set(_character_offsets(whole, self._undivided))
        return {n for n, at in enumerate(_character_offsets(words, self._source)) if at in edges}

    def _text(self, words: Sequence[str]) -> str:
        return self._source.join(words) if self._source.marks_spacing else " ".join(words)


def _inside_a_sentence(tokenizer: Tokenizer) -> Tokenizer:
    """A phrase's first word owes its capital to no sentence, so truecasing must leave it."""
    return replace(tokenizer, case="keep") if tokenizer.case == "truecase" else tokenizer


def _character_offsets(words: Sequence[str], tokenizer: Tokenizer) -> Iterable[int]:
    return accumulate((len(tokenizer.join([word])) for word in words), initial=0)
