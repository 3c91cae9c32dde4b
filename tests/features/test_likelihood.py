"""The likelihood loop, under the schedule that most features give it."""

import itertools

import numpy as np
import pytest
import torch
from torch import nn

from adnn_torch import InputError
from adnn_torch.base.errors import TrainingError
from adnn_torch.base.progress import Monitor
from adnn_torch.features import likelihood
from adnn_torch.features.autoencoder.reconstruction import Reconstruction
from adnn_torch.features.likelihood import Schedule, training_options
from adnn_torch.features.transformer.budget import Budget

LENGTHS = np.ones(100, int)


def test_the_rate_warms_up_holds_and_falls(tmp_path):
    layer, weights = nn.Linear(1, 1, bias=False, dtype=float), []

    def loss(epoch, rows):  # under a constant gradient, Adam's step is its rate
        weights.append(layer.weight.item())
        return layer.weight.sum()

    schedule = Schedule(epochs=1, batch_words=1, rate=1)
    schedule.minimise(layer, loss, LENGTHS, "layer", tmp_path, Monitor())
    steps = -np.diff([*weights, layer.weight.item()])
    expected = np.interp(range(1, 101), [0, 4, 38.5, 101], [0, 1, 1, 0])
    assert steps == pytest.approx(expected, abs=1e-6)


def test_a_small_corpus_gets_more_epochs_unless_they_are_given():
    sizes = 10**8, 10**6, 500_000, 100_000, 10
    open_ended = Schedule(epochs=None, usual_epochs=2)
    expected = [0.1, 2, 2, 10, 25]
    assert list(map(open_ended.epochs_over, sizes)) == expected
    assert list(map(Schedule(epochs=2).epochs_over, sizes)) == [0.1, 2, 2, 2, 2]


def test_an_interrupted_training_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    def trained(folder, fatal_call=None):
        torch.manual_seed(0)
        network, calls = nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.Linear(4, 1)), 0
        network.unused = nn.Parameter(torch.zeros(1))  # so Adam has no state for it
        inputs = torch.randn(len(LENGTHS), 3)

        def loss(epoch, rows):
            nonlocal calls
            if (calls := calls + 1) == fatal_call:
                raise KeyboardInterrupt
            return network(inputs[rows]).square().mean()

        schedule = Schedule(epochs=1, batch_words=10, matrix_pace=2)
        schedule.minimise(network, loss, LENGTHS, "net", folder, Monitor(), [network[0].weight])
        return network.state_dict(), calls

    expected, _ = trained(tmp_path)
    monkeypatch.setattr(likelihood, "_SECONDS_PER_CHECKPOINT", -1)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path, fatal_call=7)
    resumed, calls = trained(tmp_path)
    torch.testing.assert_close(resumed, expected, atol=0, rtol=0)
    assert calls == 4


def test_a_loss_that_is_not_finite_ends_the_training(tmp_path):
    layer, scales = nn.Linear(1, 1), itertools.cycle([1, torch.nan])
    with pytest.raises(TrainingError, match="layer is nan in batch 2"):
        Schedule().minimise(
            layer, lambda *_: next(scales) * layer.bias.sum(), LENGTHS, "layer", tmp_path, Monitor()
        )


@pytest.mark.parametrize("cls", [Schedule, Budget, Reconstruction])
def test_a_misspelled_option_is_named(cls):
    with pytest.raises(InputError, match="is 'epoch'; choose one of"):
        training_options(cls, {"epoch": 1})
