"""Which optimiser and lambda a run gets, and what older commands and programs go on meaning."""

import pytest

from adnn_torch import Trainer
from adnn_torch.training.compose import checked, compose
from adnn_torch.training.steps import tuner_of

OURS = "adnn_torch.optim.ConjugateGradient"


def trainer_of(command):
    config = checked(compose(command.split()))
    return tuner_of(config, config.steps["joint"])


@pytest.mark.parametrize(
    "system", ["adnn_e", "adnn_d", "adnn_ae", "custom features.custom._target_=a.B"]
)
def test_networks_are_trained_by_preconditioned_conjugate_gradient(system):
    optimizer = trainer_of(f"system={system}").optimizer
    assert optimizer["_target_"] == OURS
    assert optimizer["radius"] > 0


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("optimizer.lr=0.5", {"_target_": "torch.optim.Adam", "lr": 0.5}),
        (
            "+optimizer.momentum=0.9 optimizer._target_=torch.optim.SGD",
            {"_target_": "torch.optim.SGD", "lr": 0.01, "momentum": 0.9},
        ),
        ("optimizer=cg", {"_target_": OURS, "max_iter": 3}),
        ("preset=paper optimizer._target_=my.Own", {"_target_": "my.Own", "max_iter": 3}),
    ],
)
def test_an_optimisers_settings_mean_what_they_did_when_adam_was_the_default(command, expected):
    assert trainer_of(command).optimizer == expected


def test_a_setting_of_the_default_optimiser_keeps_it():
    assert trainer_of("optimizer.radius=0.5").optimizer["_target_"] == OURS


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("system=adnn_e", 100_000),
        ("system=adnn_d", 900),
        ("system=adnn_e objective=max_margin", 100),
        ("system=adnn_d objective=max_margin objective.loss_weight=7", 7),
        ("system=adnn_e objective=max_margin trainer.loss_weight=5", 5),
        ("preset=paper", 30),
    ],
)
def test_lambda_for_4500_sentences(command, expected):
    trainer = trainer_of(command)
    assert (trainer.loss_weight or trainer.objective.suitable_loss_weight(4500)) == expected


def test_the_preset_draws_pros_pairs_uniformly():
    objective = trainer_of("preset=paper").objective
    assert (objective.pairs.draws, objective.pairs.keep, objective.by_length) == (5000, 50, False)


def test_a_trainers_lambda_is_a_number_that_a_program_can_scale():
    assert Trainer().loss_weight * 2 == 20_000
