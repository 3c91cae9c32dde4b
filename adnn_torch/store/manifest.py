"""`model.json`. The dataclasses are its schema, which msgspec checks from their annotations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from adnn_torch.base.errors import InputError, require_choice
from adnn_torch.base.settings import in_plain_words, require
from adnn_torch.corpus.provenance import MOST_ORIGINS
from adnn_torch.features.dense import (
    CHARACTERS,
    INITIAL_WEIGHTS,
    LATTICE_WEIGHTS,
    LM,
    UNTUNED_NATS,
    initial_weights,
    of_lm,
)
from adnn_torch.grammar.extraction import ExtractionSettings
from adnn_torch.lm.model import BINARY_NAME
from adnn_torch.second_pass.settings import SETTINGS
from adnn_torch.store.description import Description, Weight
from adnn_torch.store.moses_tokenizer import MosesTokenizer
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing.subwords import Subwords

FORMAT_VERSION = 3

Schema = TypeVar("Schema")


@dataclass
class SubwordsEntry:
    """The files of one side's subwords begin with `prefix`."""

    prefix: Literal["", "source_", "target_"]
    keeps_names: bool

    @property
    def files(self) -> tuple[str, str]:
        """The SentencePiece model, and the list of the words that stay whole."""
        return f"{self.prefix}subwords.model", f"{self.prefix}whole_words.txt"


@dataclass
class TokenizerEntry:
    """One side's tokeniser. Version 1 is that of the models which Moses's rules tokenised."""

    version: Literal[1, 2]
    language: str
    raw: bool
    case: str
    capitalised: dict[str, str]
    spaces: str
    letters: str
    apostrophe: str
    segmenter: str
    reattaches: bool
    subwords: SubwordsEntry | None

    def __post_init__(self) -> None:
        self.tokenizer(None)  # it checks the values

    @classmethod
    def of(cls, tokenizer: Tokenizer, prefix: Literal["source_", "target_"]) -> TokenizerEntry:
        subwords = tokenizer.subwords
        return cls(
            1 if isinstance(tokenizer, MosesTokenizer) else 2,
            tokenizer.language,
            tokenizer.raw,
            tokenizer.case,
            dict(sorted(tokenizer.capitalised.items())),  # or it would follow the corpus
            tokenizer.spaces,
            tokenizer.letters,
            tokenizer.apostrophe,
            tokenizer.segmenter,
            tokenizer.reattaches,
            SubwordsEntry(prefix, subwords.keeps_names) if subwords else None,
        )

    def tokenizer(self, subwords: Subwords | None) -> Tokenizer:
        """The tokeniser that this describes, given its `subwords`."""
        kind = MosesTokenizer if self.version == 1 else Tokenizer
        settings = self.language, self.raw, self.case, self.capitalised, self.spaces
        spelling = self.letters, self.apostrophe, self.segmenter, self.reattaches
        return kind(*settings, subwords, *spelling)


@dataclass(frozen=True)
class Manifest(Description):
    """All that a model folder says of itself. These dataclasses are its schema."""

    format_version: Annotated[int, msgspec.Meta(ge=1)]  # as it was stored
    written_by: str
    grammar: ExtractionSettings
    tokenizers: tuple[TokenizerEntry, TokenizerEntry]
    xxh3: dict[str, str]  # of every other file of the model, by name
    metric: str = field(default="bleu", kw_only=True)

    def __post_init__(self) -> None:
        origins = (
            MOST_ORIGINS if self.xxh3.keys() & {"index/origins.npy", "grammar/rules.npz"} else 1
        )
        dense = initial_weights([*INITIAL_WEIGHTS], self.lm_count, origins)
        for name in self.weights:
            require_choice(
                "a name under weights", name, *dense, CHARACTERS, *LATTICE_WEIGHTS, *UNTUNED_NATS
            )
        for name in self.xxh3:
            if name.startswith("/") or ".." in PurePosixPath(name).parts:
                raise InputError(f"xxh3 names {name}, which is outside the folder; remove it.")
        if "." not in self.metric:
            require_choice("metric", self.metric, "bleu", "chrf", "chrf++")
        if second := self.second_pass:
            _parsed(SETTINGS[second.kind], second.settings, "second_pass.settings")

    @classmethod
    def parse(cls, content: dict[str, Any]) -> Manifest:
        """The manifest that JSON's `content` describes. An `InputError` names any faulty key."""
        if isinstance(weights := content.get("weights"), dict):  # msgspec would not name the weight
            for name, weight in weights.items():
                require(f"weights.{name}", weight, Weight)
        return _parsed(cls, content)

    @property
    def lm_count(self) -> int:
        return next(n for n in count(1) if lm_file(n, BINARY_NAME) not in self.xxh3)


def lm_file(number: int, name: str) -> str:
    """The first language model's files are at the folder's top, the others' in lm_2/ and so on."""
    return str(PurePosixPath(of_lm(LM, number) if number else "", name))


def _parsed(schema: type[Schema], content: object, key: str = "") -> Schema:
    """JSON's `content` as the dataclass `schema`, or an `InputError` that names the faulty key."""
    try:
        found: Any = msgspec.convert(content, schema)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        fault, _, place = in_plain_words(error).partition(" - at ")
        place = f"{key}{place.strip('`$')}".lstrip(".")
        raise InputError(f"{place and f'{place}: '}{fault}; restore it.") from None
    _refuse_unknown(content, asdict(found), key)
    return found


def _refuse_unknown(given: object, known: Any, key: str) -> None:
    """msgspec skips a key that a dataclass lacks, which would hide a misspelled edit."""
    if isinstance(given, Mapping | list):
        for name, value in given.items() if isinstance(given, Mapping) else enumerate(given):
            place = f"{key}.{name}".lstrip(".")
            if isinstance(given, Mapping) and name not in known:
                raise InputError(f"{place} is not a known key; remove it.")
            _refuse_unknown(value, known[name], place)
