"""A softmax over words, in frequency classes so that training seldom visits rare ones."""

from __future__ import annotations

from torch import Tensor, nn

_CLASS_BOUNDARIES = (300, 2000, 8000)
_ROWS_PER_BLOCK = 96  # few enough for their logits to stay in the cache


def word_softmax(inputs: int, words: int) -> nn.AdaptiveLogSoftmaxWithLoss:
    cutoffs = [cutoff for cutoff in _CLASS_BOUNDARIES if cutoff < words] or [words // 2]
    return nn.AdaptiveLogSoftmaxWithLoss(inputs, words, cutoffs, div_value=1.0, head_bias=True)


def word_log_probabilities(softmax: nn.AdaptiveLogSoftmaxWithLoss, inputs: Tensor) -> Tensor:
    """[n, words]"""
    result = inputs.new_empty(len(inputs), softmax.n_classes)
    for start in range(0, len(inputs), _ROWS_PER_BLOCK):
        rows = slice(start, start + _ROWS_PER_BLOCK)
        result[rows] = softmax.log_prob(inputs[rows])
    return result
