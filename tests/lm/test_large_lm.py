"""A large language model is mapped, and shared between folders if nothing should write to it."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from adnn_torch import System, train
from adnn_torch.base import held_file
from adnn_torch.corpus.bitext import Text
from adnn_torch.lm.model import LanguageModel

SENTENCES = [["a", "b"], ["b", "a", "a"]]


@pytest.fixture
def users(tmp_path, monkeypatch):
    """The user's binary file, which counts as large."""
    monkeypatch.setattr(held_file, "LARGE_BYTES", 1)
    return LanguageModel.estimate(Text.of(SENTENCES), 2, tmp_path, keep_arpa=False).path


@pytest.mark.parametrize(("mode", "copies"), [(0o444, 0), (0o644, 1)])
def test_runs_and_models_make_one_copy_at_most(mode, copies, users, tiny, tmp_path):
    users.chmod(mode)
    settings = tiny | {"system": "hiero", "lm.file": users, "cache_dir": tmp_path / "cache"}
    system = System.load(train(settings, run_dir=tmp_path / "run").folder / "model")
    system.save(tmp_path / "saved")
    files = list(tmp_path.rglob("lm.bin"))
    assert len(files) == 4
    assert len({file.stat().st_ino for file in files}) == 1 + copies
    assert users.stat().st_mode & 0o777 == mode

    expected = system.kbest("wa", 1)[0].score
    users.write_bytes(b"built again") if copies else users.unlink()
    for folder in "cache", "run":
        shutil.rmtree(tmp_path / folder)
    assert System.load(tmp_path / "saved").kbest("wa", 1)[0].score == expected


def test_it_is_copied_to_another_file_system(users, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    users.chmod(0o444)
    assert LanguageModel.convert(users, tmp_path / "other").path.read_bytes() == users.read_bytes()


def test_a_file_that_took_its_name_is_not_linked(users, tmp_path):
    users.chmod(0o444)
    lm, content = LanguageModel.open(users), users.read_bytes()
    users.unlink()
    users.write_bytes(b"another")
    lm.save(tmp_path / "saved")
    assert (tmp_path / "saved/lm.bin").read_bytes() == content


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mappings")
def test_the_users_own_file_is_mapped(users, tmp_path):
    lm = LanguageModel.open(shutil.copyfile(users, tmp_path / "mine.klm"))
    assert f" {lm.path}\n" in Path("/proc/self/maps").read_text()
