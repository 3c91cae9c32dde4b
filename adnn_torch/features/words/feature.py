"""A score for each target word, in the form that C++ can apply (Devlin et al. 2014)."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch._core import MAX_HISTORY
from adnn_torch.data.vocabulary import FIRST_WORD, NULL, X1, Vocabulary
from adnn_torch.errors import InputError, require_count, require_range
from adnn_torch.features.base import FittedModule, Sizes, TrainingData
from adnn_torch.features.batch import capped
from adnn_torch.features.context.corpus_training import with_unknowns
from adnn_torch.features.context.rare_words import RareWords
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.schedule import Schedule
from adnn_torch.features.words.affiliation import affiliations
from adnn_torch.nn.dropout import ByteDropout
from adnn_torch.nn.self_normalised import self_normalised_loss
from adnn_torch.runtime import fast_dtype

# The search estimates a word's score before it knows all of the word's context, so some of the
# training examples lack a part of theirs. In a history, a non-terminal is a word not yet known.
_SHORT_HISTORIES = 0.15
_UNAFFILIATED = 0.05
_EVENTS_STEP = 32


class Events(NamedTuple):
    """The w words of some translations, in order, with id 0 for each </s>."""

    translations: Tensor  # [w]: the one that each is in
    words: Tensor  # [w]
    histories: Tensor  # [w, history]: the nearest word first, and id 0 before the beginning
    sources: Tensor  # [w, hidden]: `encode`'s row for the affiliated word


class WordFeature(FittedModule):
    """Scores each target word by the words before it and the source at its affiliated word:

        output[word] . relu(encode(sentence)[affiliation] + W [vectors of the history]) + bias[word]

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
        training: Mapping[str, Any] | None = None,
    ) -> None:
        """`history` words, each a vector of `dimension`, feed a layer of `hidden` units.

        The vocabulary is capped at so many ids. `alpha` weights the penalty on the normaliser, and
        `training` sets the `Schedule`.
        """
        super().__init__()
        require_count("history", history, 1, MAX_HISTORY)
        require_count("hidden", hidden, 1)
        require_count("dimension", dimension, 1)
        require_count("target_vocabulary", target_vocabulary, FIRST_WORD)
        require_range("dropout", dropout, 0, 1)
        require_range("alpha", alpha, 0)
        self.history, self.hidden, self.alpha = history, hidden, alpha
        self.target_words = min(sizes.target_words, target_vocabulary)
        self.schedule = Schedule(**(training or {}))
        # One table of vectors serves the history and the output.
        self.target_vectors = nn.Parameter(0.1 * torch.randn(self.target_words, dimension))
        self.target_biases = nn.Parameter(torch.zeros(self.target_words))
        self.from_history = nn.Linear(history * dimension, hidden, bias=False)
        self.to_output = nn.Linear(hidden, dimension, bias=False)
        self.target_dropout = ByteDropout(dropout)
        self.rare_words = RareWords(self.target_words)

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
        events = self.events(hypotheses, hypotheses.sentences, hypotheses.words)
        scores = self.word_scores(events.sources, events.histories, events.words)
        return scores.new_zeros(len(hypotheses)).index_add(0, events.translations, scores)

    def events(self, hypotheses: HypothesisBatch, sentences: Tensor, words: Tensor) -> Events:
        """`sentences` and `words` are the batch's own, or those with some words hidden."""
        owners = hypotheses.sentence_ids
        positions = affiliations(hypotheses.alignment, (sentences != NULL).sum(1)[owners])
        padded = functional.pad(words, (self.history, 1))  # [n, history + longest + 1]
        ngrams = padded.unfold(1, self.history + 1, 1).flip(2)  # [n, longest + 1, 1 + history]
        places = torch.arange(ngrams.shape[1], device=words.device)
        real = places <= (words != NULL).sum(1, keepdim=True)  # [n, longest + 1]
        rows = (owners[:, None] * sentences.shape[1] + positions)[real]
        sources = self.encoded(sentences).flatten(0, 1).index_select(0, rows)
        ngrams = ngrams[real]
        return Events(real.nonzero()[:, 0], ngrams[:, 0], ngrams[:, 1:], sources)

    def word_scores(self, sources: Tensor, histories: Tensor, words: Tensor) -> Tensor:
        """[...], from [..., hidden], [..., history] and [...], which are broadcast together."""
        vectors = functional.embedding(capped(words, self.target_words), self.target_vectors)
        return (self.queries(sources, histories) * vectors).sum(-1) + self.biases(words)

    def queries(self, sources: Tensor, histories: Tensor) -> Tensor:
        """[..., dimension]: what a word's vector is multiplied by in these contexts."""
        vectors = functional.embedding(capped(histories, self.target_words), self.target_vectors)
        hidden = (sources + self.from_history(self.target_dropout(vectors.flatten(-2)))).relu()
        return self.target_dropout(self.to_output(hidden))

    def biases(self, words: Tensor) -> Tensor:
        """With a rare word's share of its class. `words` have not been capped."""
        return self.target_biases[capped(words, self.target_words)] + self.rare_words(words)

    def fit(self, data: TrainingData) -> None:
        source, target = data.bitext.source, data.bitext.target
        counts = target.counts[: self.target_words] + 0.5
        counts[NULL] = len(data.bitext)
        self.target_biases.data.copy_(torch.as_tensor(np.log(counts / counts.sum())))  # Z is 1
        halved = data.device.type == "cpu" and fast_dtype(data.device) == torch.bfloat16

        def loss(rows: np.ndarray) -> Tensor:
            pairs = data.hypotheses(rows)
            hidden = with_unknowns(pairs.sentences, source), with_unknowns(pairs.words, target)
            with torch.autocast("cpu", torch.bfloat16, enabled=halved):
                events = self.events(pairs, *hidden)
                count, events = len(events.words), _with_gaps(_rounded_up(events))
                queries = self.queries(events.sources, events.histories)
                words = capped(events.words, self.target_words)
                output = self.target_vectors, self.target_biases
                losses = self_normalised_loss(queries, *output, words, self.alpha)
            return losses[:count].sum() / len(rows)

        self.schedule.run(self, loss, data)
        self.rare_words.count(target.counts)


def _rounded_up(events: Events) -> Events:
    """With some repeated at the end, as torch compiles a kernel for each shape of a product."""
    count = len(events.words)
    rows = torch.arange(count + -count % _EVENTS_STEP, device=events.words.device) % count
    return Events(*(column.index_select(0, rows) for column in events))


def _with_gaps(events: Events) -> Events:
    """Some of the histories cut short, and some of the source rows zero."""
    (count, history), device = events.histories.shape, events.words.device
    for_history, for_source = torch.rand(2, count, 1, device=device)
    known = (for_history * history / _SHORT_HISTORIES).long()  # [w, 1]: mostly beyond `history`
    return events._replace(
        histories=events.histories.where(torch.arange(history, device=device) < known, X1),
        sources=events.sources * (for_source >= _UNAFFILIATED),
    )
