"""Neural features in hierarchical phrase-based translation.

The names here are the public API. They are imported on first use, because torch is slow to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from adnn_torch import loaded_code  # noqa: F401  (it must see the other modules load)
from adnn_torch.cores import let_idle_threads_sleep as _let_idle_threads_sleep
from adnn_torch.version import __version__ as __version__

if TYPE_CHECKING:
    from adnn_torch.decoding.derivation import Node as Node
    from adnn_torch.display.forest import Forest as Forest
    from adnn_torch.display.hypothesis import Hypothesis as Hypothesis
    from adnn_torch.errors import InputError as InputError
    from adnn_torch.errors import TrainingError as TrainingError
    from adnn_torch.features.base import RuleFeature as RuleFeature
    from adnn_torch.features.base import Sizes as Sizes
    from adnn_torch.features.base import TrainingData as TrainingData
    from adnn_torch.features.batch import RuleBatch as RuleBatch
    from adnn_torch.features.hypotheses import HypothesisBatch as HypothesisBatch
    from adnn_torch.features.rescorer import Rescorer as Rescorer
    from adnn_torch.features.steps import StepScorer as StepScorer
    from adnn_torch.features.words.feature import WordFeature as WordFeature
    from adnn_torch.optim import ConjugateGradient as ConjugateGradient
    from adnn_torch.runs import Run as Run
    from adnn_torch.runs import compare as compare
    from adnn_torch.runs import train as train
    from adnn_torch.system import System as System
    from adnn_torch.tuning.mert import Mert as Mert
    from adnn_torch.tuning.mira import Mira as Mira
    from adnn_torch.tuning.pro import Pro as Pro
    from adnn_torch.tuning.trainer import Trainer as Trainer

_HOMES = {
    "ConjugateGradient": "optim",
    "Forest": "display.forest",
    "Hypothesis": "display.hypothesis",
    "HypothesisBatch": "features.hypotheses",
    "InputError": "errors",
    "Mert": "tuning.mert",
    "Mira": "tuning.mira",
    "Node": "decoding.derivation",
    "Pro": "tuning.pro",
    "Rescorer": "features.rescorer",
    "RuleBatch": "features.batch",
    "RuleFeature": "features.base",
    "Run": "runs",
    "Sizes": "features.base",
    "StepScorer": "features.steps",
    "System": "system",
    "Trainer": "tuning.trainer",
    "TrainingData": "features.base",
    "TrainingError": "errors",
    "WordFeature": "features.words.feature",
    "compare": "runs",
    "train": "runs",
}
__all__ = list(_HOMES)

_let_idle_threads_sleep()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
