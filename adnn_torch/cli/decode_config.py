"""The settings of the decoding program."""

from dataclasses import dataclass, field
from typing import Annotated, Any, get_type_hints

import msgspec
from msgspec import Meta

from adnn_torch.base.errors import InputError, SettingError, require_choice
from adnn_torch.base.settings import Count, Size, allowed_values
from adnn_torch.search.kbest import MAX_K, MAX_POP_LIMIT
from adnn_torch.text.lattices.reading import INPUT_FORMATS

_ListLength = Annotated[int, Meta(ge=1, le=MAX_K)]
_PopLimit = Annotated[int, Meta(ge=1, le=MAX_POP_LIMIT)]
_NOT_FOR_EXPORT = {
    *("output", "glossary", "learn", "html", "versus", "beam_size", "batch_words", "cluster"),
    *("nbest", "nbest_format", "distinct", "alignments", "trees", "paths", "confidence"),
}
_NOT_FOR_LATTICES = "export", "glossary", "paragraphs", "versus"


@dataclass
class DecodeConfig:
    """The settings of `adnn-decode`. Each annotation ends with the setting's line in --help."""

    model: Annotated[str | None, "a model folder"] = None
    grammar: Annotated[str | None, "rules, in place of those that `weights` names"] = None
    grammar_format: Annotated[str | None, "cdec, moses or joshua, for that toolkit's model"] = None
    lm: Annotated[str | None, "a language model, in place of the one that `weights` names"] = None
    weights: Annotated[str | None, "a file of weights, cdec.ini, moses.ini or joshua.config"] = None
    config: Annotated[str | None, "a cdec.ini to go with a file of weights"] = None
    max_span: Annotated[int | None, "a span limit, in place of the one in `weights`"] = None
    input: Annotated[str | None, "a file, which may be compressed, or a pipe"] = None
    input_format: Annotated[str, "text, or plf for a word lattice on each line"] = "text"
    output: Annotated[str | None, "a file or a pipe that is none of the inputs"] = None
    glossary: Annotated[str | None, "a file of lines with a term, a tab and its translation"] = None
    learn: Annotated[str | None, "a file of pairs to learn first, in any corpus format"] = None
    paragraphs: Annotated[bool | None, "translate by sentences; the default for raw text"] = None
    nbest: Annotated[_ListLength | None, "write k-best lists of this length"] = None
    nbest_format: Annotated[str | None, "write k-best lists as cdec or moses does"] = None
    distinct: Annotated[bool, "list one derivation per string"] = False
    alignments: Annotated[bool, "add word alignments to each line of a list"] = False
    trees: Annotated[bool, "add the derivation to each line of a list"] = False
    paths: Annotated[bool, "add the source words translated: the path through a lattice"] = False
    confidence: Annotated[bool, "add a last field with a probability for each word"] = False
    html: Annotated[str | None, "also draw the derivations on this page"] = None
    versus: Annotated[str | None, "another model, whose differences the page shows"] = None
    export: Annotated[str | None, "only write the model for this input, to this folder"] = None
    export_format: Annotated[str, "cdec or moses"] = "cdec"
    pop_limit: Annotated[_PopLimit | None, "search effort: by default the model's, or 100"] = None
    beam_size: Annotated[int | None, "the effort of a beam search, as in hybrid"] = None
    batch_words: Annotated[Size, "words translated at a time; fewer take less memory"] = 30_000
    threads: Annotated[Count, "0 for all cores"] = 0
    device: Annotated[str, "auto, cpu or cuda"] = "auto"
    cluster: Annotated[str | None, "the address of a Ray cluster to spread the batches over"] = None
    allow: Annotated[list[str], "modules that the model may import, as in [my_file]"] = field(
        default_factory=list
    )

    @property
    def writes_lists(self) -> bool:
        """Whether the output is k-best lists, and not a translation per line."""
        further_fields = self.alignments, self.trees, self.paths, self.confidence
        return any((self.nbest, self.nbest_format, *further_fields))


ANNOTATIONS = get_type_hints(DecodeConfig, include_extras=True)


def parse_arguments(arguments: list[str]) -> DecodeConfig:
    """The settings in key=value pairs. Text is taken literally, so that any path can be a value."""
    given: dict[str, Any] = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not equals or key not in ANNOTATIONS:
            raise InputError(
                f"{argument} is not a setting; give key=value with one of {', '.join(ANNOTATIONS)}."
            )
        if not text and key != "allow":
            raise InputError(f"{argument} has no value; give one, or leave the setting out.")
        value = text.strip("[]").replace(",", " ").split() if key == "allow" else text
        kind = ANNOTATIONS[key]
        try:
            given[key] = msgspec.convert(None if text == "null" else value, kind, strict=False)
        except msgspec.ValidationError:
            raise SettingError(key, text, f"set it to {allowed_values(kind)}") from None
    config = DecodeConfig(**given)
    _refuse_conflicts(config)
    _refuse_ignored({key for key, value in given.items() if value})
    return config


def _refuse_conflicts(config: DecodeConfig) -> None:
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


def _refuse_ignored(given: set[str]) -> None:
    """Refuse any that would have no effect, of the settings `given` a true value."""
    if "export" in given and (ignored := given & _NOT_FOR_EXPORT):
        raise InputError(
            f"export= translates nothing, so {min(ignored)}= would be ignored; remove one of them."
        )
    if "export_format" in given and "export" not in given:
        raise InputError("export_format= would be ignored; give export=FOLDER too.")
    if "versus" in given and "html" not in given:
        raise InputError("versus= compares two systems on a page; give html=FILE too.")
    if "allow" in given and not given & {"model", "versus"}:
        raise InputError("allow= would be ignored, as only a model folder names code; remove it.")
