from .base.errors import InputError as InputError
from .base.errors import TrainingError as TrainingError
from .display.forest import Forest as Forest
from .display.hypothesis import Hypothesis as Hypothesis
from .features.base import Rescorer as Rescorer
from .features.base import RuleFeature as RuleFeature
from .features.base import Sizes as Sizes
from .features.base import TrainingData as TrainingData
from .features.batch import RuleBatch as RuleBatch
from .features.hypotheses import HypothesisBatch as HypothesisBatch
from .features.steps import StepScorer as StepScorer
from .features.words.feature import WordFeature as WordFeature
from .optim import ConjugateGradient as ConjugateGradient
from .runs import Run as Run
from .runs import compare as compare
from .runs import train as train
from .search.derivation import Node as Node
from .system import System as System
from .tuning.gradient.trainer import Trainer as Trainer
from .tuning.linear.mert import Mert as Mert
from .tuning.linear.mira import Mira as Mira
from .tuning.linear.pro import Pro as Pro

__version__: str
