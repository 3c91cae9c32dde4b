"""How long work reports on itself: bars on standard error, and curves for whoever records them."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from tqdm import tqdm

if TYPE_CHECKING:
    from torch import Tensor

log = logging.getLogger("adnn_torch")

Item = TypeVar("Item")

# Bars appear only on a terminal, and only for work that takes a while.
_STYLE = {"disable": None, "leave": False, "delay": 1.0, "dynamic_ncols": True}


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Iterate over `items` with a bar. `total` is their number, if they have no length."""
    return tqdm(items, label, total, **_STYLE)


@contextmanager
def share_done(label: str) -> Iterator[Callable[[float], None]]:
    """A bar for a C++ call, which reports the share of its work that is done."""
    layout = "{l_bar}{bar}| {elapsed}"
    with tqdm(desc=label, total=1.0, bar_format=layout, **_STYLE) as bar:
        yield lambda done: bar.update(done - bar.n)


class Monitor:
    """Receives training curves, and drops them. A run's subclass writes TensorBoard."""

    def scalar(self, tag: str, value: float, step: int) -> None:
        """One point of a curve."""

    def histogram(self, tag: str, values: Tensor, step: int) -> None:
        """The spread of weights or activations."""

    def table(self, tag: str, rows: Sequence[Sequence[str]], step: int) -> None:
        """Text in columns, the first row being their names."""

    def points(self, tag: str, vectors: Tensor, labels: Sequence[str]) -> None:
        """Labelled vectors, for a projector."""
