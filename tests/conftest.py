import io
import logging
import os
import signal
import sys
from pathlib import Path

import pytest
import torch

from adnn_torch.cli import programs
from tests.helpers import SHARED, TINY, Outcome, arguments_of, write_tiny_corpus

torch.set_num_threads(1)
# A shell's background job ignores Ctrl-C, and so would every program that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Ray reads these when it is imported. The first keeps it on the loopback address.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")


def pytest_configure(config):
    # Most tests load a model on the default device, and compare it with tensors on the CPU.
    # So only a run with exactly `-m gpu` sees a GPU.
    if config.option.markexpr != "gpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "reference").is_dir():
        pytest.skip("needs the reference data in ../shared, which is absent")
    return SHARED


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A few hundred synthetic sentence pairs. Tests must not change it."""
    return write_tiny_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """One cache for all the test processes, which also exercises its locks."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture(scope="session")
def tiny(corpus, cache):
    """Settings for `adnn_torch.train` that take a second or two."""
    return TINY | {"data.dir": corpus, "cache_dir": cache}


@pytest.fixture(scope="session")
def adnn_run(tiny, tmp_path_factory):
    from adnn_torch import train

    return train(tiny, system="adnn_e", run_dir=tmp_path_factory.mktemp("adnn"))


@pytest.fixture
def program(monkeypatch, capfdbinary, tmp_path):
    """Runs a command-line program in this process."""

    def run(name, *arguments, stdin=b""):
        (tmp_path / "stdin").write_bytes(stdin)
        root = logging.getLogger()
        with (tmp_path / "stdin").open("rb") as file, monkeypatch.context() as patch:
            patch.setattr(sys, "argv", [name, *map(str, arguments)])
            patch.setattr(sys, "stdin", io.TextIOWrapper(file))
            patch.setattr(root, "handlers", [])
            patch.chdir(tmp_path)
            capfdbinary.readouterr()
            try:
                getattr(programs, name)()
                code = 0
            except SystemExit as stop:
                code = stop.code
        out, err = capfdbinary.readouterr()
        error = code if isinstance(code, str) else None
        return Outcome(1 if error else code, out.decode(), err.decode(), error)

    return run


@pytest.fixture
def train_cli(program, tiny, tmp_path):
    def run(**changes):
        settings = tiny | {"system": "hiero", "run_dir": tmp_path / "run"}
        settings |= {key.replace("__", "."): value for key, value in changes.items()}
        return program("train", *arguments_of(settings))

    return run


@pytest.fixture
def own_corpus(corpus, tmp_path):
    """A copy of the corpus that a test may spoil."""
    folder = tmp_path / "corpus"
    folder.mkdir()
    for path in Path(corpus).iterdir():
        (folder / path.name).write_bytes(path.read_bytes())
    return folder
