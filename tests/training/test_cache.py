"""The cache serves a result only if it is sound, and was made by this code from these inputs."""

import dataclasses
import importlib
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from adnn_torch import InputError, Pro, _core, train
from adnn_torch.base import loaded_code
from adnn_torch.base.checkpoints import load_progress, save_progress
from adnn_torch.grammar.extraction import ExtractionSettings
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.training import cluster
from adnn_torch.training.cache import Cache, Stage, Stored
from adnn_torch.training.fingerprint import fingerprint, own_fingerprint
from adnn_torch.training.stages.corpus import Corpus
from adnn_torch.training.stages.index import Index
from adnn_torch.training.stages.language_model import ConvertedLm, EstimatedLm
from tests.helpers import ROOT, alignment_of, bitext_of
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


@pytest.mark.parametrize(
    ("stage", "used", "unused"),
    [
        ("alignment", ["data.aligner", "_core"], ["tuning", "display", "features"]),
        (
            "index",
            ["grammar.index", "grammar.stored_rules", "_core"],
            ["tuning", "display", "decoding", "features"],
        ),
        ("language_model", ["lm.kneser_ney", "_core"], ["tuning", "display", "grammar"]),
        ("feature", ["grammar.extraction", "features.batch"], ["tuning", "display"]),
        (
            "tuning",
            ["tuning.pool", "decoding.linear", "decoding.search", "lm.kneser_ney"],
            ["formats", "cli"],
        ),
    ],
)
def test_a_key_covers_the_code_that_can_affect_its_stage(stage, used, unused):
    modules = loaded_code.code_digests([f"adnn_torch.training.stages.{stage}"])
    assert {f"adnn_torch.{name}" for name in used} <= modules.keys()
    assert not [m for m in modules if m.removeprefix("adnn_torch.").startswith(tuple(unused))]


@pytest.mark.parametrize(
    ("module", "changed"),
    [("tuning.pro", {"tuner"}), ("grammar.index", {"index"}), ("_core", {"index", "tuner"})],
)
def test_other_code_gives_another_key(module, changed, monkeypatch):
    def keys():
        bitext = bitext_of([(["a"], ["b"])])
        index = Index(bitext, alignment_of([[(0, 0)]]), ExtractionSettings())
        return {"text": fingerprint(bitext), "index": index.digest, "tuner": Note(Pro()).digest}

    before, name = keys(), f"adnn_torch.{module}"
    monkeypatch.setitem(loaded_code._contents, name, [loaded_code._contents[name][-1] + b"\n"])
    assert {key for key, value in keys().items() if value != before[key]} == changed


def test_the_compiled_core_is_recorded_as_it_was_loaded():
    assert loaded_code._contents["adnn_torch._core"] == [Path(_core.__file__).read_bytes()]


def test_an_edit_on_disk_is_not_taken_for_the_loaded_code(tmp_path):
    package = tmp_path / "adnn_torch"
    package.mkdir()
    shutil.copy(ROOT / "adnn_torch/base/loaded_code.py", package)
    (package / "__init__.py").write_text("from adnn_torch import loaded_code")
    (package / "stage.py").write_text("def build():\n    from . import helper")

    def digests(*statements):
        show = "; print(adnn_torch.base.loaded_code.code_digests(['adnn_torch.stage']))\n"
        script = "import adnn_torch, importlib, pathlib, sys\n"
        script += "edit = pathlib.Path('adnn_torch/helper.py').write_text\n"
        script += "".join(statement + show for statement in statements)
        command = [sys.executable, "-B", "-S", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()

    reload = "importlib.reload(sys.modules['adnn_torch.helper'])"
    old, edited, reloaded = digests("edit('x = 1')", "edit('x = 2')", reload)
    [new] = digests("pass")
    assert len({old, edited, new}) == 3
    assert reloaded not in (old, new)  # another module may still hold what it imported earlier
    assert digests("edit('x = 1')") == [old]  # edited after the package began to load, but in time


def test_a_worker_with_other_code_is_refused():
    cluster._require_same_code(loaded_code.python_digests())
    with pytest.raises(InputError, match=r"another version of adnn_torch\.ragged"):
        cluster._require_same_code({"adnn_torch.base.ragged": "another digest"})


CELL = textwrap.dedent(
    """
    import functools, re, torch
    from adnn_torch import RuleFeature

    SCALE, TABLE, PATTERN, UNUSED = 101, {"a": [102]}, re.compile("103"), 999
    VECTOR = torch.tensor([0.0] * 2000 + [104] + [0.0] * 2000)

    @functools.cache
    def cached(): return 105

    def enclosing(value):
        return lambda: value

    enclosed = enclosing(106)

    class Helper:
        def __init__(self, value): self.value, self.itself = value, self
        @staticmethod
        def static(): return 107
        @classmethod
        def of(cls): return 108

    helper = Helper(109)

    @torch.no_grad()
    def decorated(x=110): return [SCALE * y for y in TABLE["a"]], PATTERN, VECTOR, decorated

    class Mine(RuleFeature):
        @property
        def size(self): return 111 + self.UNUSED
        def forward(self, rules): return decorated(), cached(), enclosed(), helper
    """
)


def cell_fingerprint(text):
    cell = {"__name__": "a_notebook"}
    exec(text, cell)
    return own_fingerprint(cell["Mine"])


def test_all_that_a_notebooks_class_uses_is_in_its_fingerprint():
    original = cell_fingerprint(CELL)
    assert cell_fingerprint("\n\n" + CELL.replace("999", "0")) == original
    edits = {number: cell_fingerprint(CELL.replace(str(number), "0")) for number in range(101, 112)}
    assert not [number for number, edited in edits.items() if edited == original]


@pytest.mark.parametrize(
    "value",
    [
        "scipy.sparse.csr_array([[0, 7]])",
        "re.compile('a' * 500 + '7')",
        "types.SimpleNamespace(counts=numpy.insert(numpy.zeros(2000), 1000, 7))",
        "numpy.random.default_rng(7)",
    ],
)
def test_a_librarys_object_counts_by_what_its_repr_hides(value):
    cell = "import numpy, re, scipy.sparse, types\nTABLE = {}\n"
    cell += "class Mine:\n    def forward(self): return TABLE"
    before = cell_fingerprint(cell.format(value))
    assert cell_fingerprint(cell.format(value)) == before
    assert cell_fingerprint(cell.format(value.replace("7", "8"))) != before


def test_a_file_that_a_feature_imports_counts_as_it_was_loaded(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    text = "class Mine:\n    def forward(self):\n        from my_helpers import scale"
    (tmp_path / "my_helpers.py").write_text("def scale(): return 1")
    before = cell_fingerprint(text)
    (tmp_path / "my_helpers.py").write_text("def scale(): return 1000")
    assert cell_fingerprint(text) == before
    importlib.reload(sys.modules["my_helpers"])
    assert cell_fingerprint(text) != before
    del sys.modules["my_helpers"]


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


def test_a_mended_feature_runs_in_the_same_folder_from_the_start(tiny, tmp_path, caplog):
    def trained(text):
        cell = {"__name__": "a_notebook"}
        exec(text, cell)
        places = {"run_dir": tmp_path / "run", "cache_dir": tmp_path / "cache"}
        return train(tiny | places | {"cross_fit.sentences": 0}, feature=cell["Mine"])

    caplog.set_level("INFO", "adnn_torch")
    with pytest.raises(AssertionError, match="a fault"):
        trained(FAULTY)
    assert list((tmp_path / "cache/step").glob("*.work/checkpoint.safetensors"))
    mended = FAULTY.replace("not torch.is_grad_enabled()", "True")
    run = trained(mended)
    assert "resuming" not in caplog.text
    assert run.results["stages"]["step hiero"]["cached"]
    curves = EventAccumulator(str(run.folder / "tensorboard/step_joint")).Reload()
    assert [point.step for point in curves.Scalars("bleu/dev")] == [0, 1]
    with pytest.raises(InputError, match="different run"):  # a finished run is not overwritten
        trained(mended.replace("> 2", "> 3"))


def test_a_folds_language_model_lacks_its_fold(tmp_path):
    pairs = [([f"f{n}"], ["the", f"word{n}", "end"]) for n in range(6)]
    bitext, alignment, cache = bitext_of(pairs), alignment_of([[(0, 1)]] * 6), Cache(tmp_path)
    index = cache.result("index", Index(bitext, alignment, ExtractionSettings()))
    lm = cache.result("lm", EstimatedLm(bitext.target, 3))
    whole = Corpus(bitext, alignment, Tokenizers(), ExtractionSettings(), index, lm, 3)
    rest = whole.without(np.array([1, 4]), "fold 1", cache)
    sentences = [target for _, target in pairs] + [["the", "unheard", "end"]]
    *scores, unheard = rest.translator(1).lm.score(sentences)
    assert [n for n, score in enumerate(scores) if score == unheard] == [1, 4]
    *scores, unheard = whole.translator(1).lm.score(sentences)
    assert min(scores) > unheard
