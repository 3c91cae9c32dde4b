"""The ranking loss of the autoencoder's page."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from experiments.ranking import ranking_losses


def test_ranking_loss_is_the_targets_entropy_for_a_perfect_ranking_at_any_scale():
    gains = np.random.default_rng(0).random((5, 4), np.float32)
    statistics, offsets = np.ones((20, 10)), np.arange(0, 21, 4)
    pool = SimpleNamespace(sentences=5, offsets=offsets, gains=gains.ravel(), statistics=statistics)
    least = stats.entropy(np.exp(10 * gains), axis=1).mean()
    assert ranking_losses(pool, 300 * pool.gains).mean() == pytest.approx(least, abs=1e-3)
    assert ranking_losses(pool, -pool.gains).mean() == pytest.approx(np.log(4), abs=0.02)
