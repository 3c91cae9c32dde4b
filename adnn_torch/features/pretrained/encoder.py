"""Any Hugging Face encoder as the source context of a rule's words."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from adnn_torch.features.base import Sizes, TrainingData
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.context.selection import WordEventModel
from adnn_torch.features.likelihood import Schedule
from adnn_torch.features.pretrained.model import ENCODER, Location, Pretrained
from adnn_torch.features.steps import shared_length
from adnn_torch.text.tokenizer import Tokenizer

Spans = list[tuple[int, int]]


class PretrainedSelection(WordEventModel):
    """Rule selection in which a word's state is the mean of a frozen encoder's over its pieces."""

    def __init__(
        self,
        sizes: Sizes,
        model: str,
        revision: str | None = None,
        layer: int = -1,
        dimension: int = 128,
        dropout: float = 0.1,
        target_vocabulary: int = 6000,
        training: Mapping[str, Any] | None = None,
        source_language: str | None = None,
        remote_code: bool = False,
        trusted: bool = False,
    ) -> None:
        """`model` is an id or a folder, and `layer` indexes its hidden states.

        A model with language tags is told the system's language, or else `source_language`.
        `remote_code` is for models that bring their own code. The loader sets `trusted`.
        """
        encoder = Pretrained(Location(ENCODER, model, revision, remote_code), trusted)
        width = _encoder_of(encoder).config.hidden_size
        target_words = min(sizes.target_words, target_vocabulary)
        super().__init__(width, dimension, target_words, Schedule.of(training))
        self.encoder, self.layer, self.source_language = encoder, layer, source_language
        self.adapt = nn.Sequential(nn.LayerNorm(width), nn.Dropout(dropout))
        self.requires_grad_(False)

    def training_states(self, data: TrainingData, rows: np.ndarray) -> Tensor:
        return self._states(data.bitext.source.take(rows).words(), data.tokenizers.source)

    def states(self, rules: RuleBatch) -> Tensor:
        return self._states(rules.sentence_spellings, rules.table.tokenizers.source)

    def _states(self, sentences: list[list[str]], tokenizer: Tokenizer) -> Tensor:
        # Systems share the encoder, and two may spell the same words differently.
        reading = self.layer, self.source_language or tokenizer.language
        keys = [repr((reading, words, tokenizer.detokenize(words))) for words in sentences]
        words_of = dict(zip(keys, sentences, strict=True))
        states = self.encoder.model.cached(
            keys, lambda new: self._encode([words_of[key] for key in new], tokenizer)
        )
        return self.adapt(pad_sequence(states, batch_first=True).to(self.order.weight))

    def _encode(self, sentences: list[list[str]], tokenizer: Tokenizer) -> list[Tensor]:
        """[words, width] for each sentence. Words beyond the encoder's reach get zeros."""
        model, network, states = self.encoder.model, _encoder_of(self.encoder), {}
        has_offsets = model.tokenizer.own.is_fast
        # The encoder reads ordinary text, and cuts it in its own way.
        pieces = model.tokenizer(
            model.tokenizer.language(self.source_language or tokenizer.language, "source"),
            text=list(map(tokenizer.detokenize, sentences)),
            return_offsets_mapping=has_offsets,
            return_special_tokens_mask=True,
            truncation=True,
            max_length=model.max_length,
        )
        for rows, ids, real in model.batches(pieces["input_ids"]):
            layers = network(ids, attention_mask=real, output_hidden_states=True).hidden_states
            for row, hidden in zip(rows, layers[self.layer].cpu(), strict=True):
                words = sentences[row]
                prefixes = [tokenizer.detokenize(words[:n]) for n in range(len(words) + 1)]
                if has_offsets:
                    spans = list(pairwise(map(len, prefixes))), pieces["offset_mapping"][row]
                else:
                    spans = _token_spans(
                        model.tokenizer.plain(text=prefixes), pieces["special_tokens_mask"][row]
                    )
                shares = _shares(*spans)
                states[row] = (shares @ hidden[: shares.shape[1]]).bfloat16()
        return [states[row] for row in range(len(sentences))]


def _encoder_of(pretrained: Pretrained) -> Any:
    network = pretrained.model.network
    return network.get_encoder() if network.config.is_encoder_decoder else network


def _token_spans(prefixes: list[list[int]], is_special: list[int]) -> tuple[Spans, Spans]:
    """The words' and the pieces' spans, counted in pieces, for a tokeniser that gives no offsets.

    `prefixes` has the pieces of the first 0, 1, 2, ... words. Where they depart from those of the
    whole sentence, a piece lies across the end of a word.
    """
    starts = [shared_length(ids, prefixes[-1]) for ids in prefixes]
    ends = [start + (start < len(ids)) for start, ids in zip(starts, prefixes, strict=True)]
    counts = accumulate((not special for special in is_special), initial=0)
    return list(zip(starts, ends[1:], strict=False)), list(pairwise(counts))


def _shares(words: Spans, pieces: Spans) -> Tensor:
    """[words, pieces]: an equal share for each piece whose span overlaps the word's."""
    word_start, word_end = torch.tensor(words).reshape(-1, 2).T[..., None]
    piece_start, piece_end = torch.tensor(pieces).reshape(-1, 2).T
    overlaps = word_end.minimum(piece_end) > word_start.maximum(piece_start)
    return overlaps / overlaps.sum(1, keepdim=True).clamp(min=1)
