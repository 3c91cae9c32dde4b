"""Which of the tuning sentences a step learns from, and which judge it.

A dozen weights cannot overfit some hundreds of sentences, so they learn from them all. Thousands
can. They must be judged on others, and leave the later steps some on which the system is as good as
it will be on new text. Tuned on the rest, those steps would trust the overfitted part too much.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import compress

import numpy as np

from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.tuning.tuner import FEW_WEIGHTS, Tuner

_FEWEST_TO_DIVIDE = 40
# Neighbours stay together, because they resemble each other more than new text would.
_RUNS, _SHORTEST_RUN = 16, 10


def is_wide(model: AdditiveModel) -> bool:
    """Whether even a linear tuner would fit many weights."""
    return sum(weights.numel() for weights in model.weights.values()) > FEW_WEIGHTS


def can_overfit(model: AdditiveModel, tuner: Tuner) -> bool:
    """Whether the tuner would fit many of this model's parameters."""
    trainable = sum(p.numel() for p in model.parameters() if p.requires_grad)
    return trainable > FEW_WEIGHTS if tuner.trains_networks else is_wide(model)


def divided(sentences: HeldOut) -> tuple[HeldOut, HeldOut | None]:
    """Three quarters to tune on, and a quarter that is held out, unless they are too few."""
    if len(sentences) < _FEWEST_TO_DIVIDE:
        return sentences, None
    run = max(len(sentences) // _RUNS, _SHORTEST_RUN)
    held_out = np.arange(len(sentences)) // run % 4 == 3
    return _part(sentences, ~held_out), _part(sentences, held_out)


def at_most(sentences: HeldOut, count: int) -> HeldOut:
    """No more than `count` of them, evenly spread."""
    places = np.arange(len(sentences) + 1) * count // max(len(sentences), 1)
    return _part(sentences, np.diff(places) > 0) if len(sentences) > count else sentences


def _part(sentences: HeldOut, chosen: np.ndarray) -> HeldOut:
    return replace(
        sentences,
        sources=list(compress(sentences.sources, chosen)),
        references=list(compress(sentences.references, chosen)),
        raw_references=list(compress(sentences.raw_references, chosen)),
    )
