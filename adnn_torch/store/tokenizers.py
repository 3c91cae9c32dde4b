"""A model's tokenisers: an entry each in its manifest, and files for the subwords they share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.base.files import write_lines
from adnn_torch.base.held_file import HeldFile
from adnn_torch.store.moses_tokenizer import TOKENIZER_VERSIONS, version_of
from adnn_torch.text.tokenizer import Tokenizer, Tokenizers
from adnn_torch.text.tokenizing.subwords import Subwords

SUBWORD_FILES = _PIECES, _WHOLE_WORDS = "subwords.model", "whole_words.txt"


@dataclass
class TokenizerEntry:
    """`Tokenizer.settings`, as a manifest has them. The defaults are what older models mean."""

    language: str = ""
    raw: bool = False
    case: str = "keep"
    capitalised: dict[str, str] = field(default_factory=dict)
    version: int = 1
    spaces: str = ""
    subwords: bool = False

    def __post_init__(self) -> None:
        if self.version not in TOKENIZER_VERSIONS:
            raise InputError(
                f"this release has no tokeniser of version {self.version}; upgrade adnn-torch."
            )
        self.tokenizer(None)  # it checks the other values

    def tokenizer(self, subwords: Subwords | None) -> Tokenizer:
        """The tokeniser that this describes, given the model's `subwords`."""
        settings = self.language, self.raw, self.case, self.capitalised, self.spaces
        return TOKENIZER_VERSIONS[self.version](*settings, subwords if self.subwords else None)


def save_tokenizers(tokenizers: Tokenizers, folder: Path) -> tuple[TokenizerEntry, TokenizerEntry]:
    """Write their files into a model's `folder`, and return their entries for its manifest."""
    source = tokenizers.source
    if source.subwords:
        write_lines(folder / _WHOLE_WORDS, sorted(source.subwords.whole))
        (folder / _PIECES).write_bytes(source.subwords.model)
    first, second = (TokenizerEntry(**t.settings, version=version_of(t)) for t in tokenizers)
    return first, second


def load_tokenizers(entries: Sequence[TokenizerEntry], files: Mapping[str, HeldFile]) -> Tokenizers:
    """The tokenisers that `save_tokenizers` wrote. `files` are the model's, by name."""
    subwords = None
    if any(entry.subwords for entry in entries):
        with files[_PIECES].named() as pieces, files[_WHOLE_WORDS].named() as whole:
            subwords = Subwords(pieces.read_bytes(), whole.read_bytes().decode().split("\n")[:-1])
    return Tokenizers(*(entry.tokenizer(subwords) for entry in entries))
