"""How Moses writes words, and the scores of rules and of lattices' arcs, as probabilities."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from adnn_torch._core import MOSES_LOG_FLOOR
from adnn_torch.base.errors import InputError
from adnn_torch.interop.foreign import number, rule_column
from adnn_torch.interop.rule_lines import WRONG_PROBABILITIES
from adnn_torch.text.lattices.lattice import LATTICE
from adnn_torch.text.lattices.plf import ArcScores
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.vocabulary import UNKNOWN, Vocabulary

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
        raise InputError(f"{where}: {WRONG_PROBABILITIES.format(count)}")
    return list(map(floored_log, values))


def floored_log(probability: float) -> float:
    """The score that Moses makes of a probability."""
    return max(math.log(probability), MOSES_LOG_FLOOR) if probability else MOSES_LOG_FLOOR


@dataclass(frozen=True)
class MosesArcs:
    """Gives the features of an arc with `count` scores, which is None without an InputFeature."""

    count: int | None

    @property
    def columns(self) -> list[str]:
        """Our name for each score."""
        return [rule_column(f"input{n}") if n else LATTICE for n in range(self.count or 0)]

    def __call__(self, scores: ArcScores) -> dict[str, float]:
        if self.count is None:
            return {LATTICE: 0.0}
        if list(scores) != list(range(self.count)) or min(scores.values(), default=0) < 0:
            raise InputError(
                f"Moses needs {self.count} probabilities on each arc, as num-input-features says, "
                "and no logarithms; mend the lattice or moses.ini."
            )
        return dict(zip(self.columns, map(floored_log, scores.values()), strict=True))
