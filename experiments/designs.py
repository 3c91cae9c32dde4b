"""The rows of each table, as settings of `adnn-train`. The first row is the baseline."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple


class Row(NamedTuple):
    settings: dict[str, Any]
    varied: str = "seed"  # for AdNN, as in the paper, only the post-training is repeated


Design = dict[str, Row]

BASELINES: Design = {
    f"hiero, {tuner.upper()}": Row({"system": "hiero", "tuner": tuner})
    for tuner in ("pro", "mert", "mira")
}
_PRO = {"hiero, PRO": BASELINES["hiero, PRO"]}
_ADNN_E = {"adnn_e": Row({"system": "adnn_e"}, "post_seed")}


def liu2(corpus: str) -> Design:
    paper: dict[str, Any] = {"system": "adnn_e", "preset": "paper"}
    if corpus == "pydocs":  # section 5.1 has other values for Chinese
        paper |= {"trainer.loss_weight": 10, "trainer.iterations": 16}
    return {
        **BASELINES,
        "hiero_e": Row({"system": "hiero_e"}),
        "adnn_e, the paper's preset": Row(paper, "post_seed"),
        **_ADNN_E,
    }


def liu3(corpus: str) -> Design:
    return {**BASELINES, **_ADNN_E, "adnn_d": Row({"system": "adnn_d"}, "post_seed")}


def adnn_ablation(corpus: str) -> Design:
    """One change each from the default, without post-training, as in footnote 5 of Liu et al."""
    changes: dict[str, dict[str, Any]] = {
        "adnn_e": {},
        "tuning set only": {"cross_fit.sentences": 0},
        "max-margin": {"objective": "max_margin"},
        "expected BLEU": {"objective": "expected_bleu"},
        "conjugate gradient": {
            "optimizer": "cg",
            "objective.batch_size": 500,
            "trainer.batches": 1,
        },
        "10 units": {"features.network.hidden": [10]},
        "two layers": {"features.network.hidden": [32, 32]},
        "fixed vectors": {"embedding.trainable": False},
        "no pooled vectors": {"embedding.pooled": False},
        "unscaled vectors": {"embedding.scale": None},
        "last iterate": {"trainer.averaged": False},
        "regularised towards zero": {"trainer.anchored": False},
        "λ = 1,000": {"trainer.loss_weight": 1000},
        "λ = 100,000": {"trainer.loss_weight": 100_000},
        "no network": {"system.steps.joint.add": []},
    }
    joint = {"system": "adnn_e", "system.steps.adnn_e": None}
    return _PRO | {name: Row(joint | change) for name, change in changes.items()}


def zhao4(corpus: str) -> Design:
    baselines = {name: Row({"system": name}) for name in ("dense", "sparse", "dense_ae")}
    return baselines | {
        f"n{n}": Row({"system": "sparse_ae", "autoencoder": f"n{n}"}) for n in range(1, 7)
    }


DESIGNS: dict[str, Callable[[str], Design]] = {
    design.__name__: design for design in (liu2, liu3, adnn_ablation, zhao4)
}
