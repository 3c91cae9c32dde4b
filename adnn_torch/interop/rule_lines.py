"""Reading grammar files of the three dialects, with the parser in `csrc/formats/`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from adnn_torch import _core
from adnn_torch._core import MAX_RULE_FEATURES, MAX_SOURCE_SYMBOLS
from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import track
from adnn_torch.base.ragged import Ragged
from adnn_torch.grammar.rule_list import RuleList
from adnn_torch.interop.foreign import NOT_A_NUMBER, rule_column
from adnn_torch.text.lines import CR_ALONE, open_bytes, read_blocks, read_lines, split

WRONG_PROBABILITIES = "expected {} probabilities, as num-features says; mend the rule or moses.ini."

_LAYOUT = "expected {}; check grammar_format, and leave glue rules and labels other than X out."
_NOT_HIERO = "this is not a Hiero rule, as {}; remove it."
_FAULTS = {  # by the parser's name for each; braces take the token at fault
    "bracketed layout": _LAYOUT.format("[X] ||| source ||| target ||| features"),
    "moses layout": _LAYOUT.format("source [X] ||| target [X] ||| scores ||| alignment"),
    "label": "the label in {} is not supported; only X is.",
    "one number": "two source non-terminals have one number; mend the rule.",
    "link": "{!r} is not a link inside the rule; mend it.",
    "number": NOT_A_NUMBER,
    "probabilities": WRONG_PROBABILITIES,
    "sparse": "sparse features are not supported; remove that field.",
    "many features": f"the grammar has over {MAX_RULE_FEATURES} feature names; fold sparse "
    "features into one weighted score.",
    "no word": _NOT_HIERO.format("its source side has no word, so it could apply to itself"),
    "many non-terminals": _NOT_HIERO.format("it has more than two non-terminals"),
    "adjacent": _NOT_HIERO.format("its source non-terminals are adjacent"),
    "long source": _NOT_HIERO.format(f"its source side has more than {MAX_SOURCE_SYMBOLS} symbols"),
    "unpaired": _NOT_HIERO.format("the non-terminals of its two sides do not pair up"),
}


def read_bracketed_rules(paths: Iterable[Path], prefix: str, sign: float = 1.0) -> RuleList:
    """cdec's and Joshua's. The n-th value without a name is `prefix`n, multiplied by `sign`."""
    return _read(paths, _core.BracketedParser(prefix, sign))


def read_moses_rules(path: Path, score_count: int) -> RuleList:
    """The rules of a text rule table, each of which has `score_count` probabilities."""
    return _read([path], _core.MosesParser(score_count))


def read_fields(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """For a file of glue rules: each line's place, as file:line, and its tokens divided at |||."""
    for line_number, line in enumerate(read_lines(path), 1):
        if tokens := split(line):
            fields = f" {' '.join(tokens)} ".replace(" ||| ", "  |||  ").split(" ||| ")
            yield f"{path}:{line_number}", [split(field) for field in fields]


def _read(paths: Iterable[Path], parser: _core.RuleParser) -> RuleList:
    for path in paths:
        _parse(path, parser)
    found = parser.finish()
    return RuleList(
        found["source_words"],
        found["target_words"],
        Ragged(found["patterns"], found["pattern_offsets"]),
        found["pattern_ids"],
        Ragged(found["targets"], found["target_offsets"]),
        found["links"],
        {rule_column(name): column for name, column in found["columns"].items()},
    )


def _parse(path: Path, parser: _core.RuleParser) -> None:
    first_line = 1
    with open_bytes(path) as stream:
        for lines in track(read_blocks(stream, str(path)), "reading blocks of rules"):
            if fault := parser.read("\n".join(lines)):
                kind, token, line = fault
                cause = CR_ALONE if "\r" in lines[line].strip() else _FAULTS[kind]
                raise InputError(f"{path}:{first_line + line}: {cause.format(token[:40])}")
            first_line += len(lines)
