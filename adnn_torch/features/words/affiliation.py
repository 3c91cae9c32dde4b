"""The source word to which each target word belongs (Devlin et al. 2014, sections 2 and 3.2).

A word with links is affiliated with the middle one, rounding down. A word without takes the
affiliation of the word after it, and if there is none, the last source word. The paper takes that
of the nearest aligned word on either side, for which a search needs more states.
`csrc/words/affiliation.h` has the same for rules.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from adnn_torch.grammar.table import UNLINKED


def middle_links(linked: Tensor) -> Tensor:
    """[...]: the index of the middle true value in each row of [..., source], or UNLINKED."""
    so_far = linked.cumsum(-1)  # [..., source]
    total = so_far[..., -1]
    return (2 * so_far < total[..., None]).sum(-1).where(total > 0, UNLINKED)


def affiliations(alignment: Tensor, source_lengths: Tensor) -> Tensor:
    """[n, target + 1] source positions, from links of [n, source, target]. </s> has no link."""
    own = functional.pad(middle_links(alignment.mT), (0, 1))  # [n, target + 1]
    own[:, -1] = source_lengths - 1
    places = torch.arange(own.shape[1], device=own.device)
    linked_places = places.where(own != UNLINKED, own.shape[1])
    next_linked = linked_places.flip(1).cummin(1).values.flip(1)
    return own.gather(1, next_linked)
