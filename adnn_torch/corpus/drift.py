"""Where the two sides of a corpus fall out of step, judged by the lengths of their sentences.

A sentence and its translation have correlated lengths (Gale and Church 1993), and unrelated
sentences do not. Each pair adds the log odds of the second case, and the stretch with the highest
sum is a suspect. A list of names or titles scores high too, so a suspect is reported only if a
shift of the lines restores the correlation, or if it is long. Neighbouring sentences have similar
lengths too, which blurs a suspect's ends, so a shift's own odds then say where it begins.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# The correlation that is assumed of sound pairs is the corpus' own, within these bounds. The lower
# one is what lets a corpus that is out of step throughout be found.
_CORRELATIONS = (0.6, 0.9)
_STRAYS = 0.2  # the share of a sound corpus' pairs that may be unrelated, one here and one there
_EVIDENCE = 8.0  # in nats, for a suspect
_MOST_SUSPECTS = 10
_UNRELATED = 0.3  # a correlation
_LONG = 300  # pairs, or half of a smaller file
_SEARCHES = ((50, 200), (1000, 1000))  # the largest shift, and the pairs that it is tried on
_CERTAINTY = 4.5  # of a shift, in standard errors of Fisher's z
_MARGIN = 0.15  # over the next best shift: where long and short lines alternate, many shifts fit


class Drift(NamedTuple):
    """Rows `start` to `stop`, from 0. Row i's translation is in row i + `shift`, if known."""

    start: int
    stop: int
    shift: int | None


def find_drift(source_lengths: np.ndarray, target_lengths: np.ndarray) -> Drift | None:
    """The clearest stretch of unrelated pairs, if any. Both lengths are [rows], in characters."""
    filled = (source_lengths > 0) & (target_lengths > 0)
    x, y = _standardised(source_lengths, filled), _standardised(target_lengths, filled)
    if not (x.any() and y.any()):
        return None
    correlation = float(np.clip(np.mean(x * y, where=filled), *_CORRELATIONS))
    odds = -_log_odds(x, y, correlation) * filled
    for _ in range(_MOST_SUSPECTS):
        sums = np.concatenate([[0], np.cumsum(odds, dtype="f8")])
        stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
        start = int(np.argmin(sums[: stop + 1]))
        if sums[stop] - sums[start] < _EVIDENCE:
            break
        rows = start + np.flatnonzero(filled[start:stop])
        is_long = len(rows) >= np.clip(len(x) / 2, _LONG / 4, _LONG)
        for most, sample in _SEARCHES[: 1 + is_long]:
            if shift := _shift(x, y, rows[:sample], most):
                # The side that is ahead skips the lines that the other has lost.
                skipped = np.roll(x, min(shift, 0)), np.roll(y, min(-shift, 0))
                gains = _log_odds(*skipped, correlation) - _log_odds(x, y, correlation)
                first, last = _extent(gains * filled, int(rows[:sample][-1]))
                return Drift(first, max(last, stop), shift)
        if is_long and _correlation(x[rows], y[rows]) < _UNRELATED:
            return Drift(start, stop, None)
        odds[start:stop] = -1
    return None


def _extent(gains: np.ndarray, inside: int) -> tuple[int, int]:
    """The start and stop of the stretch around the row `inside` with the highest sum of `gains`."""
    sums = np.concatenate([[0], np.cumsum(gains, dtype="f8")])
    return int(np.argmin(sums[: inside + 1])), inside + int(np.argmax(sums[inside:]))


def _shift(x: np.ndarray, y: np.ndarray, rows: np.ndarray, most: int) -> int | None:
    shifts = range(-most, most + 1)
    fits = sorted((_correlation(x[rows], y.take(rows + s, mode="clip")), s) for s in shifts)
    (second, _), (best, shift) = fits[-2:]
    certain = len(rows) > 3 and best > np.tanh(_CERTAINTY / np.sqrt(len(rows) - 3))
    return shift if certain and best > second + _MARGIN else None


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    x, y = x - x.mean(), y - y.mean()
    return float(x @ y / max(np.linalg.norm(x) * np.linalg.norm(y), 1e-3))


def _standardised(lengths: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """Log lengths with mean 0 and variance 1, or zeros if they hardly vary."""
    logs = np.log1p(lengths, dtype=np.float32)
    if not filled.any() or (spread := logs[filled].std()) < 0.05:
        return np.zeros_like(logs)
    return (logs - logs[filled].mean()) / spread * filled


def _log_odds(x: np.ndarray, y: np.ndarray, correlation: float) -> np.ndarray:
    """ln p(y | x, a translation) - ln p(y), with both distributions normal."""
    variance = 1 - correlation**2
    related = (y**2 - (y - correlation * x) ** 2 / variance - np.log(variance)) / 2
    return np.logaddexp(np.log(1 - _STRAYS) + related, np.log(_STRAYS))
