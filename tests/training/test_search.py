"""The shipped Optuna search, with a known function in place of a training run."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest

SCRIPT = """
import json, math, sys
from adnn_torch.cli import programs

best = float(sys.argv.pop())

def score(config):
    print(json.dumps(config.trainer.loss_weight), file=sys.stderr)
    return -abs(math.log10(config.trainer.loss_weight) - best)

programs._train_once = score
programs.train()
"""


@pytest.mark.slow
def test_the_search_moves_towards_the_best_weight(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")

    def tried(best):
        command = [sys.executable, "-c", SCRIPT, "--multirun", "search=loss_weight", str(best)]
        lines = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stderr
        return [math.log10(json.loads(line)) for line in lines.splitlines() if line[:1].isdigit()]

    low, high = tried(2.5), tried(5.5)  # with one seed, so random trials are the same in both
    adapted = [(a, b) for a, b in zip(low, high, strict=True) if a != b]
    assert len(adapted) > len(low) / 2
    towards_low, towards_high = np.median(adapted, axis=0)
    assert towards_low < 4 < towards_high
