"""The table of the joint model."""

from __future__ import annotations

from experiments.report.common import load, table


def nnjm(*corpora: str) -> str:
    rows = []
    for corpus in corpora:
        result = load("nnjm", corpus)
        for variant in "", ", low pop limit":
            hiero, joint = (result["rows"][name + variant] for name in ("hiero", "nnjm"))
            times = hiero["decoding_ms"], joint["decoding_ms"]
            checks = f"{result['log_normaliser']:.2f}", f"{result['largest_error']:.0e}"
            rows.append(
                [
                    corpus,
                    joint["pop_limit"],
                    *(f"{row['bleu']:.2f}, {row['length_ratio']:.3f}" for row in (hiero, joint)),
                    f"{joint['bleu'] - hiero['bleu']:+.2f}",
                    f"{times[0]:.1f} and {times[1]:.1f} ms, ×{times[1] / times[0]:.1f}",
                    *(("", "") if variant else checks),
                ]
            )
    header = "`hiero`", "`nnjm`", "gain", "decoding", "mean abs(ln Z)", "C++ against torch"
    return table(["corpus", "`pop_limit`", *header], rows)
