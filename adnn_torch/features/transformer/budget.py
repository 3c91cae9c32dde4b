"""How much the Transformer trains, and on what. It is an amount of work, so that a run repeats."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from adnn_torch.base.settings import Amount, Count, Positive, Settings, Share

# The default work, in tokens times parameters, grows with the root of the corpus' tokens.
_WORK_PER_ROOT, _MOST_WORK, _MOST_EPOCHS = 9e10, 1.2e14, 120
# A wider network learns more from each token, and a narrower one sees more tokens for its work.
_WIDTHS = {0: (128, 384), 8e12: (192, 512), 2e14: (256, 768)}  # from so much work on
_USUAL_PARAMETERS = 3e6
# Made-up examples only pay once the real ones are being overfitted, between so many epochs. Until
# then their errors do harm. A corpus of more pairs than a small one takes as many times longer.
_FIRST_OVERFITTED, _ALL_OVERFITTED, _SMALL_CORPUS = 10, 40, 15_000
_MOST_RECOMBINED, _MOST_REVERSED = 0.7, 0.4
# Dropout falls with the tokens beyond so many: a network this narrow would underfit more text.
_MOST_DROPOUT, _LEAST_DROPOUT, _FEW_TOKENS = 0.3, 0.15, 300_000
_CPU_BATCH, _GPU_BATCH = 2500, 10_000  # tokens; an H100 takes no longer for the larger
_FEWEST_BATCHES, _FEWEST_ON_GPU = 20, 80  # in an epoch
_FADE = 0.25  # the last share of training, in which it returns to the real pairs
_LEAST_REVERSED = 0.4  # of its share, at the very end


def dropout_for(tokens: float) -> float:
    """The default for a corpus of so many `tokens`."""
    return max(_MOST_DROPOUT * _FEW_TOKENS / max(tokens, _FEW_TOKENS), _LEAST_DROPOUT)


@dataclass
class Budget(Settings):
    """The Transformer's `training` options. Of the first four, the least counts.

    Without any of them, the work follows from the size of the corpus.
    """

    prefix = "training."

    work: Positive | None = None  # tokens that are read, times parameters; up to 120 epochs
    updates: Count | None = None
    epochs: Amount | None = None
    minutes: Positive | None = None  # of all CPU threads together, or on the clock with a GPU
    batch_tokens: Annotated[float, Meta(ge=1)] | None = None  # of both languages
    rate: Amount = 0.007
    # For each epoch at the full rate, so a small corpus gets more. At 10 an epoch leaves nothing.
    weight_decay: Annotated[float, Meta(ge=0, le=10)] = 0.55
    label_smoothing: Share = 0.1
    dropout_epochs: Amount = 30  # dropout rises from 0 over so many; at first nothing overfits
    guidance: Amount = 0.3  # the first weight of the word alignment's loss, which then falls to 0
    recombined: Share | None = None  # of the pairs; by default, the more the more epochs there are
    reversed: Share | None = None  # likewise, of those that are learned from target to source
    back_translated: Amount = 3  # pairs of monolingual text in an epoch, for each real one

    def planned_updates(self, tokens: float, parameters: int, updates_per_epoch: float) -> float:
        """For epochs of so many `tokens`. It is infinite if only `minutes` limits them."""
        epochs = self.epochs
        if self.work or (epochs is None and self.updates is None and self.minutes is None):
            by_work = self._work(tokens, parameters) / (tokens * parameters)
            epochs = by_work if epochs is None else min(epochs, by_work)
        by_epochs = math.inf if epochs is None else math.ceil(epochs * updates_per_epoch)
        return by_epochs if self.updates is None else min(by_epochs, self.updates)

    def widths(self, tokens: float) -> tuple[int, int]:
        """The network's dimension and feed-forward width, for a corpus of so many `tokens`."""
        work = self._work(tokens, _USUAL_PARAMETERS)
        return _WIDTHS[max(least for least in _WIDTHS if least <= work)]

    def _work(self, tokens: float, parameters: float) -> float:
        work = self.work or min(_WORK_PER_ROOT * math.sqrt(tokens), _MOST_WORK)
        return min(work, _MOST_EPOCHS * tokens * parameters)

    def tokens_per_batch(self, tokens: float, on_gpu: bool) -> float:
        """For epochs of so many `tokens`. A small corpus gets smaller batches."""
        usual = max(min(_GPU_BATCH, tokens / _FEWEST_ON_GPU), _CPU_BATCH) if on_gpu else _CPU_BATCH
        return max(min(self.batch_tokens or usual, tokens // _FEWEST_BATCHES), 1)

    def share_of_dropout(self, epochs: float) -> float:
        return min(epochs / self.dropout_epochs, 1) if self.dropout_epochs else 1

    def shares(self, epochs: float, pairs: int, spent: float) -> tuple[float, float]:
        """Of recombined and of reversed pairs, once a share of `epochs` over `pairs` is `spent`."""
        epochs /= max(pairs / _SMALL_CORPUS, 1)
        need = min(max((epochs - _FIRST_OVERFITTED) / (_ALL_OVERFITTED - _FIRST_OVERFITTED), 0), 1)
        recombined = _MOST_RECOMBINED * need if self.recombined is None else self.recombined
        backwards = _MOST_REVERSED * max(need, 0.5) if self.reversed is None else self.reversed
        fade = min(max(1 - spent, 0) / _FADE, 1)
        return recombined * fade, backwards * max(fade, _LEAST_REVERSED)
