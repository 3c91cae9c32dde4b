"""Rewrite the tables of the README and docs/ from the files in experiments/results.

    python -m experiments.report

A table stands between `<!-- KIND NAME ... -->` and `<!-- end -->`. Its kind is a function's name.
"""

from __future__ import annotations

import argparse
import re

from adnn_torch.base.files import write_lines
from experiments.report import api, autoencoder, headline, learning, quality, speed
from experiments.report.common import DOCS

_BLOCK = re.compile(r"(<!-- (?!end)(\w+) (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
_KINDS = (
    vars(api) | vars(autoencoder) | vars(headline) | vars(learning) | vars(quality) | vars(speed)
)


def rewritten(page: str) -> str:
    return _BLOCK.sub(lambda m: f"{m[1]}{_KINDS[m[2]](*m[3].split())}\n{m[4]}", page)


def main() -> None:
    argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    ).parse_args()
    for path in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        write_lines(path, rewritten(path.read_text(encoding="utf-8")).splitlines())


if __name__ == "__main__":
    main()
