"""Choosing and learning a run's tokenisers from its training text. See `docs/text.md`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import inf
from typing import Annotated, Any, Literal

import regex
from msgspec import Meta

from adnn_torch.base.errors import InputError, SettingError, require_choice
from adnn_torch.base.imports import locate
from adnn_torch.base.progress import log
from adnn_torch.base.settings import Size, require
from adnn_torch.text.tokenizer import Tokenizer, Tokenizers
from adnn_torch.text.tokenizing.casing import has_capital
from adnn_torch.text.tokenizing.detection import has_case, looks_raw
from adnn_torch.text.tokenizing.orthography import APOSTROPHES
from adnn_torch.text.tokenizing.scanner import SOUTHEAST_ASIAN
from adnn_torch.text.tokenizing.subwords import Subwords

Rows = Callable[[], Iterable[Sequence[str]]]  # reads the training pairs from their start

AUTO = "auto"

_Pieces = Annotated[int, Meta(ge=0, le=1_000_000)]
_SAMPLE, _SAMPLED_FROM = 2000, 20_000  # pairs
_SOUTHEAST_ASIAN_RUN = regex.compile(f"{SOUTHEAST_ASIAN}+", regex.V1)
_LONGEST_MEAN_WORD = 12  # in characters; longer runs are clauses
_LEAST_NEW = 0.03  # a side that meets fewer new words than this keeps all its words whole
_SPLIT_BELOW, _PIECES_PER_ROOT = 4, 10
_MOST_NAMES = 0.2  # of running words


@dataclass
class TextConfig:
    """How lines become the model's words. A list has a value for the source and for the target."""

    tokenize: Any = AUTO  # whether the files are ordinary text
    case: str = AUTO  # or keep, lower or truecase
    subwords: Any = AUTO  # the most pieces, for both sides together or for each; 0 for none
    split_below: Any = None  # words seen this often in training stay whole
    letters: Any = AUTO  # symbols that are letters, in raw text
    source_segmenter: str | None = None  # the dotted name of a function from a word to its parts
    target_segmenter: str | None = None

    def __post_init__(self) -> None:
        require("text.tokenize", self.tokenize, bool | Literal["auto"])
        require_choice("text.case", self.case, AUTO, "keep", "lower", "truecase")
        for size in _by_side("subwords", self.subwords):
            require("text.subwords", size, _Pieces | Literal["auto"])
        for count in _by_side("split_below", self.split_below):
            require("text.split_below", count, Size | None)
        for letters in _by_side("letters", self.letters):
            require("text.letters", letters, str)
        if self.split_below and not any(_by_side("subwords", self.subwords)):
            raise InputError("text.split_below limits subwords; set text.subwords too.")

    @property
    def segmenters(self) -> tuple[str, str]:
        return self.source_segmenter or "", self.target_segmenter or ""

    def as_given(self) -> TextConfig:
        """The settings under which nothing is chosen, for files that are in the model's words."""
        plain: dict[str, Any] = {"tokenize": False, "case": "keep", "subwords": 0, "letters": ""}
        return replace(self, **{key: v for key, v in plain.items() if getattr(self, key) == AUTO})


def learn_tokenizers(
    text: TextConfig, languages: tuple[str, str], rows: Rows, tuning: Sequence[Sequence[str]] = ()
) -> Tokenizers:
    """`languages` are the two sides' codes. The `tuning` pairs show the spelling that is wanted."""
    for name in filter(None, text.segmenters):
        locate(name)  # so that a wrong name is refused before the corpus is read
    first = list(islice(rows(), _SAMPLED_FROM))
    sample = first[:: len(first) // _SAMPLE + 1]
    sides = [[row[side] for row in sample] for side in range(2)]
    raw = any(map(looks_raw, sides)) if text.tokenize == AUTO else text.tokenize
    tokenizers = []
    for side, lines in enumerate(sides):
        usual_case = "truecase" if raw and has_case(lines) else "keep"
        case = usual_case if text.case == AUTO else text.case
        tokenizer = Tokenizer(languages[side], raw, case, segmenter=text.segmenters[side])
        if (letters := _by_side("letters", text.letters)[side]) != AUTO:
            tokenizer.letters = letters
        elif raw:
            tokenizer.learn_letters(lines, [row[side] for row in tuning])
        tokenizer.learn_spaces(lines)
        if case == "truecase":
            tokenizer.learn_case(row[side] for row in rows())
        tokenizers.append(tokenizer)
    _learn_subwords(result := Tokenizers(*tokenizers), text, rows)
    for tokenizer, lines in zip(result, sides, strict=True):
        if not tokenizer.divides_words and _needs_subwords(lines, raw):
            log.warning(
                f"the {tokenizer.language} side is Thai, Khmer, Lao or Burmese, whose words "
                "cannot be found without subwords; set text.subwords, for example to 4000."
            )
    return result


def described(tokenizer: Tokenizer) -> str:
    """What was chosen for one side, in words."""
    parts = ["raw text" if tokenizer.raw else "tokenised text"]
    parts += {"truecase": ["truecased"], "lower": ["lower-cased"]}.get(tokenizer.case, [])
    if letters := [s for s in tokenizer.letters if s not in APOSTROPHES] + [*tokenizer.apostrophe]:
        parts.append(f"with {' '.join(letters)} among its letters")
    if tokenizer.segmenter:
        parts.append(f"divided by {tokenizer.segmenter}")
    if tokenizer.subwords:
        parts.append(f"{tokenizer.subwords.size} subwords")
    return f"{tokenizer.language}: {', '.join(parts)}"


def _learn_subwords(tokenizers: Tokenizers, text: TextConfig, rows: Rows) -> None:
    sizes, limits = _by_side("subwords", text.subwords), _by_side("split_below", text.split_below)
    for side, tokenizer in enumerate(tokenizers):
        if sizes[side] == AUTO and (tokenizer.segmenter or not (tokenizer.raw or limits[side])):
            sizes[side] = 0
    if not any(sizes):
        return
    counts: list[Counter[str]] = [Counter(), Counter()]
    for row in rows():
        for side, tokenizer in enumerate(tokenizers):
            counts[side].update(tokenizer.whole_words(row[side]))
    keeps_names = _can_copy_names(counts)
    for side, own in enumerate(counts):
        if sizes[side] == AUTO and not limits[side]:
            limits[side] = _SPLIT_BELOW
            if _share_new(own) < _LEAST_NEW:
                sizes[side] = 0

    # Sides that share a model divide a borrowed word alike.
    is_shared = all(sizes) and not isinstance(text.subwords, list | tuple)
    has_symbols = any(tokenizer.letters for tokenizer in tokenizers)
    for sides in [[0, 1]] if is_shared else [[side] for side in range(2) if sizes[side]]:
        words, size = sum((counts[side] for side in sides), Counter[str]()), sizes[sides[0]]
        model = Subwords.learn(words, _usual_size(words) if size == AUTO else size, has_symbols)
        for side in sides:
            whole = (word for word, count in words.items() if count >= (limits[side] or inf))
            tokenizers[side].subwords = model.sparing(whole, keeps_names)


def _share_new(counts: Counter[str]) -> float:
    """The share of running words that new text will have and training lacks (Good-Turing)."""
    return sum(count == 1 for count in counts.values()) / max(counts.total(), 1)


def _usual_size(counts: Counter[str]) -> int:
    """The alphabet, and a number of pieces that grows as a vocabulary does (Heaps' law)."""
    return len(set().union(*counts)) + round(_PIECES_PER_ROOT * counts.total() ** 0.5)


def _can_copy_names(counts: Sequence[Counter[str]]) -> bool:
    """Whether both sides write names in one alphabet, and capitalise little else, unlike German."""
    shares: list[dict[str, float]] = []  # of each initial, among a side's capitalised words
    for words in counts:
        initials = Counter[str]()
        for word in filter(has_capital, words):
            initials[word[0]] += words[word]
        if initials.total() > _MOST_NAMES * words.total():
            return False
        shares.append({letter: count / initials.total() for letter, count in initials.items()})
    return sum(min(share, shares[1].get(letter, 0)) for letter, share in shares[0].items()) > 0.4


def _by_side(name: str, setting: Any) -> list[Any]:
    if not isinstance(setting, list | tuple):
        return [setting] * 2
    if len(setting) != 2:
        raise SettingError(
            f"text.{name}", setting, "give one value, or the source's and the target's"
        )
    return [*setting]


def _needs_subwords(lines: Sequence[str], raw: bool) -> bool:
    """Whether the text is mostly in a script that has neither spaces nor a segmenter here."""
    runs = [run for line in lines for run in _SOUTHEAST_ASIAN_RUN.findall(line)]
    letters = sum(map(len, runs))
    is_undivided = raw or letters > _LONGEST_MEAN_WORD * len(runs)
    return is_undivided and 2 * letters > sum(map(len, lines))
