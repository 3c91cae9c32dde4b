"""cdec.ini. Whatever it says is honoured, cannot change a score, or is refused by name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.interop.foreign import beside, unsupported, whole_number
from adnn_torch.text.lines import read_lines, split

LM_NAME = "LanguageModel"

_FIXED_SETTINGS = {
    "formalism": "scfg",
    "scfg_default_nt": "X",
    "add_extra_pass_through_features": "0",
    # These change the effort of the search or the form of the output, and never a score.
    "intersection_strategy": r"full|(fast_)?cube_pruning(_2)?",
    "goal|density_prune|beam_prune|scale_prune_srclen|k_best|unique_k_best": ".*",
    "quiet|warn_0_weight|freeze_feature_set": ".*",
    "show_(config|weights|feature_dictionary|tree_structure|expected_length|partition)": ".*",
}


@dataclass
class Config:
    """What cdec.ini says. The defaults are cdec's."""

    grammars: list[Path] = field(default_factory=list)
    weights: Path | None = None
    lms: dict[str, Path] = field(default_factory=dict)  # by the name of the feature
    word_penalty: bool = False
    source_word_penalty: bool = False
    pass_through: bool = False
    max_span: int = 10
    pop_limit: int | None = None


def is_config(path: Path) -> bool:
    """Whether the file is a cdec.ini, rather than weights."""
    return any(key in ("formalism", "feature_function", "grammar") for _, key, _ in _settings(path))


def read_config(ini: Path) -> Config:
    config = Config()
    for where, key, value in _settings(ini):
        if key == "grammar":
            config.grammars.append(beside(ini, value))
        elif key == "weights":
            config.weights = beside(ini, value)
        elif key == "feature_function":
            _add_feature(config, value, ini, where)
        elif key == "add_pass_through_rules":
            config.pass_through = True  # cdec asks only whether the line is there
        elif key == "scfg_max_span_limit":
            config.max_span = whole_number(value, where)
        elif key == "cubepruning_pop_limit":
            config.pop_limit = whole_number(value, where)
        elif not any(
            re.fullmatch(keys, key) and re.fullmatch(values, value, re.IGNORECASE)
            for keys, values in _FIXED_SETTINGS.items()
        ):
            raise unsupported(where, f"{key}={value}")
    return config


def weights_beside(ini: Path) -> Path:
    """cdec usually takes its weights from the command line, so few configurations name them."""
    found = [path for path in ini.parent.glob("weights*") if path.is_file() and path != ini]
    if len(found) != 1:
        raise InputError(f"{ini}: it names no weights; give config={ini} weights=FILE.")
    log.info(f"{ini} names no weights, so {found[0]} is used")
    return found[0]


def _settings(ini: Path) -> Iterator[tuple[str, str, str]]:
    for number, line in enumerate(read_lines(ini), 1):
        key, _, value = " ".join(split(line.partition("#")[0])).partition("=")
        if key:
            yield f"{ini}:{number}", key.strip(), value.strip()


def _add_feature(config: Config, value: str, ini: Path, where: str) -> None:
    kind, *arguments = value.split(" ")
    if kind == "WordPenalty":
        config.word_penalty = True
        return
    if kind == "SourceWordPenalty":
        config.source_word_penalty = True
        return
    if kind != "KLanguageModel":
        raise unsupported(where, f"the feature {kind}")
    name = LM_NAME
    if "-n" in arguments[:-1]:
        at = arguments.index("-n")
        name = arguments.pop(at + 1)
        del arguments[at]
    if len(arguments) != 1:
        raise unsupported(where, value)
    if name in config.lms:
        raise InputError(f"{where}: a language model is called {name} already; add -n NAME.")
    config.lms[name] = beside(ini, arguments[0])
