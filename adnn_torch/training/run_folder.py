"""A run's folder: claiming it, and the translations and results that it holds."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from adnn_torch.base.errors import InputError
from adnn_torch.base.files import read_json, write_json, write_lines
from adnn_torch.evaluation.metrics import Scoring
from adnn_torch.store.migrate_runs import migrated_identity, migrated_results
from adnn_torch.text.lines import read_lines
from adnn_torch.training.tokenizers import AUTO

RESULTS = "results.json"

_IDENTITY = "run.json"
_OUTPUTS = ("model", "translations", "tensorboard", RESULTS, "config.yaml", "weights.txt")
_OPEN_GROUPS = ("sha256", "features", "system", "tuners", "optimizer", "autoencoder")  # any keys
_OF_FEATURES = ("sha256.feature_code", "sha256.metric_code", "features.")
_ABSENT = "(not set)"


def flattened(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A nested `config` with dotted keys, each of which begins with `prefix`."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, Mapping)
        flat |= flattened(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def without_finished_run(path: Path) -> Path:
    """The first of `path`, `path-2` and so on that holds no finished run."""
    numbered = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(p for p in itertools.chain([path], numbered) if not (p / RESULTS).exists())


def _difference(key: str, there: object, here: object) -> str:
    if key.startswith("sha256."):  # the hashes would tell a reader nothing
        return f"{key} differs"
    return f"{key} is {there} there and {here} here"


class RunFolder:
    """The folder at `path`, of a run that is new, interrupted or finished."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def claimed(self, identity: dict[str, Any], defaults: Mapping[str, Any]) -> Iterator[None]:
        """Hold the folder for the run that `identity` describes, new or resumed.

        `defaults` has each setting's value, under the same dotted keys, where none is given.
        """
        # A corpus is known by its hashes, wherever it was downloaded from.
        identity = {k: v for k, v in identity.items() if not k.startswith("data.download")}
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"{self.path}: another process is writing this run; choose another run_dir."
            ) from None
        try:
            self._refuse_other_run(identity, defaults)
            write_json(self.path / _IDENTITY, identity)
            yield
        finally:
            lock.release()

    def _refuse_other_run(self, identity: dict[str, Any], defaults: Mapping[str, Any]) -> None:
        if not (self.path / _IDENTITY).exists():
            if taken := [name for name in _OUTPUTS if (self.path / name).exists()]:
                raise InputError(
                    f"{self.path / taken[0]} would be overwritten; choose another run_dir."
                )
            return
        # A setting that was added after the run was made had its default there.
        added = (key for key in identity.keys() & defaults if not key.startswith(_OPEN_GROUPS))
        there = {key: defaults[key] for key in sorted(added)} | self.identity
        keys = [key for key in there | identity if key in there or key.startswith(_OPEN_GROUPS)]
        # What is chosen from the text shows in the text's hashes.
        keys = [key for key in keys if not (key.startswith("text.") and identity.get(key) == AUTO)]
        if not (self.path / RESULTS).exists():  # it may have failed in a feature, now mended
            keys = [key for key in keys if not key.startswith(_OF_FEATURES)]
        keys.sort(key=lambda key: not key.endswith("name"))
        differences = [
            _difference(key, there.get(key, _ABSENT), identity.get(key, _ABSENT))
            for key in keys
            if there.get(key, _ABSENT) != identity.get(key, _ABSENT)
        ]
        if differences:
            more = f", and {len(differences) - 8} more differ" if len(differences) > 8 else ""
            raise InputError(
                f"{self.path} holds a different run: {', '.join(differences[:8])}{more}; choose "
                "another run_dir, or remove that one."
            )

    @property
    def identity(self) -> dict[str, Any]:
        """The run's settings and the hashes of its inputs, under dotted keys."""
        return migrated_identity(read_json(self.path / _IDENTITY))

    @property
    def results(self) -> dict[str, Any]:
        """What a finished run has recorded in results.json."""
        if not (self.path / RESULTS).is_file():
            raise InputError(
                f"{self.path}: it has no {RESULTS}; give the run_dir of a finished run."
            )
        return migrated_results(read_json(self.path / RESULTS))

    @property
    def scoring(self) -> Scoring:
        """How the run's own scores were computed."""
        return Scoring(**self.results["scoring"])

    def write_translations(self, split: str, step: str, lines: Sequence[str]) -> None:
        """Store the `lines` that `step` gave for `split`. The step "source" is the input."""
        write_lines(self.path / "translations" / f"{split}.{step}.txt", lines)

    def translations(self, split: str, step: str) -> list[str]:
        """The lines that `write_translations` stored for this `split` and `step`."""
        return list(read_lines(self.path / "translations" / f"{split}.{step}.txt", verbatim=True))

    def write_references(self, split: str, references: Sequence[Sequence[str]]) -> None:
        """Store the `references` of `split`: a list of lines per reference translation."""
        for number, lines in enumerate(references):
            self.write_translations(split, f"reference.{number}", lines)

    def references(self, split: str) -> list[list[str]]:
        """A list of lines per reference translation of `split`."""
        count = len(list((self.path / "translations").glob(f"{split}.reference.*.txt")))
        if not count:
            hint = " A dev file is tuned on, unless a run has a tune file or data.tune.lines=N."
            raise InputError(
                f"{self.path}: this run has no translations of a {split} split; choose the split "
                f"{' or '.join(self.results['splits'])}, with --split or split=."
                f"{hint * (split == 'dev')}"
            )
        return [self.translations(split, f"reference.{number}") for number in range(count)]


def tuning_splits(report: dict[str, Any], has_dev: bool) -> tuple[str, str]:
    """In words, the sentences that a step was fitted to, and those that judged its iterations."""
    if has_dev:
        return "tune", "dev"
    if any("dev" in iteration for iteration in report.get("iterations", [])):
        return "three quarters of tune", "the held-out quarter of tune"
    return "tune", "tune"
