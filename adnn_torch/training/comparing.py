"""Comparing finished runs with each other and with files of translations, and a run's own steps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import name_of
from adnn_torch.display.comparison import Comparison, Corpus
from adnn_torch.evaluation.choices import BUILT_IN, MetricChoice, metric_of
from adnn_torch.evaluation.comparison import compare_systems
from adnn_torch.evaluation.protocol import Metric
from adnn_torch.training.compared_text import (
    GivenText,
    by_corpus,
    compared_text,
    corpus_name,
    runs_of,
)
from adnn_torch.training.grouping import Argument, Output, grouped, settings_by_corpus
from adnn_torch.training.run_folder import RunFolder, tuning_splits

_USUAL_METRICS = "bleu", "chrf", "ter"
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


def argument_of(typed: str | Path, name: str | None = None) -> Argument:
    """What `RUN`, `RUN:STEP` or `FILE` means. Each may follow `NAME=`, which names its row."""

    def exists(text: str) -> bool:
        return bool(text) and (
            Path(text).exists() or (":" in text and exists(text.rpartition(":")[0]))
        )

    text = str(typed)
    # A name and a path may both have an equals sign.
    cuts = ((text[:n], text[n + 1 :]) for n, sign in enumerate(text) if n and sign == "=")
    for its_name, path in [(name, text), *cuts]:
        if exists(path):
            is_file = Path(path).exists() and not Path(path).is_dir()
            return Argument(str(Path(path)), Path(path) if is_file else output_of(path), its_name)
    raise InputError(f"{typed}: no such run or file; check the path.")


def compare_arguments(
    arguments: Sequence[Argument],
    split: str | None,
    metrics: Sequence[str] | None,
    metric: MetricChoice | None,
    given: GivenText,
) -> Comparison:
    """The table for `split`, or the first run's last. Several corpora get a column each."""
    if not arguments:
        raise InputError("there is nothing to compare; give runs, or files of translations.")
    runs = runs_of(argument.output for argument in arguments)
    split = split or (runs[0].results["splits"][-1] if runs else "test")
    corpora = by_corpus(arguments, split)
    tables = dict(zip(corpora, grouped(list(corpora.values())), strict=True))
    if len(tables) == 1:
        (systems,) = tables.values()
        metrics = _USUAL_METRICS if metrics is None else metrics
        corpus = _scored(systems, split, metrics, metric, given)
        text = f"{len(corpus.scores.scorers[0].references[0]):,} lines"
        if runs:
            text += f" of the {split} split of {corpus_name(runs[0]) or 'the corpus'}"
        return Comparison([corpus], [_legend([corpus], text)])
    if given.references or given.source or given.training_text:
        raise InputError(
            f"the runs are on several corpora ({', '.join(corpora)}), and a reference, source or "
            "training text is of one; compare that corpus alone."
        )
    names = list(dict.fromkeys(name for systems in tables.values() for name in systems))
    scored = []
    for title, systems in tables.items():
        in_order = {name: systems[name] for name in names if name in systems}
        options = split, metrics or (), metric, given
        scored.append(_scored(in_order, *options, title, has_baseline=names[0] in systems))
    notes = [_legend(scored, f"the {split} splits")]
    if differing := settings_by_corpus(list(tables.values())):
        notes.append(f"Within a row, the corpora differ in {', '.join(differing)}.")
    return Comparison(scored, notes, metrics or ())


def _legend(corpora: Sequence[Corpus], text: str) -> str:
    """What a reader of the table alone must know. `text` says what was translated."""
    rows = [row for corpus in corpora for row in corpus.rows]
    parts = [f"Scores are on {text}."]
    if any(row.runs > 1 for row in rows):
        parts.append("± is the standard deviation over runs.")
    if any(row.p_value is not None for row in rows):
        parts.append("p is two-sided, from a paired bootstrap.")
    return " ".join(parts)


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
    return Comparison([_scored(systems, split, metrics, metric, GivenText())])


def _scored(
    systems: Mapping[str, Sequence[Output | Path]],
    split: str,
    metrics: Sequence[str],
    metric: MetricChoice | None,
    given: GivenText,
    name: str = "",
    has_baseline: bool = True,
) -> Corpus:
    runs = runs_of(output for outputs in systems.values() for output in outputs)
    text = compared_text(systems, split, given)
    seen = _why_seen(runs, split) if runs else None
    gains, significance = has_baseline and not seen, split != "dev" or not runs
    own = {run.results["metric"] for run in runs}
    metric = metric or (min(own) if len(own) == 1 and own <= BUILT_IN.keys() else "bleu")
    scores = compare_systems(
        *(text.translations, text.references, text.scoring, metrics),
        metric=metric,
        gains=gains,
        significance=gains and significance,
    )
    notes = []
    if len(own) > 1:
        notes.append(f"The runs were tuned for different metrics: {', '.join(sorted(own))}.")
    if seen:
        notes.append(f"{seen} These scores overstate quality, so no gain or p is given.")
    elif not has_baseline:
        notes.append("The first system is missing, so nothing is tested against it.")
    elif not significance and len(systems) > 1:
        notes.append("Iterations were chosen on dev, which flatters a gain, so no p is given.")
    if len({run.scoring for run in runs}) > 1:
        notes.append("The runs process text differently; all are scored as the signatures say.")
    return Corpus(name, scores, notes, text.sources, text.training_counts)


def _why_seen(runs: Sequence[RunFolder], split: str) -> str | None:
    if split == "tune":
        return "The weights were fitted to these sentences."
    share = max(run.results["seen"][split] for run in runs)
    if share > _MOST_SEEN:
        return f"{share:.0%} of this text was also used to train, tune or choose the weights."
    return None


def closing_table(run: RunFolder, classes: Iterable[object] = ()) -> str:
    """Each step of a finished `run` against its first, with what the scores do not show.

    A user's metric is shown if it is among the `classes`, as reading a run never imports code.
    """
    results = run.results
    split, steps, name = results["splits"][-1], results["steps"], results["metric"]
    own = (cls for cls in classes if isinstance(cls, type) and name_of(cls) == name)
    metric = metric_of(choice := next(own, name if name in BUILT_IN else "bleu"))
    comparison = compare_outputs({step: [(run, step)] for step in steps}, split, ["chrf"], choice)
    notes = [*_idle_steps(steps), *_loss_on_dev(steps, metric)]
    data = "synthetic demo data" if results["synthetic"] else results["data"]
    return (
        f"{metric.title} on the {split} split of {data}\n\n{replace(comparison, more_notes=notes)}"
    )


def _idle_steps(steps: dict[str, Any]) -> Iterator[str]:
    for name, report in steps.items():
        later, judge = report.get("iterations", [])[1:], tuning_splits(report, "dev" in report)[1]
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
