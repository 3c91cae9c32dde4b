"""The short names of the package's own features. Configs and saved models use these."""

from __future__ import annotations

import pkgutil

from adnn_torch.features.base import FittedModule

# The names are part of the model format. The places are not, and are imported only when needed.
_PLACES = {
    "network": "adnn.network:RuleNetwork",
    "dense_inputs": "adnn.network:DenseInputs",
    "embedding": "adnn.embedding:RuleEmbedding",
    "model1": "sparse.model1_dense:Model1Dense",
    "sparse": "sparse.counts:SparseFeatures",
    "codes": "autoencoder.codes:RuleCodes",
    "lexicon": "context.lexicon:NeuralLexicon",
    "selection": "context.selection:RuleSelection",
    "nnjm": "words.nnjm:JointModel",
    "attention": "context.attention:AttentionRescorer",
    "transformer": "transformer.scorer:TransformerScorer",
    "pretrained_steps": "pretrained.step_scorer:PretrainedStepScorer",
    "pretrained_encoder": "pretrained.encoder:PretrainedSelection",
    "pretrained_lm": "pretrained.language_model:PretrainedLanguageModel",
}
_NAME_OF_CLASS = {place.partition(":")[2]: name for name, place in _PLACES.items()}
_PACKAGE = "adnn_torch.features."

NAMES = tuple(_PLACES)
PRETRAINED = tuple(name for name, place in _PLACES.items() if place.startswith("pretrained."))


def short_name(target: str) -> str:
    """The registered name for a `_target_`, or the target itself if it has none.

    Format version 1 named a feature by its module path, so any path within the package counts.
    """
    if target.startswith(_PACKAGE):
        return _NAME_OF_CLASS.get(target.rpartition(".")[2], target)
    return target


def registered(target: str) -> type[FittedModule] | None:
    """The package's own class of this name, if there is one."""
    place = _PLACES.get(short_name(target))
    return pkgutil.resolve_name(_PACKAGE + place) if place else None
