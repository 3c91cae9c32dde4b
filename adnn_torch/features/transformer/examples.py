"""What the Transformer sees in each epoch: real, recombined, reversed and back-translated pairs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import numpy as np

from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.aligned_pairs import AlignedPairs
from adnn_torch.features.base import TrainingData
from adnn_torch.features.likelihood import epoch_rows
from adnn_torch.features.transformer.budget import Budget
from adnn_torch.features.transformer.packing import Packed, Packer
from adnn_torch.features.transformer.pieces import Pieces
from adnn_torch.text.vocabulary import UNKNOWN, X2

_BACK_TRANSLATED = X2  # ends a made-up source, so that its habits are not taken for real ones


class Examples:
    """The batches of `data`, in the tokens of `pieces`."""

    def __init__(
        self, data: TrainingData, pieces: Pieces, outputs: int, budget: Budget, reverse: bool
    ) -> None:
        """The first `outputs` tokens can be written. With `reverse`, pairs go both ways."""
        self._data, self._budget, self._reverse = data, budget, reverse
        self._spellings = pieces.of_words(data.bitext)
        real = AlignedPairs.of(data.bitext, data.alignment).spelled(*self._spellings)
        self.real_tokens = self.tokens = float(real.size)  # in an epoch
        self._further, self._further_per_epoch = real.take(slice(0)), 0
        if budget.back_translated and (made_up := data.back_translated(own_ids=True)):
            bitext, alignment = made_up.bitext, made_up.alignment
            source, target = pieces.of_words(bitext)
            target.values[target.values >= outputs] = UNKNOWN
            further = AlignedPairs.of(bitext, alignment).spelled(source, target)
            self._further = further._replace(source=_ended(further.source, _BACK_TRANSLATED))
            self._further_per_epoch = min(
                round(budget.back_translated * len(data.bitext)), len(bitext)
            )
            self.tokens += further.size * self._further_per_epoch / len(bitext)
        texts = real.source, real.target, self._further.source, self._further.target
        self.counts = np.bincount(np.concatenate([t.values for t in texts]), minlength=len(pieces))
        batch_tokens = budget.tokens_per_batch(self.tokens, data.device.type == "cuda")
        self.updates_per_epoch = self.tokens / batch_tokens
        self._packers = (
            Packer(real, batch_tokens, False),
            Packer(real.reversed(), batch_tokens, True),
        )

    def batches(self, updates: float, seed: int) -> Iterator[Packed]:
        """Epoch after epoch, for a training of so many `updates`."""
        made, epochs = 0, updates / self.updates_per_epoch
        for epoch in count():
            random = np.random.default_rng([seed, epoch])
            shares = self._budget.shares(epochs, len(self._data.bitext), made / max(updates, 1))
            batches = [*self._epoch(*shares, random)]
            yield from (batches[number] for number in random.permutation(len(batches)))
            made += len(batches)

    def _epoch(
        self, recombined: float, backwards: float, random: np.random.Generator
    ) -> Iterator[Packed]:
        data = self._data.recombined(int(random.integers(2**62)), recombined)
        rows = epoch_rows(len(data.bitext), data.bitext.weights, random)
        pairs = AlignedPairs.of(data.bitext, data.alignment).spelled(*self._spellings)
        is_reversed = random.random(len(rows)) < backwards * self._reverse
        further = random.choice(len(self._further.source), self._further_per_epoch, replace=False)
        forwards = [pairs.take(rows[~is_reversed]), self._further.take(further)]
        yield from self._packers[0].batches(AlignedPairs.concatenate(forwards), random)
        yield from self._packers[1].batches(pairs.take(rows[is_reversed]).reversed(), random)


def _ended(sentences: Ragged, token: int) -> Ragged:
    values = np.insert(sentences.values, sentences.offsets[1:], token)
    return Ragged(values, sentences.offsets + np.arange(len(sentences) + 1))
