"""Rules per second and memory of the autoencoder n6, against a plain dense one, on real rules.

    python -m experiments.benchmarks.autoencoder data=kyoto device=cpu

Each size D keeps that many sparse features, the most frequent in the batches. The timed steps
leave out extraction and feature building, whose rate is given apart.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import nn

from adnn_torch.base.devices import seed_torch, using_threads
from adnn_torch.features.autoencoder.reconstruction import (
    Reconstruction,
    RuleSamples,
    error_of_mean,
    held_out_error,
)
from adnn_torch.features.sparse.counts import SparseFeatures
from adnn_torch.nn.autoencoder import Autoencoder
from adnn_torch.training.cache import Cache
from experiments.measuring import command_line, save
from experiments.preparing import resources_of, settings_of, training_data

_LAYERS = [(2000, "sigmoid"), (100, "sigmoid"), (2000, "sigmoid")]
_SIZES, _DENSE_SIZE = (100_000, 200_000, 826_532), 200_000
# Rarer word pairs from more rules than by default, or kyoto would not have enough features.
_VOCABULARY: dict[str, Any] = {"min_probability": 1e-5, "sample_rules": 18_000_000}
_DENSE_STEPS = {"cpu": 2, "cuda": 50}


def timed(
    step: Callable[[csr_array], object],
    batches: Sequence[csr_array],
    device: torch.device,
    cache: Cache,
) -> dict[str, Any]:
    """The mean over all steps but the first, so that rare costly ones count and warm-up not."""
    on_gpu = device.type == "cuda"
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    step(batches[0])
    with cache.uncached("steps"):
        for batch in batches[1:]:
            step(batch)  # returns the loss as a number, and so waits for a GPU
    cost = cache.costs["steps"]
    return {
        "rules_per_second": sum(batch.shape[0] for batch in batches[1:]) / cost["seconds"],
        "peak_gb": torch.cuda.max_memory_allocated() / 2**30 if on_gpu else cost["peak_mb"] / 1024,
    }


def plain_step(features: int, device: torch.device) -> Callable[[csr_array], float]:
    """The same network as one would first write it: dense input, dense output, plain SGD."""
    sizes = [features, *(units for units, _ in _LAYERS)]
    hidden = (m for a, b in pairwise(sizes) for m in (nn.Linear(a, b), nn.Sigmoid()))
    model = nn.Sequential(*hidden, nn.Linear(sizes[-1], features)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)

    def step(batch: csr_array) -> float:
        x = torch.zeros(batch.shape, device=device)  # filled here, to spare a GPU the transfer
        x[batch.tocoo().coords] = torch.as_tensor(batch.data, device=device)
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), x, reduction="sum") / (2 * len(x))
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def measure(
    batches: list[csr_array], held_out: csr_array, device: torch.device, cache: Cache
) -> dict[str, Any]:
    schedule, features = Reconstruction(), held_out.shape[1]
    with device:
        model = Autoencoder(features, _LAYERS)
    row = timed(partial(schedule.update, model, schedule.optimizer(model)), batches, device, cache)
    row |= {
        "features": features,
        "held_out_error": held_out_error(model, held_out, schedule.batch_size),
        "error_of_mean": error_of_mean(held_out),
    }
    del model
    if features == _DENSE_SIZE:
        few = batches[: 1 + _DENSE_STEPS[device.type]]
        row["plain"] = timed(plain_step(features, device), few, device, cache)
    return row


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("settings", nargs="+", help="those of adnn-train")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--batch-size", type=int, default=1000, help="by default the paper's")
    arguments = parser.parse_args()

    resources, batch_size = resources_of(settings_of(arguments.settings)), arguments.batch_size
    cache, device, data = resources.cache, resources.device, training_data(resources)
    with using_threads(resources.threads):
        features = SparseFeatures(resources.sizes, max_features=max(_SIZES), **_VOCABULARY)
        features.fit(data)
        seed_torch(resources.config.seed, device)
        stream = RuleSamples(features, data, batch_size)
        with cache.uncached("supply"):
            widest = list(islice(stream.batches(0), arguments.steps))
        held_out = stream.held_out()
        by_frequency = np.argsort(-sum(batch.sum(0) for batch in widest), kind="stable")
        rows = []
        for size in _SIZES:
            columns = np.sort(by_frequency[:size])
            batches = [batch[:, columns] for batch in widest]
            rows.append(measure(batches, held_out[:, columns], device, cache))
            print(rows[-1], flush=True)
    result = {
        "device": torch.cuda.get_device_name() if device.type == "cuda" else "CPU",
        "steps": arguments.steps,
        "supply_per_second": arguments.steps * batch_size / cache.costs["supply"]["seconds"],
        "sizes": rows,
    }
    save(arguments.results, f"autoencoder-{device.type}", result)


if __name__ == "__main__":
    main()
