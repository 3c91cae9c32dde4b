"""A pretrained model that features refer to by name, and that no cache or model folder holds."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from torch import Tensor, nn

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import optional_library

_REMEMBERED_BYTES = 2 << 30
_BYTES_PER_ENTRY = 1000  # a tensor's own size, and its key's


class Loaded:
    """A frozen network, its tokeniser, and the results that it has most recently given."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self.network, self.tokenizer = network.requires_grad_(False).eval(), tokenizer
        self.longest = min(
            tokenizer.model_max_length, getattr(network.config, "max_position_embeddings", 1 << 20)
        )
        self._results: OrderedDict[str, Tensor] = OrderedDict()
        self._bytes, self._lock = 0, Lock()

    @torch.no_grad()
    def once_each(
        self, keys: Sequence[str], compute: Callable[[list[str]], list[Tensor]]
    ) -> list[Tensor]:
        """The result for each key. `compute` is given only those that are new."""
        with self._lock:
            if new := [key for key in dict.fromkeys(keys) if key not in self._results]:
                for key, result in zip(new, compute(new), strict=True):
                    self._results[key] = result.to("cpu", copy=True)
                    self._bytes += result.nbytes + _BYTES_PER_ENTRY
            results = [self._results[key] for key in keys]
            while self._bytes > _REMEMBERED_BYTES:
                self._bytes -= self._results.popitem(last=False)[1].nbytes + _BYTES_PER_ENTRY
            return results


@dataclass(frozen=True)
class Location:
    """Where a model is: a Hugging Face id and revision, or a folder."""

    auto_class: str  # of transformers
    name: str
    revision: str | None
    remote_code: bool


class Pretrained(nn.Module):
    """A feature's handle on a model. Its whole state is a number by which the weights are known.

    Unless the model is `trusted`, nothing is downloaded and no code of the model's own is run.
    """

    checksum: Tensor

    def __init__(self, location: Location, trusted: bool) -> None:
        super().__init__()
        if location.remote_code and not trusted:
            raise InputError(
                f"this model runs code from {location.name}; if you trust that code, pass "
                f"allow=[{location.name}]."
            )
        self.location, self.trusted = location, trusted
        self.register_buffer("checksum", torch.tensor(_checksum(self._shared())))

    @property
    def loaded(self) -> Loaded:
        """The model itself, on this module's device."""
        loaded = self._shared()
        if loaded.network.device != self.checksum.device:
            loaded.network.to(self.checksum.device)
        return loaded

    def _shared(self) -> Loaded:
        if self.location not in _loaded:
            _loaded[self.location] = _load(self.location, self.trusted)
        return _loaded[self.location]

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        saved = state.get(f"{prefix}checksum", self.checksum)
        if not math.isclose(saved, self.checksum, rel_tol=1e-6):
            raise InputError(
                f"{self.location.name} does not have the weights that this feature was fitted "
                "with; name the revision or the folder that had them."
            )
        super()._load_from_state_dict(state, prefix, *args)


# A run builds each feature several times, and they all share one copy of the network.
_loaded: dict[Location, Loaded] = {}


def _load(location: Location, download: bool) -> Loaded:
    transformers = optional_library("transformers", "pretrained")
    name = str(Path(location.name).expanduser()) if location.name[:1] == "~" else location.name
    options = {
        "revision": location.revision or "main",
        "local_files_only": not download,
        "trust_remote_code": location.remote_code,
    }
    try:
        auto_class = getattr(transformers, location.auto_class)
        network = auto_class.from_pretrained(name, dtype=torch.float32, **options)
        return Loaded(network, transformers.AutoTokenizer.from_pretrained(name, **options))
    except (OSError, ValueError) as error:
        remedy = (
            "check its name and revision" if download else f"pass allow=[{name}] to download it"
        )
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"cannot load the pretrained model {name} ({cause}); {remedy}.") from None


@cache
def _checksum(loaded: Loaded) -> float:
    """Of the weight matrices. A pooler may be absent from the files, and random."""
    matrices = (
        weights
        for name, weights in loaded.network.named_parameters()
        if weights.ndim == 2 and "pooler" not in name
    )
    return sum(float(weights.abs().sum(1).double().mean()) for weights in matrices)
