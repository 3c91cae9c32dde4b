"""CPU time of rule extraction: ours, with and without its stored rules, and cdec's.

    python -m experiments.benchmarks.extraction CORPUS [key=value ...] [--sacompile P --extract P]

All extract for the tune split on one thread. cdec needs grammar.max_targets=0. Indexing and loading
are not counted.

cdec's time includes writing its grammars, which is how it hands them to its decoder; ours are used
from memory. It shares no work between sentences, so it is timed on --cdec-lines of them, evenly
spaced.
"""

from __future__ import annotations

import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from adnn_torch.base.files import write_lines
from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Bitext, Sentence
from adnn_torch.grammar.extraction import STORED_FILES, CorpusGrammar, ExtractionSettings
from adnn_torch.interop.moses.rules import escape
from adnn_torch.text.source import Source
from experiments.measuring import command_line, cpu_seconds, fastest, save
from experiments.preparing import resources_of, settings_of

_ALONE = 50  # sentences


def cdec_seconds(
    sacompile: Path,
    extract: Path,
    train: Bitext,
    alignment: Ragged,
    sources: Sequence[Sentence],
    settings: ExtractionSettings,
) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, sentences in (
            ("f", train.source.words()),
            ("e", train.target.words()),
            ("input", sources),
        ):
            write_lines(folder / name, (" ".join(map(escape, words)) for words in sentences))
        write_lines(
            folder / "a", (" ".join(f"{f}-{e}" for f, e in links.tolist()) for links in alignment)
        )
        span = ["--max_rule_span", settings.max_span]
        cpu_seconds(
            [sacompile, "-f", "f", "-e", "e", "-a", "a", "-o", "index", "-c", "ini", *span], folder
        )
        command = [
            extract,
            "-c",
            "ini",
            "-g",
            "grammars",
            "-t",
            1,
            "--max_samples",
            settings.samples,
            *span,
        ]
        loading = cpu_seconds(command, folder)
        return cpu_seconds(command, folder, folder / "input") - loading


def timed(grammar: CorpusGrammar, sources: Sequence[Sentence]) -> dict[str, float]:
    """CPU milliseconds a sentence, in one batch and alone."""
    start = time.process_time()
    rules = len(grammar.table(list(map(Source, sources))).rules)
    batch_seconds, first = time.process_time() - start, sources[:_ALONE]
    alone_seconds = fastest(lambda: [grammar.table([Source(words)]) for words in first], 1)
    return {
        "rules": rules,
        "batch_ms": 1000 * batch_seconds / len(sources),
        "alone_ms": 1000 * alone_seconds / len(first),
    }


def ours(grammar: CorpusGrammar, sources: Sequence[Sentence], repeats: int) -> dict[str, Any]:
    """The two indexes take turns, and each figure is the least of its `repeats`."""
    with tempfile.TemporaryDirectory() as scratch:
        whole, bare = Path(scratch, "whole"), Path(scratch, "bare")
        saving = fastest(lambda: grammar.save(whole), 1)
        shutil.copytree(whole, bare, ignore=shutil.ignore_patterns(*STORED_FILES))
        index_mb, whole_mb = (
            sum(p.stat().st_size for p in f.iterdir()) / 2**20 for f in (bare, whole)
        )
        rounds = [
            {
                name: timed(CorpusGrammar.load(index, grammar.settings), sources)
                for name, index in (("without_stored", bare), ("with_stored", whole))
            }
            for _ in range(repeats)
        ]
    least = {
        name: {key: min(found[name][key] for found in rounds) for key in figures}
        for name, figures in rounds[0].items()
    }
    return {
        "systems": least,
        "saving_seconds": saving,
        "index_mb": index_mb,
        "stored_mb": whole_mb - index_mb,
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("settings", nargs="*", help="key=value, as for a training")
    parser.add_argument("--repeats", type=int, default=2)
    for program in "--sacompile", "--extract":
        parser.add_argument(program, type=lambda text: Path(text).absolute())
    parser.add_argument("--cdec-lines", type=int, default=400)
    arguments = parser.parse_intermixed_args()

    resources = resources_of({"data": arguments.corpus} | settings_of(arguments.settings))
    train, tune = resources.inputs.train, resources.inputs.held_out["tune"]
    alignment, settings = resources.alignment, resources.config.grammar
    grammar = CorpusGrammar.build(train, alignment, settings)
    result = {"sentences": len(tune), "grammar": asdict(settings)}
    result |= ours(grammar, tune.source_words, arguments.repeats)
    if arguments.extract:
        some = tune.source_words[:: max(1, len(tune) // arguments.cdec_lines)]
        programs = arguments.sacompile, arguments.extract
        seconds = cdec_seconds(*programs, train, alignment, some, settings)
        result |= {"cdec_lines": len(some), "cdec_ms": 1000 * seconds / len(some)}
    save(arguments.results, f"extraction-{arguments.corpus}", result)
    print(result)


if __name__ == "__main__":
    main()
