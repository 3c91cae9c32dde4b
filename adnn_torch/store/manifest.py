"""`model.json`. The dataclasses are its schema: a new key is a new field, with a default.

Types are checked from the annotations, those of nested dataclasses included, and anything further
in `__post_init__`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from adnn_torch.base.errors import InputError, require_choice, require_range
from adnn_torch.base.files import read_json, write_json
from adnn_torch.base.imports import Spec
from adnn_torch.features.dense import INITIAL_WEIGHTS, LATTICE_WEIGHTS, initial_weights
from adnn_torch.grammar.extraction import ExtractionSettings
from adnn_torch.search.kbest import MAX_K, MAX_POP_LIMIT
from adnn_torch.second_pass.beam.settings import BeamSettings
from adnn_torch.store.language_models import lm_count
from adnn_torch.store.tokenizers import TokenizerEntry
from adnn_torch.store.typed_json import from_json

FORMAT_VERSION = 2

_SHARPEST = 1000

Value = TypeVar("Value")


@dataclass
class RerankerEntry:
    """A `Reranker`'s settings. Its weights go by position, which `order` gives by name."""

    k: int
    mbr_sharpness: float | None
    rescorers: dict[str, Spec]
    order: list[str]
    mbr_pairwise: bool = True  # as in version 1, which lacks the key

    def __post_init__(self) -> None:
        require_range("reranker.k", self.k, 1, MAX_K)


@dataclass
class SavedBeamSettings(BeamSettings):
    """A model that lacks the key `rivals` was tuned without them."""

    rivals: int = 0


@dataclass
class BeamEntry:
    """A `Beam`'s settings. Its scorers' weights go by position, which `order` gives by name."""

    settings: SavedBeamSettings
    sharpness: float
    scorers: dict[str, Spec]
    order: list[str]

    def __post_init__(self) -> None:
        require_range("beam.sharpness", self.sharpness, 0, _SHARPEST)
        if sorted(self.order) != sorted(self.scorers):
            raise InputError(f"beam.order must list {', '.join(self.scorers)}; restore it.")
        self.scorers = _ordered(self.scorers, self.order)


@dataclass
class Manifest:
    """All that a model folder says of itself. `docs/models.md` describes the keys."""

    format_version: int
    written_by: str
    weights: dict[str, float]
    features: dict[str, Spec]
    reranker: RerankerEntry | None
    pop_limit: int
    grammar: ExtractionSettings
    tokenizers: tuple[TokenizerEntry, TokenizerEntry]
    beam: BeamEntry | None = None
    search_version: int = 1
    xxh3: dict[str, str] = field(default_factory=dict)
    sha256: dict[str, str] = field(default_factory=dict)  # what older models have instead

    def __post_init__(self) -> None:
        require_range("format_version", self.format_version, 1, FORMAT_VERSION)
        require_range("pop_limit", self.pop_limit, 1, MAX_POP_LIMIT)
        if self.xxh3 and self.sha256:
            raise InputError("it has both xxh3 and sha256; restore it.")
        dense = initial_weights([*INITIAL_WEIGHTS], lm_count(self.digests))
        for name, weight in self.weights.items():
            require_choice("a name under weights", name, *dense, *LATTICE_WEIGHTS)
            from_json(float, weight, f"weights.{name}")  # so that saving refuses them too
        for name in self.digests:
            if name.startswith("/") or ".." in PurePosixPath(name).parts:
                raise InputError(
                    f"{self.checksum} names {name}, which is outside the folder; remove it."
                )
        if self.reranker and self.beam:
            raise InputError("it has both a reranker and a beam; restore it.")
        if second := self.reranker:
            names = [*self.weights, *self.features, *second.rescorers]
            if sorted(second.order) != sorted(names):
                raise InputError(f"reranker.order must list {', '.join(names)}; restore it.")
            # An editor may sort the keys of a JSON object.
            self.weights = _ordered(self.weights, second.order)
            self.features = _ordered(self.features, second.order)
            second.rescorers = _ordered(second.rescorers, second.order)

    @classmethod
    def read(cls, path: Path) -> Manifest:
        """The checked manifest. A fault raises `InputError`, which names the key."""
        content = read_json(path)
        try:
            _refuse_newer(from_json(dict, content).get("format_version"))
            return from_json(cls, content)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def write(self, path: Path) -> None:
        write_json(
            path, {key: value for key, value in asdict(self).items() if key != "sha256" or value}
        )

    @property
    def checksum(self) -> str:
        """The key, and the algorithm, of its `digests`."""
        return "sha256" if self.sha256 else "xxh3"

    @property
    def digests(self) -> dict[str, str]:
        """Of every other file of the model, by name."""
        return self.sha256 or self.xxh3

    @property
    def is_linear(self) -> bool:
        """Whether the dense weights are all that the model has."""
        return not (self.features or self.reranker or self.beam)

    @property
    def specs(self) -> list[Spec]:
        """Of the features, and then of the second pass."""
        rescorers = self.reranker.rescorers if self.reranker else {}
        scorers = self.beam.scorers if self.beam else {}
        return [*self.features.values(), *rescorers.values(), *scorers.values()]


def _refuse_newer(version: Any) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"its format is version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade adnn-torch."
        )


def _ordered(named: Mapping[str, Value], order: list[str]) -> dict[str, Value]:
    return {name: named[name] for name in sorted(named, key=order.index)}
