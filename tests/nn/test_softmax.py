"""The output layers over words, against full softmaxes."""

import pytest
import torch
from torch.nn import functional

from adnn_torch.nn.softmax import (
    sampled_choices,
    self_normalised_loss,
    smoothed_cross_entropy,
    word_log_probabilities,
    word_softmax,
)
from tests.end_to_end.test_cuda import cuda, emulation  # noqa: F401


@pytest.mark.parametrize("words", [10, 2500])
def test_word_log_probabilities_are_torchs(words):
    softmax, inputs = word_softmax(8, words), torch.randn(200, 8)
    assert torch.allclose(word_log_probabilities(softmax, inputs), softmax.log_prob(inputs))


def test_the_sampled_normaliser_is_unbiased():
    torch.manual_seed(0)
    inputs, vectors, words = torch.randn(3, 4), torch.randn(3000, 4) / 2, torch.tensor([0, 9, 2999])
    biases = -torch.arange(1.0, 3001).log()
    scores = inputs @ vectors.T + biases
    own = scores[range(3), words]
    losses = torch.stack(
        [self_normalised_loss(inputs, vectors, biases, words, 0) for _ in range(200)]
    )
    assert losses.std(0).min() > 0
    assert (losses + own).exp().mean(0) == pytest.approx(scores.exp().sum(1), rel=0.005)

    log_z = scores[:, :10].logsumexp(1)[:2]
    whole = self_normalised_loss(inputs[:2], vectors[:10], biases[:10], words[:2], 0.3)
    assert whole == pytest.approx(log_z - own[:2] + 0.3 * log_z**2, abs=1e-5)


def test_the_smoothed_gradient_is_torchs_own():
    torch.manual_seed(0)
    logits, words = torch.randn(7, 9, requires_grad=True), torch.randint(9, (5,))
    ours = smoothed_cross_entropy(logits, words, 0.2)
    theirs = functional.cross_entropy(logits[:5], words, label_smoothing=0.2)
    torch.testing.assert_close(*(torch.autograd.grad(3 * loss, logits) for loss in (ours, theirs)))
    torch.testing.assert_close(ours, functional.cross_entropy(logits[:5], words))


def test_sampled_choices_estimate_a_sum_without_bias():
    torch.manual_seed(0)
    guesses = torch.cat([torch.randn(20), torch.full((3,), -torch.inf)]).expand(20_000, -1)
    terms = (guesses[0] + torch.randn(23)).exp()
    ids, log_chances = sampled_choices(guesses, torch.full((20_000,), 7), 6)
    assert (ids[:, 0] == 7).all()
    assert (terms[ids] / log_chances.exp()).sum(1).mean().item() == pytest.approx(
        terms.sum().item(), rel=0.02
    )
