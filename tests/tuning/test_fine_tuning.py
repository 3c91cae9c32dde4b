"""The translation loss trains a whole encoder, and touches only the rows that it has to."""

import numpy as np
import torch
from scipy import sparse

from adnn_torch import System, train
from adnn_torch.nn.sparse_input import SparseInput, SparseRows
from tests.helpers import CROSS_FIT


def test_the_first_layers_gradient_is_the_dense_one_in_the_rows_that_are_present():
    x = sparse.random_array((7, 30), density=0.1, format="csr", dtype=np.float32, rng=0)
    layer = SparseInput(30, 4, std=1).requires_grad_()
    layer.scale.fill_(0.5)
    dense = layer.rows.detach().clone().requires_grad_()
    (torch.tensor(x.toarray()) @ dense / 2).sin().sum().backward()
    torch.cat([layer(SparseRows(x[:3])), layer(SparseRows(x[3:]))]).sin().sum().backward()
    assert torch.allclose(layer.rows.grad.to_dense(), dense.grad, atol=1e-6)
    assert layer.rows.grad.coalesce().indices()[0].tolist() == np.unique(x.indices).tolist()


def test_dropout_scales_what_it_keeps_and_spares_the_original():
    torch.manual_seed(0)
    rows = SparseRows(sparse.csr_array(np.ones((50, 40), np.float32)))
    kept = rows.dropped(0.2).matrix
    assert set(kept.data) == {1.25}
    assert 1550 < kept.nnz < 1650
    assert (rows.matrix.toarray() == 1).all()


def test_a_run_trains_the_rows_that_its_lists_use_and_saves_them(tiny, tmp_path):
    settings = {
        "system": "hiero",
        "extra": ["cross_fit_codes"],
        "features.corpus_codes.layers": [[8, "sigmoid"], [4, "sigmoid"], [8, "sigmoid"]],
        "features.corpus_codes.training.max_batches": 0,
        "+features.corpus_codes.training.initial_scale": 1e-4,
        "tuners.corpus_codes.select": "last",
        "tuners.corpus_codes.objective.batch_size": 10,
    }
    run = train(tiny | CROSS_FIT | settings, run_dir=tmp_path)
    model = System.load(tmp_path / "model").model
    codes = model.features["corpus_codes"]
    assert 0 < (codes.encoder.first.rows.abs() > 0.01).any(1).float().mean() < 1
    assert model.weights["corpus_codes"].all()
    assert not codes.training
    before, after = run.results["steps"]["cross_fitted"]["iterations"]
    assert after["tune"]["bleu"] > before["tune"]["bleu"]
