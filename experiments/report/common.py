"""Reading a result file, and laying out a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tabulate import tabulate

from adnn_torch.base.files import read_json
from experiments.measuring import RESULTS

DOCS = RESULTS.parents[1] / "docs"


def load(*name: str) -> Any:
    return read_json(RESULTS / f"{'-'.join(name)}.json")


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return tabulate(rows, header, "pipe", disable_numparse=True)
