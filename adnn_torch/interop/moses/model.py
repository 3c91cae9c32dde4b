"""moses.ini, for hierarchical models. Whatever it says is honoured, harmless or refused by name."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.features.dense import GLUE, LM, of_lm
from adnn_torch.grammar.fixed import FixedGrammar
from adnn_torch.interop.foreign import (
    ForeignModel,
    LmFile,
    beside,
    number,
    rule_column,
    unsupported,
    whole_number,
)
from adnn_torch.interop.moses.rules import MosesArcs, MosesSpelling, log_scores
from adnn_torch.interop.report import Report, Term
from adnn_torch.interop.rule_lines import read_fields, read_moses_rules
from adnn_torch.text.lines import read_lines, split
from adnn_torch.text.tokenizer import Tokenizers

GLUE_RULES = (  # source, target and alignment of the three rules of a Hiero glue table
    ("<s> [X]", "<s> [S]", "0-0"),
    ("[X][S] </s> [X]", "[X][S] </s> [S]", "0-0 1-1"),
    ("[X][S] [X][X] [X]", "[X][S] [X][X] [S]", "0-0 1-1"),
)

_SECTIONS = {  # with the lines that they may hold
    "input-factors": "0",
    "output-factors": "0",
    "mapping": "0 T 0|1 T 1",
    "non-terminals": "X",
    "search-algorithm": "3",
    "inputtype": "0|2|3",
    "cube-pruning-pop-limit": r"\d+",
    "xml-input": "exclusive|constraint",
    "max-chart-span": r"\d+",
    "feature": ".*",
    "weight": ".*",
} | dict.fromkeys(  # these change the effort of the search or the form of the output, never a score
    (
        "beam-threshold",
        "cube-pruning-diversity",
        "cube-pruning-lazy-scoring",
        "distortion-limit",
        "factor-delimiter",
        "labeled-n-best-list",
        "n-best-factor",
        "n-best-list",
        "output-hypo-score",
        "print-alignment-info",
        "print-alignment-info-in-n-best",
        "stack",
        "threads",
        "translation-details",
        "v",
        "verbose",
    ),
    ".*",
)
_TEXT_TABLE = "PhraseDictionaryMemory"
_TABLES = (_TEXT_TABLE, "PhraseDictionaryOnDisk", "PhraseDictionaryCompact", "ProbingPT")
_HARMLESS_OPTIONS = ("tuneable", "tuneable-components", "cache-size", "verbosity")
_TABLE_OPTIONS = ("path", "num-features", "table-limit", "input-factor", "output-factor")
_OPTIONS: dict[str, tuple[str, ...]] = {
    "KENLM": ("path", "order", "factor", "lazyken", "load")
} | dict.fromkeys(_TABLES, _TABLE_OPTIONS)
_OPTIONS["InputFeature"] = "num-features", "num-input-features", "real-word-count"
_PENALTIES = {  # <s> and </s> count as words, and the glue table's rules as phrases
    "WordPenalty": ({"words": -1.0}, -2.0),
    "PhrasePenalty": ({"rules": 1.0, GLUE: 1.0}, 3.0),
    "UnknownWordPenalty": ({"pass_through": -100.0}, 0.0),
}

Sections = dict[str, list[tuple[str, str]]]  # each line with its place


@dataclass
class _Feature:
    kind: str
    name: str
    options: dict[str, str]
    where: str
    weights: list[float] = field(default_factory=list)

    def integer(self, option: str, default: int) -> int:
        return whole_number(self.options.get(option, str(default)), self.where)

    @property
    def arc_scores(self) -> int:
        """How many scores an InputFeature takes from each arc."""
        return self.integer("num-input-features", self.integer("num-features", 1))

    def path(self, ini: Path) -> Path:
        return beside(ini, self.options.get("path", self.name))


def read_model(ini: Path, grammar: Path | None, max_span: int | None) -> ForeignModel:
    """The model of a moses.ini. `grammar` and `max_span`, if given, override what it says."""
    sections = _read_sections(ini)
    features = _read_features(sections)
    tables = [feature for feature in features if feature.kind in _TABLES]
    models = [feature for feature in features if feature.kind == "KENLM"]
    if len(tables) != 2 or not models:
        raise InputError(
            f"{ini}: it has {len(tables)} rule tables and {len(models)} language models; only "
            "one rule table, then one glue table, and one KENLM or more are supported."
        )
    spans = [int(line) for _, line in sections.get("max-chart-span", [])]
    if spans[1:] and spans[1] < 1000:
        raise unsupported(sections["max-chart-span"][1][0], "a glue max-chart-span under 1000")

    inputs = [feature for feature in features if feature.kind == "InputFeature"]
    if len(inputs) > 1:
        raise unsupported(inputs[1].where, "a second InputFeature")
    arcs = MosesArcs(inputs[0].arc_scores if inputs else None)
    terms = _terms(features, arcs, ini)

    grammar = _text_table(tables[0], grammar, ini)
    rules = read_moses_rules(grammar, len(tables[0].weights))
    span = [*spans, 10][0] if max_span is None else max_span
    fixed = FixedGrammar(rules, span, copy_every_word=False)
    fixed.add_columns(arcs.columns[1:])
    pop_limits = [int(line) for _, line in sections.get("cube-pruning-pop-limit", [])]
    return ForeignModel(
        fixed,
        Report(terms),
        files=[grammar, tables[1].path(ini)],
        lms=[LmFile(model.path(ini)) for model in models],
        pop_limit=next(iter(pop_limits), None),
        table_limit=tables[0].integer("table-limit", 20),
        requires_lattices=any(line == "2" for _, line in sections.get("inputtype", [])),
        arc_features=arcs,
        spellings=Tokenizers(
            MosesSpelling(vocabulary=fixed.source_vocabulary),
            MosesSpelling(vocabulary=fixed.target_vocabulary),
        ),
    )


def _terms(features: list[_Feature], arcs: MosesArcs, ini: Path) -> list[Term]:
    """Each of Moses's scores in terms of our features, in the order of its lists."""
    rule_table, glue_table = (feature for feature in features if feature.kind in _TABLES)
    terms, lm_numbers = list[Term](), itertools.count()
    for feature in features:
        name, weights = feature.name, feature.weights
        if feature is rule_table:
            terms += [Term(name, w, {rule_column(n): 1.0}) for n, w in enumerate(weights)]
        elif feature is glue_table:  # our glue counts all pieces but the first
            for weight, begin, end, piece in zip(weights, *_glue_scores(feature, ini), strict=True):
                terms.append(Term(name, weight, {GLUE: piece}, begin + end + piece))
        elif feature.kind == "InputFeature":  # a last weight, if any, is that of real-word-count
            values = [{column: 1.0} for column in arcs.columns] + [{"source_words": -1.0}]
            terms += [Term(name, *term) for term in zip(weights, values, strict=False)]
        elif feature.kind == "KENLM":
            terms.append(Term(name, weights[0], {of_lm(LM, next(lm_numbers)): 1.0}))
        else:
            terms.append(Term(name, weights[0], *_PENALTIES[feature.kind]))
    return terms


def _text_table(table: _Feature, override: Path | None, ini: Path) -> Path:
    """The file of the rules, which must be text."""
    is_text, path = override is not None or table.kind == _TEXT_TABLE, override or table.path(ini)
    if path.is_dir() or path.suffix == ".minphr" or not (is_text or path.is_file()):
        raise InputError(
            f"{path}: it is an on-disk rule table, which is not supported; give grammar= the "
            "text that it was made from, or the part of that which "
            "`filter-model-given-input.pl DIR moses.ini INPUT -Hierarchical` writes."
        )
    return path


def _read_sections(ini: Path) -> Sections:
    sections: Sections = {}
    name = None
    for line_number, raw in enumerate(read_lines(ini), 1):
        where, line = f"{ini}:{line_number}", " ".join(split(raw.partition("#")[0]))
        if heading := re.fullmatch(r"\[(.*)\]", line):
            name = heading[1]
            if name not in _SECTIONS:
                raise unsupported(where, line)
        elif line and name is None:
            raise InputError(f"{where}: expected a [section] of moses.ini; check grammar_format.")
        elif line and name:
            if not re.fullmatch(_SECTIONS[name], line, re.ASCII):
                raise unsupported(where, f"[{name}] {line}")
            sections.setdefault(name, []).append((where, line))
    return sections


def _read_features(sections: Sections) -> list[_Feature]:
    features: dict[str, _Feature] = {}
    seen: Counter[str] = Counter()
    for where, line in sections.get("feature", []):
        kind, *settings = line.split(" ")
        if kind not in _OPTIONS and kind not in _PENALTIES:
            raise unsupported(where, f"the feature {kind}")
        options = dict(setting.partition("=")[::2] for setting in settings)
        name = options.pop("name", f"{kind}{seen[kind]}")
        seen[kind] += 1
        for option, value in options.items():
            known = *_OPTIONS.get(kind, ()), *_HARMLESS_OPTIONS
            if option not in known or (option.endswith("factor") and value != "0"):
                raise unsupported(where, f"{kind}'s option {option}={value}")
        features[name] = _Feature(kind, name, options, where)
        if kind == "UnknownWordPenalty":
            features[name].weights = [1.0]
    for where, line in sections.get("weight", []):
        name, _, values = line.partition("=")
        if name.strip() not in features:
            raise InputError(f"{where}: {name} is not under [feature]; remove the line.")
        features[name.strip()].weights = [number(value, where) for value in values.split()]
    for feature in features.values():
        expected = feature.integer("num-features", 1)
        if feature.kind == "InputFeature":
            expected = feature.arc_scores + bool(feature.integer("real-word-count", 0))
        if len(feature.weights) != expected:
            raise InputError(
                f"{feature.where}: {feature.name} has {len(feature.weights)} weights under "
                f"[weight]; give it {expected}."
            )
    return list(features.values())


def _glue_scores(table: _Feature, ini: Path) -> list[list[float]]:
    """The scores of the rules for <s>, for </s> and for each piece."""
    path, count = table.path(ini), len(table.weights)
    if not path.is_file() and count == 1:
        log.warning(f"{table.where}: {path} is not there; using Moses's standard glue rules.")
        return [[0.0], [0.0], [math.log(2.718)]]
    scores: dict[tuple[str, ...], list[float]] = {rule[:2]: [] for rule in GLUE_RULES}
    for where, fields in read_fields(path):
        sides = tuple(" ".join(side) for side in fields[:2])
        if sides not in scores or len(fields) < 3:
            raise unsupported(where, "a glue rule other than Hiero's three")
        scores[sides] = log_scores(fields[2], count, where)
    if not all(scores.values()):
        raise InputError(f"{path}: one of Hiero's three glue rules is missing; add it.")
    return list(scores.values())
