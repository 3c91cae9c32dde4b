"""The scripts behind the published tables."""

import importlib
import json
import shutil
import sys

import pytest
from omegaconf import OmegaConf

from adnn_torch import train
from adnn_torch.training.run_folder import RunFolder
from experiments import designs
from experiments.choices import CHOICES
from experiments.codes import sparse_weights
from experiments.measuring import resumed, save
from experiments.preparing import resources_of, with_tuning_pairs
from experiments.tasks import of_size
from experiments.training import run_name
from tests.helpers import BEAM, KINDS, ROOT, arguments_of, lines_of, write


@pytest.mark.parametrize("table", ["zhao4", "fine_tuned_codes", "best_ablation"])
def test_every_row_is_a_run_of_its_own_wherever_it_is_trained(table):
    rows = [row.settings for row in designs.DESIGNS[table]("demo").values()]
    assert len(set(map(run_name, rows))) == len(rows)
    assert run_name(rows[0] | {"threads": 7, "cache_dir": "elsewhere"}) == run_name(rows[0])


@pytest.mark.parametrize("choice", CHOICES)
def test_the_rows_of_a_choice_are_valid_and_differ(choice):
    assert len(set(map(run_name, CHOICES[choice].values()))) == len(CHOICES[choice])


@pytest.fixture
def run(tiny, tmp_path, monkeypatch):
    def run(script, *arguments):
        settings = arguments_of(tiny)
        folders = "--folder", str(tmp_path / "runs"), "--results", str(tmp_path)
        monkeypatch.setattr(sys, "argv", [script, *arguments, *settings, *folders])
        importlib.import_module(f"experiments.{script}").main()

    return run


def test_the_monolingual_text_is_the_whole_corpus_target_side(run, tiny, tmp_path):
    run("choices", "monolingual", "files", "data.train.lines=200")
    configs = map(OmegaConf.load, (tmp_path / "runs").glob("*/config.yaml"))
    assert {config.lm.text for config in configs} == {None, str(tiny["data.dir"] / "train.en")}
    rows = json.loads((tmp_path / "monolingual-files.json").read_text())["rows"]
    assert list(rows) == ["hiero", "hiero with lm.text"]


def test_a_given_monolingual_text_is_for_the_second_row_alone(run, tiny, tmp_path):
    text = shutil.copy(tiny["data.dir"] / "train.en", tmp_path / "more.txt")
    run("choices", "monolingual", "files", "data.train.lines=200", f"lm.text={text}")
    configs = map(OmegaConf.load, (tmp_path / "runs").glob("*/config.yaml"))
    assert {config.lm.text for config in configs} == {None, str(text)}
    assert "more.txt" not in (tmp_path / "monolingual-files.json").read_text()


def test_a_network_alone_also_learns_the_tune_split_and_is_tuned_on_dev(tiny, own_corpus, tmp_path):
    (own_corpus / "tune.en").rename(own_corpus / "tune.en.0")
    references = lines_of(own_corpus / "tune.en.0")
    write(own_corpus / "tune.en.1", ["", *(f"so {line}" for line in references[1:])])
    corpus = tiny | {"data.dir": own_corpus, "data.train.lines": 5, "data.tune.lines": 2}
    enlarged = with_tuning_pairs(corpus, tmp_path)
    inputs = resources_of(corpus | enlarged).inputs
    added = [*references[:2], f"so {references[1]}"]
    targets = list(map(" ".join, inputs.train.target.words()))
    assert targets == [*lines_of(own_corpus / "train.en")[:5], *added]
    for split, original in ("tune", "dev"), ("dev", "dev"), ("test", "test"):
        (found,) = inputs.held_out[split].reference_lines
        assert list(found) == lines_of(own_corpus / f"{original}.en")
    own_file = {"data.train": {"src": own_corpus / "train.syn", "tgt": own_corpus / "train.en"}}
    for settings in own_file, {"text.case": "lower"}, {"data.dev.lines": 0}:
        with pytest.raises(SystemExit, match="tokenised corpus in one folder"):
            with_tuning_pairs(corpus | settings, tmp_path)


def test_every_system_has_the_same_pairs_of_a_cut_corpus(tiny, tmp_path):
    corpus = tiny | of_size(60)
    ours = resources_of(corpus).inputs
    assert (len(ours.train), len(ours.held_out["tune"])) == (57, 3)
    alone = corpus | with_tuning_pairs(corpus, tmp_path)
    assert len(resources_of(alone).inputs.train) == 60


def test_runs_with_other_settings_are_not_replaced(tmp_path):
    save(tmp_path, "toy", {"settings": ["threads=1"], "runs": {"hiero": [1]}})
    assert resumed(tmp_path, "toy", ["threads=1"])["runs"] == {"hiero": [1]}
    with pytest.raises(SystemExit, match="threads=1"):
        resumed(tmp_path, "toy", ["threads=2"])


def test_a_table_with_costs_and_what_its_codes_have_learned(run, tmp_path, monkeypatch):
    one_round = {"tuners.sparse.iterations": 1, "tuners.sparse.select": "last"}
    coded = KINDS["sparse_ae"] | {"tuners.codes.select": "last"}
    design = {
        "dense": designs.Row({"system": "dense"}),
        "sparse": designs.Row({"system": "sparse"} | one_round, rival=True),
        "n1": designs.Row(coded | {"autoencoder": "n1", "autoencoder.layers": [[4, "linear"]]}),
        "n6": designs.Row(coded),
    }
    monkeypatch.setitem(designs.DESIGNS, "zhao4", lambda _: design)
    monkeypatch.setattr("experiments.codes.zhao4", lambda _: design)
    run("tables", "--runs", "1", "--costs", "zhao4", "files")
    run("codes", "files")
    assert len(list((tmp_path / "runs").glob("*/results.json"))) == 4

    dense, sparse, _, n6 = json.loads((tmp_path / "zhao4-files.json").read_text())["rows"]
    assert "rival" not in dense | sparse
    assert n6["gain_over_best"] == pytest.approx(n6["gain"] - sparse["gain"])
    assert {"training_seconds", "decoding_ms"} <= n6.keys()
    codes = json.loads((tmp_path / "codes-files.json").read_text())
    # Which of so few weights are not zero depends on the processor's rounding.
    several = [family for family in codes["weights"].values() if family["count"] > 1]
    assert several and all(family["highest"] > family["lowest"] for family in several)


def test_each_family_of_sparse_weights_has_its_own_extremes(tmp_path):
    pairs = [f"{weight}\tsparse/word_pair: a: {n}" for n, weight in enumerate((9, -0.5, 10))]
    write(tmp_path / "weights.txt", ["20\tlm", *pairs, "-3\tsparse/shape: X w"])
    assert sparse_weights(RunFolder(tmp_path)) == {
        "word_pair": {"count": 3, "highest": (10, "a: 2"), "lowest": (-0.5, "a: 1")},
        "shape": {"count": 1, "highest": (-3, "X w"), "lowest": (-3, "X w")},
    }


@pytest.mark.slow
def test_the_streaming_benchmark_times_start_up_apart(tmp_path, monkeypatch):
    saved = ROOT / "tests/stored/v1/hiero"
    arguments = ["tiny", saved / "model", saved / "input.txt", "threads=1", "--results", tmp_path]
    sizes = ["--starts", 1, "--typed", 3, "--lines", 25]
    monkeypatch.setattr(sys, "argv", ["streaming", *map(str, arguments + sizes)])
    importlib.import_module("experiments.benchmarks.streaming").main()
    result = json.loads((tmp_path / "streaming-tiny.json").read_text())
    assert result["typed_lines"] == 3
    assert list(result["peak_mb_by_lines"])[-1] == "25"
    assert result["first_line"]["cpu"] > result["typed_line"]["cpu"] > 0


def test_the_beams_benchmark_scores_each_size(tiny, tmp_path, monkeypatch):
    run = train(tiny | BEAM, system="transformer", run_dir=tmp_path / "run")
    files = [run.folder / f"translations/test.{name}.txt" for name in ("source", "reference.0")]
    arguments = "tiny", run.folder / "model", *files, "--sizes", 1, 2, "--results", tmp_path
    monkeypatch.setattr(sys, "argv", ["beam", *map(str, arguments)])
    importlib.import_module("experiments.benchmarks.beam").main()
    rows = json.loads((tmp_path / "beam-tiny.json").read_text())["rows"]
    assert [row["size"] for row in rows] == [1, 2]
    assert rows[1]["bleu"] == pytest.approx(run.results["steps"]["transformer"]["test"]["bleu"])
