"""The command line of `adnn-compare`. It imports nothing heavy, so that --help answers at once."""

from __future__ import annotations

import argparse

from adnn_torch.base.files import user_path


def compare_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Compare finished runs, and files of translations. The first is the baseline. "
        "Runs that differ only in their seeds are averaged, and each corpus gets a column.",
        epilog="example: adnn-compare --reference test.en ours.txt theirs.txt --html page.html",
    )
    add = parser.add_argument
    add(
        "systems",
        nargs="+",
        metavar="[NAME=]RUN[:STEP]|FILE",
        help="a run's folder, one of its steps, or a file with a translation per line; those "
        "with one NAME share a row",
    )
    add(
        "--split",
        choices=["tune", "dev", "test"],
        help="by default the last that the runs have; only test is given p",
    )
    add(
        "--metric",
        help="of gains, p and the page: bleu, chrf, chrf++ or file.Class; by default the runs' own",
    )
    add("--metrics", nargs="+", choices=["bleu", "chrf", "chrf++", "ter"], help="the other columns")
    add("--output", type=user_path, metavar="STEM", help="write STEM.txt, STEM.md and STEM.tex")
    add("--html", type=user_path, metavar="PAGE", help="write a page that shows where systems fail")
    add("--sentences", type=int, default=20, metavar="N", help="in each of the page's lists")

    add = parser.add_argument_group("what a run knows, and files alone do not").add_argument
    add(
        "--reference",
        action="append",
        default=[],
        type=user_path,
        metavar="FILE",
        help="repeat it for several references",
    )
    add("--source", type=user_path, metavar="FILE", help="the page shows it")
    add(
        "--training-text",
        type=user_path,
        metavar="FILE",
        help="in the target language, for the page's word frequencies",
    )
    add("--tokenize", metavar="NAME", help="for BLEU: none, 13a, intl, zh or char")
    add("--lowercase", action="store_true", help="ignore case")
    return parser
