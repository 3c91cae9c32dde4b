"""The cache serves a result only if it is sound, and was made by this code from these inputs."""

import dataclasses
import importlib
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from adnn_torch import InputError, Pro, _core, train
from adnn_torch.base import version
from adnn_torch.base.checkpoints import load_progress, save_progress
from adnn_torch.grammar.extraction import ExtractionSettings
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.training import cluster, fingerprint
from adnn_torch.training.cache import Cache, Stage, Stored
from adnn_torch.training.fingerprint import UNIDENTIFIED
from adnn_torch.training.stages.corpus import Corpus, Index
from adnn_torch.training.stages.language_model import ConvertedLm, EstimatedLm
from tests.helpers import ROOT, alignment_of, arguments_of, bitext_of
from tests.training.test_runs import outputs


@dataclasses.dataclass(frozen=True)
class Note(Stage):
    content: object = "a note"

    def build(self, work):
        (work.output / "inner").mkdir()
        (work.output / "inner/note").write_text(str(self.content))
        (work.output / "other").write_text("more")


def was_built(root, stage):
    cache = Cache(root)
    cache.result("note", stage)
    return not cache.costs["note"]["cached"]


DAMAGES = {
    "changed": lambda folder: (folder / "inner/note").write_text("another note"),
    "truncated": lambda folder: (folder / "inner/note").write_text(""),
    "file deleted": lambda folder: (folder / "other").unlink(),
    "folder deleted": lambda folder: shutil.rmtree(folder / "inner"),
    "file added": lambda folder: (folder / "inner/extra").write_text("x"),
    "checksums deleted": lambda folder: (folder / "checksums.json").unlink(),
    "checksums garbled": lambda folder: (folder / "checksums.json").write_text("[1"),
    "cost garbled": lambda folder: (folder / "cost.json").write_text("{"),
    "another entry's files": lambda folder: shutil.copytree(
        Cache(folder.parents[1]).result("note", Note("b")).path, folder, dirs_exist_ok=True
    ),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_entry_is_built_again(damage, tmp_path, caplog):
    first = Cache(tmp_path).result("note", Note())
    DAMAGES[damage](first.path)
    assert was_built(tmp_path, Note())
    assert "damaged or incomplete" in caplog.text
    assert (first.path / "inner/note").read_text() == "a note"
    assert Cache(tmp_path).result("note", Note()) == first


def test_a_file_browsers_litter_is_no_damage(tmp_path):
    folder = Cache(tmp_path).result("note", Note()).path
    (folder / "inner/.DS_Store").write_text("a file browser was here")
    assert not was_built(tmp_path, Note())


def test_a_run_on_a_damaged_cache_gives_the_same_model(tiny, tmp_path):
    settings = tiny | {"system": "hiero", "cache_dir": tmp_path / "cache"}
    expected = outputs(train(settings, run_dir=tmp_path / "first").folder)
    [words] = (tmp_path / "cache/index").glob("*/index/target.txt")
    words.write_text(words.read_text().upper())
    [links] = (tmp_path / "cache/alignment").glob("*/values.npy")
    links.write_bytes(links.read_bytes()[:200])
    run = train(settings, run_dir=tmp_path / "second")
    assert outputs(run.folder) == expected
    built = {name for name, cost in run.results["stages"].items() if not cost["cached"]}
    assert built == {"reading", "alignment", "index", "saving"}


@pytest.mark.parametrize("damage", [lambda data: data[:40], lambda data: data[:-1] + b"x"])
def test_a_damaged_checkpoint_is_not_resumed(damage, tmp_path):
    path = tmp_path / "checkpoint"
    save_progress(path, {"a": torch.ones(2, 3).T, "b": torch.tensor(2), "c": torch.ones(0)}, [1.5])
    assert load_progress(path)[1] == [1.5]
    path.write_bytes(damage(path.read_bytes()))
    assert load_progress(path) is None


def test_every_field_is_in_the_key(tmp_path):
    def contents():
        yield from (1, 1.0, "1", None, [1], [[1]], {"a": 1, "b": 2}, {"b": 2, "a": 1}, {1, 2})
        yield from (np.zeros(2000), np.eye(1, 2000, 999)[0], torch.zeros(2000), torch.zeros(1999))
        yield from (Pro(), Pro(iterations=77), Note(1), Note(2), Stored(tmp_path, "contents"))

    assert all(was_built(tmp_path, Note(content)) for content in contents())
    assert not any(was_built(tmp_path, Note(content)) for content in contents())
    assert not was_built(tmp_path, Note(Stored(tmp_path / "moved", "contents")))


def test_a_language_model_that_changes_after_it_was_hashed_is_refused(tmp_path):
    cache = Cache(tmp_path)
    folder = cache.result("lm", EstimatedLm(bitext_of([(["a"], ["b", "c"])]).target, 2)).path
    with pytest.raises(InputError, match="changed while"):
        cache.result("lm", ConvertedLm(Stored(folder / "lm.bin", "an earlier digest")))


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Makes this process like a new one, whose package is a folder with one file, `stage.py`."""
    (tmp_path / "package").mkdir()
    (tmp_path / "package/stage.py").write_text("x = 1")
    monkeypatch.setattr(version, "_PACKAGE", tmp_path / "package")
    monkeypatch.syspath_prepend(tmp_path)

    def start():
        time.sleep(0.02)  # files are stamped by a coarser clock
        monkeypatch.setattr(version, "_IMPORTED_AT_NS", time.time_ns())
        time.sleep(0.02)
        forget()

    def forget():
        version._sources.cache_clear()
        for name in [name for name in sys.modules if name.startswith("users_")]:
            del sys.modules[name]
        importlib.invalidate_caches()

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield start
    forget()


def test_other_code_gives_another_key(start, tmp_path):
    for text, is_new in ("x = 1", True), ("x = 2", True), ("x = 1", False):
        (tmp_path / "package/stage.py").write_text(text)
        start()
        assert was_built(tmp_path / "cache", Note()) == is_new


def test_the_compiled_core_and_the_libraries_are_in_the_key(tmp_path, monkeypatch):
    def keys():
        fingerprint._binaries_and_versions.cache_clear()
        return fingerprint.package_fingerprint()

    found = [keys()]
    with monkeypatch.context() as patch:
        patch.setattr(np, "__version__", "0")
        found.append(keys())
        patch.setattr(_core, "__file__", np.__file__)
        found.append(keys())
    assert keys() == found[0]
    assert len({*found, UNIDENTIFIED}) == 4


def test_a_process_whose_package_was_edited_shares_nothing(start, tmp_path, caplog):
    start()
    assert was_built(tmp_path / "cache", Note())
    entries = set((tmp_path / "cache").rglob("*"))
    (tmp_path / "package/stage.py").write_text("x = 2")
    assert was_built(tmp_path / "cache", Note()) and was_built(tmp_path / "cache", Note("new"))
    assert "changed since it was imported" in caplog.text
    assert set((tmp_path / "cache").rglob("*")) == entries


@dataclasses.dataclass(frozen=True)
class Editing(Note):
    def build(self, work):
        super().build(work)
        Path(self.content).write_text("x = 1")


def test_a_stage_during_which_the_package_was_edited_is_not_kept(start, tmp_path):
    for _ in range(2):
        start()
        assert was_built(tmp_path / "cache", Editing(str(tmp_path / "package/stage.py")))


def test_a_worker_with_other_code_is_refused(start, tmp_path):
    start()
    cluster._require_same_code(first := version.package_digest())
    (tmp_path / "package/stage.py").write_text("x = 2")
    with pytest.raises(InputError, match="another version"):
        cluster._require_same_code(version.package_digest())
    start()
    with pytest.raises(InputError, match="another version"):
        cluster._require_same_code(first)


USERS_FILES = {
    "users_feature.py": """
        import dataclasses, enum, functools, json, logging, pathlib, re, typing, torch
        from adnn_torch import RuleFeature
        from users_helper import helped

        log, PATTERN = logging.getLogger(__name__), re.compile("a")
        TABLE = json.loads(pathlib.Path(__file__).with_name("table.json").read_text())
        VECTOR = torch.zeros(4000)
        Kind, Pair = enum.Enum("Kind", "A B"), typing.NamedTuple("Pair", [("a", int)])

        @dataclasses.dataclass
        class Options:
            sizes: list = dataclasses.field(default_factory=list)

        @functools.cache
        def cached(): return Options()

        class Mine(RuleFeature):
            scale = 101

            @property
            def size(self): return super().size
            @staticmethod
            def static(): return {1, 2}
            @torch.no_grad()
            def forward(self, rules):
                from users_package import lazy
                return helped() * lazy.LAZY
        """,
    "users_helper.py": "SCALE = 102\ndef helped(): return SCALE + 103",
    "users_package/__init__.py": "# 104",
    "users_package/lazy.py": "LAZY = 105",
    "table.json": "[106]",
}


def write_users_files(folder, replaced="nothing"):
    (folder / "users_package").mkdir(exist_ok=True)
    for name, text in USERS_FILES.items():
        (folder / name).write_text(textwrap.dedent(text).replace(replaced, "999"))


def users_class():
    return importlib.import_module("users_feature").Mine


def test_a_class_in_a_file_is_built_again_after_any_edit_that_reaches_it(start, tmp_path):
    def built(replaced):
        write_users_files(tmp_path, replaced)
        start()
        return was_built(tmp_path / "cache", Note(users_class()))

    edits = ["nothing", *map(str, range(101, 107))]
    assert all(map(built, edits))
    assert not any(map(built, edits))


@pytest.mark.parametrize(
    "change",
    [
        "users_helper.SCALE = 0",
        "users_feature.Mine.scale = 0",
        "users_feature.TABLE.append(0)",
        "users_feature.VECTOR[2000] = 1",
        "users_feature.helped = lambda: 0",
        "pathlib.Path(users_helper.__file__).write_text('')",
    ],
)
def test_a_change_after_the_import_is_never_served_from_the_cache(change, start, tmp_path):
    write_users_files(tmp_path)
    start()
    assert [was_built(tmp_path / "cache", Note(users_class())) for _ in "12"] == [True, False]
    exec(change, dict(sys.modules))
    assert was_built(tmp_path / "cache", Note(users_class()))


def test_a_module_that_was_loaded_before_the_package_is_unidentified(tmp_path):
    (tmp_path / "early.py").write_text("")
    (tmp_path / "late.py").write_text("")
    script = "import early; from adnn_torch.base.version import *; import late\n"
    script += "print(*map(matches_its_file, ['early', 'late', '__main__']))"
    (tmp_path / "script.py").write_text(script)
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True)
    assert printed.split() == ["False", "True", "False"]


def notebooks_class(text):
    cell = {"__name__": "a_notebook"}
    exec(text, cell)
    return cell["Mine"]


@pytest.mark.parametrize(
    "content", [lambda: notebooks_class("class Mine: pass"), lambda: (n for n in "unpicklable")]
)
def test_what_is_unidentified_is_built_once_in_each_run_and_not_kept(content, tmp_path):
    stage = Note(Note(content()))
    for _ in range(2):
        cache = Cache(tmp_path)
        first = cache.result("note", stage)
        assert not cache.costs["note"]["cached"]
        (written := first.path / ".mark").touch()
        assert cache.result("note", stage) == first and written.exists()
    del cache
    assert not list(tmp_path.iterdir())


FAULTY = textwrap.dedent(
    """
    import torch
    from adnn_torch import RuleFeature

    def values(bias, rules):
        assert not torch.is_grad_enabled(), "a fault"
        return bias * (rules.target > 2).sum(1)

    class Mine(RuleFeature):
        initial_weight = 1.0

        def __init__(self, sizes):
            super().__init__()
            self.bias = torch.nn.Parameter(torch.zeros(()))

        def forward(self, rules):
            return values(self.bias, rules)
    """
)
MENDED = FAULTY.replace("not torch.is_grad_enabled()", "True")


def test_a_notebooks_feature_is_trained_afresh_after_the_cached_stages(tiny, tmp_path):
    def trained(text):
        places = {"run_dir": tmp_path / "run", "cache_dir": tmp_path / "cache"}
        return train(
            tiny | places | {"cross_fit.sentences": 0, "data.train.lines": 50},
            feature=notebooks_class(text),
        )

    with pytest.raises(AssertionError, match="a fault"):
        trained(FAULTY)
    run = trained(MENDED)
    curves = EventAccumulator(str(run.folder / "tensorboard/step_joint")).Reload()
    assert [point.step for point in curves.Scalars("bleu/dev")] == [0, 1]
    before, entries = outputs(run.folder), set((tmp_path / "cache").glob("[!.]*/*"))
    scratch = set((tmp_path / "cache").glob(".*"))  # the traceback may still hold the failed run
    stages = trained(MENDED).results["stages"]
    assert (stages["step hiero"]["cached"], stages["step joint"]["cached"]) == (True, False)
    assert outputs(run.folder) == before
    assert set((tmp_path / "cache").glob("[!.]*/*")) == entries
    assert set((tmp_path / "cache").glob(".*")) <= scratch
    with pytest.raises(InputError, match="different run"):  # a finished run is not overwritten
        trained(MENDED.replace("weight = 1.0", "weight = 2.0"))


@pytest.mark.slow
def test_the_program_resumes_a_feature_in_a_file_until_it_is_edited(tiny, tmp_path):
    def trained(fails=""):
        settings = tiny | {"system": "custom", "features.custom._target_": "mine.Mine"}
        settings |= {"run_dir": "run", "cache_dir": "cache", "cross_fit.sentences": 0}
        command = [sys.executable, ROOT / "train.py", *arguments_of(settings)]
        environment = os.environ | {"FAIL": fails}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)

    def stage():
        return json.loads((tmp_path / "run/results.json").read_text())["stages"]["step joint"]

    text = "import os" + FAULTY.replace("enabled()", "enabled() or not os.environ['FAIL']")
    (tmp_path / "mine.py").write_text(text)
    assert b"a fault" in trained(fails="yes").stderr
    assert trained().returncode == 0 and stage()["resumed"]
    (tmp_path / "run/results.json").unlink()
    (tmp_path / "mine.py").write_text(text.replace("> 2", "> 3"))
    assert trained().returncode == 0 and not stage()["resumed"] and not stage()["cached"]


def test_a_folds_language_model_lacks_its_fold(tmp_path):
    pairs = [([f"f{n}"], ["the", f"word{n}", "end"]) for n in range(6)]
    bitext, alignment, cache = bitext_of(pairs), alignment_of([[(0, 1)]] * 6), Cache(tmp_path)
    index = cache.result("index", Index(bitext, alignment, ExtractionSettings()))
    lm = cache.result("lm", EstimatedLm(bitext.target, 3))
    whole = Corpus(bitext, alignment, Tokenizers(), ExtractionSettings(), index, lm, 3)
    rest = whole.without(np.array([1, 4]), "fold 1", cache)
    sentences = [target for _, target in pairs] + [["the", "unheard", "end"]]
    *scores, unheard = rest.lms[0].score(sentences)
    assert [n for n, score in enumerate(scores) if score == unheard] == [1, 4]
    *scores, unheard = whole.lms[0].score(sentences)
    assert min(scores) > unheard
