"""Sentences in capitals or Title Case: giving their words the usual case, and the style back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal

from adnn_torch.text.language import Language, language_of
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing import casing
from adnn_torch.text.tokenizing.scanner import SIGN, WORD, Token
from adnn_torch.text.tokenizing.spacing import JOINED
from adnn_torch.text.vocabulary import UNKNOWN, Vocabulary

# A headline is Title Case with small function words. A fragment begins with a small letter.
Style = Literal["sentence", "capitals", "title", "headline", "fragment"]

_FUNCTION_WORDS, _SHORT_WORD = 60, 3  # so many of the commonest words, of up to so many letters
_RARER = 5  # a form is unusual if its rank in the vocabulary is so many times the usual one's


class UsualCase:
    """The case that words have inside the sentences of a model's source `vocabulary`."""

    def __init__(self, tokenizer: Tokenizer, vocabulary: Vocabulary) -> None:
        self._tokenizer, self._vocabulary = tokenizer, vocabulary
        self._language = language_of(tokenizer.language)

    def normalised(
        self, tokens: Sequence[Token], terms: Mapping[str, str]
    ) -> tuple[list[Token], Style, bool]:
        """A sentence in ordinary case, its style, and whether a capital follows a colon or quote.

        `terms` has the words of a glossary, by their case-folded forms.
        """
        result, style = list(tokens), self._style(tokens)
        if style in ("capitals", "title", "headline"):
            for place, token in enumerate(tokens):
                is_plain = style == "capitals" or not casing.has_inner_capital(token.text)
                if token.kind == WORD and is_plain:
                    result[place] = token._replace(text=self._usual(token.text, terms))
            if result == list(tokens):  # names or acronyms
                return result, "sentence", False
            if (first := casing.first_word(result)) is not None and self._tokenizer.case == "keep":
                word = casing.capitalised(result[first].text, self._language)
                result[first] = result[first]._replace(text=word)
            return result, style, False
        starts = [n for n in clause_starts(tokens) if tokens[n].text[0].isupper()]
        for place in starts if self._is_cased else ():
            if self._is_unusual(word := tokens[place].text):
                result[place] = tokens[place]._replace(text=self._usual(word, terms))
        return result, style, result != list(tokens)

    def _style(self, tokens: Sequence[Token]) -> Style:
        words = [t.text for t in tokens if t.kind == WORD and t.text.lower() != t.text.upper()]
        if not (words and self._is_cased):
            return "sentence"
        ends_freely = tokens[-1].kind != SIGN or tokens[-1].text not in ".!?…..."
        if words[0][0].islower():
            return "fragment" if ends_freely else "sentence"
        if "".join(words).isupper() and max(map(len, words)) > 1:
            return "capitals"
        small = [word for word in words if word[0].islower()]
        if small and not (ends_freely and all(map(self._is_function_word, small))):
            return "sentence"
        # German's nouns and any language's names have capitals in any case.
        if sum(map(self._is_unusual, words[1:])) <= bool(small):
            return "sentence"
        return "headline" if small else "title"

    def _is_unusual(self, word: str) -> bool:
        """Whether the word has a capital that the corpus seldom or never gives it."""
        usual, vocabulary = self._forms.get(self._key(word), word), self._vocabulary
        if casing.has_inner_capital(word) or not (word[0].isupper() and usual[0].islower()):
            return False
        return vocabulary.id(word) == UNKNOWN or vocabulary.id(word) > _RARER * vocabulary.id(usual)

    def _is_function_word(self, word: str) -> bool:
        return len(word) <= _SHORT_WORD and UNKNOWN < self._vocabulary.id(word) < _FUNCTION_WORDS

    def _usual(self, word: str, terms: Mapping[str, str]) -> str:
        key = self._key(word)
        return terms.get(key) or self._forms.get(key) or casing.lower(word, self._language)

    def _key(self, word: str) -> str:
        return casing.folded(word, self._language)

    @cached_property
    def _forms(self) -> dict[str, str]:
        """Each word's commonest form. Truecasing also knows the words that subwords divide."""
        words = (word.strip(JOINED) for word in reversed(self._vocabulary.own_words))
        forms = {self._key(word): word for word in self._tokenizer.capitalised.values()}
        return forms | {self._key(word): word for word in words if word}

    @cached_property
    def _is_cased(self) -> bool:
        """Unicode's upper case also has Cherokee's syllables, and a corpus may be all capitals."""
        common = "".join(self._vocabulary.own_words[:_FUNCTION_WORDS])
        is_small = sum(map(str.islower, common)) > sum(map(str.isupper, common))
        return is_small and self._tokenizer.case != "lower"


def clause_starts(tokens: Sequence[Token]) -> Iterable[int]:
    """The words after the first that may begin a sentence: after a colon, ¿ or direct speech."""
    signs, first = "", casing.first_word(tokens)
    for place, token in enumerate(tokens):
        if token.kind == SIGN:
            signs += token.text.strip()
            continue
        speech = signs[:1] == "," and len(signs) > 1 and not token.spaced
        if token.kind == WORD and place != first and (speech or set(signs) & set(":¿¡")):
            yield place
        signs = ""


def in_style(tokens: Sequence[Token], style: Style, language: Language) -> list[Token]:
    """A translation's tokens in the `style` of its source. Addresses and tags stay as they are."""
    result = list(tokens)
    for place, (text, kind, spaced) in enumerate(tokens):
        if kind == WORD and style == "capitals":
            result[place] = Token(casing.upper(text, language), kind, spaced)
        elif kind == WORD and (
            style == "title" or (style == "headline" and len(text) > _SHORT_WORD)
        ):
            result[place] = Token(casing.capitalised(text, language), kind, spaced)
    return result
