"""A pretrained model that features refer to by name, and that no cache or model folder holds."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import optional_library
from adnn_torch.base.ragged import Ragged
from adnn_torch.features.pretrained.checksum import checksum
from adnn_torch.features.pretrained.tokenizer import ModelTokenizer

ENCODER, CAUSAL, SEQ2SEQ = "AutoModel", "AutoModelForCausalLM", "AutoModelForSeq2SeqLM"

_CACHE_BYTES = 2 << 30
_BYTES_PER_ENTRY = 1000  # a tensor's own size, and its key's
_TOKENS_PER_BATCH = 1024  # a language model's logits take 200 MB for so many
_SAVED_SUFFIXES = ".safetensors", ".bin", ".json", ".model", ".spm"
_NEVER_RUN = "pooler", "decoder"  # parts of a model that is used as an encoder
_NONE_IF_ABSENT = {
    "_raise_exceptions_for_missing_entries": False,
    "_raise_exceptions_for_connection_errors": False,
}


@dataclass(frozen=True)
class Location:
    """Where a model is: a Hugging Face id and revision, or a folder."""

    auto_class: str  # of transformers
    name: str
    revision: str | None
    remote_code: bool

    @property
    def path(self) -> str:
        """The name as transformers takes it."""
        return str(Path(self.name).expanduser()) if self.name[:1] == "~" else self.name


class SharedModel:
    """A frozen network, its tokeniser, and a cache of the results that it has lately given."""

    def __init__(self, network: Any, tokenizer: Any, checksum: bytes) -> None:
        self.network, self.checksum = network.requires_grad_(False).eval(), checksum
        self.tokenizer = ModelTokenizer(tokenizer)
        config = getattr(network.config, "decoder", None) or network.config
        positions = getattr(config, "max_position_embeddings", 1 << 20)
        self.max_length = min(tokenizer.model_max_length, positions)
        self._results: OrderedDict[str, Tensor] = OrderedDict()
        self._bytes, self._lock = 0, Lock()

    @torch.no_grad()
    def cached(
        self, keys: Sequence[str], compute: Callable[[list[str]], list[Tensor]]
    ) -> list[Tensor]:
        """The result for each key. `compute` is given only those that are new."""
        with self._lock:
            if new := [key for key in dict.fromkeys(keys) if key not in self._results]:
                for key, result in zip(new, compute(new), strict=True):
                    self._results[key] = result.to("cpu", copy=True)
                    self._bytes += result.nbytes + _BYTES_PER_ENTRY
            results = [self._results[key] for key in keys]
            while self._bytes > _CACHE_BYTES:
                self._bytes -= self._results.popitem(last=False)[1].nbytes + _BYTES_PER_ENTRY
            return results

    def batches(
        self, sequences: Sequence[Sequence[int]], context: int = 0
    ) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """Batches of like length: their rows, their ids as [rows, longest], and which ids are real.

        The model will read `context` more tokens with each sequence.
        """
        ids = Ragged.from_rows(sequences, np.int64)
        order = np.argsort(-ids.lengths, kind="stable")
        while len(order):
            count = _TOKENS_PER_BATCH // max(len(ids[order[0]]) + context, 1)
            rows, order = np.split(order, [max(count, 1)])
            padded = torch.as_tensor(ids.take(rows).padded(fill=-1), device=self.network.device)
            yield rows.tolist(), padded.clamp(min=0), (padded >= 0).long()


class Pretrained(nn.Module):
    """A feature's handle on a model. Its whole state is the model's checksum.

    Unless the model is `trusted`, nothing is downloaded and no code of the model's own is run.
    """

    checksum: Tensor  # [16] bytes

    def __init__(self, location: Location, trusted: bool) -> None:
        super().__init__()
        if location.remote_code and not trusted:
            raise InputError(
                f"this model runs code from {location.name}; if you trust that code, pass "
                f"allow=[{location.name}]."
            )
        self.location, self.trusted = location, trusted
        # A folder that is saved anew, as after fine-tuning, is another model.
        files = (file for file in Path(location.path).glob("*") if file.suffix in _SAVED_SUFFIXES)
        self._key = location, *sorted(file.stat().st_mtime_ns for file in files)
        digest = list(self._shared().checksum)
        self.register_buffer("checksum", torch.tensor(digest, dtype=torch.uint8))

    @property
    def model(self) -> SharedModel:
        """The model itself, on this module's device."""
        model = self._shared()
        if model.network.device != self.checksum.device:
            model.network.to(self.checksum.device)
        return model

    def mismatch(self) -> InputError:
        """The error for a feature that was fitted with another model of this name."""
        return InputError(
            f"{self.location.name} does not have the weights, configuration and tokeniser that "
            "this feature was fitted with; name the revision or the folder that had them."
        )

    def _shared(self) -> SharedModel:
        if self._key not in _loaded:
            _loaded[self._key] = _load(self.location, self.trusted)
        return _loaded[self._key]

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        if state.get(f"{prefix}checksum", self.checksum).tolist() != self.checksum.tolist():
            raise self.mismatch()
        super()._load_from_state_dict(state, prefix, *args)


def total_log_p(logits: Tensor, ids: Tensor, real: Tensor) -> Tensor:
    """[n]: the sum of ln p over the `real` ones of `ids`, [n, length], under their `logits`."""
    log_p = logits.gather(2, ids[..., None])[..., 0] - logits.logsumexp(2)
    return log_p.masked_fill(real == 0, 0).sum(1)


# A run builds each feature several times, and they all share one copy of the network.
_loaded: dict[tuple, SharedModel] = {}


def _load(location: Location, download: bool) -> SharedModel:
    transformers, name = optional_library("transformers", "pretrained"), location.path
    where = {"revision": location.revision or "main", "local_files_only": not download}
    options = where | {"trust_remote_code": location.remote_code}
    try:
        config = transformers.AutoConfig.from_pretrained(name, **options)
        _require_kind(location, config, type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING)
        network, report = getattr(transformers, location.auto_class).from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **options
        )
        # transformers fills what is missing at random, but for Marian's sinusoids.
        spared = {"embed_positions", *(_NEVER_RUN if location.auto_class == ENCODER else ())}
        if missing := [key for key in report["missing_keys"] if spared.isdisjoint(key.split("."))]:
            raise InputError(
                f"{name} lacks the weights {min(missing)} of a {type(network).__name__}; choose a "
                "model that was trained as one."
            )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        if location.auto_class != ENCODER and tokenizer.eos_token_id is None:
            raise InputError(
                f"{name} has no token that ends a text; set its tokeniser's eos_token."
            )
        find = partial(transformers.utils.cached_file, name, **where, **_NONE_IF_ABSENT)
        return SharedModel(network, tokenizer, checksum(find, tokenizer.vocab_files_names.values()))
    except InputError:
        raise
    except (OSError, ValueError) as error:
        remedy = (
            "check its name and revision" if download else f"pass allow=[{name}] to download it"
        )
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"cannot load the pretrained model {name} ({cause}); {remedy}.") from None


def _require_kind(location: Location, config: Any, can_be_masked: bool) -> None:
    """transformers would load BERT as a causal model, which then sees the words it predicts."""
    if config.is_encoder_decoder:
        kind, use = SEQ2SEQ, "a sequence-to-sequence model; use pretrained_steps with kind=seq2seq"
    elif can_be_masked and not (getattr(config, "is_decoder", 0) or getattr(config, "causal", 0)):
        kind, use = ENCODER, "a masked model, which predicts no next word; use pretrained_encoder"
    else:
        kind, use = CAUSAL, "no sequence-to-sequence model; if it is causal, give kind=causal"
    if location.auto_class not in (kind, ENCODER):
        raise InputError(f"{location.name} ({config.model_type}) is {use}.")
