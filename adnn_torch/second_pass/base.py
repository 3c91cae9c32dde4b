"""What the two kinds of second pass share: rescorers, and a linear model of their own."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import Spec
from adnn_torch.base.progress import track
from adnn_torch.base.ragged import Ragged, row_ids
from adnn_torch.corpus.bitext import Text
from adnn_torch.features.base import Rescorer
from adnn_torch.features.hypotheses import HypothesisBatch, Spelling
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.kbest import KBest
from adnn_torch.search.links import word_links

_HYPOTHESES_PER_BATCH = 500
_WORDS_PER_BATCH = 15_000  # of their sources, with padding


class SecondPass(nn.Module):
    """Its weights are its own, so that tuning it leaves the search as it was."""

    weights: Tensor

    def __init__(self, weights: Tensor) -> None:
        """The rescorers' weights will follow these."""
        super().__init__()
        self.rescorers = nn.ModuleDict()
        self.specs: dict[str, Spec] = {}
        self.register_buffer("weights", weights)

    def add(self, name: str, rescorer: Rescorer, spec: Spec) -> None:
        """Append a rescorer, which `spec` can build again, at its initial weight."""
        self.rescorers[name], self.specs[name] = rescorer.to(self.weights.device), spec
        self.weights = torch.cat([self.weights, rescorer.weights_at_start().to(self.weights)])

    def named_rescorers(self) -> list[tuple[str, Rescorer]]:
        """In the order of their weights."""
        return [(name, cast(Rescorer, module)) for name, module in self.rescorers.items()]

    @property
    def rescorer_names(self) -> list[str]:
        """A name for each of the rescorers' weights."""
        return [f"{name}/{n}" for name, r in self.named_rescorers() for n in range(r.width)]

    @property
    def columns(self) -> dict[str, slice]:
        """Each rescorer's place in `weights`."""
        widths = {name: rescorer.width for name, rescorer in self.named_rescorers()}
        starts = accumulate(widths.values(), initial=len(self.weights) - sum(widths.values()))
        return {name: slice(*ends) for name, ends in zip(widths, pairwise(starts), strict=True)}

    @torch.no_grad()
    def rescore(self, kbest: KBest, name: str) -> np.ndarray:
        """[hypotheses, width]: one rescorer's values, which are zero for an empty sentence."""
        rescorer, table = cast(Rescorer, self.rescorers[name]), kbest.table
        owners, device = row_ids(kbest.offsets), self.weights.device
        links = cache(partial(word_links, kbest))
        values = torch.zeros(len(kbest), rescorer.width, device=device)
        lengths = table.sentences.lengths[owners]
        batches = like_lengths(lengths, _WORDS_PER_BATCH, _HYPOTHESES_PER_BATCH)
        for rows in track(batches, "rescoring"):
            own_links = partial(lambda rows: links().take(rows), rows)
            batch = hypothesis_batch(table, owners[rows], kbest.words.take(rows), own_links, device)
            result = rescorer(batch)
            _require_values(result, name, (len(rows), rescorer.width))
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
