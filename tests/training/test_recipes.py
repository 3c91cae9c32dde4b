"""The recipes in `conf/`."""

import pytest

from adnn_torch import InputError, train
from adnn_torch.training.compose import checked, compose
from adnn_torch.training.steps import tuner_of
from tests.helpers import KINDS, lines_of


@pytest.mark.parametrize("setting", ["joint.cross_fit=false", "joint={add:[network]}"])
def test_a_setting_of_a_step_that_a_system_leaves_out_is_a_clear_error(setting):
    with pytest.raises(InputError, match="null here"):
        compose(["system=hybrid", f"system.steps.{setting}"])


def test_the_hybrid_recipe_trains_every_step_and_its_model_has_every_part(tiny, corpus, tmp_path):
    run = train(tiny | KINDS["hybrid"], run_dir=tmp_path / "run")
    steps = run.results["steps"]
    assert list(steps) == ["hiero", "context", "best", "hybrid"]
    assert all(len(step["iterations"]) == 2 for step in steps.values())  # the start, and an update
    assert list(run.system.model.features) == ["lexicon", "selection", "nnjm", "sparse"]
    assert run.system.beam_size == KINDS["hybrid"]["beam.size"]
    sources, references = (lines_of(corpus / f"test.{side}") for side in ("syn", "en"))
    assert run.system.translate(sources) == lines_of(run.folder / "translations/test.hybrid.txt")
    # So small a network knows nothing, and the forest must carry the beam.
    assert run.system.bleu(sources, references).bleu > 0.8 * steps["hiero"]["test"]["bleu"] > 20


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("system=adnn_d", 4500 / 5),
        ("system=adnn_d objective=max_margin objective.loss_weight=7", 7),
        ("system=adnn_e objective=max_margin objective.loss_weight=7", 7),
        ("system=adnn_e objective=max_margin objective.loss_weight=7 trainer.loss_weight=5", 5),
    ],
)
def test_lambda_is_the_trainers_or_the_objectives_or_else_suits_the_data(command, expected):
    config = checked(compose(command.split()))
    trainer = tuner_of(config, config.steps["joint"])
    assert (trainer.loss_weight or trainer.objective.suitable_loss_weight(4500)) == expected
