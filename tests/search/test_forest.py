"""The forest's algorithms against enumeration of all the derivations of small grammars."""

import functools
import itertools
import math
import random
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import logsumexp, softmax
from scipy.stats import chisquare

from adnn_torch import InputError, System
from adnn_torch.base.ragged import Ragged
from adnn_torch.grammar.fixed import FixedGrammar, Rule
from adnn_torch.search.first_pass import Request
from adnn_torch.search.partition import log_partitions_and_marginals
from adnn_torch.second_pass.reranker import Reranker
from adnn_torch.second_pass.settings import RerankerSettings
from adnn_torch.text.vocabulary import NULL
from adnn_torch.translator import Translator
from tests.end_to_end.test_api import Parsed
from tests.helpers import lines_of
from tests.search.test_search import all_derivations, first_pass_for

SENTENCES = ["a", "ab", "aba", "babb", "abcab"]


@pytest.fixture(scope="module", params=[(0, 2), (1, 3), (2, 5)], ids=["2-gram", "3-gram", "5-gram"])
def grammar(request, tmp_path_factory):
    seed, order = request.param
    return first_pass_for(seed, tmp_path_factory.mktemp("lm"), order)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return first_pass_for(1, tmp_path_factory.mktemp("lm"))[0]


@pytest.fixture(scope="module")
def batch(small):
    """Pruned forests of many lengths, some of them empty."""
    rng = random.Random(0)
    table = small.extract([rng.choices("abc", k=n % 13) for n in range(40)])
    return replace(small, pop_limit=3).forests(table)


def forest_of(first_pass, sentence):
    return System(Translator(first_pass)).forest(" ".join(sentence))


def arc_sets(forest):
    """Each derivation as a tuple of arcs."""
    heads, children = forest.heads.numpy(), forest.children.tolist()

    @functools.cache
    def below(node):
        return [
            (arc, *first, *second)
            for arc in np.flatnonzero(heads == node).tolist()
            for first, second in itertools.product(*map(below, children[arc]))
        ] or [()]

    return below(len(forest.spans) - 1)


def incidence(forest):
    """[derivations, arcs]"""
    derivations = arc_sets(forest)
    matrix = np.zeros((len(derivations), len(forest.scores)))
    for row, arcs in zip(matrix, derivations, strict=True):
        row[list(arcs)] = 1
    return torch.tensor(matrix)


def random_scores(forest):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(len(forest.scores), generator=generator, dtype=torch.float64)


def ngrams_of(words):
    padded = ("<s>", *words, "</s>")
    grams = (padded[i : i + n] for n in range(1, 5) for i in range(len(padded) - n + 1))
    return Counter(gram for gram in grams if gram != ("<s>",))


def string_probabilities(derivations, sharpness=1.0):
    strings = Counter()
    shares = softmax([sharpness * float(score) for score, _ in derivations])
    for (_, words), share in zip(derivations, shares, strict=True):
        strings[words] += share
    return strings


def test_the_forest_holds_the_grammars_derivations(grammar):
    first_pass, rules = grammar
    for sentence in SENTENCES:
        expected = all_derivations(sentence, rules, first_pass)
        forest, scores = forest_of(first_pass, sentence), [score for score, _ in expected]
        assert forest.log_partition().item() == pytest.approx(logsumexp(scores), abs=1e-3)
        no_scores = torch.zeros(len(forest.scores), dtype=torch.float64)
        assert forest.log_partition(no_scores).exp().item() == pytest.approx(len(expected))
        listed = forest.kbest(30, distinct=False)
        assert [h.score for h in listed] == pytest.approx(scores[:30], abs=1e-3)
        best_of_string = {words: score for score, words in reversed(expected)}
        assert best_of_string[tuple(forest.best().words)] == pytest.approx(scores[0], abs=1e-3)


@pytest.mark.parametrize("removed", [0, 0.2])
def test_sums_maxima_and_derivatives_under_any_scores(grammar, removed):
    forest = forest_of(grammar[0], "abab")
    uses, free = incidence(forest), random_scores(forest).requires_grad_()
    mask = torch.tensor(np.random.default_rng(0).random(len(free)) < removed)
    uses = uses[uses[:, mask].sum(1) == 0]
    totals, scores = uses @ free, free.masked_fill(mask, -math.inf)
    expected, values = totals.softmax(0) @ uses, free.detach().flip(0)

    def gradient(total, **options):
        return torch.autograd.grad(total, free, retain_graph=True, **options)[0]

    close, log_partition = torch.testing.assert_close, forest.log_partition(scores)
    close(log_partition, totals.logsumexp(0))
    close(forest.marginals(scores), expected)
    close(gradient(3 * log_partition), 3 * expected)
    close(gradient(forest.marginals(scores) @ values), gradient(expected @ values))
    close(
        gradient(gradient(log_partition, create_graph=True) @ values), gradient(expected @ values)
    )
    listed = [h.score for h in forest.kbest(20, scores, distinct=False)]
    assert listed == pytest.approx(totals.sort(descending=True).values[:20].tolist(), abs=1e-4)


@pytest.mark.parametrize("beam", [0, 1.5, math.inf])
def test_pruning_keeps_the_arcs_of_the_derivations_within_the_beam(small, beam):
    forest = forest_of(small, "abab")
    uses, scores = incidence(forest), random_scores(forest)
    totals = uses @ scores
    kept = uses[totals >= totals.max() - beam].any(0)
    pruned = forest.prune(beam, scores)
    assert pruned.scores.tolist() == scores[kept].float().tolist()
    remaining = totals[uses[:, ~kept].sum(1) == 0]
    assert pruned.log_partition().item() == pytest.approx(remaining.logsumexp(0).item(), abs=1e-4)
    assert pruned.best().words == forest.best(scores).words


def test_samples_follow_the_distribution(grammar):
    first_pass, rules = grammar
    strings = string_probabilities(all_derivations("aba", rules, first_pass))
    forests, count = first_pass.forests(first_pass.extract(["aba"])), 20_000
    samples = forests.samples(forests.scores, count, seed=1)
    drawn = Counter(tuple(samples.translation(h)) for h in range(count))
    assert drawn.keys() <= strings.keys()
    common = [words for words, share in strings.items() if share * count > 10]
    seen, expected = [drawn[w] for w in common], [count * strings[w] for w in common]
    assert chisquare([*seen, count - sum(seen)], [*expected, count - sum(expected)]).pvalue > 1e-3


def test_samples_have_true_scores_and_follow_the_seed(small):
    forest = forest_of(small, "abab")

    def texts(**options):
        return [h.text for h in forest.sample(20, **options)]

    for h in forest.sample(20, seed=1):
        assert h.features["lm"] == pytest.approx(small.lms[0].score([h.words])[0], abs=1e-3)
        assert sum(h.contributions.values()) == pytest.approx(h.score, abs=1e-3)
    assert texts(seed=1) == texts(seed=1) != texts(seed=2)
    torch.manual_seed(0)
    first, second = texts(), texts()
    torch.manual_seed(0)
    assert texts() == first != second


@pytest.mark.parametrize("sentence", ["a", "aba", "abcab"])
def test_ngram_posteriors_and_counts(grammar, sentence):
    first_pass, rules = grammar
    posteriors, counts, repeated = Counter(), Counter(), set()
    derivations = all_derivations(sentence, rules, first_pass)
    for words, share in string_probabilities(derivations, 0.5).items():
        for gram, count in ngrams_of(words).items():
            posteriors[gram] += share
            counts[gram] += share * count
            if count > 1 and len(gram) > 1:
                repeated.add(gram)

    forest, forests = (
        forest_of(first_pass, sentence),
        first_pass.forests(first_pass.extract([sentence])),
    )
    found = forest.ngram_posteriors(0.5 * forest.scores, threshold=0)
    listed = forests.ngram_posteriors(0.5 * forests.scores, threshold=0).listed(0)
    assert dict(zip(found, (count for *_, count in listed), strict=True)) == pytest.approx(
        counts, abs=1e-4
    )
    for gram, posterior in posteriors.items():
        highest = min(1, counts[gram]) if gram in repeated else posterior
        assert posterior - 1e-4 < found[gram] < highest + 1e-4

    for order in 1, 2, 3, 4:
        likely = forest.ngram_posteriors(0.5 * forest.scores, order=order, threshold=0.01)
        assert all(len(gram) <= order and counts[gram] > 0.0099 for gram in likely)
        assert likely.keys() >= {g for g, c in counts.items() if len(g) <= order and c > 0.02}
        assert likely == pytest.approx({gram: found[gram] for gram in likely}, abs=0.03)


def test_posteriors_of_more_words_than_one_block(small):
    words = [f"w{n}" for n in range(150)]
    grammar = FixedGrammar([Rule("a", [w], {"cost": -n / 50}) for n, w in enumerate(words)], 4)
    forest = forest_of(replace(small, grammar=grammar), "aa")
    shares = softmax([-1, *(-n / 50 for n in range(150))])  # the first copies the word
    found = forest.ngram_posteriors(order=1, threshold=0)
    assert [found[w,] for w in ["a", *words]] == pytest.approx(1 - (1 - shares) ** 2, abs=1e-5)


def test_a_beam_search_finds_each_prefixs_ngrams(batch):
    posteriors, sentence_ids = batch.ngram_posteriors(0.3 * batch.scores), np.arange(len(batch))
    tables = [{gram: p for gram, p, _ in posteriors.listed(n)} for n in sentence_ids]
    rows = [row.tolist() for row in batch.samples(batch.scores, 1, seed=0).words]
    for row in rows[::3]:
        row.insert(len(row) // 2, 999)  # leaves the forest, and comes back
    translations = Ragged.from_rows([[*row, NULL] for row in rows])
    along = Ragged(posteriors.along(sentence_ids, translations), translations.offsets)
    assert along.values[:, 3].max() > 0.1

    histories = posteriors.start(sentence_ids)
    for step, chosen in enumerate(translations.padded()[:, :8].T):
        found = {key[:3]: key[3] for key in zip(*posteriors.following(histories), strict=True)}
        for n, (table, row) in enumerate(zip(tables, rows, strict=True)):
            if step <= len(row):
                prefix = NULL, *row[:step]
                endings = {prefix[i:] for i in range(len(prefix) + 1)}
                expected = {
                    (n, len(g) - 1, g[-1]): p for g, p in table.items() if g[:-1] in endings
                }
                assert {key: p for key, p in found.items() if key[0] == n} == expected
                completed = [expected.get((n, order, chosen[n]), 0) for order in range(4)]
                assert along[n][step].tolist() == completed
        histories = posteriors.advance(histories, chosen)


def test_a_batch_agrees_with_its_sentences_alone(small, batch):
    scores = torch.tensor(batch.scores, requires_grad=True)
    log_partitions, marginals = log_partitions_and_marginals(batch, scores)
    (log_partitions * torch.arange(len(batch))).sum().backward()
    posteriors, pruned = batch.ngram_posteriors(batch.scores), batch.pruned(batch.scores, 2)
    for n in 0, 5, 12, 13, 38:
        sentence = batch.table.source_vocabulary.decode(batch.table.sentences[n])
        alone, arcs = forest_of(replace(small, pop_limit=3), sentence), batch.sentence_ids == n
        torch.testing.assert_close(log_partitions[n], alone.log_partition())
        torch.testing.assert_close(marginals[arcs], alone.marginals())
        torch.testing.assert_close(scores.grad[arcs], n * alone.marginals())
        own = sorted(posterior for _, posterior, _ in posteriors.listed(n))
        assert own == pytest.approx(sorted(alone.ngram_posteriors().values()), abs=1e-5)
        expected = alone.prune(2).log_partition().item()
        assert pruned.marginals(pruned.scores)[0][n] == pytest.approx(expected, abs=1e-4)


def test_results_do_not_depend_on_the_thread_count(small, batch):
    def results(threads):
        forests = replace(small, pop_limit=3, threads=threads).forests(batch.table)
        yield from (forests.children, forests.scores, *forests.marginals(forests.scores))
        yield forests.samples(forests.scores, 5, seed=1).words.values
        for ngrams in forests.ngram_posteriors(forests.scores).orders:
            yield from vars(ngrams).values()

    assert all(np.array_equal(*pair) for pair in zip(results(1), results(5), strict=True))


def test_keeping_the_forests_leaves_the_lists_as_they_were(small, batch):
    plain = replace(small, pop_limit=3).search(batch.table, 20, distinct=True)
    kept = replace(small, pop_limit=3).run(batch.table, Request(20, True, confidence=True)).kbest
    forests = replace(small, pop_limit=3).forests(batch.table)
    assert np.array_equal(kept.scores, plain.scores)
    assert np.array_equal(kept.words.values, plain.words.values)
    assert forests.kbest(forests.scores, 20, True).scores == pytest.approx(plain.scores, abs=1e-3)


def test_states_are_the_words_that_the_language_model_needs(small):
    forest = forest_of(small, "abab")
    heads, children = forest.heads.tolist(), forest.children.tolist()
    targets = dict(zip(forest.rule_arcs.tolist(), forest.rules.target_spellings, strict=True))
    yields = [{("<s>",)}] + [set() for _ in forest.spans[1:]]
    for arc, head in enumerate(heads):
        below = dict(zip(["[X1]", "[X2]"], (yields[child] for child in children[arc]), strict=True))
        parts = (below.get(symbol, [(symbol,)]) for symbol in targets.get(arc, below))
        yields[head] |= {sum(choice, ()) for choice in itertools.product(*parts)}

    assert max(len(right) for _, right in forest.lm_states) == 2
    for (left, right), strings in zip(forest.lm_states, yields, strict=True):
        for words in strings:
            assert list(words[: len(left)]) == left
            assert list(words[len(words) - len(right) :]) == right
    assert any(left for left, _ in forest.lm_states)


def test_an_empty_sentence_has_one_empty_derivation(small):
    forest = forest_of(small, "")
    assert (
        forest.log_partition().item() == len(forest.marginals()) == len(forest.model_scores()) == 0
    )
    assert [h.words for h in [forest.best(), *forest.prune(1).sample(2)]] == [[], [], []]
    assert forest.ngram_posteriors() == {("</s>",): 1, ("<s>", "</s>"): 1}
    assert forest.lm_states == [([], [])]
    assert "empty" in forest.show().body


def test_bad_scores_and_settings_are_explained(small):
    forest = forest_of(small, "ab")
    scores, nothing = forest.scores, forest.scores - math.inf
    for call, complaint in [
        (lambda: forest.marginals(scores[1:]), "one for each of"),
        (lambda: forest.best(scores.numpy()), "floating-point tensor"),
        (lambda: forest.best(scores.long()), "floating-point tensor"),
        (lambda: forest.log_partition(scores * math.nan), "NaN"),
        (lambda: forest.log_partition(scores + math.inf), "NaN"),
        (lambda: forest.best(nothing), "remove fewer arcs"),
        (lambda: forest.sample(1, nothing), "remove fewer arcs"),
        (lambda: forest.prune(1, nothing).best(), "remove fewer arcs"),
        (lambda: forest.sample(1, seed=-1), "seed is -1"),
        (lambda: forest.ngram_posteriors(order=5), "between 1 and 4"),
        (lambda: forest.prune(math.nan), "beam is nan"),
    ]:
        with pytest.raises(InputError, match=complaint):
            call()
    assert forest.log_partition(nothing).item() == -math.inf
    assert not forest.marginals(nothing).any()
    assert forest.ngram_posteriors(nothing) == {}
    assert "svg" in Parsed(forest.show(nothing).body).tags


def test_damaged_forests_are_refused(batch):
    for damage in (
        {"children": batch.children + 1},
        {"children": batch.children - 1},
        {"rules": batch.rules + 10**6},
        {"node_offsets": batch.node_offsets[1:]},
        {"lm": batch.lm[1:]},
    ):
        with pytest.raises(ValueError):
            replace(batch, **damage).marginals(batch.scores)


def test_arc_scores_carry_gradients_to_the_model(adnn_run, corpus):
    system = System.load(adnn_run.folder / "model", threads=1)
    sentence = " ".join(lines_of(corpus / "dev.syn")[0].split()[:3])
    forest, parameters = system.forest(sentence), list(system.model.requires_grad_().parameters())
    torch.testing.assert_close(forest.model_scores(), forest.scores, atol=1e-4, rtol=1e-4)

    everything = system._first_pass.search(system._first_pass.extract([sentence.split()]), 10**6)
    total = system.model(system.model.derivations(everything)).logsumexp(0)
    found = torch.autograd.grad(forest.log_partition(forest.model_scores()), parameters)
    assert 1 < len(everything) < 10**6
    assert sum(gradient.any() for gradient in found) > 2
    torch.testing.assert_close(found, torch.autograd.grad(total, parameters), atol=1e-3, rtol=1e-3)


def test_the_picture_shows_rules_with_their_probabilities(small):
    rules = [
        Rule(["<b>"], ["<i>"], {"cost": math.log(3)}),
        Rule(["<b>"], ["x"], {"cost": 0}),
        Rule(["a", 1], [1, "y"], {"cost": 0}),
    ]
    forest = forest_of(replace(small, grammar=FixedGrammar(rules, 4)), ["a", "<b>"])
    scores = torch.zeros(len(forest.scores))
    scores[forest.rule_arcs] = forest.rules.dense("cost", "pass_through") @ torch.tensor([1, -99.0])
    page = forest.show(scores, most=3).body
    assert Parsed(page).text.startswith("1.00 [1:2] y\n0.75 <i>\n0.25 x\na\n0\n<b>\n1\n")
    assert re.findall('"bold">([^<]*)', page) == ["1.00 [1:2] y", "0.75 &lt;i&gt;"]
    assert "0.25 x" not in forest.show(scores, most=0).body


def test_confidence_is_each_words_posterior(grammar):
    first_pass, rules = grammar
    derivations = all_derivations("abab", rules, first_pass)
    strings = string_probabilities(derivations, 0.3 / first_pass.model.nat)
    posteriors = {w: sum(p for words, p in strings.items() if w in words) for w in "abwxyz"}
    reranker = Reranker(RerankerSettings(30), first_pass.model, {}, {}, {}, None)
    reranker.vector *= -1
    for system in System(Translator(first_pass)), System(Translator(first_pass, reranker)):
        forced = system.force("a b a b", " ".join(derivations[-1][1]))
        for h in forced, system.forest("a b a b").best(), *system.kbest("a b a b"):
            assert h.confidence == pytest.approx([posteriors[w] for w in h.words], abs=2e-4)


def test_confidence_does_not_depend_on_the_scale_of_the_weights(tmp_path):
    system = System(Translator(first_pass_for(1, tmp_path)[0]))
    before = system.kbest("a b a b")[0].confidence
    system.model.weights["dense"].data *= 7
    assert system.kbest("a b a b")[0].confidence == pytest.approx(before, abs=1e-4)


def test_the_program_lists_confidences_and_shades_by_them(adnn_run, corpus, program, tmp_path):
    sources = [*lines_of(corpus / "dev.syn")[:3], ""]
    model, stdin = f"model={adnn_run.folder / 'model'}", "\n".join([*sources, ""]).encode()
    settings = model, "nbest=2", "distinct=true", "trees=true"
    lines = program("decode", *settings, "confidence=true", "html=page.html", stdin=stdin).out
    rows = [line.rpartition(" ||| ") for line in lines.splitlines()]
    assert [row[0] for row in rows] == program("decode", *settings, stdin=stdin).out.splitlines()
    lists = [adnn_run.system.kbest(source, 2) for source in sources]
    for row, h in zip(rows, itertools.chain(*lists), strict=True):
        assert list(map(float, row[2].split())) == pytest.approx(h.confidence, abs=1e-3)

    shades = re.findall(r"rgba\(.*?,([.\d]+)\)", (tmp_path / "page.html").read_text())
    doubts = [0.7 * (1 - p) for hypotheses in lists for p in hypotheses[0].confidence]
    assert list(map(float, shades)) == pytest.approx(doubts, abs=0.01)
    assert program("decode", model, "confidence=true", stdin=b"x\n").out.endswith(" ||| 1.000\n")
    assert "would be ignored" in program("decode", model, "export=e", "confidence=true").error


def test_forward_products_need_no_third_derivative(small):
    forest = forest_of(small, "aba")
    scores, uses = random_scores(forest), incidence(forest)
    expected = torch.autograd.functional.hvp(lambda s: (uses @ s).logsumexp(0), scores, scores)[1]
    for product, function in ("hvp", forest.log_partition), ("jvp", forest.marginals):
        found = getattr(torch.autograd.functional, product)(function, scores, scores)[1]
        assert torch.allclose(found, expected)

    scores.requires_grad_()
    (second,) = torch.autograd.grad(forest.marginals(scores)[0], scores, create_graph=True)
    with pytest.raises(NotImplementedError):
        second[0].backward()
