"""Moses's rule tables, and its escaping."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from adnn_torch.data.tokenizer import Tokenizer
from adnn_torch.data.vocabulary import UNKNOWN, Vocabulary
from adnn_torch.errors import InputError
from adnn_torch.formats.foreign import number, rule_column
from adnn_torch.formats.rule_lines import make_rule, parse_links, read_fields
from adnn_torch.grammar.fixed import Rule

LOG_FLOOR = -100.0

_ESCAPES = {
    "&": "&amp;",
    "|": "&#124;",
    "<": "&lt;",
    ">": "&gt;",
    "'": "&apos;",
    '"': "&quot;",
    "[": "&#91;",
    "]": "&#93;",
}
_ESCAPE_TABLE = str.maketrans(_ESCAPES)
_UNESCAPES = {escaped: plain for plain, escaped in _ESCAPES.items()}
_ESCAPED = re.compile("|".join(_UNESCAPES))
_NONTERMINAL = re.compile(r"\[[^\[\]]+\]\[[^\[\]]+\]")


def escape(word: str) -> str:
    """The word as Moses's tokeniser writes it, with entities for the decoder's own syntax."""
    return word.translate(_ESCAPE_TABLE)


def unescape(word: str) -> str:
    return _ESCAPED.sub(lambda match: _UNESCAPES[match[0]], word)


@dataclass
class MosesSpelling(Tokenizer):
    """A table's words stay as written, which is how its language model spells them.

    Input may be escaped or not, and plain output is unescaped.
    """

    vocabulary: Vocabulary = field(default_factory=Vocabulary)

    def tokenize(self, line: str) -> list[str]:
        words = super().tokenize(line)
        return [
            word if self._has(word) or not self._has(escape(word)) else escape(word)
            for word in words
        ]

    def detokenize(self, words: Iterable[str]) -> str:
        return " ".join(unescape(word) if self._has(word) else word for word in words)

    def _has(self, word: str) -> bool:
        return self.vocabulary.id(word) != UNKNOWN


def log_scores(tokens: list[str], count: int, where: str) -> list[float]:
    """The floored logarithms of a rule's `count` probabilities. `where` is file:line."""
    values = [number(token, where) for token in tokens]
    if len(values) != count or min(values, default=0) < 0:
        raise InputError(
            f"{where}: expected {count} probabilities, as num-features says; mend the rule or "
            "moses.ini."
        )
    return list(map(floored_log, values))


def floored_log(probability: float) -> float:
    """The score that Moses makes of a probability."""
    return max(math.log(probability), LOG_FLOOR) if probability else LOG_FLOOR


def read_rules(path: Path, score_count: int) -> Iterator[Rule]:
    """The rules of a text rule table, each of which has `score_count` probabilities."""
    columns = [rule_column(n) for n in range(score_count)]
    for where, fields in read_fields(path):
        if len(fields) < 3 or not fields[0][-1:] == fields[1][-1:] == ["[X]"]:
            raise InputError(
                f"{where}: expected source [X] ||| target [X] ||| scores ||| alignment; check "
                "grammar_format, and leave glue rules and labels other than X out."
            )
        source, target = _side(fields[0], where), _side(fields[1], where)
        links = parse_links((*fields, [])[3], len(source), len(target), where)
        # Only the alignment says which non-terminal is which.
        holes = [i for i, symbol in enumerate(source) if symbol == 0]
        for n, hole in enumerate(holes, 1):
            source[hole] = n
        for f, e in links:
            if f in holes and target[e] == 0:
                target[e] = source[f]
        if len(fields) > 5 and fields[5]:
            raise InputError(f"{where}: sparse features are not supported; remove that field.")
        scores = dict(zip(columns, log_scores(fields[2], score_count, where), strict=True))
        yield make_rule(source, target, scores, links, where)


def _side(tokens: list[str], where: str) -> list[str | int]:
    for token in tokens:
        if token != "[X][X]" and _NONTERMINAL.fullmatch(token):
            raise InputError(f"{where}: the label in {token} is not supported; only X is.")
    return [0 if token == "[X][X]" else token for token in tokens[:-1]]
