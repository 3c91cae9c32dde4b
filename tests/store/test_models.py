"""Saved models. Those in `stored/` came from a release, and every later one must read them."""

import json
import shutil

import pytest

from adnn_torch import InputError, System, train
from tests.helpers import KINDS, ROOT, lines_of, parse_kbest

SAVED = sorted(path.parent for path in (ROOT / "tests/stored").glob("*/*/model"))


def test_there_is_a_saved_model_of_each_kind():
    assert {path.name for path in SAVED} >= KINDS.keys()


@pytest.mark.parametrize("folder", SAVED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_saved_models_translate_as_they_did(folder, program):
    settings = f"model={folder / 'model'}", f"input={folder / 'input.txt'}", "nbest=1", "device=cpu"
    found = parse_kbest(program("decode", *settings).out)
    expected = parse_kbest((folder / "output.txt").read_text())
    for (_, text, features, score), (_, old_text, old_features, old_score) in zip(
        found, expected, strict=True
    ):
        if text != old_text and "new_words" in features:  # today's beam may find a better one
            assert score > old_score
            continue
        assert text == old_text
        assert score == pytest.approx(old_score, abs=2e-3)
        assert all(
            features[name] == pytest.approx(old, abs=2e-3) for name, old in old_features.items()
        )


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_opens_after_a_move_with_the_cache_deleted(kind, tiny, corpus, tmp_path):
    run = train(tiny | KINDS[kind], run_dir=tmp_path / "run", cache_dir=tmp_path / "cache")
    expected = lines_of(run.folder / f"translations/test.{run.results['final']}.txt")
    moved = (run.folder / "model").rename(tmp_path / "moved")
    shutil.rmtree(tmp_path / "cache")
    shutil.rmtree(tmp_path / "run")
    system = System.load(moved)
    assert system.translate(lines_of(corpus / "test.syn")) == expected
    assert system.translate(["", "unseen"])[0] == ""
    assert system.translate("") == ""
    for path in filter(lambda path: path.is_file(), moved.rglob("*")):
        assert path.suffix in (".json", ".npy", ".txt", ".bin", ".gz", ".model", ".safetensors")
        assert str(tmp_path.parent).encode() not in path.read_bytes()
    system.save(tmp_path / "again")
    assert (tmp_path / "again/model.json").read_text() == (moved / "model.json").read_text()


@pytest.fixture
def model(adnn_run, tmp_path):
    return shutil.copytree(adnn_run.folder / "model", tmp_path / "model")


def edit_manifest(model, **changes):
    path = model / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_newer_format_is_refused(model):
    edit_manifest(model, format_version=99)
    with pytest.raises(InputError, match=r"version 99.*upgrade adnn-torch"):
        System.load(model)


def test_saving_deletes_no_one_elses_files(model):
    (model / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a model's"):
        System.load(model).save(model)


def test_the_order_of_a_manifests_keys_does_not_matter(tmp_path):
    saved = ROOT / "tests/stored/v1/best"
    path = shutil.copytree(saved / "model", tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    sentence = lines_of(saved / "input.txt")[0]
    before, after = (System.load(f).kbest(sentence) for f in (saved / "model", path.parent))
    assert [h.score for h in after] == [h.score for h in before]


def test_every_damaged_file_is_noticed(model):
    for path in [path for path in model.rglob("*") if path.is_file() and path.suffix != ".gz"]:
        content = path.read_bytes()
        for damaged in content[: len(content) // 2], content[:-9] + b"\xff" * 9:
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=path.name):
                System.load(model)
        path.write_bytes(content)


def test_a_manifest_that_does_not_match_its_files_is_refused(model):
    features = json.loads((model / "model.json").read_text())["features"]
    features["network"]["hidden"] = [3]
    edit_manifest(model, features=features)
    with pytest.raises(InputError, match="does not describe these files"):
        System.load(model)


@pytest.mark.parametrize("target", ["marker_module.Feature", "adnn_torch.store.specs.locate"])
def test_loading_runs_no_code_that_was_not_allowed(target, model, tmp_path, monkeypatch):
    (tmp_path / "marker_module.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    edit_manifest(model, features={"network": {"_target_": target}})
    with pytest.raises(InputError, match=r"allow=\[marker_module\]|is not a feature"):
        System.load(model)
    assert not (tmp_path / "ran").exists()
