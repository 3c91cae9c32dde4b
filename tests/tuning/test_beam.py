"""Fitting a beam's weights to lists in which the forest's worth is known."""

import numpy as np
import pytest

from adnn_torch.evaluation.choices import metric_of
from adnn_torch.second_pass.beam.beam import NGRAMS
from adnn_torch.tuning.beam import _fitted
from adnn_torch.tuning.pool import Judged

SENTENCES, LISTED = 300, 10


@pytest.mark.parametrize(("forests_share", "least", "most"), [(0, 0.3, 0.8), (0.9, 2, np.inf)])
def test_the_forest_is_trusted_more_only_if_it_knows_more(forests_share, least, most):
    """With a share of 0 it repeats the network, and its weights can only sharpen the lists."""
    random = np.random.default_rng(0)
    network, own = 0.3 * random.normal(size=(2, SENTENCES * LISTED))
    forest = (1 - forests_share) * network + forests_share * own
    matches = (10 + 6 * forest).clip(0, 20)
    statistics = np.column_stack(
        [*[np.full_like(matches, 20)] * 2, *[matches] * 4, *[0 * matches + 20] * 4]
    )
    lists = Judged(metric_of("bleu"), np.arange(SENTENCES + 1) * LISTED, statistics)
    names = np.array([*NGRAMS, "network/0"])
    values = np.column_stack([*[forest / 4] * 4, network])[None]
    _, (weights,) = _fitted(lists, values, np.array([0.5] * 4 + [1]), names, names == "network/0")
    assert least < weights[:4].mean() / weights[4] < most
