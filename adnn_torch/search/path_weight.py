"""The weight of a lattice's scores, for a model that was tuned on sentences and so has none."""

from __future__ import annotations

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.features.dense import INITIAL_WEIGHTS, LATTICE_WEIGHTS, LM
from adnn_torch.search.linear import LinearModel
from adnn_torch.text.lattices.lattice import LATTICE
from adnn_torch.translator import Translator


def weigh_paths(translator: Translator[LinearModel]) -> None:
    """Give the model the dense feature `lattice` if it lacks it. Sentences have it at zero."""
    model, reranker = translator.model, translator.reranker
    if LATTICE in model.dense_names:
        return
    if LATTICE in model.total_weights:
        raise InputError(f"lattices need the name {LATTICE}; train with your feature renamed.")
    # Tuning fixes only the weights' ratios, so the language models' give the scale.
    scale = model.nat / INITIAL_WEIGHTS[LM] or 1.0
    weight = scale * LATTICE_WEIGHTS[LATTICE]
    log.warning(
        f"the model was not tuned on lattices, so their scores get the weight {weight:.3g}; tune "
        "it with input_format=plf to fit that weight."
    )
    if reranker:
        reranker.admit_dense(model, weight)
    model.add_dense(LATTICE, weight)
