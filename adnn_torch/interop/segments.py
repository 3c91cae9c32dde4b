"""What other toolkits' input lines say besides words: `<seg>` tags, references and markup."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adnn_torch._core import MAX_SENTENCE_LENGTH
from adnn_torch.base.errors import InputError
from adnn_torch.corpus.reading import too_long
from adnn_torch.grammar.table import Term
from adnn_torch.interop.moses.xml import MARKUP, words_and_terms
from adnn_torch.text.lattices.lattice import Utterance, lattice_of
from adnn_torch.text.lattices.plf import looks_like_plf
from adnn_torch.text.lattices.reading import ArcFeatures, LatticeReader, one_score
from adnn_torch.text.lines import read_lines
from adnn_torch.text.tokenizer import Tokenizer, Tokenizers

_SEG = re.compile(r"\s*<seg(?=[\s>]|$)")
_ATTRIBUTE = re.compile(r"""\s+([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'>]+))""")
_SEPARATOR = re.compile(r"(?<!\S)\|\|\|(?!\S)")


class Segment(Utterance):
    """A sentence's words, with what else its line said."""

    id: int | None = None  # for k-best lists, in place of the line's number
    grammars: Sequence[Path] = ()  # rules for this sentence alone
    reference: list[str] | None = None  # the one translation to be derived
    terms: Sequence[Term] = ()  # from Moses's XML

    @classmethod
    def of(cls, words: Sequence[str]) -> Segment:
        """The words themselves if they are a segment, and otherwise one that says nothing more."""
        if isinstance(words, cls):
            return words
        segment = cls(words)
        segment.lattice = lattice_of(words)
        return segment


@dataclass
class SegmentReader(Tokenizer):
    """The source tokeniser of another toolkit's model. It honours a line's markup, or refuses it.

    `spellings` give words as the model's files have them. A sentence may name grammars only if
    there is a `folder`, in which they are sought after the working one.

    If it `detects_lattices`, a line may be text or PLF; if it `requires_lattices`, only PLF.
    """

    spellings: Tokenizers = field(default_factory=Tokenizers)
    folder: Path | None = None
    detects_lattices: bool = False
    requires_lattices: bool = False
    arc_features: ArcFeatures = one_score

    def tokenize(self, line: str) -> Segment:
        attributes, text = _without_tag(line)
        source, reference = (*_SEPARATOR.split(text), "")[:2]  # Joshua skips further fields too
        if looks_like_plf(reference) or (reference.strip() and looks_like_plf(source)):
            raise InputError("forced decoding does not take a PLF lattice; give plain words.")
        segment = self._source(source)
        segment.reference = self.spellings.target.tokenize(reference) or None
        if len(segment.reference or ()) > MAX_SENTENCE_LENGTH:
            raise InputError(f"its reference has {too_long(len(segment.reference or ()))}")
        for name, value in attributes.items():
            if name == "id" and re.fullmatch("[0-9]{1,18}", value):
                segment.id = int(value)
            elif self.folder and re.fullmatch("grammar[0-9]*", name):
                segment.grammars = [*segment.grammars, _grammar_file(value, self.folder)]
            else:
                raise InputError(f"<seg>'s {name}={value[:40]!r} is not supported; remove it.")
        return segment

    def _source(self, source: str) -> Segment:
        is_lattice = looks_like_plf(source) or (self.detects_lattices and source.strip() == "()")
        if self.requires_lattices or (is_lattice and self.detects_lattices):
            return Segment.of(LatticeReader(self.spellings.source, self.arc_features).read(source))
        if is_lattice:
            raise InputError("this is a PLF lattice; give input_format=plf.")
        words, terms = words_and_terms(source, self.spellings)
        segment = Segment(words)
        segment.terms = terms
        return segment

    def detokenize(self, words: Iterable[str]) -> str:
        return self.spellings.source.detokenize(words)

    def split_sentences(self, line: str) -> list[str]:
        """A line with markup stays whole, because the markup speaks of all of it."""
        is_marked = _SEG.match(line) or _SEPARATOR.search(line) or MARKUP.search(line)
        return [line] if is_marked or looks_like_plf(line) else super().split_sentences(line)


def has_bare_segments(path: Path) -> bool:
    """Whether a file is cdec's lines of `<seg>`, which it calls .sgm, and not an SGML test set."""
    return bool(_SEG.match(next(filter(None, read_lines(path)), "")))


def _without_tag(line: str) -> tuple[dict[str, str], str]:
    if not (match := _SEG.match(line)):
        return {}, line
    attributes = {}
    while attribute := _ATTRIBUTE.match(line, match.end()):
        match = attribute
        attributes[match[1]] = "".join(match.groups("")[1:])
    rest = line[match.end() :].lstrip()
    if not rest.startswith(">"):
        raise InputError('the tag is malformed; write it as <seg id="0" grammar="FILE">.')
    # cdec's extractor puts a reference after the closing tag, where its decoder does not look.
    return attributes, rest[1:].partition("</seg>")[0]


def _grammar_file(name: str, folder: Path) -> Path:
    for path in Path(name), folder / name:
        if os.path.isfile(path):  # noqa: PTH113 (unlike Path's, it takes any string)
            return path
    raise InputError(f"there is no grammar file {name}; check the path, or the working folder.")
