"""Any Hugging Face encoder as the source context of a rule's words."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from adnn_torch.features.base import Sizes, TrainingData
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.context.selection import WordEventModel
from adnn_torch.features.likelihood import Schedule
from adnn_torch.features.pretrained.batches import by_length
from adnn_torch.features.pretrained.model import Location, Pretrained
from adnn_torch.text.tokenizer import Tokenizer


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
        remote_code: bool = False,
        trusted: bool = False,
    ) -> None:
        """`model` is an id or a folder, and `layer` indexes its hidden states.

        `remote_code` is for models that bring their own code. The loader sets `trusted`.
        """
        encoder = Pretrained(Location("AutoModel", model, revision, remote_code), trusted)
        width = encoder.loaded.network.config.hidden_size
        target_words = min(sizes.target_words, target_vocabulary)
        super().__init__(width, dimension, target_words, Schedule.of(training))
        self.encoder, self.layer = encoder, layer
        self.adapt = nn.Sequential(nn.LayerNorm(width), nn.Dropout(dropout))
        self.requires_grad_(False)

    def training_states(self, data: TrainingData, rows: np.ndarray) -> Tensor:
        return self._states(data.bitext.source.take(rows).words(), data.tokenizers.source)

    def states(self, rules: RuleBatch) -> Tensor:
        return self._states(rules.sentence_spellings, rules.table.tokenizers.source)

    def _states(self, sentences: list[list[str]], tokenizer: Tokenizer) -> Tensor:
        # Systems share the encoder, and two may spell the same words differently.
        keys = [repr((self.layer, words, tokenizer.detokenize(words))) for words in sentences]
        words_of = dict(zip(keys, sentences, strict=True))
        states = self.encoder.loaded.once_each(
            keys, lambda new: self._encode([words_of[key] for key in new], tokenizer)
        )
        return self.adapt(pad_sequence(states, batch_first=True).to(self.order.weight))

    def _encode(self, sentences: list[list[str]], tokenizer: Tokenizer) -> list[Tensor]:
        """[words, width] for each sentence. Words beyond the encoder's reach get zeros."""
        loaded, states = self.encoder.loaded, {}
        # The encoder reads ordinary text, and cuts it in its own way.
        pieces = loaded.tokenizer(
            list(map(tokenizer.detokenize, sentences)),
            return_offsets_mapping=True,
            truncation=True,
            max_length=loaded.longest,
        )
        network = loaded.network
        network = network.get_encoder() if network.config.is_encoder_decoder else network
        for rows, ids, real in by_length(pieces["input_ids"], network.device):
            layers = network(ids, attention_mask=real, output_hidden_states=True).hidden_states
            for row, hidden in zip(rows, layers[self.layer].cpu(), strict=True):
                shares = _shares(sentences[row], tokenizer, pieces["offset_mapping"][row])
                states[row] = (shares @ hidden[: shares.shape[1]]).bfloat16()
        return [states[row] for row in range(len(sentences))]


def _shares(words: list[str], tokenizer: Tokenizer, pieces: list[tuple[int, int]]) -> Tensor:
    """[words, pieces]: an equal share for each piece whose characters overlap the word's."""
    ends = [len(tokenizer.detokenize(words[:count])) for count in range(len(words) + 1)]
    word_start, word_end = torch.tensor(list(pairwise(ends))).reshape(-1, 2).T[..., None]
    piece_start, piece_end = torch.tensor(pieces).reshape(-1, 2).T
    overlaps = word_end.minimum(piece_end) > word_start.maximum(piece_start)
    return overlaps / overlaps.sum(1, keepdim=True).clamp(min=1)
