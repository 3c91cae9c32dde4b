"""Keep a finished run's scores and its time and memory per stage, for the docs.

python -m experiments.record NAME RUN_DIR
"""

from __future__ import annotations

from pathlib import Path

from adnn_torch.pipeline.comparing import compare_outputs
from adnn_torch.pipeline.run_folder import RunFolder
from experiments.measuring import command_line, save


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    parser.add_argument("run", type=lambda text: RunFolder(Path(text)))
    arguments = parser.parse_args()
    run, results = arguments.run, arguments.run.results
    systems = {step: [(run, step)] for step in results["steps"]}
    table = compare_outputs(systems, results["splits"][-1]).table("markdown")
    save(arguments.results, f"run-{arguments.name}", results | {"table": table.splitlines()})


if __name__ == "__main__":
    main()
