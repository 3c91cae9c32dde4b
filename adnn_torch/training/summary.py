"""What a run tells its user when it ends."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from adnn_torch.training.comparing import compare_outputs
from adnn_torch.training.run_folder import RunFolder


def closing_table(run: RunFolder) -> str:
    """Each step of a finished `run` against its first, with what the scores do not show."""
    results = run.results
    split, steps = results["splits"][-1], results["steps"]
    comparison = compare_outputs({step: [(run, step)] for step in steps}, split, ["chrf"])
    notes = [*comparison.notes, *_idle_steps(steps), *_loss_on_dev(steps)]
    data = "synthetic demo data" if results["synthetic"] else results["data"]
    return f"BLEU on the {split} split of {data}\n\n{replace(comparison, notes=notes)}"


def _idle_steps(steps: dict[str, Any]) -> Iterator[str]:
    for name, report in steps.items():
        if report.get("kept") == 0 and report.get("mbr_sharpness") is None:
            later = report.get("iterations", [])[1:]
            judge = "dev" if "dev" in report else "tune"
            if judge == "tune" and later and "dev" in later[0]:
                judge = "the held-out quarter of tune"
            reason = f": no iteration did better on {judge}" if later else ""
            yield f"{name} kept its starting weights{reason}."


def _loss_on_dev(steps: dict[str, Any]) -> Iterator[str]:
    bleu = {name: round(step["dev"]["bleu"], 2) for name, step in steps.items() if "dev" in step}
    if bleu:
        best, final = max(bleu, key=bleu.__getitem__), list(bleu)[-1]
        if bleu[final] < bleu[best]:
            later = list(bleu)[list(bleu).index(best) + 1 :]
            yield (
                f"Warning: the saved system, {final}, is worse on dev than {best} (BLEU "
                f"{bleu[final]:.2f} against {bleu[best]:.2f}). To end with {best}, train into "
                f"another run_dir with {' '.join(f'system.steps.{name}=null' for name in later)}"
            )
