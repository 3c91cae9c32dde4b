"""Run folders that a release wrote open, compare, and accept the command that made them."""

import shutil

import pytest
import sacrebleu
import yaml

from adnn_torch import InputError, Run, compare, train
from adnn_torch.base.files import read_json, write_json
from adnn_torch.training.run_folder import RunFolder
from tests.helpers import ROOT, TINY, lines_of, write_tiny_corpus

OLDEST, RELEASED = (ROOT / "tests/stored" / version / "run" for version in ("v1", "v2"))


def bleu_of(folder, step):
    found, references = (folder / f"translations/test.{n}.txt" for n in (step, "reference.0"))
    return sacrebleu.corpus_bleu(lines_of(found), [lines_of(references)], tokenize="none").score


@pytest.mark.parametrize("folder", [OLDEST, RELEASED], ids=["v1", "v2"])
def test_a_run_opens_with_its_table_and_its_system(folder):
    run = Run(folder)
    assert all(f"{bleu_of(folder, step):.2f}" in repr(run) for step in ("hiero", "adnn_d"))
    sources = lines_of(folder / "translations/test.source.txt")
    assert run.system.translate(sources[0]) == lines_of(folder / "translations/test.adnn_d.txt")[0]


def test_runs_of_two_releases_are_compared():
    rows = compare(OLDEST, RELEASED, metrics=[]).rows
    expected = [bleu_of(folder, "adnn_d") for folder in (OLDEST, RELEASED)]
    assert [row.scores["bleu"][0] for row in rows] == pytest.approx(expected)
    assert rows[1].p_value is not None


def test_features_have_the_same_names_in_every_release():
    def features(folder):
        return {k: v for k, v in RunFolder(folder).identity.items() if k.endswith("_target_")}

    assert "adnn_torch.features" in (OLDEST / "run.json").read_text()
    assert features(OLDEST) == features(RELEASED) | {"optimizer._target_": "torch.optim.Adam"}


def test_the_oldest_runs_show_a_test_set_that_was_tuned_on(tmp_path):
    folder = shutil.copytree(OLDEST, tmp_path / "run")
    results = read_json(folder / "results.json")
    results["sha256"]["test"] = results["sha256"]["tune"]
    write_json(folder / "results.json", results)
    assert "100% of this text" in repr(Run(folder))


def test_the_command_that_made_a_run_is_accepted_and_another_is_not(cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus").mkdir()
    write_tiny_corpus(tmp_path / "corpus", train=25)
    shutil.copytree(RELEASED, "run")
    pop_limit = yaml.safe_load((RELEASED / "config.yaml").read_text())["pop_limit"]
    settings = TINY | {"data.dir": "corpus", "system": "adnn_d", "pop_limit": pop_limit}
    with pytest.raises(InputError, match="different run: seed is 1 there and 2 here; "):
        train(settings, seed=2, run_dir="run", cache_dir=cache)
    with pytest.raises(InputError, match="metric is auto there and chrf here; "):
        train(settings, metric="chrf", run_dir="run", cache_dir=cache)
    run = train(settings, run_dir="run", cache_dir=cache)
    assert run.results["sha256"] == read_json(RELEASED / "results.json")["sha256"]
    assert (run.folder / "tensorboard").is_dir()
