"""The network of Eq. 5 in Liu et al., over any other feature as its input h'(r)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from adnn_torch.base.errors import InputError
from adnn_torch.features.base import RuleFeature, Sizes, TrainingData
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.dense import GLUE, INITIAL_WEIGHTS, LM
from adnn_torch.grammar.table import RuleTable


class RuleNetwork(RuleFeature):
    """sigma(M h'(r) + B). Its values are the hidden units, and their weights are the paper's W'."""

    refitted_per_fold = False

    def __init__(
        self,
        sizes: Sizes,
        inputs: RuleFeature,
        hidden: Sequence[int] = (10,),
        initial_scale: float = 0.05,
        output_scale: float = 0.0,
    ) -> None:
        """`hidden` has each layer's units. M and B start with a deviation of `initial_scale`, and
        W' at plus and minus `output_scale` in turn, so that the units' offsets cancel.
        """
        super().__init__()
        if not hidden or min(hidden) < 1:
            raise InputError(f"hidden is {list(hidden)}; give each layer's units, such as [10].")
        self.inputs, self.output_scale = inputs, output_scale
        self.layers = HiddenLayers(inputs.width, hidden, initial_scale)
        self.width = hidden[-1]
        self.sees_sentence = inputs.sees_sentence
        self.worth_keeping = inputs.worth_keeping

    def weights_at_start(self) -> Tensor:
        return self.output_scale * (-1.0) ** torch.arange(self.width)

    def fit(self, data: TrainingData) -> None:
        self.inputs.fit(data)

    def forward(self, rules: RuleBatch) -> Tensor:
        return self.layers(self.inputs.times_matrix(rules, self.layers.first.weight))

    def score_table(self, table: RuleTable, weights: Tensor) -> Tensor:
        blocks = self.inputs.project(table, self.layers.first.weight)
        return torch.cat([weights.new_empty(0), *(self.layers(b) @ weights for b in blocks)])


class DenseInputs(RuleFeature):
    """The default features as h' (AdNN-Hiero-D), with each rule's local language-model score."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, sizes: Sizes, names: Sequence[str]) -> None:
        super().__init__()
        # Glue is no rule of the table, and its feature is zero for all that are.
        self.columns = ["local_lm" if name == LM else name for name in names if name != GLUE]
        if unknown := set(names) - set(INITIAL_WEIGHTS):
            raise InputError(f"no dense feature {min(unknown)}; choose from {[*INITIAL_WEIGHTS]}.")
        self.width = len(self.columns)
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("deviation", torch.ones(self.width))

    def fit(self, data: TrainingData) -> None:
        batches = RuleBatch.covering(data.tuning_rules(), False, data.device)
        values = torch.cat([batch.dense(*self.columns) for batch in batches])
        self.mean = values.mean(0)
        self.deviation = values.std(0, correction=0).clamp(min=0.5)  # rare flags stay small

    def forward(self, rules: RuleBatch) -> Tensor:
        return (rules.dense(*self.columns) - self.mean) / self.deviation


class HiddenLayers(nn.Module):
    """sigma(M h' + B) of Liu et al., section 3.2, and any further sigmoid layers after it."""

    def __init__(self, inputs: int, hidden: Sequence[int], initial_scale: float) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, hidden[0])
        self.further = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(hidden))
        # Footnote 3: small Gaussian values, only to break the symmetry between units.
        nn.init.normal_(self.first.weight, std=initial_scale)
        nn.init.normal_(self.first.bias, std=initial_scale)

    def forward(self, products: Tensor) -> Tensor:
        """The last layer's units from M h', [n, u], which the inputs have a fast way to find."""
        units = (products + self.first.bias).sigmoid_()
        for layer in self.further:
            units = layer(units).sigmoid_()
        return units
