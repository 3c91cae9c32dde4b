"""How long work reports on itself: bars and lines on standard error, and curves."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, TypeVar

from tqdm import tqdm

if TYPE_CHECKING:
    from torch import Tensor

log = logging.getLogger("adnn_torch")

Item = TypeVar("Item")

_SECONDS_PER_LINE = 60


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Iterate over `items` with a bar. `total` is their number, if they have no length."""
    total = len(items) if isinstance(items, Sized) else total
    with _bar(label, total) as report:
        for done, item in enumerate(items, 1):
            yield item
            report(done)


def share_done(label: str) -> AbstractContextManager[Callable[[float], None]]:
    """Shows the progress of work that reports the share of itself that is done."""
    return _bar(label, 1.0, "{l_bar}{bar}| {elapsed}")


@contextmanager
def _bar(
    label: str, total: float | None, layout: str | None = None
) -> Iterator[Callable[[float], None]]:
    """A bar appears on a terminal after a second. The log gets a line each minute."""
    style = {"disable": None, "leave": False, "delay": 1.0, "dynamic_ncols": True}
    with tqdm(desc=label, total=total, bar_format=layout, **style) as bar:
        logged = time.monotonic()

        def report(done: float) -> None:
            nonlocal logged
            bar.update(done - bar.n)
            if time.monotonic() - logged > _SECONDS_PER_LINE:
                logged = time.monotonic()
                with tqdm.external_write_mode(sys.stderr):
                    log.info(f"  {label}: {done / total:.0%}" if total else f"  {label}: {done:,}")

        yield report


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
