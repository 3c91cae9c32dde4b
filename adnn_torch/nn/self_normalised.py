"""An output layer whose raw scores are trained to be log-probabilities (Devlin et al. 2014)."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

_SAMPLED_WORDS = 512  # at least, besides those of the batch
_SIZE_STEP = 128  # torch compiles a kernel for each shape of a product, so shapes should recur


def self_normalised_loss(
    inputs: Tensor, vectors: Tensor, biases: Tensor, words: Tensor, alpha: float
) -> Tensor:
    """[n]: -ln p(word) + alpha ln^2 Z, the objective of the paper's section 2.3.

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
    """[n]: the same for a choice among so few that `scores`, of [n, choices], has them all."""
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
