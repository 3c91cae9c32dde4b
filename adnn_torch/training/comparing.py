"""Comparing finished runs with each other and with files of translations, and a run's own steps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import name_of
from adnn_torch.base.progress import log
from adnn_torch.corpus import checks
from adnn_torch.evaluation.choices import BUILT_IN, MetricChoice, metric_of
from adnn_torch.evaluation.comparison import Comparison, compare_systems, table_files
from adnn_torch.evaluation.metrics import Scoring
from adnn_torch.evaluation.protocol import Metric
from adnn_torch.text.lines import normalise, read_lines
from adnn_torch.training.grouping import Output, grouped
from adnn_torch.training.run_folder import RunFolder

# Short sentences recur in any corpus: 3% of callhome's test words are in such sentences.
_MOST_SEEN = 0.1


def output_of(name: str | Path) -> Output:
    """The system that `name` means: `RUN` is the run's final one, and `RUN:STEP` an earlier one."""
    folder, colon, step = str(name).rpartition(":")
    if not colon or Path(name).is_dir():
        run = RunFolder(Path(name))
        return run, run.results["final"]
    run = RunFolder(Path(folder))
    if step not in run.results["steps"]:
        raise InputError(
            f"{folder} has no step {step}; choose from {', '.join(run.results['steps'])}."
        )
    return run, step


def compare_named(
    names: Sequence[str | Path],
    split: str,
    metrics: Sequence[str],
    metric: MetricChoice | None = None,
) -> Comparison:
    """The table for `split`, where each of `names` is `RUN`, `RUN:STEP` or a file."""

    def meaning(name: str | Path) -> Output | Path:
        path = Path(name)
        if not path.exists() and ":" not in str(name):
            raise InputError(f"{name}: no such run or file; check the path.")
        return path if path.exists() and not path.is_dir() else output_of(name)

    return compare_outputs(grouped([meaning(name) for name in names]), split, metrics, metric)


def refuse_overwriting(names: Sequence[str | Path], stem: Path) -> None:
    """Refuse a `stem` whose tables would replace one of the files that are being compared."""
    for table in filter(Path.exists, table_files(stem)):
        if any(Path(name).exists() and table.samefile(name) for name in names):
            raise InputError(f"{table} is being compared, and would be lost; change --output.")


def compare_outputs(
    systems: Mapping[str, Sequence[Output | Path]],
    split: str = "test",
    metrics: Sequence[str] = ("bleu",),
    metric: MetricChoice | None = None,
) -> Comparison:
    """Score `systems`, each a row's name with its outputs, on `split`. The first is the baseline.

    Gains and p are in `metric`: by default the runs' own, if they share one of ours, or else BLEU.
    They are left out, with a note, where the runs have seen the sentences.
    """
    runs = [o[0] for outputs in systems.values() for o in outputs if not isinstance(o, Path)]
    if not runs:
        raise InputError("files are scored against a run's references; name at least one run.")
    references, scoring = _common_references(runs, split), _common_scoring(runs)
    translations = {
        name: [_translations(output, split, references) for output in outputs]
        for name, outputs in systems.items()
    }
    seen = _why_seen(runs, split)
    significance = not seen and split != "dev"
    own = {run.results["metric"] for run in runs}
    metric = metric or (min(own) if len(own) == 1 and own <= BUILT_IN.keys() else "bleu")
    options = {"gains": not seen, "significance": significance}
    comparison = compare_systems(
        translations, references, scoring, metrics, metric=metric, **options
    )
    notes = []
    if len(own) > 1:
        notes.append(f"The runs were tuned for different metrics: {', '.join(sorted(own))}.")
    if seen:
        notes.append(f"{seen} These scores overstate quality, so no gain or p is given.")
    elif not significance and len(systems) > 1:
        notes.append("Iterations were chosen on dev, which flatters a gain, so no p is given.")
    if any(run.scoring != scoring for run in runs):
        notes.append("The runs process text differently; all are scored as the signatures say.")
    return replace(comparison, notes=notes)


def _common_references(runs: Sequence[RunFolder], split: str) -> list[list[str]]:
    def composed(references: list[list[str]]) -> list[list[str]]:
        return [list(map(normalise, lines)) for lines in references]

    def source_letters(run: RunFolder) -> str:
        return "".join(filter(str.isalnum, "".join(run.translations(split, "source")).casefold()))

    first, references = runs[0], runs[0].references(split)
    expected, letters = composed(references), source_letters(first)
    for run in runs[1:]:
        if composed(theirs := run.references(split)) != expected:
            raise InputError(
                f"{first.path} and {run.path} have different {split} sets; compare runs on one "
                "corpus. If one is the other tokenised, detokenise that run's translations and "
                "give them as a file."
            )
        if theirs != expected:  # score as the corpus is written, if any run has kept that
            references = theirs
        if source_letters(run) != letters:
            log.warning(
                f"{first.path} and {run.path} have the same {split} references, but translate "
                "different source text."
            )
    return references


def _common_scoring(runs: Sequence[RunFolder]) -> Scoring:
    """If any run took the text for raw it is raw, and if any lost its case none is judged on it."""
    scorings = [run.scoring for run in runs]
    # 13a is what a language gets when nothing is known of it, so any other choice knows better.
    general = {"none": 2, "13a": 1}
    tokenize = min((s.tokenize for s in scorings), key=lambda name: general.get(name, 0))
    return Scoring(tokenize, any(scoring.lowercase for scoring in scorings))


def _why_seen(runs: Sequence[RunFolder], split: str) -> str | None:
    if split == "tune":
        return "The weights were fitted to these sentences."
    share = max(run.results["seen"][split] for run in runs)
    if share > _MOST_SEEN:
        return f"{share:.0%} of this text was also used to train, tune or choose the weights."
    return None


def _translations(output: Output | Path, split: str, references: list[list[str]]) -> list[str]:
    if not isinstance(output, Path):
        return output[0].translations(split, output[1])
    lines, sentences = list(read_lines(output, verbatim=True)), len(references[0])
    if len(lines) < sentences or any(line.strip() for line in lines[sentences:]):
        raise InputError(
            f"{output} has {len(lines)} lines and the {split} split has {sentences}; give one "
            "translation per sentence, and check --split."
        )
    checks.warn_of_other_spelling(lines, references[0], str(output))
    return lines[:sentences]


def closing_table(run: RunFolder, classes: Iterable[object] = ()) -> str:
    """Each step of a finished `run` against its first, with what the scores do not show.

    A user's metric is shown if it is among the `classes`, as reading a run never imports code.
    """
    results = run.results
    split, steps, name = results["splits"][-1], results["steps"], results["metric"]
    own = (cls for cls in classes if isinstance(cls, type) and name_of(cls) == name)
    metric = metric_of(choice := next(own, name if name in BUILT_IN else "bleu"))
    comparison = compare_outputs({step: [(run, step)] for step in steps}, split, ["chrf"], choice)
    notes = [*comparison.notes, *_idle_steps(steps), *_loss_on_dev(steps, metric)]
    data = "synthetic demo data" if results["synthetic"] else results["data"]
    return f"{metric.title} on the {split} split of {data}\n\n{replace(comparison, notes=notes)}"


def _idle_steps(steps: dict[str, Any]) -> Iterator[str]:
    for name, report in steps.items():
        later, judge = report.get("iterations", [])[1:], "dev" if "dev" in report else "tune"
        if judge == "tune" and later and "dev" in later[0]:
            judge = "the held-out quarter of tune"
        if report.get("rejected"):
            yield f"{name} was left out: it did not do clearly better on {judge}."
        elif report.get("kept") == 0 and report.get("mbr_sharpness") is None:
            reason = f": no iteration did clearly better on {judge}" if later else ""
            yield f"{name} kept its starting weights{reason}."


def _loss_on_dev(steps: dict[str, Any], metric: Metric) -> Iterator[str]:
    scores = {n: round(step["dev"][metric.name], 2) for n, step in steps.items() if "dev" in step}
    if scores:
        best, final = max(scores, key=scores.__getitem__), list(scores)[-1]
        if scores[final] < scores[best]:
            later = list(scores)[list(scores).index(best) + 1 :]
            yield (
                f"Warning: the saved system, {final}, is worse on dev than {best} ({metric.title} "
                f"{scores[final]:.2f} against {scores[best]:.2f}). To end with {best}, train into "
                f"another run_dir with {' '.join(f'system.steps.{name}=null' for name in later)}"
            )
