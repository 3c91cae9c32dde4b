"""The decoding program's output file, when processes share it, are stopped or fail."""

import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from tests.helpers import ROOT, lines_of, write

MODEL = ROOT / "tests/stored/v2/hiero/model"  # it copies unknown words, and needs no torch
COMMAND = [sys.executable, ROOT / "decode.py", f"model={MODEL}", "output=out", "threads=1"]


@contextmanager
def decoder(folder, line):
    """A process that has written the translation of `line`, and waits for more."""
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(COMMAND, cwd=folder, **pipes) as process:
        process.stdin.write(line)
        deadline = time.monotonic() + 120
        while not any(path.read_bytes() == line for path in folder.glob(".*/new")):
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.02)
        yield process


def contents(folder):
    return {path.name: lines_of(path) for path in folder.iterdir()}


def test_two_decoders_each_publish_their_own_lines(tmp_path):
    with decoder(tmp_path, b"x1\n") as first, decoder(tmp_path, b"y1\n") as second:
        first.communicate(b"x2\n")
        assert (first.returncode, lines_of(tmp_path / "out")) == (0, ["x1", "x2"])
        second.communicate(b"y2\n")
        assert (second.returncode, contents(tmp_path)) == (0, {"out": ["y1", "y2"]})


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_decoder_keeps_its_lines_and_the_earlier_file(number, tmp_path):
    write(tmp_path / "out", ["earlier"])
    with decoder(tmp_path, b"x1\n") as process:
        process.send_signal(number)
        assert process.wait() == 128 + number
        assert str(tmp_path / "out.partial").encode() in process.stderr.read()
    assert contents(tmp_path) == {"out": ["earlier"], "out.partial": ["x1"]}


def test_bad_input_keeps_the_lines_before_it(tmp_path):
    write(tmp_path / "out.partial", ["earlier"])
    with decoder(tmp_path, b"x1\n") as process:
        *_, kept, error = process.communicate(b"\xff\n")[1].decode().splitlines()
    assert process.returncode == 1
    assert "out.partial-2" in kept
    assert "standard input:2: byte 0xff" in error
    assert contents(tmp_path) == {"out.partial": ["earlier"], "out.partial-2": ["x1"]}


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_leaves_whole_lines(tmp_path):
    with decoder(tmp_path, b"x1\n") as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (7, 7))
        assert b"File too large" in process.communicate(b"x2\nx3\n")[1]
    assert (tmp_path / "out.partial").read_bytes() == b"x1\nx2\n"
    assert not (tmp_path / "out").exists()
