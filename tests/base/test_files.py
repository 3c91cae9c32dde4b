"""Writers never share a scratch file, leave none for ever, and can keep interrupted work."""

import subprocess
import sys
from pathlib import Path

import pytest

from adnn_torch.base.files import PartlyWritten, atomic, write_lines, writing


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_each_of_two_writers_publishes_its_own_lines(tmp_path):
    with writing(tmp_path / "out") as slow:
        slow.write(b"the slow one's")
        slow.flush()
        write_lines(tmp_path / "out", ["quick"])
        assert (tmp_path / "out").read_bytes() == b"quick\n"
        slow.write(b" lines")
    assert contents(tmp_path) == {"out": b"the slow one's lines"}


def test_each_of_two_writers_publishes_its_own_folder(tmp_path):
    with atomic(tmp_path / "out") as slow:
        write_lines(slow / "slow", [])
        with atomic(tmp_path / "out") as quick:
            write_lines(quick / "quick", [])
        assert contents(tmp_path / "out") == {"quick": b""}
    assert contents(tmp_path / "out") == {"slow": b""}
    assert len(list(tmp_path.iterdir())) == 1


def test_a_folder_that_cannot_be_replaced_stays(tmp_path, monkeypatch):
    write_lines(tmp_path / "out/old", [])
    with pytest.raises(ZeroDivisionError), atomic(tmp_path / "out") as scratch:
        scratch.mkdir()
        monkeypatch.setattr(Path, "replace", lambda *_: 1 / 0)
    assert contents(tmp_path / "out") == {"old": b""}


WRITER = """
import pathlib, sys
from adnn_torch.base.files import writing
with writing(pathlib.Path(sys.argv[1])) as file:
    print(flush=True)
    file.write(sys.stdin.buffer.read())
"""


def test_a_killed_writers_scratch_is_cleared_and_a_live_ones_is_not(tmp_path):
    def writer(name):
        command = [sys.executable, "-c", WRITER, tmp_path / name]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdout.readline()
        return process

    with writer("live") as live, writer("killed") as killed:
        killed.kill()
        killed.wait()
        assert len(list(tmp_path.iterdir())) == 2
        write_lines(tmp_path / "later", [])
        live.communicate(b"whole")
    assert contents(tmp_path) == {"live": b"whole", "later": b""}


def test_ctrl_c_keeps_what_was_written_only_on_request_and_overwrites_nothing(tmp_path):
    def interrupted(content, **options):
        with pytest.raises(KeyboardInterrupt) as caught, writing(tmp_path / "out", **options) as f:
            f.write(content)
            raise KeyboardInterrupt
        return caught.value

    write_lines(tmp_path / "out", ["old"])
    assert not isinstance(interrupted(b"dropped"), PartlyWritten)
    assert not isinstance(interrupted(b"", keep_partial=True), PartlyWritten)
    kept = [interrupted(content, keep_partial=True).path.name for content in (b"1", b"2")]
    assert contents(tmp_path) == {"out": b"old\n", kept[0]: b"1", kept[1]: b"2"}
