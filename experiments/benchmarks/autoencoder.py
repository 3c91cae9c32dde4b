"""Rules per second of the autoencoder n6, against a plain dense one, on a real corpus' rules.

    python -m experiments.benchmarks.autoencoder data=kyoto

Each size D keeps that many sparse features, the most frequent in the batches. The timed steps
leave out extraction and feature building, whose rate is given apart (Linux only, for the memory).
"""

from __future__ import annotations

import resource
import time
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import nn

from adnn_torch.features.rule_samples import RuleSamples
from adnn_torch.features.sparse import SparseFeatures
from adnn_torch.nn.autoencoder import Autoencoder
from adnn_torch.optim.reconstruction import Reconstruction, error_of_mean, held_out_error
from adnn_torch.pipeline.cache import Cache
from adnn_torch.pipeline.compose import checked, compose
from adnn_torch.pipeline.inputs import read_inputs
from adnn_torch.pipeline.materials import Materials
from adnn_torch.pipeline.tensorboard import Board
from adnn_torch.progress import Monitor
from experiments.measuring import command_line, fastest, save

_LAYERS = [(2000, "sigmoid"), (100, "sigmoid"), (2000, "sigmoid")]
_SIZES, _DENSE_SIZE = (100_000, 200_000, 826_532), 200_000


def dense_seconds(batches: list[csr_array]) -> float:
    """The same network as one would first write it: dense input, dense output, plain SGD."""
    sizes = [batches[0].shape[1], *(units for units, _ in _LAYERS)]
    hidden = (m for a, b in pairwise(sizes) for m in (nn.Linear(a, b), nn.Sigmoid()))
    model = nn.Sequential(*hidden, nn.Linear(sizes[-1], sizes[0]))
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def step(batch: csr_array) -> None:
        x = torch.as_tensor(batch.toarray())
        optimizer.zero_grad()
        (nn.functional.mse_loss(model(x), x, reduction="sum") / (2 * len(x))).backward()
        optimizer.step()

    return min(fastest(partial(step, batch), 1, time.perf_counter) for batch in batches)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("settings", nargs="+", help="those of adnn-train")
    parser.add_argument("--steps", type=int, default=60)
    arguments = parser.parse_args()

    config = checked(compose(arguments.settings))
    cache, cpu = Cache(Path(config.cache_dir)), torch.device("cpu")
    inputs, threads = read_inputs(config, cache), torch.get_num_threads()
    materials = Materials(config, inputs, cache, Board(Path()), cpu, threads, allowed=())
    data, schedule = materials.training_data(Path(), Monitor()), Reconstruction()
    features = SparseFeatures(materials.sizes, max_features=max(_SIZES), sample_rules=30_000_000)
    features.fit(data)
    rows = []
    stream = RuleSamples(features, data, schedule.batch_size)
    start = time.perf_counter()
    widest = list(islice(stream.batches(0), arguments.steps))
    supply = arguments.steps * schedule.batch_size / (time.perf_counter() - start)
    held_out = stream.held_out()
    by_frequency = np.argsort(-sum(b.sum(0) for b in widest), kind="stable")

    for size in (min(size, features.width) for size in _SIZES):
        columns = np.sort(by_frequency[:size])
        batches, unseen = [batch[:, columns] for batch in widest], held_out[:, columns]
        model = Autoencoder(size, _LAYERS)
        optimizer, start = schedule.optimizer(model), time.perf_counter()
        for batch in batches:
            schedule.step(model, optimizer, batch)
        row = {
            "features": size,
            "rules_per_second": len(batches) * schedule.batch_size / (time.perf_counter() - start),
            "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
            "held_out_error": held_out_error(model, unseen, schedule.batch_size),
            "error_of_mean": error_of_mean(unseen),
        }
        del model, optimizer
        if size == _DENSE_SIZE:
            row["dense_rules_per_second"] = schedule.batch_size / dense_seconds(batches[:2])
        rows.append(row)
        print(row, flush=True)
    save(
        arguments.results,
        "autoencoder",
        {"steps": arguments.steps, "supply_per_second": supply, "sizes": rows},
    )


if __name__ == "__main__":
    main()
