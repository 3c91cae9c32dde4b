"""The autoencoder that never forms its output, against a plain dense one that does."""

import copy
from dataclasses import replace
from itertools import islice, repeat
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import sparse, stats

from adnn_torch import InputError
from adnn_torch.base.progress import Monitor
from adnn_torch.features.autoencoder.reconstruction import (
    Reconstruction,
    RuleSamples,
    error_of_mean,
    held_out_error,
)
from adnn_torch.nn.autoencoder import Autoencoder, require_room
from adnn_torch.nn.sparse_input import SparseRows
from adnn_torch.training.compose import checked, compose
from adnn_torch.training.objects import override
from experiments.preparing import resources_of, training_data
from experiments.ranking import ranking_losses

FEATURES = 60
STACKS = {
    "pca": [(4, "linear")],
    "nlca": [(12, "linear"), (4, "sigmoid"), (12, "linear")],
    "deep": [(12, "sigmoid"), (4, "sigmoid"), (12, "sigmoid")],
}


def sample(random, rows, dtype=np.float32):
    """Each row switches on some of four groups of features, with noise."""
    groups = random.random((rows, 4)) < [0.5, 0.4, 0.3, 0.2]
    probability = np.c_[groups.repeat(8, 1) * 0.9, np.full((rows, FEATURES - 32), 0.02)]
    return sparse.csr_array((random.random((rows, FEATURES)) < probability).astype(dtype))


class Dense(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.first = torch.nn.Parameter(model.encoder.first.weight.clone())
        self.bias = torch.nn.Parameter(model.encoder.first.bias.detach().clone())
        self.inner = copy.deepcopy(torch.nn.Sequential(model.encoder.rest, model.decoder))
        self.last = torch.nn.Parameter(model.output.weight.clone())

    def forward(self, batch):
        x = torch.tensor(batch.toarray())
        output = self.inner(x @ self.first + self.bias) @ self.last[:, :-1].T + self.last[:, -1]
        return (output - x).square().sum(1).mean() / 2


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-7), (torch.float32, 5e-3)])
@pytest.mark.parametrize("layers", STACKS.values(), ids=STACKS)
def test_losses_gradients_and_hundreds_of_updates_are_exact(layers, dtype, tolerance, monkeypatch):
    torch.manual_seed(0)
    random, decay, rate = np.random.default_rng(0), 1e-3, 0.05
    model = Autoencoder(FEATURES, layers).to(dtype)
    dense, reconditionings = Dense(model), []
    recondition = model.output._recondition
    monkeypatch.setattr(model.output, "_recondition", lambda: reconditionings.append(recondition()))
    ours = torch.optim.SGD(model.inner_parameters(), rate, weight_decay=decay)
    groups = [
        {"params": [dense.last]},
        {"params": [dense.first, dense.bias, *dense.inner.parameters()]},
    ]
    plain = torch.optim.SGD(groups, rate, weight_decay=decay)

    for _ in range(400):
        batch = sample(random, 16, np.float64 if dtype == torch.float64 else np.float32)
        ours.zero_grad()
        plain.zero_grad()
        expected = dense(batch)
        expected.backward()
        assert model(SparseRows(batch)).item() == pytest.approx(expected.item(), abs=tolerance)
        assert model.descend(SparseRows(batch), rate, 0.1, decay) == pytest.approx(
            expected.item(), abs=tolerance
        )
        for a, b in zip(
            model.inner_parameters(), [dense.bias, *dense.inner.parameters()], strict=True
        ):
            assert (a.grad - b.grad).abs().max() < tolerance
        plain.param_groups[0]["lr"] = model.output.last_rate
        ours.step()
        plain.step()
    assert reconditionings
    assert (model.output.weight - dense.last).abs().max() < tolerance
    assert (model.encoder.first.weight - dense.first).abs().max() < tolerance


def test_each_row_steps_by_its_own_gradients_alone():
    """Against torch's RMSprop, one for each row, that is called only when the row is present."""
    torch.manual_seed(0)
    random, model = np.random.default_rng(0), Autoencoder(FEATURES, [(1, "linear")]).double()
    rows = [row.clone().requires_grad_() for row in model.encoder.first.weight]
    plain = torch.optim.RMSprop(rows, 0.03 * 0.05**0.5, alpha=0.95, eps=0)
    model.output.descend(torch.randn(8, 1).double(), SparseRows(sample(random, 8, float)), 1, 0)
    for _ in range(30):
        batch, dense = sample(random, 8, float), Dense(model)
        dense(batch).backward()
        for row, gradient in zip(rows, dense.first.grad, strict=True):
            row.grad = gradient if gradient.any() else None
        plain.step()
        model.descend(SparseRows(batch), 0.03, 0.1, 0, adaptive=True)
    assert torch.allclose(model.encoder.first.weight, torch.stack(rows), atol=1e-6)


def test_rare_rows_learn_and_absent_ones_rest():
    def distances(**settings):
        torch.manual_seed(0)
        random, schedule = np.random.default_rng(0), Reconstruction(decay=0, **settings)
        model = Autoencoder(FEATURES + 2, STACKS["deep"])
        optimizer, start = schedule.optimizer(model), model.encoder.first.weight
        for number in range(10):
            extra = np.zeros((300, 2), np.float32)
            extra[0, 0] = number == 9  # one rule in 3,000 has the first, and none the second
            batch = sparse.hstack([sample(random, 300), extra], "csr")
            schedule.update(model, optimizer, sparse.csr_array(batch))
        return (model.encoder.first.weight - start).square().mean(1).sqrt()[-2:].tolist()

    assert distances() == [pytest.approx(0.03, rel=1e-3), 0]
    assert distances(input_rate=0.2)[0] < 0.003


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
    errors, paces = iter([9, 8.99, 7, 6.99, 6.98, 6.97, 1]), []
    monkeypatch.setattr(
        "adnn_torch.features.autoencoder.reconstruction.held_out_error", lambda *_: next(errors)
    )
    monkeypatch.setattr(Reconstruction, "update", lambda *given: paces.append(given[-1]) or 0)
    model, schedule = Autoencoder(FEATURES, STACKS["pca"]), Reconstruction(check_every=1)
    assert schedule.train(model, lambda _: repeat(None), None, tmp_path, Monitor()) == 6.97
    assert paces == [1, 1, 1 / 2, 1 / 2, 1 / 4, 1 / 8]

    errors, paces = iter([1]), []
    Reconstruction(max_batches=6).train(model, lambda _: repeat(None), None, tmp_path, Monitor())
    assert paces == pytest.approx([1, 1, 1, 1, 2 / 3, 1 / 3])


@pytest.fixture(scope="module")
def resources(tiny):
    small = {"autoencoder.layers": STACKS["deep"], "features.codes.inputs.max_features": FEATURES}
    settings = tiny | small | {"system": "sparse_ae", "autoencoder": "untrained"}
    return resources_of([override(key, value) for key, value in settings.items()])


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


def test_ranking_loss_is_the_targets_entropy_for_a_perfect_ranking_at_any_scale():
    gains = np.random.default_rng(0).random((5, 4), np.float32)
    statistics, offsets = np.ones((20, 10)), np.arange(0, 21, 4)
    pool = SimpleNamespace(sentences=5, offsets=offsets, gains=gains.ravel(), statistics=statistics)
    least = stats.entropy(np.exp(10 * gains), axis=1).mean()
    assert ranking_losses(pool, 300 * pool.gains).mean() == pytest.approx(least, abs=1e-3)
    assert ranking_losses(pool, -pool.gains).mean() == pytest.approx(np.log(4), abs=0.02)


def test_what_cannot_fit_is_refused_with_its_size():
    with pytest.raises(InputError, match=r"needs 149\d\d\.\d GB"):
        require_room(
            10**9,
            [(2000, "sigmoid"), (100, "sigmoid"), (2000, "sigmoid")],
            1000,
            torch.device("cpu"),
        )
