"""A GPU against the CPU of the same machine, on synthetic data, so that no network is needed.

    python -m experiments.benchmarks.devices

It times the autoencoder n6 on random rules whose features follow Zipf's law, and each stage of
whole runs on the demo corpus. Every run starts from an empty cache.
"""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array

from adnn_torch import train
from adnn_torch.base.devices import choose_device, seeded
from adnn_torch.training.cache import Cache
from experiments.benchmarks.autoencoder import measure
from experiments.measuring import command_line, save
from experiments.preparing import settings_of

_FEATURES_PER_RULE = 20


def random_rules(count: int, features: int, random: np.random.Generator) -> csr_array:
    """[count, features]: counts, with each feature about as likely as the inverse of its rank."""
    rows = np.arange(count, dtype=np.int32).repeat(_FEATURES_PER_RULE)
    columns = (features ** random.random(len(rows))).astype(np.int32) - 1
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), (count, features))


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("settings", nargs="*", help="those of adnn-train, for the whole runs")
    parser.add_argument("--systems", nargs="+", default=["adnn_e", "best"])
    parser.add_argument("--features", type=int, default=826_532, help="by default the paper's")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--batch-size", type=int, default=1000)
    arguments = parser.parse_args()

    devices, random = [choose_device("cuda"), choose_device("cpu")], np.random.default_rng(0)
    settings = settings_of(arguments.settings)
    held_out, *batches = (
        random_rules(arguments.batch_size, arguments.features, random)
        for _ in range(arguments.steps + 2)
    )
    result: dict[str, Any] = {"gpu": torch.cuda.get_device_name(), "torch": str(torch.__version__)}
    for device in devices:
        with TemporaryDirectory() as scratch, seeded(1, device):
            row = {"autoencoder": measure(batches, held_out, device, Cache(Path(scratch)))}
            for system in arguments.systems:
                folder = Path(scratch, system)
                places = {"run_dir": folder / "run", "cache_dir": folder / "cache"}
                run = train(settings | places, system=system, device=device.type)
                row[system] = run.results["stages"]
        print(device.type, row, flush=True)
        result[device.type] = row
    save(arguments.results, "devices", result)


if __name__ == "__main__":
    main()
