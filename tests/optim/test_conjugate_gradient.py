import numpy as np
import pytest
import torch
from scipy import optimize

from adnn_torch import ConjugateGradient
from adnn_torch.optim.conjugate_gradient import hager_zhang

RANDOM = np.random.default_rng(0)
A = torch.tensor(RANDOM.normal(size=(40, 12)) * np.geomspace(1, 20, 12))
B = torch.tensor(RANDOM.normal(size=40))

SMOOTH = {
    "least squares": lambda x: (A @ x - B).square().sum(),
    "logistic": lambda x: torch.nn.functional.softplus(A @ x * B).sum() + x @ x,
    "rosenbrock": lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(),
    "exponential": lambda x: (x.exp() - torch.arange(1, 13) ** 0.5 * x).sum(),
}


def minimise(function, steps=1, **options):
    x, values = torch.zeros(12, dtype=torch.float64, requires_grad=True), []
    optimizer = ConjugateGradient([x], **options)

    def closure():
        optimizer.zero_grad()
        values.append(function(x))
        values[-1].backward()
        return values[-1]

    losses = [optimizer.step(closure) for _ in range(steps)]
    return x.detach(), [*losses, function(x).item()], len(values)


@pytest.mark.parametrize("function", SMOOTH.values(), ids=SMOOTH)
def test_it_finds_what_cg_descent_finds_with_like_effort(function):
    pycgdescent = pytest.importorskip("pycgdescent")

    def gradient(out, x):
        out[:] = torch.func.grad(function)(torch.tensor(x)).numpy()

    options = pycgdescent.OptimizeOptions(memory=0, PrintLevel=0)
    theirs = pycgdescent.minimize(
        lambda x: float(function(torch.tensor(x))),
        np.zeros(12),
        jac=gradient,
        tol=1e-7,
        options=options,
    )
    ours, _, evaluations = minimise(function, max_iter=2000, tolerance=1e-7)
    assert ours.numpy() == pytest.approx(theirs.x, abs=1e-5)
    assert evaluations < 4 * (theirs.nfev + theirs.njev)


def test_the_direction_descends_whatever_the_line_search_did():
    for direction, old, new in torch.tensor(RANDOM.normal(size=(200, 3, 5))):
        assert hager_zhang(direction, new - old, new) @ new <= -7 / 8 * (new @ new) + 1e-9


def test_it_descends_over_kinks_to_the_svm_optimum():
    x = (A / A.std(0)).numpy() + 0.3
    _, losses, _ = minimise(
        lambda w: w @ w / 2 + (1 - torch.tensor(x) @ w).relu().sum(), 60, max_iter=20
    )
    assert (np.diff(losses) <= 1e-12).all()
    # The dual is a smooth problem in a box, which gives the optimum independently.
    dual = optimize.minimize(
        lambda a: (a @ x) @ (a @ x) / 2 - a.sum(), np.zeros(40), bounds=[(0, 1)] * 40
    )
    assert losses[-1] == pytest.approx(-dual.fun, rel=0.02)


def test_a_preconditioned_step_solves_its_proximal_problem():
    x, _, _ = minimise(SMOOTH["least squares"], max_iter=300, radius=0.01)
    # The first gradient is all that the root mean square has seen.
    squared_scale = 0.01 / (2 * A.T @ B).abs()
    expected = torch.linalg.solve(2 * A.T @ A + (1 / squared_scale).diag(), 2 * A.T @ B)
    assert x.numpy() == pytest.approx(expected.numpy(), abs=1e-6)


def test_on_a_slope_every_parameter_moves_by_the_radius_and_momentum_adds_up():
    slopes = torch.tensor(np.geomspace(1e-3, 1e3, 12))
    x, _, _ = minimise(lambda x: slopes @ x, 3, max_iter=40, radius=0.1, momentum=0.5)
    assert x.numpy() == pytest.approx(-0.1 * (1 + 1.5 + 1.75), rel=1e-3)


def test_without_restarts_twelve_steps_solve_a_quadratic_in_twelve_variables():
    solution = torch.linalg.lstsq(A / A.std(0), B).solution
    found = [
        minimise(lambda x: (A / A.std(0) @ x - B).square().sum(), 12, max_iter=1, restart=restart)
        for restart in (False, True)
    ]
    conjugate, steepest = (float((x - solution).norm()) for x, _, _ in found)
    assert conjugate < 1e-7 < 1e-4 < steepest


def test_it_backs_away_from_where_the_loss_is_not_finite():
    x, _, _ = minimise(lambda x: (-(0.01 - x).log() - 1000 * x).sum(), max_iter=50)
    assert x.numpy() == pytest.approx(0.009, abs=1e-5)
