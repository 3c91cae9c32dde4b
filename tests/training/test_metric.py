"""Runs with each kind of metric, and the choice of one."""

import json

import numpy as np
import pytest
import sacrebleu
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from adnn_torch import InputError, Mert, Run, System, compare, train
from tests.helpers import BEAM, WordF1, lines_of, write

OWN = "tests.helpers.WordF1"


def split_of(corpus, split):
    return lines_of(corpus / f"{split}.syn"), lines_of(corpus / f"{split}.en")


def word_f1(lines, references):
    rows = [WordF1().statistics(a, [b]) for a, b in zip(lines, references, strict=True)]
    return WordF1().score(np.sum(rows, 0, keepdims=True))[0]


@pytest.fixture(scope="module")
def chrf_run(tiny, tmp_path_factory):
    return train(tiny, metric="chrf++", extra=["mbr"], run_dir=tmp_path_factory.mktemp("chrf"))


def test_a_run_reports_its_metric_everywhere(chrf_run, corpus):
    sources, references = split_of(corpus, "dev")
    lines = lines_of(chrf_run.folder / "translations/dev.joint.txt")
    expected = sacrebleu.corpus_chrf(lines, [references], word_order=2).score
    step = chrf_run.results["steps"]["joint"]
    in_tuning = step["iterations"][step["kept"]]["dev"]
    assert (in_tuning["chrf++"], step["dev"]["chrf++"]) == pytest.approx((expected, expected))
    assert in_tuning["bleu"] == pytest.approx(step["dev"]["bleu"])
    ours, theirs = (len("".join(text).replace(" ", "")) for text in (lines, references))
    assert in_tuning["length_ratio"] == step["dev"]["character_ratio"] == ours / theirs
    (folder,) = (chrf_run.folder / "tensorboard").glob("*joint")
    curve = EventAccumulator(str(folder)).Reload().Scalars("chrf++/dev")
    assert curve[-1].value == pytest.approx(expected)
    assert repr(chrf_run).startswith("chrF++ on the test split")
    final = chrf_run.results["steps"]["mbr"]["dev"]["chrf++"]
    assert chrf_run.system.score(sources, references) == pytest.approx(final)


def test_gains_are_in_the_runs_metric_unless_another_is_given(chrf_run, adnn_run, program, corpus):
    references = corpus / "test.en"
    scores = chrf_run.results["steps"]["mbr"]["test"]
    assert compare(chrf_run, references).rows[1].gain == pytest.approx(100 - scores["chrf++"])
    by_bleu = compare(chrf_run, references, metric="bleu")
    assert by_bleu.rows[1].gain == pytest.approx(100 - scores["bleu"])
    assert "different metrics" in str(compare(chrf_run, adnn_run))
    own = word_f1(lines_of(chrf_run.folder / "translations/test.mbr.txt"), lines_of(references))
    assert (
        f"{100 - own:+.2f}" in program("compare", chrf_run.folder, references, "--metric", OWN).out
    )


def test_a_system_is_tuned_for_its_own_metric_or_a_new_one(chrf_run, corpus, tmp_path):
    system, (tuning, dev) = (
        System.load(chrf_run.folder / "model"),
        (split_of(corpus, s) for s in ("tune", "dev")),
    )
    system._translator.second_pass = None
    before = system.score(*dev), system.bleu(*dev).bleu
    start = system.tune(*tuning, Mert(0), dev=dev, k=5)[0]["dev"]
    assert (start.score, start.bleu) == pytest.approx(before)
    pool = system.pool(*dev, 1)
    assert not np.allclose(pool.gains, pool.bleu)

    own = word_f1(system.translate(dev[0]), dev[1])
    assert system.tune(*tuning, Mert(1), dev=dev, metric=WordF1, k=5)[0]["dev"].score == own
    system.save(tmp_path / "model")
    assert System.load(tmp_path / "model", allow=["tests.helpers"]).metric is WordF1
    untrusting = System.load(tmp_path / "model")
    assert untrusting.translate(dev[0]) == system.translate(dev[0])
    with pytest.raises(InputError, match=f"allow=.{OWN}"):
        untrusting.tune(*tuning)


def test_a_users_metric_drives_a_run_and_its_mbr_must_be_allowed(tiny, corpus, tmp_path):
    run = train(tiny, metric=WordF1, extra=["mbr"], tuner={"select": "last"}, run_dir=tmp_path)
    sources, references = split_of(corpus, "test")
    expected = word_f1(run.system.translate(sources), references)
    assert run.results["steps"]["mbr"]["test"][OWN] == pytest.approx(expected)
    assert repr(run).startswith("WordF1 on")
    assert repr(Run(tmp_path)).startswith("BLEU on")  # reading a run imports nothing
    with pytest.raises(InputError, match=OWN):
        System.load(tmp_path / "model")


@pytest.mark.parametrize("metric", ["chrf", OWN])
def test_a_beam_learns_from_any_metric(metric, tiny, tmp_path):
    settings = {"system": "transformer", "beam.forest": True, "beam.rivals": 0, "metric": metric}
    run = train(tiny | BEAM | settings, run_dir=tmp_path)
    first, *_, last = run.results["steps"]["transformer"]["iterations"]
    assert last["tune"][metric] > first["tune"][metric]


def test_auto_takes_chrf_where_whole_words_seldom_match(adnn_run, train_cli, own_corpus, tmp_path):
    assert adnn_run.results["metric"] == adnn_run.system.metric == "bleu"
    lines = lines_of(own_corpus / "tune.en")
    inflected = [" ".join(w + "ka" * (n % 2) for n, w in enumerate(s.split())) for s in lines]
    write(own_corpus / "tune.en", inflected)
    outcome = train_cli(data__dir=own_corpus)
    assert "the metric is chrF" in outcome.err
    assert outcome.out.startswith("chrF on")
    assert json.loads((tmp_path / "run/model/model.json").read_text())["metric"] == "chrf"


def test_a_wrong_metric_is_refused_before_any_work(train_cli):
    outcome = train_cli(metric="chrF")
    assert "choose one of bleu, chrf, chrf++" in outcome.error
    assert "pairs" not in outcome.err


def test_a_run_for_chrf_counts_characters_and_holds_their_number(tiny, corpus, tmp_path):
    settings = {"metric": "chrf", "tuner.length_ratio": 0.95, "tuner.iterations": 2, "nbest": 30}
    run = train(tiny | settings, system="hiero", run_dir=tmp_path)
    (best,) = run.system.kbest(lines_of(corpus / "test.syn")[0], 1)
    assert best.features["target_characters"] == pytest.approx(len("".join(best.words)) / 10)
    assert run.system.model.dense_weights["target_characters"] < 0
