"""What the systems of Table 4 have learned: reconstruction errors, neighbours, sparse weights.

    python -m experiments.codes callhome

Give it the settings that `experiments.tables zhao4` had, and it finds those runs.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from adnn_torch.features.batch import RuleBatch
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.store.folder import load_model
from adnn_torch.text.lines import read_lines
from adnn_torch.text.vocabulary import is_word
from adnn_torch.training.run_folder import RunFolder
from experiments.designs import AUTOENCODERS, zhao4
from experiments.measuring import command_line, save
from experiments.training import add_run_arguments, finished, seeded

_MIN_COUNT, _QUERIES, _SHOWN, _NEIGHBOURS = 5, 1000, 8, 2
_COMMON = 500


def _least(run: RunFolder, error: str) -> float:
    events = EventAccumulator(str(run.path / "tensorboard" / "feature_codes")).Reload()
    return min(event.value for event in events.Scalars(f"reconstruction/{error}"))


@torch.no_grad()
def neighbours(model: AdditiveModel, table: RuleTable) -> dict[str, Any]:
    """Among dev's common rules, for a random sample of them. The first few are the examples."""
    rules = RuleBatch(table, np.flatnonzero(table.rules.columns["pair_count"] >= _MIN_COUNT))
    codes = model.features["codes"](rules)
    random = np.random.default_rng(0)
    queries = random.permutation(len(rules))[:_QUERIES]
    distances = torch.cdist(codes[queries], codes)
    distances[np.arange(len(queries)), queries] = torch.inf
    nearest = distances.topk(_NEIGHBOURS, largest=False).indices.numpy()

    def sharing_a_word(others: np.ndarray) -> float:
        shared = np.zeros(len(queries), bool)
        for side in rules.source_array, rules.target.numpy():
            ours, theirs = side[queries, :, None], side[others, None]
            shared |= ((ours == theirs) & is_word(ours)).any((1, 2))
        return float(shared.mean())

    def spelled(row: int) -> str:
        return " → ".join(map(" ".join, table.describe(rules.ids[row])))

    return {
        "rules": len(rules),
        "nearest_shares_a_word": sharing_a_word(nearest[:, 0]),
        "random_shares_a_word": sharing_a_word(random.integers(len(rules), size=len(queries))),
        "examples": [list(map(spelled, row)) for row in np.c_[queries, nearest][:_SHOWN]],
    }


@torch.no_grad()
def concentration(model: AdditiveModel, table: RuleTable) -> float:
    """How much of the codes' variance over dev's rules the commonest features explain, linearly."""
    rules = RuleBatch(table, np.random.default_rng(0).permutation(len(table.rules))[:40_000])
    features = model.features
    inputs, codes = features["sparse"](rules), features["codes"](rules).double().numpy()
    common = inputs[:, np.argsort(-inputs.sum(0))[:_COMMON]].toarray()
    x, half = np.c_[common, np.ones(len(rules))], len(rules) // 2
    fitted = np.linalg.lstsq(x[:half].T @ x[:half], x[:half].T @ codes[:half])[0]
    return float(
        1 - np.square(codes[half:] - x[half:] @ fitted).mean() / codes[half:].var(0).mean()
    )


def sparse_weights(run: RunFolder) -> dict[str, Any]:
    """Per family: how many have a weight, and the highest and the lowest."""
    families: dict[str, list[tuple[float, str]]] = {}
    for line in read_lines(run.path / "weights.txt"):
        weight, name = line.split("\t")
        if name.startswith("sparse/"):
            family, label = name.removeprefix("sparse/").split(": ", 1)
            families.setdefault(family, []).append((float(weight), label))
    return {
        family: {"count": len(weights), "highest": max(weights), "lowest": min(weights)}
        for family, weights in families.items()
    }


def main() -> None:
    parser = command_line(__doc__)
    add_run_arguments(parser)
    arguments = parser.parse_args()

    design = zhao4(arguments.corpus)
    runs = {
        name: finished(seeded(design[name].settings, 1), arguments)[0]
        for name in ("sparse", *AUTOENCODERS)
    }
    first_pass = load_model(runs["n6"].path / "model").first_pass
    table = first_pass.extract([line.split() for line in runs["n6"].translations("dev", "source")])
    result = {
        "errors": {"the mean": _least(runs["n1"], "error_of_mean")}  # all hold out the same rules
        | {name: _least(runs[name], "held_out") for name in AUTOENCODERS},
        "neighbours": neighbours(first_pass.model, table),
        "concentration": {"features": _COMMON, "explained": concentration(first_pass.model, table)},
        "weights": sparse_weights(runs["sparse"]),
    }
    save(arguments.results, f"codes-{arguments.corpus}", result)
    print(result)


if __name__ == "__main__":
    main()
