"""Tables of time and memory."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from experiments.report.common import load, table

_DECODERS = "Moses2", "adnn-torch"


def scale(name: str) -> str:
    def cell(stages: Iterable[dict[str, float]]) -> str:
        seconds, peaks = zip(*((s["cpu_seconds"], s["peak_mb"]) for s in stages), strict=True)
        return f"{sum(seconds) / 60:.1f} min, {max(peaks) / 1000:.1f} GB"

    runs = load("scale", name)["runs"]
    sizes = sorted(runs["best"], key=int)
    rows = [
        [f"`{system}`", *(cell(runs[system][size]["stages"].values()) for size in sizes)]
        for system in ("hiero", "best")
    ]
    return table(["", *(f"{int(size):,} pairs" for size in sizes)], rows)


def alignment(*corpora: str) -> str:
    rows = [
        [corpus, aligner, f"{result['cpu_seconds']:.1f} s", f"{result['bleu']:.2f}"]
        for corpus in corpora
        for aligner, result in load("alignment", corpus)["aligners"].items()
    ]
    return table(["corpus", "aligner", "CPU time", "BLEU"], rows)


def search(name: str) -> str:
    matched, rows = load("search", name)["matched"], []
    for label, key in ("1-best", "one_best"), ("100-best", "k_best"):
        for decoder in _DECODERS:
            point = matched[key][decoder]
            figures = point["pop_limit"], f"{point['score']:.3f}", f"{point['ms']:.2f} ms"
            rows.append([label, decoder, *figures])
    return table(["output", "decoder", "pop limit", "mean model score", "a sentence"], rows)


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
    result = load("streaming", name)
    peak = max(result["peak_mb_by_lines"].values())
    first, typed = (result[line]["wall"] for line in ("first_line", "typed_line"))
    return (
        f"With {name}'s `hiero`, `adnn-decode` answers its first line after {first:.1f} s and each "
        f"typed line in {1000 * typed:.0f} ms. A long input needs {peak} MB."
    )


def beam_peers(*names: str) -> str:
    """Each row is a peer's time for a sentence, beside ours on as many threads."""
    rows = []
    for name in names:
        found = load("beam", name)["rows"]
        ours = {row["threads"]: row for row in found if row["decoder"].startswith("ours")}
        for peer in (row for row in found if row not in ours.values()):
            own = ours[peer["threads"]]
            times = f"{peer['ms']:.1f} ms", f"{own['ms']:.1f} ms"
            scores = f"{peer['bleu']:.1f}", f"{own['bleu']:.1f}"
            rows.append([peer["decoder"], peer["threads"], *times, *scores])
    return table(["peer", "threads", "its time", "ours", "its dev BLEU", "ours"], rows)


def beam_sizes(name: str) -> str:
    found = load("beam", name)["rows"]
    rows = [[row["size"], f"{row['ms']:.0f} ms", f"{row['bleu']:.1f}"] for row in found]
    return table(["`beam_size`", "a sentence", "dev BLEU"], rows)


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
