"""The settings of the decoding program."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from adnn_torch.base.errors import InputError, require_choice, require_range
from adnn_torch.search.kbest import MAX_K, MAX_POP_LIMIT
from adnn_torch.text.lattices.reading import INPUT_FORMATS

_NOT_FOR_EXPORT = (
    "output",
    "glossary",
    "nbest",
    "nbest_format",
    "distinct",
    "alignments",
    "trees",
    "paths",
    "confidence",
    "html",
    "versus",
    "beam_size",
    "batch_words",
    "cluster",
)
_NOT_FOR_LATTICES = "export", "glossary", "paragraphs", "versus"


@dataclass
class DecodeConfig:
    """`DECODE_HELP` says what each setting does."""

    model: str | None = None
    grammar: str | None = None
    grammar_format: str | None = None
    lm: str | None = None
    weights: str | None = None
    config: str | None = None
    max_span: int | None = None
    input: str | None = None
    input_format: str = "text"
    output: str | None = None
    glossary: str | None = None
    paragraphs: bool = False
    nbest: int | None = None
    nbest_format: str | None = None
    distinct: bool = False
    alignments: bool = False
    trees: bool = False
    paths: bool = False
    confidence: bool = False
    html: str | None = None
    versus: str | None = None
    export: str | None = None
    export_format: str = "cdec"
    pop_limit: int | None = None
    beam_size: int | None = None
    batch_words: int = 30_000
    threads: int = 0
    device: str = "auto"
    cluster: str | None = None
    allow: list[str] = field(default_factory=list)

    @property
    def writes_lists(self) -> bool:
        """Whether the output is k-best lists, and not a translation per line."""
        further_fields = self.alignments, self.trees, self.paths, self.confidence
        return any((self.nbest, self.nbest_format, *further_fields))


def _truth(text: str) -> bool:
    if text.lower() in ("true", "yes", "y", "on"):
        return True
    return text.lower() not in ("false", "no", "n", "off") and int(text) != 0


# By annotation. They read what Hydra would, which is too slow to import for so little.
_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "str": (str, "text"),
    "int": (int, "a whole number"),
    "bool": (_truth, "true or false"),
    "list[str]": (lambda text: text.strip("[]").replace(",", " ").split(), "a list"),
}


def parse_arguments(arguments: list[str]) -> DecodeConfig:
    """key=value pairs. Values are taken literally, so that any path can be one."""
    kinds = {f.name: str(f.type) for f in fields(DecodeConfig)}
    given: dict[str, Any] = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals or key not in kinds:
            raise InputError(
                f"{argument} is not a setting; give key=value with one of {', '.join(kinds)}."
            )
        if not value and key != "allow":
            raise InputError(f"{argument} has no value; give one, or leave the setting out.")
        kind, _, optional = kinds[key].partition(" | ")
        read, expected = _READERS[kind]
        try:
            given[key] = None if value == "null" and optional else read(value)
        except ValueError:
            raise InputError(f"{argument}: the value must be {expected}; see --help.") from None
    config = DecodeConfig(**given)
    _check(config)
    _refuse_ignored({key for key, value in given.items() if value})
    return config


def _check(config: DecodeConfig) -> None:
    foreign = config.grammar, config.grammar_format, config.lm, config.weights, config.max_span
    if config.model and any(value is not None for value in (*foreign, config.config)):
        raise InputError(
            "a model folder has its own grammar, lm, weights and max_span; give it alone."
        )
    if config.weights and not config.grammar_format:
        raise InputError("weights= needs its toolkit; add grammar_format=cdec, moses or joshua.")
    if config.config and not config.weights:
        raise InputError("config= goes with a file of weights; give a configuration as weights=.")
    if not config.model and not (config.grammar_format and config.weights):
        raise InputError(
            "give model=FOLDER, or grammar=, grammar_format=, lm= and weights=; see --help."
        )
    if (config.export or config.cluster) and not config.model:
        raise InputError("export= and cluster= work with our own models; give model=FOLDER.")
    if config.paragraphs and config.writes_lists:
        raise InputError(
            "a k-best list is of one sentence; remove paragraphs=, or ask for no list."
        )
    require_choice("input_format", config.input_format, *INPUT_FORMATS)
    for key in _NOT_FOR_LATTICES if config.input_format == "plf" else ():
        if getattr(config, key):
            raise InputError(f"{key}= takes text, and not lattices; remove it, or input_format=.")
    require_choice("nbest_format", config.nbest_format or "cdec", "cdec", "moses")
    require_choice("export_format", config.export_format, "cdec", "moses")
    require_range("nbest", 1 if config.nbest is None else config.nbest, 1, MAX_K)
    require_range(
        "pop_limit", 1 if config.pop_limit is None else config.pop_limit, 1, MAX_POP_LIMIT
    )
    require_range("batch_words", config.batch_words, 1)


def _refuse_ignored(given: set[str]) -> None:
    """`given` are the settings that the user has switched on."""
    if "export" in given and (ignored := given.intersection(_NOT_FOR_EXPORT)):
        raise InputError(
            f"export= translates nothing, so {min(ignored)}= would be ignored; remove one of them."
        )
    if "export_format" in given and "export" not in given:
        raise InputError("export_format= would be ignored; give export=FOLDER too.")
    if "versus" in given and "html" not in given:
        raise InputError("versus= compares two systems on a page; give html=FILE too.")
    if "allow" in given and not given & {"model", "versus"}:
        raise InputError("allow= would be ignored, as only a model folder names code; remove it.")
