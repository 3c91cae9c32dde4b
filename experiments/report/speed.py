"""Tables of time and memory."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from experiments.report.common import load, table

_DECODERS = "Moses2", "adnn-torch"


def _stage_cells(stages: dict[str, Any]) -> dict[str, str]:
    """The CPU time and peak memory of each kind of stage, and of all."""
    costs = defaultdict(list)
    for stage, cost in stages.items():
        stage = re.sub(r".*\bfold \d+", "folds", stage)
        costs[re.sub(r"^(translation|rules|vectors) .*", r"\1", stage)].append(cost)
    costs["all"] = list(stages.values())
    return {
        stage: f"{sum(c['cpu_seconds'] for c in group):.1f} s, "
        f"{max(c['peak_mb'] for c in group):.0f} MB"
        for stage, group in costs.items()
    }


def scale(name: str) -> str:
    """The stages of `best`, which begins with those of `hiero`."""
    runs = load("scale", name)["runs"]
    sizes = sorted(runs["best"], key=int)
    rows: dict[str, list[str]] = defaultdict(list)
    for size in sizes:
        hiero, best = (runs[system][size] for system in ("hiero", "best"))
        rows["target words"].append(f"{best['ngrams'][0]:,}")
        rows["target n-grams"].append(f"{sum(best['ngrams']):,}")
        own, whole = (_stage_cells(run["stages"]) for run in (hiero, best))
        own["**all of `hiero`**"], whole["**all of `best`**"] = own.pop("all"), whole.pop("all")
        for stage, cell in (own | {s: c for s, c in whole.items() if s not in own}).items():
            rows[stage].append(cell)
    header = ["", *(f"{int(size):,} pairs" for size in sizes)]
    return table(header, [[label, *cells] for label, cells in rows.items()])


def alignment(*corpora: str) -> str:
    rows = [
        [corpus, aligner, f"{result['cpu_seconds']:.1f} s", f"{result['bleu']:.2f}"]
        for corpus in corpora
        for aligner, result in load("alignment", corpus)["aligners"].items()
    ]
    return table(["corpus", "aligner", "CPU time", "BLEU"], rows)


def search(*names: str) -> str:
    def cell(point: dict[str, float], peer: dict[str, float]) -> str:
        gain = "" if point is peer else f"; **{peer['ms'] / point['ms']:.1f} times**"
        return f"{point['ms']:.2f} ms, {point['score']:.3f} at {point['pop_limit']}{gain}"

    rows = []
    for name in names:
        result = load("search", name)
        for label, key in ("1-best", "one_best"), ("100-best", "k_best"):
            points = result["matched"][key]
            sides = (points[side] for side in _DECODERS)
            cells = (cell(point, points["Moses2"]) for point in sides)
            rows.append([name, result["sentences"], result["max_span"], label, *cells])
    return table(["model", "lines", "span", "output", "Moses2", "ours"], rows)


def grammar_loading(*dialects: str) -> str:
    rows = []
    for dialect in dialects:
        result = load("grammar", dialect)
        sizes = f"{result['rules']:,}", f"{result['words']:,}", f"{result['text_mb']:.0f} MB"
        rows.append([dialect, *sizes, f"{result['seconds']:.0f} s", f"{result['peak_mb']:.0f} MB"])
    return table(["dialect", "rules", "words", "as text", "CPU time", "peak memory"], rows)


def large_lm(name: str) -> str:
    rows = [
        [step, f"{cost['seconds']:.1f} s"]
        + [f"{cost[key]:.0f} MB" for key in ("private_mb", "written_mb")]
        for step, cost in load(name)["steps"].items()
    ]
    return table(["", "CPU time", "private memory", "new on disk"], rows)


def extraction(*corpora: str) -> str:
    rows = []
    for corpus in corpora:
        systems = load("extraction", corpus)["systems"]
        for label, key in ("in a batch", "batch_ms"), ("alone", "alone_ms"):
            ms = [systems[index][key] for index in ("with_stored", "without_stored")]
            cells = (f"{value:.2f} ms" if value < 10 else f"{value:.0f} ms" for value in ms)
            rows.append([corpus, label, *cells])
    return table(["corpus", "a sentence", "with stored rules", "without"], rows)


def storing(*corpora: str) -> str:
    rows = []
    for corpus in corpora:
        result = load("extraction", corpus)
        sizes = (f"{result[key]:.0f} MB" for key in ("stored_mb", "index_mb"))
        rows.append([corpus, f"{result['saving_seconds']:.1f} s", *sizes])
    return table(["corpus", "CPU time", "stored rules", "the rest of the index"], rows)


def decoding(*names: str) -> str:
    rows = []
    for name in names:
        ms = load("decoding", name)["ms"]
        base, one = ms["baseline"], ms["one_thread"]
        shares = f"{one / base - 1:+.1%}", f"{ms['features'] / base:.1%}"
        rows.append(
            [name, f"{base:.2f} ms", f"{one:.2f} ms", *shares, f"{one / ms['two_threads']:.2f}"]
        )
    header = [
        "model",
        "without",
        "with the features",
        "difference",
        "their scoring alone",
        "gain of two threads",
    ]
    return table(header, rows)


def streaming(name: str) -> str:
    result, clocks = load("streaming", name), ("wall", "cpu")
    rows = [
        ["the first line", *(f"{result['first_line'][clock]:.2f} s" for clock in clocks)],
        ["a typed line", *(f"{1000 * result['typed_line'][clock]:.0f} ms" for clock in clocks)],
    ]
    return table(["", "wall time", "CPU time"], rows)


def streaming_memory(name: str) -> str:
    peaks = list(load("streaming", name)["peak_mb_by_lines"].items())
    shown = peaks[0], peaks[len(peaks) // 2 - 1], peaks[-1]
    return table(
        ["lines piped in", "peak memory"], [[f"{int(n):,}", f"{mb} MB"] for n, mb in shown]
    )


def reading(name: str) -> str:
    formats = load(name)["formats"]
    header = ["format", *(f"{size['pairs']:,} pairs" for size in formats["plain"])]
    rows = [
        [layout, *(f"{size['seconds']:.1f} s, {size['megabytes']:.0f} MB" for size in sizes)]
        for layout, sizes in formats.items()
    ]
    return table(header, rows)


def devices(name: str) -> str:
    result = load(name)

    def cells(found: dict[str, Any]) -> dict[str, str]:
        coder, best = found["autoencoder"], found["best"]
        networks = (best[f"feature {part}"] for part in ("lexicon", "selection", "nnjm"))
        return {
            f"`n6` with {coder['features']:,} inputs, in batches of 1,000": (
                f"{coder['rules_per_second']:,.0f} rules a second, in {coder['peak_gb']:.1f} GB"
            ),
            "the three context networks of `best`": _clock_time(networks),
            "all of `best`": _clock_time(best.values()),
            "all of `adnn_e`": _clock_time(found["adnn_e"].values()),
        }

    on_gpu, on_cpu = cells(result["cuda"]), cells(result["cpu"])
    rows = [[work, cell, on_cpu[work]] for work, cell in on_gpu.items()]
    return table(["training", result["gpu"], "CPU"], rows)


def _clock_time(stages: Iterable[dict[str, float]]) -> str:
    return f"{sum(stage['seconds'] for stage in stages):.1f} s"
