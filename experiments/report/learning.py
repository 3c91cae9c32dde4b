"""Tables of learning, prefixes and sharing."""

from __future__ import annotations

from experiments.report.common import load, table


def learning(in_order: str, large: str) -> str:
    found, programs = load("in_order", in_order), load("new_program", "messages")
    rows = [
        [
            f"{in_order} dev, each pair learned after it is translated",
            found["static"],
            found["learning"],
            None,
        ]
    ]
    for name in "git", "postgres-15":
        row = programs[name]
        rows += [
            [
                f"{name}'s messages, after 200 others",
                row["static"],
                row["learned"],
                row["retrained"],
            ],
            [
                f"unrelated messages, after 1,000 of {name}'s",
                row["unrelated_before"],
                row["unrelated_after"],
                None,
            ],
        ]
    cells = [[name, *(f"{x:.1f}" if x else "" for x in scores)] for name, *scores in rows]
    speed = load("speed", large)
    times = [["none", "", f"{speed['static_translate_ms']:.0f} ms"]]
    for name, row in ("200", speed["few"]), (f"{speed['pairs']:,}", speed["many"]):
        times.append([name, f"{row['learn_ms']:.1f} ms", f"{row['translate_ms']:.0f} ms"])
    return "\n\n".join(
        [
            table(["BLEU of `hiero`", "static", "learning", "retrained"], cells),
            table(
                [f"pairs that the {large} model has learned", "learning one", "translating a line"],
                times,
            ),
        ]
    )


def learning_pretrained(name: str) -> str:
    found = load("with_pretrained", name)
    rows = [
        [r["pairs"], *(f"{x:.1f}" for x in (found["t5"], r["hiero"], r["both"]))]
        for r in found["rows"]
    ]
    return table(["pairs learned", "t5-small alone", "`hiero` alone", "together"], rows)


def prefixes(*names: str) -> str:
    rows = [
        [
            name.replace("-", ", "),
            f"{r['accuracy']:.1%}",
            f"{r['line_ms']:.0f} ms",
            f"{r['prefix_ms']:.0f} ms",
        ]
        for name, r in ((name, load("prefixes", name)) for name in names)
    ]
    return table(["model", "next word right", "a line", "with half of it typed"], rows)


def sharing(*names: str) -> str:
    rows = []
    for name in names:
        found = load("sharing", name)
        for kind, label in ("whole", "with"), ("shared", "without"):
            r = found[kind]
            rows.append(
                [name, label, f"{r['bleu']:.1f}", f"{r['mb']:.0f} MB", f"{r['read_back']:.1%}"]
            )
    return table(["`hiero`", "its corpus", "dev BLEU", "size", "read from its n-grams"], rows)
