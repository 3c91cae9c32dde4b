"""A model's torch modules as named tensors, and built again from those and the manifest."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from adnn_torch.base.checkpoints import load_tensors, prefixed, save_tensors, under
from adnn_torch.base.imports import TARGET
from adnn_torch.features.base import FittedModule, Rescorer
from adnn_torch.grammar.table import Grammar
from adnn_torch.store import migrate, specs
from adnn_torch.store.manifest import Manifest
from adnn_torch.translator import Translator

_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn)
_SPARE_VALUES = 1 << 24  # for what a constructor makes and a model does not store


def modules_of(translator: Translator) -> dict[str, torch.nn.Module]:
    """The features and scorers of both passes, by name."""
    second = translator.second_pass
    return {**translator.first_pass.model.features, **(second.scorers if second else {})}


def save_parameters(translator: Translator, path: Path) -> None:
    """All but the weights that go in the manifest, where people can edit them."""
    model = translator.first_pass.model
    tensors = prefixed("weights", {name: weights for name, _, weights in model.blocks()})
    for name, module in modules_of(translator).items():
        tensors |= prefixed(f"modules/{name}", module.state_dict())
    save_tensors(path, tensors)


def load_parameters(
    path: Path, manifest: Manifest, grammar: Grammar, allowed: specs.Allowed
) -> tuple[Manifest, dict[str, FittedModule], dict[str, Tensor]]:
    """The manifest in today's format, its modules, and the weights of its features.

    Raises `ValueError` or torch's own error on any mismatch.
    """
    sizes = specs.sizes_of(grammar.source_vocabulary, grammar.target_vocabulary, grammar.settings)
    manifest, tensors = migrate.upgraded_parameters(
        manifest, load_tensors(path)[0], lambda spec: specs.build(spec, sizes, allowed)
    )
    modules, tuned = {}, {}
    for name, spec in manifest.specs.items():
        state = under(f"modules/{name}", tensors)
        allowance = _Allowance(2 * sum(map(Tensor.numel, state.values())) + _SPARE_VALUES)
        with allowance if specs.stores_all_tensors(spec) else nullcontext():
            modules[name] = module = specs.build(spec, sizes, allowed)
        if isinstance(module, Rescorer) == (name in manifest.features):
            raise ValueError(f"{spec[TARGET]} is in the wrong pass")
        module.load_state_dict(state)
        if name in manifest.features:
            tuned[f"weights.{name}"] = weights = tensors.pop(f"weights/{name}")
            if weights.shape != (module.width,) or not weights.isfinite().all():
                raise ValueError(f"weights/{name} should be {module.width} finite numbers")
    used = tuple(f"modules/{name}/" for name in modules)
    if unused := [name for name in tensors if not name.startswith(used)]:
        raise ValueError(f"nothing in it uses the stored {min(unused)}")
    return manifest, modules, tuned


class _Allowance(TorchFunctionMode):
    """Limits the values that constructors allocate, so that a wrong size cannot exhaust memory."""

    def __init__(self, values: int) -> None:
        super().__init__()
        self.left = values

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in _FACTORIES and args:
            shape = cast(Sequence[int], args[0] if isinstance(args[0], Sequence) else args)
            self.left -= math.prod(map(operator.index, shape))
            if self.left < 0:
                raise ValueError(f"a tensor of shape {list(shape)} is larger than those stored")
        return func(*args, **(kwargs or {}))
