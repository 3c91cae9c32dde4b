"""joshua.config. Whatever it says is honoured, cannot change a score, or is refused by name."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.interop.foreign import LmFile, Weights, beside, number, unsupported, whole_number
from adnn_torch.text.lines import read_lines, split

_FIXED_SETTINGS = {  # Joshua ignores case, dashes and underscores in keys
    "defaultnonterminal": r"\[?X\]?",
    "goalsymbol": r"\[?GOAL\]?",
    "search": "cky",
    "lowercase|projectcase|trueoovsonly|parse|rescoreforest|sourceannotations": "false",
    "constrainparse|useposlabels|fuzzymatching": "false",
    # These change the effort of the search or the form of the output, and never a score.
    "topn|useuniquenbest|outputformat|includealignindex|nbestlist|moses|showweights": ".*",
    "threads|numparalleldecoders|amortize|nodotchart|cachedrulessize|filtergrammar": ".*",
    "maxlen|reorderinglimit|rescoreforestweight": ".*",
    # Joshua itself ignores these.
    "usesentspecifictm|addcombinedcost|usetreenbest|usekenlm|usecubeprune": ".*",
    "usebeamandthresholdprune|regexpgrammar": ".*",
}
_LANGUAGE_MODELS = ("LanguageModel", "StateMinimizingLanguageModel")
_LM_OPTIONS = {"-lm_type", "-lm_order", "-lm_file", "-minimizing"}


@dataclass
class Config:
    """What joshua.config says. The defaults are Joshua's."""

    weights: Weights = field(default_factory=dict)
    weights_file: Path | None = None
    grammar: Path | None = None
    glue: list[Path] = field(default_factory=list)
    owner: str = "pt"
    max_span: int = 20
    lms: list[LmFile] = field(default_factory=list)
    penalties: set[str] = field(default_factory=set)
    mark_oovs: bool = False
    lattices: bool = False
    pop_limit: int | None = None
    table_limit: int = 20


def read_config(path: Path) -> Config:
    config = _read_lines(path)
    if config.weights_file:
        config.weights = _read_lines(config.weights_file).weights | config.weights
    if not config.weights:
        raise InputError(f"{path}: there are no weights in it; check the path.")
    return config


def _read_lines(path: Path) -> Config:
    config = Config()
    for line_number, raw in enumerate(read_lines(path), 1):
        where, line = f"{path}:{line_number}", " ".join(split(raw))
        if not line or line.startswith("#"):
            continue
        key, equals, value = (part.strip() for part in line.partition("="))
        if equals:
            _apply(config, key, value, path, where)
        elif len(fields := line.split(" ")) == 2 and fields[0] not in config.weights:
            config.weights[fields[0]] = number(fields[1], where), where
        else:
            raise InputError(f"{where}: expected key = value, or a new weight; mend the line.")
    return config


def _apply(config: Config, key: str, value: str, path: Path, where: str) -> None:
    name, (kind, *words) = re.sub("[-_]", "", key).lower(), value.split(" ")
    options = dict(zip(words[::2], [*words[1::2], ""], strict=False))
    if name == "tm" and kind in ("thrax", "hiero"):
        if "-path" not in options:  # the older form gives the three values in order
            options = dict(zip(("-owner", "-maxspan", "-path"), words, strict=False))
        if set(options) != {"-owner", "-maxspan", "-path"}:
            raise unsupported(where, f"{key} = {value}")
        _add_grammar(config, options, beside(path, options["-path"]), where)
    elif name == "featurefunction" and kind in _LANGUAGE_MODELS:
        _add_lm(config, options, kind != "LanguageModel", path, where)
    elif name == "lm" and len(words) == 5:
        options = {"-lm_order": words[0], "-lm_file": words[4]}
        _add_lm(config, options, words[1] == "true", path, where)
    elif name == "featurefunction" and value in ("WordPenalty", "OOVPenalty", "SourcePath"):
        config.penalties.add(value)
    elif name == "weightsfile":
        config.weights_file = beside(path, value)
    elif name == "markoovs":
        config.mark_oovs = value.lower() == "true"
    elif name == "latticedecoding":
        config.lattices = True  # Joshua asks only whether the line is there
    elif name == "poplimit":
        config.pop_limit = whole_number(value, where)
    elif name == "numtranslationoptions":
        config.table_limit = whole_number(value, where)
    elif not any(
        re.fullmatch(names, name) and re.fullmatch(values, value)
        for names, values in _FIXED_SETTINGS.items()
    ):
        raise unsupported(where, f"{key} = {value}")


def _add_lm(
    config: Config, options: dict[str, str], minimises_state: bool, path: Path, where: str
) -> None:
    if other := set(options) - _LM_OPTIONS:
        raise unsupported(where, f"the language model's option {min(other)}")
    is_cut = "-lm_order" in options and not minimises_state
    order = whole_number(options["-lm_order"], where) if is_cut else None
    config.lms.append(LmFile(beside(path, options.get("-lm_file", "lm")), order))


def _add_grammar(config: Config, options: dict[str, str], path: Path, where: str) -> None:
    if options["-owner"] != "glue":
        if config.grammar:
            raise unsupported(where, "a second grammar")
        config.grammar, config.owner = path, options["-owner"]
        config.max_span = whole_number(options["-maxspan"], where)
    elif path.is_file():
        config.glue.append(path)
