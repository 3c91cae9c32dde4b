"""Tuning the first pass, on a pool that merges the k-best lists of all its decodings."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from adnn_torch.base.checkpoints import prefixed, under
from adnn_torch.base.devices import seed_torch
from adnn_torch.base.errors import TrainingError
from adnn_torch.features.base import values_to_keep
from adnn_torch.features.dense import CHARACTERS, WORDS
from adnn_torch.features.value_cache import keeping
from adnn_torch.search.additive import DENSE, AdditiveModel
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.tuning.curves import record_model
from adnn_torch.tuning.evidence import Result
from adnn_torch.tuning.length import CORRECTIONS, NEARER, TOLERANCE, word_bonus
from adnn_torch.tuning.loop import Scores, Tensors, Tuning
from adnn_torch.tuning.pool import Pool
from adnn_torch.tuning.tuner import Round, Shard, Tuner
from adnn_torch.tuning.tuning_set import TuningSet

# A pool cannot show what a much larger bonus does to the search, which is to double the length.
_LENGTH_REACH = 2.0  # in nats per word
_WORDS_IN_TEN_CHARACTERS = 3
_COLLAPSE = 0.95  # of the previous iteration's gain on the tuning set
_ATTEMPTS = 3  # per iteration


class FirstPassTuning(Tuning):
    """Iteration 0 is the system as it was before the features named in `added`.

    Those have no weight in it, so a step that only does harm changes no translation. If the model
    is `untuned`, or adds features and has the wrong length, its word penalty is set first. `shards`
    are further pools to train on, or the only ones unless it `learns_from_tune`.
    """

    def __init__(
        self,
        first_pass: FirstPass,
        tuner: Tuner,
        tuning: TuningSet,
        dev: TuningSet | None = None,
        *,
        k: int = 100,
        added: Collection[str] = (),
        untuned: bool = False,
        shards: Sequence[Shard] = (),
        learns_from_tune: bool = True,
    ) -> None:
        super().__init__(tuner, tuning, dev)
        self.first_pass, self.model = first_pass, first_pass.model
        self.k, self.added, self.untuned, self.shards = k, added, untuned, shards
        self.learns_from_tune = learns_from_tune or not shards
        self._start: Tensors = {}  # the parameters before the first update
        self._pool: Pool | None = None

    @contextmanager
    def prepared(self) -> Iterator[None]:
        """The features that this tuner leaves alone are computed once."""
        blocks, device = self.model.rule_blocks(), self.model.device
        constant = [f for _, f, _ in blocks if f.is_frozen or not self.tuner.trains_networks]
        with ExitStack() as stack:
            for table in (held_out.table for held_out in self.sets.values()):
                stack.enter_context(
                    keeping(table, {f: values_to_keep(table, f, device) for f in constant})
                )
            yield

    def iterate(self, round: Round, history: list[Scores]) -> tuple[Scores, Tensors]:
        model, tuner = self.model, self.tuner
        seed_torch(int(round.random.integers(2**62)), model.device)
        if round.number:
            round = replace(round, start=self._start, shards=self.shards)
            return self._judged(self._advance(round, history[-1]["tune"].gain), round)
        on_trial = self.added if tuner.select == "best" and tuner.iterations else ()
        with _weightless(model, on_trial):
            score, pool = self._decode(self.k, tuner.length_ratio if self.untuned else None)
            # Or the new features would be kept for mending the length, whatever else they did.
            ratio = tuner.length_ratio if on_trial else None
            if ratio and score.length_error(ratio) > NEARER and set_length(model, pool, ratio):
                score, pool = self._decode(self.k, ratio)
            result = self._judged(score, round)
            if tuner.iterations:
                tuner.prepare(model, pool, round.random)
        self._start = tunable_state(model)
        return result

    def fitted_weights(self, parameters: Tensors) -> int:
        """The parameters that have moved; only the weights, if networks learn from folds alone."""
        names = (n for n in parameters if self.learns_from_tune or n.startswith("weights."))
        return sum(int((parameters[n] != self._start[n].to(parameters[n])).sum()) for n in names)

    def finish(self, parameters: Tensors, kept: int) -> dict[str, Any]:
        # A network that dev rejects keeps what it has learned, for a later step to weight.
        learned = tuple(f"features.{name}." for name in self.added if not kept)
        adopted = {n: value for n, value in parameters.items() if not n.startswith(learned)}
        self.model.load_state_dict(adopted, strict=False)
        return {}

    def state_dict(self) -> Tensors:
        assert self._pool
        pool = {name: torch.as_tensor(array) for name, array in self._pool.arrays().items()}
        tensors = prefixed("model", tunable_state(self.model)) | prefixed("start", self._start)
        return tensors | prefixed("pool", pool)

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.model.load_state_dict(under("model", state), strict=False)
        self._start = under("start", state)
        arrays = {name: tensor.numpy() for name, tensor in under("pool", state).items()}
        self._pool = Pool.from_arrays(self.sets["tune"].table, self.sets["tune"].metric, arrays)

    def _judged(self, on_tune: Result, round: Round) -> tuple[Scores, Tensors]:
        split, judged = list(self.sets.items())[-1]
        best = self.first_pass.search(judged.table) if split == "dev" else self._best
        record_model(round.monitor, round.number, self.model, best, judged.held_out)
        return {"tune": on_tune} | {split: judged.result(best)}, tunable_state(self.model)

    def _advance(self, round: Round, gain_before: float) -> Result:
        """Update the model and decode with it.

        Weights can suit the pool and ruin the search, which finds what the pool lacks. The pool
        then has that too, so a linear tuner's update is made again from where it began.
        """
        assert self._pool
        model, tuner, pool, before = self.model, self.tuner, self._pool, tunable_state(self.model)
        k = self.k if round.number < tuner.iterations else 1
        for _ in range(1 if tuner.trains_networks else _ATTEMPTS):
            model.load_state_dict(before, strict=False)
            if self.learns_from_tune:
                tuner.update(model, pool, round)
            else:
                tuner.update(model, self.shards[0].load(), replace(round, shards=self.shards[1:]))
            _require_finite(model, round.number)
            if tuner.length_ratio is not None:
                set_length(model, pool, tuner.length_ratio)
            score, pool = self._decode(k, tuner.length_ratio)
            if score.gain >= _COLLAPSE * gain_before:
                break
        return score

    def _decode(self, k: int, ratio: float | None) -> tuple[Result, Pool]:
        """Add the k best to the pool. While their length is far from `ratio`, mend it and repeat.

        The pool has then seen the lengths that the new weights lead to, which it had to guess.
        """
        tuning = self.sets["tune"]
        for corrections_left in range(CORRECTIONS, -1, -1):
            kbest = self.first_pass.search(tuning.table, k, distinct=True)
            found, self._best = tuning.pool_of(self.first_pass, kbest), kbest.top(1)
            pool = self._pool = self._pool.merged(found) if self._pool else found
            score = tuning.result(self._best)
            if ratio is None or not corrections_left:
                break
            if abs(score.length_ratio - ratio) <= TOLERANCE or not set_length(
                self.model, pool, ratio
            ):
                break
        return score, pool


def tunable_state(model: AdditiveModel) -> Tensors:
    """A copy of the parameters that tuning may change."""
    return {n: p.detach().clone() for n, p in model.named_parameters() if p.requires_grad}


def set_length(model: AdditiveModel, pool: Pool, ratio: float) -> float:
    """Move any length penalty towards giving the pool's best this ratio. Returns the step."""
    weights, bonus = model.dense_weights, 0.0
    unit = CHARACTERS if CHARACTERS in weights and pool.metric.name != "bleu" else WORDS
    if unit in weights:
        reach = _LENGTH_REACH * (model.nat or max(map(abs, weights.values())))
        reach *= 1 if unit == WORDS else _WORDS_IN_TEN_CHARACTERS
        column = model.dense_names.index(unit)
        bonus = word_bonus(pool, pool.scores(model), pool.dense[:, column], ratio, reach)
        model.weights[DENSE].data[column] += bonus
    return bonus


@contextmanager
def _weightless(model: AdditiveModel, names: Collection[str]) -> Iterator[None]:
    weights = {name: model.weights[name].data.clone() for name in names}
    for name in names:
        model.weights[name].data.zero_()
    yield
    for name, values in weights.items():
        model.weights[name].data.copy_(values)


def _require_finite(model: AdditiveModel, iteration: int) -> None:
    for name, parameter in model.named_parameters():
        if parameter.requires_grad and not parameter.isfinite().all():
            raise TrainingError(
                f"{name} became NaN or infinite in iteration {iteration}; regularise more, or "
                "lower the learning rate."
            )
