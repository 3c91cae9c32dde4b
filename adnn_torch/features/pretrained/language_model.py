"""Any causal language model from Hugging Face as a rescorer."""

from __future__ import annotations

import torch
from torch import Tensor

from adnn_torch.features.base import Rescorer, Sizes
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.pretrained.model import CAUSAL, Location, Pretrained, total_log_p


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
        location = Location(CAUSAL, model, revision, remote_code)
        self.language_model = Pretrained(location, trusted)

    def forward(self, hypotheses: HypothesisBatch) -> Tensor:
        scores = self.language_model.model.cached(hypotheses.text, self._log_probabilities)
        return torch.stack(scores).to(hypotheses.words.device)

    def _log_probabilities(self, texts: list[str]) -> list[Tensor]:
        model = self.language_model.model
        end, start = model.tokenizer.own.eos_token_id, model.tokenizer.own.bos_token_id
        start = end if start is None else start
        tokens = model.tokenizer.plain(text=texts)
        totals = torch.zeros(len(texts))
        for rows, ids, real in model.batches(
            [[start, *t, end][: model.max_length] for t in tokens]
        ):
            logits = model.network(ids[:, :-1], attention_mask=real[:, :-1]).logits
            totals[rows] = total_log_p(logits, ids[:, 1:], real[:, 1:]).cpu()
        return list(totals)
