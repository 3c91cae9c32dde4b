"""No step makes a system worse: which sentences each gets, and what is left of one that fails."""

import pytest
import torch

from adnn_torch import Rescorer, System, train
from adnn_torch.training.stages.tuning import FirstPassStep, SecondPassStep
from adnn_torch.tuning.evidence import Result
from adnn_torch.tuning.gradient.trainer import Trainer
from adnn_torch.tuning.loop import Tuning
from tests.helpers import BEAM, CROSS_FIT, lines_of, write

HYBRID = BEAM | {"system": "hybrid", "tuner.select": "best", "system.steps.hybrid.iterations": 1}
HYBRID |= {f"system.steps.{step}": None for step in ("joint", "context", "best")}


@pytest.fixture
def without_dev(tiny, own_corpus, tmp_path):
    """80 tuning sentences."""
    for side in "syn", "en":
        lines = lines_of(own_corpus / f"train.{side}")
        write(own_corpus / f"tune.{side}", lines[:80])
        write(own_corpus / f"train.{side}", lines[80:])
    places = {"data.dir": own_corpus, "cache_dir": tmp_path / "cache", "run_dir": tmp_path / "run"}
    return tiny | places | {"data.dev.lines": 0, "trainer.select": "best"}


@pytest.fixture
def sentences(monkeypatch):
    """For each step, the sources that it is tuned on, and those that judge it."""
    seen = []

    def spy(stage, work, sets=FirstPassStep._sets):
        parts = (part.source_words if part else [] for part in (stage.tuning, stage.dev))
        seen.append([{" ".join(words) for words in part} for part in parts])
        return sets(stage, work)

    for kind in FirstPassStep, SecondPassStep:
        monkeypatch.setattr(kind, "_sets", spy)
    return seen


@pytest.mark.parametrize("is_kept", [True, False])
def test_later_steps_get_only_what_a_kept_wide_step_has_not_seen(
    is_kept, without_dev, sentences, monkeypatch
):
    monkeypatch.setattr(Tuning, "convinces", lambda *_: is_kept)
    monkeypatch.setattr("adnn_torch.tuning.loop.evidence", lambda *_: 1)
    monkeypatch.setattr(Result, "length_error", lambda *_: 0)
    train(without_dev, system="sparse", extra=["mbr"], tuners={"sparse.iterations": 1})
    (every, no_judge), (fitted, judging), (later, _) = sentences
    assert not no_judge
    assert fitted | judging == every
    assert len(every) / 5 < len(judging - fitted) <= len(every) / 3
    assert later == (judging if is_kept else every)


@pytest.mark.parametrize("folds", [CROSS_FIT, {"cross_fit.sentences": 0}], ids=["folds", "none"])
def test_a_network_leaves_sentences_to_post_training(folds, without_dev, sentences, monkeypatch):
    trained_on, batches = set(), Trainer._batches

    def spy(*arguments):
        for pool, batch in batches(*arguments):
            words = pool.table.source_vocabulary.spell(pool.table.sentences)
            trained_on.update(map(" ".join, words))
            yield pool, batch

    monkeypatch.setattr(Trainer, "_batches", spy)
    train(without_dev | folds, system="adnn_e")
    (every, _), _, (later, _) = sentences
    assert len(trained_on) > 50
    assert len(later & trained_on) <= 2  # the corpus repeats a few sentences
    assert (later == every) == bool(folds["cross_fit.sentences"])


def test_a_beam_that_does_harm_is_left_out(tiny, corpus, tmp_path):
    settings = {"beam.rivals": 0, "+system.steps.again": {"beam": True, "add": ["perverse"]}}
    settings |= {"+features.perverse": {"_target_": f"{__name__}.Perverse"}}
    settings |= {"system.steps.hybrid.iterations": 0}  # so that it trusts its poor network
    run = train(tiny | HYBRID | settings, run_dir=tmp_path)
    steps = run.results["steps"]
    assert (
        max(i["dev"]["bleu"] for i in steps["hybrid"]["iterations"]) < steps["hiero"]["dev"]["bleu"]
    )
    assert run.system.beam_size is None
    first_pass = lines_of(tmp_path / "translations/test.hiero.txt")
    assert run.system.translate(lines_of(corpus / "test.syn")) == first_pass
    assert "hybrid was left out" in repr(run)


def test_a_beam_that_cannot_reach_the_length_says_so(tiny, tmp_path, caplog):
    settings = {"system": "transformer", "beam.forest": True, "tuner.length_ratio": 3}
    step = train(tiny | BEAM | settings, run_dir=tmp_path).results["steps"]["transformer"]
    assert step["missed_length_ratio"] == 3
    assert "length_ratio=3 is out of reach" in caplog.text


class Perverse(Rescorer):
    initial_weight = 50.0
    calls = 0

    def forward(self, hypotheses):
        Perverse.calls += 1
        return torch.sin(hypotheses.words.sum(1).float())


def test_a_useless_rescorer_gets_no_weight_and_is_not_run(adnn_run, corpus):
    system = System.load(adnn_run.folder / "model", threads=1)
    sources, references = lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en")
    before = system.bleu(sources, references).bleu
    system.add("perverse", Perverse)
    system.tune(sources, references)
    calls = Perverse.calls
    assert system.bleu(sources, references).bleu == pytest.approx(before, abs=1)  # but for ties
    assert Perverse.calls == calls
    assert system.kbest(sources[0], 1)[0].features["perverse/0"] != 0
