"""CPU time of rule extraction, ours and cdec's, from the same aligned corpus.

    python -m experiments.benchmarks.extraction NAME FOLDER SRC TGT ALIGNMENT
        --sacompile P --extract P

Both extract for the tune split with span 10 and 300 samples a pattern, keep every rule, and use
one thread. Indexing and loading are not counted. cdec's time includes writing its grammars, which
is how it hands them to its decoder; ours are used from memory.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from adnn_torch.data.alignment import read_alignment
from adnn_torch.data.bitext import Bitext, HeldOut
from adnn_torch.data.corpus import find_split, read_bitext, read_held_out
from adnn_torch.data.tokenizer import Tokenizers
from adnn_torch.formats.moses_rules import escape
from adnn_torch.grammar.extraction import CorpusGrammar, ExtractionSettings
from adnn_torch.ragged import Ragged
from adnn_torch.storage import write_lines
from experiments.measuring import RESULTS, cpu_seconds, fastest, save


def cdec_seconds(
    sacompile: Path, extract: Path, train: Bitext, alignment: Ragged, tune: HeldOut
) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, sentences in (
            ("f", train.source.words()),
            ("e", train.target.words()),
            ("input", tune.sources),
        ):
            write_lines(folder / name, (" ".join(map(escape, words)) for words in sentences))
        write_lines(
            folder / "a", (" ".join(f"{f}-{e}" for f, e in links.tolist()) for links in alignment)
        )
        span = ["--max_rule_span", 10]
        cpu_seconds(
            [sacompile, "-f", "f", "-e", "e", "-a", "a", "-o", "index", "-c", "ini", *span], folder
        )
        command = [extract, "-c", "ini", "-g", "grammars", "-t", 1, "--max_samples", 300, *span]
        loading = cpu_seconds(command, folder)
        return cpu_seconds(command, folder, folder / "input") - loading


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("name")
    parser.add_argument("folder", type=Path)
    parser.add_argument("languages", nargs=2)
    parser.add_argument("alignment", type=Path)
    for program in "--sacompile", "--extract":
        parser.add_argument(program, type=lambda text: Path(text).absolute())
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()

    files = {
        split: find_split(arguments.folder, split, *arguments.languages)
        for split in ("train", "tune")
    }
    train, tune = (
        read_bitext(files["train"], Tokenizers(), 200),
        read_held_out(files["tune"], Tokenizers()),
    )
    alignment = read_alignment(arguments.alignment, train)
    grammar = CorpusGrammar.build(train, alignment, ExtractionSettings(max_targets=0))
    seconds = {"adnn-torch": fastest(lambda: grammar.table(tune.sources), 2)}
    singly = tune.sources[:50]
    alone = fastest(lambda: [grammar.table([words]) for words in singly], 1)
    if arguments.extract:
        seconds["cdec"] = cdec_seconds(
            arguments.sacompile, arguments.extract, train, alignment, tune
        )
    result = {
        "sentences": len(tune),
        "ms": {name: 1000 * value / len(tune) for name, value in seconds.items()},
        "ms_one_at_a_time": 1000 * alone / len(singly),
    }
    save(arguments.results, f"extraction-{arguments.name}", result)
    print(result)


if __name__ == "__main__":
    main()
