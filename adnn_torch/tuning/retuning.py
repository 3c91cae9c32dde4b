"""Tuning a finished system again, in place: its first pass, its second, or one after the other."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from adnn_torch.base.progress import Monitor
from adnn_torch.evaluation.bleu import Quality
from adnn_torch.translator import Translator
from adnn_torch.tuning.beam import tune_beam
from adnn_torch.tuning.linear.pro import Pro
from adnn_torch.tuning.loop import tunable_state, tune
from adnn_torch.tuning.reranker import MBR_SHARPNESSES, tune_reranker
from adnn_torch.tuning.tuner import LinearTuner, Tuner
from adnn_torch.tuning.tuning_set import TuningSet


def retune(
    translator: Translator,
    tuner: Tuner,
    tuning: TuningSet,
    dev: TuningSet | None,
    *,
    added: Collection[str],
    k: int,
    seed: int,
) -> list[dict[str, Quality]]:
    """Returns the BLEU of each iteration: the first pass's, if it is tuned, then the second's.

    `added` names what has not been tuned yet. If that is rescorers alone, the first pass is left.
    """
    reranker, history = translator.reranker, []
    features = [name for name in added if name in translator.model.features]
    first_pass = bool(features) or not added
    with _undone_on_failure(translator):
        if first_pass:
            history += tune(translator, tuner, tuning, dev, k=k, seed=seed, added=features)[0]
        if reranker:
            if first_pass:
                reranker.follow(translator.model)
            history += tune_reranker(
                translator,
                reranker,
                tuner if isinstance(tuner, LinearTuner) else Pro(),
                tuning,
                dev,
                mbr_sharpness=MBR_SHARPNESSES if reranker.mbr_sharpness is not None else (),
                seed=seed,
                monitor=Monitor(),
            )[0]
        if translator.beam:
            history += tune_beam(translator, translator.beam, tuner, tuning, dev, Monitor())[0]
    return history


@contextmanager
def _undone_on_failure(translator: Translator) -> Iterator[None]:
    model, second, beam = translator.model, translator.second_pass, translator.beam
    parameters = tunable_state(model)
    weights, sharpness = second.weights.clone() if second else None, beam.sharpness if beam else 0
    try:
        yield
    except BaseException:
        model.load_state_dict(parameters, strict=False)
        if second and weights is not None:
            second.weights = weights
        if beam:
            beam.sharpness = sharpness
        raise
