"""What `adnn-compare` and a run's closing table say, on run folders written for the purpose."""

import random
from pathlib import Path

import pytest
import sacrebleu

from adnn_torch import InputError, compare
from adnn_torch.base.files import write_json
from adnn_torch.training.comparing import closing_table
from adnn_torch.training.grouping import grouped
from adnn_torch.training.run_folder import RunFolder
from tests.helpers import SAVINGS, write

REFERENCES = [f"The café at number {n} is open, they say." for n in range(30)]
WORSE = [line.replace("open", "shut") for line in REFERENCES]


def finished(path, steps=None, splits=("dev", "test"), settings=None, reports=None, **results):
    run, steps = RunFolder(path), steps or {"hiero": WORSE}
    for split in splits:
        run.write_references(split, [REFERENCES])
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


def test_a_run_does_not_replace_the_baseline():
    base = {"grammar.max_span": 10, "tuner.name": "Pro", "tuner.iterations": 8}
    changes = {}, {"grammar.max_span": 5}, {"tuner.name": "Mert", "tuner.iterations": 9}
    outputs = [(Described(str(n), base | change), "hiero") for n, change in enumerate(changes)]
    assert grouped(outputs) == {
        "hiero (grammar.max_span=10, tuner=Pro)": outputs[:1],
        "hiero (grammar.max_span=5, tuner=Pro)": outputs[1:2],
        "hiero (grammar.max_span=10, tuner=Mert)": outputs[2:],
    }


def test_whole_trainings_with_their_own_alignments_share_a_row():
    seeds = [dict.fromkeys(["seed", "alignment.seed", "embedding.seed"], n) for n in (1, 2)]
    outputs = [(Described(f"/runs/{n}", settings), "hiero") for n, settings in enumerate(seeds)]
    assert grouped(outputs) == {"hiero": outputs}


def test_every_output_is_in_exactly_one_row_with_a_short_name():
    choices = {
        "seed": [1, 2, 3],
        "tuner.name": ["Pro", "Mert"],
        "tuner.iterations": [1, "1", 2],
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
        rows = grouped(outputs + outputs[:1])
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
    assert comparison.table().split("\n")[0].split()[4:] == [*columns.split(), "chrF"]
    assert (comparison.rows[1].p_value is None) == (columns != "gain p")
    assert note in str(comparison)
    assert closing_table(run).endswith(str(comparison))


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
