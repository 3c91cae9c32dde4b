"""Deferred rule features against the same features inside an exhaustive search."""

import numpy as np
import pytest
import torch

from adnn_torch import InputError, RuleFeature, train
from adnn_torch.features.value_cache import keeping
from adnn_torch.search import rescoring as deferred
from adnn_torch.search.first_pass import Request
from adnn_torch.store.folder import load_model
from tests.helpers import KINDS
from tests.search.test_search import first_pass_for

SENTENCES = [list("abab"), [], list("bba")]


class Wavy(RuleFeature):
    """An arbitrary value for each rule or candidate. It counts the rows that it is given."""

    initial_weight = 0.3

    def __init__(self, sees_sentence):
        super().__init__()
        self.sees_sentence, self.rows = sees_sentence, 0

    def forward(self, rules):
        self.rows += len(rules)
        numbers = rules.candidate_ids if self.sees_sentence else rules.ids
        return torch.tensor(numbers).float().sin()


def system_with(seed, folder, sees_sentence=False):
    first_pass, _ = first_pass_for(seed, folder)
    first_pass.model.add("wavy", feature := Wavy(sees_sentence), {})
    return first_pass, first_pass.extract(SENTENCES), feature


@pytest.mark.parametrize("sees_sentence", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_best_derivations_and_their_scores_are_the_same(seed, sees_sentence, tmp_path):
    first_pass, table, feature = system_with(seed, tmp_path, sees_sentence)
    expected = first_pass.search(table, k=300)
    feature.deferred = True
    found = first_pass.search(table, k=300)
    assert found.best() == expected.best()
    assert found.scores == pytest.approx(expected.scores, abs=1e-4)
    assert first_pass.search(table).best() == expected.best()
    assert first_pass.run(table, Request(confidence=True)).kbest.best() == expected.best()


def test_only_the_rules_of_the_better_derivations_are_scored(tmp_path, monkeypatch):
    first_pass, table, feature = system_with(0, tmp_path)
    first_pass.model.weights["wavy"].data.zero_()
    unaided = first_pass.search(table)

    monkeypatch.setattr(deferred, "_BEAM_NATS", 1e-4)
    feature.deferred, feature.rows = True, 0
    first_pass.model.weights["wavy"].data.fill_(5)
    found = first_pass.search(table)
    assert found.best() == unaided.best()
    assert feature.rows == len(np.unique(unaided.uses.values)) < len(table.rules)


def test_a_feature_without_weight_is_not_computed(tmp_path):
    first_pass, table, feature = system_with(0, tmp_path)
    first_pass.model.weights["wavy"].data.zero_()
    expected = first_pass.search(table, k=50)
    assert feature.rows == 0

    feature.deferred, feature.rows = True, 0
    found = first_pass.search(first_pass.extract(SENTENCES), k=50)
    assert found.scores == pytest.approx(expected.scores)
    assert feature.rows == 0


def test_a_deferred_feature_that_gives_nan_is_named(tmp_path):
    first_pass, table, feature = system_with(0, tmp_path)
    feature.deferred = True
    feature.forward = lambda rules: torch.full((len(rules),), torch.nan)
    with pytest.raises(InputError, match="wavy gives scores that are NaN"):
        first_pass.search(table)


def test_nan_is_named_in_tuning_while_a_deferred_feature_has_no_weight(tmp_path):
    first_pass, table, feature = system_with(0, tmp_path)
    feature.deferred = True
    first_pass.model.weights["wavy"].data.zero_()
    values = {feature: torch.full((len(table.rules), 1), torch.nan)}
    with keeping(table, values), pytest.raises(InputError, match="wavy gives scores that are NaN"):
        first_pass.search(table)


def test_codes_that_are_no_longer_deferred_keep_their_autoencoder(tiny, tmp_path):
    settings = tiny | KINDS["sparse_ae"] | {"cache_dir": tmp_path / "cache"}
    first = train(settings, run_dir=tmp_path / "first")
    second = train(settings | {"features.codes.deferred": False}, run_dir=tmp_path / "second")
    assert second.results["stages"]["feature codes"]["cached"]
    assert not second.results["stages"]["step sparse_ae"]["cached"]
    models = (load_model(run.folder / "model").first_pass.model for run in (first, second))
    assert [model.features["codes"].deferred for model in models] == [True, False]
