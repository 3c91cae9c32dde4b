"""Aligning one sentence pair, given how well each two of its words go together."""

from __future__ import annotations

import numpy as np

from adnn_torch import _core

# A jump's weight falls by this factor with each word that it strays from the next, down to a floor.
_JUMP_DECAY, _JUMP_FLOOR = 0.5, 0.03


def link_posteriors(emissions: np.ndarray, unlinked: np.ndarray | float) -> np.ndarray:
    """[explained words, given words], in an HMM with these `emissions` and fixed jumps.

    `unlinked` is each explained word's weight if it has no link. There is at least one given word.
    """
    explained, given = emissions.shape
    jumps = _JUMP_DECAY ** np.abs(np.arange(-given, given + 1) - 1) + _JUMP_FLOOR
    both = np.empty((explained, given + 1))
    both[:, :-1], both[:, -1] = emissions, unlinked
    return _core.link_posteriors(both, jumps)[:, :-1]
