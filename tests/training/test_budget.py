"""One budget for a run's networks."""

import pytest
from omegaconf import OmegaConf

from adnn_torch import InputError, System, train
from adnn_torch.training.budget import budgeted
from adnn_torch.training.objects import compose_objects

CONTEXT = "lexicon", "selection", "nnjm"


def limits(system, budget, words, **settings):
    specs = OmegaConf.to_object(compose_objects({"system": system} | settings).features)
    return {name: spec.get("training") for name, spec in budgeted(specs, budget, words).items()}


def test_context_networks_are_shortened_alike_and_never_lengthened():
    short, longer, ample = (limits("best", minutes, 500_000) for minutes in (1, 2, 600))
    for name in CONTEXT:
        assert longer[name]["max_words"] == pytest.approx(2 * short[name]["max_words"], abs=2)
    shares = [short[name]["max_words"] / short[name]["usual_epochs"] for name in CONTEXT]
    assert shares == pytest.approx([shares[0]] * 3, rel=1e-3)
    assert ample == limits("best", None, 500_000)


def test_the_transformer_gets_what_the_others_leave():
    def work(system, words, **settings):
        return limits(system, 30, words, **settings)["transformer"]["work"]

    alone = work("transformer", 10**7)
    assert alone > work("hybrid", 10_000) > 0.9 * alone
    assert work("hybrid", 10**7) == pytest.approx(0.75 * alone)
    assert work("hybrid", 10**7, **{"+features.transformer.training.work": 1000}) == 1000


def test_a_run_trains_in_proportion_to_its_budget_and_its_model_keeps_the_width(tiny, tmp_path):
    few = {"data.tune.lines": 4, "data.dev.lines": 2, "data.test.lines": 0, "beam.size": 1}
    settings = tiny | few | {"system": "transformer", "system.steps.transformer.iterations": 0}
    runs = [train(settings, budget=b, run_dir=tmp_path / str(b)) for b in (0.004, 0.012)]
    less, more = (run.results["steps"]["transformer"]["updates"]["transformer"] for run in runs)
    assert less > 2
    assert more == pytest.approx(3 * less, abs=2)
    loaded = System.load(runs[1].folder / "model")
    assert loaded._translator.second_pass.scorers["transformer"].network.dimension == 128
    with pytest.raises(InputError, match="budget"):
        train(settings, budget=0, run_dir=tmp_path / "none")
