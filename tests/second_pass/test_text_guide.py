"""The beam's guide for scorers that cut whole texts, against sums over all their tokens."""

import numpy as np
import pytest
import torch

from adnn_torch import _core
from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Text
from adnn_torch.features.hypotheses import HypothesisBatch, Spelling
from adnn_torch.features.steps import TextScorer
from adnn_torch.second_pass.beam.evidence import for_core
from adnn_torch.second_pass.beam.guide import Guide
from adnn_torch.second_pass.beam.search import Pruning, beam_search
from adnn_torch.second_pass.beam.spellings import Speller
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

    def token_texts(self):
        return TOKENS

    def start(self, batch):
        return batch.sentences[:, :1]

    def step(self, state, previous):
        state = torch.cat([state, previous[:, None]], 1)
        return torch.stack([log_p_after(row) for row in state.tolist()]), state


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


WORDS = ["das", "Ha", "H", "￭a", "￭us", "￭s", "￭.", "da￭"]
TOKENIZER = Tokenizer("de", raw=True, case="truecase")


def searched(words, size, longest):
    """For each of two sentences, its source's id, and the values of its translations."""
    source, target = Text.of([["one"], ["two"]]), Text.of([words, words])
    spelling = Spelling(source, target, Tokenizers(TOKENIZER, TOKENIZER), Ragged)
    batch = HypothesisBatch.of(spelling, np.arange(2), torch.device("cpu"))
    guide = Guide(Speller(Greedy(), TOKENIZER), 1.0, batch, target.vocabulary)
    offered = target.sentences[0].tolist()  # as a forest would offer them
    sentences = [_core.BeamSentence(n, longest, offered, [], [], []) for n in range(2)]
    limits = len(target.vocabulary), np.zeros(len(target.vocabulary), bool)
    pruning = Pruning(size, np.inf, np.inf, np.inf)
    found = beam_search(sentences, for_core(None), [0, 0], [guide], *limits, pruning)
    spelled = [*map(tuple, target.vocabulary.spell(found.words))]
    for n, first in enumerate(source.sentences.values):
        rows = np.flatnonzero(found.sentence_ids == n)
        yield first, {spelled[row]: found.values[row, -1] for row in rows}


def test_a_translation_has_the_probability_of_its_texts_own_tokens():
    for first, found in searched(WORDS, size=600, longest=3):
        expected = {row: by_hand(first, TOKENIZER.detokenize(row), ends=True) for row in found}
        assert len(found) > 200
        assert found == pytest.approx(expected, abs=1e-4)


def test_a_prefix_has_the_probability_of_the_texts_that_begin_with_it():
    words = ["H", "￭a", "￭us"]  # so few that the narrowest beam scores them all
    for first, found in searched(words, size=1, longest=4):
        longest = max(found, key=len)
        assert len(longest) == 4
        for length in range(4):
            texts = (TOKENIZER.detokenize([*longest[:length], word]) for word in words)
            values = [by_hand(first, text, ends=False) for text in texts]
            assert values[words.index(longest[length])] == pytest.approx(max(values), abs=1e-4)
