"""Modules described as data: `{"_target_": "network", "option": value}`.

A saved model names its features this way. Naming a class must not be a way to run code, so only
the package's own features, and those that the user allows, are ever imported.
"""

from __future__ import annotations

import inspect
import json
import os
import pkgutil
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from torch import nn

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import TARGET, Spec, locate, name_of
from adnn_torch.features.base import FittedModule, Rescorer, RuleFeature, Sizes
from adnn_torch.features.words.feature import WordFeature
from adnn_torch.grammar.extraction import ExtractionSettings
from adnn_torch.text.vocabulary import Vocabulary

PRETRAINED_MODEL = "model"  # the option that names one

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
_OWN = {name: f"adnn_torch.features.{place}" for name, place in _PLACES.items()}
_SHORT_NAMES = {place.replace(":", "."): name for name, place in _OWN.items()}

Allowed = Collection[str | type]  # classes; or names of modules, classes and pretrained models


def spec_of(cls: type | str, options: Mapping[str, Any]) -> tuple[dict[str, Any], list[type]]:
    """The spec of a class or a name with these options, and the classes to allow for it."""
    if not isinstance(cls, type | str):
        raise InputError(
            f"{cls!r} is not a class; give the feature's class and its options, so that a saved "
            "model can build it again."
        )
    try:  # what comes back from JSON is what a loaded model will pass
        plain = json.loads(json.dumps(dict(options), default=os.fspath))
    except (TypeError, ValueError):
        raise InputError(
            f"the options {options!r} cannot be saved; use numbers, strings, lists and dicts."
        ) from None
    if isinstance(cls, str):
        return {TARGET: cls, **plain}, []
    return {TARGET: _SHORT_NAMES.get(name_of(cls), name_of(cls)), **plain}, [cls]


def resolve(spec: Spec, allowed: Allowed) -> type[FittedModule]:
    """The class that `spec` names, if it is one of ours or is allowed."""
    target = str(spec.get(TARGET))
    if target in _OWN:
        return pkgutil.resolve_name(_OWN[target])
    if not is_users(target):
        raise InputError(
            f"{target} is not a feature; name yours as file.Class, or choose one of "
            f"{', '.join(_OWN)}."
        )
    cls = _allowed_class(target, allowed)
    if not (isinstance(cls, type) and issubclass(cls, RuleFeature | WordFeature | Rescorer)):
        raise InputError(
            f"{target} is not a feature; derive it from RuleFeature, WordFeature or Rescorer."
        )
    return cls


def allowed_metric(name: str, allowed: Allowed, needed: bool) -> str | type:
    """A model's metric. A user's stays a mere name if it is neither allowed nor `needed`."""
    if "." not in name or not (needed or _is_allowed(name, allowed)):
        return name
    return _allowed_class(name, allowed)


def _allowed_class(target: str, allowed: Allowed) -> Any:
    if not is_users(target):
        raise InputError(f"{target} is not a class of your own; name yours as file.Class.")
    require_allowed([target], allowed)
    found = next((c for c in allowed if isinstance(c, type) and name_of(c) == target), None)
    return found or locate(target)


def _is_allowed(target: str, allowed: Allowed) -> bool:
    names = {name_of(item) if isinstance(item, type) else item for item in allowed}
    return bool({target, _module_of(target)} & names)


def require_known(specs: Iterable[Spec], allowed: Allowed) -> None:
    """Refuse any class in these specs that is not a feature, or that is not allowed."""
    named_classes = [target for spec in specs for target in targets(spec)]
    require_allowed(named_classes, allowed)
    for target in named_classes:
        resolve({TARGET: target}, allowed)


def require_allowed(targets: Iterable[str], allowed: Allowed) -> None:
    """Refuse the user's classes among `targets` that are not allowed, all in one message."""
    own = sorted(set(filter(is_users, targets)))
    if refused := [target for target in own if not _is_allowed(target, allowed)]:
        modules = sorted(set(map(_module_of, own)))
        raise InputError(
            f"this model uses code that is not part of adnn-torch: {', '.join(refused)}. If you "
            f"trust it, pass allow=[{','.join(modules)}], or in Python allow={modules}."
        )


def sizes_of(source: Vocabulary, target: Vocabulary, rules: ExtractionSettings) -> Sizes:
    """The sizes for a grammar with these vocabularies and limits."""
    return Sizes(source.fitted, target.fitted, rules.max_source_symbols, rules.max_target_symbols)


def build(spec: Spec, sizes: Sizes, allowed: Allowed = ()) -> FittedModule:
    """The module that `spec` describes, in evaluation mode. An option may be a spec itself."""
    cls = resolve(spec, allowed)
    options = {
        key: build(value, sizes, allowed) if _is_spec(value) else value
        for key, value in spec.items()
        if key != TARGET
    }
    if _names_pretrained_model(spec):  # the user decides this, and never the file
        options["trusted"] = str(spec[PRETRAINED_MODEL]) in allowed
    if cls.__init__ is nn.Module.__init__:  # it has no constructor, and torch's refuses the sizes
        if options:
            raise InputError(f"{spec[TARGET]} takes no options; give it a constructor that does.")
        return cls().eval()
    try:
        inspect.signature(cls).bind(sizes, **options)
    except TypeError as error:
        raise InputError(
            f"{spec[TARGET]}: {error}; its constructor must take the sizes, and then its options."
        ) from None
    return cls(sizes, **options).eval()


def stores_all_tensors(spec: Spec) -> bool:
    """A pretrained model's tensors are not stored, and a user's class may load one too."""
    return all(target in _OWN and not _is_pretrained(target) for target in targets(spec))


def targets(spec: Spec) -> list[str]:
    """The classes that a spec names, those of nested features among them."""
    return [
        spec[TARGET],
        *(t for value in spec.values() if _is_spec(value) for t in targets(value)),
    ]


def named(spec: Spec) -> list[str]:
    """All that the author of a spec thereby allows: its classes and its pretrained models."""
    own = [spec[TARGET], *([str(spec[PRETRAINED_MODEL])] if _names_pretrained_model(spec) else [])]
    return own + [name for value in spec.values() if _is_spec(value) for name in named(value)]


def _module_of(target: str) -> str:
    return target.rpartition(".")[0]


def is_users(target: str) -> bool:
    """Whether a `_target_` names a class from outside the package."""
    return _module_of(target).partition(".")[0] not in ("", "adnn_torch")


def _is_pretrained(target: str) -> bool:
    return _PLACES.get(target, "").startswith("pretrained.")


def _names_pretrained_model(spec: Spec) -> bool:
    return _is_pretrained(spec[TARGET]) and PRETRAINED_MODEL in spec


def _is_spec(value: object) -> bool:
    return isinstance(value, Mapping) and TARGET in value
