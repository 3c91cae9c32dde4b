"""The Transformer against torch's own layer, and against itself a prefix at a time."""

import torch
from torch import nn

from adnn_torch.nn.transformer import Layer, Memory, Past, Rotation, Transformer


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


def test_prefixes_of_any_lengths_go_on_together_as_they_would_alone():
    network, sentences = small().eval(), torch.tensor([[4, 5, 6], [7, 0, 0]])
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
