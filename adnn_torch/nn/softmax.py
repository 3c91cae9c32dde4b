"""Output layers over words: a softmax in frequency classes, and a self-normalised one."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch.base.devices import block_size

_CLASS_BOUNDARIES = (300, 2000, 8000)
_ROWS_PER_BLOCK = 96  # few enough for their logits to stay in the cache
_SAMPLED_WORDS = 512  # at least, besides those of the batch
_SIZE_STEP = 128  # torch compiles a kernel for each shape of a product, so shapes should recur


def word_softmax(inputs: int, words: int) -> nn.AdaptiveLogSoftmaxWithLoss:
    """A softmax from `inputs` values to `words` ids, whose rare classes training seldom visits."""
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


def self_normalised_loss(
    inputs: Tensor, vectors: Tensor, biases: Tensor, words: Tensor, alpha: float
) -> Tensor:
    """[n]: -ln p(word) + alpha ln^2 Z, the objective of Devlin et al. (2014), section 2.3.

    Word w scores `inputs @ vectors[w] + biases[w]`, with `inputs` of [n, d], and Z sums the
    exponentials of all the scores. It is estimated without bias, from a sample of the words.
    """
    sample, chances = _sample(words, len(vectors))
    offsets = biases.index_select(0, sample) - chances.log()
    scores = functional.linear(inputs, vectors.index_select(0, sample), offsets)  # [n, sample]
    log_z = scores.float().logsumexp(1)
    own = (inputs * functional.embedding(words, vectors)).sum(1) + biases.index_select(0, words)
    return log_z - own + alpha * log_z.square()


def choice_loss(scores: Tensor, chosen: Tensor, alpha: float) -> Tensor:
    """[n]: -ln p(chosen) + alpha ln^2 Z, where `scores`, [n, choices], has every choice."""
    log_z = scores.logsumexp(1)
    return log_z - scores.gather(1, chosen[:, None])[:, 0] + alpha * log_z.square()


def _sample(words: Tensor, vocabulary: int) -> tuple[Tensor, Tensor]:
    """Some ids, all of `words` among them, and each one's chance of being drawn.

    This is priority sampling (Duffield, Lund and Thorup 2007). Ids are by frequency, so an id's
    weight is the inverse of its rank, as Zipf's law would have it.
    """
    weights = 1 / torch.arange(1, vocabulary + 1, device=words.device)
    weights = weights.index_fill(0, words, torch.inf)
    size = _SAMPLED_WORDS + -(-int(weights.isinf().sum()) // _SIZE_STEP) * _SIZE_STEP
    if size >= vocabulary:
        return torch.arange(vocabulary, device=words.device), torch.ones_like(weights)
    priorities, ids = (weights / (1 - torch.rand_like(weights))).topk(size + 1)
    return ids[:-1], (weights[ids[:-1]] / priorities[-1]).clamp(max=1)
