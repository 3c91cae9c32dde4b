"""A Transformer with settings for small data, as a step scorer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from msgspec import Meta
from torch import Tensor
from torch.nn import functional

from adnn_torch.base.errors import InputError
from adnn_torch.base.ragged import Ragged
from adnn_torch.base.settings import Count, Size, require
from adnn_torch.features.base import Sizes, TrainingData
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.likelihood import training_options
from adnn_torch.features.steps import StepScorer
from adnn_torch.features.transformer.pieces import Pieces
from adnn_torch.features.transformer.training import Budget, TokenLinks, train_transformer
from adnn_torch.nn.linear import as_rows
from adnn_torch.nn.prefix_cache import PrefixCache, Prefixes
from adnn_torch.nn.transformer import Memory, Transformer
from adnn_torch.text.vocabulary import NULL, UNKNOWN

_Layers = Annotated[int, Meta(ge=1, le=200)]


class _State(NamedTuple):
    memory: Memory  # of the whole batch, like the cache
    cache: PrefixCache
    prefixes: Prefixes


class TransformerScorer(StepScorer):
    """ln p(translation | source), over subwords of its own."""

    joins_any_lengths = True

    def __init__(
        self,
        sizes: Sizes,
        dimension: int = 192,
        heads: int = 4,
        hidden: int = 512,
        encoder_layers: int = 3,
        decoder_layers: int = 2,
        dropout: float = 0.3,
        whole_words: int = 1500,
        pieces: int = 600,
        training: Mapping[str, Any] | None = None,
    ) -> None:
        """`hidden` is the width of the feed-forward blocks. Each language's commonest `whole_words`
        are tokens, and the others are spelled in `pieces` subwords. `training` sets the `Budget`.
        """
        super().__init__()
        counts = {"dimension": dimension, "heads": heads, "hidden": hidden, "pieces": pieces}
        for name, count in counts.items():
            require(name, count, Size)
        require("encoder_layers", encoder_layers, _Layers)
        require("decoder_layers", decoder_layers, _Layers)
        require("whole_words", whole_words, Count)
        require("dropout", dropout, Annotated[float, Meta(ge=0, le=0.9)])
        if dimension % (2 * heads):
            raise InputError(f"dimension is {dimension}; make it a multiple of twice the heads.")
        self.vocabulary_sizes = whole_words, pieces
        self.budget = training_options(Budget, training)
        self.pieces = Pieces()
        layers = encoder_layers, decoder_layers
        self.network = Transformer(dimension, heads, hidden, layers, dropout)
        self.requires_grad_(False)

    def fit(self, data: TrainingData) -> None:
        outputs = self.pieces.learn(data.bitext, *self.vocabulary_sizes)
        self.network.resize(len(self.pieces), outputs)
        sides = data.bitext.source, data.bitext.target
        source, target = map(self.pieces.encode, sides)
        links = TokenLinks(data.alignment, *map(self.pieces.word_positions, sides))
        with self.learning():
            places, weights = (data.folder, data.monitor), data.bitext.weights
            train_transformer(self.network, source, target, self.budget, *places, links, weights)

    def set_up_for(self, state: dict[str, Tensor], prefix: str) -> None:
        vectors, bias = (state[f"{prefix}network.{name}"] for name in ("vectors", "output_bias"))
        tokens = Pieces.count_in(state, f"{prefix}pieces.")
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
        states = self.network.decode(functional.pad(tokens[:, :-1], (1, 0)), memory)[real]
        logits = self.network.logits(as_rows(states))[: len(states)]
        losses = functional.cross_entropy(logits, tokens[real], reduction="none")
        return -losses.new_zeros(real.shape).masked_scatter(real, losses).sum(1)

    def _encoded(self, batch: HypothesisBatch) -> Memory:
        rows = [
            [t for word in self.pieces.spell(row) for t in word] for row in batch.sentence_spellings
        ]
        tokens = batch.sentences.new_tensor(Ragged.from_rows(rows).padded())
        return self.network.encode(tokens, tokens != NULL)
