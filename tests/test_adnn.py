"""Eq. 5 and Eq. 6 of Liu et al., against plain NumPy and finite differences."""

import numpy as np
import pytest
import torch
from helpers import lines_of

from adnn_torch import RuleBatch, Sizes, System
from adnn_torch.data.bitext import Text
from adnn_torch.decoding.hypothesis import hypotheses_of
from adnn_torch.features.embedding import RuleEmbedding
from adnn_torch.features.word_vectors import EmbeddingSettings, train_word_vectors
from adnn_torch.progress import Monitor
from adnn_torch.tuning.objectives import MaxMargin


@pytest.fixture
def system(adnn_run):
    system = System.load(adnn_run.folder / "model", threads=1)
    torch.manual_seed(0)
    for parameter in system.model.features["network"].layers.parameters():
        parameter.data.normal_()
    system.model.weights["network"].data.normal_(std=0.3)
    return system


def test_the_papers_rule_embedding_has_510_values():
    assert RuleEmbedding(Sizes(100, 100, 5, 12)).width == 510


def test_the_search_scores_by_equation_5(system, corpus):
    network, (source_words, target_words) = system.model.features["network"], system.vocabularies
    m, b = (p.detach().numpy() for p in (network.layers.first.weight, network.layers.first.bias))
    w, w_prime = system.model.dense_weights, system.model.weights["network"].detach().numpy()

    def side(symbols, words, embedding, length):
        vectors = np.zeros((length, 4))
        for i, symbol in enumerate(symbols):
            known = words.index(symbol) if symbol in words else 3
            vectors[i] = embedding.weight[known].detach() if isinstance(symbol, str) else 0.1
        return vectors.ravel()

    for hypothesis in system.kbest(lines_of(corpus / "test.syn")[0] + " unseen", 20):
        score = sum(w[name] * hypothesis.features[name] for name in w)
        for r in hypothesis.walk():
            h = np.r_[
                side(r.source, source_words, network.inputs.source, 5),
                side(r.target, target_words, network.inputs.target, 12),
            ]
            score += w_prime @ (1 / (1 + np.exp(-(m @ h + b))))
        assert hypothesis.score == pytest.approx(score, abs=1e-3)


def test_the_tabulated_first_layer_equals_the_plain_one(system, corpus):
    table = system._translator.table(
        [line.split() for line in lines_of(corpus / "test.syn")] + [["unseen"]]
    )
    network, weights = system.model.features["network"], system.model.weights["network"]
    with torch.no_grad():
        plain = network(RuleBatch(table, np.arange(len(table.rules)))) @ weights
        assert network.score_table(table, weights) == pytest.approx(plain.numpy(), abs=1e-5)
    kbest = system._translator.search(table, 5)
    assert [h.score for h in hypotheses_of(kbest, system._translator)] == pytest.approx(
        system.model(system.model.derivations(kbest)).tolist(), abs=1e-3
    )


def test_subgradients_agree_with_finite_differences(system, corpus):
    pool = system.pool(lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en"), k=2)

    def loss():
        scores = system.model(pool.derivations).double()
        return MaxMargin().delta(scores[1::2], scores[::2]).mean()

    loss().backward()
    for name, parameter in system.model.named_parameters():
        if parameter.requires_grad:
            step = 3e-3 * parameter.grad / parameter.grad.norm()
            with torch.no_grad():
                parameter += step
                above = loss()
                parameter -= 2 * step
                below = loss()
                parameter += step
            assert float(above - below) / 6e-3 == pytest.approx(
                float(parameter.grad.norm()), rel=0.03
            ), name


def test_words_of_one_kind_get_similar_vectors(tmp_path):
    random = np.random.default_rng(0)
    kinds = [[f"{kind}{n}" for n in range(4)] for kind in "nvap"]
    text = Text.of([[random.choice(kind) for kind in kinds] for _ in range(3000)])
    settings = EmbeddingSettings(dimension=8, epochs=10)
    vectors = train_word_vectors(
        text, text.vocabulary, settings, torch.device("cpu"), tmp_path, Monitor()
    )[4:]
    nearest = (torch.cdist(vectors, vectors) + 1e9 * torch.eye(16)).argmin(1)
    words = text.vocabulary.words
    assert all(word[0] == words[other][0] for word, other in zip(words, nearest, strict=True))
