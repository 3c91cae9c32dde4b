"""Tables about the sparse features and the autoencoder."""

from __future__ import annotations

from typing import Any

from experiments.report.common import load, table


def weights(corpus: str) -> str:
    rows = [
        [family, f"{found['count']:,}", *(f"`{n}` {w:+.3f}" for w, n in _extremes(found))]
        for family, found in load("codes", corpus)["weights"].items()
    ]
    return table(["family", "weights", "highest", "lowest"], rows)


def _extremes(family: dict[str, Any]) -> list[tuple[float, str]]:
    return [family["highest"], family["lowest"]]


def reconstruction(corpus: str) -> str:
    errors = load("codes", corpus)["errors"]
    return table(list(errors), [[f"{error:.2f}" for error in errors.values()]])


def ranking(corpus: str) -> str:
    found = load("ranking", corpus)["rows"]

    def difference(row: dict[str, float]) -> str:
        return f"{row['loss'] - found['sparse']['loss']:+.4f} ± {row['standard_error']:.4f}"

    rows = [
        [name, f"{row['loss']:.4f}", "" if name == "sparse" else difference(row)]
        for name, row in found.items()
    ]
    return table(["system", "ranking loss", "less that of sparse"], rows)


def deferring(corpus: str) -> str:
    def cell(decoding: dict[str, float]) -> str:
        return f"{decoding['bleu']:.2f} in {decoding['decoding_ms']:.1f} ms"

    rows = [
        [
            name,
            cell(row["in_search"]),
            cell(row["deferred"]),
            f"{row['changed']} of {row['lines']:,}",
        ]
        for name, row in load("deferring", corpus)["rows"].items()
    ]
    return table([corpus, "in the search", "deferred", "translations changed"], rows)


def neighbours(corpus: str) -> str:
    found = load("codes", corpus)["neighbours"]
    rows = [[f"`{rule}`" for rule in example] for example in found["examples"]]
    return table(["rule", "nearest", "next"], rows) + (
        f"\n\nAmong {found['rules']:,} rules, the nearest shares a word with its rule "
        f"{found['nearest_shares_a_word']:.0%} of the time, and a random one "
        f"{found['random_shares_a_word']:.0%}."
    )


def training_speed(*devices: str) -> str:
    rows = []
    for device in devices:
        result = load("autoencoder", device)
        for size in result["sizes"]:
            start = [result["device"], f"{size['features']:,}"]
            errors = f"{size['held_out_error']:.2f} ({size['error_of_mean']:.2f})"
            rows.append([*start, "ours", *_cost(size), errors])
            if "plain" in size:
                rows.append([*start, "plain", *_cost(size["plain"]), ""])
        rows.append(
            [result["device"], "", "no network", f"{result['supply_per_second']:,.0f}", "", ""]
        )
    return table(["device", "D", "", "rules a second", "peak memory", "error (the mean's)"], rows)


def _cost(row: dict[str, float]) -> list[str]:
    return [f"{row['rules_per_second']:,.0f}", f"{row['peak_gb']:.1f} GB"]


def rule_stream(corpus: str) -> str:
    peaks = load("rule_stream", corpus)["peak_mb"]
    millions = sorted({1, min(3, len(peaks)), min(10, len(peaks)), len(peaks)})
    header = ["rules streamed", *(f"{count} million" for count in millions)]
    return table(
        header, [["peak during that million", *(f"{peaks[n - 1]:,} MB" for n in millions)]]
    )


def concentration(corpus: str) -> str:
    found = load("codes", corpus)["concentration"]
    return (
        f"The {found['features']} commonest features explain, by linear regression, "
        f"{found['explained']:.0%} of the variance of `n6`'s codes on other rules."
    )
