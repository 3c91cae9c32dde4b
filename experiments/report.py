"""Rewrite the tables of docs/results.md from the files in experiments/results.

    python -m experiments.report

A table stands between `<!-- KIND NAME ... -->` and `<!-- end -->`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import mean
from typing import Any

from tabulate import tabulate

from adnn_torch.evaluation.comparison import mean_and_spread
from adnn_torch.storage import read_json, write_lines
from experiments.measuring import RESULTS

PAGE = RESULTS.parents[1] / "docs" / "results.md"

_BLOCK = re.compile(r"(<!-- (?!end)(\w+) (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
_OURS = "adnn-torch"


def _load(kind: str, name: str) -> Any:
    return read_json(RESULTS / f"{kind}-{name}.json")


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return tabulate(rows, header, "pipe", disable_numparse=True)


def _rows(*names: str) -> dict[str, Any]:
    """By system. Tables that share a baseline are one table here."""
    results = (read_json(RESULTS / f"{name}.json") for name in names)
    return {row["system"]: row for result in results for row in result["rows"]}


def _gain(gain: float | None, p_value: float | None) -> str:
    return "" if gain is None else f"{gain:+.2f} ({p_value:.3f})"


def scores(*names: str) -> str:
    rows = [
        {
            "system": system,
            "dev": f"{row['dev']:.2f}",
            "test": mean_and_spread(row["scores"]["bleu"]),
            "length": f"{row['length_ratio']:.3f}",
            "gain (p)": _gain(row["gain"], row["p_value"]),
            "over the best hiero (p)": _gain(row.get("gain_over_best"), row.get("p_over_best")),
            "chrF": f"{mean(row['scores']['chrf']):.2f}",
        }
        for system, row in _rows(*names).items()
    ]
    header = [column for column in rows[0] if any(row[column] for row in rows)]
    return _table(header, [[row[column] for column in header] for row in rows])


def peer_lines(*corpora: str) -> str:
    names = [f"hiero, {tuner}" for tuner in ("PRO", "MERT", "MIRA")]
    rows = [
        [corpus, *(f"{_rows(f'liu2-{corpus}')[name]['bleu_on_peer_lines']:.2f}" for name in names)]
        for corpus in corpora
    ]
    return _table(["corpus", *names], rows)


def stages(*names: str) -> str:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        costs = defaultdict(list)
        for stage, cost in _load("run", name)["stages"].items():
            stage = re.sub(r".*\bfold \d+", "folds", stage)
            costs[re.sub(r"^(translation|rules|vectors) .*", r"\1", stage)].append(cost)
        costs["all"] = [cost for group in costs.values() for cost in group]
        for stage, group in costs.items():
            seconds, peak = sum(c["seconds"] for c in group), max(c["peak_mb"] for c in group)
            cells[stage][name] = f"{seconds:.1f} s, {peak:.0f} MB"
    return _table(
        ["stage", *names], [[stage, *map(row.get, names)] for stage, row in cells.items()]
    )


def search(*names: str) -> str:
    rows = []
    for name in names:
        result = _load("search", name)
        for label, key in ("1-best", "one_best"), ("100-best", "k_best"):
            ours, peer = result["matched"][key]
            sides = (f"{r['ms']:.2f} ms, {r['score']:.3f}" for r in (ours, peer))
            rows.append([name, label, ours["pop_limit"], *sides, f"{peer['ms'] / ours['ms']:.1f}"])
    return _table(
        ["corpus", "output", "our pop limit", "ours", "Moses2 at 100", "times faster"], rows
    )


def extraction(*names: str) -> str:
    rows = []
    for name in names:
        result = _load("extraction", name)
        ours, peer, alone = result["ms"][_OURS], result["ms"]["cdec"], result["ms_one_at_a_time"]
        rows.append(
            [name, f"{ours:.2f} ms", f"{peer:.0f} ms", f"{peer / ours:.0f}", f"{alone:.0f} ms"]
        )
    return _table(["corpus", "ours", "cdec", "times faster", "ours, a sentence at a time"], rows)


def decoding(*names: str) -> str:
    rows = []
    for name in names:
        ms = _load("decoding", name)["ms"]
        base, one = ms["baseline"], ms["one_thread"]
        shares = f"{one / base - 1:+.1%}", f"{ms['features'] / base:.1%}"
        rows.append(
            [name, f"{base:.2f} ms", f"{one:.2f} ms", *shares, f"{one / ms['two_threads']:.2f}"]
        )
    header = [
        "model",
        "hiero",
        "with the features",
        "difference",
        "their scoring alone",
        "gain of two threads",
    ]
    return _table(header, rows)


def streaming(name: str) -> str:
    result = _load("streaming", name)
    rows = [["first line, from start-up", f"{result['first_line_seconds']:.1f} s"]]
    rows.append(["each further typed line (median)", f"{result['typed_line_seconds']:.2f} s"])
    peaks = list(result["peak_mb_by_lines"].items())
    rows += [
        [f"peak memory after {int(n):,} lines", f"{mb} MB"]
        for n, mb in (peaks[0], peaks[len(peaks) // 2 - 1], peaks[-1])
    ]
    return _table(["", name], rows)


_KINDS: dict[str, Callable[..., str]] = {
    f.__name__: f for f in (scores, peer_lines, stages, search, extraction, decoding, streaming)
}


def rewritten(page: str) -> str:
    return _BLOCK.sub(lambda m: f"{m[1]}{_KINDS[m[2]](*m[3].split())}\n{m[4]}", page)


if __name__ == "__main__":
    write_lines(PAGE, rewritten(PAGE.read_text(encoding="utf-8")).splitlines())
