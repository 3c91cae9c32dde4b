"""The options and tensors of features that older formats stored, in today's form."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor

from adnn_torch.base.imports import TARGET, Spec
from adnn_torch.store.specs import targets
from adnn_torch.text.vocabulary import FIRST_WORD

# For each feature: a tensor that only it has, and its `RareWords`. The tensor finds the feature in
# a state, since a user's class may hold a nested one under any name.
_RARE_WORDS = {
    "lexicon": ("encoder.window.weight", ["rare_words"]),
    "selection": ("insertion.weight", ["rare_translations", "rare_insertions"]),
    "pretrained_encoder": ("insertion.weight", ["rare_translations", "rare_insertions"]),
    "attention": ("combine.weight", ["rare_words"]),
}


def upgraded(spec: Spec, state: dict[str, Tensor]) -> tuple[Spec, dict[str, Tensor]]:
    """One module of a model of format version 1 or 2, with any that are nested in it."""
    state = dict(state)
    for target in _RARE_WORDS.keys() & targets(spec):
        marker, parts = _RARE_WORDS[target]
        for prefix in [
            key.removesuffix(marker) for key in state if f".{key}".endswith(f".{marker}")
        ]:
            # Version 1 has no shares, and was tuned with each rare word getting the whole of the
            # unknown word's probability. Empty shares keep that.
            for part in parts:
                state.setdefault(f"{prefix}{part}.log_shares", torch.empty(0))
            if target == "attention" and f"{prefix}start.weight" in state:  # version 1's name
                for name in "weight", "bias":
                    state[f"{prefix}bridge.{name}"] = state.pop(f"{prefix}start.{name}")
    if "transformer" in targets(spec):
        for key in [key for key in state if f".{key}".endswith(".pieces.spellings")]:
            state[key.replace("pieces.spellings", "updates")] = torch.tensor(0)  # not recorded
            _sort_tokens(state, key.removesuffix("pieces.spellings"))
    return _without_input_rate(spec), state


def _sort_tokens(state: dict[str, Tensor], prefix: str) -> None:
    """A Transformer's rare words were in the corpus' order, which a shared model must not show."""
    names = [prefix + n for n in ("pieces.spellings", "network.vectors", "network.output_bias")]
    spellings, vectors, bias = (state[name] for name in names)
    pieces = spellings.numpy().tobytes().split(b"\n")[:-1]
    order = sorted(range(len(pieces)), key=lambda n: (FIRST_WORD + n >= len(bias), pieces[n]))
    rows = torch.tensor([*range(FIRST_WORD), *(FIRST_WORD + n for n in order)])
    spelled = torch.tensor([*b"".join(pieces[n] + b"\n" for n in order)], dtype=torch.uint8)
    state |= zip(names, (spelled, vectors[rows], bias[rows[: len(bias)]]), strict=True)


def _without_input_rate(spec: Spec) -> Spec:
    """That option chose how an autoencoder was trained, which a stored one no longer needs."""
    new = {
        key: _without_input_rate(value) if isinstance(value, Mapping) and TARGET in value else value
        for key, value in spec.items()
    }
    if spec[TARGET] == "codes" and isinstance(training := spec.get("training"), Mapping):
        new["training"] = {key: value for key, value in training.items() if key != "input_rate"}
    return new
