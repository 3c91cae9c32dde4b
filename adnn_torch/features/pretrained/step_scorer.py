"""Any sequence-to-sequence or causal model from Hugging Face as a step scorer."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.errors import InputError, require_choice
from adnn_torch.base.imports import optional_library
from adnn_torch.base.ragged import Ragged
from adnn_torch.features.base import Sizes, TrainingData
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.pretrained.model import CAUSAL, SEQ2SEQ, Location, Pretrained, total_log_p
from adnn_torch.features.pretrained.prompts import CausalPrompt, Prompt, Seq2SeqPrompt
from adnn_torch.features.states import mapped
from adnn_torch.features.steps import TextScorer
from adnn_torch.nn.attention import NO_SLOT
from adnn_torch.nn.prefix_cache import PrefixCache, Prefixes

_KINDS = {"seq2seq": (SEQ2SEQ, Seq2SeqPrompt), "causal": (CAUSAL, CausalPrompt)}


class _Sources(NamedTuple):
    """What the model reads of m sentences before their translations."""

    states: Tensor | None  # [m, source, d]: an encoder's
    mask: Tensor | None  # [m, source]
    opening: Tensor  # [m, tokens]: the decoder's, padded at the front with -1


class _State(NamedTuple):
    sources: _Sources  # of the whole batch, like the next two
    projected: list[Tensor]  # per layer, the sources' keys and then values: [m, heads, source, d]
    cache: PrefixCache  # likewise the decoder's own: [slots, heads, d]
    prefixes: Prefixes


class PretrainedStepScorer(TextScorer):
    """ln p of the translation's text and its end, in the model's own tokens."""

    start_token = -1  # stands for the last token of each sentence's opening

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

    def check(self, device: torch.device) -> None:
        """Refuse a model whose steps, in a padded batch, differ from its reading of a text."""
        network = self.pretrained.model.network
        try:
            self._compare_steps(isinstance(self.prompt, CausalPrompt), tolerance=0.01)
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

    @property
    def translates(self) -> bool:
        return self.prompt.reads_source

    def drafts(self, start: _State, longest: Sequence[int]) -> list[str]:
        """By greedy search, in up to twice as many tokens as there may be words."""
        tokens: list[list[int]] = [[] for _ in longest]
        state, previous = start, torch.full_like(start.prefixes.sentence_ids, self.start_token)
        spelled = len(self.pretrained.model.tokenizer.own)  # a model may have spare columns
        while len(previous):
            log_p, state = self.step(state, previous)
            best, going_on = log_p[:, :spelled].argmax(1), []
            chosen = zip(state.prefixes.sentence_ids.tolist(), best.tolist(), strict=True)
            for row, (sentence, token) in enumerate(chosen):
                if token != self.end_token and len(tokens[sentence]) < 2 * longest[sentence]:
                    tokens[sentence].append(token)
                    going_on.append(row)
            rows = best.new_tensor(going_on)
            state, previous = self.reorder(state, rows), best[rows]
        return self.pretrained.model.tokenizer.own.batch_decode(tokens, skip_special_tokens=True)

    def token_texts(self) -> list[str]:
        return self.pretrained.model.tokenizer.token_texts()

    @cached_property
    def joins_any_lengths(self) -> bool:  # type: ignore[override]
        """Whether padding at the front is harmless: positions must be relative, or be given."""
        try:
            self._compare_steps(padded=True, tolerance=1e-4)
        except AssertionError:
            return False
        return True

    def start(self, batch: HypothesisBatch) -> _State:
        return self._start(self._sources(*self.prompt.inputs(batch.source_text, batch.tokenizers)))

    def step(self, state: _State, previous: Tensor) -> tuple[Tensor, _State]:
        sources, projected, cache, (sentence_ids, past) = state
        sources = self._taken(sources._replace(opening=sources.opening[:, -1]), sentence_ids)
        tokens = torch.where(previous == self.start_token, sources.opening, previous)
        room = self.pretrained.model.max_length - 1  # as much as its positions can hold
        recent = past[:, -room:].clamp(min=0)
        own = _filled_cache(
            table.index_select(0, recent.flatten()).unflatten(0, recent.shape).transpose(1, 2)
            for table in cache.tables
        )
        of_source = _filled_cache(tensor.index_select(0, sentence_ids) for tensor in projected)
        slots, new = cache.extend(past)
        logits = self._logits(sources, tokens[:, None], slots != NO_SLOT, 1, (own, of_source))
        for table, tensor in zip(cache.tables, _contents(own), strict=True):
            table[new] = tensor[:, :, -1]
        return logits[:, 0].log_softmax(1), state._replace(prefixes=Prefixes(sentence_ids, slots))

    def reorder(self, state: _State, rows: Tensor) -> _State:
        return state._replace(prefixes=state.prefixes.take(rows))

    def join(self, states: Sequence[_State]) -> _State:
        return states[0]._replace(prefixes=Prefixes.joined([state.prefixes for state in states]))

    def forward(self, hypotheses: HypothesisBatch) -> Tensor:
        model, inputs = self.pretrained.model, (hypotheses.source_text, hypotheses.tokenizers)
        sources = self._sources(*self.prompt.inputs(*inputs))
        sequences = [[*ids, self.end_token] for ids in self.tokenize(hypotheses.text)]
        if sources.opening.shape[1] + max(map(len, sequences)) - 1 > model.max_length:
            return super().forward(hypotheses)
        totals = torch.zeros(len(sequences), device=hypotheses.words.device)
        for rows, ids, real in model.batches(sequences, sources.opening.shape[1]):
            own = self._taken(sources, hypotheses.sentence_ids[rows])
            tokens = torch.cat([own.opening, ids[:, :-1]], 1)
            totals[rows] = total_log_p(
                self._logits(own, tokens, tokens >= 0, ids.shape[1]), ids, real
            )
        return totals

    def _sources(self, sources: list[list[int]] | None, openings: list[list[int]]) -> _Sources:
        network = self.pretrained.model.network

        def padded(rows: list[list[int]]) -> Tensor:
            ids = Ragged.from_rows(rows, np.int64).padded(fill=-1)
            return torch.as_tensor(ids, device=network.device)

        opening = padded([row[::-1] for row in openings]).flip(1)
        if sources is None:
            return _Sources(None, None, opening)
        ids = padded(sources)
        mask = (ids >= 0).long()
        return _Sources(
            network.get_encoder()(ids.clamp(min=0), attention_mask=mask)[0], mask, opening
        )

    @staticmethod
    def _taken(sources: _Sources, rows: Tensor) -> _Sources:
        return mapped(lambda tensor: tensor.index_select(0, rows), sources)

    def _start(self, sources: _Sources) -> _State:
        """The model reads the openings. The first step will read their last tokens again."""
        opening, caches = sources.opening, (_filled_cache([]), _filled_cache([]))
        self._logits(sources, opening, opening >= 0, 1, caches)
        own, projected = map(_contents, caches)
        cache = PrefixCache([tensor.transpose(1, 2).flatten(0, 1) for tensor in own])
        sentence_ids, nothing = Prefixes.empty(len(opening), opening.device)
        slots = cache.extend(nothing, opening.shape[1])[0].masked_fill(opening < 0, NO_SLOT)
        return _State(sources, projected, cache, Prefixes(sentence_ids, slots[:, :-1]))

    def _logits(
        self,
        sources: _Sources,
        tokens: Tensor,
        real: Tensor,
        count: int,
        caches: Sequence[Any] = (),
    ) -> Tensor:
        """[n, count, vocabulary], after the last `count` of `tokens`.

        `real` marks what the decoder has then read, as against padding. The `caches` are for its
        attention to itself and to the source.
        """
        transformers, model = optional_library("transformers", "pretrained"), self.pretrained.model
        mask, cache = real[:, -model.max_length :].long(), caches[0] if caches else None
        inputs: dict[str, Any] = {"use_cache": bool(caches)}
        positions = (real.cumsum(1) - 1).clamp(0, model.max_length - 1)[:, -tokens.shape[1] :]
        if "decoder_position_ids" in self._parameters_of_forward:
            inputs["decoder_position_ids"] = positions
        if sources.states is None:
            inputs |= {"input_ids": tokens.clamp(min=0), "position_ids": positions}
            inputs |= {"attention_mask": mask, "logits_to_keep": count}
        else:
            encoded = transformers.modeling_outputs.BaseModelOutput(sources.states)
            inputs |= {"encoder_outputs": encoded, "attention_mask": sources.mask}
            inputs |= {"decoder_input_ids": tokens.clamp(min=0), "decoder_attention_mask": mask}
            cache = transformers.EncoderDecoderCache(*caches) if caches else None
        return model.network(**inputs, **{self._cache_keyword: cache}).logits[:, -count:]

    @torch.no_grad()
    def _compare_steps(self, padded: bool, tolerance: float) -> None:
        """Assert that steps give what one reading does, perhaps beside a longer prefix."""
        network, is_causal = self.pretrained.model.network, isinstance(self.prompt, CausalPrompt)
        ids = torch.tensor([[5, 6, 7]], device=network.device)
        whole = network(ids) if is_causal else network(ids, decoder_input_ids=ids)
        openings = [[5, 6], [5] * (4 if padded else 2)]
        state = self._start(self._sources(None if is_causal else [[5, 6, 7], [5] * 5], openings))
        state = self.step(state, ids.new_full([2], self.start_token))[1]
        state = self.join([self.reorder(state, ids.new_zeros(2))])  # the padding may change
        stepwise = self.step(state, ids[0, 2].repeat(2))[0][0]
        expected = whole.logits[0, -1].log_softmax(0)
        torch.testing.assert_close(stepwise, expected, atol=tolerance, rtol=0)

    @cached_property
    def _parameters_of_forward(self) -> set[str]:
        return set(inspect.signature(self.pretrained.model.network.forward).parameters)

    @property
    def _cache_keyword(self) -> str:
        """transformers 5 renames it."""
        return "cache" if "cache" in self._parameters_of_forward else "past_key_values"


def _filled_cache(tensors: Iterable[Tensor]) -> Any:
    """transformers' cache, with each layer's keys and then its values."""
    cache, each = optional_library("transformers", "pretrained").DynamicCache(), iter(tensors)
    for layer, (keys, values) in enumerate(zip(each, each, strict=True)):
        cache.update(keys[:, :, :0], values[:, :, :0], layer)  # which would copy them
        cache.layers[layer].keys, cache.layers[layer].values = keys, values
    return cache


def _contents(cache: Any) -> list[Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
