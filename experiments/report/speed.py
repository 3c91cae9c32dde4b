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
    row = f"{result['first_line']['wall']:.1f} s", f"{1000 * result['typed_line']['wall']:.0f} ms"
    header = f"`adnn-decode` with {name}'s `hiero`: the first line", "a typed line", "peak memory"
    return table(header, [[*row, f"{peak} MB"]])


def beam(*corpora: str) -> str:
    """Each row is a time of ours beside a peer's, which may be the last release."""
    rows = []

    def add(work: str, peer: str, theirs: float, ours: float, unit: str, quality: str = "") -> None:
        rows.append([work, peer, f"{theirs:.1f} {unit}", f"{ours:.1f} {unit}", quality])

    for corpus in corpora:
        olds, news = (load("beam", name)["runs"] for name in (f"{corpus}-0.2.0", corpus))
        for old, new in zip(olds, news, strict=True):
            (a,), (b,) = old["rows"], new["rows"]
            work = f"`hybrid` on {corpus}, {_threads(new)}"
            add(work, "0.2.0", a["ms"], b["ms"], "ms", f"{a['bleu']:.1f}, {b['bleu']:.1f}")
            if "long_line_seconds" in old and "long_line_seconds" in new:
                times = old["long_line_seconds"], new["long_line_seconds"]
                add("the same, a line of 1,000 words", "0.2.0", *times, "s")
    for name, work in ("ctranslate2", "the Transformer alone"), ("generate", "t5-small"):
        found = load("beam", name)["rows"]
        ours = {row["threads"]: row for row in found if row["decoder"].startswith("ours")}
        for row in (row for row in found if row not in ours.values()):
            own = ours[row["threads"]]
            quality = f"{row['bleu']:.1f}, {own['bleu']:.1f}"
            add(f"{work}, {_threads(row)}", row["decoder"], row["ms"], own["ms"], "ms", quality)
    old, new = (load("networks", corpora[0])[side] for side in ("other", "ours"))
    for stage, work, quality in (
        ("context", "training the three context networks", _of_step("context", old, new)),
        (
            "transformer",
            "training the Transformer",
            f"{old['dev_loss']:.2f}, {new['dev_loss']:.2f} nats a word",
        ),
        ("beam", "tuning the beam, at each one's default size", _of_step("hybrid", old, new)),
    ):
        add(work, "0.2.0", old["seconds"][stage], new["seconds"][stage], "s", quality)
    return table(["", "peer", "its time", "ours", "dev BLEU of each"], rows)


def beam_sizes(name: str) -> str:
    (run,) = load("beam", name)["runs"]
    cells = [[row["size"], f"{row['ms']:.0f} ms", f"{row['bleu']:.1f}"] for row in run["rows"]]
    return table(["`beam_size`", "a sentence", "BLEU"], cells)


def _threads(row: dict[str, Any]) -> str:
    return "one thread" if row["threads"] == 1 else f"{row['threads']} threads"


def _of_step(step: str, *runs: dict[str, Any]) -> str:
    return ", ".join(f"{run['dev_bleu'][step]:.1f}" for run in runs)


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
