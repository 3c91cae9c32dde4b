"""The beam's guide for scorers that cut whole texts, against sums over all their tokens."""

import numpy as np
import pytest
import torch

from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Text
from adnn_torch.features.hypotheses import HypothesisBatch, Spelling
from adnn_torch.features.steps import TextScorer
from adnn_torch.second_pass.beam.search import END, Candidates, Prefixes
from adnn_torch.second_pass.beam.spellings import Spellings
from adnn_torch.second_pass.beam.text_guide import TextGuide
from adnn_torch.text.tokenizer import Tokenizer, Tokenizers

TOKENS = ["", "?", *" Hhaustdr.", " H", "Ha", " Ha", "Haus", " Haus", " Hut", "Das", "us", "s."]
TABLE = torch.randn(len(TOKENS), len(TOKENS), generator=torch.Generator().manual_seed(0))


def log_p_after(history):
    return sum(TABLE[token] * 0.7**age for age, token in enumerate(history[::-1])).log_softmax(0)


class Greedy(TextScorer):
    """It takes the longest token at each place. Its state is all that it has read."""

    unknown_token = 1

    def tokenize(self, texts):
        def cut(text):
            fitting = [token for token in TOKENS[2:] if text.startswith(token)]
            token = max(fitting, key=len, default="?")
            return [TOKENS.index(token), *cut(text[len(token) :])] if text else []

        return list(map(cut, texts))

    def covering(self, tokens):
        text = "".join(TOKENS[token] for token in tokens)
        return np.flatnonzero([token.startswith(text) for token in TOKENS])

    def start(self, batch):
        return batch.sentences[:, :1]

    def step(self, state, previous):
        state = torch.cat([state, previous[:, None]], 1)
        return torch.stack([log_p_after(row) for row in state.tolist()]), state

    def rewind(self, state, steps):
        return state[:, : steps + 1]


def by_hand(source, text, ends):
    (tokens,) = Greedy().tokenize([text])
    p, longer = 1.0, 0.0
    for j, token in enumerate(tokens + [0] * ends):
        rest = "".join(TOKENS[t] for t in tokens[j:])
        following = log_p_after([source, 0, *tokens[:j]]).exp().tolist()
        covers = (t for t, s in enumerate(TOKENS) if s.startswith(rest) and t != token)
        longer += p * sum(following[t] for t in covers)
        p *= following[token]
    return np.log(p if ends else p + longer)


def test_a_prefix_has_the_probability_of_the_texts_that_begin_with_it():
    rows = [["das", "Ha", "￭u", "￭s", "￭."], ["H", "￭a", "￭us", "da￭", "s"]]
    tokenizer, scorer = Tokenizer("de", raw=True, case="truecase"), Greedy()
    source, target = Text.of([["one"], ["two"]]), Text.of(rows)
    spelling = Spelling(source, target, Tokenizers(tokenizer, tokenizer), Ragged)
    batch = HypothesisBatch.of(spelling, np.arange(2), torch.device("cpu"))
    spellings = Spellings.of(scorer, list(target.vocabulary.own_words), tokenizer)
    guide = TextGuide(scorer, spellings, batch, len(target.vocabulary), 1.0)
    words, totals = target.sentences.padded(6, END), np.zeros(2)
    for length in range(1, 7):
        guide.propose(Prefixes(np.arange(2), words[:, : length - 1], totals[:, None], totals), 2)
        candidates = Candidates(np.arange(2), words[:, length - 1])
        bounds, values = guide.bound(candidates), guide.extend(candidates)[:, 0]
        assert (values <= bounds + 1e-5).all()
        totals = totals + values
        for row, first, total in zip(rows, source.sentences.values, totals, strict=True):
            text = tokenizer.detokenize(row[:length])
            assert total == pytest.approx(by_hand(first, text, length == 6), abs=1e-4)
    assert scorer(batch).tolist() == pytest.approx(totals.tolist(), abs=1e-4)
