"""Save a tiny model of each kind, and a run, in the format of a release. It replaces nothing.

python -m tests.stored.add_version
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from adnn_torch import train
from adnn_torch.grammar import stored_rules
from adnn_torch.store.manifest import FORMAT_VERSION
from tests.helpers import KINDS, ROOT, TINY, lines_of, write, write_tiny_corpus

STORED = Path(__file__).absolute().parent / f"v{FORMAT_VERSION}"


def with_every_feature_weighted(system):
    """A feature that has no weight could change in any way, and no translation would show it."""
    generator = torch.Generator().manual_seed(0)
    for weights in system.model.weights.values():
        if not weights.any():
            weights.data.normal_(std=0.2, generator=generator)
    return system


def record(folder, lines):
    source, output = write(folder / "input.txt", lines), folder / "output.txt"
    files = f"model={folder / 'model'}", f"input={source}", f"output={output}"
    subprocess.run([sys.executable, ROOT / "decode.py", *files, "nbest=1"], check=True)


if __name__ == "__main__":
    STORED.mkdir()
    stored_rules._FEWEST_OCCURRENCES = 5  # so that even this corpus has some
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # the run records its paths
        corpus = write_tiny_corpus(Path("corpus"), train=25)
        lines = lines_of(corpus / "test.syn")[:5]
        # At a lower pop limit hypotheses tie, and a processor's rounding decides between them.
        tiny = TINY | {"data.dir": corpus, "cache_dir": "cache", "pop_limit": 50}
        for kind, settings in KINDS.items():
            run = train(tiny | settings | {"tuner.select": "last"}, run_dir=kind)
            with_every_feature_weighted(run.system).save(STORED / kind / "model")
            record(STORED / kind, lines)
        run = train(tiny, system="adnn_d", run_dir="run")
        unwanted = shutil.ignore_patterns(".lock", "tensorboard")
        record(shutil.copytree(run.folder, STORED / "run", ignore=unwanted), lines)
