"""The autoencoder that never forms its output, against a plain dense one that does."""

import copy

import numpy as np
import pytest
import torch
from scipy import sparse

from adnn_torch import InputError
from adnn_torch.nn.autoencoder import Autoencoder, require_room
from adnn_torch.nn.sparse_input import SparseRows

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
    monkeypatch.setattr(model.row_normaliser, "forward", lambda _, gradient: gradient)  # as in SGD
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
        model.descend(SparseRows(batch), 0.03, 0.1, 0)
    assert torch.allclose(model.encoder.first.weight, torch.stack(rows), atol=1e-6)


def test_what_cannot_fit_is_refused_with_its_size():
    with pytest.raises(InputError, match=r"needs 149\d\d\.\d GB"):
        require_room(
            10**9,
            [(2000, "sigmoid"), (100, "sigmoid"), (2000, "sigmoid")],
            1000,
            torch.device("cpu"),
        )
