"""The protocol of a second pass, and the scoring of whole translations that each kind needs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, ClassVar, Literal, cast

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import Spec
from adnn_torch.base.progress import track
from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Text
from adnn_torch.features.base import Rescorer
from adnn_torch.features.hypotheses import HypothesisBatch, Spelling
from adnn_torch.features.steps import StepScorer
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.search.first_pass import Request, SearchResult
from adnn_torch.search.kbest import Lists

_HYPOTHESES_PER_BATCH = 500
_WORDS_PER_BATCH = 15_000  # of their sources, with padding


class SecondPass(ABC):
    """A linear model over whole translations, which says what it `needs` of the first pass.

    Its weights are its own, so that tuning it leaves the search as it was.
    """

    kind: ClassVar[Literal["reranker", "beam"]]  # its name in a system's description

    def __init__(
        self,
        settings: Any,
        model: AdditiveModel,
        scorers: Mapping[str, Rescorer],
        specs: Mapping[str, Spec],
        weights: Mapping[str, float],
        sharpness: float | None,
    ) -> None:
        """`model` is the first pass's, and `specs` can build the `scorers` again.

        A weight that is not among the tuned `weights` gets its initial value. `sharpness` scales
        the scores wherever they become probabilities.
        """
        self.settings, self.model = settings, model
        self.specs = {name: dict(spec) for name, spec in specs.items()}
        self.scorers = {name: scorer.to(model.device) for name, scorer in scorers.items()}
        self.sharpness = sharpness
        self.weights = self._own_weights(weights)
        for name, scorer in self.scorers.items():
            initial = zip(self.names_of(name), scorer.weights_at_start().tolist(), strict=True)
            self.weights |= {column: weights.get(column, start) for column, start in initial}

    @abstractmethod
    def _own_weights(self, tuned: Mapping[str, float]) -> dict[str, float]:
        """The weights that come before those of the scorers."""

    def always_needs_search(self, request: Request) -> bool:
        """Whether it `needs` the first pass whatever the sentences are."""
        return True

    @abstractmethod
    def needs(self, table: RuleTable, request: Request) -> Request | None:
        """What the first pass must find so that `request` can be met, if it must search at all."""

    @abstractmethod
    def decode(self, table: RuleTable, searched: SearchResult | None, k: int) -> Lists:
        """Up to k translations of each sentence, with their `features` in this pass."""

    @property
    def vector(self) -> np.ndarray:
        """The values of `weights`, in their order."""
        return np.array(list(self.weights.values()), np.float32)

    @vector.setter
    def vector(self, values: np.ndarray) -> None:
        self.weights = dict(zip(self.weights, values.astype(np.float32).tolist(), strict=True))

    def names_of(self, scorer: str) -> list[str]:
        """The names of one scorer's weights."""
        return [f"{scorer}/{column}" for column in range(self.scorers[scorer].width)]

    @torch.no_grad()
    def rescore(
        self,
        name: str,
        table: RuleTable,
        sentence_ids: np.ndarray,
        words: Ragged,
        links: Callable[[], Ragged],
        judging: bool = False,
    ) -> np.ndarray:
        """[translations, width]: one scorer's values, which are zero for an empty sentence.

        `links` gives the word alignment of each translation, if the scorer asks for it. When
        `judging`, the values are those of a step scorer's `judge`, which lack the first.
        """
        scorer, device, links = self.scorers[name], self.model.device, cache(links)
        values = torch.zeros(len(words), width := scorer.width - judging, device=device)
        lengths = table.sentences.lengths[sentence_ids]
        batches = like_lengths(lengths, _WORDS_PER_BATCH, _HYPOTHESES_PER_BATCH)
        for rows in track(batches, "rescoring"):
            own_links = partial(lambda rows: links().take(rows), rows)
            batch = hypothesis_batch(table, sentence_ids[rows], words.take(rows), own_links, device)
            result = cast(StepScorer, scorer).judge(batch) if judging else scorer(batch)
            _require_values(result, name, (len(rows), width))
            values[rows] = result.to(values).reshape(len(rows), -1)
        return values.cpu().numpy()


def like_lengths(lengths: np.ndarray, words: int, most: int | None = None) -> list[np.ndarray]:
    """The rows that are not empty, in sorted batches of similar `lengths`.

    A batch has up to `most` rows, and up to so many `words` once it is padded, or else one row.
    """
    order = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
    batches = []
    while len(order):
        rows = order[: most or words]
        padded = np.arange(1, len(rows) + 1) * lengths[rows]  # if the batch ended with each row
        count = max(np.count_nonzero(padded <= words), 1)
        batches.append(np.sort(order[:count]))
        order = order[count:]
    return batches


def hypothesis_batch(
    table: RuleTable,
    owners: np.ndarray,
    words: Ragged,
    links: Callable[[], Ragged],
    device: torch.device,
) -> HypothesisBatch:
    """The rows of `words`, which translate the sentences in `owners`."""
    sentences, sentence_ids = np.unique(owners, return_inverse=True)
    source = Text(table.source_vocabulary, table.sentences.take(sentences))
    spelling = Spelling(source, Text(table.target_vocabulary, words), table.tokenizers, links)
    return HypothesisBatch.of(spelling, sentence_ids, device)


def _require_values(result: object, name: str, shape: tuple[int, int]) -> None:
    if not isinstance(result, Tensor):
        raise InputError(
            f"the rescorer {name} returned a {type(result).__name__}; return a tensor."
        )
    if result.numel() != shape[0] * shape[1]:
        raise InputError(
            f"the rescorer {name} returned shape {tuple(result.shape)} for {shape[0]} hypotheses; "
            f"return [hypotheses, {shape[1]}], or set its `width`."
        )
    if not result.isfinite().all():
        raise InputError(f"the rescorer {name} gives values that are NaN or infinite; mend it.")
