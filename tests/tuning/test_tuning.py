import itertools

import numpy as np
import pytest
import sacrebleu
import torch
from scipy import sparse, special

from adnn_torch import Mert, Mira, Pro, System, Trainer, TrainingError, _core
from adnn_torch.base.progress import Monitor
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.evaluation.bleu import Bleu, quality
from adnn_torch.evaluation.chrf import Chrf
from adnn_torch.evaluation.custom import Custom
from adnn_torch.evaluation.protocol import length_ratio, oracle
from adnn_torch.evaluation.references import References
from adnn_torch.search.bleu import bleu_of_sums
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.vocabulary import Vocabulary
from adnn_torch.tuning.choices import OPTIMIZERS
from adnn_torch.tuning.first_pass import tunable_state
from adnn_torch.tuning.gradient.objectives import ExpectedBleu, Listwise, Logistic, MaxMargin
from adnn_torch.tuning.length import word_bonus
from adnn_torch.tuning.linear.classifier import LOSSES, Classifier, Examples
from adnn_torch.tuning.pool import Pool
from adnn_torch.tuning.ranking import PairSampler
from adnn_torch.tuning.tuner import Block, LinearProblem, Round
from tests.helpers import WordF1, lines_of

BLEU = Bleu()
EACH_METRIC = pytest.mark.parametrize(
    "metric", [BLEU, Chrf(), Custom(WordF1)], ids=lambda m: m.title
)


def random_lists(sentences, k, seed=0, metric=BLEU):
    random = np.random.default_rng(seed)

    def words():
        return random.choice(list("abc"), random.integers(0, 12)).tolist()

    references = [[words(), words()] for _ in range(sentences)]
    hypotheses, vocabulary = [words() for _ in range(sentences * k)], Vocabulary("abc")
    offsets = np.arange(sentences + 1) * k
    statistics = References(HeldOut([], references), vocabulary, Tokenizer()).statistics(
        metric, vocabulary.encode(hypotheses), offsets
    )
    return hypotheses, references, statistics, offsets


def pool_of(statistics, offsets, dense, metric=BLEU):
    return Pool(
        metric,
        offsets,
        statistics,
        None,
        dense.astype(np.float32),
        np.arange(len(dense)),
        None,
        None,
    )


def dense_problem(pool, start):
    return LinearProblem(pool, pool.dense.__getitem__, [Block("dense", len(start))], start)


def test_tuning_bleu_is_sacrebleus():
    hypotheses, references, statistics, _ = random_lists(200, 1)
    assert all(map(any, references))
    streams = [[" ".join(row[n]) or None for row in references] for n in range(2)]  # blanks
    expected = sacrebleu.corpus_bleu([" ".join(h) for h in hypotheses], streams, tokenize="none")
    assert statistics.sum(0).tolist() == [
        expected.sys_len,
        expected.ref_len,
        *expected.counts,
        *expected.totals,
    ]
    assert quality(statistics) == pytest.approx((expected.score, expected.ratio))
    assert 100 * bleu_of_sums(statistics.sum(0)) == pytest.approx(expected.score)


@pytest.mark.parametrize("seed", range(5))
@EACH_METRIC
def test_the_line_search_is_exact(seed, metric):
    _, _, statistics, offsets = random_lists(8, 12, seed, metric)
    pool = pool_of(statistics, offsets, np.zeros((96, 1)), metric)
    random = np.random.default_rng(seed)
    intercepts = random.normal(size=96).astype(np.float32)
    slopes = random.integers(-3, 4, 96).astype(np.float32)  # with ties, as a count feature has

    def gain_at(step):
        total = pool.total(intercepts + step * slopes.astype(float))
        return bleu_of_sums(total) if metric is BLEU else metric.gain(total)  # it does not smooth

    pairs = (
        p for start in offsets[:-1] for p in itertools.combinations(range(start, start + 12), 2)
    )
    crossings = np.unique(
        [
            (intercepts[a] - intercepts[b]) / (slopes[b] - slopes[a])
            for a, b in pairs
            if slopes[a] != slopes[b]
        ]
    )
    steps = [crossings[0] - 1, *(crossings[1:] + crossings[:-1]) / 2, crossings[-1] + 1]
    step, gain = _core.line_search(*pool.for_core, intercepts, slopes)
    assert gain == pytest.approx(max(map(gain_at, steps)))
    assert gain_at(step) == pytest.approx(gain)


@pytest.mark.parametrize(
    "tuner",
    [Pro(interpolation=1), Pro(interpolation=1, classifier="svm"), Mert(), Mira(max_step=0.1)],
    ids=repr,
)
@EACH_METRIC
def test_each_tuner_finds_the_feature_that_predicts_the_metric(tuner, metric):
    _, _, statistics, offsets = random_lists(150, 20, metric=metric)
    noise = np.random.default_rng(1).normal(size=(3000, 3))
    gains = pool_of(statistics, offsets, noise, metric).gains
    pool = pool_of(statistics, offsets, np.c_[5 * gains + noise[:, 0], noise], metric)
    start = np.array([0.0, 0.1, 0.3, -0.3])
    round = Round(1, np.random.default_rng(0), {}, Monitor())
    weights = tuner.optimise(dense_problem(pool, start), start, round)
    before, after, ideal = (
        100 * pool.gain(s) for s in (pool.dense @ start, pool.dense @ weights, gains)
    )
    assert after - before > 0.9 * (ideal - before) > 10


def test_mert_leaves_alone_a_weight_of_which_the_lists_say_little():
    _, _, statistics, offsets = random_lists(150, 20)
    dense = np.random.default_rng(1).normal(size=(3000, 6))
    dense[:, 5] = 0
    dense[7] = [0, 0, 0, 0, 0, 1]  # one hypothesis has the rare feature
    pool, start = pool_of(statistics, offsets, dense), np.array([0.3, 0.1, 0.3, -0.3, 0.2, -2])
    for seed in range(5):
        round = Round(1, np.random.default_rng(seed), {}, Monitor())
        weights = Mert().optimise(dense_problem(pool, start), start, round)
        assert abs(weights[5]) < 5


def test_the_list_objectives_are_their_definitions():
    _, _, statistics, _ = random_lists(4, 5)
    offsets = np.array([0, 1, 5, 12, 20])  # lists of unequal length, so that some are padded
    pool = pool_of(statistics, offsets, np.zeros((20, 1)))
    scores = np.random.default_rng(0).normal(size=20).astype(np.float32)
    lists = [(scores[a:b], pool.gains[a:b]) for a, b in itertools.pairwise(offsets)]
    lengths = statistics[offsets[:-1], 1]

    def loss(objective):
        batch = next(objective.batches(pool, np.random.default_rng(0)))
        return float(batch.loss(torch.tensor(scores[batch.hypotheses])))

    entropies = [-special.softmax(10 * gains) @ special.log_softmax(s) for s, gains in lists]
    assert loss(Listwise(by_length=False)) == pytest.approx(np.mean(entropies), rel=1e-5)
    assert loss(Listwise()) == pytest.approx(np.average(entropies, weights=lengths), rel=1e-5)
    expected = [special.softmax(3 * s) @ gains for s, gains in lists]
    assert loss(ExpectedBleu()) == pytest.approx(-np.average(expected, weights=lengths), rel=1e-5)


@pytest.mark.parametrize(("by_length", "share"), [(True, 9 / 10), (False, 1 / 2)])
def test_pairs_are_drawn_by_their_references_length(by_length, share):
    statistics = np.ones((4, 10), np.int32)
    statistics[2:, 1] = 9
    pool = pool_of(statistics, np.array([0, 2, 4]), np.zeros((4, 1)))
    vars(pool)["gains"] = np.array([0.0, 1.0, 1.0, 0.0])
    objective = MaxMargin(4000, PairSampler(draws=20_000, keep=30_000), by_length=by_length)
    batch = next(objective.batches(pool, np.random.default_rng(0)))
    pairs, counts = np.unique(batch.hypotheses.reshape(-1, 2), axis=0, return_counts=True)
    assert pairs.tolist() == [[1, 0], [2, 3]]
    assert counts[1] / 4000 == pytest.approx(share, abs=0.02)


def test_pro_selects_the_sparse_features_that_matter():
    _, _, statistics, offsets = random_lists(150, 20)
    random = np.random.default_rng(0)
    pool = pool_of(statistics, offsets, np.zeros((3000, 1)))
    # Without noise the pairs are separable, and rounding chooses among held-out losses near zero.
    noisy = pool.gains + np.random.default_rng(1).normal(0, 0.15, 3000)
    useful = noisy[:, None] > np.quantile(pool.gains, [0.3, 0.5, 0.7, 0.9])
    features = sparse.csr_array(
        np.c_[pool.dense, useful, random.random((3000, 1000)) < 0.003].astype(np.float32)
    )
    blocks = [Block("dense", 1), Block("sparse", 1004, is_sparse=True)]
    tuner = Pro(classifier="svm", selection_folds=3, interpolation=1)
    weights = tuner.optimise(
        LinearProblem(pool, features.__getitem__, blocks, np.zeros(1005)),
        np.zeros(1005),
        Round(1, random, {}, Monitor()),
    )
    assert (weights[1:5] > 0).all()
    assert np.count_nonzero(weights) < 500


def test_codes_among_sparse_features_are_fitted_as_in_a_plain_array():
    random = np.random.default_rng(0)
    filled = random.permutation(200) < 80
    x = random.normal(0.1, 1, (2000, 200)) * (filled | (random.random((2000, 200)) < 0.02))
    x, importance = x.astype(np.float32), np.ones(2000, np.float32)
    classifier = Classifier(LOSSES["svm"], np.full(200, 0.01), np.zeros(200))
    plain, mixed = (
        classifier.fit(Examples(rows, importance), np.zeros(200))[0]
        for rows in (x, sparse.csr_array(x))
    )
    assert np.abs(plain).max() > 0.1
    assert mixed == pytest.approx(plain, abs=2e-3)


def two_block_problem(anchor, sparse_block):
    """Column 0 predicts BLEU poorly and 1 well, and no hypothesis has 2."""
    _, _, statistics, offsets = random_lists(100, 20)
    random = np.random.default_rng(0)
    pool = pool_of(statistics, offsets, np.zeros((2000, 1)))
    noise = random.normal(size=(2000, 2))
    columns = np.c_[noise[:, 0] + 2 * pool.gains, noise[:, 1] + 5 * pool.gains, np.zeros(2000)]
    features = columns.astype(np.float32)
    features = sparse.csr_array(features) if sparse_block else features
    blocks = [Block("dense", 1), Block("added", 2, sparse_block)]
    return LinearProblem(pool, features.__getitem__, blocks, anchor)


def optimised(tuner, sparse_block):
    start = np.array([1.0, 0.1, 0.7])
    round = Round(1, np.random.default_rng(0), {}, Monitor())
    return tuner.optimise(two_block_problem(start, sparse_block), start, round)


@pytest.mark.parametrize("folds", [0, 3])
def test_pro_leaves_alone_a_weight_that_its_pairs_do_not_touch(folds):
    assert optimised(Pro(selection_folds=folds), True)[2] == pytest.approx(0.7)
    assert optimised(Pro(anchored=False, interpolation=1), True)[2] == 0


def test_each_block_has_its_own_penalty_about_its_start():
    free = optimised(Pro(l2=0), False)[1]
    assert free > 1
    assert optimised(Pro(l2=1e4), True)[1] == pytest.approx(0.1, abs=1e-3)
    assert optimised(Pro(l2=1e4), False)[1] == pytest.approx(free, rel=0.01)
    assert optimised(Pro(penalties={"added": 1e4}), False)[1] == pytest.approx(0.1, abs=1e-3)


def test_a_short_step_can_be_for_one_feature_alone():
    whole = optimised(Pro(interpolation=1), False)
    short = optimised(Pro(interpolation=0.01, interpolated=["added"]), False)
    held = optimised(Pro(penalties={"added": 1e6}), False)
    assert short[1] == pytest.approx(0.1 + 0.01 * (whole[1] - 0.1))
    assert short[0] == pytest.approx(held[0], rel=0.02)


def test_pairs_are_within_a_sentence_and_far_enough_apart():
    _, _, statistics, offsets = random_lists(50, 20)
    pool = pool_of(statistics, offsets, np.zeros((1000, 1)))
    better, worse = PairSampler(keep=10, min_gap=0.2).sample(pool, np.random.default_rng(0)).T
    assert (better // 20 == worse // 20).all()
    assert (pool.gains[better] - pool.gains[worse] > 0.2).all()
    assert np.bincount(better // 20).max() == 10


def test_the_word_bonus_gives_a_fair_length():
    _, _, statistics, offsets = random_lists(300, 20)
    pool = pool_of(statistics, offsets, np.zeros((6000, 1)))
    scores = np.random.default_rng(0).normal(size=6000) - statistics[:, 0]
    assert length_ratio(pool.total(scores)) < 0.5
    bonus = word_bonus(pool, scores, statistics[:, 0], 1.0, 3.0)
    assert length_ratio(pool.total(scores + bonus * statistics[:, 0])) == pytest.approx(1, abs=0.01)


def test_the_oracle_is_close_to_the_best_of_all_choices():
    _, _, statistics, offsets = random_lists(5, 4, seed=3)
    choices = itertools.product(*(range(a, b) for a, b in itertools.pairwise(offsets)))
    best = max(quality(statistics[list(choice)]).bleu for choice in choices)
    assert 0.97 * best <= quality(statistics[oracle(BLEU, statistics, offsets)]).bleu <= best + 1e-9


@pytest.fixture
def system_and_data(adnn_run, corpus):
    return (
        System.load(adnn_run.folder / "model", threads=1),
        lines_of(corpus / "tune.syn"),
        lines_of(corpus / "tune.en"),
    )


def test_merging_a_list_into_its_own_pool_adds_nothing(system_and_data):
    system, sources, references = system_and_data
    tuning = system._tuning_set(sources, references)
    small, large = (tuning.pool(system._first_pass, k) for k in (3, 8))
    merged = small.merged(large).merged(small)
    assert np.array_equal(merged.offsets, large.offsets)
    assert np.array_equal(merged.use_values, large.use_values)
    derivations = merged.derivations(np.arange(len(merged)), "cpu")
    assert merged.scores(system.model) == pytest.approx(
        system.model(derivations).detach().numpy(), abs=1e-3
    )


@pytest.mark.parametrize(
    "objective",
    [MaxMargin(200), Logistic(200), ExpectedBleu(10), Listwise(10)],
    ids=lambda o: type(o).__name__,
)
@pytest.mark.parametrize(
    "optimizer",
    [
        OPTIMIZERS["pcg"] | {"radius": 0.02},
        {"_target_": "torch.optim.Adam", "lr": 0.03},
    ],
    ids=["cg", "adam"],
)
def test_the_network_alone_learns_what_the_dense_weights_cannot(
    objective, optimizer, system_and_data
):
    system, sources, references = system_and_data
    model = system.model
    pool = system._tuning_set(sources, references).pool(system._first_pass, 20)
    dense = model.weights["dense"].requires_grad_(False).zero_()
    torch.manual_seed(0)
    for parameter in model.features["network"].parameters():
        parameter.data = 0.3 * torch.randn(parameter.shape) * (parameter != 0)
    model.weights["network"].data.copy_(0.5 * (-1) ** torch.arange(10))
    before = 100 * pool.gain(pool.scores(model))
    trainer = Trainer(batches=30, loss_weight=1e5, objective=objective, optimizer=optimizer)
    trainer.update(model, pool, Round(1, np.random.default_rng(0), tunable_state(model), Monitor()))
    after, ideal = 100 * pool.gain(pool.scores(model)), 100 * pool.gain(pool.gains)
    assert after - before > 0.25 * (ideal - before) > 5
    assert not dense.any()


def test_a_loss_that_turns_nan_stops_training(system_and_data):
    system, sources, references = system_and_data
    trainer = Trainer(iterations=1, optimizer={"_target_": "torch.optim.SGD", "lr": 1e20})
    before = system.translate(sources)
    with pytest.raises(TrainingError, match=r"objective is (nan|inf).*lower optimizer.radius"):
        system.tune(sources, references, trainer, k=10)
    assert system.translate(sources) == before
