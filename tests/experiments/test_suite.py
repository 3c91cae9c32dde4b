"""The suite scores unseen dev sentences, and reads no test split."""

import json
import sys

import pytest
import sacrebleu

from experiments import suite
from experiments.tasks import Task
from tests.helpers import arguments_of, lines_of


@pytest.mark.parametrize("has_tune", [True, False])
def test_the_table_has_the_scores_of_dev(has_tune, tiny, own_corpus, tmp_path, monkeypatch, capsys):
    for path in own_corpus.glob("test.*"):
        path.write_bytes(b"\xff cannot be read")
    tuning, scored = lines_of(own_corpus / "tune.en"), lines_of(own_corpus / "dev.en")
    if not has_tune:
        for path in own_corpus.glob("tune.*"):
            path.replace(path.with_stem("dev"))
        tuning, scored = tuning[:10] + tuning[20:30], tuning[10:20] + tuning[30:40]
    for name in "SUITE", "TASKS":
        monkeypatch.setattr(suite, name, {"own": Task("files")})
    folders = "--folder", str(tmp_path / "runs"), "--results", str(tmp_path), "--save", "own"
    settings = arguments_of(tiny | {"data.dir": own_corpus})
    monkeypatch.setattr(sys, "argv", ["suite", "--systems", "hiero", *folders, *settings])
    suite.main()

    (folder,) = tmp_path.glob("runs/*/*/translations")
    assert lines_of(folder / "test.reference.0.txt") == scored
    assert has_tune or tuning in map(lines_of, tmp_path.glob("runs/*/halves/*-0"))
    lines = lines_of(folder / "test.hiero.txt")
    (row,) = json.loads((tmp_path / "suite-own.json").read_text())["rows"]
    assert row["BLEU"] == pytest.approx(sacrebleu.corpus_bleu(lines, [scored]).score)
    assert row["chrF"] == pytest.approx(sacrebleu.corpus_chrf(lines, [scored]).score)
    characters = [sum(c != " " for line in text for c in line) for text in (lines, scored)]
    assert row["length"] == characters[0] / characters[1]
    table = capsys.readouterr().out
    assert f"{row['chrF']:.2f}" in table

    monkeypatch.setattr("experiments.training.train", None)  # nothing is trained again
    suite.main()
    assert capsys.readouterr().out == table


def test_only_a_system_with_every_corpus_has_a_mean():
    def row(corpus, system, bleu):
        figures = {"BLEU": bleu, "chrF": 0, "length": 1, "CPU minutes": 1}
        return {"corpus": corpus, "system": system} | figures

    table = suite.summary([row("a", "hiero", 1), row("a", "best", 9), row("b", "hiero", 4)])
    means = [line.replace("|", " ").split()[:3] for line in table.splitlines() if "mean" in line]
    assert means == [["mean", "hiero", "2.50"]]
