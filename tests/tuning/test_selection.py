"""Which iteration is kept, and what happens to a length that cannot be reached."""

import numpy as np
import pytest
import torch

from adnn_torch import Mira, RuleFeature, System
from adnn_torch.evaluation.custom import Custom
from adnn_torch.second_pass.reranker import Reranker
from adnn_torch.second_pass.settings import RerankerSettings
from adnn_torch.tuning.evidence import Result, evidence
from adnn_torch.tuning.length import word_bonus
from adnn_torch.tuning.loop import Tuning, tune
from adnn_torch.tuning.pool import Judged
from adnn_torch.tuning.reranker import RerankerTuning
from adnn_torch.tuning.tuner import Tuner
from tests.helpers import ROOT, lines_of

SENTENCES = 400


class Mean:
    """Its standard error is the textbook's."""

    def statistics(self, hypothesis, references): ...

    def score(self, sums):
        return sums[:, 0] / sums[:, 1]


def result(errors, length=1.0):
    """A score that is so many standard errors above that of `result(0)`."""
    noise = np.resize([-1, 1], SENTENCES) * (errors != 0)
    scores = 50 + noise + errors / SENTENCES**0.5
    ones = np.ones(SENTENCES)
    return Result(Custom(Mean), np.c_[10 * length * ones, 10 * ones, scores, ones], 0.0)


class Scripted(Tuning):
    def __init__(self, results, weights, has_dev=True, **options):
        super().__init__(Tuner(len(results) - 1, **options), results[0], has_dev and results[-1])
        self.results, self.weights = results, weights

    def iterate(self, round, history):
        parameters = {"weights": torch.full((self.weights,), round.number)}
        return dict.fromkeys(self.sets, self.results[round.number]), parameters

    def finish(self, parameters, kept):
        assert (parameters["weights"] == kept).all()
        return {}

    def state_dict(self):
        return {}

    def load_state_dict(self, state): ...


def kept(errors, *arguments, **options):
    return tune(Scripted([result(e) for e in errors], *arguments, **options)).kept


def test_evidence_is_the_gain_in_standard_errors():
    assert evidence([result(3)], [result(0)]) == pytest.approx(3, rel=0.1)
    assert evidence([result(3)] * 4, [result(0)] * 4) == pytest.approx(6, rel=0.1)
    assert evidence([result(2)], [result(2)]) == 0


def test_more_weights_need_more_evidence():
    assert kept([0, 0.2], 10) == 0
    assert kept([0, 0.2, 1.2, 0.9], 10) == 2
    assert kept([0, 0.2, 1.2, 0.9], 10_000) == 0
    assert kept([0, 2.5, -1], 10_000) == 1
    assert kept([0, 2.5, -1], 10_000, select="last") == 2


def test_the_sentences_that_were_tuned_on_need_more_still():
    assert kept([0, 1.2], 10, has_dev=False) == 0
    assert kept([0, 2.5], 10, has_dev=False) == 1
    assert kept([0, 9], 10_000, has_dev=False) == 0


def test_a_dev_set_that_is_the_tuning_set_is_not_held_out():
    tuning = Scripted([result(0), result(1.2)], 10)
    tuning.sets["dev"] = tuning.sets["tune"]
    assert tune(tuning).kept == 0


def test_any_gain_replaces_untuned_weights():
    tuning = Scripted([result(0), result(0.2)], 10)
    tuning.untuned = True
    assert tune(tuning).kept == 1


def test_the_length_that_was_asked_for_comes_before_the_score():
    results = [result(0, 1.0), result(-5, 1.2), result(-3, 1.19), result(9, 1.1)]
    outcome = tune(Scripted(results, 10, length_ratio=1.2))
    assert (outcome.kept, outcome.notes) == (2, {})
    assert tune(Scripted(results, 10, length_ratio=None)).kept == 3
    outcome = tune(Scripted(results, 10, length_ratio=2))
    assert (outcome.kept in (1, 2), outcome.notes) == (True, {"missed_length_ratio": 2})


def test_a_resumed_tuning_still_judges_against_the_start(tmp_path):
    results = [result(e) for e in (0, 1.5, 1.8, 1.9)]
    broken = Scripted(results, 10_000)
    broken.results = results[:2]
    with pytest.raises(IndexError):
        tune(broken, checkpoint=tmp_path / "checkpoint")
    resumed = Scripted(results, 10_000)
    resumed.results = [None, None, *results[2:]]
    outcome = tune(resumed, checkpoint=tmp_path / "checkpoint")
    assert outcome.report == tune(Scripted(results, 10_000)).report
    assert outcome.kept == 0


def test_a_bonus_goes_no_further_than_it_has_an_effect():
    lengths = np.tile([16, 14], 50)  # the shorter is 0.2 to 0.6 behind, and the references have 10
    scores = np.c_[np.zeros(50), -np.linspace(0.2, 0.6, 50)].ravel()
    lists = Judged(None, np.arange(51) * 2, np.c_[lengths, np.full(100, 10)])
    bonus = word_bonus(lists, scores, lengths, 1.0, 5.0)
    assert bonus == pytest.approx(-0.3, abs=0.02)
    assert word_bonus(lists, scores + bonus * lengths, lengths, 1.0, 5.0) == 0


@pytest.mark.parametrize("length", [99, 100, 101])
def test_a_length_that_no_bonus_would_mend_gets_none(length):
    lengths = np.tile([length, length], 50)
    lists = Judged(None, np.arange(51) * 2, np.c_[lengths, np.full(100, 100)])
    assert word_bonus(lists, np.zeros(100), lengths, 1.0, 5.0) == 0


def test_mbr_is_not_taken_for_undoing_the_length(adnn_run, corpus, monkeypatch):
    """In place of MBR stands an oracle, which gains much by going back to a ratio of 1."""
    system = System.load(adnn_run.folder / "model", threads=1)
    first_pass = system._first_pass
    sentences = system._tuning_set(lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en"))

    def oracle(metric, kbest, scores, sharpnesses):
        return [metric.sentence_gain(sentences.statistics(kbest.words, kbest.offsets))]

    def sharpness(ratio):
        reranker = Reranker(RerankerSettings(k=100), system.model, {}, {}, {}, None)
        reranker.weights["words"] -= 10 * system.model.nat
        tuning = RerankerTuning(
            first_pass, reranker, Mira(0, "best", ratio), sentences, None, [1], ()
        )
        outcome = tune(tuning)
        return outcome.scores["tune"].length_ratio, outcome.notes["mbr_sharpness"]

    monkeypatch.setattr("adnn_torch.tuning.reranker.expected_gains", oracle)
    short, when_free = sharpness(None)
    assert short < 0.93
    assert (when_free, sharpness(short)[1]) == (1, None)


class Noise(RuleFeature):
    def forward(self, rules):
        return rules.tensor(np.sin(rules.ids).astype(np.float32))[:, None]


def test_a_new_feature_is_judged_against_a_start_of_the_right_length(corpus):
    system = System.load(ROOT / "tests/stored/v2/hiero/model", threads=1)
    tuning = lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en")
    weights = system.model.dense_weights
    system.model.replace_dense(weights | {"words": weights["words"] - 2 * system.model.nat})
    before = system.bleu(*tuning).length_ratio
    system.add("noise", Noise)
    start = system.tune(*tuning, Mira(1), dev=tuning, k=30)[0]["tune"].length_ratio
    assert before < 0.95 < 0.97 < start


def test_an_unreachable_length_is_reported_and_does_not_run_away(adnn_run, corpus, caplog):
    sources, references = lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en")
    sizes = []
    for iterations in 3, 6:
        system = System.load(adnn_run.folder / "model", threads=1)
        system.tune(sources, references, Mira(iterations, "last", 0.1), k=10)
        sizes.append(system.model.dense_weights["words"] / system.model.nat)
    assert "length_ratio=0.1 is out of reach" in caplog.text
    assert sizes[1] == pytest.approx(sizes[0], abs=0.5)
    assert abs(sizes[1]) < 5
