"""A step scorer at the service of the core's beam, which says what it is to read."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from adnn_torch import _core
from adnn_torch.base.devices import block_size
from adnn_torch.base.ragged import Ragged
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.steps import TextScorer
from adnn_torch.second_pass.beam.spellings import Context, Speller
from adnn_torch.text.lines import normalise
from adnn_torch.text.vocabulary import UNKNOWN, Vocabulary

# A call reads as many rows as keep its predictions in the cache, but enough to pay for the weights.
_VALUES_PER_CALL, _ROWS_PER_CALL, _FEWEST_ROWS = 1 << 21, 512, 128


class Guide:
    """Keeps the scorer's states for one batch of sentences."""

    def __init__(
        self, speller: Speller, weight: float, sources: HypothesisBatch, vocabulary: Vocabulary
    ) -> None:
        """`vocabulary` is the target side's, and `weight` is positive."""
        self._scorer = scorer = speller.scorer
        self._speller, self._vocabulary = speller, vocabulary
        self._device = sources.sentences.device
        self._start = scorer.checked_start(sources)
        self._states: dict[int, object] = {}  # by the call that gave them, from 1 on
        self._calls, self._most_rows = 0, _FEWEST_ROWS
        self._contexts = [Context.after([], speller.tokenizer)]
        joining = _core.Joining.ANY if scorer.joins_any_lengths else _core.Joining.OF_ONE_LENGTH
        ids = torch.arange(len(vocabulary), device=self._device)
        shares = scorer.shares_of(ids.masked_fill(ids >= vocabulary.fitted, UNKNOWN))
        self.description = _core.BeamScorer(
            type(scorer).__name__,
            weight,
            scorer.start_token,
            scorer.end_token,
            scorer.unknown_token or 0,
            joining if scorer.has_subwords else _core.Joining.OF_ONE_CALL,
            shares.float().cpu().numpy(),
            speller.texts,
            *speller.lexicon(vocabulary, self._contexts[0]),
        )

    def drafted(self, longest: Sequence[int]) -> list[list[list[int]]]:
        """For each sentence, the scorer's own translation in each of its spellings, if any."""
        if not (isinstance(self._scorer, TextScorer) and self._scorer.translates):
            return [[] for _ in longest]
        texts = map(normalise, self._scorer.drafts(self._start, longest))
        spellings = (self._speller.spellings_of(text, self._vocabulary) for text in texts)
        return [[row.tolist() for row in self._vocabulary.encode(rows)] for rows in spellings]

    def serve(self, beam: _core.BatchBeam, number: int) -> None:
        """Answer what the `beam` now wants of its scorer with this number, in one call of it."""
        scorer = self._scorer
        if isinstance(scorer, TextScorer):
            self._cut(scorer, beam, number)
        calls, offsets, rows, tokens = beam.reads(number, self._most_rows)
        if not calls:
            return
        rows, tokens = (torch.as_tensor(ids, device=self._device) for ids in (rows, tokens))
        parts = [
            scorer.reorder(self._states[call] if call else self._start, rows[first:stop])
            for call, (first, stop) in zip(calls, pairwise(offsets), strict=True)
        ]
        self._calls += 1
        log_p, self._states[self._calls] = scorer.checked_step(
            scorer.join(parts) if parts[1:] else parts[0], tokens
        )
        beam.hear(number, _on_host(log_p))
        oldest = min(beam.oldest_state(number), self._calls)
        while (call := next(iter(self._states))) < oldest:
            del self._states[call]
        fitting = block_size(_VALUES_PER_CALL, self._device) // max(log_p.shape[1], 1)
        self._most_rows = min(block_size(_ROWS_PER_CALL, self._device), fitting)
        self._most_rows = max(self._most_rows // _FEWEST_ROWS, 1) * _FEWEST_ROWS

    def _cut(self, scorer: TextScorer, beam: _core.BatchBeam, number: int) -> None:
        tokenizer, word = self._speller.tokenizer, self._vocabulary.word
        if not (prefixes := [list(map(word, ids)) for ids in beam.uncut(number)]):
            return
        tokens = Ragged.from_rows(scorer.tokenize(list(map(tokenizer.detokenize, prefixes))))
        contexts = [Context.after(words, tokenizer) for words in prefixes]
        for context in contexts:
            if context not in self._contexts:
                self._contexts.append(context)
                beam.add_lexicon(number, *self._speller.lexicon(self._vocabulary, context))
        beam.cut(number, tokens.values, tokens.offsets, list(map(self._contexts.index, contexts)))


def _on_host(log_p: Tensor) -> np.ndarray:
    return log_p.cpu().contiguous().numpy()
