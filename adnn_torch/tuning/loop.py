"""The outer loop of every tuner: decode, merge the k-best lists, optimise, and again.

With `Trainer` as the tuner this is lines 2 to 5 of Algorithm 2 in Liu et al.; with a linear tuner
it is the pre-training of line 1 or the post-training of line 6.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.checkpoints import load_progress, prefixed, save_progress, under
from adnn_torch.base.devices import seed_torch
from adnn_torch.base.errors import TrainingError
from adnn_torch.base.progress import Monitor, log, track
from adnn_torch.evaluation.bleu import Quality, quality
from adnn_torch.features.base import values_to_keep
from adnn_torch.features.dense import WORDS
from adnn_torch.features.value_cache import keeping
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.translator import Translator
from adnn_torch.tuning.curves import record_iteration
from adnn_torch.tuning.length import set_length
from adnn_torch.tuning.pool import Pool
from adnn_torch.tuning.tuner import Round, Shard, Tuner
from adnn_torch.tuning.tuning_set import TuningSet

_LENGTH_TOLERANCE = 0.015
_LENGTH_CORRECTIONS = 2  # per decoding
_COLLAPSE = 0.95  # of the previous iteration's BLEU on the tuning set
_ATTEMPTS = 3  # per iteration


@dataclass
class _State:
    """All that an interrupted loop needs in order to end as an unbroken one would."""

    start: dict[str, Tensor] = field(default_factory=dict)  # the parameters before the first update
    best: dict[str, Tensor] = field(default_factory=dict)
    pool: Pool | None = None
    history: list[dict[str, Quality]] = field(default_factory=list)  # per iteration, per split


def tune(
    translator: Translator,
    tuner: Tuner,
    tuning: TuningSet,
    dev: TuningSet | None = None,
    *,
    k: int = 100,
    seed: int = 1,
    added: Collection[str] = (),
    untuned: bool = False,
    shards: Sequence[Shard] = (),
    checkpoint: Path | None = None,
    monitor: Monitor = Monitor(),  # noqa: B008
) -> tuple[list[dict[str, Quality]], int]:
    """Tune the translator's model in place. Returns each iteration's BLEU, and which was kept.

    Iteration 0 is the system as it was before the features named in `added`, which have no weight
    in it; so a step that only does harm changes no translation. If the model is `untuned`, its word
    penalty is set first. `shards` are further pools to train on.
    """
    model, judge = translator.model, "dev" if dev else "tune"
    state = _restore(checkpoint, model, tuning.table) or _State()
    selecting = tuner.select == "best" and tuner.iterations > 0

    def chosen() -> int:
        rivals = range(len(state.history)) if selecting else [len(state.history) - 1]
        return max(rivals, key=lambda i: state.history[i][judge].bleu)

    with _constants_kept(model, tuner, tuning, dev):
        for iteration in track(range(len(state.history), tuner.iterations + 1), "iterations"):
            random = np.random.default_rng([seed, iteration])
            seed_torch(int(random.integers(2**62)), model.device)
            last = iteration == tuner.iterations
            decode = partial(_decode, translator, tuning, 1 if iteration and last else k, state)
            with _weightless(model, added if selecting and not iteration else ()):
                if iteration:
                    threads = translator.threads
                    round = Round(iteration, random, state.start, monitor, threads, shards)
                    scores = {"tune": _advance(model, tuner, round, state, decode)}
                else:
                    scores = {"tune": decode(tuner.length_ratio if untuned else None)}
                judged = dev or tuning
                sample = translator.search(judged.table)
                scores[judge] = quality(judged.statistics(sample))
                state.history.append(scores)
                if chosen() == iteration:
                    state.best = tunable_state(model)
                record_iteration(monitor, iteration, scores, model, sample, judged.held_out)
                if not iteration and tuner.iterations and state.pool:
                    tuner.prepare(model, state.pool, random)
            state.start = state.start or tunable_state(model)
            summary = ", ".join(
                f"{n} {s.bleu:.2f} (length {s.length_ratio:.3f})" for n, s in scores.items()
            )
            log.debug(f"  iteration {iteration}: BLEU {summary}")
            if checkpoint and not last:
                _save(checkpoint, model, state)

    # A network that dev rejects keeps what it has learned, for a later step to weight if it can.
    learned = tuple(f"features.{name}." for name in added if not chosen())
    kept = {name: value for name, value in state.best.items() if not name.startswith(learned)}
    model.load_state_dict(kept, strict=False)
    return state.history, chosen()


def _advance(
    model: AdditiveModel,
    tuner: Tuner,
    round: Round,
    state: _State,
    decode: Callable[[float | None], Quality],
) -> Quality:
    """Update the model and decode with it.

    Weights can suit the pool and ruin the search, which finds what the pool lacks. The pool then
    has that too, so a linear tuner's update is made again from where it began.
    """
    before = tunable_state(model)
    for _ in range(1 if tuner.trains_networks else _ATTEMPTS):
        model.load_state_dict(before, strict=False)
        _update(model, cast(Pool, state.pool), tuner, round)
        score = decode(tuner.length_ratio)
        if score.bleu >= _COLLAPSE * state.history[-1]["tune"].bleu:
            break
    return score


def _decode(
    translator: Translator, tuning: TuningSet, k: int, state: _State, ratio: float | None
) -> Quality:
    """Add the k best to the pool. While their length is far from `ratio`, mend that and repeat.

    The pool has then seen the lengths that the new weights lead to, which it had to guess before.
    """
    for corrections_left in range(_LENGTH_CORRECTIONS, -1, -1):
        found = tuning.pool(translator, k)
        state.pool = state.pool.merged(found) if state.pool else found
        score = quality(found.statistics[found.offsets[:-1]])
        fair = ratio is None or abs(score.length_ratio - ratio) <= _LENGTH_TOLERANCE
        if fair or not corrections_left or WORDS not in translator.model.dense_names:
            break
        set_length(translator.model, state.pool, cast(float, ratio))
    return score


@contextmanager
def _weightless(model: AdditiveModel, names: Collection[str]) -> Iterator[None]:
    weights = {name: model.weights[name].data.clone() for name in names}
    for name in names:
        model.weights[name].data.zero_()
    yield
    for name, values in weights.items():
        model.weights[name].data.copy_(values)


@contextmanager
def _constants_kept(model: AdditiveModel, tuner: Tuner, *sets: TuningSet | None) -> Iterator[None]:
    """The features that this tuner leaves alone are computed once."""
    constant = [f for _, f, _ in model.rule_blocks() if f.is_frozen or not tuner.trains_networks]
    with ExitStack() as stack:
        for table in (held_out.table for held_out in sets if held_out):
            stack.enter_context(
                keeping(table, {f: values_to_keep(table, f, model.device) for f in constant})
            )
        yield


def tunable_state(model: AdditiveModel) -> dict[str, Tensor]:
    """A copy of the parameters that tuning may change."""
    return {n: p.detach().clone() for n, p in model.named_parameters() if p.requires_grad}


def _update(model: AdditiveModel, pool: Pool, tuner: Tuner, round: Round) -> None:
    tuner.update(model, pool, round)
    for name, parameter in model.named_parameters():
        if parameter.requires_grad and not parameter.isfinite().all():
            raise TrainingError(
                f"{name} became NaN or infinite in iteration {round.number}; regularise more, or "
                "lower the learning rate."
            )
    if tuner.length_ratio is not None:
        set_length(model, pool, tuner.length_ratio)


def _save(path: Path, model: AdditiveModel, state: _State) -> None:
    assert state.pool
    pool = {name: torch.as_tensor(array) for name, array in state.pool.arrays().items()}
    tensors = prefixed("model", tunable_state(model)) | prefixed("best", state.best)
    tensors |= prefixed("start", state.start) | prefixed("pool", pool)
    save_progress(path, tensors, state.history)


def _restore(path: Path | None, model: AdditiveModel, table: RuleTable) -> _State | None:
    if not (path and (progress := load_progress(path))):
        return None
    tensors, history = progress
    log.info(f"  resuming after iteration {len(history) - 1}")
    model.load_state_dict(under("model", tensors), strict=False)
    pool = Pool.from_arrays(table, {name: t.numpy() for name, t in under("pool", tensors).items()})
    history = [{split: Quality(*score) for split, score in row.items()} for row in history]
    return _State(under("start", tensors), under("best", tensors), pool, history)
