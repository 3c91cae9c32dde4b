"""The Transformer's tokens, and its training."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from adnn_torch import TrainingData
from adnn_torch.base.progress import Monitor
from adnn_torch.corpus.aligned_pairs import AlignedPairs
from adnn_torch.features import likelihood
from adnn_torch.features.rare_words import with_unknowns
from adnn_torch.features.transformer import training
from adnn_torch.features.transformer.budget import Budget
from adnn_torch.features.transformer.examples import Examples
from adnn_torch.features.transformer.packing import Packer
from adnn_torch.features.transformer.pieces import Pieces
from adnn_torch.features.transformer.scorer import TransformerScorer
from adnn_torch.features.transformer.training import guidance_loss, watched_heads
from adnn_torch.nn.transformer import Transformer
from adnn_torch.text.vocabulary import UNKNOWN
from tests.helpers import alignment_of, bitext_of, provenance_of


def reversals(count, folder=None, seed=0, longest=4):
    """Training data whose targets are their sources backwards, in capitals."""
    random = np.random.default_rng(seed)
    rows = [[*random.choice([*"abcdefgh"], random.integers(1, longest + 1))] for _ in range(count)]
    bitext = bitext_of([(row, [word.upper() for word in row[::-1]]) for row in rows])
    links = alignment_of([[(n, len(row) - 1 - n) for n in range(len(row))] for row in rows])
    return TrainingData(bitext, links, None, None, None, torch.device("cpu"), folder, Monitor())


def trained(data, dimension=16, dropout=0.0, reverse=False, **budget):
    torch.manual_seed(0)
    sizes = {"heads": 2, "hidden": 2 * dimension, "encoder_layers": 1}
    scorer = TransformerScorer(
        None, dimension, **sizes, dropout=dropout, training=budget, reverse=reverse
    )
    scorer.fit(data)
    return scorer


def packed(scorer, data, is_reversed=False):
    """All the pairs in one batch."""
    pairs = AlignedPairs.of(data.bitext, data.alignment)
    pairs = pairs.spelled(*scorer.pieces.of_words(data.bitext))
    pairs = pairs.reversed() if is_reversed else pairs
    (batch,) = Packer(pairs, 3 * pairs.size, is_reversed).batches(pairs, np.random.default_rng(0))
    return batch


@pytest.mark.parametrize("is_reversed", [False, True])
def test_packed_pairs_score_as_they_do_alone(is_reversed, tmp_path):
    data = reversals(30, tmp_path)
    scorer = trained(data, reverse=True, updates=3)
    batch = packed(scorer, data, is_reversed)
    assert len(batch.source) < 30
    alone = sum(scorer(data.hypotheses([row]))[0, int(is_reversed)] for row in range(30))
    tokens = len(data.bitext.source.sentences.values) + 30
    found = training.cross_entropy(scorer.network, batch, 0)
    assert found.item() == pytest.approx(-alone.item() / tokens, rel=1e-4)


def test_bfloat16_hardly_changes_the_loss_or_its_gradient(tmp_path):
    data, found = reversals(9, tmp_path), []
    scorer = trained(data, updates=0).requires_grad_()
    for halved in False, True:
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            loss = training.cross_entropy(scorer.network, packed(scorer, data), 0.1)
        gradients = torch.autograd.grad(loss, list(scorer.parameters()))
        found.append((loss.item(), torch.cat([gradient.flatten() for gradient in gradients])))
    (exact_loss, exact), (loss, gradient) = found
    assert loss == pytest.approx(exact_loss, rel=0.01)
    assert (gradient - exact).norm() < 0.1 * exact.norm()


def unpacked(batch):
    for number in range(1, batch.pairs + 1):
        f, e = batch.source_owners == number, batch.target_owners == number
        row = f.any(1).argmax()
        links = np.argwhere(batch.linked[row][f[row]][:, e[row]])
        yield tuple(batch.source[f][:-1]), tuple(batch.target[e][:-1]), str(links.tolist())


def test_batches_have_every_pair_once_with_its_links_and_little_padding():
    parts = [reversals(600, longest=12), reversals(3, longest=150, seed=1)]
    pairs = AlignedPairs.concatenate([AlignedPairs.of(d.bitext, d.alignment) for d in parts])
    batches = [*Packer(pairs, 500, False).batches(pairs, np.random.default_rng(0))]
    expected = Counter(
        (tuple(f), tuple(e), str(a.tolist())) for f, e, a in zip(*pairs, strict=True)
    )
    assert Counter(pair for batch in batches for pair in unpacked(batch)) == expected
    assert len({batch.linked.shape for batch in batches}) <= 4
    assert pairs.size > 0.85 * sum(batch.source.size + batch.target.size for batch in batches)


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
    assert pieces.of_words(bitext)[1].values.max() < outputs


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


def test_one_network_learns_to_reverse_sentences_in_both_directions(tmp_path):
    options = {"epochs": 24, "label_smoothing": 0, "reversed": 0.5, "recombined": 0}
    scorer, unseen = (
        trained(reversals(600, tmp_path), 32, reverse=True, **options),
        reversals(99, seed=1),
    )
    per_token = -scorer(unseen.hypotheses(range(99))).sum(0) / (len(unseen.alignment.values) + 99)
    assert (per_token < 0.35).all()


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


def examples_of(data, reverse=False, **budget):
    pieces = Pieces()
    return Examples(
        data, pieces, pieces.learn(data.bitext, 99, 9), Budget(**budget), reverse
    ), pieces


def test_pairs_are_drawn_by_their_weights_and_back_translated_ones_are_marked():
    data, pairs = reversals(1), [(["a"], ["A"])] * 100 + [(["b"], ["B"])] * 100
    links, provenance = alignment_of([[(0, 0)]] * 200), provenance_of([0] * 100 + [1] * 100, [1, 4])
    made_up = bitext_of([(["b"], ["A"])] * 500), alignment_of([[(0, 0)]] * 500)
    data = replace(data, bitext=bitext_of(pairs, provenance), alignment=links)
    examples, pieces = examples_of(
        replace(data, _back_translation=lambda: made_up), recombined=0, back_translated=1
    )
    batches = itertools.islice(examples.batches(200, 0), 200)
    met = Counter(source for batch in batches for source, _, _ in unpacked(batch))
    (a,), (b,) = pieces.spell(["a", "b"])
    assert met.keys() == {(a,), (b,), (b, 2)}
    assert [met[b,] / met[a,], met[b, 2] / met[a,]] == pytest.approx([4, 5], rel=0.15)
    torch.manual_seed(0)
    assert (with_unknowns(torch.full([1000], 2), examples.counts) == 2).sum() > 990


def test_made_up_pairs_come_with_many_epochs_and_go_at_the_end():
    assert Budget().shares(epochs=5, pairs=5000, spent=0)[0] == 0
    early, late, last = (Budget().shares(100, 5000, spent) for spent in (0.5, 0.9, 1))
    assert early[0] > late[0] > last[0] == 0
    assert early[1] > last[1] > 0


def test_a_large_corpus_needs_more_epochs_before_it_is_recombined():
    small, large, longer = (
        Budget().shares(epochs, pairs, spent=0)[0]
        for epochs, pairs in ((27, 5000), (27, 45_000), (100, 45_000))
    )
    assert large == 0 < min(small, longer)


def test_the_default_work_grows_with_the_corpus_and_is_shared_by_the_parameters():
    def updates(tokens, parameters=3e6, **budget):
        return Budget(**budget).planned_updates(tokens, parameters, tokens / 2500)

    assert updates(1e6) == pytest.approx(2 * updates(2.5e5), rel=0.01)
    assert updates(1e6) == pytest.approx(2 * updates(1e6, 6e6), rel=0.01)
    assert updates(1e8) == updates(1e9)
    assert (updates(1e6, epochs=500), updates(1e6, epochs=500, updates=7)) == (200_000, 7)


def test_more_work_buys_a_wider_network_unless_the_corpus_is_too_small_for_it():
    dimensions = [Budget(work=work).widths(1e6)[0] for work in (1e12, 5e13, 1e15)]
    assert dimensions == sorted(set(dimensions))
    assert Budget(work=1e15).widths(1000)[0] == dimensions[0]
    assert Budget(updates=5).widths(1e6) == Budget(minutes=5).widths(1e6) == Budget().widths(1e6)


def test_guidance_is_for_the_next_token_last_and_for_the_one_just_read_first():
    scores = torch.rand(2, 1, 3, 3, generator=torch.Generator().manual_seed(0))
    first, last = scores.softmax(2)  # over two source tokens and the end
    linked = functional.pad(torch.tensor([[[False], [True]]]), (0, 2, 0, 1))  # source 1, target 0
    following, just_read = -last[0, 1, 0].log().item(), -first[0, 1, 1].log().item()
    assert guidance_loss([first, last], linked).item() == pytest.approx(
        following + just_read, abs=1e-4
    )
    assert guidance_loss([last], linked).item() == pytest.approx(following, abs=1e-4)
    assert guidance_loss([first, last], linked & False) == 0


def test_guidance_turns_a_head_towards_the_linked_words(tmp_path):
    data, losses = reversals(300, tmp_path), []
    for guidance in 0, 1:
        scorer = trained(data, epochs=3, guidance=guidance)
        batch = packed(scorer, data)
        with watched_heads(scorer.network) as heads:
            training.cross_entropy(scorer.network, batch, 0)
        losses.append(guidance_loss(heads, torch.as_tensor(batch.linked)))
    assert losses[1] < 0.7 * losses[0]


def test_an_interrupted_training_resumes_to_the_same_network(tmp_path, monkeypatch):
    def state():
        options = {"updates": 30, "dropout_epochs": 0.2, "recombined": 0.5}
        return trained(reversals(40, tmp_path), dropout=0.2, reverse=True, **options).state_dict()

    expected, calls, loss = state(), itertools.count(), training.cross_entropy

    def failing(*arguments):
        if next(calls) == 25:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(likelihood, "_SECONDS_PER_CHECKPOINT", -1)
    monkeypatch.setattr(training, "cross_entropy", failing)
    with pytest.raises(KeyboardInterrupt):
        state()
    torch.testing.assert_close(state(), expected, atol=0, rtol=0)
    assert next(calls) == 31  # it did not start again


@pytest.mark.parametrize(
    ("given", "few_tokens", "most"), [(0.4, 1, 0.4), (None, 10**6, 0.3), (None, 1, 0.15)]
)
def test_dropout_rises_with_the_epochs_in_every_layer(
    tmp_path, monkeypatch, given, few_tokens, most
):
    monkeypatch.setattr("adnn_torch.features.transformer.budget._FEW_TOKENS", few_tokens)
    seen, loss = [], training.cross_entropy

    def watched(network, *arguments):
        seen.append(network.decoder[-1].dropout.p)
        return loss(network, *arguments)

    monkeypatch.setattr(training, "cross_entropy", watched)
    trained(reversals(400, tmp_path), dropout=given, epochs=1, dropout_epochs=0.5)
    shares = np.minimum(2 * np.arange(len(seen)) / len(seen), 1)
    assert seen == pytest.approx(most * shares, abs=0.03)


def test_only_real_pairs_lower_the_dropout(tmp_path, monkeypatch):
    monkeypatch.setattr("adnn_torch.features.transformer.budget._FEW_TOKENS", 1500)
    few, many = reversals(100, tmp_path / "few"), reversals(1000, tmp_path / "many")
    enlarged = replace(few, _back_translation=lambda: (many.bitext, many.alignment))
    scorers = [trained(d, dropout=None, updates=0, back_translated=10) for d in (enlarged, many)]
    assert [scorer.network.dropout.p for scorer in scorers] == [0.3, 0.15]


def test_minutes_become_updates_that_repeat_the_training(tmp_path, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(likelihood.time, "process_time", lambda: 10.0 * next(clock))
    timed = trained(reversals(40, tmp_path), dropout=0.2, minutes=2)
    assert timed.updates == 12
    monkeypatch.undo()
    for budget in {"updates": 12}, {"minutes": 2}:  # the second finds what the trial measured
        again = trained(reversals(40, tmp_path), dropout=0.2, **budget)
        torch.testing.assert_close(again.state_dict(), timed.state_dict(), atol=0, rtol=0)
