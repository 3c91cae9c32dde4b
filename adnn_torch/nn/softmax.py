"""Output layers over words: a softmax in frequency classes, and a self-normalised one."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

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


def smoothed_cross_entropy(logits: Tensor, words: Tensor, smoothing: float) -> Tensor:
    """The mean of -ln p(word), with the gradient of that loss under label smoothing.

    `logits` is [rows, vocabulary], and any rows after those of `words` are ignored. This is several
    times as fast as `cross_entropy`, as it makes no table of logarithms.
    """
    return _SmoothedCrossEntropy.apply(logits, words, smoothing)


class _SmoothedCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, words: Tensor, smoothing: float) -> Tensor:
        gradient, spread = logits.softmax(1, dtype=logits.dtype), smoothing / logits.shape[1]
        cells = torch.arange(len(words), device=words.device), words
        chances = gradient[cells].float()
        gradient -= spread
        gradient[cells] = (chances - spread - (1 - smoothing)).to(gradient)
        gradient[len(words) :] = 0
        context.save_for_backward(gradient)
        context.count = len(words)
        return -chances.clamp(min=torch.finfo(chances.dtype).tiny).log().mean()

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor, None, None]:
        return context.saved_tensors[0] * (outer[0] / context.count), None, None


def sampled_choices(guesses: Tensor, chosen: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """[n, size]: the `chosen` column and then some others, and ln of each one's chance to be drawn.

    `guesses`, [n, choices], are rough scores, and a choice is drawn by their exponential.
    """
    weights = guesses.softmax(1).scatter(1, chosen[:, None], torch.inf)
    ids, chances = _priority_sample(weights, size)
    return ids, chances.log()


def _sample(words: Tensor, vocabulary: int) -> tuple[Tensor, Tensor]:
    """Some ids, all of `words` among them, and each one's chance of being drawn.

    Ids are by frequency, so an id's weight is the inverse of its rank, as Zipf's law would have it.
    """
    weights = 1 / torch.arange(1, vocabulary + 1, device=words.device)
    weights = weights.index_fill(0, words, torch.inf)
    size = _SAMPLED_WORDS + -(-int(weights.isinf().sum()) // _SIZE_STEP) * _SIZE_STEP
    return _priority_sample(weights, size)


def _priority_sample(weights: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Up to `size` of the last dimension, and their chances (Duffield, Lund and Thorup 2007)."""
    priorities = functional.pad(weights / (1 - torch.rand_like(weights)), (0, 1), value=-1)
    priorities, ids = priorities.topk(min(size, weights.shape[-1]) + 1)
    ids, threshold = ids[..., :-1], priorities[..., -1:]
    return ids, torch.where(threshold > 0, weights.gather(-1, ids) / threshold, 1).clamp(max=1)
