"""CPU time of rule extraction from one aligned corpus: ours, the released code's and cdec's.

    python -m experiments.benchmarks.extraction NAME FOLDER SRC TGT ALIGNMENT [key=value ...]
        --released PYTHON --sacompile P --extract P

All extract for the tune split on one thread. The keys are those under `grammar`, and cdec needs
max_targets=0. Indexing and loading are not counted. PYTHON has the released package installed.
cdec's time includes writing its grammars, which is how it hands them to its decoder; ours are used
from memory. It shares no work between sentences, so it is timed on --cdec-lines of them, evenly
spaced.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from adnn_torch.data.alignment import read_alignment
from adnn_torch.data.bitext import Bitext, Sentence
from adnn_torch.data.corpus import read_bitext, read_held_out
from adnn_torch.data.split_files import SplitFiles, find_split
from adnn_torch.data.tokenizer import Tokenizers
from adnn_torch.formats.moses_rules import escape
from adnn_torch.grammar.extraction import STORED_FILES, CorpusGrammar, ExtractionSettings
from adnn_torch.ragged import Ragged
from adnn_torch.storage import write_json, write_lines
from experiments.measuring import command_line, cpu_seconds, fastest, released_environment, save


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


def timed(
    python: Path | None, index: Path, settings: ExtractionSettings, sentences: Path
) -> dict[str, float]:
    """By a process of its own. Without a `python`, it is this code."""
    timer = Path(__file__).with_name("extraction_timer.py")
    command = [python or sys.executable, timer, index, json.dumps(asdict(settings)), sentences]
    environment = released_environment() if python else None
    return json.loads(subprocess.check_output(list(map(str, command)), env=environment))


def ours(
    grammar: CorpusGrammar, sources: Sequence[Sentence], released: Path | None, repeats: int
) -> dict[str, Any]:
    """The systems take turns, and each figure is the least of its `repeats`."""
    with tempfile.TemporaryDirectory() as scratch:
        whole, bare, sentences = (Path(scratch, name) for name in ("whole", "bare", "input.json"))
        write_json(sentences, sources)
        saving = fastest(lambda: grammar.save(whole), 1)
        shutil.copytree(whole, bare, ignore=shutil.ignore_patterns(*STORED_FILES))
        index_mb, whole_mb = (
            sum(p.stat().st_size for p in f.iterdir()) / 2**20 for f in (bare, whole)
        )
        systems: dict[str, tuple[Path | None, Path]] = (
            {"released": (released, bare)} if released else {}
        )
        systems |= {"without_stored": (None, bare), "with_stored": (None, whole)}
        rounds = [
            {name: timed(*system, grammar.settings, sentences) for name, system in systems.items()}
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
    parser.add_argument("name")
    parser.add_argument("folder", type=Path)
    parser.add_argument("languages", nargs=2)
    parser.add_argument("alignment", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--released", type=Path, metavar="PYTHON")
    parser.add_argument("--repeats", type=int, default=2)
    for program in "--sacompile", "--extract":
        parser.add_argument(program, type=lambda text: Path(text).absolute())
    parser.add_argument("--cdec-lines", type=int, default=400)
    arguments = parser.parse_args()

    files = {
        split: SplitFiles(find_split(arguments.folder, split, *arguments.languages))
        for split in ("train", "tune")
    }
    train = read_bitext(files["train"], Tokenizers(), 200)
    tune = read_held_out(files["tune"], Tokenizers())
    alignment = read_alignment(arguments.alignment, train)
    given = (setting.split("=") for setting in arguments.settings)
    settings = ExtractionSettings(**{key: int(value) for key, value in given})
    grammar = CorpusGrammar.build(train, alignment, settings)
    result = {"sentences": len(tune), "grammar": asdict(settings)}
    result |= ours(grammar, tune.sources, arguments.released, arguments.repeats)
    if arguments.extract:
        some = tune.sources[:: max(1, len(tune) // arguments.cdec_lines)]
        programs = arguments.sacompile, arguments.extract
        seconds = cdec_seconds(*programs, train, alignment, some, settings)
        result |= {"cdec_lines": len(some), "cdec_ms": 1000 * seconds / len(some)}
    save(arguments.results, f"extraction-{arguments.name}", result)
    print(result)


if __name__ == "__main__":
    main()
