"""Muon against an SVD, and against torch's own."""

import pytest
import torch

from adnn_torch.optim.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_their_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ orthogonalised(torch.stack([matrix.flip(0) * 9, matrix]))[1] @ right.T
    torch.testing.assert_close(inner, inner.diag().diag(), atol=1e-4, rtol=0)
    assert 0.88 < inner.diag().min() <= inner.diag().max() < 1.12


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_vanishing_gradient_never_gives_a_large_step(dtype):
    matrix = torch.randn(48, 128, generator=torch.Generator().manual_seed(0))
    faint = torch.stack([matrix * 10.0**-exponent for exponent in range(45)]).to(dtype)
    assert torch.linalg.matrix_norm(orthogonalised(faint).float(), 2).max() < 1.2


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon")
def test_its_steps_are_torchs_but_for_the_approximation():
    torch.manual_seed(0)
    start = torch.randn(8, 20)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))
    options = {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.3}
    optimizers = (
        Muon([ours], **options),
        torch.optim.Muon([theirs], adjust_lr_fn="match_rms_adamw", **options),
    )
    for gradient in torch.randn(5, 8, 20):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.25 * (theirs - start).norm()
