"""The Transformer against torch's own layer, and against itself a prefix at a time."""

import pytest
import torch
from torch import nn

from adnn_torch.nn.attention import NO_SLOT, Padded, Rotation
from adnn_torch.nn.prefix_cache import Prefixes
from adnn_torch.nn.transformer import Layer, Transformer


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
    memory = Padded(states.shape[:2], real[:, None], ours.source_attention.keys_and_values(source))
    expected = theirs(states, source, tgt_mask=~causal, memory_key_padding_mask=~real)
    rows = ours(states.flatten(0, 1), Padded(states.shape[:2], causal[None]), memory)
    torch.testing.assert_close(rows, expected.flatten(0, 1))


def test_a_rotated_score_is_that_of_a_rotation_matrix_for_the_distance():
    torch.manual_seed(0)
    queries, keys, rotation = torch.randn(5, 6), torch.randn(5, 6), Rotation(6)
    turned_queries, turned_keys = rotation(queries, keys, torch.arange(5))
    quarter_turn = torch.tensor([[0.0, -1], [1, 0]])
    one_place = torch.block_diag(*(quarter_turn * rate for rate in (1, 0.1, 0.01)))
    expected = [
        [query @ torch.matrix_exp((j - i) * one_place) @ key for j, key in enumerate(keys)]
        for i, query in enumerate(queries)
    ]
    torch.testing.assert_close(turned_queries @ turned_keys.T, torch.tensor(expected))


@pytest.mark.parametrize("rows", [3, 21])  # the latter are padded for oneDNN
def test_any_prefixes_go_on_together_as_they_would_alone(rows):
    network, sentences = small().eval(), torch.tensor([[4, 5, 6], [7, 0, 0]])
    memory = network.encode(sentences, sentences != 0)
    cache, prefixes = network.cache_for(memory), Prefixes.empty(2, sentences.device)
    read = [[], []]
    for _ in range(40):
        chosen, tokens = torch.randint(len(read), (rows,)), torch.randint(12, (rows,))
        with torch.no_grad():
            logits, longer = network.step(tokens, memory, cache, prefixes.take(chosen))
        # Two old prefixes stay among the new ones, so their lengths differ.
        old = torch.randint(len(read), (2,))
        new = [[*read[row], token] for row, token in zip(chosen, tokens.tolist(), strict=True)]
        prefixes = Prefixes.joined([longer, prefixes.take(old)])
        read = new + [read[row] for row in old]
        words = sentences[longer.sentence_ids[:1]]
        words = words[words != 0][None]
        alone = network.decode(torch.tensor(read[:1]), network.encode(words, words != 0))
        torch.testing.assert_close(logits[0], network.logits(alone[0, -1]))
    assert max(map(len, read)) > 16


def test_a_repeated_word_reads_differently_for_each_count():
    network, sentences = small().eval(), torch.tensor([[4, 4, 0], [4, 4, 4]])
    states = network.decode(sentences[:, :1], network.encode(sentences, sentences != 0))
    assert not torch.allclose(*states, atol=1e-3)


def test_the_decoder_knows_the_order_of_the_tokens_that_it_has_read():
    torch.manual_seed(0)
    network = Transformer(16, 2, 32, (1, 1), 0)  # a second layer would learn it from the mask
    network.resize(12, 12)
    sentences, prefixes = torch.tensor([[4], [4]]), torch.tensor([[5, 6, 7], [6, 5, 7]])
    states = network.decode(prefixes, network.encode(sentences, sentences != 0))
    assert not torch.allclose(*states[:, -1], atol=1e-3)


def test_joining_drops_the_padding_that_no_prefix_needs():
    first = Prefixes(torch.tensor([0]), torch.tensor([[NO_SLOT, NO_SLOT, 2, 3]]))
    joined = Prefixes.joined([first, Prefixes(torch.tensor([1]), torch.tensor([[9]]))])
    assert joined.slots.tolist() == [[2, 3], [NO_SLOT, 9]]
