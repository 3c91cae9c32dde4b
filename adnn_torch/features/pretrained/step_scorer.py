"""Any sequence-to-sequence or causal model from Hugging Face as a step scorer."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adnn_torch.base.errors import InputError, require_choice
from adnn_torch.base.imports import optional_library
from adnn_torch.base.ragged import Ragged
from adnn_torch.features.base import Sizes, TrainingData
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.pretrained.model import CAUSAL, SEQ2SEQ, Location, Pretrained, total_log_p
from adnn_torch.features.pretrained.prompts import CausalPrompt, Prompt, Seq2SeqPrompt
from adnn_torch.features.steps import TextScorer

_KINDS = {"seq2seq": (SEQ2SEQ, Seq2SeqPrompt), "causal": (CAUSAL, CausalPrompt)}


class _State(NamedTuple):
    source: Tensor | None  # [n, source, d]: an encoder's states
    source_mask: Tensor | None  # [n, source]
    opening: Tensor  # [n, tokens]: what the first step reads, padded at the front with -1
    past: list[tuple[Tensor, Tensor]]  # per layer, keys and values: [n, heads, places, d]
    steps: int


class PretrainedStepScorer(TextScorer):
    """ln p of the translation's text and its end, in the model's own tokens."""

    def __init__(
        self,
        sizes: Sizes,
        model: str,
        kind: str = "seq2seq",
        prompt: str | None = None,
        first_tokens: Sequence[str] = (),
        source_language: str | None = None,
        target_language: str | None = None,
        revision: str | None = None,
        remote_code: bool = False,
        trusted: bool = False,
    ) -> None:
        """`model` is an id or a folder, of the `kind` "seq2seq" or "causal".

        The model reads `prompt`, with the sentence in place of "{source}". By default that is the
        sentence alone, or nothing for a causal model. `first_tokens` begin every translation. A
        model with language tags is told the system's languages, unless others are given here.
        `remote_code` is for models that bring their own code, and the loader sets `trusted`.
        """
        super().__init__()
        require_choice("kind", kind, *_KINDS)
        auto_class, prompt_class = _KINDS[kind]
        self.pretrained = Pretrained(Location(auto_class, model, revision, remote_code), trusted)
        self.prompt: Prompt = prompt_class(
            self.pretrained, prompt, first_tokens, source_language, target_language
        )
        self.end_token = self.prompt.end_token
        self.unknown_token = self.pretrained.model.tokenizer.own.unk_token_id

    @torch.no_grad()
    def check(self, device: torch.device) -> None:
        """Refuse a model whose steps, in a padded batch, differ from its reading of a text."""
        network, is_causal = self.pretrained.model.network, isinstance(self.prompt, CausalPrompt)
        ids = torch.tensor([[5, 6, 7]], device=network.device)
        try:
            whole = network(ids) if is_causal else network(ids, decoder_input_ids=ids)
            sources = None if is_causal else [[5, 6, 7], [5] * 5]
            state = self._state(sources, [[5, 6], [5] * (4 if is_causal else 2)])
            state = self.step(state, ids[0, :2])[1]
            stepwise = self.step(state, ids[0, 2].repeat(2))[0][0]
            torch.testing.assert_close(
                stepwise, whole.logits[0, -1].log_softmax(0), atol=0.01, rtol=0
            )
        except Exception as error:  # each architecture fails in its own way
            raise InputError(
                f"{self.pretrained.location.name} ({network.config.model_type}) does not keep its "
                "past in transformers' usual cache of keys and values; choose another model, or "
                "rescore with pretrained_lm if it is causal."
            ) from error

    def fit(self, data: TrainingData) -> None:
        """There is nothing to learn, but a language that the model lacks is reported now."""
        self.prompt.inputs([""], data.tokenizers)

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        return self.prompt.translations(texts)

    def covering(self, tokens: list[int]) -> np.ndarray:
        return self.pretrained.model.tokenizer.covering(tokens)

    def start(self, batch: HypothesisBatch) -> _State:
        return self._state(*self.prompt.inputs(batch.source_text, batch.tokenizers))

    def step(self, state: _State, previous: Tensor) -> tuple[Tensor, _State]:
        transformers = optional_library("transformers", "pretrained")
        cache, room = transformers.DynamicCache(), self.pretrained.model.max_length - 1
        for layer, (keys, values) in enumerate(state.past):  # as much as its positions can hold
            cache.update(keys[:, :, -room:], values[:, :, -room:], layer)
        tokens = previous[:, None] if state.steps else state.opening
        logits = self._logits(state, tokens, state.steps, 1, cache)[:, 0]
        past = [(layer.keys, layer.values) for layer in cache.layers]
        if state.past and state.past[0][0].shape[2] > room:  # `rewind` needs all of it
            past = [
                (
                    torch.cat([old[0][:, :, :-room], new[0]], 2),
                    torch.cat([old[1][:, :, :-room], new[1]], 2),
                )
                for old, new in zip(state.past, past, strict=True)
            ]
        return logits.log_softmax(1), state._replace(past=past, steps=state.steps + 1)

    def rewind(self, state: _State, steps: int) -> _State:
        places = state.opening.shape[1] + steps - 1
        past = [(keys[:, :, :places], values[:, :, :places]) for keys, values in state.past]
        return state._replace(past=past if steps else [], steps=steps)

    def forward(self, hypotheses: HypothesisBatch) -> Tensor:
        model, start = self.pretrained.model, self.start(hypotheses)
        sequences = [[*ids, self.end_token] for ids in self.tokenize(hypotheses.text)]
        if start.opening.shape[1] + max(map(len, sequences)) - 1 > model.max_length:
            return super().forward(hypotheses)
        totals = torch.zeros(len(sequences), device=hypotheses.words.device)
        for rows, ids, real in model.batches(sequences, start.opening.shape[1]):
            state, length = self.reorder(start, hypotheses.sentence_ids[rows]), ids.shape[1]
            tokens = torch.cat([state.opening, ids[:, :-1]], 1)
            totals[rows] = total_log_p(self._logits(state, tokens, length - 1, length), ids, real)
        return totals

    def _state(self, sources: list[list[int]] | None, openings: list[list[int]]) -> _State:
        network = self.pretrained.model.network

        def padded(rows: list[list[int]]) -> Tensor:
            ids = Ragged.from_rows(rows, np.int64).padded(fill=-1)
            return torch.as_tensor(ids, device=network.device)

        opening = padded([row[::-1] for row in openings]).flip(1)
        if sources is None:
            return _State(None, None, opening, [], 0)
        ids = padded(sources)
        mask = (ids >= 0).long()
        source = network.get_encoder()(ids.clamp(min=0), attention_mask=mask)[0]
        return _State(source, mask, opening, [], 0)

    def _logits(
        self, state: _State, tokens: Tensor, written: int, count: int, cache: Any = None
    ) -> Tensor:
        """[n, count, vocabulary], after the last `count` of `tokens`.

        The model has then read the opening and `written` tokens of the translation.
        """
        transformers, model = optional_library("transformers", "pretrained"), self.pretrained.model
        mask = functional.pad(state.opening >= 0, (0, written), value=True).long()
        inputs: dict[str, Any] = {"use_cache": cache is not None}
        if state.source is None:
            positions = (mask.cumsum(1) - 1).clamp(0, model.max_length - 1)[:, -tokens.shape[1] :]
            inputs |= {"input_ids": tokens.clamp(min=0), "position_ids": positions}
            inputs |= {"attention_mask": mask[:, -model.max_length :], "logits_to_keep": count}
        else:
            encoded = transformers.modeling_outputs.BaseModelOutput(state.source)
            inputs |= {"encoder_outputs": encoded, "attention_mask": state.source_mask}
            inputs["decoder_input_ids"] = tokens
            if cache is not None:
                cache = transformers.EncoderDecoderCache(cache, transformers.DynamicCache())
        return model.network(**inputs, **{self._cache_keyword: cache}).logits[:, -count:]

    @cached_property
    def _cache_keyword(self) -> str:
        """transformers 5 renames it."""
        parameters = inspect.signature(self.pretrained.model.network.forward).parameters
        return "cache" if "cache" in parameters else "past_key_values"
