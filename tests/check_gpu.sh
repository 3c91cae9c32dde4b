#!/usr/bin/env bash
# The tests that need a real GPU, and then its benchmarks. It installs and downloads nothing.
#   tests/check_gpu.sh PYTHON RESULTS_FOLDER
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1 results=$2

# Without this, every test would be skipped, and that would pass for success.
"$python" - <<'END'
import sys

try:
    import torch

    if not torch.cuda.is_available():
        sys.exit(
            f"error: torch {torch.__version__} in {sys.executable} finds no CUDA device; run this "
            "on a machine with a GPU, and set GPU_PYTHON to a Python whose torch has CUDA."
        )
    import adnn_torch._core
    import pytest
    import xdist
except ImportError as error:
    sys.exit(f"error: {error}; install this package, pytest and pytest-xdist for {sys.executable}.")
END

"$python" -m pytest tests/end_to_end/test_cuda.py tests/features/test_word_features.py -m gpu
mkdir -p "$results"
"$python" -m experiments.benchmarks.devices --results "$results"
