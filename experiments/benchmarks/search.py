"""Model score against CPU time, for our search, Moses2's and cdec's, on one model.

    python -m experiments.benchmarks.search NAME MODEL INPUT
        --moses2 P --create-probing-pt P [--cdec P]

MODEL is a model folder, which is exported, or a moses.ini that lists a rule table, a glue table and
a language model, in that order. cdec can only be given the former.

Every decoder gets the same rules, language model and weights, and one thread. The time is from
input to formatted output, rule lookup included; loading is timed apart and subtracted.
"""

from __future__ import annotations

import argparse
import re
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from adnn_torch.base.devices import using_threads
from adnn_torch.base.files import write_lines
from adnn_torch.display.listings import ListFormat, kbest_lines
from adnn_torch.interop.export import export
from adnn_torch.interop.loading import ForeignTranslator, load_foreign
from adnn_torch.lm.model import LanguageModel
from adnn_torch.store.folder import load_model
from adnn_torch.text.lines import read_lines, split
from adnn_torch.text.source import Source
from adnn_torch.translator import Decoded
from experiments.measuring import command_line, cpu_seconds, fastest, save

Decode = Callable[[int, int], tuple[float, list[str]]]  # (pop limit, k) -> seconds, k-best lines

Point = dict[str, Any]

OURS, MOSES2 = "adnn-torch", "Moses2"
_REFERENCE_POP_LIMIT, _K = 100, 100


def stage_moses_model(ini: Path, sentences: list[list[str]], folder: Path) -> None:
    """Lay it out as an export is, with a binary language model."""
    text = ini.read_text()
    table, glue, lm = re.findall(r"path=(\S+)", text)
    for old, new in (table, "rule-table.moses"), (glue, "glue.moses"):
        write_lines(folder / new, read_lines(ini.parent / old))
        text = text.replace(f"path={old}", f"path={new}")
    LanguageModel.convert(ini.parent / lm, folder, keep_arpa=False)
    (folder / "moses.ini").write_text(text.replace(f"path={lm}", "path=lm.bin"))
    write_lines(folder / "input.txt", map(" ".join, sentences))


def ours(translator: ForeignTranslator[Any], folder: Path) -> Decode:
    sentences = [Source(split(line)) for line in read_lines(folder / "input.txt")]

    def decode(pop_limit: int, k: int) -> tuple[float, list[str]]:
        lines: list[str] = []

        def work() -> None:
            kbest = translator.first_pass.search(translator.table(sentences), k, distinct=True)
            ids = range(len(sentences))
            lines[:] = kbest_lines(Decoded(sentences, kbest), translator, ids, ListFormat())

        translator.first_pass.pop_limit = pop_limit
        return fastest(work, 1), lines

    return decode


def moses2(program: Path, create_table: Path, folder: Path, offset: float) -> Decode:
    """With its binary table and its default of 20 targets per source side, its fastest set-up.

    Its scores exceed ours by `offset`.
    """
    ini = (folder / "moses.ini").read_text()
    (scores,) = re.findall(r"num-features=(\d+) path=rule-table", ini)
    options = ["--scfg", "--log-prob", "--num-scores", scores, "--output-dir", "table"]
    cpu_seconds([create_table, "--input-pt", "rule-table.moses", *options], folder)
    ini = ini.replace("PhraseDictionaryMemory", "ProbingPT", 1)
    (folder / "binary.ini").write_text(re.sub(r"rule-table.moses( table-limit=0)?", "table", ini))
    command: list[object] = [program, "-f", "binary.ini", "-threads", 1]
    loading = min(cpu_seconds(command, folder) for _ in range(3))

    def decode(pop_limit: int, k: int) -> tuple[float, list[str]]:
        output = (
            ["-n-best-list", "lists.txt", k, "distinct"] if k > 1 else ["-output-hypo-score", 1]
        )
        full = [*command, "-cube-pruning-pop-limit", pop_limit, *output]
        seconds = cpu_seconds(full, folder, folder / "input.txt")
        if k > 1:
            rows = [
                (line.split()[0], line.split()[-1]) for line in read_lines(folder / "lists.txt")
            ]
        else:
            rows = [
                (str(n), line.split()[0])
                for n, line in enumerate(read_lines(folder / "stdout.txt"))
            ]
        return seconds - loading, [f"{n} {float(score) - offset}" for n, score in rows]

    return decode


def cdec(program: Path, folder: Path) -> Decode:
    command: list[object] = [program, "-c", "cdec.ini", "--quiet"]
    loading = cpu_seconds(command, folder)

    def decode(pop_limit: int, k: int) -> tuple[float, list[str]]:
        full = [*command, "--cubepruning_pop_limit", pop_limit, "-k", k, *["-r"] * (k > 1)]
        seconds = cpu_seconds(full, folder, folder / "input.txt")
        return seconds - loading, list(read_lines(folder / "stdout.txt"))

    return decode


def measure(decode: Decode, pop_limit: int, k: int, sentences: int) -> Point:
    seconds, lines = decode(pop_limit, k)
    best = {line.split()[0]: float(line.split()[-1]) for line in reversed(lines)}
    if len(best) != sentences:
        raise RuntimeError(f"{len(best)} of {sentences} sentences were translated")
    return {
        "pop_limit": pop_limit,
        "k": k,
        "ms": 1000 * seconds / sentences,
        "score": float(np.mean(list(best.values()))),
        "hypotheses": len(lines) / sentences,
    }


def matched(decoders: dict[str, Decode], sentences: int, repeats: int) -> dict[str, Any]:
    """Moses2 at its usual pop limit, and ours at the lowest multiple of ten that is as good."""
    target = measure(decoders[MOSES2], _REFERENCE_POP_LIMIT, 1, sentences)["score"]
    ladder = (measure(decoders[OURS], limit, 1, sentences) for limit in range(20, 1000, 10))
    lowest = next(row["pop_limit"] for row in ladder if row["score"] >= target)
    limits = {MOSES2: _REFERENCE_POP_LIMIT, OURS: lowest}

    def side_by_side(k: int) -> dict[str, Point]:
        """The decoders take turns, so that a busy moment of the machine slows them all."""
        rounds = [
            {name: measure(decoders[name], limit, k, sentences) for name, limit in limits.items()}
            for _ in range(repeats)
        ]
        return {name: min((r[name] for r in rounds), key=lambda p: p["ms"]) for name in limits}

    return {"one_best": side_by_side(1), "k_best": side_by_side(_K)}


def decoders_of(
    arguments: argparse.Namespace, sentences: list[list[str]], scratch: Path
) -> tuple[dict[str, Decode], int]:
    """Each decoder that the command line names, and the model's span limit."""
    moses_folder = folder = scratch / "moses"
    sources = list(map(Source, sentences))
    if arguments.model.is_file():
        stage_moses_model(arguments.model, sentences, folder)
        translator, offset = load_foreign("moses", folder / "moses.ini"), 0.0
    else:
        model, folder = load_model(arguments.model), scratch / "cdec"
        export(model, sources, "moses", moses_folder, escape=False)
        export(model, sources, "cdec", folder, escape=False)
        files = folder / "weights.cdec", folder / "grammar.cdec", folder / "lm.bin"
        translator = load_foreign("cdec", *files, model.table(sources[:1]).max_span)
        offset = (
            2 * model.first_pass.model.dense_weights["words"]
        )  # Moses counts <s> and </s> as words
    decoders = {OURS: ours(translator, folder)}
    if arguments.moses2:
        programs = arguments.moses2, arguments.create_probing_pt
        decoders[MOSES2] = moses2(*programs, moses_folder, offset)
    if arguments.cdec:
        decoders["cdec"] = cdec(arguments.cdec, folder)
    return decoders, translator.table(sources[:1]).max_span


def plot(points: dict[str, list[Point]], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((5.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, rows in points.items():
        curve = sorted((row for row in rows if row["k"] == 1), key=lambda row: row["pop_limit"])
        axes.plot([row["ms"] for row in curve], [row["score"] for row in curve], "o-", label=name)
        for row in curve:
            axes.annotate(
                row["pop_limit"],
                (row["ms"], row["score"]),
                (4, -10),
                textcoords="offset points",
                fontsize=7,
            )
    axes.set(xscale="log", xlabel="CPU ms per sentence", ylabel="mean model score", title=title)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", fontsize=8)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    parser.add_argument("model", type=Path)
    parser.add_argument("input", type=Path)
    for program in "--moses2", "--create-probing-pt", "--cdec":
        parser.add_argument(program, type=lambda text: Path(text).absolute())
    parser.add_argument("--lines", type=int, default=500)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--pop-limits", type=int, nargs="+", default=[20, 50, 100, 300])
    arguments = parser.parse_args()
    if arguments.cdec and arguments.model.is_file():
        parser.error("cdec cannot read a moses.ini; give a model folder, or leave --cdec out.")

    # Lines that need no escaping, so that all three decoders can map the same binary model.
    plain = (
        line for line in read_lines(arguments.input) if line and not re.search(r"[][|<>&]", line)
    )
    sentences = [split(line) for line in islice(plain, arguments.lines)]
    with tempfile.TemporaryDirectory() as scratch, using_threads(1):
        decoders, span = decoders_of(arguments, sentences, Path(scratch))
        limits = sorted({*arguments.pop_limits, _REFERENCE_POP_LIMIT})
        points = {
            name: [
                measure(decode, pop_limit, 1, len(sentences))
                for pop_limit in ([limits[0], _REFERENCE_POP_LIMIT] if name == "cdec" else limits)
            ]
            for name, decode in decoders.items()
        }
        equal = matched(decoders, len(sentences), arguments.repeats) if arguments.moses2 else {}
    name = f"search-{arguments.name}"
    result = {"sentences": len(sentences), "max_span": span, "points": points, "matched": equal}
    save(arguments.results, name, result)
    plot(points, f"{arguments.name}, by pop limit", arguments.results / f"{name}.png")
    print(equal or points)


if __name__ == "__main__":
    main()
