"""A grammar that extracts its rules from a corpus index, for whatever sentences it is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from adnn_torch import _core
from adnn_torch.base.files import map_array, write_arrays
from adnn_torch.base.held_file import HeldFile
from adnn_torch.base.progress import share_done
from adnn_torch.base.ragged import Ragged
from adnn_torch.base.settings import Settings, require
from adnn_torch.corpus.bitext import Bitext, Sentence
from adnn_torch.grammar import stored_rules
from adnn_torch.grammar.index import build_index
from adnn_torch.grammar.lattices import Lattices
from adnn_torch.grammar.stored_rules import StoredRules
from adnn_torch.grammar.table import Rules, RuleTable, Sites
from adnn_torch.text.source import Source
from adnn_torch.text.vocabulary import Vocabulary

MAX_TARGET_SYMBOLS = 64

_ARRAYS = ("words", "source", "target", "positions", "position_offsets", "frequencies")
_VOCABULARIES = ("source.txt", "target.txt")
INDEX_FILES = (*(f"{name}.npy" for name in _ARRAYS), *_VOCABULARIES)
STORED_FILES = tuple(f"stored_{name}.npy" for name in stored_rules.ARRAYS)  # all or none
_OF_ORIGINS = ("origins", "origin_weights")  # both, if the corpus is from several files
_FITTED = "fitted"  # the two vocabularies' numbers of such ids, if either has more
OPTIONAL_FILES = (*STORED_FILES, *(f"{name}.npy" for name in (*_OF_ORIGINS, _FITTED)))

_Span = Annotated[int, Meta(ge=1, le=_core.MAX_EXTRACTION_SPAN)]
_Limit = Annotated[int, Meta(ge=0, le=2**31 - 1)]


@dataclass
class ExtractionSettings(Settings):
    """The limits of Chiang (2007), with the rule lengths of Liu et al."""

    max_nonterminals: Annotated[int, Meta(ge=0, le=2)] = 2
    max_source_symbols: Annotated[int, Meta(ge=1, le=_core.MAX_SOURCE_SYMBOLS)] = 5
    max_target_symbols: Annotated[int, Meta(ge=1, le=MAX_TARGET_SYMBOLS)] = 12
    max_span: _Span = 20  # source words under one rule, in extraction and in search
    min_gap: _Span = 1  # corpus words that a non-terminal replaces
    samples: _Limit = 2000  # occurrences examined per source side; 0 for all
    max_targets: _Limit = 30  # rules kept per source side; 0 for all

    prefix: ClassVar[str] = "grammar."

    def __post_init__(self) -> None:
        super().__post_init__()
        require("grammar.min_gap", self.min_gap, Annotated[int, Meta(ge=1, le=self.max_span)])


def pair_count_in(origin: int) -> str:
    """The column that has the part of `pair_count` from one of several files, numbered from 0."""
    return f"pair_count_{origin + 1}"


class CorpusGrammar:
    """Get one from `build` or `load`.

    `arrays` is the index by name, as `build_index` gives it, and is not to be changed. `files` are
    those that it is mapped from, if any. `stored` rules save time, and `save` adds them.
    """

    def __init__(
        self,
        arrays: Mapping[str, np.ndarray],
        source_vocabulary: Vocabulary,
        target_vocabulary: Vocabulary,
        settings: ExtractionSettings,
        files: Mapping[str, HeldFile] | None = None,
        stored: StoredRules | None = None,
    ) -> None:
        self.arrays = arrays
        self.source_vocabulary = source_vocabulary
        self.target_vocabulary = target_vocabulary
        self.settings = settings
        self.usual_values: dict[str, float] = {}
        self._files = files or {}
        self._stored = stored
        self._index = _core.CorpusIndex(**arrays)

    @classmethod
    def build(
        cls, bitext: Bitext, alignment: Ragged, settings: ExtractionSettings
    ) -> CorpusGrammar:
        """Index `bitext` in memory. `alignment` has each pair's links, as [links, 2]."""
        index = build_index(bitext, alignment, settings.max_span)
        return cls(index, bitext.source.vocabulary, bitext.target.vocabulary, settings)

    @classmethod
    def load(cls, folder: Path, settings: ExtractionSettings) -> CorpusGrammar:
        """Map the files that `save` wrote into `folder`."""
        names = [*INDEX_FILES, *(name for name in OPTIONAL_FILES if (folder / name).exists())]
        return cls.mapped({name: HeldFile(folder / name) for name in names}, settings)

    @classmethod
    def mapped(cls, files: Mapping[str, HeldFile], settings: ExtractionSettings) -> CorpusGrammar:
        """From each of `INDEX_FILES`, and any of `OPTIONAL_FILES`, by name."""

        def read(name: str, reader: Callable[[Path], Any]) -> Any:
            with files[name].named() as path:
                return reader(path)

        present = (name for name in (*_OF_ORIGINS, _FITTED) if f"{name}.npy" in files)
        arrays = {name: read(f"{name}.npy", map_array) for name in (*_ARRAYS, *present)}
        source, target = (read(name, Vocabulary.load) for name in _VOCABULARIES)
        if _FITTED in arrays:
            sides = zip((source, target), arrays.pop(_FITTED).tolist(), strict=True)
            source, target = (Vocabulary(side.own_words, fitted=ids) for side, ids in sides)
        stored = None
        if files.keys() >= set(STORED_FILES):
            stored = StoredRules(
                {n: read(f"stored_{n}.npy", map_array) for n in stored_rules.ARRAYS}
            )
        return cls(arrays, source, target, settings, files, stored)

    def __reduce__(self) -> tuple[object, ...]:
        if self._files:
            return self.mapped, (self._files, self.settings)
        vocabularies = self.source_vocabulary, self.target_vocabulary
        return type(self), (self.arrays, *vocabularies, self.settings)

    @property
    def stored(self) -> StoredRules | None:
        """The stored rules, unless the settings have been changed since they were extracted."""
        fits = self._stored and self._stored.were_extracted_at(asdict(self.settings))
        return self._stored if fits else None

    def save(self, folder: Path, threads: int = 1) -> None:
        """Write `INDEX_FILES` into `folder`, and those of `OPTIONAL_FILES` that it needs."""
        if self._files:
            for name in self._files.keys() - STORED_FILES:
                self._files[name].copy_to(folder / name)
        else:
            sides = self.source_vocabulary, self.target_vocabulary
            write_arrays(folder, self.arrays)
            if any(side.fitted < len(side) for side in sides):
                write_arrays(folder, {_FITTED: np.array([side.fitted for side in sides])})
            self.source_vocabulary.save(folder / "source.txt")
            self.target_vocabulary.save(folder / "target.txt")
        self._require_unchanged()
        counts, settings = np.diff(self.arrays["position_offsets"]), asdict(self.settings)
        if stored := self.stored or StoredRules.extract(self._index, counts, settings, threads):
            write_arrays(folder, {f"stored_{n}": array for n, array in stored.arrays.items()})

    def _require_unchanged(self) -> None:
        for file in self._files.values():
            file.require_unchanged()

    def table(self, sources: Sequence[Source], threads: int = 1) -> RuleTable:
        """The rules of `extract`, and a pass-through rule for every word."""
        lattices = Lattices.of(sources)
        words = lattices.words if lattices else [source.words for source in sources]
        return self.extract(words, threads, lattices).with_pass_through().on_lattices(lattices)

    def extract(
        self, sentences: Sequence[Sentence], threads: int = 1, lattices: Lattices | None = None
    ) -> RuleTable:
        """The rules that the corpus gives for these sentences, or for these words of `lattices`."""
        self._require_unchanged()
        vocabulary = self.source_vocabulary.extended(sentences)
        encoded = vocabulary.encode(sentences)
        with share_done("extracting rules") as progress:
            found = self._index.extract(
                encoded.values,
                encoded.offsets,
                _core.ExtractionSettings(**asdict(self.settings)),
                stored.core if (stored := self.stored) else None,
                threads=threads,
                progress=progress,
                arcs=lattices.nodes if lattices else None,
            )
        take = found.pop
        found |= {pair_count_in(n): counts for n, counts in enumerate(take("further"))}
        sites = Sites(take("site_offsets"), take("site_patterns"), take("site_positions"))
        targets = Ragged(take("targets"), take("target_offsets"))
        rules = Rules(take("patterns"), take("rule_offsets"), targets, take("links"), columns=found)
        limits = self.settings.max_span, self.settings.max_target_symbols
        return RuleTable(encoded, rules, sites, vocabulary, self.target_vocabulary, *limits)
