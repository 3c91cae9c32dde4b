"""The Transformer's tokens, and its training."""

import itertools

import numpy as np
import pytest
import torch

from adnn_torch.base.progress import Monitor
from adnn_torch.base.ragged import Ragged
from adnn_torch.features import likelihood
from adnn_torch.features.transformer import training
from adnn_torch.features.transformer.pieces import Pieces
from adnn_torch.features.transformer.scorer import TransformerScorer
from adnn_torch.features.transformer.training import (
    Budget,
    TokenLinks,
    guidance_loss,
    train_transformer,
    watched_heads,
)
from adnn_torch.nn.linear import as_rows
from adnn_torch.nn.transformer import Transformer
from adnn_torch.text.vocabulary import UNKNOWN
from tests.helpers import bitext_of
from tests.nn.test_transformer import small


def test_the_rows_that_bfloat16_adds_change_neither_loss_nor_gradient():
    network = small()
    source, target = torch.tensor([[4, 5, 6], [7, 0, 0]]), torch.tensor([[8, 0], [9, 10]])
    found = []
    for halved in False, True:
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            assert len(as_rows(torch.ones(2, 3, 16))) == (64 if halved else 6)
            loss = training.cross_entropy(network, source, target, smoothing=0.1)
        gradients = torch.autograd.grad(loss, list(network.parameters()))
        found.append((loss.item(), torch.cat([gradient.flatten() for gradient in gradients])))
    (exact_loss, exact), (loss, gradient) = found
    assert loss == pytest.approx(exact_loss, rel=0.01)
    assert (gradient - exact).norm() < 0.1 * exact.norm()


def test_no_words_tokens_begin_anothers_and_a_saved_state_spells_alike():
    words = [
        "".join(letters) for n in (1, 2, 3, 4) for letters in itertools.product("abc", repeat=n)
    ]
    pieces, loaded = Pieces(), Pieces()
    outputs = pieces.learn(bitext_of([(["x", "yy", "xy"], [*words, "abca", "abca"])]), 1, 5)
    spelled = list(map(tuple, pieces.spell(words)))
    assert len(set(spelled)) == len(words)
    assert not any(tokens[:n] in spelled for tokens in spelled for n in range(len(tokens)))
    assert len(pieces.spell(["abca"])[0]) == 1
    assert max(map(max, spelled)) < outputs <= min(pieces.spell(["yy"])[0])
    assert pieces.spell(["Ж", "ab" * 99]) == [[UNKNOWN]] * 2
    loaded.load_state_dict(pieces.state_dict())
    assert loaded.spell(words) == pieces.spell(words)


def test_a_target_word_that_is_a_piece_of_source_words_can_be_written():
    pytest.importorskip("sentencepiece", "0.2.3")  # earlier ones learn no "ing" from so few words
    target = [word for letter in "bcdfgklmprstv" for word in (f"in{letter}", f"{letter}g")] * 3
    bitext, pieces = bitext_of([(["bing", "cing", "ding"], target)]), Pieces()
    outputs = pieces.learn(bitext, 0, 8)
    assert pieces._subwords.split("ing") == ["in", "g"]
    assert pieces.spell(["ing"]) == [pieces.spell(["bing"])[0][-1:]]
    assert pieces.encode(bitext.target).values.max() < outputs


@pytest.mark.parametrize(
    ("name", "shape"), [("vectors", (10**12, 0)), ("vectors", (5, 8)), ("output_bias", (9,))]
)
def test_a_state_whose_sizes_disagree_is_refused_before_room_is_made(name, shape):
    scorer = TransformerScorer(None, dimension=8, hidden=8)
    outputs = scorer.pieces.learn(bitext_of([(["x"], ["y"])]), 9, 9)
    scorer.network.resize(len(scorer.pieces), outputs)
    scorer.load_state_dict(scorer.state_dict())
    with pytest.raises(ValueError, match="its 6 tokens"):
        scorer.load_state_dict(scorer.state_dict() | {f"network.{name}": torch.zeros(shape)})


def reversals(count):
    random = np.random.default_rng(0)
    rows = [random.integers(4, 12, random.integers(1, 5)).tolist() for _ in range(count)]
    return Ragged.from_rows(rows), Ragged.from_rows([row[::-1] for row in rows])


def test_it_learns_to_reverse_sentences(tmp_path):
    network, (source, target) = small(dimension=32), reversals(700)
    seen, unseen = slice(600), slice(600, 700)
    budget = Budget(minutes=None, epochs=14, label_smoothing=0)
    train_transformer(network, source.take(seen), target.take(seen), budget, tmp_path, Monitor())
    pairs = (torch.tensor(side.take(unseen).padded()).long() for side in (source, target))
    assert training.cross_entropy(network.eval(), *pairs, smoothing=0) < 0.3


@pytest.mark.parametrize(("batches", "epochs"), [(150, 1), (400, 1), (20, 5)])
def test_an_epochs_weight_decay_is_the_same_for_all_but_the_smallest_corpora(batches, epochs):
    network = Transformer(4, 1, 4, (1, 1), 0)
    network.resize(3, 3)
    optimizers = training._optimizers(network, Budget(weight_decay=0.5), batches, torch.float32)
    watched = (
        network.encoder[0].feed_forward[1].weight,
        network.vectors,
        network.encoder_norm.weight,
    )
    before = [parameter.norm().item() for parameter in watched]
    for parameter in network.parameters():
        parameter.grad = torch.zeros_like(parameter)
    for _, optimizer in itertools.product(range(batches * epochs), optimizers):
        optimizer.step()
    shrunk = [parameter.norm().item() / was for parameter, was in zip(watched, before, strict=True)]
    assert shrunk == pytest.approx(np.exp([-0.5, -0.3, 0]), rel=0.01)


def test_the_decay_is_shared_among_as_many_updates_as_an_epoch_has(tmp_path, monkeypatch):
    counts, optimizers = [], training._optimizers

    def watched(network, budget, batches, dtype):
        counts.append(batches)
        return optimizers(network, budget, batches, dtype)

    monkeypatch.setattr(training, "_optimizers", watched)
    sentences = Ragged.from_rows([[4, 5]] * 600)
    budget = Budget(None, epochs=0.01, batch_tokens=12)  # three pairs
    train_transformer(small(), sentences, sentences, budget, tmp_path, Monitor())
    assert counts == [200]


def test_every_piece_of_a_word_has_that_words_links():
    bitext = bitext_of([(["ab", "c"], ["x", "yz", "x"]), (["c"], ["yz"]), (["c"], ["x"])])
    pieces = Pieces()
    pieces.learn(bitext, 0, 1)
    assert list(map(len, pieces.spell(["ab", "c", "yz"]))) == [2, 1, 2]
    links = Ragged(np.array([[0, 1], [1, 0], [0, 0]]), np.array([0, 2, 3, 3]))
    sides = map(pieces.word_positions, (bitext.source, bitext.target))
    assert TokenLinks(links, *sides).matrix(np.array([1, 0, 2])).int().tolist() == [
        [[1, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]],
        [[0, 1, 1, 0], [0, 1, 1, 0], [1, 0, 0, 0]],
        [[0, 0, 0, 0]] * 3,
    ]


def test_guidance_is_for_the_next_token_last_and_for_the_one_just_read_first():
    scores = torch.rand(2, 1, 3, 3, generator=torch.Generator().manual_seed(0))
    first, last = scores.softmax(2)  # over two source tokens and the end
    linked = torch.tensor([[[False, False], [True, False]]])  # source 1 with target 0
    following, just_read = -last[0, 1, 0].log().item(), -first[0, 1, 1].log().item()
    assert guidance_loss([first, last], linked).item() == pytest.approx(
        following + just_read, abs=1e-4
    )
    assert guidance_loss([last], linked).item() == pytest.approx(following, abs=1e-4)
    assert guidance_loss([first, last], linked & False) == 0


def test_guidance_turns_a_head_towards_the_linked_words(tmp_path):
    source, target = reversals(300)
    positions = Ragged(source.columns, source.offsets)
    mirrored = source.lengths[source.rows] - 1 - source.columns
    links = TokenLinks(Ragged(np.c_[mirrored, source.columns], source.offsets), *[positions] * 2)
    pairs, losses = [torch.tensor(side.padded()).long() for side in (source, target)], []
    for guidance in 0, 1:
        network, budget = small(), Budget(None, epochs=3, guidance=guidance)
        train_transformer(network, source, target, budget, tmp_path, Monitor(), links)
        with watched_heads(network) as heads:
            training.cross_entropy(network, *pairs, smoothing=0)
        losses.append(guidance_loss(heads, links.matrix(np.arange(300))))
    assert losses[1] < 0.7 * losses[0]


def test_an_interrupted_training_resumes_to_the_same_network(tmp_path, monkeypatch):
    def trained(folder):
        network = small(dropout=0.2)
        budget = Budget(None, 0.5, dropout_epochs=0.2)
        train_transformer(network, *reversals(40), budget, folder, Monitor())
        return network.state_dict()

    expected, calls, loss = trained(tmp_path), itertools.count(), training.cross_entropy

    def failing(*arguments, **options):
        if next(calls) == 6:
            raise KeyboardInterrupt
        return loss(*arguments, **options)

    monkeypatch.setattr(likelihood, "_SECONDS_PER_CHECKPOINT", -1)
    monkeypatch.setattr(training, "cross_entropy", failing)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path)
    torch.testing.assert_close(trained(tmp_path), expected, atol=0, rtol=0)
    assert next(calls) < 14  # it did not start again


def test_dropout_rises_with_the_epochs_in_every_layer(tmp_path, monkeypatch):
    network, seen, loss = small(dropout=0.4), [], training.cross_entropy

    def watched(network, source, *arguments, **options):
        seen.append((len(source), network.decoder[-1].dropout.p))
        return loss(network, source, *arguments, **options)

    monkeypatch.setattr(training, "cross_entropy", watched)
    budget = Budget(None, epochs=1, dropout_epochs=0.5)
    train_transformer(network, *reversals(40), budget, tmp_path, Monitor())
    pairs, rates = np.array(seen).T
    assert rates == pytest.approx(np.minimum(0.4 * (pairs.cumsum() - pairs) / 20, 0.4))


def test_training_ends_when_its_minutes_are_spent(tmp_path, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(likelihood.time, "process_time", lambda: 10.0 * next(clock))
    train_transformer(small(), *reversals(40), Budget(1, epochs=1000), tmp_path, Monitor())
    assert next(clock) == 1 + 6


def test_the_minutes_before_an_interruption_still_count(tmp_path, monkeypatch):
    clock, calls, loss = itertools.count(), itertools.count(), training.cross_entropy

    def failing(*arguments, **options):
        if next(calls) == 4:
            raise KeyboardInterrupt
        return loss(*arguments, **options)

    monkeypatch.setattr(likelihood.time, "process_time", lambda: 10.0 * next(clock))
    monkeypatch.setattr(likelihood, "_SECONDS_PER_CHECKPOINT", -1)
    monkeypatch.setattr(training, "cross_entropy", failing)
    arguments = *reversals(40), Budget(1, epochs=1000), tmp_path, Monitor()
    with pytest.raises(KeyboardInterrupt):
        train_transformer(small(), *arguments)
    train_transformer(small(), *arguments)
    assert next(calls) == 6 + 1  # the updates of a minute, and the one that failed
