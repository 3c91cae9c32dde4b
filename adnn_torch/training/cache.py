"""The stages of a run, and the cache of their results, which processes share.

A stage is a frozen dataclass whose fields are its inputs. Its key is the fingerprint of those and
of the code. `build` sees nothing else of the run, so it cannot use an input that is not in its key.
A stage whose code is unidentified is built afresh, in a folder that lasts only as long as the run.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import torch
from filelock import FileLock, Timeout

from adnn_torch.base.checksums import seal, verified
from adnn_torch.base.devices import own_random_numbers
from adnn_torch.base.files import digest, read_json, remove, scratch_folder, write_json
from adnn_torch.base.progress import Monitor, log
from adnn_torch.display.tensorboard import Board
from adnn_torch.training.fingerprint import UNIDENTIFIED, fingerprint, package_fingerprint, state_of
from adnn_torch.training.run_log import Meter, announce_stage


class Fingerprinted:
    """The base of frozen dataclasses that go into keys. Each is fingerprinted once."""

    @cached_property
    def digest(self) -> str:
        """What stands for this object in a key: its fields, and the code that they lead to."""
        return fingerprint([type(self), state_of(self)])


class Stage(Fingerprinted):
    """A piece of work whose result is cached."""

    has_curves: ClassVar[bool] = False  # whether it writes to `Work.monitor`

    def build(self, work: Work) -> None:
        """Write the result into `work.output`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Stored:
    """A stage's result, or a file of the user's. In a key, only its contents' `digest` counts."""

    path: Path
    digest: str


@dataclass(frozen=True)
class Backend:
    """What can change the rounding of a network's computations, and so their result."""

    device: torch.device
    threads: int
    torch_version: str = str(torch.__version__)


@dataclass(frozen=True)
class Work:
    """One attempt at a stage."""

    output: Path
    scratch: Path  # for checkpoints: it survives an interruption, and is found under the same key
    monitor: Monitor
    cache: Cache  # for the stages that this one needs only if it is built


_COST = "cost.json"
_NOT_RESULTS = (_COST, "tensorboard/")  # they differ each time that a stage is built


@dataclass(eq=False)
class Cache:
    """Builds stages, and keeps each result in `root/KIND/KEY`.

    Stages' curves appear on `board`, even if they were cached. `costs` has the time and memory of
    each stage that was asked for, by name.
    """

    root: Path
    board: Board | None = None
    threads: int = 1
    cluster: str | None = None
    costs: dict[str, dict[str, Any]] = field(default_factory=dict)
    meter: Meter = field(default_factory=Meter)

    def result(self, name: str, stage: Stage) -> Stored:
        """The stage's folder, built unless it is there and sound. KIND is `name`'s first word."""
        keys = package_fingerprint(), fingerprint(stage)
        identified = not any(part.startswith(UNIDENTIFIED) for part in keys)
        key, built = digest(*keys)[:20], False
        folder = (self.root if identified else self._unshared) / name.split()[0] / key
        if not (checksums := verified(folder, key)):
            with _locked(folder.with_suffix(".lock"), name):
                if not (checksums := verified(folder, key)):
                    (folder, checksums), built = self._build(name, stage, folder), True
        if built or name not in self.costs:
            cost = read_json(folder / _COST)
            # The stages that this one asked for, such as folds, are not visited if it is cached.
            for part, part_cost in cost.pop("parts").items():
                self.costs.setdefault(part, part_cost | {"cached": True})
            self.costs[name] = cost | {"cached": not built}
        if stage.has_curves:
            self._board.restore(name.replace(" ", "_"), folder)
        results = {path: c for path, c in checksums.items() if not path.startswith(_NOT_RESULTS)}
        return Stored(folder, digest(results))

    @contextmanager
    def uncached(self, name: str) -> Iterator[None]:
        """Measure work that is cheaper to repeat than to store."""
        with self.meter.measure() as cost:
            yield
        self.costs[name] = cost | {"cached": False}

    def _build(self, name: str, stage: Stage, folder: Path) -> tuple[Path, dict[str, str]]:
        """Returns where the result is, and its checksums."""
        if folder.exists():
            log.warning(f"{folder} is damaged or incomplete, and is built again.")
            remove(folder)
        announce_stage(name)
        scratch = folder.with_suffix(".work")
        output, resumed = scratch / "output", scratch.exists()
        remove(output)
        output.mkdir(parents=True)
        earlier = set(self.costs)
        curves = self._recording(name, output, resumed) if stage.has_curves else None
        with (
            self.meter.measure() as cost,
            curves or nullcontext(Monitor()) as monitor,
            own_random_numbers(),  # the caller's are the same, whether the stage is cached or not
        ):
            stage.build(Work(output, scratch, monitor, self))
        parts = {part: spent for part, spent in self.costs.items() if part not in earlier}
        # A resumed stage's times leave out what came before the interruption.
        write_json(output / _COST, cost | {"resumed": resumed, "parts": parts})
        checksums = seal(output, folder.name)
        if package_fingerprint() == UNIDENTIFIED:  # an edit meanwhile may have reached the stage
            folder = self._unshared / folder.parent.name / folder.name
            folder.parent.mkdir(exist_ok=True)
        output.rename(folder)
        remove(scratch)
        return folder, checksums

    @cached_property
    def _unshared(self) -> Path:
        """The folder for stages of unidentified code. It is under `root`, which a cluster sees."""
        if package_fingerprint() == UNIDENTIFIED:
            log.warning("adnn-torch's files have changed since it was imported; restart to cache.")
        else:
            log.info(
                "the stages that use your code are not cached, and cannot be resumed; for that, "
                "keep it in a module of its own, which is imported after adnn_torch."
            )
        cleanup = ExitStack()
        weakref.finalize(self, cleanup.close)
        return cleanup.enter_context(scratch_folder(self.root))

    def _recording(self, name: str, output: Path, resumed: bool) -> AbstractContextManager[Monitor]:
        name = name.replace(" ", "_")
        if not resumed:  # any curves there are those of other code, such as a feature's that failed
            remove(self._board.folder / name)
        return self._board.recording(name, output)

    @property
    def _board(self) -> Board:
        assert self.board, "a stage with curves needs a board"
        return self.board


@contextmanager
def _locked(path: Path, name: str) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info(f"{name}: waiting for another run that is at the same stage")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
