"""The metrics that settings choose by name."""

from __future__ import annotations

from typing import TypeAlias

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import locate
from adnn_torch.evaluation.bleu import Bleu
from adnn_torch.evaluation.chrf import Chrf
from adnn_torch.evaluation.custom import Custom
from adnn_torch.evaluation.protocol import Metric

MetricChoice: TypeAlias = str | type  # the name of one of ours, or the user's class

BUILT_IN = {metric.name: metric for metric in (Bleu(), Chrf(), Chrf(word_order=2))}


def chosen_metric(given: object) -> MetricChoice:
    """What a user has asked for. A dotted name is imported, so it must not come from a file."""
    if isinstance(given, str) and "." in given:
        given = locate(given)
    if not (isinstance(given, type) or (isinstance(given, str) and given in BUILT_IN)):
        raise InputError(
            f"metric is {given!r}; choose one of {', '.join(BUILT_IN)}, or name your class as "
            "file.Class."
        )
    metric_of(given)  # it checks the class
    return given


def metric_of(choice: MetricChoice) -> Metric:
    """The metric itself. Nothing is imported."""
    if isinstance(choice, type):
        return Custom(choice)
    if choice not in BUILT_IN:
        raise InputError(
            f"this model's metric, {choice}, is not part of adnn-torch. If you trust it, pass "
            f"allow=[{choice}], or in Python allow=['{choice}']."
        )
    return BUILT_IN[choice]
