"""A step scorer's tokens for each word, in the form that the core's beam reads."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adnn_torch import _core
from adnn_torch.base.ragged import Ragged
from adnn_torch.features.steps import StepScorer, TextScorer
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing.casing import has_capital
from adnn_torch.text.tokenizing.subwords import Subwords
from adnn_torch.text.vocabulary import FIRST_WORD, UNKNOWN, Vocabulary


class Context(NamedTuple):
    """As much of a prefix as decides, in most cases, how a `TextScorer` begins the next word."""

    is_empty: bool = False
    wants_capital: bool = False
    is_joined: bool = False  # whether no space follows it

    @classmethod
    def after(cls, words: list[str], tokenizer: Tokenizer) -> Context:
        has_letters = any(map(str.isalpha, "".join(words)))
        wants_capital = not has_letters and tokenizer.detokenize([*words, "a"]).endswith("A")
        if not (words and (has_letters or tokenizer.join(words))):
            return cls(True, wants_capital, True)
        # Spacing depends on the script, and the next word is likely in that of the last.
        following = has_letters and tokenizer.join(words[-1:])[-1:]
        is_joined = tokenizer.join([*words[-2:], following or "a"])[-2:-1] != " "
        return cls(False, wants_capital, is_joined)


class Speller:
    """Spells the corpus' words once for each context, and a batch's new words when it is asked."""

    def __init__(self, scorer: StepScorer, tokenizer: Tokenizer) -> None:
        self.scorer, self.tokenizer = scorer, tokenizer
        self.texts = None
        if isinstance(scorer, TextScorer):
            self.texts = _core.TokenTexts(scorer.token_texts())
        self._of_corpus: dict[tuple[Context, int], _core.Spellings] = {}
        self._dividing: Tokenizer | None = None

    def lexicon(
        self, vocabulary: Vocabulary, context: Context
    ) -> tuple[_core.Spellings, _core.Spellings]:
        """The spellings of the model's words, and of the rest of the `vocabulary`."""
        known = vocabulary.known
        if (context, known) not in self._of_corpus:
            self._of_corpus[context, known] = self._spelled(vocabulary, 0, known, context)
        added = self._spelled(vocabulary, known, len(vocabulary), context)
        return self._of_corpus[context, known], added

    def spellings_of(self, text: str, vocabulary: Vocabulary) -> list[list[str]]:
        """Its words, and again with its new names in subwords, which the beam can always write."""
        words, subwords = self.tokenizer.tokenize(text), self.tokenizer.subwords
        if not (subwords and subwords.keeps_names):
            return [words]
        if self._dividing is None:
            names = filter(has_capital, vocabulary.decode(np.arange(FIRST_WORD, vocabulary.known)))
            whole = Subwords(subwords.model, [*subwords.whole, *names])
            self._dividing = replace(self.tokenizer, subwords=whole)
        divided = self._dividing.tokenize(text)
        return [words] if divided == words else [words, divided]

    def _spelled(
        self, vocabulary: Vocabulary, first: int, stop: int, context: Context
    ) -> _core.Spellings:
        """For the ids from `first` to `stop`. The reserved ones get no tokens."""
        scorer, ids = self.scorer, np.arange(max(first, FIRST_WORD), stop)
        words, joined = vocabulary.decode(ids), []
        if isinstance(scorer, TextScorer):
            texts = [self._text(word, context) for word in words]
            rows = (
                scorer.tokenize(texts) if context.is_empty and texts else scorer.continuing(texts)
            )
            joined = [not text.startswith(" ") for text in texts]
        elif scorer.has_subwords:
            rows = scorer.spelled(words, self.tokenizer)
        else:
            rows = np.where(ids < vocabulary.known, ids, UNKNOWN)[:, None].tolist()
        reserved = stop - first - len(ids)
        tokens = Ragged.from_rows([[]] * reserved + rows)
        writable = tokens.sums((tokens.values == scorer.unknown_token).astype(int)) == 0
        writable[reserved:] &= np.array([*map(bool, words)], bool)  # a shared model has blank ids
        marks = np.array([False] * reserved + joined, np.uint8)
        return _core.Spellings(
            tokens.values, tokens.offsets, writable.view(np.uint8), self.texts, marks
        )

    def _text(self, word: str, context: Context) -> str:
        """A word as it continues a prefix, with any space before it."""
        tokenizer = self.tokenizer
        text = tokenizer.detokenize([word]) if context.wants_capital else tokenizer.join([word])
        is_spaced = not context.is_joined and tokenizer.join(["a", word]).startswith("a ")
        return " " * is_spaced + text
