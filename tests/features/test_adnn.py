"""Eq. 5 and Eq. 6 of Liu et al., against plain NumPy and finite differences."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from adnn_torch import RuleBatch, RuleFeature, Sizes, System, train
from adnn_torch.base.progress import Monitor
from adnn_torch.corpus.bitext import Text
from adnn_torch.display.hypothesis import derived_hypotheses
from adnn_torch.features.adnn.embedding import RuleEmbedding
from adnn_torch.features.adnn.word_vectors import EmbeddingSettings, train_word_vectors
from adnn_torch.tuning.gradient.objectives import MaxMargin
from tests.helpers import lines_of


@pytest.fixture(scope="module")
def paper_run(tiny, tmp_path_factory):
    settings = {key: value for key, value in tiny.items() if not key.startswith("cross_fit")}
    return train(settings, preset="paper", run_dir=tmp_path_factory.mktemp("paper"))


@pytest.fixture(params=["adnn_run", "paper_run"])
def system(request):
    system = System.load(request.getfixturevalue(request.param).folder / "model", threads=1)
    torch.manual_seed(0)
    for parameter in system.model.features["network"].layers.parameters():
        parameter.data.normal_()
    system.model.weights["network"].data.normal_(std=0.3)
    return system


def test_the_papers_rule_embedding_has_510_values():
    assert RuleEmbedding(Sizes(100, 100, 5, 12)).width == 510


def test_the_preset_undoes_the_departures_from_the_paper(paper_run):
    network = paper_run.system.model.features["network"]
    assert network.layers.first.weight.shape == (10, 4 * (5 + 12))
    assert network.inputs.is_frozen
    assert "fold_bleu" not in paper_run.results["steps"]["joint"]
    settings = json.loads((paper_run.folder / "run.json").read_text())
    assert settings["objective.name"] == "MaxMargin"
    assert settings["optimizer._target_"].endswith("ConjugateGradient")


def test_a_step_may_have_its_own_number_of_iterations(adnn_run):
    steps = adnn_run.results["steps"]
    assert [len(steps[name]["iterations"]) for name in ("hiero", "adnn_e")] == [1 + 1, 1 + 2]


def test_the_search_scores_by_equation_5(system, corpus):
    network, (source_words, target_words) = system.model.features["network"], system.vocabularies
    m, b = (p.detach().numpy() for p in (network.layers.first.weight, network.layers.first.bias))
    w, w_prime = system.model.dense_weights, system.model.weights["network"].detach().numpy()

    def side(rule, symbols, words, embedding, length):
        children = [symbol for symbol in rule.source if not isinstance(symbol, str)]
        vectors = np.zeros((length, 4))
        for i, symbol in enumerate(symbols):
            known = words.index(symbol) if symbol in words else 3
            if isinstance(symbol, str):
                vectors[i] = embedding.weight[known].detach()
            else:  # the paper's constant, unless the vectors are trained
                trained = embedding.weight.requires_grad
                vectors[i] = (
                    embedding.weight[1 + children.index(symbol)].detach() if trained else 0.1
                )
        return vectors

    for hypothesis in system.kbest(lines_of(corpus / "test.syn")[0] + " unseen", 20):
        score = sum(w[name] * hypothesis.features[name] for name in w)
        for r in hypothesis.walk():
            source = side(r, r.source, source_words, network.inputs.source, 5)
            target = side(r, r.target, target_words, network.inputs.target, 12)
            pooled = [source.sum(0), target.sum(0)] if network.inputs.pooled else []
            h = np.vstack([source, target, *pooled]).ravel()
            score += w_prime @ (1 / (1 + np.exp(-(m @ h + b))))
        assert hypothesis.score == pytest.approx(score, abs=1e-3)


def test_the_tabulated_first_layer_equals_the_plain_one(system, corpus):
    table = system._first_pass.extract(
        [line.split() for line in lines_of(corpus / "test.syn")] + [["unseen"]]
    )
    network, weights = system.model.features["network"], system.model.weights["network"]
    with torch.no_grad():
        plain = network(RuleBatch(table, np.arange(len(table.rules)))) @ weights
        assert network.score_table(table, weights) == pytest.approx(plain.numpy(), abs=1e-5)
    kbest = system._first_pass.search(table, 5)
    assert [h.score for h in derived_hypotheses(kbest, system._translator)] == pytest.approx(
        system.model(system.model.derivations(kbest)).tolist(), abs=1e-3
    )


def test_subgradients_agree_with_finite_differences(system, corpus, monkeypatch):
    pool = system.pool(lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en"), k=2)
    # In float64, where a difference can be small enough to cross no kink.
    monkeypatch.setattr(RuleFeature, "checked", RuleFeature.__call__)
    derivations = replace(pool.derivations, dense=pool.derivations.dense.double())
    system.model.double()

    def loss():
        scores = system.model(derivations)
        return MaxMargin().delta(scores[1::2], scores[::2]).mean()

    loss().backward()
    random = torch.Generator().manual_seed(0)
    for name, parameter in system.model.named_parameters():
        # Random directions among the values in use, and among all: the gradient says nothing of
        # either, so a component that it wrongly lacks shows too.
        for only_used in [True, False] * 2 if parameter.requires_grad else []:
            direction = torch.randn(parameter.shape, generator=random, dtype=parameter.dtype)
            direction *= (parameter.grad != 0) | (not only_used)
            if "inputs" in name:
                direction[0] = 0  # padding is held at zero
            with torch.no_grad():
                parameter += 1e-7 * direction
                above = loss()
                parameter -= 2e-7 * direction
                below = loss()
                parameter += 1e-7 * direction
            slope = float((parameter.grad * direction).sum())
            assert float(above - below) / 2e-7 == pytest.approx(slope, rel=1e-4, abs=1e-6), name


def test_words_of_one_kind_get_similar_vectors(tmp_path):
    random = np.random.default_rng(0)
    kinds = [[f"{kind}{n}" for n in range(4)] for kind in "nvap"]
    text = Text.of([[random.choice(kind) for kind in kinds] for _ in range(3000)])
    settings = EmbeddingSettings(dimension=8, epochs=10)
    vectors = train_word_vectors(
        text, text.vocabulary, settings, torch.device("cpu"), tmp_path, Monitor()
    )[4:]
    nearest = (torch.cdist(vectors, vectors) + 1e9 * torch.eye(16)).argmin(1)
    words = text.vocabulary.words[4:]
    assert all(word[0] == words[other][0] for word, other in zip(words, nearest, strict=True))
