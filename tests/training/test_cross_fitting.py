"""Nothing that scores a fold has seen it, or the user is told."""

import numpy as np
import pytest
import torch
from sacrebleu import corpus_bleu
from scipy import sparse

from adnn_torch import RuleBatch, RuleFeature, train
from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Bitext, Text
from adnn_torch.evaluation.bleu import Bleu
from adnn_torch.text.vocabulary import UNKNOWN, Vocabulary
from adnn_torch.training.stages.cross_fitting import _folds
from adnn_torch.tuning.shards import load_shard
from tests.helpers import BEST, CROSS_FIT, lines_of, write


@pytest.fixture
def marked(tiny, own_corpus, tmp_path):
    """Each training pair gets a word of its own, which only a leak could translate."""
    for language in "syn", "en":
        path = own_corpus / f"train.{language}"
        write(path, [f"{language}{n} {line}" for n, line in enumerate(lines_of(path))])
    places = {"data.dir": own_corpus, "cache_dir": tmp_path / "cache", "run_dir": tmp_path / "run"}
    return tiny | CROSS_FIT | places


def pools_of(system, cache):
    grammar = system._first_pass.grammar
    return [
        load_shard(
            shard, system.model, Bleu(), grammar.source_vocabulary, grammar.target_vocabulary
        )
        for shard in sorted((cache / "fold").glob("*/shard-*"))
    ]


def test_folds_do_not_see_their_own_sentences(marked):
    run = train(marked, system="adnn_e")
    pools = pools_of(run.system, marked["cache_dir"])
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
    # The first fold can do no better than its references with their first words copied.
    references = lines_of(marked["data.dir"] / "train.en")[:100]
    copied = [line.replace("en", "syn", 1) for line in references]
    ceiling = corpus_bleu(copied, [references], tokenize="none", force=True).score
    first, _ = run.results["steps"]["joint"]["fold_bleu"]
    assert ceiling / 2 < first <= ceiling


def test_context_features_are_fitted_again_for_each_fold_and_decode_it(marked):
    steps = {"system.steps.joint": None, "system.steps.best": None, "post_tuner.select": "last"}
    steps |= {"system.steps.context.add": ["selection", "pairs"], "extra": ["cross_fit_sparse"]}
    steps |= {"+features.pairs._target_": f"{__name__}.Pairs"}  # which a refit changes plainly
    frozen = {"optimizer": "adam", "optimizer.lr": 0, "trainer.length_ratio": None}
    run = train(marked | BEST | steps | frozen, system="best")
    assert "feature selection without fold 2" in run.results["stages"]
    assert "feature corpus_sparse without fold 2" not in run.results["stages"]
    # A shard keeps the refitted features' values, and the weights are still those that decoded
    # it. So its lists are in the order of their scores only if those features decoded it too.
    pools = pools_of(run.system, marked["cache_dir"])
    assert sum(pool.sentences for pool in pools) == 150
    for pool in pools:
        lists = np.split(pool.scores(run.system.model), pool.offsets[1:-1])
        assert all((np.diff(scores) < 1e-3).all() for scores in lists)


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
    feature, [pool] = system.model.features["custom"], pools_of(system, tmp_path / "cache")
    uses = pool.derivations(np.arange(3), "cpu").uses
    with torch.no_grad():
        assert float(uses.values(feature).max()) == pytest.approx(pairs / 100, abs=0.2)


@pytest.mark.parametrize(("sentences", "folds"), [(3, 1), (103, 1), (130, 2)])
def test_a_few_sentences_left_over_get_no_fold(sentences, folds, tiny, tmp_path):
    run = train(tiny | {"cross_fit.sentences": sentences}, run_dir=tmp_path / "run")
    assert len(run.results["steps"]["joint"]["fold_bleu"]) == folds


@pytest.mark.parametrize(("pairs", "stretches"), [(45_000, 1), (400_000, 200)])
def test_folds_divide_the_corpus_and_a_large_ones_come_from_all_over_it(pairs, stretches):
    text = Text(Vocabulary(), Ragged(np.arange(pairs), np.arange(pairs + 1)))
    folds = [fold for fold, _ in _folds(Bitext(text, text, np.arange(pairs), pairs), 10, pairs)]
    assert np.array_equal(np.sort(np.concatenate(folds)), np.arange(pairs))
    assert all(1 + (np.diff(fold) > 1).sum() == stretches for fold in folds)
