"""cdec's grammars and weights."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from adnn_torch._core import MAX_RULE_FEATURES
from adnn_torch.base.errors import InputError
from adnn_torch.features.dense import GLUE, LM, UNKNOWN_WORDS, of_lm
from adnn_torch.grammar.fixed import FixedGrammar
from adnn_torch.grammar.rule_list import RuleList
from adnn_torch.grammar.table import RuleTable
from adnn_torch.interop.cdec.config import LM_NAME, Config, is_config, read_config, weights_beside
from adnn_torch.interop.foreign import (
    ForeignModel,
    LmFile,
    Weights,
    number,
    rule_column,
    warn_of_unused,
)
from adnn_torch.interop.report import LOG10_E, Report, Term
from adnn_torch.interop.rule_lines import read_bracketed_rules
from adnn_torch.text.lattices.lattice import LATTICE
from adnn_torch.text.lattices.plf import ArcScores
from adnn_torch.text.lines import read_lines, split
from adnn_torch.text.source import Source

_ARC_SCORE = "LatticeCost_"  # with a number: the name of an arc's unnamed score
# Without pass-through rules cdec gives up on a sentence. We copy a word, as a last resort.
_UNCOVERED = Term("Uncovered", -1000.0, {"pass_through": 1.0})


class CdecGrammar(FixedGrammar):
    """The rules for all sentences, if there are any, and each sentence's own."""

    def table(self, sources: Sequence[Source], threads: int = 1) -> RuleTable:
        if not len(self.rules) and any(s.words and not s.grammars for s in sources):
            raise InputError(
                'a sentence has no grammar; give grammar=FILE, or put it in <seg grammar="FILE">.'
            )
        own = {n: _read_rules(s.grammars) for n, s in enumerate(sources) if s.grammars}
        return self.table_with(sources, own)


def read_model(
    weights: Path, grammar: Path | None, max_span: int | None, ini: Path | None = None
) -> ForeignModel:
    """`weights` may be cdec.ini itself. Without one, the weights say which features there are."""
    if ini is None and is_config(weights):
        config = read_config(ini := weights)
        weights = config.weights or weights_beside(ini)
    else:
        config = read_config(ini) if ini else Config(word_penalty=True, pass_through=True)
    given, grammars = _read_weights(weights), [grammar] if grammar else config.grammars
    span = config.max_span if max_span is None else max_span
    fixed = CdecGrammar(_read_rules(grammars), span, copy_every_word=config.pass_through)
    features = _computed_features(config, given, has_ini=ini is not None)
    of_arcs = {name: _arc_column(name) for name in given if name.startswith(_ARC_SCORE)}
    features |= {name: {column: 1.0} for name, column in of_arcs.items()}
    fixed.add_columns(c for c in of_arcs.values() if c not in (LATTICE, *fixed.rules.columns))

    absent = {
        name: entry
        for name, entry in given.items()
        if entry[0] and name not in features and rule_column(name) not in fixed.rules.columns
    }
    if grammars and absent and ini is None:
        name, (_, where) = next(iter(absent.items()))
        raise InputError(
            f"{where}: {name} is neither in the grammar nor one of {', '.join(features)}; "
            "other cdec features are not supported, so remove the line."
        )
    expected = _expected_of_sentences(absent, weights, has_shared_rules=bool(grammars))
    fixed.add_columns(map(rule_column, expected if grammars else [*features, *expected]))
    for column in fixed.rules.columns:
        features.setdefault(column.removeprefix(rule_column("")), {})[column] = 1.0
    terms = [Term(name, given.get(name, (0.0,))[0], features[name]) for name in features]
    return ForeignModel(
        fixed,
        Report(terms if config.pass_through else [*terms, _UNCOVERED]),
        files=[weights, *grammars],
        lms=[*map(LmFile, config.lms.values())],
        pop_limit=config.pop_limit,
        is_complete=ini is not None,
        detects_lattices=True,
        arc_features=_arc_features,
        grammar_folder=(ini or weights).absolute().parent,
        unconfirmed=[] if ini else expected,
        needs_rules=bool(grammars),
    )


def _computed_features(
    config: Config, given: Weights, has_ini: bool
) -> dict[str, dict[str, float]]:
    """The `built_in` features that the configuration turns on, and the source's word penalty."""
    features = built_in([*config.lms] or [LM_NAME])
    if not config.word_penalty:
        del features["WordPenalty"]
    if not config.pass_through:
        del features["PassThrough"]
    if config.source_word_penalty or (not has_ini and "SourceWordPenalty" in given):
        features["SourceWordPenalty"] = {"source_words": -LOG10_E}
    return features


def _expected_of_sentences(absent: Weights, path: Path, has_shared_rules: bool) -> list[str]:
    """The weighted features that nothing has so far, and that a sentence's grammar may have."""
    reserved = built_in([LM_NAME])
    warn_of_unused({n: entry for n, entry in absent.items() if has_shared_rules or n in reserved})
    if len(absent) > MAX_RULE_FEATURES:
        raise InputError(
            f"{path}: it weights over {MAX_RULE_FEATURES} features of rules; fold sparse "
            "features into one weighted score."
        )
    return [name for name in absent if name not in reserved]


def built_in(lm_names: Sequence[str]) -> dict[str, dict[str, float]]:
    """The features that cdec computes, in terms of ours, with language models of these names."""
    features = {}
    for n, name in enumerate(lm_names):
        features[name] = {of_lm(LM, n): LOG10_E}
        features[f"{name}_OOV"] = {of_lm(UNKNOWN_WORDS, n): 1.0}
    return features | {
        "WordPenalty": {"words": -LOG10_E},
        "Glue": {GLUE: 1.0},
        "PassThrough": {"pass_through": 1.0},
    }


def _arc_features(scores: ArcScores) -> dict[str, float]:
    return {
        _arc_column(key if isinstance(key, str) else f"{_ARC_SCORE}{key}"): value
        for key, value in scores.items()
    }


def _arc_column(name: str) -> str:
    """Arcs and rules share their features' names. The first unnamed score is our own feature."""
    return LATTICE if name == f"{_ARC_SCORE}0" else rule_column(name)


def _read_rules(paths: Sequence[Path]) -> RuleList:
    return read_bracketed_rules(paths, "PhraseModel_")


def _read_weights(path: Path) -> Weights:
    weights: Weights = {}
    for line_number, line in enumerate(read_lines(path), 1):
        where, fields = f"{path}:{line_number}", split(line.replace("=", " ", 1))
        fields = fields[: next((i for i, f in enumerate(fields) if f.startswith("#")), None)]
        if not fields:
            continue
        if len(fields) != 2:
            raise InputError(f"{where}: expected a feature's name and its weight; mend the line.")
        if fields[0] in weights:
            raise InputError(f"{where}: {fields[0]} has a weight already; remove one of the two.")
        weights[fields[0]] = number(fields[1], where), where
    if not weights:
        raise InputError(f"{path}: there are no weights in it; check the path.")
    return weights
