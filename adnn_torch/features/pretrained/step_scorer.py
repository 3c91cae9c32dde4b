"""Any sequence-to-sequence or causal model from Hugging Face as a step scorer."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple

import torch
from torch import Tensor

from adnn_torch.base.errors import InputError, require_choice
from adnn_torch.base.imports import optional_library
from adnn_torch.base.ragged import Ragged
from adnn_torch.features.base import Sizes
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.pretrained.model import Location, Pretrained
from adnn_torch.features.steps import StepScorer

_CLASSES = {"seq2seq": "AutoModelForSeq2SeqLM", "causal": "AutoModelForCausalLM"}
_SOURCE = "{source}"
_ANCHOR = "0"  # stands before a word that is being spelled, so that it does not start a text

_tokenizing = Lock()  # a call's options are set on the tokeniser, which all threads share


class _State(NamedTuple):
    source: Tensor | None  # [n, source, d]: an encoder's states
    real: Tensor  # [n, places]: not padding, of the source or else of all that has been read
    past: list[tuple[Tensor, Tensor]]  # per layer, keys and values: [n, heads, places, d]
    unread: Tensor  # [n, tokens]: what comes before the first token of the translation


class PretrainedStepScorer(StepScorer):
    """ln p of the translation's text, in the model's own subwords."""

    def __init__(
        self,
        sizes: Sizes,
        model: str,
        kind: str = "seq2seq",
        prompt: str | None = None,
        first_tokens: Sequence[str] = (),
        revision: str | None = None,
        remote_code: bool = False,
        trusted: bool = False,
    ) -> None:
        """`model` is an id or a folder, of the `kind` "seq2seq" or "causal".

        The model reads `prompt`, with the sentence in place of "{source}". By default that is the
        sentence alone, or nothing for a causal model. `first_tokens` begin every translation, such
        as a language's tag. `remote_code` is for models that bring their own code, and the loader
        sets `trusted`.
        """
        super().__init__()
        require_choice("kind", kind, *_CLASSES)
        self.is_causal = kind == "causal"
        self.prompt = prompt if prompt is not None else "" if self.is_causal else _SOURCE
        if not (self.is_causal or _SOURCE in self.prompt):
            raise InputError(f"the prompt {prompt!r} has no place for the sentence; add {_SOURCE}.")
        self.pretrained = Pretrained(
            Location(_CLASSES[kind], model, revision, remote_code), trusted
        )
        network, tokenizer = self.pretrained.loaded.network, self.pretrained.loaded.tokenizer
        if unknown := set(first_tokens) - tokenizer.get_vocab().keys():
            raise InputError(f"{model} has no token {min(unknown)}; correct first_tokens.")
        self.end_token, self.unknown_token = tokenizer.eos_token_id, tokenizer.unk_token_id
        own = tokenizer.bos_token_id if self.is_causal else network.config.decoder_start_token_id
        self.opening = [self.end_token if own is None else own]
        self.first_tokens = tokenizer.convert_tokens_to_ids(list(first_tokens))

    @cached_property
    def _cache_keyword(self) -> str:
        """transformers 5 renames it."""
        parameters = inspect.signature(self.pretrained.loaded.network.forward).parameters
        return "cache" if "cache" in parameters else "past_key_values"

    def spell(self, words: list[str], texts: list[str]) -> list[list[int]]:
        anchor, *anchored = self._tokens([_ANCHOR, *(_ANCHOR + text for text in texts)], True)
        within = [ids[len(anchor) :] if ids[: len(anchor)] == anchor else [] for ids in anchored]
        unknown = [self.unknown_token or 0]
        pairs = zip(within, texts, strict=True)
        return [ids or self._tokens([text], True)[0] or unknown for ids, text in pairs]

    def start(self, batch: HypothesisBatch) -> _State:
        loaded, as_tensor = self.pretrained.loaded, batch.sentences.new_tensor
        prompts = [self.prompt.replace(_SOURCE, text) for text in batch.source_text]
        if self.is_causal:  # padded at the front, with room left for a translation
            room = loaded.longest // 2
            rows = [self.opening + ids[-room:] + self.first_tokens for ids in self._tokens(prompts)]
            backwards = Ragged.from_rows([row[::-1] for row in rows]).padded(fill=-1)
            unread = as_tensor(backwards).flip(1)
            return _State(None, (unread >= 0).long(), [], unread.clamp(min=0))
        rows = self._encoded(text=prompts, truncation=True, max_length=loaded.longest)
        ids = as_tensor(Ragged.from_rows(rows).padded(fill=-1))
        real = (ids >= 0).long()
        source = loaded.network.get_encoder()(ids.clamp(min=0), attention_mask=real)[0]
        return _State(source, real, [], as_tensor([self.opening + self.first_tokens] * len(rows)))

    def step(self, state: _State, previous: Tensor) -> tuple[Tensor, _State]:
        transformers = optional_library("transformers", "pretrained")
        loaded, cache, real = self.pretrained.loaded, transformers.DynamicCache(), state.real
        for layer, (keys, values) in enumerate(state.past):
            cache.update(keys, values, layer)
        tokens = previous[:, None] if state.past else state.unread
        inputs: dict[str, Any] = {self._cache_keyword: cache, "input_ids": tokens}
        if self.is_causal:
            real = torch.cat([real, torch.ones_like(tokens)], 1) if state.past else real
            positions = (real.cumsum(1) - 1).clamp(0, loaded.longest - 1)[:, -tokens.shape[1] :]
            inputs |= {"position_ids": positions, "logits_to_keep": 1}
        else:
            both = transformers.EncoderDecoderCache(cache, transformers.DynamicCache())
            inputs = {self._cache_keyword: both, "decoder_input_ids": tokens}
            inputs["encoder_outputs"] = (state.source,)
        logits = loaded.network(**inputs, attention_mask=real, use_cache=True).logits[:, -1]
        latest = slice(1 - loaded.longest, None)  # it forgets what its positions have no room for
        past = [(layer.keys[:, :, latest], layer.values[:, :, latest]) for layer in cache.layers]
        real = real[:, latest] if self.is_causal else real
        return logits.log_softmax(1), state._replace(real=real, past=past)

    def _tokens(self, texts: list[str], is_target: bool = False) -> list[list[int]]:
        side = {"text_target" if is_target else "text": texts}
        return self._encoded(**side, add_special_tokens=False)

    def _encoded(self, **arguments: Any) -> list[list[int]]:
        """Text that spells out a special token is still text."""
        tokenizer = self.pretrained.loaded.tokenizer
        with _tokenizing:
            return tokenizer(**arguments, split_special_tokens=True)["input_ids"]
