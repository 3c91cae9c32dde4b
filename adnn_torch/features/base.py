"""The protocols of features: what they learn from, and how they score rules or translations."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import Monitor
from adnn_torch.base.ragged import Ragged, row_ids
from adnn_torch.base.settings import Count, Share, require
from adnn_torch.corpus.aligned_pairs import AlignedPairs
from adnn_torch.corpus.bitext import Bitext
from adnn_torch.corpus.recombination import Recombiner
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.hypotheses import HypothesisBatch, Spelling
from adnn_torch.features.value_cache import Values
from adnn_torch.grammar.table import RuleTable
from adnn_torch.nn.layers import differentiable_on
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.text.vocabulary import Vocabulary

BackTranslated = Callable[[], tuple[Bitext, Ragged] | None]  # with vocabularies of their own

_MAX_KEPT_BYTES = 2 << 30


@dataclass(frozen=True)
class Sizes:
    """The first argument of every feature's constructor."""

    source_words: int  # ids in the source vocabulary
    target_words: int  # ids in the target vocabulary
    source_symbols: int  # columns of `RuleBatch.source`
    target_symbols: int  # columns of `RuleBatch.target`


@dataclass(frozen=True)
class TrainingData:
    """What `fit` may learn from. Under cross-fitting, the bitext lacks one fold."""

    bitext: Bitext  # `.source` and `.target` each have `sentences`, as ids, and a `vocabulary`
    alignment: Ragged  # per pair, [links, 2]: source position and target position
    tuning_rules: Callable[[], RuleTable]  # gives the rules for the tuning set
    extract: Callable[[list[list[str]]], RuleTable]  # the rules for any tokenised sentences
    word_vectors: Callable[[str], Tensor]  # [ids, dimension], for "source" or "target"
    device: torch.device  # where the run computes
    folder: Path  # for checkpoints: an interrupted `fit` finds its files here again
    monitor: Monitor  # `.scalar(tag, value, step)` draws a curve in TensorBoard
    tokenizers: Tokenizers = field(default_factory=Tokenizers)  # which made the words
    _back_translation: BackTranslated = lambda: None

    def recombined(self, seed: int, share: float = 1.0) -> TrainingData:
        """These data, with aligned phrases replaced by others in this `share` of the pairs.

        Each `seed` gives new pairs, with their alignment. Take one for each epoch.
        """
        require("seed", seed, Count)
        require("share", share, Share)
        if not share:
            return self
        source, target, links = self._recombiner.recombined(share, np.random.default_rng(seed))
        old = self.bitext
        sides = replace(old.source, sentences=source), replace(old.target, sentences=target)
        return replace(self, bitext=replace(old, source=sides[0], target=sides[1]), alignment=links)

    def back_translated(self, *, own_ids: bool = False) -> TrainingData | None:
        """These data, with the pairs that a run makes of `data.monolingual`, or None without any.

        A word that the corpus lacks is the unknown one. With `own_ids` it keeps its spelling, and
        the ids are those of the new bitext's vocabularies, not the model's.
        """
        if not (made := self._back_translation()):
            return None
        bitext, links = made
        if not own_ids:
            source = bitext.source.in_ids_of(self.bitext.source.vocabulary)
            target = bitext.target.in_ids_of(self.bitext.target.vocabulary)
            bitext = replace(bitext, source=source, target=target)
        return replace(self, bitext=bitext, alignment=links)

    @cached_property
    def _recombiner(self) -> Recombiner:
        return Recombiner(AlignedPairs.of(self.bitext, self.alignment))

    def hypotheses(self, rows: Sequence[int] | np.ndarray) -> HypothesisBatch:
        """These training pairs in the form that a rescorer gets: ids, text and alignment."""
        rows = np.asarray(rows)
        pairs, links = self.bitext.take(rows), partial(self.alignment.take, rows)
        spelling = Spelling(pairs.source, pairs.target, self.tokenizers, links)
        return HypothesisBatch.of(spelling, np.arange(len(rows)), self.device)


class FittedModule(nn.Module):
    """A module that can learn from the bitext, and so may not know its buffers' shapes at first."""

    width = 1  # values per row, each with a weight of its own
    initial_weight = 0.0  # of each value, before tuning
    ignored_by_fit: tuple[str, ...] = ()  # optional settings that can change without a new `fit`

    def __setattr__(self, name: str, value: Any) -> None:
        # torch would register the submodule, and then never find it behind the class's member.
        if isinstance(value, nn.Module) and getattr(type(self), name, None) is not None:
            raise InputError(
                f"{type(self).__name__}.{name} cannot hold a module, as its class has a member of "
                "that name; call the module something else."
            )
        super().__setattr__(name, value)

    def weights_at_start(self) -> Tensor:
        """[width]: its values' weights before tuning."""
        return torch.full((self.width,), float(self.initial_weight))

    def check(self, device: torch.device) -> None:
        """Raise `InputError` if `fit` could not work here. Called before any training. Optional."""

    def check_all(self, device: torch.device) -> None:
        """`check` this module and those within it."""
        for part in self.modules():
            if isinstance(part, FittedModule):
                part.check(device)

    def fit(self, data: TrainingData) -> None:
        """Learn from the training corpus, before any tuning. Optional."""

    def hidden_matrices(self) -> list[Tensor]:
        """The hidden layers' weights, which a `Schedule` may train faster than the rest."""
        return []

    def set_up_for(self, state: dict[str, Tensor], prefix: str) -> None:
        """Give buffers the shapes that they have in a saved state, which is about to be loaded."""
        for name, buffer in self.named_buffers(recurse=False):
            if prefix + name in state and not buffer.numel():
                setattr(self, name, buffer.new_empty(state[prefix + name].shape))

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        self.set_up_for(state, prefix)
        super()._load_from_state_dict(state, prefix, *args)

    @property
    def is_frozen(self) -> bool:
        """Whether the translation loss has no parameter here to train."""
        return not any(parameter.requires_grad for parameter in self.parameters())

    @contextmanager
    def learning(self) -> Iterator[None]:
        """A block of `fit` in which all parameters train, even those that tuning leaves alone."""
        before = [(parameter, parameter.requires_grad) for parameter in self.parameters()]
        self.requires_grad_(True).train()
        yield
        self.eval().zero_grad()
        for parameter, trainable in before:
            parameter.requires_grad_(trainable)


class RuleFeature(FittedModule):
    """`forward` gives each rule `width` values, which the model weights and sums over a derivation.

    Parameters that require gradients are trained by the translation loss. The constructor takes
    `Sizes`, and then options that JSON can hold, so that a saved model can build it again.
    """

    sees_sentence = False  # if true, a rule is scored at each place where it applies
    # Refitting is wrong if `fit` decides what the columns mean, so None means: if there is one.
    refitted_per_fold: bool | None = None  # whether cross-fitting calls `fit` without each fold
    deferred = False  # it is costly and slight, so it scores only the search's better derivations
    worth_keeping = True  # while it is constant, tuning may store its values for all rules

    def forward(self, rules: RuleBatch) -> Values:
        """Each rule's values: [n] or [n, width], or a SciPy `csr_array` if they are sparse."""
        raise NotImplementedError

    def names(self, source: Vocabulary, target: Vocabulary) -> list[str]:
        """What each value is called in listings."""
        return [str(i) for i in range(self.width)]

    def score_table(self, table: RuleTable, weights: Tensor) -> Tensor:
        """The weighted score of every rule, or candidate. Override it if there is a faster way."""
        batches = RuleBatch.covering(table, self.sees_sentence, weights.device)
        scores = [weighted(self.checked(batch), weights) for batch in batches]
        return torch.cat([weights.new_empty(0), *scores])

    def times_matrix(self, rules: RuleBatch, matrix: Tensor) -> Tensor:
        """[n, u]: the values times a network's first layer, [u, width]."""
        return rules.values(self) @ matrix.T

    def project(self, table: RuleTable, matrix: Tensor) -> Iterator[Tensor]:
        """`times_matrix` for every rule, or candidate, in blocks of [rules, u]."""
        for batch in RuleBatch.covering(table, self.sees_sentence, matrix.device):
            yield self.times_matrix(batch, matrix)

    def checked(self, rules: RuleBatch) -> Values:
        """[n, width] in float32 on the batch's device: `forward`, with its shape verified."""
        if not len(rules):  # an empty line; no feature should have to allow for it
            return torch.zeros(0, self.width, device=rules.device)
        with differentiable_on(rules.device, self):
            values = self(rules)
        if isinstance(values, np.ndarray):
            values = rules.tensor(values)
        if not (isinstance(values, Tensor) or sparse.issparse(values)):
            raise InputError(
                f"{type(self).__name__}.forward returned {type(values).__name__}; return a tensor."
            )
        if values.shape == (len(rules),):
            values = values[:, None]
        if values.shape != (len(rules), self.width):
            raise InputError(
                f"{type(self).__name__}.forward returned shape {tuple(values.shape)} for "
                f"{len(rules)} rules; return [rules, {self.width}], or set its `width`."
            )
        if isinstance(values, Tensor):
            return values.to(rules.device, torch.float32)
        return values.astype(np.float32, copy=False)


@torch.no_grad()
def values_to_keep(table: RuleTable, feature: RuleFeature, device: torch.device) -> Values | None:
    """The values of every rule, or candidate, unless they are too large or not worth keeping."""
    if not feature.worth_keeping:
        return None
    rows = int(table.candidate_offsets[-1]) if feature.sees_sentence else len(table.rules)
    parts = map(feature.checked, RuleBatch.covering(table, feature.sees_sentence, device))
    if not rows:
        return None
    first = next(parts)
    if sparse.issparse(first):
        return sparse.vstack([first, *parts], "csr")
    if 4 * rows * feature.width > _MAX_KEPT_BYTES:
        return None
    values = torch.empty(rows, feature.width, device=device)
    values[: len(first)], done = first, len(first)
    for part in parts:
        values[done : done + len(part)] = part
        done += len(part)
    return values


def require_finite(name: str, scores: Tensor) -> Tensor:
    """The scores of the feature called `name`, unless any is NaN or infinite."""
    if not scores.sum().isfinite():
        raise InputError(f"the feature {name} gives scores that are NaN or infinite; mend it.")
    return scores


def weighted(values: Values, weights: Tensor) -> Tensor:
    """`values @ weights`, with gradients for both dense and sparse values."""
    if isinstance(values, Tensor):
        return values @ weights
    # With a GPU, the smaller of the two is copied to where the other is.
    on_host = weights.is_cpu or len(weights) <= values.nnz
    if on_host and not (weights.requires_grad and torch.is_grad_enabled()):
        return torch.as_tensor(values @ weights.detach().cpu().numpy(), device=weights.device)
    columns, rows, data = (
        torch.as_tensor(array, device=weights.device)
        for array in (values.indices.astype(np.int64), row_ids(values.indptr), values.data)
    )
    terms = weights.index_select(0, columns) * data
    return weights.new_zeros(values.shape[0]).index_add(0, rows, terms)


class Rescorer(FittedModule):
    """`forward` gives each hypothesis `width` values, whose weights are tuned. It learns in `fit`.

    It sees whole translations, and so rescores the search's k-best lists. The constructor takes
    `Sizes`, and then options that JSON can hold.
    """

    def forward(self, hypotheses: HypothesisBatch) -> Tensor:
        """Each translation's values: [n] or [n, width]."""
        raise NotImplementedError
