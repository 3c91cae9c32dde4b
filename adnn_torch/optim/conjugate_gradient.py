"""Nonlinear conjugate gradient with the direction of Hager and Zhang (2006)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from adnn_torch.optim.line_search import Point, line_search, rough_search

_DECAY = 0.999  # of the mean squared gradient
_FIRST_PROXIMAL_SIZE = 0.5  # the minimum is at 1 where the loss is linear, and nearer otherwise


class ConjugateGradient(torch.optim.Optimizer):
    """Each `step(closure)` makes up to `max_iter` iterations.

    As for `torch.optim.LBFGS`, the closure clears the gradients, computes the loss, calls
    `backward` and returns the loss. It may give subgradients, and it may be another mini-batch's
    at each step. A line search makes at most `max_evaluations`, and a step ends once no component
    of the gradient exceeds `tolerance`. A step starts from steepest descent if `restart` is set,
    and otherwise from a direction that is conjugate to the last one of the step before.

    Minimising each mini-batch's own loss overfits it. With a `radius`, a step instead descends

        loss(x + s z) + |z|^2 / 2  over z,  where  s = (radius / rms)^(1/2)

    and rms is each component's root mean squared gradient so far. So a parameter moves by about
    `radius` at most for a typical gradient, however seldom it has one, and by less where the loss
    curves. With `momentum`, x is ahead of the parameters by that share of the previous step.
    Without it, a step never leaves the loss higher than it found it, beyond rounding.

    For a network on mini-batches, choose `max_iter=1, restart=False`. Several iterations on one
    batch descend what its loss will be after fitting it, which is about loss - |s gradient|^2 / 2.
    That rewards large weights, under which any batch is quickly fitted.
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        max_iter: int = 3,
        max_evaluations: int = 12,
        tolerance: float = 1e-9,
        radius: float | None = None,
        momentum: float = 0.0,
        restart: bool = True,
    ) -> None:
        """The defaults give the plain method, as Liu et al. use it."""
        if not (radius is None or radius > 0) or not 0 <= momentum < 1:
            raise ValueError("radius must be positive, and momentum from 0 to less than 1")
        if min(max_iter, max_evaluations) < 1:
            raise ValueError("max_iter and max_evaluations must be at least 1")
        limits = {"max_iter": max_iter, "max_evaluations": max_evaluations, "tolerance": tolerance}
        between_steps = {"radius": radius, "momentum": momentum, "restart": restart}
        super().__init__(params, limits | between_steps)
        if len(self.param_groups) != 1:
            raise ValueError("ConjugateGradient takes one group of parameters")

    @property
    def _parameters(self) -> list[Tensor]:
        return self.param_groups[0]["params"]

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Returns the loss before the step."""
        if closure is None:
            raise ValueError("ConjugateGradient needs a closure that computes the loss")
        options, state = self.param_groups[0], self.state[self._parameters[0]]
        before = parameters_to_vector(p.contiguous() for p in self._parameters)
        last_step = state.get("last_step")
        x = before if last_step is None else before.add(last_step, alpha=options["momentum"])
        loss, gradient = self._evaluate(closure, x)
        if options["radius"] is None:
            after = self._minimise(partial(self._evaluate, closure), x, loss, gradient)
        else:
            scale = self._preconditioner(gradient)

            def proximal(z: Tensor) -> tuple[float, Tensor]:
                value, slope = self._evaluate(closure, x.addcmul(scale, z))
                return value + float(z @ z) / 2, z.addcmul(scale, slope)

            z = self._minimise(proximal, torch.zeros_like(x), loss, scale * gradient)
            after = x.addcmul(scale, z)
        if options["momentum"]:
            state["last_step"] = after - before
        self._move_to(after)
        return loss

    def _preconditioner(self, gradient: Tensor) -> Tensor:
        state = self.state[self._parameters[0]]
        state["steps"] = state.get("steps", 0) + 1
        squares = state.setdefault("squares", torch.zeros_like(gradient))
        squares.lerp_(gradient.square(), max(1 - _DECAY, 1 / state["steps"]))
        return squares.add(1e-16).rsqrt_().mul_(self.param_groups[0]["radius"]).sqrt_()

    def _minimise(
        self,
        evaluate: Callable[[Tensor], tuple[float, Tensor]],
        position: Tensor,
        loss: float,
        gradient: Tensor,
    ) -> Tensor:
        """Conjugate gradient itself, from a position where the loss and gradient are known."""
        options, state = self.param_groups[0], self.state[self._parameters[0]]
        direction = -gradient
        if "direction" in state:
            # Both ends of `change` are one batch's, so it holds curvature and no sampling noise.
            direction = hager_zhang(state.pop("direction"), state.pop("change"), gradient)

        def probe(size: float) -> Point:
            value, new_gradient = evaluate(position.add(direction, alpha=size))
            return Point(size, value, float(new_gradient @ direction), new_gradient)

        for iteration in range(options["max_iter"]):
            if not math.isfinite(loss) or not gradient.abs().max() > options["tolerance"]:
                break
            start = Point(0.0, loss, float(gradient @ direction), gradient)
            # Successive mini-batches want similar steps; the very first moves a short way.
            memory = "first_size" if iteration == 0 else "size"
            if options["radius"] is None:
                guess = state.get(memory, state.get("first_size", 0.1 / float(direction.norm())))
                found, beyond = line_search(probe, start, guess, options["max_evaluations"])
                if found is not start:
                    state[memory] = found.size
            else:
                guess = state.get(memory, _FIRST_PROXIMAL_SIZE)
                found, beyond, state[memory] = rough_search(
                    probe, start, guess, options["max_evaluations"]
                )
            if found is start:
                if beyond is None or not beyond.gradient.isfinite().all():
                    break
                # At a kink one subgradient need not point downhill. Mixing in the one from across
                # the kink turns the direction along it (Wolfe 1975).
                gradient = _shortest_between(gradient, beyond.gradient)
                direction = -gradient
                continue
            position = position.add(direction, alpha=found.size)
            if iteration + 1 < options["max_iter"]:
                direction = hager_zhang(direction, found.gradient - gradient, found.gradient)
            elif not options["restart"]:
                state["direction"], state["change"] = direction, found.gradient - gradient
            loss, gradient = found.value, found.gradient
        return position

    def _move_to(self, position: Tensor) -> None:
        # `vector_to_parameters` would replace their storage, which cuDNN's recurrent layers own.
        pieces = position.split([parameter.numel() for parameter in self._parameters])
        for parameter, piece in zip(self._parameters, pieces, strict=True):
            parameter.copy_(piece.view_as(parameter))

    def _evaluate(self, closure: Callable[[], Any], position: Tensor) -> tuple[float, Tensor]:
        self._move_to(position)
        with torch.enable_grad():
            loss = closure()
        gradients = (torch.zeros_like(p) if p.grad is None else p.grad for p in self._parameters)
        return float(loss), parameters_to_vector(g.to_dense().contiguous() for g in gradients)


def _shortest_between(a: Tensor, b: Tensor) -> Tensor:
    share = a @ (a - b) / (a - b).square().sum()
    return a.lerp(b, share.nan_to_num().clamp(0, 1))


def hager_zhang(direction: Tensor, change: Tensor, gradient: Tensor) -> Tensor:
    """The next search direction, from the last and the `change` of the gradient along that.

    It descends however inexact the line search was.
    """
    curvature = direction @ change
    if not curvature > 0:  # a linear piece of the loss holds no curvature to use
        return -gradient
    correction = 2 * (change @ change) / curvature * (direction @ gradient)
    beta = (change @ gradient - correction) / curvature
    floor = -1 / (direction.norm() * (gradient - change).norm().clamp(max=0.01))
    return (torch.maximum(beta, floor) * direction).sub_(gradient)
