"""One training run, from the user's files to a model folder and results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from logging import LogRecord
from typing import Any

import yaml

from adnn_torch.base.devices import choose_device, using_threads
from adnn_torch.base.files import digest, user_path, write_json, write_lines
from adnn_torch.base.imports import name_of
from adnn_torch.base.progress import log
from adnn_torch.base.threads import choose_threads
from adnn_torch.base.version import __version__
from adnn_torch.display.listings import weight_listing
from adnn_torch.display.tensorboard import Board
from adnn_torch.evaluation.choices import MetricChoice, chosen_metric, metric_of
from adnn_torch.evaluation.metrics import Scoring, evaluate
from adnn_torch.lm.checks import warn_of_gaps
from adnn_torch.lm.model import BINARY_NAME, LanguageModel
from adnn_torch.store import specs
from adnn_torch.store.folder import save_model
from adnn_torch.training.cache import Cache
from adnn_torch.training.config import Recipe, TrainConfig
from adnn_torch.training.fingerprint import UNIDENTIFIED, own_fingerprint
from adnn_torch.training.inputs import read_inputs
from adnn_torch.training.resources import Resources
from adnn_torch.training.run_folder import RESULTS, RunFolder, flattened, without_finished_run
from adnn_torch.training.run_log import announce_tuning, log_file, run_log
from adnn_torch.training.stages.feature import source_code
from adnn_torch.training.steps import Steps, check_steps

# These say where and how fast a run is made, not what it is.
CIRCUMSTANCES = ("run_dir", "cache_dir", "threads", "device", "cluster", "metrics", "verbose")


def run_training(recipe: Recipe, classes: Sequence[type] = (), sweeping: bool = False) -> RunFolder:
    """Train what `recipe` describes, or resume it, and return the finished run.

    `classes` are features or a metric that have no importable name. When `sweeping`, run_dir holds
    all runs.
    """
    with run_log(recipe.config.verbose) as logged:
        return _run(recipe, classes, sweeping, logged)


def _run(
    recipe: Recipe, classes: Sequence[type], sweeping: bool, logged: list[LogRecord]
) -> RunFolder:
    config, resolved = recipe
    device, threads = choose_device(config.device, config.cluster), choose_threads(config.threads)
    cache = Cache(user_path(config.cache_dir))
    metric = metric_of_run(config, classes)
    with cache.uncached("reading"):
        inputs = read_inputs(config, cache)
    # Whoever writes a config has chosen the code that it names.
    named = [target for name in config.added for target in specs.targets(config.features[name])]
    allowed: specs.Allowed = [*classes, *config.named]
    digests = inputs.digests
    if code := "".join(source_code(target, allowed) for target in named):
        digests["feature_code"] = digest(code)
    if isinstance(metric, type):
        digests["metric_code"] = digest(own_fingerprint(metric))
        code += own_fingerprint(metric)
    settings = {key: value for key, value in resolved.items() if key not in CIRCUMSTANCES}
    identity = flattened(settings | {"system.order": list(config.steps), "sha256": digests})
    path = user_path(config.run_dir or "runs")
    if sweeping or not config.run_dir:
        path /= f"{config.data.name}-{config.system.name}-{digest(identity)[:8]}"
        if UNIDENTIFIED in code:  # a finished run there may be of other code
            path = without_finished_run(path)

    run, board = RunFolder(path), Board(path / "tensorboard")
    resources = Resources(config, inputs, cache, board, device, threads, allowed)
    check_steps(resources)
    if config.lm.file:
        lm = resources.lm.path / BINARY_NAME  # converting it is what checks it
        warn_of_gaps(LanguageModel(lm), inputs.train.target, config.lm.file)
    _ = resources.further_lms  # likewise, before the run's folder is claimed
    defaults = flattened(asdict(TrainConfig()))
    with (
        run.claimed(identity, defaults),
        log_file(path / "train.log", logged),
        using_threads(threads),
    ):
        as_yaml = yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True)
        write_lines(path / "config.yaml", as_yaml.splitlines())
        results = _train(resources, run, metric)
        write_json(path / RESULTS, results)
        last = results["steps"][results["final"]]
        scores = {f"final/{split}": last[split][results["metric"]] for split in results["splits"]}
        shown = {k: v for k, v in identity.items() if v is not None and "sha256" not in k}
        board.summarise(shown, scores)
    log.info(
        f"the model is in {path / 'model'}. It holds the training corpus; to share it without, use "
        "System.load(model).save(folder, corpus=False)"
    )
    return run


def metric_of_run(config: TrainConfig, classes: Sequence[type] = ()) -> MetricChoice:
    """The setting `metric`: "auto", one of ours, or a class, which may be among the `classes`."""
    given = next((cls for cls in classes if name_of(cls) == config.metric), config.metric)
    return given if given == "auto" else chosen_metric(given)


def _train(resources: Resources, run: RunFolder, metric: MetricChoice) -> dict[str, Any]:
    config, inputs = resources.config, resources.inputs
    steps, (source, target) = Steps(resources, metric), inputs.tokenizers
    scoring = Scoring(target.bleu_tokenizer, lowercase=target.case == "lower")
    splits: list[str] = [split for split in ("dev", "test") if split in inputs.held_out] or ["tune"]
    references = {split: inputs.held_out[split].reference_lines for split in splits}
    for split in splits:
        run.write_translations(
            split, "source", [source.detokenize(s) for s in inputs.held_out[split].source_words]
        )
        run.write_references(split, references[split])
    reports = {}
    for name, step in config.steps.items():
        reports[name] = steps.run(name, step)
        announce_tuning(name, reports[name], metric_of(steps.metric), "dev" in inputs.held_out)
        for split in splits:
            lines = steps.translate(name, split)
            run.write_translations(split, name, lines)
            metrics = [steps.metric, *(config.metrics if split == splits[-1] else [])]
            reports[name][split] = evaluate(lines, references[split], scoring, metrics)
    with resources.cache.uncached("saving"):
        save_model(translator := steps.translator, run.path / "model")
    write_lines(run.path / "weights.txt", weight_listing(translator))
    return {
        "version": __version__,
        "system": config.system.name,
        "data": config.data.name,
        "origin": inputs.origin,
        "synthetic": config.data.synthetic,
        "seed": config.seed,
        "post_seed": config.post_seed,
        "device": resources.device.type,
        "threads": resources.threads,
        "sha256": inputs.digests,
        "metric": metric_of(steps.metric).name,
        "scoring": asdict(scoring),
        "splits": splits,
        "seen": inputs.seen,
        "final": list(reports)[-1],
        "steps": reports,
        "stages": resources.cache.costs,
    }


def dev_score(run: RunFolder) -> float:
    """What a sweeper should maximise: the final score on dev, or on what stood in for it."""
    steps, metric = list(run.results["steps"].values()), run.results["metric"]
    if "dev" in steps[-1]:
        return steps[-1]["dev"][metric]
    tuned = [step for step in steps if "kept" in step and not step.get("rejected")][-1]
    scores = tuned["iterations"][tuned["kept"]]
    return scores.get("dev", scores["tune"])[metric]
