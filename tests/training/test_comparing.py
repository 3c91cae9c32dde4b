"""What `adnn-compare` and a run's closing table say, on run folders written for the purpose."""

import random
import subprocess
import sys
from pathlib import Path

import pytest
import sacrebleu

from adnn_torch import InputError, compare
from adnn_torch.base.files import write_json
from adnn_torch.training.comparing import closing_table
from adnn_torch.training.compose import recipe_of
from adnn_torch.training.grouping import Argument, grouped
from adnn_torch.training.objects import compose_objects
from adnn_torch.training.run_folder import RunFolder, flattened
from tests.helpers import ROOT, SAVINGS, write

REFERENCES = [f"The café at number {n} is open, they say." for n in range(30)]
WORSE = [line.replace("open", "shut") for line in REFERENCES]


def finished(
    path,
    steps=None,
    splits=("dev", "test"),
    settings=None,
    reports=None,
    references=REFERENCES,
    **results,
):
    run, steps = RunFolder(path), steps or {"hiero": WORSE}
    for split in splits:
        run.write_references(split, [references])
        for step, lines in ({"source": ["x"] * 30} | steps).items():
            run.write_translations(split, step, lines)
    write_json(path / "run.json", {"seed": 1} | (settings or {}))
    usual = {
        "data": "files",
        "synthetic": False,
        "seen": dict.fromkeys(splits, 0.0),
        "scoring": {"tokenize": "none", "lowercase": False},
        "splits": splits,
        "final": list(steps)[-1],
        "steps": reports or {step: {} for step in steps},
    }
    write_json(path / "results.json", usual | results)
    return run


class Described:
    def __init__(self, path, identity):
        self.path, self.identity = Path(path), identity


def rows_of(outputs):
    typed = (str(o) if isinstance(o, Path) else f"{o[0].path}" for o in outputs)
    return grouped([list(map(Argument, typed, outputs))])[0]


def test_a_sweeps_rows_are_named_by_the_settings_that_were_typed():
    def recorded(*overrides):
        return flattened(recipe_of(compose_objects({"system": "hiero"} | dict(overrides)))[1])

    for key, values in {
        "tuner": ["auto", "pro", "svm", "slow_svm", "mert"],
        "optimizer": ["adam", "cg", "pcg"],
        "objective": ["expected_bleu", "max_margin", "paper"],
        "autoencoder": ["n6", "untrained"],
        "beam.forest": [True, False],
        "grammar.max_span": [5, 10],
    }.items():
        runs = [Described(f"a-{n:08x}", recorded((key, v))) for n, v in enumerate(values)]
        names = [f"hiero ({key}={str(value).lower()})" for value in values]
        assert list(rows_of([(run, "hiero") for run in runs])) == names


def test_a_row_of_several_runs_is_named_by_its_system_and_not_by_its_last_step():
    best = {"system.name": "best", "system.order": ["hiero", "sparse"]}
    runs = [Described(f"run{seed}", best | {"seed": seed}) for seed in (1, 2)]
    assert list(rows_of([(run, "sparse") for run in runs])) == ["best"]
    both = [(run, step) for step in ("hiero", "sparse") for run in runs]
    assert list(rows_of(both)) == ["best:hiero", "best:sparse"]


def test_rows_are_named_as_they_were_typed(program, tmp_path):
    finished(tmp_path / "runs/a", {"hiero": WORSE, "more": REFERENCES})
    for name in "x=1.txt", "b.txt":
        write(tmp_path / name, WORSE)
    typed = "runs/a:hiero", "runs/a/", "x=1.txt", "k=5=b.txt", "k=5=x=1.txt", "ours=runs/a:more"
    rows = program("compare", *typed, "--metrics", "bleu").out.splitlines()[2:7]
    names = ["runs/a:hiero 1", "runs/a 1", "x=1.txt 1", "k=5 2", "ours 1"]
    assert [" ".join(row.split()[:2]) for row in rows] == names
    comparison = compare({"theirs": [tmp_path / "b.txt"] * 2, "ours": tmp_path / "runs/a"})
    assert [row.system for row in comparison.rows] == ["theirs", "ours"]


def test_whole_trainings_with_their_own_alignments_share_a_row():
    seeds = [dict.fromkeys(["seed", "alignment.seed", "embedding.seed"], n) for n in (1, 2)]
    outputs = [(Described(f"/runs/{n}", settings), "hiero") for n, settings in enumerate(seeds)]
    assert rows_of(outputs) == {"hiero": outputs}


def test_every_output_is_in_exactly_one_row_with_a_short_name():
    choices = {
        "seed": [1, 2, 3],
        "tuner.name": ["Pro", "Mert"],
        "tuner.iterations": [1, 2],
        "grammar.max_span": [5, 10],
        "lm.file": [None, "/a/long/path" * 9],
        "sha256.train": ["a" * 64, "b" * 64],
    }
    chance = random.Random(0)
    for _ in range(500):
        varied, outputs = chance.sample(list(choices), chance.randint(0, 4)), []
        for n in range(chance.randint(1, 7)):
            settings = {key: chance.choice(choices[key]) for key in varied if chance.random() < 0.9}
            run = Described(f"/runs/{n}/{chance.choice('ab')}", settings)
            is_file = chance.random() < 0.15
            outputs.append(Path(f"/{n}/hiero") if is_file else (run, chance.choice(["hiero", "x"])))
        rows = rows_of(outputs + outputs[:1])
        assert sorted(outputs.index(o) for row in rows.values() for o in row) == [
            *range(len(outputs))
        ]
        assert next(iter(rows.values()))[0] == outputs[0]
        assert max(map(len, rows)) <= 60
        for row in (row for row in rows.values() if len(row) > 1):
            assert (
                len(
                    {(step, str(sorted((run.identity | {"seed": 0}).items()))) for run, step in row}
                )
                == 1
            )
            assert len({run.identity.get("seed") for run, _ in row}) == len(row)


@pytest.mark.parametrize("saving", ["CRLF", "UTF-16", "gzip", "no final newline"])
def test_a_file_of_translations_is_a_system(saving, program, tmp_path):
    finished(tmp_path / "run")
    (tmp_path / "a:b.txt").write_bytes(SAVINGS[saving]("\n".join([*REFERENCES, "", ""])))
    outcome = program("compare", "run", "a:b.txt", "--metrics", "bleu")
    gain = 100 - sacrebleu.corpus_bleu(WORSE, [REFERENCES], tokenize="none").score
    cells = ["a:b.txt", "1", "100.00", "1.000", f"{gain:+.2f}", "<0.001"]
    assert (outcome.out.splitlines()[3].split(), outcome.err) == (cells, "")


def test_the_tables_never_replace_a_compared_file(program, tmp_path):
    finished(tmp_path / "a")
    (tmp_path / "moses.txt").write_text("\n".join(REFERENCES))
    assert "would be lost" in program("compare", "a", "moses.txt", "--output", "a/../moses").error
    assert (tmp_path / "moses.txt").read_text() == "\n".join(REFERENCES)


def test_a_file_that_does_not_fit_is_named(tmp_path, caplog):
    run = finished(tmp_path / "run").path
    with pytest.raises(InputError, match="short has 29 lines and the test split has 30"):
        compare(run, write(tmp_path / "short", WORSE[1:]))
    with pytest.raises(InputError, match="at least one run"):
        compare(tmp_path / "short")
    with pytest.raises(InputError, match="absent: no such run or file"):
        compare(run, tmp_path / "absent")
    compare(run, write(tmp_path / "f", [s.lower().replace(".", " .") for s in WORSE]), metrics=[])
    assert "f: it differs from the references in tokenisation and casing" in caplog.text


def test_runs_that_process_text_differently_are_scored_alike(tmp_path):
    lowered = [line.lower() for line in WORSE]
    plain = finished(tmp_path / "a")
    raw = finished(
        tmp_path / "b", {"hiero": lowered}, scoring={"tokenize": "13a", "lowercase": True}
    )
    comparison = compare(plain.path, raw.path, metrics=[])
    expected = sacrebleu.corpus_bleu(WORSE, [REFERENCES], lowercase=True).score
    assert [row.scores["bleu"][0] for row in comparison.rows] == pytest.approx([expected] * 2)
    assert "case:lc|eff:no|tok:13a" in comparison.signatures[0]


@pytest.mark.parametrize(
    ("split", "results", "columns", "note"),
    [
        ("test", {"seen": {"test": 0.03}}, "gain p", "BLEU: nrefs"),
        ("dev", {}, "gain", "chosen on dev"),
        ("tune", {}, "", "fitted to these sentences"),
        ("test", {"seen": {"test": 0.4}}, "", "40% of this text"),
    ],
)
def test_only_unseen_sentences_give_significance(split, results, columns, note, tmp_path):
    run = finished(tmp_path, {"hiero": WORSE, "more": REFERENCES}, [split], **results)
    comparison = compare(f"{tmp_path}:hiero", tmp_path, split=split, metrics=["chrf"])
    titles = [word for column in columns.split() for word in (column, "(BLEU)")]
    assert comparison.table().split("\n")[0].split()[4:] == [*titles, "chrF"]
    assert (comparison.rows[1].p_value is None) == (columns != "gain p")
    assert note in str(comparison)
    *notes, legend = comparison.notes
    assert legend.startswith("Scores are on")
    below = "\n".join(notes), "\n".join(comparison.signatures)
    assert closing_table(run).endswith("\n\n".join(filter(None, below)))


def test_a_test_set_that_was_tuned_on_is_noticed(corpus, train_cli):
    outcome = train_cli(data__test__src=corpus / "tune.syn", data__test__tgt=corpus / "tune.en")
    assert "tune.syn:1: this sentence is also in the tune split, as are 30 of the 30" in outcome.err
    assert "100% of this text" in outcome.out


def test_the_closing_table_tells_of_idle_steps_and_of_a_loss_on_dev(tmp_path):
    reports = {
        "hiero": {"dev": {"bleu": 30.0}, "kept": 1, "iterations": [{}, {}]},
        "joint": {"dev": {"bleu": 29.0}},
        "post": {"dev": {"bleu": 29.0}, "kept": 0, "iterations": [{}, {}]},
    }
    table = closing_table(finished(tmp_path, dict.fromkeys(reports, WORSE), reports=reports))
    assert table.count("kept its starting weights") == 1
    assert "post kept its starting weights: no iteration did clearly better on dev." in table
    assert "post, is worse on dev than hiero (BLEU 29.00 against 30.00)" in table
    assert "system.steps.joint=null system.steps.post=null" in table
    reports["post"]["dev"]["bleu"] = 30.0
    run = finished(tmp_path, dict.fromkeys(reports, WORSE), reports=reports)
    assert "Warning" not in closing_table(run)


def test_one_call_compares_systems_across_corpora(program, tmp_path):
    other = [line.replace("café", "shop") for line in REFERENCES]
    for tgt, references, metric in ("en", REFERENCES, "bleu"), ("cni", other, "chrf"):
        for system, lines in {"hiero": WORSE, "best": references}.items():
            settings = {"data.dir": "my/text", "data.src": "es", "data.tgt": tgt}
            settings |= {"system.name": system, "text.subwords": 4000 * (tgt == "cni")}
            path = tmp_path / f"{tgt}-{system}"
            finished(path, {system: lines}, settings=settings, references=references, metric=metric)
    write(tmp_path / "moses.txt", WORSE)
    typed = "en-hiero", "en-best", "cni-best", "moses=moses.txt", "cni-hiero"
    lines = program("compare", *typed, "--html", "page.html").out.splitlines()
    bleu = f"{sacrebleu.corpus_bleu(WORSE, [REFERENCES], tokenize='none').score:.2f}"
    chrf = f"{sacrebleu.corpus_chrf(WORSE, [other]).score:.2f}"
    assert [line.split() for line in (*lines[:2], *lines[3:6])] == [
        ["system", "runs", "text", "es-en", "text", "es-cni"],
        ["BLEU", "chrF"],
        ["hiero", "1", bleu, chrf],
        ["best", "1", "100.00*", "100.00*"],
        ["moses", "1", "–", chrf],
    ]
    assert lines[3].rindex(".") == lines[4].rindex(".")
    assert "Within a row, the corpora differ in text.subwords." in lines
    assert lines[-1].startswith("(text es-cni) chrF: nrefs:1")
    assert "<h1>text es-cni</h1>" in (tmp_path / "page.html").read_text()
    without_baseline = program("compare", "en-hiero", "cni-best", "moses.txt").out
    assert "*" not in without_baseline
    assert "(text es-cni) The first system is missing" in without_baseline
    assert "several corpora" in program("compare", *typed, "--source", "moses.txt").error


@pytest.mark.parametrize(
    ("reference", "options", "theirs"),
    [
        ("The café, they say, is open.", [], {}),
        ("The café, they say, is open.", ["--tokenize=none", "--lowercase"], {"tokenize": "none"}),
        ("这个函数返回一个 Python 列表。", [], {"tokenize": "zh"}),
        ("私は昨日、友達と東京へ行きました。", [], {"tokenize": "char"}),
    ],
)
def test_files_alone_are_scored_as_by_sacrebleu(reference, options, theirs, program, tmp_path):
    ours, references = [reference[:-3].lower()] * 2, [[reference] * 2, [reference[2:], "other"]]
    write(tmp_path / "ours", ours)
    write(tmp_path / "a", [*references[0], "", ""])
    write(tmp_path / "b", references[1])
    outcome = program("compare", "--reference", "a", "ours", "--reference", "b", *options)
    metric = sacrebleu.BLEU(**theirs, lowercase=bool(options))
    assert (
        outcome.out.splitlines()[2].split()[2]
        == f"{metric.corpus_score(ours, references).score:.2f}"
    )
    assert f"BLEU: {metric.get_signature()}" in outcome.out


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ("--reference ref short", "short has 29 lines and ref has 30"),
        ("--reference short a", "a has 30 lines and short has 29"),
        ("--reference ref a --source short", "short has 29 lines"),
        ("--reference empty empty", "empty: it has no text"),
        ("--reference absent a", "absent: No such file"),
        ("--reference ref a --tokenize spm", "tokenize"),
        ("--reference ref a --html p.html --sentences 0", "sentences"),
        ("--reference ref a --html ./ref", "would be lost; change --html"),
        ("--reference ref --html short a", "short exists and is not a page"),
    ],
)
def test_mistakes_with_files_are_named_and_lose_nothing(typed, error, program, tmp_path):
    files = {"ref": REFERENCES, "a": WORSE, "short": WORSE[1:], "empty": []}
    written = {
        write(tmp_path / n, lines): (tmp_path / n).read_bytes() for n, lines in files.items()
    }
    assert error in program("compare", *typed.split()).error
    assert all(path.read_bytes() == content for path, content in written.items())


def test_a_page_of_a_run_with_networks_needs_no_torch(adnn_run, tmp_path):
    script = "from adnn_torch.cli.programs import *; compare(); assert 'torch' not in sys.modules"
    typed = [f"{adnn_run.folder}:hiero", adnn_run.folder, "--html", tmp_path / "page.html"]
    subprocess.run([sys.executable, "-c", script, *typed], check=True, cwd=ROOT)
    assert "occurrences in the training text" in (tmp_path / "page.html").read_text()
