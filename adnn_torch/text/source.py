"""The record for one sentence to translate, and how a line becomes one."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from adnn_torch._core import MAX_SENTENCE_LENGTH
from adnn_torch.base.errors import require_choice
from adnn_torch.text.capitals import Style
from adnn_torch.text.lattices.lattice import Lattice
from adnn_torch.text.lattices.limits import TooLarge, size_in_words
from adnn_torch.text.lattices.reading import INPUT_FORMATS, LatticeReader
from adnn_torch.text.markup import SignKind, Span
from adnn_torch.text.tokenizer import Tokenizer


class Term(NamedTuple):
    """The words of a sentence from `begin` up to `end`, which must get one of `translations`."""

    begin: int
    end: int
    translations: tuple[tuple[str, ...], ...]
    in_order: bool = False  # such terms of a sentence may not change places

    def holds(self, position: int) -> bool:
        return self.begin <= position < self.end


@dataclass(frozen=True)
class Form:
    """How a raw sentence was written, beyond its words. Its translation is written likewise."""

    spans: Sequence[Span] = ()  # of its words; an outer one comes before those inside it
    style: Style = "sentence"
    capital_clauses: bool = False  # a capital follows a colon, or opens direct speech
    unpaired: Collection[SignKind] = ()  # one of these lacks a partner, so all are plain words


@dataclass(frozen=True)
class Source:
    """A sentence in the model's words, with whatever else its line said."""

    words: Sequence[str]  # of a lattice, its best path
    lattice: Lattice | None = None
    terms: Sequence[Term] = ()  # marked in the line itself; they come before a glossary's
    grammars: Sequence[Path] = ()  # files of rules for this sentence alone
    reference: Sequence[str] = ()  # the one translation to derive, if there is one
    id: int | None = None  # for k-best lists, in place of the line's number
    text: str = ""  # the sentence or the lattice, as it was written
    form: Form | None = None  # of raw text that is translated for a reader
    prefix: str = ""  # the text that its translation must begin with
    taught: str | None = None  # its translation, if `learn` was given this very sentence
    is_tuned_on: bool = False  # then its own pair, if that was learned, must not help

    def __post_init__(self) -> None:
        for words, whose in (self.words, ""), (self.reference, "its reference has "):
            if len(words) > MAX_SENTENCE_LENGTH:
                raise TooLarge(
                    f"{whose}{len(words)} words, and the limit is {MAX_SENTENCE_LENGTH}; split the "
                    "line into sentences."
                )

    @cached_property
    def size(self) -> int:
        """What it counts towards a batch, in words."""
        return size_in_words(self.lattice) if self.lattice else len(self.words)


def read_source(line: str, tokenizer: Tokenizer, input_format: str = "text") -> Source:
    """A normalised line of "text", or a lattice in "plf"."""
    require_choice("input_format", input_format, *INPUT_FORMATS)
    if input_format == "text":
        return Source(tokenizer.tokenize(line), text=line)
    lattice = LatticeReader(tokenizer).read(line)
    return Source(lattice.best_words, lattice, text=line)
