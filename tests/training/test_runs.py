"""Runs repeat exactly, resume exactly, and never mix."""

import errno
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import adnn_torch
from adnn_torch import InputError, TrainingError, train
from adnn_torch.training.run import dev_score
from adnn_torch.training.run_folder import RunFolder
from tests.helpers import CROSS_FIT, KINDS, ROOT, lines_of, write


def outputs(folder):
    paths = [
        *(folder / "translations").iterdir(),
        folder / "model/model.json",
        folder / "weights.txt",
    ]
    return {path.name: path.read_bytes() for path in paths}


def test_any_cache_state_gives_the_same_run(tiny, adnn_run, tmp_path):
    settings = tiny | {"system": "adnn_e", "cache_dir": tmp_path / "cache"}
    for number, dropped in enumerate(
        [[], ["step"], ["feature", "step"], ["vectors", "lm", "translation"]]
    ):
        for kind in dropped:
            shutil.rmtree(tmp_path / "cache" / kind)
        run = train(settings, run_dir=tmp_path / str(number))
        assert outputs(run.folder) == outputs(adnn_run.folder)
    assert run.results["stages"]["step joint"]["cached"]
    assert run.results["stages"]["fold 1"]["cached"]  # the cost of a cached stage's parts is kept


@pytest.mark.parametrize("tuner", ["pro", "mert", "mira"])
def test_linear_tuning_does_not_depend_on_the_threads(tuner, tiny, tmp_path):
    settings = tiny | {
        "system": "hiero",
        "tuner": tuner,
        "tuner.select": "last",
        "data.test.lines": 0,
    }
    one, two = (
        train(settings, threads=n, run_dir=tmp_path / f"r{n}", cache_dir=tmp_path / f"c{n}")
        for n in (1, 2)
    )
    assert outputs(one.folder) == outputs(two.folder)


def test_a_changed_corpus_or_setting_is_not_served_from_the_cache(
    tiny, own_corpus, adnn_run, tmp_path
):
    def rebuilt(name, **changes):
        stages = train(
            tiny | {"data.dir": own_corpus, "cache_dir": tmp_path / "cache"} | changes,
            system="hiero",
            run_dir=tmp_path / name,
        ).results["stages"]
        return {
            stage
            for stage in ("alignment", "index", "lm", "step hiero")
            if not stages[stage]["cached"]
        }

    assert len(rebuilt("first")) == 4
    assert rebuilt("same") == set()
    assert rebuilt("order", **{"lm.order": 3}) == {"lm", "step hiero"}
    assert rebuilt("samples", **{"grammar.samples": 5}) == {"index", "step hiero"}
    assert rebuilt("gap", **{"tuner": "pro", "tuner.pairs.min_gap": 0.1}) == {"step hiero"}
    write(own_corpus / "tune.en", lines_of(own_corpus / "tune.en")[::-1])
    assert rebuilt("references") == {"step hiero"}
    write(own_corpus / "train.syn", ["new word", *lines_of(own_corpus / "train.syn")[1:]])
    assert rebuilt("source") == {"alignment", "index", "step hiero"}


def test_a_folder_is_kept_for_its_own_run(tiny, own_corpus, tmp_path):
    settings = tiny | {"data.dir": own_corpus, "system": "hiero", "run_dir": tmp_path / "run"}
    before = outputs(train(settings).folder)
    with pytest.raises(InputError, match="different run: seed is 1 there and 2 here"):
        train(settings, seed=2)
    with pytest.raises(InputError, match=r"objective\.name is Listwise there and Logistic here"):
        train(settings, objective="logistic")
    with FileLock(tmp_path / "run/.lock"), pytest.raises(InputError, match="another process"):
        train(settings)
    write(own_corpus / "dev.en", lines_of(own_corpus / "dev.en")[::-1])
    with pytest.raises(InputError, match=r"sha256\.dev differs; "):
        train(settings)
    assert outputs(tmp_path / "run") == before
    (tmp_path / "mine/model").mkdir(parents=True)
    with pytest.raises(InputError, match="would be overwritten"):
        train(settings, run_dir=tmp_path / "mine")


def test_results_and_curves_are_recorded(adnn_run):
    results = adnn_run.results
    assert (results["version"], results["seed"]) == (adnn_torch.__version__, 1)
    assert results["sha256"].keys() == {"train", "tune", "dev", "test"}
    assert "tok:none" in results["steps"]["adnn_e"]["test"]["bleu_signature"]
    assert results["steps"]["hiero"]["test"]["bleu"] > 50
    tags = EventAccumulator(str(adnn_run.folder / "tensorboard/step_joint")).Reload().Tags()
    assert {
        "bleu/dev",
        "length_ratio/tune",
        "training/objective",
        "training/gradient_norm",
        "weights/lm",
    } <= set(tags["scalars"])
    assert "activations/network" in tags["histograms"]


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(KeyboardInterrupt(), marks=pytest.mark.slow),
        OSError(errno.ENOSPC, "No space left on device"),
    ],
    ids=["ctrl-c", "full disk"],
)
def test_a_fault_at_any_write_loses_nothing(fault, tiny, tmp_path, monkeypatch):
    """Every file and stage appears by a rename, so each attempt fails at a later one."""
    settings = (
        tiny
        | CROSS_FIT
        | {
            "system": "adnn_e",
            "tuner.iterations": 2,
            "trainer.iterations": 2,
            "cross_fit.sentences": 80,
        }
    )
    expected = outputs(train(settings, run_dir=tmp_path / "whole").folder)
    seen, rename = set(), Path.replace

    def failing(source, destination):
        # A checkpoint is written once per iteration, so it counts as new each time that it grows.
        mark = (
            re.sub(r"scratch-\w+", "", str(destination)),
            "checkpoint" in destination.name and source.stat().st_size,
        )
        if mark not in seen and "translations" not in str(destination):
            seen.add(mark)
            raise fault
        return rename(source, destination)

    monkeypatch.setattr(Path, "replace", failing)
    monkeypatch.setattr(Path, "rename", failing)
    while True:
        try:
            run = train(settings, run_dir=tmp_path / "run", cache_dir=tmp_path / "cache")
            break
        except type(fault):
            assert len(seen) < 200
    assert len(seen) > 40
    assert outputs(run.folder) == expected


@pytest.mark.slow
def test_kill_at_many_points_then_resume(tiny, tmp_path):
    settings = tiny | {
        "system": "adnn_e",
        "tuner.iterations": 2,
        "trainer.iterations": 2,
        "trainer.batches": 10,
    }
    expected = outputs(train(settings, run_dir=tmp_path / "whole").folder)
    settings |= {"run_dir": tmp_path / "run", "cache_dir": tmp_path / "cache", "verbose": True}
    command = [
        sys.executable,
        ROOT / "train.py",
        *(f"{key}={value}" for key, value in settings.items()),
    ]
    seen, logs = set(), []
    while True:  # each attempt is stopped at the first line of its log that is new
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
        ) as process:
            for line in process.stderr:
                logs.append(line)
                if line not in seen and line.startswith(
                    ("aligning", "preparing the l", "lm", "training", "  iter", "translation of d")
                ):
                    seen.add(line)
                    process.send_signal(signal.SIGKILL if len(seen) % 3 else signal.SIGINT)
                    break
            process.communicate()
        assert process.returncode in (0, 130, -signal.SIGKILL, -signal.SIGINT), logs[-5:]
        if process.returncode == 0:
            break
    assert len(seen) >= 12
    assert any("resuming after iteration" in line for line in logs)
    assert outputs(tmp_path / "run") == expected


def test_nan_stops_the_run_and_keeps_the_last_good_state(tiny, tmp_path):
    settings = tiny | {"optimizer": "adam", "optimizer.lr": 1e30, "cache_dir": tmp_path / "cache"}
    with pytest.raises(TrainingError, match="batch 2 of iteration 1"):
        train(settings, system="adnn_e", run_dir=tmp_path / "run")
    assert len(list((tmp_path / "cache/step").glob("*.work/checkpoint.safetensors"))) == 1
    assert len(lines_of(tmp_path / "run/translations/test.hiero.txt")) == 15
    assert not (tmp_path / "run/results.json").exists()


def test_simultaneous_runs_share_their_stages(tiny, tmp_path):
    settings = tiny | {
        "system": "hiero",
        "run_dir": tmp_path / "sweep",
        "cache_dir": tmp_path / "cache",
    }
    command = [
        sys.executable,
        ROOT / "train.py",
        "--multirun",
        *(f"{k}={v}" for k, v in settings.items()),
    ]
    sweeps = [
        subprocess.Popen([*command, f"seed={seeds}"], stdout=subprocess.DEVNULL)
        for seeds in ("1,2", "3,4")
    ]
    assert [sweep.wait() for sweep in sweeps] == [0, 0]
    results = [json.loads(path.read_text()) for path in (tmp_path / "sweep").glob("*/results.json")]
    assert sorted(result["seed"] for result in results) == [1, 2, 3, 4]
    assert sum(not result["stages"]["alignment"]["cached"] for result in results) == 1
    assert len(list((tmp_path / "cache/alignment").glob("*/cost.json"))) == 1


@pytest.mark.parametrize("system", ["hiero", "hiero_e", "adnn_d"])
def test_the_papers_preset_suits_each_of_its_systems(system, tiny, tmp_path):
    run = train(tiny | KINDS[system], preset="paper", run_dir=tmp_path / "run")
    assert "log_pair_count" not in run.system.model.dense_names


def test_a_post_tuner_keeps_its_own_iterations(tiny, tmp_path):
    settings = tiny | {"post_tuner": "mira", "post_tuner.iterations": 3}
    run = train(settings, system="adnn_e", run_dir=tmp_path / "run")
    assert len(run.results["steps"]["adnn_e"]["iterations"]) == 1 + 3


def test_without_dev_a_sweeper_gets_the_kept_iterations_score(tiny, tmp_path):
    ruinous = {"optimizer": "adam", "optimizer.lr": 100}
    ruinous |= {"trainer.select": "best", "system.steps.adnn_e": None}
    run = train(tiny | ruinous | {"data.dev.lines": 0}, run_dir=tmp_path / "run")
    start, trained = (row["tune"]["bleu"] for row in run.results["steps"]["joint"]["iterations"])
    assert dev_score(RunFolder(run.folder)) == start != trained
