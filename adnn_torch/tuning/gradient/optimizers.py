"""The ways of naming an optimiser: by a short or dotted name, as settings, or as an object."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

from torch import Tensor
from torch.optim import Optimizer

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import TARGET, locate, name_of
from adnn_torch.tuning.choices import OPTIMIZERS

OptimizerChoice: TypeAlias = str | Mapping[str, Any] | Callable[..., Optimizer] | Optimizer


def build_optimizer(choice: OptimizerChoice, parameters: Iterable[Tensor]) -> Optimizer:
    """A new optimiser of the kind that `choice` describes, for `parameters`."""
    build, options = _constructor(choice)
    try:
        optimizer = build(parameters, **options)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{getattr(build, '__name__', build)}: {error}; check the optimizer's options, and "
            "start from optimizer=adam for torch's own."
        ) from None
    if not isinstance(optimizer, Optimizer):
        raise InputError(f"{build!r} gave {optimizer!r}; it must return a torch optimiser.")
    return optimizer


def optimizer_settings(choice: OptimizerChoice) -> dict[str, Any]:
    """An optimiser as data, which a run can record: `{"_target_": its class, ...}`."""
    build, options = _constructor(choice)
    if "<" in getattr(build, "__qualname__", "<"):
        raise InputError(
            f"a run records its optimiser by name, and {build!r} has none; give a class from a "
            "module, or a functools.partial of one."
        )
    return {TARGET: name_of(build), **options}


def _constructor(choice: OptimizerChoice) -> tuple[Callable[..., Any], dict[str, Any]]:
    if isinstance(choice, str):
        if choice not in OPTIMIZERS and "." not in choice:
            raise InputError(
                f"optimizer is {choice!r}; choose one of {', '.join(OPTIMIZERS)}, or a dotted name "
                "such as torch.optim.SGD."
            )
        choice = OPTIMIZERS.get(choice, {TARGET: choice})
    if isinstance(choice, Mapping) and TARGET in choice:
        options = dict(choice)
        return locate(options.pop(TARGET)), options
    if isinstance(choice, Optimizer):  # a pattern: each iteration starts an optimiser afresh
        accepted = inspect.signature(type(choice)).parameters
        return type(choice), {k: v for k, v in choice.defaults.items() if k in accepted}
    if isinstance(choice, partial) and not choice.args:
        return choice.func, dict(choice.keywords)
    if callable(choice):
        return choice, {}
    raise InputError(
        f"optimizer is {choice!r}; give a name, a class, a function of the parameters, or settings "
        f"with a {TARGET}."
    )
