"""What other toolkits' input lines say besides words: `<seg>` tags, references and markup."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from adnn_torch.base.errors import InputError, require_choice
from adnn_torch.interop.moses.xml import MARKUP, words_and_terms
from adnn_torch.text.lattices.plf import looks_like_plf
from adnn_torch.text.lattices.reading import INPUT_FORMATS, ArcFeatures, LatticeReader, one_score
from adnn_torch.text.lines import read_lines
from adnn_torch.text.source import Source
from adnn_torch.text.tokenizer import Tokenizers

_SEG = re.compile(r"\s*<seg(?=[\s>]|$)")
_ATTRIBUTE = re.compile(r"""\s+([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'>]+))""")
_SEPARATOR = re.compile(r"(?<!\S)\|\|\|(?!\S)")


@dataclass(frozen=True)
class SegmentReader:
    """Reads a line for another toolkit's model. It honours the line's markup, or refuses it.

    `spellings` give words as the model's files have them. A sentence may name grammars only if
    there is a `folder`, in which they are sought after the working one.
    If it `detects_lattices`, a line may be text or PLF; if it `requires_lattices`, only PLF.
    """

    spellings: Tokenizers = field(default_factory=Tokenizers)
    folder: Path | None = None
    detects_lattices: bool = False
    requires_lattices: bool = False
    arc_features: ArcFeatures = one_score

    def read(self, line: str, input_format: str) -> Source:
        require_choice("input_format", input_format, *INPUT_FORMATS)
        attributes, text = _without_tag(line)
        text, reference = (*_SEPARATOR.split(text), "")[:2]  # Joshua skips further fields too
        if looks_like_plf(reference) or (reference.strip() and looks_like_plf(text)):
            raise InputError("forced decoding does not take a PLF lattice; give plain words.")
        source = self._source(text, input_format == "plf")
        source = replace(source, reference=self.spellings.target.tokenize(reference))
        for name, value in attributes.items():
            if name == "id" and re.fullmatch("[0-9]{1,18}", value):
                source = replace(source, id=int(value))
            elif self.folder and re.fullmatch("grammar[0-9]*", name):
                grammars = [*source.grammars, _grammar_file(value, self.folder)]
                source = replace(source, grammars=grammars)
            else:
                raise InputError(f"<seg>'s {name}={value[:40]!r} is not supported; remove it.")
        return source

    def _source(self, text: str, is_plf: bool) -> Source:
        if self.detects_lattices:
            is_plf = looks_like_plf(text) or text.strip() == "()"
        if is_plf or self.requires_lattices:
            lattice = LatticeReader(self.spellings.source, self.arc_features).read(text)
            return Source(lattice.best_words, lattice)
        if looks_like_plf(text):
            raise InputError("this is a PLF lattice; give input_format=plf.")
        words, terms = words_and_terms(text, self.spellings)
        return Source(words, terms=terms)


def has_markup(line: str) -> bool:
    """Whether a line says more than its words, and so cannot be divided into sentences."""
    marks = _SEG.match(line) or _SEPARATOR.search(line) or MARKUP.search(line)
    return bool(marks) or looks_like_plf(line)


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
