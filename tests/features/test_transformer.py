"""The Transformer against torch's own, its optimiser against an SVD, and its training."""

import itertools

import numpy as np
import pytest
import torch
from torch import nn

from adnn_torch.base.progress import Monitor
from adnn_torch.base.ragged import Ragged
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
from adnn_torch.nn.layers import ByteDropout
from adnn_torch.nn.transformer import Layer, Memory, Past, Rotation, Transformer, as_rows
from adnn_torch.optim.muon import orthogonalised
from adnn_torch.text.vocabulary import UNKNOWN
from tests.helpers import bitext_of


def small(dropout=0.0, dimension=16):
    torch.manual_seed(0)
    network = Transformer(dimension, 2, 2 * dimension, (1, 2), dropout)
    network.resize(12, 12)
    return network


def test_a_layer_equals_torchs_own():
    ours = Layer(16, 2, 32, nn.Dropout(0), decodes=True)
    ours.own_attention.rotation.frequencies.zero_()  # torch's has no positions
    theirs = nn.TransformerDecoderLayer(16, 2, 32, 0.0, batch_first=True, norm_first=True)
    for name, parameter in theirs.named_parameters():
        if "bias" in name:
            parameter.data.zero_()
    pairs = (ours.own_attention, theirs.self_attn), (ours.source_attention, theirs.multihead_attn)
    for own, other in pairs:
        other.in_proj_weight.data = torch.cat([own.queries.weight, own.keys_and_values.weight])
        other.out_proj.weight = own.output.weight
    theirs.linear1.weight, theirs.linear2.weight = (ours.feed_forward[n].weight for n in (1, 3))
    states, source = torch.randn(3, 5, 16), torch.randn(3, 4, 16)
    causal, real = (
        torch.ones(5, 5, dtype=bool).tril(),
        torch.arange(4) < torch.tensor([[4], [1], [2]]),
    )
    memory = ours.source_attention.keys_and_values(source), real[:, None]
    expected = theirs(states, source, tgt_mask=~causal, memory_key_padding_mask=~real)
    rows, _ = ours(states.flatten(0, 1), states.shape[:2], causal[None], None, memory)
    torch.testing.assert_close(rows, expected.flatten(0, 1))


def test_a_rotated_score_is_that_of_a_rotation_matrix_for_the_distance():
    torch.manual_seed(0)
    queries, keys, rotation = torch.randn(2, 6), torch.randn(5, 6), Rotation(6)
    turned_queries, turned_keys = rotation(queries, keys)
    quarter_turn = torch.tensor([[0.0, -1], [1, 0]])
    one_place = torch.block_diag(*(quarter_turn * rate for rate in (1, 0.1, 0.01)))
    expected = [
        [query @ torch.matrix_exp((j - i) * one_place) @ key for j, key in enumerate(keys)]
        for i, query in enumerate(queries, start=3)
    ]
    torch.testing.assert_close(turned_queries @ turned_keys.T, torch.tensor(expected))


def test_the_rows_that_bfloat16_adds_change_neither_loss_nor_gradient():
    network = small()
    source, target = torch.tensor([[4, 5, 6], [7, 0, 0]]), torch.tensor([[8, 0], [9, 10]])
    found = []
    for halved in False, True:
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            assert len(as_rows(torch.ones(2, 3, 16))) == (64 if halved else 6)
            loss = training._loss(network, source, target, smoothing=0.1)
        gradients = torch.autograd.grad(loss, list(network.parameters()))
        found.append((loss.item(), torch.cat([gradient.flatten() for gradient in gradients])))
    (exact_loss, exact), (loss, gradient) = found
    assert loss == pytest.approx(exact_loss, rel=0.01)
    assert (gradient - exact).norm() < 0.1 * exact.norm()


@pytest.mark.parametrize("positions", ["rotary", "sinusoids"])
def test_prefixes_of_any_lengths_go_on_together_as_they_would_alone(positions):
    network, sentences = small().eval(), torch.tensor([[4, 5, 6], [7, 0, 0]])
    if positions == "sinusoids":
        network.use_sinusoids()
    memory = network.encode(sentences, sentences != 0)
    prefixes, pasts, expected = [[0, 4, 9, 8, 5], [0, 6]], [], []
    for row, prefix in enumerate(prefixes):
        words = sentences[row : row + 1, : 3 - 2 * row]
        alone, tokens = network.encode(words, words != 0), torch.tensor([prefix])
        expected.append(network.decode(tokens, alone, None)[0][0, -1])
        own = Memory([layer[row : row + 1] for layer in memory.keys_and_values], memory.real[[row]])
        pasts.append(network.decode(tokens[:, :-1], own, None)[1])
    found, _ = network.decode(torch.tensor([[5], [6]]), memory, Past.joined(pasts))
    torch.testing.assert_close(found[:, 0], torch.stack(expected))


def test_a_repeated_word_reads_differently_for_each_count():
    network, sentences = small().eval(), torch.tensor([[4, 4, 0], [4, 4, 4]])
    states, _ = network.decode(sentences[:, :1], network.encode(sentences, sentences != 0), None)
    assert not torch.allclose(*states, atol=1e-3)


def test_the_decoder_knows_the_order_of_the_tokens_that_it_has_read():
    torch.manual_seed(0)
    network = Transformer(16, 2, 32, (1, 1), 0)  # a second layer would learn it from the mask
    network.resize(12, 12)
    sentences, prefixes = torch.tensor([[4], [4]]), torch.tensor([[5, 6, 7], [6, 5, 7]])
    states, _ = network.decode(prefixes, network.encode(sentences, sentences != 0), None)
    assert not torch.allclose(*states[:, -1], atol=1e-3)


def test_joining_drops_the_padding_that_no_prefix_needs():
    past = Past([torch.arange(4.0).view(1, 4, 1)], torch.tensor([[False, False, True, True]]))
    joined = Past.joined([past, Past([torch.full((1, 1, 1), 9.0)], torch.tensor([[True]]))])
    assert joined.keys_and_values[0][..., 0].tolist() == [[2, 3], [0, 9]]
    assert joined.real.tolist() == [[True, True], [False, True]]


def test_dropout_drops_its_share_everywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = ByteDropout(0.25)(torch.ones(20_001, 8))
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.25] * 8, abs=0.015)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_their_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ orthogonalised(torch.stack([matrix.flip(0) * 9, matrix]))[1] @ right.T
    torch.testing.assert_close(inner, inner.diag().diag(), atol=1e-4, rtol=0)
    assert 0.65 < inner.diag().min() <= inner.diag().max() < 1.25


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


def test_a_scorer_that_has_loaded_sinusoids_refuses_rotary_positions():
    scorer = TransformerScorer(None, dimension=8, hidden=8)
    outputs = scorer.pieces.learn(bitext_of([(["x"], ["y"])]), 9, 9)
    scorer.network.resize(len(scorer.pieces), outputs)
    rotary = scorer.state_dict()
    scorer.load_state_dict({name: rotary[name] for name in rotary if "rotation" not in name})
    with pytest.raises(ValueError, match="has sinusoids"):
        scorer.load_state_dict(rotary, strict=False)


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
    assert training._loss(network.eval(), *pairs, smoothing=0) < 0.3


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
            training._loss(network, *pairs, smoothing=0)
        losses.append(guidance_loss(heads, links.matrix(np.arange(300))))
    assert losses[1] < 0.7 * losses[0]


def test_an_interrupted_training_resumes_to_the_same_network(tmp_path, monkeypatch):
    def trained(folder):
        network = small(dropout=0.2)
        budget = Budget(None, 0.5, dropout_epochs=0.2)
        train_transformer(network, *reversals(40), budget, folder, Monitor())
        return network.state_dict()

    expected, calls, loss = trained(tmp_path), itertools.count(), training._loss

    def failing(*arguments, **options):
        if next(calls) == 6:
            raise KeyboardInterrupt
        return loss(*arguments, **options)

    monkeypatch.setattr(training, "_SECONDS_PER_CHECKPOINT", -1)
    monkeypatch.setattr(training, "_loss", failing)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path)
    torch.testing.assert_close(trained(tmp_path), expected, atol=0, rtol=0)
    assert next(calls) < 14  # it did not start again


def test_dropout_rises_with_the_epochs_in_every_layer(tmp_path, monkeypatch):
    network, seen, loss = small(dropout=0.4), [], training._loss

    def watched(network, source, *arguments, **options):
        seen.append((len(source), network.decoder[-1].dropout.p))
        return loss(network, source, *arguments, **options)

    monkeypatch.setattr(training, "_loss", watched)
    budget = Budget(None, epochs=1, dropout_epochs=0.5)
    train_transformer(network, *reversals(40), budget, tmp_path, Monitor())
    pairs, rates = np.array(seen).T
    assert rates == pytest.approx(np.minimum(0.4 * (pairs.cumsum() - pairs) / 20, 0.4))


def test_training_ends_when_its_minutes_are_spent(tmp_path, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(training.time, "process_time", lambda: 10.0 * next(clock))
    train_transformer(small(), *reversals(40), Budget(1, epochs=1000), tmp_path, Monitor())
    assert next(clock) == 1 + 6


def test_the_minutes_before_an_interruption_still_count(tmp_path, monkeypatch):
    clock, calls, loss = itertools.count(), itertools.count(), training._loss

    def failing(*arguments, **options):
        if next(calls) == 4:
            raise KeyboardInterrupt
        return loss(*arguments, **options)

    monkeypatch.setattr(training.time, "process_time", lambda: 10.0 * next(clock))
    monkeypatch.setattr(training, "_SECONDS_PER_CHECKPOINT", -1)
    monkeypatch.setattr(training, "_loss", failing)
    arguments = *reversals(40), Budget(1, epochs=1000), tmp_path, Monitor()
    with pytest.raises(KeyboardInterrupt):
        train_transformer(small(), *arguments)
    train_transformer(small(), *arguments)
    assert next(calls) == 6 + 1  # the updates of a minute, and the one that failed
