"""Where a step scorer stands in each prefix, when words take it unequal numbers of steps.

A cursor is a row of some state, and a token that the scorer has yet to read there. Cursors are
chosen and replaced as integers. States are copied only to be read, all the rows of one together.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.errors import InputError
from adnn_torch.features.states import State
from adnn_torch.features.steps import LEAST_LOG_P, StepScorer, TextScorer


class Snapshot(NamedTuple):
    """A scorer's state, all of whose rows have read so many tokens."""

    state: State
    tokens: int


@dataclass(frozen=True, eq=False)
class Cursors:
    """Cursor i is at row `rows[i]` of `states[owners[i]]`, before the token `unread[i]`."""

    states: list[Snapshot]
    owners: np.ndarray
    rows: np.ndarray
    unread: np.ndarray

    def take(self, which: np.ndarray) -> Cursors:
        return Cursors(self.states, self.owners[which], self.rows[which], self.unread[which])

    def replaced(self, which: np.ndarray, others: Cursors) -> Cursors:
        """With `others` in the places of `which`."""
        owners, rows, unread = self.owners.copy(), self.rows.copy(), self.unread.copy()
        owners[which] = others.owners + len(self.states)
        rows[which], unread[which] = others.rows, others.unread
        return Cursors([*self.states, *others.states], owners, rows, unread)

    def rewound(self, scorer: TextScorer, steps: np.ndarray, unread: np.ndarray) -> Cursors:
        """Each cursor as it was after its `steps`, and now before the token `unread`."""
        pairs, owners = np.unique(np.c_[self.owners, steps], axis=0, return_inverse=True)
        states = [Snapshot(scorer.rewind(self.states[s].state, n), n) for s, n in pairs.tolist()]
        return Cursors(states, owners.ravel(), self.rows, unread)

    def read(self, scorer: StepScorer, device: torch.device) -> Prediction:
        """Let the scorer read each cursor's token, in as few calls as its states allow."""
        groups: dict[int, list[int]] = {}
        for owner in np.unique(self.owners).tolist():
            tokens = 0 if scorer.joins_any_lengths else self.states[owner].tokens
            groups.setdefault(tokens, []).append(owner)
        states: list[Snapshot] = []
        log_ps, done = [], 0
        owners, rows, places = (np.empty(len(self.rows), np.int64) for _ in range(3))
        for tokens, members in groups.items():
            mine = [np.flatnonzero(self.owners == owner) for owner in members]
            parts = [
                scorer.reorder(self.states[owner].state, _ids(self.rows[cursors], device))
                for owner, cursors in zip(members, mine, strict=True)
            ]
            cursors, state = np.concatenate(mine), scorer.join(parts) if parts[1:] else parts[0]
            log_p, state = scorer.checked_step(state, _ids(self.unread[cursors], device))
            owners[cursors], rows[cursors] = len(states), np.arange(len(cursors))
            places[cursors], done = done + rows[cursors], done + len(cursors)
            states.append(Snapshot(state, tokens + 1))
            log_ps.append(log_p)
        log_p = torch.cat(log_ps) if log_ps[1:] else log_ps[0]
        return Prediction(scorer, log_p, places, Cursors(states, owners, rows, self.unread))


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a scorer expects at each of some cursors, once it has read their tokens."""

    scorer: StepScorer
    log_p: Tensor  # [cursors, tokens], in another order
    places: np.ndarray  # [cursors]: each one's row of `log_p`
    cursors: Cursors

    def of(self, which: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """ln p of each token at the matching one of the cursors `which`."""
        device = self.log_p.device
        found = self.log_p[_ids(self.places[which], device), _ids(self._within(tokens), device)]
        if found.isnan().any():
            raise InputError(f"{type(self.scorer).__name__}.step gives NaN; mend it.")
        return found.clamp(min=LEAST_LOG_P).cpu().numpy()

    def likeliest(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """[cursors, count] twice: ln p, and the tokens that have it."""
        log_p, tokens = self.log_p.topk(min(count, self.log_p.shape[1]), sorted=False)
        return log_p.cpu().numpy()[self.places], tokens.cpu().numpy()[self.places]

    def followed_by(self, which: np.ndarray, tokens: np.ndarray) -> Cursors:
        """The cursors `which`, each before the matching one of `tokens`."""
        return replace(self.cursors.take(which), unread=self._within(tokens))

    def _within(self, tokens: np.ndarray) -> np.ndarray:
        return np.where(tokens < self.log_p.shape[1], tokens, self.scorer.unknown_token or 0)


def _ids(values: np.ndarray, device: torch.device) -> Tensor:
    return torch.as_tensor(values, dtype=torch.long, device=device)
