"""The headline's runs and tables."""

import json
import math
import re
import shutil
import sys
from argparse import Namespace
from pathlib import Path

import pytest
import sacrebleu
from omegaconf import OmegaConf

from adnn_torch.features.transformer.budget import Budget
from adnn_torch.training.objects import compose_objects
from experiments import headline
from experiments.measuring import machine, save
from experiments.report import headline as report
from experiments.tasks import AMERICAS, TASKS, Task
from tests.helpers import arguments_of, lines_of, write


@pytest.fixture
def run(tiny, tmp_path, monkeypatch):
    def run(*arguments):
        folders = "--folder", str(tmp_path / "runs"), "--results", str(tmp_path)
        line = ["headline", "own", *arguments_of(tiny), *folders, *map(str, arguments)]
        monkeypatch.setattr(sys, "argv", line)
        headline.main()
        return json.loads((tmp_path / "headline-own.json").read_text())["runs"]

    monkeypatch.setitem(TASKS, "own", Task("files", metric="chrf"))
    return run


def cells(table):
    return [re.split(r" *\| *", row)[1:-1] for row in table.splitlines()[2:]]


def test_short_trainings_are_repeated_with_other_seeds(run, tmp_path, monkeypatch):
    run("--systems", "hiero", "--runs", 1)
    shutil.rmtree(tmp_path / "runs")
    run("--systems", "hiero", "--keep", "--runs", 2)
    (second,) = (tmp_path / "runs").glob("*/*/config.yaml")
    assert second.read_text().count(" seed: 2") == 2  # of the alignment and the word vectors
    monkeypatch.setattr("experiments.training._LONG_SECONDS", 0)
    recorded = run("--systems", "adnn_e", "--runs", 2)
    assert {name: len(runs) for name, runs in recorded.items()} == {"hiero": 2, "adnn_e": 1}
    with pytest.raises(SystemExit, match="time of hybrid"):
        run("--systems", "transformer")


def test_our_scores_and_a_rivals_are_sacrebleus(run, tiny, tmp_path):
    references = lines_of(tiny["data.dir"] / "test.en")
    rival = [line.split()[0] for line in references]
    write(tmp_path / "rival", rival)
    (recorded,) = run("--systems", "hiero", "--runs", 1, "--published", tmp_path / "rival")["hiero"]
    ours = lines_of(*(tmp_path / "runs").glob("*/*/translations/test.hiero.txt"))
    expected = [sacrebleu.corpus_chrf(lines, [references]).score for lines in (ours, rival)]
    assert [recorded["test"]["chrf"], recorded["published"]["score"]] == pytest.approx(expected)
    assert recorded["published"]["p"] < 0.01


def test_a_tasks_monolingual_text_reaches_its_runs(run, tiny, tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, "own", Task("files", monolingual=lambda f: lines_of(f / "train.en")))
    run("--systems", "hiero", "--runs", 1)
    config = OmegaConf.load(*(tmp_path / "runs").glob("*/*/config.yaml"))
    assert lines_of(Path(config.data.monolingual)) == lines_of(tiny["data.dir"] / "train.en")


def test_the_transformer_alone_gets_the_time_of_the_whole_hybrid(tiny, own_corpus, tmp_path):
    settings = arguments_of(tiny | {"data.dir": own_corpus})
    arguments = Namespace(corpus="files", settings=settings, folder=tmp_path)
    hybrid = {"training_seconds": 2700, "interrupted": False, "machine": machine()}
    config = compose_objects(
        {"system": "transformer"} | headline.for_network_alone(arguments, [hybrid])
    )
    budget = Budget(**config.features.transformer.training)
    assert (budget.minutes, budget.planned_updates(1e6, 10**6, 400)) == (45, math.inf)
    with pytest.raises(SystemExit, match="on this machine"):
        headline.for_network_alone(arguments, [hybrid | {"machine": "another"}])
    for path in own_corpus.glob("tune.*"):
        path.unlink()
    assert headline.for_network_alone(arguments, []) == {}


def scored(score, **more):
    costs = {"training_seconds": 90, "decoding_ms": 3.2, "machine": "a", "interrupted": False}
    return {"test": {"bleu": score, "chrf": 2 * score}} | costs | {"left_out": []} | more


def test_the_tables_show_each_tasks_metric_beside_the_published_score(tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.report.common.RESULTS", tmp_path)
    chren = {"hiero": [scored(30), scored(32)], "hybrid": [scored(33, left_out=["hybrid"])]}
    save(tmp_path, "headline-chr-en", {"runs": chren})
    for n, code in enumerate(AMERICAS):
        runs = [scored(10 + n, published={"score": 21, "p": 0.25}, machine=code)]
        save(tmp_path, f"headline-{code}", {"runs": dict.fromkeys(headline.SYSTEMS, runs)})
    assert cells(report.headline("chr-en", "cni", "americas")) == [
        ["chr-en", "BLEU", "31.00 ± 1.41", "", "", "", "33.00, no beam", "15.8"],
        ["cni", "chrF", *["22.00"] * 5, "21.0"],
        ["their mean", "chrF", *["23.00"] * 5, "21.00"],
    ]
    glance = cells(report.at_a_glance("chr-en", "americas"))
    assert [row[1:] for row in glance] == [["31.0", "", "33.0", "15.8"], [*["23.0"] * 3, "21.0"]]
    assert cells(report.against_published("aym")) == [["aym", *["-1.00 (0.250)"] * 5]]
    save(tmp_path, "headline-en-chr", {"runs": chren})
    save(tmp_path, "headline-en-chr-mono", {"runs": {"hybrid": [scored(35)]}})
    assert cells(report.with_text("en-chr")) == [["en-chr", "`hybrid`", "35.00", "+2.00"]]


def test_times_are_of_whole_runs_on_one_machine(tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.report.common.RESULTS", tmp_path)
    others = [
        scored(1, training_seconds=6, **odd) for odd in ({"machine": "b"}, {"interrupted": True})
    ]
    for name, runs in {"aym": [scored(1), *others], "cni": others}.items():
        save(tmp_path, f"headline-{name}", {"runs": dict.fromkeys(headline.SYSTEMS, runs)})
    assert cells(report.times("aym")) == [["aym", *["1.5 min, 3 ms"] * 4]]
    with pytest.raises(SystemExit, match="cni needs an uninterrupted run of hiero on a"):
        report.times("aym", "cni")
