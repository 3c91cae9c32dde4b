"""Any causal language model from Hugging Face as a rescorer."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from adnn_torch.features.base import Rescorer, Sizes
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.pretrained.batches import by_length
from adnn_torch.features.pretrained.model import Location, Pretrained


class PretrainedLanguageModel(Rescorer):
    """ln p of the translation as the user would get it, between the model's own boundary tokens."""

    def __init__(
        self,
        sizes: Sizes,
        model: str,
        revision: str | None = None,
        remote_code: bool = False,
        trusted: bool = False,
    ) -> None:
        """`model` is an id or a folder.

        `remote_code` is for models that bring their own code. The loader sets `trusted`.
        """
        super().__init__()
        location = Location("AutoModelForCausalLM", model, revision, remote_code)
        self.language_model = Pretrained(location, trusted)

    def forward(self, hypotheses: HypothesisBatch) -> Tensor:
        scores = self.language_model.loaded.once_each(hypotheses.text, self._log_probabilities)
        return torch.stack(scores).to(hypotheses.words.device)

    def _log_probabilities(self, texts: list[str]) -> list[Tensor]:
        loaded = self.language_model.loaded
        network, tokenizer = loaded.network, loaded.tokenizer
        end = tokenizer.eos_token_id
        start = end if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        # A translation that spells out a special token is still text.
        pieces = tokenizer(texts, add_special_tokens=False, split_special_tokens=True)["input_ids"]
        sequences = [[start, *ids, end][: loaded.longest] for ids in pieces]
        totals = torch.zeros(len(texts))
        for rows, ids, real in by_length(sequences, network.device):
            logits = network(ids[:, :-1], attention_mask=real[:, :-1]).logits  # [n, length, pieces]
            losses = functional.cross_entropy(
                logits.flatten(0, 1), ids[:, 1:].flatten(), reduction="none"
            )
            totals[rows] = -(losses.view(len(ids), -1) * real[:, 1:]).sum(1).cpu()
        return list(totals)
