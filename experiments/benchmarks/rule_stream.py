"""Peak memory while the autoencoder's training rules stream from the index (Linux only).

    python -m experiments.benchmarks.rule_stream data=kyoto --millions 33

No network is trained, as its memory is fixed before the first batch.
"""

from __future__ import annotations

from adnn_torch.base.devices import using_threads
from adnn_torch.features.autoencoder.reconstruction import RuleSamples
from adnn_torch.features.sparse.counts import SparseFeatures
from experiments.measuring import command_line, save
from experiments.preparing import resources_of, settings_of, training_data

_BATCH_SIZE = 10_000  # ten times the default, so that less of what is extracted goes unused


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("settings", nargs="+", help="those of adnn-train")
    parser.add_argument("--millions", type=int, default=33)
    arguments = parser.parse_args()

    resources = resources_of(settings_of(arguments.settings))
    cache, data, peaks = resources.cache, training_data(resources), []
    with using_threads(resources.threads):
        features = SparseFeatures(resources.sizes, sample_rules=1_000_000)
        features.fit(data)
        batches = RuleSamples(features, data, _BATCH_SIZE).batches(0)
        for _ in range(arguments.millions):
            with cache.uncached("million"):
                for _ in range(1_000_000 // _BATCH_SIZE):
                    next(batches)
            peaks.append(cache.costs["million"]["peak_mb"])
            print(len(peaks), peaks[-1], flush=True)
    save(arguments.results, f"rule_stream-{resources.config.data.name}", {"peak_mb": peaks})


if __name__ == "__main__":
    main()
