"""A Transformer with settings for small data, as a step scorer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple

import torch
from msgspec import Meta
from torch import Tensor
from torch.nn import functional

from adnn_torch.base.devices import block_size
from adnn_torch.base.errors import InputError
from adnn_torch.base.ragged import Ragged
from adnn_torch.base.settings import Count, Size, require
from adnn_torch.features.base import Sizes, TrainingData
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.likelihood import training_options
from adnn_torch.features.steps import StepScorer
from adnn_torch.features.transformer.budget import Budget, dropout_for
from adnn_torch.features.transformer.examples import Examples
from adnn_torch.features.transformer.pieces import Pieces
from adnn_torch.features.transformer.training import train_transformer
from adnn_torch.nn.linear import as_rows
from adnn_torch.nn.prefix_cache import PrefixCache, Prefixes
from adnn_torch.nn.transformer import REVERSE_START, Memory, Transformer
from adnn_torch.text.vocabulary import NULL, UNKNOWN

_Layers = Annotated[int, Meta(ge=1, le=200)]
_USUAL_DIMENSION, _USUAL_HIDDEN = 192, 512
_ROWS_OF_LOGITS = 128  # at once, so that they stay in the cache
_REVERSE_WEIGHT = 0.3  # before tuning, where that of the forward direction is 1


class _State(NamedTuple):
    memory: Memory  # of the whole batch, like the cache
    cache: PrefixCache
    prefixes: Prefixes


class TransformerScorer(StepScorer):
    """ln p(translation | source), over subwords of its own."""

    joins_any_lengths = True
    updates: Tensor  # how many it was trained for, or 0 if that is not known

    def __init__(
        self,
        sizes: Sizes,
        dimension: int | None = None,
        heads: int = 4,
        hidden: int | None = None,
        encoder_layers: int = 3,
        decoder_layers: int = 2,
        dropout: float | None = None,
        whole_words: int = 1500,
        pieces: int = 600,
        training: Mapping[str, Any] | None = None,
        reverse: bool = False,
    ) -> None:
        """`hidden` is the width of the feed-forward blocks. It and `dimension` follow from the
        work, unless one is given, and `dropout` from the corpus. Each language's commonest
        `whole_words` are tokens, and the others are spelled in `pieces` subwords.
        `training` sets the `Budget`.
        With `reverse` it learns both directions, and the reverse one judges finished translations.
        """
        super().__init__()
        self._is_sized_by_work = dimension is None and hidden is None
        dimension = _USUAL_DIMENSION if dimension is None else dimension
        hidden = _USUAL_HIDDEN if hidden is None else hidden
        counts = {"dimension": dimension, "heads": heads, "hidden": hidden, "pieces": pieces}
        for name, count in counts.items():
            require(name, count, Size)
        require("encoder_layers", encoder_layers, _Layers)
        require("decoder_layers", decoder_layers, _Layers)
        require("reverse", reverse, bool)
        require("whole_words", whole_words, Count)
        require("dropout", dropout, Annotated[float, Meta(ge=0, le=0.9)] | None)
        if dimension % (2 * heads):
            raise InputError(f"dimension is {dimension}; make it a multiple of twice the heads.")
        self.vocabulary_sizes, self.dropout = (whole_words, pieces), dropout
        self.budget = training_options(Budget, training)
        self.pieces, self.reverse, self.width = Pieces(), reverse, 1 + reverse
        self.register_buffer("updates", torch.zeros((), dtype=torch.long))
        layers = encoder_layers, decoder_layers
        self._network_of = partial(Transformer, heads=heads, layers=layers, dropout=0)
        self._build(dimension, hidden)

    def _build(self, dimension: int, hidden: int) -> None:
        network = self._network_of(dimension, hidden=hidden).to(self.updates.device)
        self.network = network.requires_grad_(False).train(self.training)

    def fit(self, data: TrainingData) -> None:
        outputs = self.pieces.learn(data.bitext, *self.vocabulary_sizes)
        examples = Examples(data, self.pieces, outputs, self.budget, self.reverse)
        if self._is_sized_by_work:
            dimension, hidden = self.budget.widths(examples.tokens)
            step = 2 * self.network.heads
            self._build(-(-dimension // step) * step, hidden)
        self.network.resize(len(self.pieces), outputs)
        dropout = dropout_for(examples.real_tokens) if self.dropout is None else self.dropout
        self.network.dropout.p = dropout
        with self.learning():
            places = data.folder, data.monitor
            self.updates.fill_(train_transformer(self.network, examples, self.budget, *places))

    def set_up_for(self, state: dict[str, Tensor], prefix: str) -> None:
        vectors, bias = (state[f"{prefix}network.{name}"] for name in ("vectors", "output_bias"))
        tokens = Pieces.count_in(state, f"{prefix}pieces.")
        if self._is_sized_by_work:
            hidden, dimension = state[f"{prefix}network.encoder.0.feed_forward.1.weight"].shape
            self._build(dimension, hidden)
        if vectors.shape != (tokens, self.network.dimension) or not UNKNOWN < len(bias) <= tokens:
            raise ValueError(f"the Transformer's vectors are not those of its {tokens} tokens")
        self.network.resize(tokens, len(bias))

    def spell(self, words: list[str], texts: list[str]) -> list[list[int]]:
        outputs = len(self.network.output_bias)
        return [[t if t < outputs else UNKNOWN for t in row] for row in self.pieces.spell(words)]

    def start(self, batch: HypothesisBatch) -> _State:
        memory = self._encoded(batch)
        prefixes = Prefixes.empty(len(memory.real), batch.sentences.device)
        return _State(memory, self.network.cache_for(memory), prefixes)

    def step(self, state: _State, previous: Tensor) -> tuple[Tensor, _State]:
        logits, prefixes = self.network.step(previous, *state)
        return logits.log_softmax(1), state._replace(prefixes=prefixes)

    def reorder(self, state: _State, rows: Tensor) -> _State:
        return state._replace(prefixes=state.prefixes.take(rows))

    def join(self, states: Sequence[_State]) -> _State:
        return states[0]._replace(prefixes=Prefixes.joined([state.prefixes for state in states]))

    def forward(self, hypotheses: HypothesisBatch) -> Tensor:
        tokens, real = self.tokens_of(hypotheses)  # [n, target]
        memory = super().reorder(self._encoded(hypotheses), hypotheses.sentence_ids)
        forwards = self._log_p(tokens, real, memory, is_reversed=False)
        return torch.column_stack([forwards, self.judge(hypotheses)]) if self.reverse else forwards

    def judge(self, hypotheses: HypothesisBatch) -> Tensor:
        """ln p(source | translation)."""
        translations = self._tokens(hypotheses.spellings)
        memory = self.network.encode(translations, translations != NULL)
        sources = self._tokens(hypotheses.sentence_spellings)[hypotheses.sentence_ids]
        real = functional.pad(sources != NULL, (1, 0), value=True)
        return self._log_p(functional.pad(sources, (0, 1)), real, memory, is_reversed=True)[:, None]

    def weights_at_start(self) -> Tensor:
        return torch.tensor([self.initial_weight, _REVERSE_WEIGHT][: self.width])

    def _log_p(self, tokens: Tensor, real: Tensor, memory: Memory, is_reversed: bool) -> Tensor:
        previous = functional.pad(tokens[:, :-1], (1, 0), value=REVERSE_START * is_reversed)
        states = self.network.decode(previous, memory)[real]
        size = block_size(_ROWS_OF_LOGITS, tokens.device)
        losses = torch.cat(
            [
                functional.cross_entropy(
                    self.network.logits(as_rows(rows), is_reversed)[: len(rows)],
                    following,
                    reduction="none",
                )
                for rows, following in zip(
                    states.split(size), tokens[real].split(size), strict=True
                )
            ]
        )
        return -losses.new_zeros(real.shape).masked_scatter(real, losses).sum(1)

    def _encoded(self, batch: HypothesisBatch) -> Memory:
        tokens = self._tokens(batch.sentence_spellings)
        return self.network.encode(tokens, tokens != NULL)

    def _tokens(self, sentences: list[list[str]]) -> Tensor:
        rows = [[token for word in self.pieces.spell(row) for token in word] for row in sentences]
        return torch.as_tensor(Ragged.from_rows(rows).padded(), device=self.updates.device).long()
