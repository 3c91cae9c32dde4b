"""Words beyond a network's vocabulary share their class's probability."""

import numpy as np
import pytest
import torch

from adnn_torch import HypothesisBatch, RuleBatch, System
from tests.helpers import lines_of

CAP = 20
SMALL = {"dimension": 4, "target_vocabulary": CAP, "training": {"epochs": 1}}


@pytest.fixture
def system(adnn_run):
    return System.load(adnn_run.folder / "model", threads=1)


def shares(system, corpus):
    """ln of each id's share of the unknown class, counted from the text."""
    tokens = (corpus / "train.en").read_text().split()
    counts = np.array([tokens.count(word) for word in system.vocabularies[1]], float)
    counts[:CAP], counts[3] = 0, 0.5
    return np.log(np.where(counts > 0, counts / counts.sum(), 1))


def test_rare_words_together_get_what_one_of_them_got(system, corpus):
    system.add("attention", "attention", rerank=True, **SMALL)
    rescorer, words = (
        system._translator.second_pass.scorers["attention"],
        len(system.vocabularies[1]),
    )
    rare = torch.tensor([3, *range(CAP, words)])[:, None]
    batch = HypothesisBatch(torch.tensor([[5, 6]]), torch.zeros(len(rare), dtype=int), rare)
    scores = rescorer(batch)
    rescorer.rare_words.log_shares = torch.empty(0)
    assert float(scores.logsumexp(0)) == pytest.approx(float(rescorer(batch)[0]), abs=1e-4)
    assert scores[1] > scores[-1] > scores[0]


@pytest.mark.parametrize(
    ("name", "part"), [("lexicon", "rare_words"), ("selection", "rare_translations")]
)
def test_a_rule_pays_for_each_of_its_rare_words(name, part, system, corpus):
    system.add(name, name, **SMALL)
    feature = system.model.features[name]
    table = system._first_pass.extract([[*lines_of(corpus / "test.syn")[0].split(), "unseen"]])
    rules = RuleBatch(table, *table.candidates(0, 1))
    scores = feature.checked(rules)[:, 0]
    getattr(feature, part).log_shares = torch.empty(0)
    counted = rules.alignment.any(1).numpy() | (name == "lexicon")  # selection scores linked words
    expected = (shares(system, corpus)[rules.target] * counted).sum(1)
    assert expected.min() < -3
    assert (scores - feature.checked(rules)[:, 0]).numpy() == pytest.approx(expected, abs=1e-3)
