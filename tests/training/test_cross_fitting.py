"""Nothing that scores a fold has seen it, or the user is told."""

import numpy as np
import pytest
import torch
from scipy import sparse

from adnn_torch import RuleBatch, RuleFeature, train
from adnn_torch.text.vocabulary import UNKNOWN
from adnn_torch.training.stages.cross_fitting import _folds
from adnn_torch.tuning.shards import load_shard
from tests.helpers import CROSS_FIT, KINDS, lines_of, write


def test_folds_do_not_see_their_own_sentences(tiny, own_corpus, tmp_path):
    """Each training pair gets a word of its own, which only a leak could translate."""
    for language in "syn", "en":
        path = own_corpus / f"train.{language}"
        write(path, [f"{language}{n} {line}" for n, line in enumerate(lines_of(path))])
    settings = tiny | CROSS_FIT | {"data.dir": own_corpus, "cache_dir": tmp_path / "cache"}
    run = train(settings, system="adnn_e", run_dir=tmp_path / "run")
    grammar = run.system._translator.grammar
    shards = sorted((tmp_path / "cache/fold").glob("*/shard-*"))
    pools = [
        load_shard(s, run.system.model, grammar.source_vocabulary, grammar.target_vocabulary)
        for s in shards
    ]
    assert sum(pool.sentences for pool in pools) == 150
    for pool in pools:
        table = pool.table
        own = [table.source_vocabulary.word(words[0]) for words in table.sentences]
        written = set(table.target_vocabulary.decode(table.rules.targets.values))
        assert not {f"en{word[3:]}" for word in own} & written
        # It is copied, and a network sees it as the unknown word that it would be in new text.
        rules = RuleBatch(table, *table.candidates(0, pool.sentences))
        assert set(own) <= written
        assert (rules.sentences[:, 0] == UNKNOWN).all()
    assert len(run.results["steps"]["joint"]["fold_bleu"]) == 2


def test_context_features_are_fitted_again_for_each_fold(tiny, tmp_path):
    settings = (
        tiny
        | KINDS["best"]
        | CROSS_FIT
        | {"extra": ["cross_fit_sparse"], "objective": "expected_bleu", "system.steps.joint": None}
    )
    settings = {key: value for key, value in settings.items() if "attention" not in key}
    results = train(settings, run_dir=tmp_path / "run").results
    assert "feature selection without fold 2" in results["stages"]
    assert "feature corpus_sparse without fold 2" not in results["stages"]
    steps = results["steps"]
    assert all(
        abs(bleu - steps["best"]["dev"]["bleu"]) < 15 for bleu in steps["cross_fitted"]["fold_bleu"]
    )


class Pairs(RuleFeature):
    """Every value is the number of sentence pairs that `fit` saw, in hundreds."""

    def __init__(self, sizes, width=1, refitted=None, trained=False, csr=False):
        super().__init__()
        self.width, self.refitted_per_fold, self.csr = width, refitted, csr
        self.pairs = torch.nn.Parameter(torch.zeros(()), requires_grad=trained)

    def fit(self, data):
        self.pairs.data.fill_(len(data.bitext) / 100)

    def forward(self, rules):
        values = self.pairs.expand(len(rules), self.width)
        return sparse.csr_array(values.double().numpy()) if self.csr else values


@pytest.mark.parametrize(
    ("options", "pairs", "warned"),
    [
        ({}, 200, False),
        ({"width": 2}, 300, True),
        ({"width": 2, "refitted": True}, 200, False),
        ({"width": 2, "refitted": True, "csr": True}, 200, False),
        ({"width": 2, "refitted": False, "csr": True}, 300, False),
        ({"trained": True}, 300, True),
    ],
    ids=str,
)
def test_a_users_feature_is_fitted_again_where_that_is_safe(
    options, pairs, warned, tiny, tmp_path, caplog
):
    places = {"run_dir": tmp_path / "run", "cache_dir": tmp_path / "cache"}
    system = train(tiny | places, feature=Pairs, feature_options=options).system
    assert ("was fitted on the sentences" in caplog.text) == warned
    grammar, feature = system._translator.grammar, system.model.features["custom"]
    [shard] = (tmp_path / "cache/fold").glob("*/shard-*")
    pool = load_shard(shard, system.model, grammar.source_vocabulary, grammar.target_vocabulary)
    uses = pool.derivations(np.arange(3), "cpu").uses
    with torch.no_grad():
        assert float(uses.values(feature).max()) == pytest.approx(pairs / 100, abs=0.2)


@pytest.mark.parametrize(("sentences", "folds"), [(3, 1), (103, 1), (130, 2)])
def test_a_few_sentences_left_over_get_no_fold(sentences, folds, tiny, tmp_path):
    run = train(tiny | {"cross_fit.sentences": sentences}, run_dir=tmp_path / "run")
    assert len(run.results["steps"]["joint"]["fold_bleu"]) == folds


@pytest.mark.parametrize(("pairs", "stretches"), [(45_000, 1), (400_000, 200)])
def test_folds_divide_the_corpus_and_a_large_ones_come_from_all_over_it(pairs, stretches):
    folds = [fold for fold, _ in _folds(pairs, 10, pairs)]
    assert np.array_equal(np.sort(np.concatenate(folds)), np.arange(pairs))
    assert all(1 + (np.diff(fold) > 1).sum() == stretches for fold in folds)
