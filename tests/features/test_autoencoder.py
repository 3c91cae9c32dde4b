"""Training the autoencoder, and the codes that it gives."""

import copy
from dataclasses import replace
from itertools import islice, repeat

import numpy as np
import pytest
import torch
from scipy import sparse

from adnn_torch.base.progress import Monitor
from adnn_torch.features.autoencoder.reconstruction import (
    Reconstruction,
    RuleSamples,
    error_of_mean,
    held_out_error,
)
from adnn_torch.nn.autoencoder import Autoencoder
from adnn_torch.nn.sparse_input import SparseRows
from adnn_torch.training.compose import checked, compose
from experiments.preparing import resources_of, training_data
from tests.nn.test_autoencoder import FEATURES, STACKS, sample


def test_rare_rows_learn_and_absent_ones_rest():
    torch.manual_seed(0)
    random, schedule = np.random.default_rng(0), Reconstruction(decay=0, row_step=0.05)
    model = Autoencoder(FEATURES + 2, STACKS["deep"])
    optimizer, start = schedule.optimizer(model), model.encoder.first.weight
    for number in range(10):
        extra = np.zeros((300, 2), np.float32)
        extra[0, 0] = number == 9  # one rule in 3,000 has the first, and none the second
        batch = sparse.hstack([sample(random, 300), extra], "csr")
        schedule.update(model, optimizer, sparse.csr_array(batch))
    distances = (model.encoder.first.weight - start).square().mean(1).sqrt()
    assert distances[-2:].tolist() == [pytest.approx(0.05, rel=1e-3), 0]


def test_held_out_rules_leave_no_trace():
    model = Autoencoder(FEATURES, STACKS["deep"])
    before = copy.deepcopy(model.state_dict())
    held_out_error(model, sample(np.random.default_rng(0), 21), 10)
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())
    assert model.training


def test_a_deep_code_beats_the_best_linear_one_of_its_size(tmp_path):
    def rules(seed, count):  # one of twelve groups of features, which no plane holds
        groups = np.random.default_rng(seed).integers(12, size=count)
        return sparse.csr_array(np.eye(12, dtype=np.float32)[groups].repeat(5, 1))

    torch.manual_seed(0)
    model = Autoencoder(FEATURES, [(32, "sigmoid"), (2, "sigmoid"), (32, "sigmoid")])
    held_out, schedule = rules(10**6, 1000), Reconstruction(100, 300)
    batches = (rules(seed, 100) for seed in range(300))
    error = schedule.train(model, lambda _: batches, held_out, tmp_path, Monitor())
    variances = np.linalg.eigvalsh(np.cov(held_out.toarray().T))
    assert error < 0.8 * variances[:-2].sum() / 2


def trained(layers, folder, batches=300, starts=None):
    torch.manual_seed(0)
    model, held_out = Autoencoder(FEATURES, layers), sample(np.random.default_rng(10**6), 2000)

    def stream(skip):
        if starts is not None:
            starts.append(skip)
        return (sample(np.random.default_rng(n), 100) for n in range(skip, batches))

    rates = {"inner_rate": 0.01, "output_rate": 0.3, "decay": 1e-4}
    schedule = Reconstruction(100, 300, **rates, check_every=100, checkpoint_minutes=0)
    schedule.train(model, stream, held_out, folder, Monitor())
    return model, held_out


def test_a_linear_autoencoder_finds_the_principal_subspace(tmp_path):
    model, held_out = trained(STACKS["pca"], tmp_path)
    x = held_out.toarray()
    principal = np.linalg.svd(x - x.mean(0), full_matrices=False)[2][:4]
    learned = np.linalg.qr(model.output.weight[:, :-1].numpy())[0]
    assert np.linalg.svd(principal @ learned, compute_uv=False).min() > 0.99


def test_codes_carry_information_and_training_resumes(tmp_path):
    model, held_out = trained(STACKS["deep"], tmp_path / "whole")
    assert held_out_error(model, held_out, 500) < 0.6 * error_of_mean(held_out)
    trained(STACKS["deep"], tmp_path / "broken", batches=250)
    starts = []
    resumed, _ = trained(STACKS["deep"], tmp_path / "broken", starts=starts)
    assert starts == [200]
    assert torch.equal(resumed.encoder.first.rows, model.encoder.first.rows)


@pytest.mark.parametrize("checkpoint_minutes", [0, 60])
def test_training_stops_early_at_the_best_encoder(checkpoint_minutes, tmp_path, monkeypatch):
    errors, encoders = [3, 2, 1, 2, 2, 0], []

    def scripted_error(model, *_):
        encoders.append(model.encoder.first.rows.clone())
        return errors[len(encoders) - 1]

    monkeypatch.setattr(
        "adnn_torch.features.autoencoder.reconstruction.held_out_error", scripted_error
    )
    model, batch = Autoencoder(FEATURES, STACKS["deep"]), sample(np.random.default_rng(0), 20)
    schedule = Reconstruction(check_every=2, patience=2, checkpoint_minutes=checkpoint_minutes)
    assert schedule.train(model, lambda _: iter([batch] * 20), batch, tmp_path, Monitor()) == 1
    assert len(encoders) == 5
    assert torch.equal(model.encoder.first.rows, encoders[2])
    assert not torch.equal(encoders[2], encoders[4])
    assert [path.name for path in tmp_path.glob("encoder-*")] == ["encoder-6.safetensors"]
    assert (tmp_path / "autoencoder.safetensors").exists() == (checkpoint_minutes == 0)


def test_checks_that_gain_little_halve_the_rates_and_then_end_the_training(tmp_path, monkeypatch):
    errors, factors = iter([9, 8.99, 7, 6.99, 6.98, 6.97, 1]), []
    monkeypatch.setattr(
        "adnn_torch.features.autoencoder.reconstruction.held_out_error", lambda *_: next(errors)
    )
    monkeypatch.setattr(Reconstruction, "update", lambda *given: factors.append(given[-1]) or 0)
    model, schedule = Autoencoder(FEATURES, STACKS["pca"]), Reconstruction(check_every=1)
    assert schedule.train(model, lambda _: repeat(None), None, tmp_path, Monitor()) == 6.97
    assert factors == [1, 1, 1 / 2, 1 / 2, 1 / 4, 1 / 8]

    errors, factors = iter([1]), []
    Reconstruction(max_batches=6).train(model, lambda _: repeat(None), None, tmp_path, Monitor())
    assert factors == pytest.approx([1, 1, 1, 1, 2 / 3, 1 / 3])


@pytest.fixture(scope="module")
def resources(tiny):
    small = {"autoencoder.layers": STACKS["deep"], "features.codes.inputs.max_features": FEATURES}
    settings = tiny | small | {"system": "sparse_ae", "autoencoder": "untrained"}
    return resources_of(settings)


@pytest.mark.parametrize("name", ["n3", "n4"])
def test_a_linear_first_layer_does_not_saturate_the_code(name):
    preset = compose(["system=sparse_ae", f"autoencoder={name}"]).autoencoder
    torch.manual_seed(0)
    random, training = np.random.default_rng(0), Reconstruction(**preset.training)
    model = Autoencoder(FEATURES, preset.layers)
    optimizer = training.optimizer(model)
    for _ in range(10):
        training.update(model, optimizer, sample(random, 100))
    codes = model.encoder(SparseRows(sample(random, 100), torch.device("cpu")))
    assert (codes.abs() > 0.45).float().mean() < 0.05


def test_the_control_keeps_its_random_encoder(resources):
    codes = resources.feature("codes").module()
    assert codes.encoder.first.weight.std().item() == pytest.approx(0.3, rel=0.1)
    assert not codes.encoder.first.bias.any()


def test_a_resumed_stream_goes_on_where_it_stopped(resources, monkeypatch):
    monkeypatch.setattr("adnn_torch.features.autoencoder.reconstruction._RULES_PER_CHUNK", 100)
    stream = RuleSamples(resources.feature("codes").module().inputs, training_data(resources), 50)
    whole, resumed = list(islice(stream.batches(0), 4)), next(stream.batches(3))
    assert [(batch != resumed).nnz == 0 for batch in whole] == [False, False, False, True]


def test_the_codes_stage_is_the_sparse_stage_but_for_the_codes_step():
    changes = ["tuners.sparse.pairs.keep=70", "tuners.sparse.l2=0.5"]
    tuners = checked(compose(["system=sparse_ae", *changes])).tuners
    own = {"interpolation": 0.0125, "interpolated": ["codes"], "anchored": False}
    assert tuners["codes"] == replace(tuners["sparse"], **own)
