"""Layers that several networks share."""

import pytest
import torch

from adnn_torch.nn.layers import ByteDropout


def test_dropout_drops_its_share_everywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = ByteDropout(0.25)(torch.ones(20_001, 8))
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.25] * 8, abs=0.015)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
