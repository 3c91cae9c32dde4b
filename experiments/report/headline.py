"""The main systems side by side, with the Transformer that eole trained."""

from __future__ import annotations

from itertools import pairwise
from statistics import mean
from typing import Any

from adnn_torch.base.files import read_json
from adnn_torch.evaluation.comparison import mean_and_spread
from experiments.headline import SYSTEMS
from experiments.measuring import RESULTS
from experiments.report.common import load, table

Runs = list[dict[str, Any]]

_COLUMNS = "runs", "dev", "test", "chrF", "length", "training", "a sentence"


def anchors_on(corpus: str) -> Runs:
    """eole's trainings, from the shortest."""
    anchors = map(read_json, RESULTS.glob(f"anchor-{corpus}-*.json"))
    return sorted(anchors, key=lambda anchor: anchor["minutes"])


def timed_alike(runs: Runs) -> Runs:
    """The runs on the first one's machine. Scores can be averaged over machines, but times not."""
    return [run for run in runs if run["machine"] == runs[0]["machine"]]


def training_minutes(runs: Runs) -> float:
    return mean(run["training_seconds"] for run in timed_alike(runs)) / 60


def had_bfloat16(runs: Runs) -> bool:
    """Whether the times are from such a processor, on which networks train faster."""
    return "bfloat16" in runs[0]["machine"]


def _mark(runs: Runs) -> str:
    return " †" if had_bfloat16(runs) else ""


def _cells(runs: Runs) -> list[str]:
    def of_test(key: str) -> list[float]:
        return [run["test"][key] for run in runs]

    timed, mark = timed_alike(runs), _mark(runs)
    over = "over " if any(run.get("interrupted") for run in timed) else ""
    return [
        str(len(runs)),
        mean_and_spread([run["dev"]["bleu"] for run in runs]),
        mean_and_spread(of_test("bleu")),
        f"{mean(of_test('chrf')):.2f}",
        f"{mean(of_test('length_ratio')):.3f}",
        f"{over}{training_minutes(runs):.0f} min{mark}",
        f"{mean(run['decoding_ms'] for run in timed):.1f} ms{mark}",
    ]


def headline(corpus: str) -> str:
    recorded = load("headline", corpus)["runs"]
    systems = [(f"`{name}`", recorded.get(name, [])) for name in SYSTEMS]
    systems += [("eole", [anchor]) for anchor in anchors_on(corpus)]
    blank = [""] * len(_COLUMNS)
    rows = [[name, *(_cells(runs) if runs else blank)] for name, runs in systems]
    return table([corpus, *_COLUMNS], rows)


def with_less_tuning(corpus: str, sentences: str) -> str:
    """The systems that were also run with most of the tune split as training pairs."""
    recorded = load("headline", corpus, "tuning", sentences)["runs"]
    rows = [[f"`{name}`", *_cells(recorded[name])] for name in SYSTEMS if name in recorded]
    return table([corpus, *_COLUMNS], rows)


def corpus_sizes(corpus: str, *sizes: str) -> str:
    """Test BLEU and training time on parts of a corpus. `headline` has those on the whole."""
    results = [load("headline", corpus, size)["runs"] for size in sizes]
    systems = [name for name in SYSTEMS if any(name in runs for runs in results)]

    def cell(runs: Runs) -> str:
        bleu = mean_and_spread([run["test"]["bleu"] for run in runs])
        return f"{bleu} in {training_minutes(runs):.1f} min{_mark(runs)}"

    rows = [
        [f"{int(size):,}", *(cell(runs[name]) if name in runs else "" for name in systems)]
        for size, runs in zip(sizes, results, strict=True)
    ]
    return table(["pairs", *(f"`{name}`" for name in systems)], rows)


def step_gains(system: str, *corpora: str) -> str:
    """Dev BLEU after a system's first step, and what each later one adds, as means over runs."""
    rows = []
    for corpus in corpora:
        runs = [run["steps_on_dev"] for run in load("headline", corpus)["runs"][system]]
        bleus = {step: mean(run[step] for run in runs) for step in runs[0]}
        gains = (f"{after - before:+.2f}" for before, after in pairwise(bleus.values()))
        rows.append([corpus, len(runs), f"{next(iter(bleus.values())):.2f}", *gains])
    return table(["corpus", "runs", *(f"`{step}`" for step in bleus)], rows)


def beam_sizes(corpus: str) -> str:
    """The hybrid's time, also as a multiple of eole's on the same machine."""
    result = load("beam", corpus)
    anchor = next(found for found in anchors_on(corpus) if found["machine"] == result["machine"])
    before, rows = result["rules_ms"] + result["first_pass_ms"], []
    for row in result["rows"]:
        whole = before + row["beam_ms"]
        quality = f"{row['bleu']:.2f}", f"{row['length_ratio']:.3f}"
        times = (f"{ms:.1f} ms" for ms in (before, row["beam_ms"], whole))
        rows.append([row["size"], *quality, *times, f"{whole / anchor['decoding_ms']:.1f}"])
    header = ["`beam.size`", "dev BLEU", "length", "first pass", "beam", "in all"]
    return table([*header, f"times eole's at {anchor['beam']}"], rows)
