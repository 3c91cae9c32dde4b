"""A system as plain data, and the one function that assembles it for a run, a load or an `add`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from adnn_torch.grammar.table import Grammar
from adnn_torch.lm.model import LanguageModel
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.search.kbest import MAX_POP_LIMIT
from adnn_torch.search.model import LinearModel
from adnn_torch.second_pass.settings import SETTINGS
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.translator import Translator

if TYPE_CHECKING:
    import torch

Weight = Annotated[float, Meta(ge=-3.4e38, le=3.4e38)]  # finite in float32
Specs = dict[str, dict[str, Any]]  # by name: `_target_` and the options of each module


@dataclass(frozen=True)
class SecondPassDescription:
    """A second pass. A weight that is not here has not been tuned, and gets its initial value."""

    kind: Literal["reranker", "beam"]
    settings: dict[str, Any] = field(default_factory=dict)  # of that kind's dataclass
    scorers: Specs = field(default_factory=dict)
    weights: dict[str, Weight] = field(default_factory=dict)
    sharpness: Annotated[float, Meta(ge=0, le=1e6)] | None = None


@dataclass(frozen=True)
class Description:
    """All of a system but its rules, language models, tokenisers and tensors."""

    weights: dict[str, Weight]  # of the dense features
    features: Specs
    second_pass: SecondPassDescription | None
    pop_limit: Annotated[int, Meta(ge=1, le=MAX_POP_LIMIT)]
    metric: str | type = field(default="bleu", kw_only=True)  # a name, or the user's class

    @classmethod
    def of(cls, translator: Translator) -> Description:
        first, second, described = translator.first_pass, translator.second_pass, None
        if second:
            settings, specs, weights = asdict(second.settings), dict(second.specs), second.weights
            described = SecondPassDescription(
                second.kind, settings, specs, weights, second.sharpness
            )
        of_first = first.model.dense_weights, dict(first.model.specs)
        return cls(*of_first, described, first.pop_limit, metric=translator.metric)

    @property
    def specs(self) -> Specs:
        """The modules of both passes, whose names all differ."""
        return self.features | (self.second_pass.scorers if self.second_pass else {})

    def adding(self, specs: Specs, second_pass: SecondPassDescription | None) -> Description:
        """With more features; or, given a `second_pass`, with that one and more scorers in it."""
        if second_pass is None:
            return replace(self, features=self.features | specs)
        return replace(self, second_pass=replace(second_pass, scorers=second_pass.scorers | specs))


def assemble(
    description: Description,
    grammar: Grammar,
    lms: Sequence[LanguageModel],
    tokenizers: Tokenizers,
    *,
    device: torch.device | None,
    modules: Mapping[str, Any] = {},
    tuned: Mapping[str, torch.Tensor] = {},
    threads: int = 1,
) -> Translator[Any]:
    """The system with these fitted `modules`, by name, and these `tuned` parameters of its model.

    Without a `device` it must have only dense weights, and then it needs no torch.
    """
    model: Any = LinearModel(description.weights)
    second_pass = None
    if device is not None:
        from adnn_torch.search.additive import AdditiveModel
        from adnn_torch.second_pass.beam.beam import Beam
        from adnn_torch.second_pass.reranker import Reranker

        model = AdditiveModel(description.weights).to(device).eval()
        for name, spec in description.features.items():
            model.add(name, modules[name], spec)
        model.load_state_dict(tuned, strict=False)
        if second := description.second_pass:
            second_pass = {"reranker": Reranker, "beam": Beam}[second.kind](
                SETTINGS[second.kind](**second.settings),
                model,
                {name: modules[name] for name in second.scorers},
                second.scorers,
                second.weights,
                second.sharpness,
            )
        if isinstance(second_pass, Reranker):
            second_pass.metric = description.metric
    first_pass = FirstPass(grammar, lms, model, tokenizers, description.pop_limit, threads)
    return Translator(first_pass, second_pass, description.metric)
