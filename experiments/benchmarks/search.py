"""Model score against CPU time, for our search, Moses2's and cdec's, on one exported model.

    python -m experiments.benchmarks.search NAME MODEL INPUT
        --moses2 P --create-probing-pt P --cdec P

Every decoder gets the same rules, language model and weights, and one thread. The time is from
input to formatted output, rule lookup included; loading is timed apart and subtracted.
"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from adnn_torch.data.text import read_lines, split
from adnn_torch.formats.export import export
from adnn_torch.formats.kbest import kbest_lines
from adnn_torch.formats.loading import load_foreign
from adnn_torch.model.folder import load_model
from adnn_torch.runtime import using_threads
from experiments.measuring import command_line, cpu_seconds, fastest, save

Decode = Callable[[int, int], tuple[float, list[str]]]  # (pop limit, k) -> seconds, k-best lines

OURS = "adnn-torch"
_REFERENCE_POP_LIMIT, _K = 100, 100


def ours(folder: Path, repeats: int) -> Decode:
    translator = load_foreign(
        "cdec", folder / "weights.cdec", folder / "grammar.cdec", folder / "lm.bin"
    )
    sentences = [split(line) for line in read_lines(folder / "input.txt")]

    def decode(pop_limit: int, k: int) -> tuple[float, list[str]]:
        lines: list[str] = []

        def work() -> None:
            kbest = translator.search(translator.table(sentences), k, distinct=True)
            ids = range(len(sentences))
            lines[:] = kbest_lines(kbest, translator, translator.report, "cdec", ids)

        translator.pop_limit = pop_limit
        return fastest(work, repeats), lines

    return decode


def moses2(
    program: Path, create_table: Path, folder: Path, word_weight: float, repeats: int
) -> Decode:
    """With its binary table and its default of 20 targets per source side, its fastest set-up."""
    ini = (folder / "moses.ini").read_text()
    (scores,) = re.findall(r"num-features=(\d+) path=rule-table", ini)
    options = ["--scfg", "--log-prob", "--num-scores", scores, "--output-dir", "table"]
    cpu_seconds([create_table, "--input-pt", "rule-table.moses", *options], folder)
    ini = ini.replace("PhraseDictionaryMemory", "ProbingPT", 1)
    (folder / "binary.ini").write_text(ini.replace("rule-table.moses table-limit=0", "table"))
    command: list[object] = [program, "-f", "binary.ini", "-threads", 1]
    loading = min(cpu_seconds(command, folder) for _ in range(3))

    def decode(pop_limit: int, k: int) -> tuple[float, list[str]]:
        output = (
            ["-n-best-list", "lists.txt", k, "distinct"] if k > 1 else ["-output-hypo-score", 1]
        )
        full = [*command, "-cube-pruning-pop-limit", pop_limit, *output]
        seconds = min(cpu_seconds(full, folder, folder / "input.txt") for _ in range(repeats))
        if k > 1:
            rows = [
                (line.split()[0], line.split()[-1]) for line in read_lines(folder / "lists.txt")
            ]
        else:
            rows = [
                (str(n), line.split()[0])
                for n, line in enumerate(read_lines(folder / "stdout.txt"))
            ]
        # Moses counts <s> and </s> as words.
        return seconds - loading, [f"{n} {float(score) - 2 * word_weight}" for n, score in rows]

    return decode


def cdec(program: Path, folder: Path) -> Decode:
    command: list[object] = [program, "-c", "cdec.ini", "--quiet"]
    loading = cpu_seconds(command, folder)

    def decode(pop_limit: int, k: int) -> tuple[float, list[str]]:
        full = [*command, "--cubepruning_pop_limit", pop_limit, "-k", k, *["-r"] * (k > 1)]
        seconds = cpu_seconds(full, folder, folder / "input.txt")
        return seconds - loading, list(read_lines(folder / "stdout.txt"))

    return decode


def measure(decode: Decode, pop_limit: int, k: int, sentences: int) -> dict[str, Any]:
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


def plot(points: dict[str, list[dict[str, Any]]], title: str, path: Path) -> None:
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
    axes.legend(loc="upper left")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    parser.add_argument("model", type=Path)
    parser.add_argument("input", type=Path)
    for program in "--moses2", "--create-probing-pt", "--cdec":
        parser.add_argument(program, type=lambda text: Path(text).absolute())
    parser.add_argument("--lines", type=int, default=500)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--pop-limits", type=int, nargs="+", default=[20, 50, 100, 300])
    arguments = parser.parse_args()

    model = load_model(arguments.model, torch.device("cpu"))
    # Lines that need no escaping, so that all three decoders can map the same binary model.
    plain = (
        line for line in read_lines(arguments.input) if line and not re.search(r"[][|<>&]", line)
    )
    sentences = [split(line) for line in islice(plain, arguments.lines)]
    with tempfile.TemporaryDirectory() as scratch, using_threads(1):
        folders = {dialect: Path(scratch, dialect) for dialect in ("cdec", "moses")}
        for dialect, folder in folders.items():
            export(model, sentences, dialect, folder, escape=False)
        decoders = {OURS: ours(folders["cdec"], arguments.repeats)}
        if arguments.moses2:
            programs = (arguments.moses2, arguments.create_probing_pt)
            weight = model.model.dense_weights["words"]
            decoders["Moses2"] = moses2(*programs, folders["moses"], weight, arguments.repeats)
        if arguments.cdec:
            decoders["cdec"] = cdec(arguments.cdec, folders["cdec"])

        points: dict[str, list[dict[str, Any]]] = {name: [] for name in decoders}

        def run(name: str, pop_limit: int, k: int) -> dict[str, Any]:
            points[name].append(measure(decoders[name], pop_limit, k, len(sentences)))
            print(name, points[name][-1], flush=True)
            return points[name][-1]

        limits = sorted({*arguments.pop_limits, _REFERENCE_POP_LIMIT})
        for name in decoders:
            for pop_limit in limits if name != "cdec" else [limits[0], _REFERENCE_POP_LIMIT]:
                run(name, pop_limit, 1)
        matched = {}
        if arguments.moses2:
            peer = next(row for row in points["Moses2"] if row["pop_limit"] == _REFERENCE_POP_LIMIT)
            # Our lowest pop limit, in steps of ten, whose score is at least Moses2's.
            ladder = (
                measure(decoders[OURS], limit, 1, len(sentences)) for limit in range(20, 1000, 10)
            )
            equal = next(row for row in ladder if row["score"] >= peer["score"])
            lists = run(OURS, equal["pop_limit"], _K), run("Moses2", _REFERENCE_POP_LIMIT, _K)
            matched = {"one_best": [equal, peer], "k_best": lists}
    name = f"search-{arguments.name}"
    save(
        arguments.results, name, {"sentences": len(sentences), "points": points, "matched": matched}
    )
    plot(points, f"{arguments.name}, by pop limit", arguments.results / f"{name}.png")
    print(matched)


if __name__ == "__main__":
    main()
