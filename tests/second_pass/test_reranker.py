"""Rescoring k-best lists, and minimum Bayes risk decoding."""

from collections import Counter

import numpy as np
import pytest
import torch

from adnn_torch import Rescorer, train
from adnn_torch.evaluation.bleu import Bleu
from adnn_torch.second_pass.reranker import expected_gains
from adnn_torch.store.folder import load_model
from tests.helpers import lines_of


class Memory(Rescorer):
    """Minus the number of bigrams that the training corpus lacks."""

    def __init__(self, sizes):
        super().__init__()
        self.register_buffer("bigrams", torch.zeros(sizes.target_words, sizes.target_words))

    def fit(self, data):
        words = torch.tensor(data.bitext.target.sentences.padded()).long()
        self.bigrams[words[:, :-1], words[:, 1:]] = 1
        self.bigrams[0, 0] = 1

    def forward(self, hypotheses):
        return (self.bigrams[hypotheses.words[:, :-1], hypotheses.words[:, 1:]] - 1).sum(1)


def test_a_useful_rescorer_gains_and_leaves_the_first_pass_in_proportion(tiny, tmp_path):
    settings = {
        "system": "hiero",
        "system.dense": ["p_e_given_f", "p_f_given_e", "words", "glue"],  # no fluency, as yet
        "extra": ["rescore"],
        "features.attention._target_": f"{__name__}.Memory",
        "~features.attention.training": None,
        "nbest": 50,
    }
    run = train(tiny | settings, run_dir=tmp_path / "run")
    weight, name = lines_of(run.folder / "weights.txt")[-1].split("\t")
    last = load_model(run.folder / "model", "cpu", [Memory]).second_pass.vector[-1]
    assert (name, float(weight)) == (
        "reranker/attention/0",
        pytest.approx(float(last), rel=1e-3),
    )
    steps = run.results["steps"]
    assert steps["rescored"]["test"]["bleu"] > steps["hiero"]["test"]["bleu"] + 3
    translator = load_model(run.folder / "model", "cpu", [Memory])
    first, second = (
        translator.first_pass.model.weights["dense"].detach().numpy(),
        translator.second_pass.vector,
    )
    assert second[-1] > 0
    scales = (second[:4] / first)[[0, 1, 3]].tolist()  # of all but the word count
    assert scales == pytest.approx(scales[:1] * 3, rel=1e-5)


def ngrams(words, n):
    return Counter(tuple(words[i : i + n]) for i in range(len(words) - n + 1))


def test_consensus_bleu_is_bleu_against_expected_counts(adnn_run, corpus):
    translator = load_model(adnn_run.folder / "model").first_pass
    sentences = [line.split() for line in lines_of(corpus / "test.syn")[:3]]
    kbest = translator.search(translator.extract([*sentences, []]), 8, distinct=True)
    scores = np.random.default_rng(0).normal(size=len(kbest))
    found = expected_gains(Bleu(), kbest, scores, [0.5, 4.0])
    assert not found[:, -1].any()
    for first, stop in zip(kbest.offsets[:3], kbest.offsets[1:], strict=False):
        lists = [kbest.words[i].tolist() for i in range(first, stop)]
        for row, sharpness in zip(found, (0.5, 4.0), strict=True):
            posterior = np.exp(sharpness * scores[first:stop])
            posterior /= posterior.sum()
            for words, gain in zip(lists, row[first:stop], strict=True):
                precision = 1.0
                for n in range(1, 5):
                    matches = sum(
                        min(count, posterior @ [ngrams(other, n)[ngram] for other in lists])
                        for ngram, count in ngrams(words, n).items()
                    )
                    precision *= (matches + (n > 1)) / (ngrams(words, n).total() + (n > 1))
                length = posterior @ list(map(len, lists))
                brevity = min(1, np.exp(1 - (length + 1) / len(words)))
                assert gain == pytest.approx(precision**0.25 * brevity, abs=1e-5)
