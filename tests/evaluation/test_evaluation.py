import json
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
import sacrebleu
from sacrebleu.significance import PairedTest

from adnn_torch import InputError, Run, compare, train
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.evaluation.bleu import Bleu, quality
from adnn_torch.evaluation.comparison import compare_systems, format_p
from adnn_torch.evaluation.metrics import Scoring, evaluate
from adnn_torch.evaluation.references import References
from adnn_torch.text.source import Source
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.vocabulary import Vocabulary
from tests.helpers import lines_of, write

RANDOM = np.random.default_rng(0)
METRICS = ["bleu", "chrf", "ter"]
REFERENCES = [" ".join(RANDOM.choice(list("abcdefgh"), 12)) for _ in range(150)]


def noisy(rate, seed):
    random = np.random.default_rng(seed)
    return [
        " ".join("x" if random.random() < rate else w for w in line.split()) for line in REFERENCES
    ]


def test_scores_are_sacrebleus():
    hypotheses, references = noisy(0.3, 1)[:30], [REFERENCES[:30], noisy(0.1, 2)[:30]]
    result = evaluate(hypotheses, references, Scoring(), ["chrf", "ter"])
    assert result["bleu"] == pytest.approx(
        sacrebleu.corpus_bleu(hypotheses, references, tokenize="none").score
    )
    assert result["chrf"] == pytest.approx(sacrebleu.corpus_chrf(hypotheses, references).score)
    assert result["ter"] == pytest.approx(sacrebleu.corpus_ter(hypotheses, references).score)
    assert result["bleu_signature"].startswith("nrefs:2|case:mixed|eff:no|tok:none")


def test_unequal_counts_are_refused():
    with pytest.raises(InputError, match="149 translations, but references of 150"):
        evaluate(REFERENCES[1:], [REFERENCES], Scoring(), [])


def assert_as_the_command(result, hypotheses, references, *options):
    command = [sys.executable, "-m", "sacrebleu", references, "-i", hypotheses, "-w", "6"]
    printed = subprocess.check_output([*command, "-m", *METRICS, *options])
    for name, theirs in zip(METRICS, json.loads(printed), strict=True):
        assert result[name] == pytest.approx(theirs["score"], abs=1e-5)
        assert result[f"{name}_signature"] == theirs["signature"]


def test_scores_are_the_commands_on_the_users_own_files(own_corpus, train_cli, tmp_path):
    for path in own_corpus.glob("*.en"):
        write(path, [line.replace("the", "thé") for line in lines_of(path)])
    references = lines_of(own_corpus / "test.en")
    references[2:] = [unicodedata.normalize("NFD", line) for line in references[2:]]
    references[0] = references[0].replace(" ", "\u00a0")
    write(own_corpus / "test.en", references)
    outcome = train_cli(data__dir=own_corpus, metrics="[bleu,chrf,ter]")
    first = next(n for n, line in enumerate(references, 1) if "\u0301" in line)
    assert f"test.en:{first}: this reference is not in Unicode's NFC" in outcome.err
    result = Run(tmp_path / "run").results["steps"]["hiero"]["test"]
    translations = tmp_path / "run/translations/test.hiero.txt"
    assert_as_the_command(result, translations, own_corpus / "test.en", "-tok", "none")
    assert f"{result['bleu']:.2f}" in outcome.out


def test_ter_counts_chinese_characters(tmp_path):
    hypotheses, references = ["我去学校然后回家"], ["我去公园然后回家"]
    result = evaluate(hypotheses, [references], Scoring("zh"), METRICS)
    assert result["ter"] == pytest.approx(100 * 2 / 8)
    files = write(tmp_path / "ours", hypotheses), write(tmp_path / "theirs", references)
    assert_as_the_command(result, *files, "-tok", "zh", "--ter-normalized", "--ter-asian-support")


def test_a_blank_is_no_reference():
    hypothesis, reference = "a b c d e", "a b c d e f g h i j k l"
    expected = 100 * np.exp(1 - 12 / 5)  # every n-gram matches, so only the brevity penalty is left
    result = evaluate([hypothesis], [[reference], [" "]], Scoring(), [])
    assert result["bleu"] == pytest.approx(expected)
    assert result["bleu_signature"].startswith("nrefs:1")
    vocabulary = Vocabulary(reference.split())
    in_tuning = References(
        HeldOut([Source(["x"])], [[reference.split(), []]]), vocabulary, Tokenizer()
    )
    statistics = in_tuning.statistics(
        Bleu(), vocabulary.encode([hypothesis.split()]), np.array([0, 1])
    )
    assert quality(statistics).bleu == pytest.approx(expected)


def test_the_bootstraps_floor_is_a_bound():
    comparison = compare_systems({"a": [noisy(0.5, 1)], "b": [REFERENCES]}, [REFERENCES], Scoring())
    assert format_p(comparison.rows[1].p_value) == "<0.001"


@pytest.mark.parametrize("rate", [0.3, 0.28, 0.2])
def test_significance_agrees_with_sacrebleus_randomisation_test(rate):
    systems = {"a": noisy(0.3, 1), "b": noisy(rate, 2)}
    ours = compare_systems(
        {n: [lines] for n, lines in systems.items()}, [REFERENCES], Scoring()
    ).rows[1]
    metrics = {"BLEU": sacrebleu.BLEU(tokenize="none")}
    _, theirs = PairedTest(list(systems.items()), metrics, [REFERENCES], "ar", n_samples=2000)()
    assert ours.p_value == pytest.approx(theirs["BLEU"][1].p_value, abs=0.06)


def test_unstable_tuning_weakens_a_gain():
    baseline, systems = [noisy(0.3, 1)] * 3, {"steady": [0.24] * 3, "unstable": [0.1, 0.31, 0.36]}
    runs = {"baseline": baseline} | {
        n: [noisy(r, s) for s, r in enumerate(rates)] for n, rates in systems.items()
    }
    _, steady, unstable = compare_systems(runs, [REFERENCES], Scoring()).rows
    assert steady.p_value < 0.05 < unstable.p_value
    assert unstable.gain > 0


def test_runs_are_grouped_by_all_but_their_seed(tiny, program, tmp_path):
    runs = {"a": {"seed": 1}, "b": {"seed": 2}, "c": {"pop_limit": 3}}
    folders = [
        train(tiny | changes, system="hiero", run_dir=tmp_path / n).folder
        for n, changes in runs.items()
    ]
    outcome = program("compare", *folders, "--output", tmp_path / "table")
    rows = outcome.out.splitlines()
    assert rows[2].split()[:3] == ["hiero", "(pop_limit=10)", "2"]
    assert rows[3].split()[:3] == ["hiero", "(pop_limit=3)", "1"]
    assert "chrF: nrefs:1" in outcome.out
    assert r"pop\_limit=10" in (tmp_path / "table.tex").read_text()
    assert lines_of(tmp_path / "table.md")[2].startswith("| hiero (pop_limit=10) |      2")


def test_different_test_sets_are_refused(tiny, own_corpus, adnn_run, tmp_path):
    write(own_corpus / "test.en", lines_of(own_corpus / "test.en")[::-1])
    other = train(tiny | {"data.dir": own_corpus}, system="hiero", run_dir=tmp_path / "run")
    with pytest.raises(InputError, match="different test sets"):
        compare(adnn_run, other)
    assert (
        len(compare(f"{adnn_run.folder}:hiero", adnn_run, other, split="dev", metrics=[]).rows) == 3
    )
