"""Tuning a system's passes: which tuning suits its second pass, and one pass after the other."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from adnn_torch.search.first_pass import FirstPass
from adnn_torch.second_pass.base import SecondPass
from adnn_torch.second_pass.beam.beam import Beam
from adnn_torch.second_pass.reranker import Reranker
from adnn_torch.translator import Translator
from adnn_torch.tuning.beam import BeamTuning
from adnn_torch.tuning.first_pass import FirstPassTuning, tunable_state
from adnn_torch.tuning.linear.pro import Pro
from adnn_torch.tuning.loop import Scores, Tuning, tune
from adnn_torch.tuning.reranker import MBR_SHARPNESSES, RerankerTuning
from adnn_torch.tuning.tuner import LinearTuner, Tuner
from adnn_torch.tuning.tuning_set import TuningSet


def second_pass_tuning(
    first_pass: FirstPass,
    second_pass: SecondPass,
    tuner: Tuner,
    tuning: TuningSet,
    dev: TuningSet | None,
    mbr_sharpnesses: Sequence[float] = (),
) -> Tuning:
    """The tuning for this kind of second pass. A reranker has no network for a trainer to train."""
    if isinstance(second_pass, Beam):
        return BeamTuning(first_pass, second_pass, tuner, tuning, dev)
    assert isinstance(second_pass, Reranker)
    linear = tuner if isinstance(tuner, LinearTuner) else Pro()
    return RerankerTuning(first_pass, second_pass, linear, tuning, dev, mbr_sharpnesses)


def retune(
    translator: Translator,
    tuner: Tuner,
    tuning: TuningSet,
    dev: TuningSet | None,
    *,
    added: Collection[str],
    k: int,
    seed: int,
) -> list[Scores]:
    """Returns the scores of each iteration: the first pass's, if it is tuned, then the second's.

    `added` names what has not been tuned yet. If that is all in the second pass, the first is left.
    """
    first, second, history = translator.first_pass, translator.second_pass, []
    model = first.model
    features = [name for name in added if name in model.features]
    with _undone_on_failure(translator):
        if of_lattices := model.untuned_weights(tuning.table):
            model.replace_dense(model.dense_weights | of_lattices)
        if features or of_lattices or not added:
            of_first = FirstPassTuning(first, tuner, tuning, dev, k=k, added=features)
            history += tune(of_first, seed=seed, threads=first.threads).history
            if isinstance(second, Reranker):
                second.follow_first_pass()
        if second:
            for_mbr = () if second.sharpness is None else MBR_SHARPNESSES
            of_second = second_pass_tuning(first, second, tuner, tuning, dev, for_mbr)
            history += tune(of_second, seed=seed, threads=first.threads).history
    return history


@contextmanager
def _undone_on_failure(translator: Translator) -> Iterator[None]:
    model, second = translator.first_pass.model, translator.second_pass
    dense, parameters = model.dense_weights, tunable_state(model)
    of_second = second and (second.weights, second.sharpness)
    try:
        yield
    except BaseException:
        if model.dense_names != list(dense):
            model.replace_dense(dense)
        model.load_state_dict(parameters, strict=False)
        if second and of_second:
            second.weights, second.sharpness = of_second
        raise
