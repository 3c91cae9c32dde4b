"""A model's torch modules as named tensors, and built again from those and the manifest."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, cast

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from adnn_torch.base.checkpoints import prefixed
from adnn_torch.base.imports import TARGET, Spec
from adnn_torch.features.base import Rescorer, Sizes
from adnn_torch.search.additive import DENSE, AdditiveModel
from adnn_torch.second_pass.beam.beam import Beam
from adnn_torch.second_pass.reranker import Reranker
from adnn_torch.store import registry, specs
from adnn_torch.store.manifest import Manifest
from adnn_torch.translator import Translator

_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn)
_SPARE_VALUES = 1 << 24  # for what a constructor makes and a model does not store


def tensors_of(translator: Translator) -> dict[str, Tensor]:
    """All but the dense weights, which go in the manifest, where people can edit them."""
    tensors = prefixed("model", translator.model.state_dict())
    del tensors[f"model/weights.{DENSE}"]
    for name, second in ("reranker", translator.reranker), ("beam", translator.beam):
        tensors |= prefixed(name, second.state_dict() if second else {})
    return tensors


def restore(
    manifest: Manifest,
    tensors: Mapping[str, Tensor],
    sizes: Sizes,
    device: torch.device,
    allowed: specs.Allowed,
) -> tuple[AdditiveModel, Reranker | None, Beam | None]:
    """The inverse of `tensors_of`. Raises `ValueError` or torch's own error on any mismatch."""
    unused = dict(tensors)

    def module(spec: Spec, prefix: str, second_pass: bool) -> Any:
        state = {k.removeprefix(prefix): unused.pop(k) for k in tensors if k.startswith(prefix)}
        stored = sum(tensor.numel() for tensor in state.values())
        with _Allowance(2 * stored + _SPARE_VALUES) if _stores_all(spec) else nullcontext():
            built = specs.build(spec, sizes, allowed)
        if isinstance(built, Rescorer) != second_pass:
            raise ValueError(f"{spec[TARGET]} is in the wrong pass")
        built.load_state_dict(state)
        return built

    def fill(weights: Tensor, name: str) -> None:
        stored = unused.pop(name)
        if stored.shape != weights.shape or not stored.isfinite().all():
            raise ValueError(f"{name} should be {len(weights)} finite numbers")
        weights.data.copy_(stored)

    model, reranker, beam = AdditiveModel(manifest.weights).to(device).eval(), None, None
    for name, spec in manifest.features.items():
        model.add(name, module(spec, f"model/features.{name}.", second_pass=False), spec)
        fill(model.weights[name], f"model/weights.{name}")
    if second := manifest.reranker:
        reranker = Reranker(model, second.k, second.mbr_sharpness, second.mbr_pairwise)
        for name, spec in second.rescorers.items():
            reranker.add(name, module(spec, f"reranker/rescorers.{name}.", second_pass=True), spec)
        fill(reranker.weights, "reranker/weights")
    if entry := manifest.beam:
        beam = Beam(entry.settings, device, entry.sharpness)
        for name, spec in entry.scorers.items():
            beam.add(name, module(spec, f"beam/rescorers.{name}.", second_pass=True), spec)
        fill(beam.weights, "beam/weights")
        if not beam.step_scorers:
            raise ValueError("its beam has no step scorer")
    if unused:
        raise ValueError(f"nothing in it uses the stored {min(unused)}")
    return model, reranker, beam


def _stores_all(spec: Spec) -> bool:
    """A pretrained model's tensors are not stored, and a user's class may load one too."""
    names = set(map(registry.short_name, specs.targets(spec)))
    return names <= set(registry.NAMES) - set(registry.PRETRAINED)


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
