"""Table 2 of Zhao et al.: the highest and the lowest weight in each family of sparse features.

    python -m experiments.codes callhome

Give it the settings that `experiments.tables zhao4` had, and it finds that run.
"""

from __future__ import annotations

from typing import Any

from adnn_torch.text.lines import read_lines
from adnn_torch.training.run_folder import RunFolder
from experiments.designs import zhao4
from experiments.measuring import command_line, save
from experiments.training import add_run_arguments, finished, seeded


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

    run, _ = finished(seeded(zhao4(arguments.corpus)["sparse"].settings, 1), arguments)
    result = {"weights": sparse_weights(run)}
    save(arguments.results, f"codes-{arguments.corpus}", result)
    print(result)


if __name__ == "__main__":
    main()
