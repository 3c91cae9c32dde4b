"""The trainer's regulariser, averaging and calibration, and what the tuning loop keeps."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
import torch

from adnn_torch import Pro, RuleFeature, System, Trainer
from adnn_torch.base.progress import Monitor
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.features.dense import INITIAL_WEIGHTS
from adnn_torch.tuning.division import divided
from adnn_torch.tuning.first_pass import FirstPassTuning, tunable_state
from adnn_torch.tuning.gradient.objectives import Listwise
from adnn_torch.tuning.loop import tune
from adnn_torch.tuning.tuner import Round, Shard, Tuner
from tests.helpers import lines_of


@pytest.fixture
def system(adnn_run):
    system = System.load(adnn_run.folder / "model", threads=1)
    system.model.weights["network"].data.copy_(torch.linspace(-0.2, 0.3, 10))
    return system


@pytest.fixture
def tuning(system, corpus):
    return system._tuning_set(lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en"))


def round_from(start):
    return Round(1, np.random.default_rng(0), start, Monitor())


@pytest.mark.parametrize("anchored", [True, False])
def test_an_update_descends_equation_6_as_autograd_has_it(anchored, system, tuning):
    model, pool = system.model, tuning.pool(system._first_pass, 5)
    theta = tunable_state(model)
    start = {name: value + 0.5 for name, value in theta.items()}
    batch = next(Listwise(100).batches(pool, np.random.default_rng(0)))  # all the sentences
    objective = 7 * batch.loss(model(pool.derivations(batch.hypotheses, "cpu")))
    for name, parameter in model.named_parameters():
        objective = objective + (parameter - anchored * start[name]).square().sum() / 2
    gradients = torch.autograd.grad(objective, list(model.parameters()))

    descent = partial(torch.optim.SGD, lr=0.1)
    trainer = Trainer(
        batches=1, loss_weight=7, anchored=anchored, objective=Listwise(100), optimizer=descent
    )
    trainer.update(model, pool, round_from(start))
    for (name, parameter), gradient in zip(model.named_parameters(), gradients, strict=True):
        assert torch.allclose(parameter, theta[name] - 0.1 * gradient, atol=1e-5), name


@pytest.mark.parametrize(("averaged", "moved"), [(True, (1 + 4 + 9 + 16) / 10), (False, 4)])
def test_iterate_t_counts_t_times_in_the_average(averaged, moved, system, tuning):
    class AddOne(torch.optim.SGD):
        def step(self, closure):
            closure()
            for parameter in self.param_groups[0]["params"]:
                parameter.data += 1

    start = tunable_state(system.model)
    trainer = Trainer(batches=4, averaged=averaged, optimizer=AddOne)
    trainer.update(system.model, tuning.pool(system._first_pass, 2), round_from(start))
    for name, value in tunable_state(system.model).items():
        assert torch.allclose(value, start[name] + moved, atol=1e-5)


@pytest.mark.parametrize(("more", "loss_weight"), [(0, 200), (4970, 1000), (10**6, 10_000)])
def test_lambda_grows_with_the_sentences(more, loss_weight, system, tuning):
    pool, start, results = tuning.pool(system._first_pass, 3), tunable_state(system.model), []
    for given in None, loss_weight:
        system.model.load_state_dict(start, strict=False)
        trainer = Trainer(batches=1, loss_weight=given, optimizer=partial(torch.optim.SGD, lr=1e-5))
        round = replace(round_from(start), shards=[Shard(more, lambda: pool)])
        trainer.update(system.model, pool, round)
        results.append(system.model.dense_weights)
    assert (
        results[0]
        == results[1]
        != dict(zip(results[0], start["weights.dense"].tolist(), strict=True))
    )


def test_training_starts_from_the_same_scale_whatever_a_tuner_left(system, tuning):
    system.model.weights["network"].data.zero_()
    pool, found = tuning.pool(system._first_pass, 10), []
    for factor in 1, 5:
        for weights in system.model.weights.values():
            weights.data *= factor
        Trainer().prepare(system.model, pool, np.random.default_rng(0))
        found.append(list(system.model.dense_weights.values()))
    assert found[1] == pytest.approx(found[0], rel=0.02)


class Noise(RuleFeature):
    initial_weight = 5.0

    def __init__(self, sizes):
        super().__init__()
        self.scores = torch.nn.Parameter(torch.randn(sizes.target_words))

    def forward(self, rules):
        return self.scores[rules.target].sum(1)


@dataclass
class Vandal(Tuner):
    trains_networks = True

    def update(self, model, pool, round):
        assert model.weights["noise"].item() == 5
        model.weights["dense"].data[:5] *= -1
        model.features["noise"].scores.data += 1


def test_a_step_that_does_harm_changes_no_translation(system, corpus):
    sources, references = lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en")
    before = system.translate(sources)
    system.add("noise", Noise)
    scores = system.model.features["noise"].scores.clone()
    assert system.translate(sources) != before
    history = system.tune(sources, references, Vandal(1), k=5)
    assert history[1]["tune"].bleu < history[0]["tune"].bleu
    assert system.translate(sources) == before
    assert torch.equal(
        system.model.features["noise"].scores, scores + 1
    )  # but keeps what it learned


def test_an_update_that_ruins_the_search_is_made_again_on_the_larger_pool(system, tuning):
    seen = []

    class Rash(Tuner):
        def update(self, model, pool, round):
            seen.append((len(pool), model.dense_weights))
            if len(seen) == 1:
                model.weights["dense"].data.neg_()

    history = tune(
        FirstPassTuning(system._first_pass, Rash(1, length_ratio=None), tuning, k=5)
    ).history
    (first_pool, first_weights), (second_pool, second_weights) = seen
    assert second_pool > first_pool
    assert second_weights == first_weights
    assert history[1]["tune"].report == history[0]["tune"].report


@pytest.mark.parametrize("words", [-4.0, 3.5])
def test_an_untuned_model_starts_at_a_fair_length(words, system, tuning):
    system.model.weights["network"].data.zero_()
    weights = INITIAL_WEIGHTS | {"words": words}
    system.model.weights["dense"].data.copy_(torch.tensor(list(weights.values())))
    starts = (FirstPassTuning(system._first_pass, Pro(0), tuning, untuned=u) for u in (False, True))
    ratios = [tune(start).history[0]["tune"].length_ratio for start in starts]
    assert abs(ratios[1] - 1) < abs(ratios[0] - 1) / 2


def test_without_dev_a_quarter_is_held_out_and_judges(system, corpus):
    numbers = [[str(n)] for n in range(80)]
    fitted, judging = divided(HeldOut(numbers, [[words] for words in numbers]))
    assert [int(n) for (n,) in judging.sources] == [*range(30, 40), *range(70, 80)]
    assert sorted(fitted.sources + judging.sources) == sorted(numbers)
    assert [row[0] for row in fitted.references] == fitted.sources

    sources, references = lines_of(corpus / "train.syn")[:40], lines_of(corpus / "train.en")[:40]
    references[30:] = reversed(references[30:])
    expected = system.bleu(sources[30:], references[30:])
    assert system.tune(sources, references, Pro(1), k=5)[0]["dev"] == expected
