"""The rows of each table, as settings of `adnn-train`. The first row is the baseline."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple


class Row(NamedTuple):
    settings: dict[str, Any]
    rival: bool = False  # the rows below are also compared with the best of the rivals


Design = dict[str, Row]

AUTOENCODERS = [f"n{n}" for n in range(1, 7)]

_HIERO = {"hiero": Row({"system": "hiero"})}
_JOINT: dict[str, Any] = {"system": "adnn_e", "system.steps.adnn_e": None}  # no post-training


def liu(corpus: str) -> Design:
    """Tables 2 and 3 of Liu et al."""
    paper: dict[str, Any] = {"system": "adnn_e", "preset": "paper"}
    if corpus == "pydocs":  # section 5.1 has other values for Chinese
        paper |= {"trainer.loss_weight": 10, "trainer.iterations": 16}
    return {
        **{
            f"hiero, {tuner.upper()}": Row({"system": "hiero", "tuner": tuner}, rival=True)
            for tuner in ("pro", "mert", "mira")
        },
        "hiero_e": Row({"system": "hiero_e"}),
        "hiero, the paper's preset": Row({"system": "hiero", "preset": "paper"}),
        "adnn_e, the paper's preset": Row(paper),
        "adnn_e": Row({"system": "adnn_e"}),
        "adnn_d": Row({"system": "adnn_d"}),
    }


def adnn_ablation(corpus: str) -> Design:
    """Changes to the default adnn_e, without post-training, as in footnote 5 of Liu et al."""
    changes: dict[str, dict[str, Any]] = {
        "adnn_e": {},
        "tuning set only": {"cross_fit.sentences": 0},
        "max-margin": {"objective": "max_margin"},
        "expected BLEU": {"objective": "expected_bleu"},
        "plain conjugate gradient": {
            "optimizer": "cg",
            "objective.batch_size": 500,
            "trainer.batches": 1,
        },
        "Adam": {"optimizer": "adam"},
        "32 units": {"features.network.hidden": [32]},
        "two layers": {"features.network.hidden": [10, 10]},
        "fixed vectors": {"embedding.trainable": False},
        "no pooled vectors": {"embedding.pooled": False},
        "unscaled vectors": {"embedding.scale": None},
        "last iterate": {"trainer.averaged": False},
        "regularised towards zero": {"trainer.anchored": False},
        "λ = 10,000": {"trainer.loss_weight": 10_000},
        "λ = 1,000,000": {"trainer.loss_weight": 1_000_000},
        "no network": {"system.steps.joint.add": []},
    }
    return _HIERO | {name: Row(_JOINT | change) for name, change in changes.items()}


def zhao4(corpus: str) -> Design:
    """The rows after n6 are ours: controls, and larger steps."""
    coded: dict[str, dict[str, Any]] = {
        name: {"system": "sparse_ae", "autoencoder": name} for name in (*AUTOENCODERS, "untrained")
    }
    coded["no codes"] = coded["n1"] | {"system.steps.sparse_ae.add": []}
    long = {"tuners.codes.interpolation": 0.75, "tuners.codes.iterations": 2}
    in_search = {"features.codes.deferred": False}  # such steps give them too much weight to wait
    return {
        "dense": Row({"system": "dense"}),
        "sparse": Row({"system": "sparse"}, rival=True),
        "dense_ae": Row({"system": "dense_ae"}),
        **{name: Row(settings) for name, settings in coded.items()},
        "dense_ae, steps of 0.75": Row({"system": "dense_ae"} | long),
        **{
            f"{name}, steps of 0.75": Row(coded[name] | long | in_search)
            for name in ("n6", "untrained", "no codes")
        },
    }


def fine_tuned_codes(corpus: str) -> Design:
    """An encoder that learns from the translation loss, against the same step without it.

    Each keeps its last iteration, as one that dev rejected would be `dense` again.
    """
    sparse = {"system": "dense", "extra": ["cross_fit_sparse"], "trainer.select": "last"}
    coded = {"system": "dense", "extra": ["cross_fit_codes"], "tuners.corpus_codes.select": "last"}
    return {
        "dense": Row({"system": "dense"}),
        "cross_fit_sparse": Row(sparse),
        "no codes": Row(coded | {"system.steps.cross_fitted.add": ["corpus_sparse"]}, rival=True),
        "cross_fit_codes": Row(coded),
    }


def best_ablation(corpus: str) -> Design:
    """Each part added to hiero alone; then `best`, and the second passes added to that."""
    adnn, small = _JOINT, [[200, "sigmoid"], [50, "sigmoid"], [200, "sigmoid"]]
    no_adnn: dict[str, Any] = {"system": "best", "system.steps.joint": None}
    context = no_adnn | {"system.steps.best": None}
    parts: dict[str, dict[str, Any]] = {
        "hiero": {"system": "hiero"},
        "lexicon": context | {"system.steps.context.add": ["lexicon"]},
        "rule selection": context | {"system.steps.context.add": ["selection"]},
        "joint model": context | {"system.steps.context.add": ["nnjm"]},
        "those three": context,
        "sparse features, SVM": no_adnn | {"system.steps.context": None},
        "sparse features, cross-fitted": {"system": "hiero", "extra": ["cross_fit_sparse"]},
        "AdNN, tuning set only": adnn | {"cross_fit.sentences": 0},
        "AdNN, cross-fitted": adnn,
        "the same, max-margin": adnn | {"objective": "max_margin"},
        "the same, logistic": adnn | {"objective": "logistic"},
        "the same, expected BLEU": adnn | {"objective": "expected_bleu"},
        "AdNN over codes": {
            "system": "adnn_ae",
            "system.steps.adnn_ae": None,
            "autoencoder.layers": small,
        },
        "best without AdNN": no_adnn,
        "best without sparse features": {"system": "best", "system.steps.best": None},
    }
    return {
        **{name: Row(settings) for name, settings in parts.items()},
        "best": Row({"system": "best"}, rival=True),
        "best, then MBR": Row({"system": "best", "extra": ["mbr"]}),
        "best, then rescoring": Row({"system": "best", "extra": ["rescore"]}),
    }


DESIGNS: dict[str, Callable[[str], Design]] = {
    design.__name__: design
    for design in (liu, adnn_ablation, zhao4, fine_tuned_codes, best_ablation)
}
