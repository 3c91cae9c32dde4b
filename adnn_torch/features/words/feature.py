"""A score for each target word, in the form that C++ can apply (Devlin et al. 2014)."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch._core import MAX_HISTORY
from adnn_torch.base.devices import mixed_precision
from adnn_torch.base.errors import InputError
from adnn_torch.base.settings import Amount, Share, Size, require
from adnn_torch.features.base import FittedModule, Sizes, TrainingData
from adnn_torch.features.batch import capped
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.likelihood import Schedule
from adnn_torch.features.rare_words import RareWords, VocabularySize, with_unknowns
from adnn_torch.features.words.affiliation import GAP, Events
from adnn_torch.nn.layers import ByteDropout
from adnn_torch.nn.softmax import sampled_choices, self_normalised_loss
from adnn_torch.text.vocabulary import NULL, Vocabulary

# The search estimates a word's score before it knows all of the word's context, so these shares of
# the training examples lack a part of their history, and their affiliation.
_SHORT_HISTORIES = 0.15
_UNAFFILIATED = 0.05
_EVENTS_STEP = 32  # torch compiles a kernel for each shape of a product, so shapes should recur
_RIVALS = 8  # places that a word's own is compared with in training, itself among them
_JUMP_RANK = 32
_FARTHEST = 8  # longer jumps count as this long


class WordFeature(FittedModule):
    """Scores each target word by the words before it and the source at its affiliated word:

        h = relu(encode(sentence)[affiliation] + W [the vectors of the history])
        score = output[word] . h + bias[word] + the `Placement` of that affiliation

    A subclass supplies `encode`. `fit` trains the score to be a log-probability, and tuning then
    sets only its weight. A subclass' constructor takes `Sizes`, and options that JSON can hold.
    """

    refitted_per_fold = True
    history = hidden = 0  # as members of the class, so that no submodule can take their names

    def __init__(
        self,
        sizes: Sizes,
        history: int = 3,
        hidden: int = 256,
        dimension: int = 128,
        dropout: float = 0.1,
        target_vocabulary: int = 16_000,
        alpha: float = 0.1,
        placement: bool = True,
        training: Mapping[str, Any] | None = None,
    ) -> None:
        """`history` words, each a vector of `dimension`, feed a layer of `hidden` units.

        The vocabulary is capped at so many ids. `alpha` weights the penalty on the normaliser.
        Without `placement` the affiliation is taken as given. `training` sets the `Schedule`.
        """
        super().__init__()
        require("history", history, Annotated[int, Meta(ge=1, le=MAX_HISTORY)])
        require("hidden", hidden, Size)
        require("dimension", dimension, Size)
        require("target_vocabulary", target_vocabulary, VocabularySize)
        require("dropout", dropout, Share)
        require("alpha", alpha, Amount)
        self.history, self.hidden, self.alpha = history, hidden, alpha
        self.target_words = min(sizes.target_words, target_vocabulary)
        self.schedule = Schedule.of(training, epochs=None)
        # One table of vectors serves the history and the output.
        self.target_vectors = nn.Parameter(0.1 * torch.randn(self.target_words, dimension))
        self.target_biases = nn.Parameter(torch.zeros(self.target_words))
        self.from_history = nn.Linear(history * dimension, hidden, bias=False)
        self.to_output = nn.Linear(hidden, dimension, bias=False)
        self.target_dropout = ByteDropout(dropout)
        self.rare_words = RareWords(self.target_words)
        self.placement = Placement(hidden) if placement else None

    def encode(self, sentences: Tensor) -> Tensor:
        """[m, longest, hidden], from source ids of [m, longest] that are padded with 0."""
        raise NotImplementedError

    def names(self, source: Vocabulary, target: Vocabulary) -> list[str]:
        """What the value is called in listings."""
        return ["words"]

    def check(self, device: torch.device) -> None:
        if not self.history:
            raise InputError(f"{type(self).__name__} must call super().__init__(sizes).")
        if type(self).encode is WordFeature.encode:
            raise InputError(f"{type(self).__name__} has no encode(sentences); give it one.")
        if self.width != 1:
            raise InputError(f"{type(self).__name__} gives a word one score; leave its width at 1.")

    def encoded(self, sentences: Tensor) -> Tensor:
        """`encode`, with its result's shape verified."""
        states, shape = self.encode(sentences), (*sentences.shape, self.hidden)
        if not isinstance(states, Tensor) or states.shape != shape:
            found = tuple(states.shape) if isinstance(states, Tensor) else type(states).__name__
            raise InputError(
                f"{type(self).__name__}.encode returned {found} for sentences of "
                f"{tuple(sentences.shape)}; return a tensor of {shape}, or change `hidden`."
            )
        return states

    def forward(self, hypotheses: HypothesisBatch) -> Tensor:
        """[n]: the sum over each translation's words and its </s>, as C++ computes it."""
        rows = self.encoded(hypotheses.sentences)
        events = Events.of(hypotheses, hypotheses.words, self.history)
        sources = events.pick(rows, events.positions)
        scores = self.word_scores(sources, events.histories, events.words)
        if self.placement:
            jumps = self.placement.jumps(rows)
            scores = scores + jumps[events.sentences, events.origins, events.positions]
        return scores.new_zeros(len(hypotheses)).index_add(0, events.translations, scores)

    def word_scores(self, sources: Tensor, histories: Tensor, words: Tensor) -> Tensor:
        """[...], all but the jumps, from [..., hidden], [..., history] and [...], broadcast."""
        hidden = (sources + self.contexts(histories)).relu()
        return (hidden * self.outputs(words)).sum(-1) + self.biases(words)

    def contexts(self, histories: Tensor) -> Tensor:
        """[..., hidden]: what histories of [..., history] add to the hidden layer."""
        vectors = functional.embedding(capped(histories, self.target_words), self.target_vectors)
        return self.from_history(self.target_dropout(vectors.flatten(-2)))

    def outputs(self, words: Tensor) -> Tensor:
        """[..., hidden]: what the hidden layer is multiplied by, for words of [...]."""
        vectors = functional.embedding(capped(words, self.target_words), self.target_vectors)
        return vectors @ self.to_output.weight + (self.placement.fitness if self.placement else 0)

    def biases(self, words: Tensor) -> Tensor:
        """Each word's bias, plus a rare word's share of its class. `words` are not capped."""
        return self.target_biases[capped(words, self.target_words)] + self.rare_words(words)

    def hidden_matrices(self) -> list[Tensor]:
        return [self.from_history.weight, self.to_output.weight]

    def fit(self, data: TrainingData) -> None:
        source, target = data.bitext.source, data.bitext.target
        counts = target.counts[: self.target_words] + 0.5
        counts[NULL] = len(data.bitext)
        self.target_biases.data.copy_(torch.as_tensor(np.log(counts / counts.sum())))  # Z is 1

        def loss(epoch: TrainingData, rows: np.ndarray) -> Tensor:
            pairs = epoch.hypotheses(rows)
            sentences = with_unknowns(pairs.sentences, source.counts)
            events = Events.of(pairs, with_unknowns(pairs.words, target.counts), self.history)
            examples = events.rounded_up(_EVENTS_STEP).with_gaps(_SHORT_HISTORIES)
            with mixed_precision(data.device):
                return self._losses(sentences, examples)[: len(events.words)].sum() / len(rows)

        with self.learning():
            self.schedule.train(self, loss, data)
        self.rare_words.count(target.counts)

    def _losses(self, sentences: Tensor, events: Events) -> Tensor:
        """[w]: the loss of each word given its affiliation, plus that of the affiliation."""
        rows, contexts = self.encoded(sentences), self.contexts(events.histories)
        affiliated = torch.rand(len(contexts), device=contexts.device) >= _UNAFFILIATED
        hidden = (events.pick(rows, events.positions) * affiliated[:, None] + contexts).relu()
        queries = self.target_dropout(self.to_output(hidden))  # [w, dimension]
        output = self.target_vectors, self.target_biases
        words = capped(events.words, self.target_words)
        losses = self_normalised_loss(queries, *output, words, self.alpha)
        if not self.placement:
            return losses

        jumps = events.pick(self.placement.jumps(rows), events.origins).float()  # [w, longest]
        jumps = jumps * (events.histories[:, :1] != GAP)  # the origin is not always known
        jumps = jumps.masked_fill(sentences[events.sentences] == NULL, -torch.inf)
        places, log_chances = sampled_choices(jumps.detach(), events.positions, _RIVALS)
        cells = events.sentences[:, None] * rows.shape[1] + places  # [w, rivals]
        rivals = functional.embedding(cells, rows.flatten(0, 1)).add_(contexts[:, None]).relu_()
        fitness = (rivals * self.placement.fitness.to(rivals)).sum(2).float()
        log_z = (fitness + jumps.gather(1, places) - log_chances).logsumexp(1)
        own = fitness[:, 0] + jumps.gather(1, places[:, :1])[:, 0]
        # A word whose affiliation is not yet known should pay nothing for its place.
        of_no_place = ~affiliated * (hidden @ self.placement.fitness).square()
        return losses + log_z - own + self.alpha * (log_z.square() + of_no_place)


class Placement(nn.Module):
    """A small model of word order: which source word the next target word belongs to.

    A source word's score is `fitness` of its hidden layer, plus the score of the jump to it.
    """

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.fitness = nn.Parameter(torch.zeros(hidden))
        self.start = nn.Parameter(torch.zeros(_JUMP_RANK))
        self.leaving = nn.Linear(hidden, _JUMP_RANK)
        self.arriving = nn.Linear(hidden, _JUMP_RANK)
        self.distances = nn.Linear(hidden, 2 * _FARTHEST + 1)

    def jumps(self, rows: Tensor) -> Tensor:
        """[m, 1 + length, length]: from the start or a word, to a word.

        `rows` is [m, length, hidden]. The word that is left has a preference for each distance, and
        the two words are matched as in attention.
        """
        sentences, length, _ = rows.shape
        start = self.start.expand(sentences, 1, -1)
        leaving = torch.cat([start, self.leaving(rows)], 1)  # [m, 1 + length, rank]
        matches = leaving @ self.arriving(rows).mT / _JUMP_RANK**0.5
        places = torch.arange(length, device=rows.device)
        distances = (places - places[:, None]).clamp(-_FARTHEST, _FARTHEST) + _FARTHEST
        by_distance = self.distances(rows).gather(2, distances.expand(sentences, -1, -1))
        return matches + functional.pad(by_distance, (0, 0, 1, 0))
