"""Each stage's CPU time and peak memory as the corpus grows, to sizes beyond the corpus' own.

    python -m experiments.benchmarks.scale CORPUS WORK [SETTING=VALUE ...]

`enlarging.py` makes the pairs that the corpus lacks. Each run is a process with one thread, and
takes the settings. WORK keeps the corpus, caches and runs, so the same command resumes where it was
stopped. Results are added to those of earlier commands with the same settings.
"""

from __future__ import annotations

import re
import subprocess
import sys
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from adnn_torch.base.files import atomic, read_json
from adnn_torch.corpus.aligner import AlignmentSettings, align
from adnn_torch.corpus.reading import read_bitext
from adnn_torch.corpus.split_files import SplitFiles, find_split
from adnn_torch.lm.model import ARPA_NAME
from adnn_torch.text.lines import read_lines
from adnn_torch.text.tokenizer import Tokenizers
from experiments.benchmarks.enlarging import copies
from experiments.measuring import TRAIN, command_line, resumed, save
from experiments.training import located_corpus, method


def training_files(folder: Path, languages: list[str], pairs: int, work: Path) -> list[Path]:
    """A file for each side, with at least so many `pairs`."""
    own = find_split(folder, "train", languages[0], languages[1])
    made = [work / f"corpus-{pairs}" / f"train.{language}" for language in languages]
    if made[0].exists():
        return made
    if sum(1 for _ in read_lines(own[0])) >= pairs:
        return list(own)
    bitext = read_bitext(SplitFiles(own), Tokenizers(), 200)
    enough = islice(copies(bitext, align(bitext, AlignmentSettings())), -(-pairs // len(bitext)))
    with atomic(made[0].parent) as scratch:
        scratch.mkdir()
        for sides in enough:
            for path, lines in zip(made, sides, strict=True):
                with (scratch / path.name).open("a", encoding="utf-8") as file:
                    file.writelines(f"{line}\n" for line in lines)
    return made


def measured(run: Path) -> dict[str, Any]:
    """A finished run's costs, and how many n-grams of each order its target side has."""
    header = takewhile(bool, read_lines(next((run / "model").rglob(ARPA_NAME))))
    ngrams = [int(found[1]) for line in header if (found := re.match(r"ngram \d+=(\d+)", line))]
    return {"ngrams": ngrams, "stages": read_json(run / "results.json")["stages"]}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("work", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--pairs", type=int, nargs="+", default=[35_000, 350_000, 3_500_000])
    parser.add_argument("--systems", nargs="+", default=["hiero", "best"])
    arguments = parser.parse_intermixed_args()

    corpus, folder = located_corpus(arguments)
    name, work, languages = f"scale-{arguments.corpus}", arguments.work, [corpus.src, corpus.tgt]
    result = resumed(arguments.results, name, method(arguments))
    for pairs in arguments.pairs:
        source, target = training_files(folder, languages, pairs, work)
        data = {"dir": folder, "src": corpus.src, "tgt": corpus.tgt}
        data |= {"train.src": source, "train.tgt": target, "train.lines": pairs}
        for system in arguments.systems:
            run = work / f"{system}-{pairs}"
            if not (run / "results.json").exists():
                command = [sys.executable, TRAIN, "data=files", f"system={system}", "threads=1"]
                command += [f"data.{key}={value}" for key, value in data.items()]
                command += [f"run_dir={run}", f"cache_dir={work / f'cache-{pairs}'}"]
                subprocess.run([*map(str, command), *arguments.settings], check=True)
            result["runs"].setdefault(system, {})[str(pairs)] = measured(run)
            save(arguments.results, name, result)


if __name__ == "__main__":
    main()
