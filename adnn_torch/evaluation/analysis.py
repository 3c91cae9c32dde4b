"""Where systems fail: on which lengths of sentence, on which words, and in which sentences.

The analyses by length and by frequency are those of compare-mt (Neubig et al. 2019).
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
import regex

from adnn_torch.evaluation.comparison import Runs, Scores
from adnn_torch.evaluation.metrics import Scoring
from adnn_torch.text.tokenizing.orthography import APOSTROPHES, letters_of
from adnn_torch.text.tokenizing.scanner import DEPENDENT, UNSPACED

_FREQUENCIES = 0, 1, 2, 5, 10, 100, 1000  # where each bucket starts
_MOST_BUCKETS, _LEAST_SENTENCES = 6, 10  # of lengths; and in each, on average
_SAMPLE = 2000  # lines
_PART = 4  # letters; fewer would match a reference by chance

_ALPHANUMERIC = regex.compile(r"[\p{L}\p{N}]")


def tokenizer_for(lines: Sequence[str]) -> str:
    """The sacreBLEU tokeniser that a run would choose for raw text in the script of `lines`."""
    text = "".join(lines[:_SAMPLE])
    letters, unspaced, han = (
        len(regex.findall(pattern, text, regex.V1))
        for pattern in (r"\p{L}", UNSPACED, r"\p{sc=Han}")
    )
    if 4 * unspaced <= letters:  # a few characters say as much as a word of Latin letters
        return "13a"
    return "zh" if han > 0.9 * unspaced else "char"


class Words:
    """Finds a line's words. In a script without spaces, each character is one.

    The `references` show which symbols their language uses as letters.
    """

    def __init__(self, scoring: Scoring, references: Sequence[str]) -> None:
        self._lowercase = scoring.lowercase
        symbols = "".join(
            rf"\{s}" for s in letters_of(references[:_SAMPLE]) if s not in APOSTROPHES
        )
        letters = rf"[[\p{{L}}\p{{N}}{DEPENDENT}{symbols}]--{UNSPACED}]+"
        in_raw_text = rf"{letters}(?:['’\-]{letters})*|(?=\S)\X"
        self._token = regex.compile(r"\S+" if scoring.tokenize == "none" else in_raw_text, regex.V1)

    def __call__(self, line: str) -> list[str]:
        """Without punctuation, which would make up most of the commonest words."""
        return list(filter(_ALPHANUMERIC.search, self.tokens(line)))

    def tokens(self, line: str) -> list[str]:
        """The words and the signs."""
        return list(map(self.cased, self._token.findall(line)))

    def cased(self, text: str) -> str:
        """`text` as it is compared."""
        return text.lower() if self._lowercase else text

    def spans(self, line: str) -> list[tuple[int, int]]:
        """Where each of the `tokens` starts and stops."""
        return [found.span() for found in self._token.finditer(line)]


class Buckets(NamedTuple):
    """Each system's mean score over its runs, for some ranges of a quantity."""

    labels: list[str]
    sizes: list[int]  # the sentences or the reference's words in each
    scores: dict[str, list[float]]


def score_by_length(scores: Scores, words: Words) -> Buckets:
    """The main metric on equal shares of the sentences, by the words in their first reference."""
    scorer = scores.scorers[0]
    lengths = np.array([len(words(line)) for line in scorer.references[0]])
    shares = int(np.clip(len(lengths) // _LEAST_SENTENCES, 1, _MOST_BUCKETS))
    starts = np.unique(np.quantile(lengths, np.arange(shares) / shares, method="lower"))
    buckets = [np.digitize(lengths, starts) == n + 1 for n in range(len(starts))]

    def mean_score(runs: Runs, rows: np.ndarray) -> float:
        return float(np.mean([scorer.score(run[rows].sum(0)) for run in runs]))

    return Buckets(
        [_range(lengths[rows].min(), lengths[rows].max()) for rows in buckets],
        [int(rows.sum()) for rows in buckets],
        {
            system: [mean_score(runs, rows) for rows in buckets]
            for system, runs in scores.statistics.items()
        },
    )


def accuracy_by_frequency(
    scores: Scores, words: Words, counts: Mapping[str, int] | None
) -> Buckets:
    """F1 of the words against the first reference, by their `counts`, or else by their own there.

    A word matches as often as both a translation and its reference have it.
    """
    references = [Counter(words(line)) for line in scores.scorers[0].references[0]]

    def summed(bags: Iterable[Counter[str]]) -> Counter[str]:
        return Counter(chain.from_iterable(bag.elements() for bag in bags))

    in_references = summed(references)
    frequency = in_references if counts is None else counts

    def by_bucket(bag: Counter[str]) -> np.ndarray:
        buckets = np.digitize([frequency.get(word, 0) for word in bag], _FREQUENCIES) - 1
        return np.bincount(buckets, list(bag.values()), len(_FREQUENCIES))

    wanted = by_bucket(in_references)
    kept = np.flatnonzero(wanted)

    def f1(lines: Sequence[str]) -> np.ndarray:
        bags = [Counter(words(line)) for line in lines]
        matches = by_bucket(summed(a & b for a, b in zip(bags, references, strict=True)))
        return 200 * matches[kept] / (by_bucket(summed(bags)) + wanted)[kept]

    labels = [*map(_range, _FREQUENCIES, np.array(_FREQUENCIES[1:]) - 1), f"{_FREQUENCIES[-1]}+"]
    return Buckets(
        [labels[n] for n in kept],
        wanted[kept].astype(int).tolist(),
        {s: np.mean(list(map(f1, runs)), 0).tolist() for s, runs in scores.translations.items()},
    )


def _range(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}–{last}"


class Piece(NamedTuple):
    """A stretch of a translation. A marked one is "right" if a reference has it."""

    text: str
    mark: str  # "right", "wrong" or ""


def marked(
    line: str, rival: str | None, references: Sequence[str], words: Words, by_parts: bool
) -> list[Piece]:
    """`line` in pieces, marked where its words differ from `rival`, or everywhere without one.

    `by_parts` gives credit for a part of a word, as chrF does.
    """
    own, spans = words.tokens(line), words.spans(line)
    known = {word for reference in references for word in words.tokens(reference)}
    blocks = SequenceMatcher(None, own, words.tokens(rival or "")).get_matching_blocks()
    shared = {n for start, _, size in blocks for n in range(start, start + size)}
    marks = [""] * len(line)
    for n, (word, (start, stop)) in enumerate(zip(own, spans, strict=True)):
        if n in shared:
            continue
        marks[start:stop] = ["right" if word in known else "wrong"] * (stop - start)
        if by_parts:
            for first, last in _parts(line, start, stop):
                if any(words.cased(line[first:last]) in other for other in known):
                    marks[first:last] = ["right"] * (last - first)
    stretches = groupby(zip(line, marks, strict=True), lambda pair: pair[1])
    return [Piece("".join(letter for letter, _ in pairs), mark) for mark, pairs in stretches]


def _parts(line: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Every `_PART` letters in a row between `start` and `stop`, each with its accents."""
    edges = [
        start,
        *(letter.end() for letter in regex.finditer(r"\X", line, pos=start, endpos=stop)),
    ]
    return zip(edges, edges[_PART:], strict=False)
