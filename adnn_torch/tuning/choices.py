"""The tuners, objectives and optimisers that settings choose by name.

Classes are given by their paths, so that --help can list the names without importing torch.
"""

from typing import Any

from adnn_torch.base.imports import TARGET

LINEAR_TUNERS = {
    "auto": "adnn_torch.tuning.linear.mira.Automatic",
    "pro": "adnn_torch.tuning.linear.pro.Pro",
    "mert": "adnn_torch.tuning.linear.mert.Mert",
    "mira": "adnn_torch.tuning.linear.mira.Mira",
}
OBJECTIVES = {
    "listwise": "adnn_torch.tuning.gradient.objectives.Listwise",
    "expected_bleu": "adnn_torch.tuning.gradient.objectives.ExpectedBleu",
    "max_margin": "adnn_torch.tuning.gradient.objectives.MaxMargin",
    "logistic": "adnn_torch.tuning.gradient.objectives.Logistic",
}
OPTIMIZERS: dict[str, dict[str, Any]] = {
    "adam": {TARGET: "torch.optim.Adam", "lr": 0.01},
    "cg": {TARGET: "adnn_torch.optim.ConjugateGradient", "max_iter": 3},  # CGIter of Liu et al.
    "pcg": {  # preconditioned, and one search that goes on from batch to batch
        TARGET: "adnn_torch.optim.ConjugateGradient",
        "max_iter": 1,
        "max_evaluations": 4,
        "radius": 0.003,
        "momentum": 0.6,
        "restart": False,
    },
}
GROUPS: dict[str, dict[str, Any]] = {  # Hydra's config groups, to which `conf/` may add choices
    "tuner": LINEAR_TUNERS | {"fine_tuner": "adnn_torch.tuning.gradient.fine_tuning.FineTuner"},
    "post_tuner": LINEAR_TUNERS,
    "objective": OBJECTIVES,
    "optimizer": OPTIMIZERS,
}
