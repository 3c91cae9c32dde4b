"""Joshua's grammars, scores and spelling."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.features.dense import GLUE, LM, of_lm
from adnn_torch.grammar.fixed import FixedGrammar
from adnn_torch.interop.foreign import (
    ForeignModel,
    number,
    rule_column,
    unsupported,
    warn_of_unused,
)
from adnn_torch.interop.joshua.config import Config, read_config
from adnn_torch.interop.report import LOG10_E, Report, Term
from adnn_torch.interop.rule_lines import read_bracketed_rules, read_fields
from adnn_torch.text.lattices.lattice import LATTICE
from adnn_torch.text.tokenizer import Tokenizer, Tokenizers

_BUILT_IN = {
    "tm_glue_0": ({GLUE: 1.0}, 1.0),
    "WordPenalty": ({"words": -LOG10_E}, -2 * LOG10_E),
    "OOVPenalty": ({"pass_through": -100.0}, 0.0),
}
_WHOLE_SENTENCE = "<s> [X,1] </s>"
_GLUE_RULES = {"<s>": 0, "[GOAL,1] [X,2]": -1, "[GOAL,1] </s>": 0, _WHOLE_SENTENCE: 0}
_NAMES = {"[": "-lsb-", "]": "-rsb-", "|": "-pipe-"}
_ESCAPE_TABLE = str.maketrans(_NAMES)


class JoshuaSpelling(Tokenizer):
    """Brackets and bars have names in Joshua's files, and are themselves in input and output."""

    def tokenize(self, line: str) -> list[str]:
        return super().tokenize(line.translate(_ESCAPE_TABLE))

    def detokenize(self, words: Iterable[str]) -> str:
        return _unescape(" ".join(words))


def _unescape(text: str) -> str:
    for symbol, name in _NAMES.items():
        text = text.replace(name, symbol)
    return text


def read_model(path: Path, grammar: Path | None, max_span: int | None) -> ForeignModel:
    """`path` is joshua.config, or a file of weights alone."""
    config = read_config(path)
    grammar = grammar or config.grammar
    if grammar is None:
        raise InputError(f"{path}: it names no grammar; give grammar=FILE.")
    if grammar.is_dir():
        raise InputError(
            f"{grammar}: it is a packed grammar, which is not supported; give grammar= the text "
            "that it was packed from, which `pipeline.pl --no-pack` leaves in the model."
        )
    for glue in config.glue:
        _check_glue(glue, config)
    rules = read_bracketed_rules([grammar], f"tm_{config.owner}_", sign=-1.0)  # they are costs
    span = config.max_span if max_span is None else max_span
    fixed = FixedGrammar(rules, span, copy_suffix="_OOV" if config.mark_oovs else "")
    features = {c.removeprefix(rule_column("")): ({c: 1.0}, 0.0) for c in fixed.rules.columns}
    features |= {f"lm_{n}": ({of_lm(LM, n): LOG10_E}, 0.0) for n in range(len(config.lms) or 1)}
    features |= _BUILT_IN
    if "SourcePath" in (config.penalties if config.grammar else config.weights):
        features["SourcePath"] = {LATTICE: 1.0}, 0.0
    _check_weights(config, features)
    terms = [Term(name, config.weights.get(name, (0.0,))[0], *features[name]) for name in features]
    return ForeignModel(
        fixed,
        Report(terms, listed=_unescape),
        files=[grammar, *config.glue, *filter(None, [config.weights_file])],
        lms=config.lms,
        pop_limit=config.pop_limit,
        table_limit=config.table_limit,
        spellings=Tokenizers(JoshuaSpelling(), JoshuaSpelling()),
        is_complete=config.grammar is not None,
        detects_lattices=config.lattices,
    )


def _check_weights(config: Config, features: Iterable[str]) -> None:
    weighted = {name: entry for name, entry in config.weights.items() if entry[0]}
    absent = {name: entry for name, entry in weighted.items() if name not in features}
    if config.grammar is None:  # weights alone, so nothing else would name an unsupported feature
        for name, (_, where) in absent.items():
            raise unsupported(where, f"the feature {name}, which the grammar does not have,")
        return
    warn_of_unused(absent)
    for name in sorted(weighted.keys() & {"WordPenalty", "OOVPenalty"} - config.penalties):
        log.warning(
            f"{weighted[name][1]}: {name} counts here, though Joshua 6 would also need "
            f"`feature-function = {name}`."
        )


def _check_glue(path: Path, config: Config) -> None:
    for place, fields in read_fields(path):
        cost = _GLUE_RULES.get(" ".join(fields[1])) if len(fields) > 3 else None
        if fields[1:2] != fields[2:3] or [number(v, place) for v in fields[-1]] != [cost]:
            raise unsupported(place, "a glue rule other than Joshua's standard ones")
        # Joshua prefers this rule to the others only if glue has a cost.
        if " ".join(fields[1]) == _WHOLE_SENTENCE and config.weights.get("tm_glue_0", (0,))[0] < 0:
            log.warning(f"{place}: a one-piece sentence gets tm_glue_0=1 here, not 0.")
