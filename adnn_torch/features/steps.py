"""Left-to-right models, which score a translation one token at a time."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor
from torch.nn import functional

from adnn_torch._core import LEAST_LOG_P
from adnn_torch.base.errors import InputError
from adnn_torch.base.ragged import Ragged
from adnn_torch.features.base import Rescorer, TrainingData
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.likelihood import Schedule
from adnn_torch.features.states import State, mapped, require_rows
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.vocabulary import NULL, UNKNOWN

_ANCHOR = "☃"  # stands before a word so that it does not start a text, and merges with none


class StepScorer(Rescorer):
    """Write `start` and `step`, and the model can guide the beam search or rescore k-best lists.

    Its tokens are the ids of target words, unless it overrides `spell`. The constructor takes
    `Sizes`, and then options that JSON can hold.
    """

    start_token = NULL  # what `step` reads first
    end_token = NULL  # the column of `step` that ends a translation
    unknown_token: int | None = UNKNOWN  # stands for any token beyond the columns of `step`
    joins_any_lengths = False  # whether `join` takes states that have read unequally many tokens

    def start(self, batch: HypothesisBatch) -> State:
        """The state of an empty prefix for each of `batch.sentences`, or of its `source_text`."""
        raise NotImplementedError

    def step(self, state: State, previous: Tensor) -> tuple[Tensor, State]:
        """Read a token for each prefix, [n]. Returns ln p of the next, [n, tokens], and a state.

        The old state may be used again, so it must not be changed.
        """
        raise NotImplementedError

    def reorder(self, state: State, rows: Tensor) -> State:
        """The state of the prefixes in `rows`, which may repeat."""
        return mapped(lambda tensor: tensor.index_select(0, rows), state)

    def join(self, states: Sequence[State]) -> State:
        """One state with the prefixes of all these. Only a scorer that can `spell` is asked."""
        return mapped(lambda *tensors: torch.cat(tensors), *states)

    def spell(self, words: list[str], texts: list[str]) -> list[list[int]]:
        """For a scorer with its own subwords: one or more tokens for each of the model's `words`.

        `texts` are the same words as they stand within a sentence, with any space before them.
        """
        raise NotImplementedError

    def shares(self, words: Tensor) -> Tensor:
        """ln p(word | its tokens), for ids in any shape, if words share tokens. Optional."""
        return torch.zeros(words.shape, device=words.device)

    def judge(self, hypotheses: HypothesisBatch) -> Tensor:
        """[n, width - 1]: further values, which only a finished translation has. Optional.

        A scorer that has some gives them in `forward` too, after ln p.
        """
        raise NotImplementedError

    def fit(self, data: TrainingData) -> None:
        """Train the parameters that require gradients, if there are any, on the bitext."""
        if not self.is_frozen:
            Schedule().train(self, lambda data, rows: -self(data.hypotheses(rows)).mean(), data)

    def forward(self, hypotheses: HypothesisBatch) -> Tensor:
        """[n]: ln p of each translation and its end. Override it if there is a faster way."""
        tokens, real = self.tokens_of(hypotheses)
        state = self.reorder(self.checked_start(hypotheses), hypotheses.sentence_ids)
        previous = torch.full_like(hypotheses.sentence_ids, self.start_token)
        total = self.shares_of(hypotheses.words).sum(1)
        for following, counts in zip(tokens.T, real.T, strict=True):
            log_p, state = self.checked_step(state, previous)
            previous = self.within(following, log_p)
            found = log_p.gather(1, previous[:, None])[:, 0].clamp(min=LEAST_LOG_P)
            total = total + found.masked_fill(~counts, 0)
        return total

    @property
    def has_subwords(self) -> bool:
        """Whether it overrides `spell`."""
        return type(self).spell is not StepScorer.spell

    def spelled(self, words: list[str], tokenizer: Tokenizer) -> list[list[int]]:
        """`spell`, with its result verified."""
        texts = [tokenizer.join(["a", word])[1:] for word in words]
        tokens = self.spell(words, texts) if words else []
        if len(tokens) != len(words) or not all(tokens):
            raise InputError(f"{type(self).__name__}.spell must give each word a list of tokens.")
        return tokens

    def tokens_of(self, hypotheses: HypothesisBatch) -> tuple[Tensor, Tensor]:
        """[n, longest]: the tokens of each translation and then its end, and which are real."""
        tokens = hypotheses.words.masked_fill(hypotheses.words == NULL, -1)
        if self.has_subwords:
            tokens = tokens.new_tensor(Ragged.from_rows(self._subwords(hypotheses)).padded(fill=-1))
        real = functional.pad(tokens >= 0, (1, 0), value=True)
        tokens = functional.pad(tokens, (0, 1), value=-1)
        return tokens.masked_fill(tokens < 0, self.end_token), real

    def shares_of(self, words: Tensor) -> Tensor:
        """`shares`, with none for padding or the end."""
        return self.shares(words).to(words.device).masked_fill(words == NULL, 0)

    def checked_start(self, batch: HypothesisBatch) -> State:
        """`start`, with the form of its result verified."""
        return self._checked(self.start(batch), len(batch.sentences), "start")

    def checked_step(self, state: State, previous: Tensor) -> tuple[Tensor, State]:
        """`step`, with the form of its result verified."""
        result = self.step(state, previous)
        log_p = result[0] if isinstance(result, tuple) and len(result) == 2 else None
        if not (isinstance(log_p, Tensor) and log_p.ndim == 2 and len(log_p) == len(previous)):
            raise InputError(
                f"{type(self).__name__}.step must return [prefixes, tokens] of ln p, and a state."
            )
        state = self._checked(result[1], len(previous), "step")
        return log_p.to(previous.device, torch.float32), state

    def within(self, tokens: Tensor, log_p: Tensor) -> Tensor:
        """`tokens`, with the unknown one for those that have no column in `log_p`."""
        return tokens.masked_fill(tokens >= log_p.shape[1], self.unknown_token or 0)

    def _subwords(self, hypotheses: HypothesisBatch) -> list[list[int]]:
        words = list(dict.fromkeys(chain.from_iterable(hypotheses.spellings)))
        known = dict(zip(words, self.spelled(words, hypotheses.tokenizers.target), strict=True))
        return [[token for word in row for token in known[word]] for row in hypotheses.spellings]

    def _checked(self, state: State, rows: int, method: str) -> State:
        if type(self).reorder is StepScorer.reorder:
            require_rows(state, rows, f"{type(self).__name__}.{method}")
        return state


class TextScorer(StepScorer):
    """A step scorer that cuts the finished text, so that a word's tokens depend on its neighbours.

    It scores the tokens of `tokenize`, and must be able to `join`. The beam keeps all its states.
    """

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        """The tokens of each translation, or of its beginning, without the end."""
        raise NotImplementedError

    @property
    def translates(self) -> bool:
        """Whether it is a translation model that was trained on other text, and has `drafts`."""
        return False

    def drafts(self, start: State, longest: Sequence[int]) -> list[str]:
        """Its own quick translation of each sentence, which competes in the beam.

        Its tokens do not lead to the subwords in which the system would spell a rare word.
        """
        raise NotImplementedError

    def token_texts(self) -> list[str]:
        """Each token as its vocabulary writes it, or "" for a special one."""
        raise NotImplementedError

    def continuing(self, texts: list[str]) -> list[list[int]]:
        """The tokens of each text where it follows another."""
        anchor, *rows = self.tokenize([_ANCHOR + text for text in ("", *texts)])
        return [row[shared_length(anchor, row) :] for row in rows]

    @property
    def has_subwords(self) -> bool:
        return True

    def _subwords(self, hypotheses: HypothesisBatch) -> list[list[int]]:
        return self.tokenize(hypotheses.text)


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens two sequences have in common at their beginning."""
    differing = (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))
