"""TensorBoard: a sub-run per stage, with the same tags for every system."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from adnn_torch.base.files import atomic, remove
from adnn_torch.base.progress import Monitor

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


class _Recorder(Monitor):
    def __init__(self, writer: SummaryWriter) -> None:
        self.writer = writer

    def scalar(self, tag: str, value: float, step: int) -> None:
        self.writer.add_scalar(tag, value, step)

    def histogram(self, tag: str, values: Tensor, step: int) -> None:
        if values.numel():
            self.writer.add_histogram(tag, values.detach().flatten()[:1_000_000].cpu(), step)

    def table(self, tag: str, rows: Sequence[Sequence[str]], step: int) -> None:
        # TensorBoard renders Markdown and HTML; as character references, words stay words.
        cells = [
            [_PUNCTUATION.sub(lambda m: f"&#{ord(m[0])};", cell) for cell in row] for row in rows
        ]
        cells.insert(1, ["---"] * len(cells[0]))
        self.writer.add_text(tag, "\n".join(f"| {' | '.join(row)} |" for row in cells), step)

    def points(self, tag: str, vectors: Tensor, labels: Sequence[str]) -> None:
        self.writer.add_embedding(vectors.detach().cpu(), list(labels), tag=tag)


class Board:
    """A run's TensorBoard `folder`, which has a sub-run for each stage `name`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def recording(self, name: str, keep_in: Path) -> Iterator[Monitor]:
        """Write live, and leave a copy with the stage for runs that will find it cached."""
        for path in (self.folder / name).glob("*"):
            if "tfevents" not in path.name:  # an interrupted attempt's curves stay; its points go
                remove(path)
        with closing(SummaryWriter(str(self.folder / name), flush_secs=5)) as writer:
            yield _Recorder(writer)
        shutil.copytree(self.folder / name, keep_in / "tensorboard")

    def restore(self, name: str, kept_in: Path) -> None:
        """Show the curves that `recording` left in the folder `kept_in`."""
        with atomic(self.folder / name) as scratch:
            shutil.copytree(kept_in / "tensorboard", scratch)

    def summarise(self, settings: Mapping[str, object], scores: dict[str, float]) -> None:
        """This run's row of the hparams table."""
        plain = {k: v if isinstance(v, int | float | str) else str(v) for k, v in settings.items()}
        with (
            atomic(self.folder / "summary") as scratch,
            closing(SummaryWriter(str(scratch))) as writer,
        ):
            writer.add_hparams(plain, scores, run_name=".")
