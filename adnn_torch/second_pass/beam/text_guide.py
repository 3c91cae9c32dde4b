"""A scorer that cuts whole texts, such as a pretrained model, as a guide of the beam.

Each prefix is cut anew when it grows, and the scorer goes back to the first token that changed.
So a finished translation has exactly ln p of the scorer's own tokens.

A prefix may stop inside a token, and "Ha" is an unlikely token where "Haus" is a likely one. So
until it ends, a prefix with the tokens t_1 ... t_n has the probability of all texts that begin so:

    p(t_1 ... t_n) + sum over j of p(t_1 ... t_j-1) p(a token but t_n that covers t_j ... t_n)

That sum is called the overhang here.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged, offsets_of
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.steps import LEAST_LOG_P, StepScorer, TextScorer, shared_length
from adnn_torch.second_pass.beam.cursors import Prediction
from adnn_torch.second_pass.beam.scorer_guide import ScorerGuide
from adnn_torch.second_pass.beam.search import END, Candidates
from adnn_torch.second_pass.beam.spellings import Spellings

_MOST_COVERED = 6  # tokens at the end of a prefix that one longer token may replace


@dataclass
class _Prefix:
    words: list[str]
    tokens: list[int]
    log_ps: list[float]  # of the tokens that have been scored
    covers: dict[int, np.ndarray]  # for each j, the tokens of the overhang
    overhang: float = -np.inf  # its logarithm

    @property
    def value(self) -> float:
        return float(np.logaddexp(sum(self.log_ps), self.overhang))


class _Context(NamedTuple):
    """As much of a prefix as decides, in most cases, how the next word begins."""

    opening: tuple[str, ...] | None  # its words, while the first letter is still to come
    is_joined: bool  # whether no space follows it


class TextGuide(ScorerGuide):
    """Its one value is the change that a word makes to ln p of the prefix."""

    scorer: TextScorer

    def __init__(
        self,
        scorer: StepScorer,
        spellings: Spellings,
        batch: HypothesisBatch,
        known: int,
        weight: float,
    ) -> None:
        super().__init__(scorer, spellings, batch, known, weight)
        assert batch.spelling
        self._vocabulary = batch.spelling.target.vocabulary
        self._tokenizer = batch.tokenizers.target
        self._prefixes = [_Prefix([], [], [], {})] * len(batch)
        self._contexts: dict[_Context, int] = {}
        self._beginnings: dict[tuple[int, int], tuple[np.ndarray, bool]] = {}

    def bound(self, candidates: Candidates) -> np.ndarray:
        """From the tokens with which a word may begin, and the overhang if no space precedes it."""
        rows, prefixes = candidates.rows, self._prefixes
        contexts = np.array([self._context_id(prefix.words) for prefix in prefixes])
        each = np.c_[contexts[rows], candidates.words]
        pairs, which = np.unique(each, axis=0, return_inverse=True)
        tokens, is_joined = zip(*(self._beginning(*pair) for pair in pairs.tolist()), strict=True)
        log_p = _log_p_of_any(self._next, rows, _ragged(tokens).take(which.ravel()))
        totals = np.array([(sum(p.log_ps), p.overhang, p.value) for p in prefixes])
        exact, overhang, value = totals[rows].T
        overhang[~np.array(is_joined)[which.ravel()]] = -np.inf
        return self.weights * (np.logaddexp(exact + log_p, overhang) - value)

    def extend(self, candidates: Candidates) -> np.ndarray:
        old = [self._prefixes[row] for row in candidates.rows]
        new = self._extended(old, candidates.words)
        steps = np.array([len(prefix.log_ps) for prefix in new], int)
        unread = np.array([[self.scorer.start_token, *p.tokens][len(p.log_ps)] for p in new], int)
        cursors = self._next.cursors.take(candidates.rows).rewound(self.scorer, steps, unread)
        lengths = np.array([len(prefix.tokens) for prefix in new], int)
        # Where nothing is scored again, the first new token has been predicted already.
        only_grew = steps == [len(prefix.tokens) for prefix in old]
        which = np.flatnonzero(only_grew & (steps < lengths))
        prediction, rows = self._next, candidates.rows[which]
        while True:
            tokens = _score_next([new[n] for n in which], prediction, rows)
            cursors = cursors.replaced(which, prediction.followed_by(rows, tokens))
            steps[which] += 1
            if not len(which := np.flatnonzero(steps < lengths)):
                break
            prediction = cursors.take(which).read(self.scorer, self._device)
            rows = np.arange(len(which))
        self._cursors, self._prefixes = cursors, new
        return np.array([a.value - b.value for a, b in zip(new, old, strict=True)])[:, None]

    def keep(self, rows: np.ndarray) -> None:
        super().keep(rows)
        self._prefixes = [self._prefixes[row] for row in rows]

    def _extended(self, prefixes: list[_Prefix], words: np.ndarray) -> list[_Prefix]:
        """Each prefix with its word, scored as far as its tokens stay as they were."""
        pairs = list(zip(prefixes, words.tolist(), strict=True))
        rows = [p.words + [self._vocabulary.word(w)] * (w != END) for p, w in pairs]
        cut = self.scorer.tokenize(list(map(self._tokenizer.detokenize, rows))) if rows else []
        extended = []
        for (old, word), row, tokens in zip(pairs, rows, cut, strict=True):
            covers = {}
            if word == END:
                tokens = [*tokens, self.scorer.end_token]
            else:
                for j in range(max(len(tokens) - _MOST_COVERED, 0), len(tokens)):
                    longer = self.scorer.covering(tokens[j:])
                    if len(longer := longer[longer != tokens[j]]):
                        covers[j] = longer
            kept = min([shared_length(old.tokens, tokens), *covers])
            extended.append(_Prefix(row, tokens, old.log_ps[:kept], covers))
        return extended

    def _context_id(self, words: list[str]) -> int:
        if any(map(str.isalpha, "".join(words))):
            # Spacing depends on the script, and the next word is likely in that of the last.
            following = self._tokenizer.join(words[-1:])[-1:] or "a"
            context = _Context(None, self._tokenizer.join([*words[-2:], following])[-2:-1] != " ")
        else:
            context = _Context(tuple(words), False)
        return self._contexts.setdefault(context, len(self._contexts))

    def _beginning(self, context_id: int, word_id: int) -> tuple[np.ndarray, bool]:
        """The tokens that may come first in a word, and whether no space precedes it."""
        if (key := (context_id, word_id)) not in self._beginnings:
            self._beginnings[key] = self._find_beginning(list(self._contexts)[context_id], word_id)
        return self._beginnings[key]

    def _find_beginning(self, context: _Context, word_id: int) -> tuple[np.ndarray, bool]:
        if word_id == END:
            return np.array([self.scorer.end_token]), False
        word, tokenizer = self._vocabulary.word(word_id), self._tokenizer
        if context.opening is not None:
            texts = [tokenizer.detokenize([*context.opening, *more]) for more in ((), (word,))]
            before, after = self.scorer.tokenize(texts)
            tokens, text = after[shared_length(before, after) :], texts[1][len(texts[0]) :]
        elif context.is_joined:
            (tokens,) = self.scorer.spell([word], [text := tokenizer.join([word])])
        else:
            tokens, text = self.spellings.tokens[word_id].tolist(), tokenizer.join(["a", word])[1:]
        if not tokens:  # a mark of spacing, which costs nothing until a word follows
            return np.empty(0, int), True
        return np.union1d(self.scorer.covering(tokens), tokens[:1]), not text.startswith(" ")


def _score_next(prefixes: list[_Prefix], prediction: Prediction, rows: np.ndarray) -> np.ndarray:
    """Score each prefix's next token by its one of the prediction's `rows`. Returns the tokens."""
    tokens = np.array([prefix.tokens[len(prefix.log_ps)] for prefix in prefixes], int)
    covers = _ragged([prefix.covers.get(len(prefix.log_ps), tokens[:0]) for prefix in prefixes])
    found = prediction.of(rows, tokens).tolist(), _log_p_of_any(prediction, rows, covers)
    for prefix, log_p, covered in zip(prefixes, *found, strict=True):
        if len(prefix.log_ps) in prefix.covers:
            prefix.overhang = np.logaddexp(prefix.overhang, sum(prefix.log_ps) + covered)
        prefix.log_ps.append(log_p)
    return tokens


def _log_p_of_any(prediction: Prediction, rows: np.ndarray, tokens: Ragged) -> np.ndarray:
    """[rows]: ln p that the next token is among the row's `tokens`, or 0 if it has none."""
    p = np.exp(prediction.of(rows[tokens.rows], tokens.values).astype(float))
    with np.errstate(divide="ignore"):
        log_p = np.log(np.bincount(tokens.rows, p, len(rows))).clip(min=LEAST_LOG_P)
    return np.where(tokens.lengths > 0, log_p, 0)


def _ragged(rows: Sequence[np.ndarray]) -> Ragged:
    return Ragged(np.concatenate([np.empty(0, int), *rows]), offsets_of(list(map(len, rows))))
