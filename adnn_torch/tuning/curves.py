"""What tuning records, under the same tags for every system."""

from __future__ import annotations

import numpy as np
import torch

from adnn_torch.base.progress import Monitor
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.features.batch import RuleBatch
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.search.kbest import KBest

_SAMPLE_SENTENCES = 8
_SAMPLE_FOR_ACTIVATIONS = 200
_PROJECTED_RULES = 2000


@torch.no_grad()
def record_model(
    monitor: Monitor,
    iteration: int,
    model: AdditiveModel,
    sample: KBest,
    held_out: HeldOut,
) -> None:
    """Weights, activations and a few translations. `sample` translates `held_out`."""
    for name, weight in model.dense_weights.items():
        monitor.scalar(f"weights/{name}", weight, iteration)
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            monitor.histogram(f"parameters/{name}", parameter, iteration)

    first = sample.take(sample.offsets[:-1][:_SAMPLE_FOR_ACTIVATIONS])
    derivations = model.derivations(first)
    for name, feature, _ in model.rule_blocks():
        values = derivations.uses.values(feature)
        if isinstance(values, torch.Tensor):
            monitor.histogram(f"activations/{name}", values, iteration)
    for name, of_words, word_weight in model.word_blocks():
        monitor.scalar(f"weights/{name}", word_weight.item(), iteration)
        values = torch.as_tensor(derivations.word_scores(of_words))
        monitor.histogram(f"activations/{name}", values, iteration)
    rows = [
        (held_out.sources[i].words, first.translation(i), held_out.references[i][0])
        for i in range(min(_SAMPLE_SENTENCES, len(first)))
    ]
    cells = [[" ".join(words) for words in row] for row in rows]
    monitor.table("translations", [["source", "translation", "reference"], *cells], iteration)


@torch.no_grad()
def record_rule_codes(monitor: Monitor, model: AdditiveModel, table: RuleTable) -> None:
    """The codes of the most frequent rules, for TensorBoard's projector."""
    rules = np.argsort(-table.rules.columns["pair_count"], kind="stable")[:_PROJECTED_RULES]
    for name, feature, _ in model.rule_blocks():
        if 2 < feature.width <= 200 and not feature.sees_sentence:
            codes = feature.checked(RuleBatch(table, rules, device=model.device))
            labels = [" → ".join(map(" ".join, table.describe(rule))) for rule in rules]
            if isinstance(codes, torch.Tensor):
                monitor.points(name, codes, labels)
