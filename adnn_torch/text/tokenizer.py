"""From ordinary sentences to the model's words, and back. See `docs/text.md`.

A line is scanned, segmented into words, cased, divided into subwords and marked with its spacing,
each by a module in `tokenizing/`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

from adnn_torch.base.errors import require_choice
from adnn_torch.text.language import SOUTHEAST_ASIAN_SCRIPTS, Language, language_of
from adnn_torch.text.lines import split
from adnn_torch.text.tokenizing import casing, spacing
from adnn_torch.text.tokenizing.orthography import (
    APOSTROPHES,
    detaches_apostrophes,
    letters_of,
    usual_apostrophe,
    with_apostrophe,
    with_letters,
)
from adnn_torch.text.tokenizing.scanner import (
    WORD,
    Token,
    as_token,
    is_verbatim,
    number_value,
    scan,
    spelled,
)
from adnn_torch.text.tokenizing.segmenting import (
    Segmenter,
    cuts_at_apostrophes,
    letters,
    segmented,
    users_segmenter,
    word_segmenter,
)
from adnn_torch.text.tokenizing.sentences import needs_space_after, split_sentences
from adnn_torch.text.tokenizing.subwords import Subwords


@dataclass
class Tokenizer:
    """One language's processing. By default, text is already tokenised and is left alone.

    `language` is any usual code. `raw` says that lines are ordinary text, and `case` is "keep",
    "lower" or "truecase". The other fields are learned from the training text.
    """

    language: str = ""
    raw: bool = False
    case: str = "keep"
    # For case="truecase": capitalised forms that are the usual ones inside a sentence.
    capitalised: dict[str, str] = field(default_factory=dict)
    spaces: str = ""  # one of `spacing.NORMS`; by default, the language's usual one
    subwords: Subwords | None = None
    letters: str = ""  # symbols that belong to the words that they touch
    apostrophe: str = ""  # its one spelling inside words, where it is a letter
    segmenter: str = ""  # the dotted name of the user's function from a word to its parts
    reattaches: bool = False  # whether an apostrophe after a space is taken to be inside a word

    def __post_init__(self) -> None:
        require_choice("text.case", self.case, "keep", "lower", "truecase")
        usual = spacing.NOWHERE if self._language.is_unspaced else spacing.AT_EDGES
        self.spaces = self.spaces or (usual if self.raw else spacing.EVERYWHERE)
        require_choice("a tokeniser's spaces", self.spaces, *spacing.NORMS)

    def __getstate__(self) -> dict[str, object]:
        """The libraries' objects do not travel between processes, and are made again."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @property
    def settings(self) -> dict[str, Any]:
        """All that describes it, as JSON can hold it. Of subwords, only whether there are any."""
        names = (
            "language",
            "raw",
            "case",
            "capitalised",
            "spaces",
            "letters",
            "apostrophe",
            "segmenter",
            "reattaches",
        )
        return {name: getattr(self, name) for name in names} | {"subwords": bool(self.subwords)}

    @property
    def divides_words(self) -> bool:
        return self.subwords is not None or bool(self.segmenter)

    @property
    def undivided(self) -> Tokenizer:
        """The tokeniser that leaves whole words whole."""
        return replace(self, subwords=None, segmenter=self.segmenter if self._segments_runs else "")

    @property
    def marks_spacing(self) -> bool:
        """Whether its words carry the marks of `tokenizing/spacing.py`."""
        return self.raw or self.divides_words

    @property
    def finds_verbatim(self) -> bool:
        """Whether each address, placeholder and tag is one word, which translations must keep."""
        return self.raw

    @property
    def keeps_form(self) -> bool:
        """Whether a line's markup and capitals are set aside, and given to its translation."""
        return self.raw and self.marks_spacing

    @property
    def changes_text(self) -> bool:
        """Whether its words can differ from those between a line's blanks."""
        return self.raw or self.divides_words or self.case != "keep"

    @property
    def bleu_tokenizer(self) -> str:
        """The sacreBLEU tokeniser with which its restored text is scored."""
        return self._language.bleu_tokenizer if self.raw else "none"

    def tokenize(self, line: str) -> list[str]:
        """The model's words for a line."""
        if not self.changes_text:
            return split(line)
        tokens = self._divided(self._cased(self.tokens(line)))
        if self.marks_spacing:
            return spacing.marked(tokens, self.spaces)
        return [token.text for token in tokens]

    def words_of(self, tokens: list[Token]) -> tuple[list[str], list[int]]:
        """The model's words for raw `tokens`, and where each token's begin, and then their end."""
        parts = [self._divided([token]) for token in self._cased(list(tokens))]
        words = spacing.marked([*chain.from_iterable(parts)], self.spaces)
        places = [n for n, word in enumerate(words) if word != spacing.SPACE] + [len(words)]
        return words, [places[n] for n in accumulate(map(len, parts), initial=0)]

    def tokens(self, line: str) -> list[Token]:
        """A line's whole words and signs, before any casing or subwords."""
        if self.apostrophe:
            line = with_apostrophe(line, self.apostrophe, self.reattaches)
        tokens = self.scanned(line)
        return segmented(tokens, self._segment) if self.raw else tokens

    def detokenize(self, words: Iterable[str]) -> str:
        """The sentence that these words spell. With truecasing, it starts with a capital."""
        text = self.join(words)
        if self.case != "truecase":
            return text
        tokens = self.scanned(text)  # again, as the first word may have been in pieces
        if (first := casing.first_word(tokens)) is None:
            return text
        word = casing.capitalised(tokens[first].text, self._language)
        tokens[first] = tokens[first]._replace(text=word)
        return spelled(tokens)

    def join(self, words: Iterable[str]) -> str:
        """The text of a part of a sentence, such as a rule's side: it is given no capital."""
        return spacing.restored(words, self.spaces) if self.marks_spacing else " ".join(words)

    def verbatim_text(self, word: str) -> str | None:
        """The address, placeholder or tag that one of its words is, without marks; or None."""
        if word.strip(spacing.JOINED).isalpha():  # a short cut for the commonest case
            return None
        text = self.join([word])
        return text if is_verbatim(text) else None

    def is_one_word(self, words: Iterable[str]) -> bool:
        """Whether a sentence has just one whole word, beside any signs, numbers or placeholders."""
        starts = (w for w in words if not spacing.continues_word(w) and any(map(str.isalpha, w)))
        whole = (w for w in starts if not (self.finds_verbatim and self.verbatim_text(w)))
        return len([*islice(whole, 2)]) == 1

    def number_in(self, word: str) -> str | None:
        """The number that one of its words is, spelled as in any other language; or None."""
        text = word.strip(spacing.JOINED)
        return number_value(text) if text[-1:].isdigit() else None

    def split_sentences(self, line: str) -> list[str]:
        """The sentences of a paragraph: at least one, and not yet tokenised."""
        return split_sentences(line, self._language)

    def needs_space_after(self, sentence: str) -> bool:
        """Whether a space parts this detokenised sentence from the next."""
        return needs_space_after(sentence, unspaced=self.spaces != spacing.EVERYWHERE)

    def learn_case(self, lines: Iterable[str]) -> None:
        """Find each word's commonest form where it does not start a line."""
        counts: Counter[str] = Counter()
        for tokens in map(self.tokens, lines):
            first = casing.first_word(tokens)
            counts.update(t.text for n, t in enumerate(tokens) if t.kind == WORD and n != first)
        forms = (word for word, _ in reversed(counts.most_common()))
        usual = {casing.decapitalised(word, self._language): word for word in forms}
        self.capitalised = {key: word for key, word in usual.items() if key != word}

    def learn_letters(self, lines: Sequence[str], exemplary: Iterable[str] = ()) -> None:
        """Find the symbols that are letters. `exemplary` lines say how to spell an apostrophe."""
        self.letters = letters_of(lines)
        if cuts_at_apostrophes(self._language):
            self.letters = "".join(s for s in self.letters if s not in APOSTROPHES)
        elif set(self.letters) & set(APOSTROPHES):
            self.apostrophe = usual_apostrophe(exemplary) or usual_apostrophe(lines) or "'"
            self.reattaches = detaches_apostrophes(lines)

    def learn_spaces(self, lines: Iterable[str]) -> None:
        """Find where these lines have spaces, if the language's writers differ in that."""
        if self.raw and self._language.is_unspaced:
            self.spaces = spacing.commonest_norm(map(self._divided, map(self.tokens, lines)))

    def whole_words(self, line: str) -> Iterator[str]:
        """A line's tokens that subwords would divide, before they do."""
        return (token.text for token in self._cased(self.tokens(line)) if token.kind == WORD)

    def scanned(self, line: str) -> list[Token]:
        """A line's signs and runs of letters, which spell it exactly."""
        if not self.raw:
            return [as_token(word) for word in split(line)]
        return with_letters(scan(line), self.letters) if self.letters else scan(line)

    def _cased(self, tokens: list[Token]) -> list[Token]:
        if self.case == "lower":  # raw text's addresses, placeholders and tags keep their capitals
            return [
                Token(casing.lower(text, self._language), kind, spaced)
                if kind == WORD or not self.raw
                else Token(text, kind, spaced)
                for text, kind, spaced in tokens
            ]
        if self.case == "truecase" and (first := casing.first_word(tokens)) is not None:
            word = casing.decapitalised(tokens[first].text, self._language)
            tokens[first] = tokens[first]._replace(text=self.capitalised.get(word, word))
        return tokens

    def _divided(self, tokens: list[Token]) -> list[Token]:
        if self.segmenter and not self._segments_runs:
            tokens = segmented(tokens, self._own_segmenter)
        if self.subwords:
            return segmented(tokens, self.subwords.split)
        # These have no dictionary here, and a whole clause would be a word that never recurs.
        if self.raw and self._language.script in SOUTHEAST_ASIAN_SCRIPTS and not self.segmenter:
            return segmented(tokens, letters)
        return tokens

    @cached_property
    def _language(self) -> Language:
        return language_of(self.language)

    @cached_property
    def _segment(self) -> Segmenter:
        return self._own_segmenter if self._segments_runs else word_segmenter(self._language)

    @property
    def _segments_runs(self) -> bool:
        """Whether the user's segmenter finds whole words, and not the parts of words."""
        return bool(self.segmenter) and self.raw and self._language.is_unspaced

    @cached_property
    def _own_segmenter(self) -> Segmenter:
        return users_segmenter(self.segmenter)


class Tokenizers(NamedTuple):
    """The two sides' tokenisers."""

    source: Tokenizer = Tokenizer()
    target: Tokenizer = Tokenizer()
