"""Whole words and subwords on raw German-English text: quality on dev, and speed.

    apt-get download trans-de-en && dpkg -x trans-de-en_*.deb ding
    python -m experiments.raw_text ding/usr/share/trans/de-en

The text is the example sentences of Frank Richter's dictionary Ding (GPL 2 or later).
"""

from __future__ import annotations

import argparse
import random
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

from adnn_torch.base.files import file_digest, write_lines
from adnn_torch.evaluation.comparison import Row, compare_systems
from adnn_torch.text.lines import read_lines
from adnn_torch.training.config import TextConfig
from adnn_torch.training.grouping import Output
from adnn_torch.training.tokenizers import learn_tokenizers
from experiments.measuring import command_line, fastest, save
from experiments.training import finished

Pair = tuple[str, str]

LANGUAGES = "de", "en"
HELD_OUT = {"dev": 3000, "tune": 500}
RUN = {"system": "hiero", "tuner.select": "last", "threads": 1}
RAW = {"tokenize": True, "case": "truecase"}
ROWS: list[dict[str, int]] = [{}, {"subwords": 8000}, {"subwords": 8000, "split_below": 2}]

_LABEL = re.compile(r" ?(\[[^]]*\]|\{[^}]*\}|<[^>]*>)")  # [coll.], {n}, <another spelling>
_NEXT_VARIANT = re.compile(r"(?<=[.!?]) ?[;/] ")
_SENTENCE = re.compile(r"[A-ZÄÖÜ]\S*( \S+){2,}[.!?]")


def examples(dictionary: Path) -> Iterator[Pair]:
    """An entry is `German | German :: English | English`. Of variants, the first is taken."""
    for entry in read_lines(dictionary):
        sides = [side.split(" | ") for side in entry.split(" :: ")]
        if len(sides) == 2 and len(sides[0]) == len(sides[1]):
            for pair in zip(*sides, strict=True):
                german, english = (_NEXT_VARIANT.split(_LABEL.sub("", s))[0].strip() for s in pair)
                if _SENTENCE.fullmatch(german) and _SENTENCE.fullmatch(english):
                    yield german, english


def splits_of(dictionary: Path) -> dict[str, list[Pair]]:
    """Shuffled, and with no sentence twice on either side."""
    by_english = {english: german for german, english in dict(examples(dictionary)).items()}
    pairs = [(german, english) for english, german in by_english.items()]
    random.Random(1).shuffle(pairs)
    splits = {}
    for name, size in HELD_OUT.items():
        splits[name], pairs = pairs[:size], pairs[size:]
    return splits | {"train": pairs}


def runs_of(text: dict[str, Any], arguments: argparse.Namespace) -> list[Output]:
    """A run for each seed, which the aligner and the tuner both take."""
    settings = RUN | {f"text.{key}": value for key, value in text.items()}
    settings |= {"data.dir": arguments.folder / "corpus", "data.src": "de", "data.tgt": "en"}
    seeds = range(1, arguments.runs + 1)
    return [finished(settings | {"seed": s, "alignment.seed": s}, arguments) for s in seeds]


def tokenising(text: dict[str, Any], splits: dict[str, list[Pair]]) -> dict[str, float]:
    """Speed on both sides of the training text, and what becomes of dev."""
    train, dev = splits["train"], splits["dev"]
    tokenizers = learn_tokenizers(TextConfig(**text), LANGUAGES, lambda: train)

    def tokenized(pairs: list[Pair]) -> list[list[list[str]]]:
        return [[t.tokenize(pair[side]) for pair in pairs] for side, t in enumerate(tokenizers)]

    known = {word for words in tokenized(train)[0] for word in words}
    sources, targets = tokenized(dev)
    restored = zip(map(tokenizers.target.detokenize, targets), dev, strict=True)
    return {
        "lines_per_second": 2 * len(dev) / fastest(lambda: tokenized(dev), 3),
        "with_unknown_word": mean(not known.issuperset(words) for words in sources),
        "restored": mean(line == pair[1] for line, pair in restored),
    }


def figures(row: Row) -> dict[str, Any]:
    """Each run's BLEU and chrF, and the gain in BLEU over the first row with its p."""
    return {**row.scores, "gain": row.gain, "p": row.p_value}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("dictionary", type=Path)
    parser.add_argument("settings", nargs="*", help="key=value, for every run")
    parser.add_argument("--folder", type=Path, default=Path("runs/raw_text"), help="for the runs")
    parser.add_argument("--runs", type=int, default=3, help="seeds per row")
    parser.set_defaults(corpus="files")
    arguments = parser.parse_args()

    splits = splits_of(arguments.dictionary)
    for name, pairs in splits.items():
        for side, language in enumerate(LANGUAGES):
            write_lines(arguments.folder / f"corpus/{name}.{language}", (p[side] for p in pairs))
    runs = {str(row): runs_of(RAW | row, arguments) for row in ROWS}
    translations = {
        name: [run.translations("dev", step) for run, step in outputs]
        for name, outputs in runs.items()
    }
    first = runs[str(ROWS[0])][0][0]
    # Each run keeps its last iteration, so dev has had no part in it and a p is fair.
    scores = compare_systems(translations, first.references("dev"), first.scoring, ["bleu", "chrf"])
    result = {
        "dictionary_sha256": file_digest(arguments.dictionary),
        "pairs": {name: len(pairs) for name, pairs in splits.items()},
        "signatures": scores.signatures,
        "rows": [
            {"text": text} | figures(row) | tokenising(RAW | text, splits)
            for text, row in zip(ROWS, scores.rows, strict=True)
        ],
    }
    save(arguments.results, "raw_text", result)


if __name__ == "__main__":
    main()
