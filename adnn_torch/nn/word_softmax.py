"""A softmax over words, in frequency classes so that training seldom visits rare ones."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn

from adnn_torch.base.devices import block_size

_CLASS_BOUNDARIES = (300, 2000, 8000)
_ROWS_PER_BLOCK = 96  # few enough for their logits to stay in the cache


def word_softmax(inputs: int, words: int) -> nn.AdaptiveLogSoftmaxWithLoss:
    """A softmax from vectors of `inputs` values to `words` ids, the most frequent first."""
    cutoffs = [cutoff for cutoff in _CLASS_BOUNDARIES if cutoff < words] or [words // 2]
    return nn.AdaptiveLogSoftmaxWithLoss(inputs, words, cutoffs, div_value=1.0, head_bias=True)


@torch.no_grad()
def word_log_probabilities(softmax: nn.AdaptiveLogSoftmaxWithLoss, inputs: Tensor) -> Tensor:
    """[n, words]: `softmax.log_prob`, without the copies that take half of its time."""
    result, common = inputs.new_empty(len(inputs), softmax.n_classes), softmax.shortlist_size
    size = block_size(_ROWS_PER_BLOCK, inputs.device)
    for block, rows in zip(inputs.split(size), result.split(size), strict=True):
        head = softmax.head(block).log_softmax(1)  # the common words, then the classes
        rows[:, :common] = head[:, :common]
        for number, (start, stop) in enumerate(pairwise(softmax.cutoffs)):
            within = softmax.tail[number](block).log_softmax(1)
            torch.add(within, head[:, common + number, None], out=rows[:, start:stop])
    return result
