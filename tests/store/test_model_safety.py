"""A model is never spoilt, mixed with another, or built from a manifest that is wrong."""

import copy
import json
import os
import pickle
import re
import shutil
import stat

import numpy as np
import pytest
import torch

from adnn_torch import InputError, System
from adnn_torch.base.checkpoints import load_tensors, save_tensors
from adnn_torch.base.files import file_digest
from adnn_torch.grammar.extraction import CorpusGrammar, ExtractionSettings
from adnn_torch.store import specs
from tests.helpers import ROOT, alignment_of, bitext_of, lines_of, write

SAVED = ROOT / "tests/stored/v1"
SENTENCES = lines_of(SAVED / "best/input.txt")[:2]


def copied(kind, folder):
    return shutil.copytree(SAVED / kind / "model", folder)


def load(folder):
    return System.load(folder, device="cpu", threads=1)


def behaviour(system):
    return [(h.text, h.score) for sentence in SENTENCES for h in system.kbest(sentence, 3)]


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def model(tmp_path):
    return copied("best", tmp_path / "model")


@pytest.fixture
def other(tmp_path):
    """A sound model whose index and language model give other translations."""
    folder = copied("hiero", tmp_path / "other")
    write(folder / "index/target.txt", lines_of(folder / "index/target.txt")[::-1])
    shutil.copyfile(SAVED / "raw_text/model/lm.bin", folder / "lm.bin")
    for name in "index/target.txt", "lm.bin":
        edit(folder, ("sha256", name), file_digest(folder / name))
    return folder


ABSENT = object()


def edit(folder, keys, value):
    parent = manifest = json.loads((folder / "model.json").read_text())
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = value
    if value is ABSENT:
        del parent[keys[-1]]
    (folder / "model.json").write_text(json.dumps(manifest))


def test_models_and_exports_share_no_inode(adnn_run, program, tmp_path):
    trained = adnn_run.folder / "model"
    load(trained).save(tmp_path / "saved")
    assert program("decode", f"model={trained}", "export=export", stdin=b"wa\n").code == 0
    folders = trained, tmp_path / "saved", tmp_path / "export"
    assert all((folder / "lm.bin").is_file() for folder in folders)
    assert {p.stat().st_nlink for folder in folders for p in folder.rglob("*") if p.is_file()} == {
        1
    }


@pytest.mark.parametrize("fate", ["replaced", "deleted", "saved over"])
def test_a_system_outlives_its_folder(fate, model, other, tmp_path):
    system, before = load(model), contents(model)
    expected = behaviour(system)
    if fate == "saved over":
        load(other).save(model)
    else:
        shutil.rmtree(model)
    if fate == "replaced":
        other.rename(model)
    twice_pickled = pickle.loads(pickle.dumps(copy.deepcopy(system)))
    for number, same in enumerate([system, twice_pickled]):
        assert behaviour(same) == expected
        same.save(saved := tmp_path / f"saved{number}")
        assert behaviour(load(saved)) == expected
        changed = {
            name.name for name, content in before.items() if contents(saved)[name] != content
        }
        assert changed <= {"model.json", "parameters.safetensors"}


@pytest.mark.parametrize("name", ["index/source.npy", "lm.bin"])
def test_overwriting_in_place_is_an_error_and_touching_is_not(name, model, tmp_path):
    system, path = load(model), model / name
    expected = behaviour(system)
    os.utime(path, (0, 0))
    assert behaviour(system) == expected
    path.write_bytes(path.read_bytes()[:200])
    for use in behaviour, pickle.dumps, lambda system: system.save(tmp_path / "saved"):
        with pytest.raises(InputError, match=f"{name}: it was overwritten"):
            use(system)
    assert not (tmp_path / "saved").exists()


def test_a_pickle_names_unchanged_files_and_never_takes_others_for_them(other, tmp_path):
    model = copied("hiero", tmp_path / "model")
    pickled = pickle.dumps(load(model))
    assert not any(content in pickled for content in contents(model).values())
    load(other).save(model)
    with pytest.raises(InputError, match="missing or has changed"):
        pickle.loads(pickled)


@pytest.mark.parametrize("kind", sorted(path.name for path in SAVED.iterdir()))
def test_every_kind_of_system_can_be_pickled(kind):
    system = load(SAVED / kind / "model")
    assert behaviour(system) == behaviour(pickle.loads(pickle.dumps(system)))


def test_a_grammar_that_was_never_saved_can_be_pickled():
    pairs, links = bitext_of([("ab", "xy")]), alignment_of([[(0, 1), (1, 0)]])
    grammar = pickle.loads(pickle.dumps(CorpusGrammar.build(pairs, links, ExtractionSettings())))
    assert grammar.extract([["a"]]).describe(0) == (["a"], ["y"])
    assert grammar.source_vocabulary.decode(grammar.arrays["words"]) == ["a", "b"]


@pytest.fixture
def foreign(tmp_path):
    """Joshua's files, of which only the configuration is named on the command line."""
    shutil.copyfile(SAVED / "hiero/model/lm.arpa.gz", tmp_path / "lm")
    write(tmp_path / "rules", ["[X] ||| a ||| the ||| 1"])
    write(tmp_path / "glue", ["[GOAL] ||| <s> ||| <s> ||| 0"])
    grammars = ["tm = thrax pt 10 rules", "tm = thrax glue -1 glue"]
    settings = ["lm = kenlm 4 false false 100 lm", "lm_0 1", "OOVPenalty 1"]
    return write(tmp_path / "config", [*grammars, *settings])


def test_a_foreign_system_can_be_pickled(foreign, tmp_path):
    system = System.load_foreign("joshua", foreign, threads=1)
    pickled = pickle.dumps(system)
    for name in "lm", "rules":
        (tmp_path / name).unlink()
    assert pickle.loads(pickled).translate("a b") == "the b"
    assert behaviour(pickle.loads(pickled)) == behaviour(system)


def test_no_output_may_be_an_input(model, other, foreign, program, tmp_path):
    write(tmp_path / "in", ["a"])
    (tmp_path / "symlink").symlink_to(model / "lm.bin")
    (tmp_path / "hard").hardlink_to(tmp_path / "in")
    (tmp_path / "stdin").touch()
    before = contents(tmp_path)
    ours, theirs = ["model=model"], ["grammar_format=joshua", "weights=config"]
    for settings in (
        [*ours, "output=model/model.json"],
        [*ours, "html=model/index/../index/words.npy"],
        [*ours, "output=symlink"],
        [*ours, "input=in", "output=hard"],
        [*ours, "output=stdin"],
        [*ours, "output=new", "html=./new"],
        [*ours, "versus=other", "html=other/lm.arpa.gz"],
        *([*theirs, f"output={name}"] for name in ("config", "rules", "glue", "lm")),
    ):
        assert "would overwrite" in program("decode", *settings).error, settings
    assert contents(tmp_path) == before


@pytest.mark.parametrize("setting", ["output", "html"])
def test_outputs_go_through_symlinks_and_pipes_and_keep_their_mode(setting, program, tmp_path):
    def decode(name):
        model = f"model={SAVED / 'hiero/model'}"
        assert program("decode", model, f"{setting}={name}", stdin=b"xyz\n").code == 0

    private = write(tmp_path / "private", ["earlier"])
    private.chmod(0o600)
    (tmp_path / "link").symlink_to(private)
    decode("link")
    assert (tmp_path / "link").is_symlink()
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    assert b"xyz" in private.read_bytes()
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        decode("pipe")
        assert pipe.read() == private.read_bytes()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("model=m export=e output=o", "output= would be ignored"),
        ("model=m export=e nbest=5", "nbest= would be ignored"),
        ("model=m export=e html=h", "html= would be ignored"),
        ("model=m export_format=cdec", "export_format= would be ignored"),
        ("grammar_format=moses weights=w allow=mine", "allow= would be ignored"),
        ("model=m input=", "input= has no value"),
        ("model=m output=.", "is a folder"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(settings, complaint, program):
    assert complaint in program("decode", *settings.split()).error


@pytest.mark.parametrize(
    ("keys", "value", "complaint"),
    [
        (["format_version"], "3", "format_version: expected a whole number"),
        (["weights", "lm"], float("nan"), "weights.lm is nan"),
        (["weights", "lm"], 1e39, "weights.lm is .*a number between"),
        (["weights", "lm"], "0,5", "weights.lm is .*a number"),
        (["weights", "lm"], True, "weights.lm is True"),
        (["weights", "ml"], 1.0, "a name under weights is 'ml'"),
        (["weights"], [], "weights: expected a mapping"),
        (["pop_limit"], 0, "pop_limit: expected a whole number >= 1"),
        (["pop_limit"], ABSENT, "missing .*pop_limit"),
        (["pop_limt"], 5, "pop_limt is not a known key"),
        (["grammar", "max_span"], 2.5, "grammar.max_span: expected a whole number"),
        (["grammar", "max_span"], 99, "grammar.max_span"),
        (["grammar", "max_spam"], 9, "grammar.max_spam is not a known key"),
        (["second_pass", "settings", "k"], 10**9, "second_pass.settings.k"),
        (["second_pass", "sharpness"], float("inf"), "second_pass.sharpness"),
        (["second_pass", "kind"], "greedy", "second_pass.kind"),
        (["tokenizers"], [], "tokenizers: .* length 2"),
        (["tokenizers", 1, "raw"], "false", r"tokenizers\[1\].raw: expected true or false"),
        (["tokenizers", 1, "capitalised"], {"a": 1}, "capitalised.*a string"),
        (["xxh3", "lm.bin"], ABSENT, "xxh3 lacks lm.bin"),
        (["xxh3", "../other"], "0", "outside the folder"),
        (["xxh3", "/other"], "0", "outside the folder"),
        (["features", "lexicon"], {}, "does not describe"),
    ],
)
def test_a_wrong_manifest_is_refused_before_anything_is_built(
    keys, value, complaint, model, monkeypatch
):
    load(model).save(model)
    monkeypatch.delattr(CorpusGrammar, "mapped")
    edit(model, keys, value)
    with pytest.raises(InputError, match=f"model.json: .*{complaint}"):
        load(model)


@pytest.mark.parametrize(
    ("keys", "value", "complaint"),
    [
        (["features", "lexicon", "hidden"], 10**12, "larger than those stored"),
        (["features", "lexicon", "hidden"], 9, "size mismatch"),
        (["features", "lexicon"], {"_target_": "attention", "dimension": 4}, "in the wrong pass"),
        (["reranker"], None, "nothing in it uses the stored reranker/"),
    ],
)
def test_the_manifest_must_fit_the_stored_tensors(keys, value, complaint, model):
    edit(model, keys, value)
    with pytest.raises(InputError, match=complaint):
        load(model)


@pytest.mark.parametrize("weights", [[1.0], [1.0, 1.0, np.nan, 1.0]], ids=["too few", "NaN"])
def test_stored_weights_are_finite_and_as_many_as_the_values(weights, model):
    path = model / "parameters.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_tensors(path)[0].items()}
    save_tensors(path, tensors | {"model/weights.selection": torch.tensor(weights)})
    edit(model, ["sha256", path.name], file_digest(path))
    with pytest.raises(InputError, match="selection should be 4 finite numbers"):
        load(model)


def test_stray_files_are_ignored_but_not_deleted(model):
    expected = behaviour(load(model))
    for name in "index/._words.npy", "._model.json", "index/mine.npy":
        (model / name).write_bytes(b"\0\5\26\7")
    system = load(model)
    assert behaviour(system) == expected
    with pytest.raises(InputError, match="not a model's"):
        system.save(model)
    (model / "index/mine.npy").unlink()
    system.save(model)


def test_the_arpa_file_is_checked_and_may_be_deleted(model):
    load(model).save(model)
    (model / "lm.arpa.gz").write_bytes(b"other")
    with pytest.raises(InputError, match=r"lm\.arpa\.gz: it is missing, damaged"):
        load(model)
    (model / "lm.arpa.gz").unlink()
    assert behaviour(load(model)) == behaviour(load(SAVED / "best/model"))


def test_running_out_of_memory_is_called_that(model, program, monkeypatch):
    monkeypatch.setattr(specs, "build", lambda *_: torch.arange(2**58))
    with pytest.raises(MemoryError):
        load(model)
    assert re.match(
        "error: out of memory while loading model", program("decode", "model=model").error
    )
