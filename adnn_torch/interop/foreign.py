"""What the readers of other toolkits' models return, and the parsing that they share."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.grammar.fixed import FixedGrammar
from adnn_torch.interop.report import Report
from adnn_torch.text.lattices.reading import ArcFeatures, one_score
from adnn_torch.text.tokenizer import Tokenizers

Weights = dict[str, tuple[float, str]]  # by feature, each with its place as file:line

NOT_A_NUMBER = "{!r} is not a finite number; mend the line."


class LmFile(NamedTuple):
    """A language model that a configuration names."""

    path: Path
    order: int | None = None  # to which the toolkit would cut it


@dataclass
class ForeignModel:
    """What a toolkit's files say."""

    grammar: FixedGrammar
    report: Report
    files: list[Path]  # those that were read, besides the one that names them
    lms: list[LmFile] = field(default_factory=list)
    pop_limit: int | None = None
    table_limit: int = 0  # rules kept per source side; 0 for all
    spellings: Tokenizers = field(default_factory=Tokenizers)
    is_complete: bool = True  # from a configuration that lists every feature, and not weights alone
    detects_lattices: bool = False  # a line may be text or PLF
    requires_lattices: bool = False
    arc_features: ArcFeatures = one_score
    # For cdec, whose sentences may bring grammars of their own:
    grammar_folder: Path | None = None  # where those may be
    unconfirmed: list[str] = field(default_factory=list)  # weighted features that they should have
    needs_rules: bool = True  # whether a grammar for all sentences was named


def rule_column(name: str | int) -> str:
    """Where a grammar file's feature is kept, apart from the columns that we add."""
    return f"rule:{name}"


def number(text: str, where: str) -> float:
    """`text` as a finite number. An error names `where`, which is file:line."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) < 1e30:
        raise InputError(f"{where}: {NOT_A_NUMBER.format(text[:40])}")
    return value


def whole_number(text: str, where: str) -> int:
    if not number(text, where).is_integer():
        raise InputError(f"{where}: {text} is not a whole number; mend the line.")
    return int(float(text))


def unsupported(where: str, what: str) -> InputError:
    """The error for `what`, a part of the toolkit that we lack, found at the file:line `where`."""
    return InputError(f"{where}: {what} is not supported; remove it, or use the toolkit itself.")


def warn_of_unused(weights: Weights) -> None:
    """Say that these weights belong to no feature of the configuration, as the toolkits allow."""
    if weights:
        (_, where), *_ = weights.values()
        log.warning(f"{where}: the model has no feature {', '.join([*weights][:5])} to weight.")


def beside(config: Path, name: str) -> Path:
    """A path in a config, which is often stale once the model has been copied."""
    as_written, moved = (config.parent / name, Path(name)), config.parent / Path(name).name
    if found := next((path for path in as_written if path.exists()), None):
        return found
    if not moved.exists():
        return as_written[0]
    log.info(f"{config} names {name}, which is not there, so {moved} is used")
    return moved
