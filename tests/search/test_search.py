"""The decoder against exhaustive search."""

import functools
import itertools
import os
import random
import signal
import threading
from dataclasses import replace

import numpy as np
import pytest

from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Text
from adnn_torch.display.hypothesis import hypotheses_of
from adnn_torch.grammar.fixed import FixedGrammar, Rule
from adnn_torch.lm.model import LanguageModel
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.search.forced import force
from adnn_torch.search.kbest import search
from adnn_torch.translator import Translator

WEIGHTS = {"lm": 0.7, "glue": -0.4, "words": 0.3, "pass_through": -1.0, "cost": 1.0}
SHAPES = [(0,), (0,), (0, 0), (1, 0), (0, 1), (0, 1, 0), (1, 0, 2), (0, 1, 0, 2), (1, 0, 2, 0)]
MAX_SPAN = 4


def random_rules(rng):
    rules = []
    for shape in SHAPES * 2:
        source = [symbol or rng.choice("ab") for symbol in shape]
        target = [s for s in source if isinstance(s, int)] + rng.choices(
            "wxyz", k=rng.randint(0, 3)
        )
        rng.shuffle(target)
        rules.append(Rule(source, target, {"cost": rng.uniform(-2, 1)}))
    return rules


def translator_for(seed, tmp_path, order=3, **weights):
    rng = random.Random(seed)
    text = Text.of([rng.choices("wxyz", [8, 4, 2, 1], k=rng.randint(1, 6)) for _ in range(30)])
    lm, rules = LanguageModel.estimate(text, order, tmp_path), random_rules(rng)
    model = AdditiveModel(WEIGHTS | weights)
    return Translator(FixedGrammar(rules, MAX_SPAN), lm, model, pop_limit=10**6), rules


def all_derivations(sentence, rules, translator):
    """(score, words) of each, best first, by enumerating trees and scoring whole strings."""
    weights = translator.model.dense_weights

    def bindings(source, begin, end):
        if not source:
            yield from [()] * (begin == end)
        elif isinstance(source[0], int):
            for middle in range(begin + 1, end + 1):
                yield from (((begin, middle), *rest) for rest in bindings(source[1:], middle, end))
        elif begin < end and sentence[begin] == source[0]:
            yield from bindings(source[1:], begin + 1, end)

    @functools.cache
    def inside(begin, end):
        found = [(weights["pass_through"], (sentence[begin],))] * (end == begin + 1)
        for rule in rules if end - begin <= MAX_SPAN else ():
            for spans in bindings(rule.source, begin, end):
                for children in itertools.product(*(inside(*span) for span in spans)):
                    words = [
                        (s,) if isinstance(s, str) else children[s - 1][1] for s in rule.target
                    ]
                    found.append(
                        (rule.features["cost"] + sum(c[0] for c in children), sum(words, ()))
                    )
        return found

    def prefix(end):
        yield from inside(0, end)
        for middle in range(1, end):
            for (a, left), (b, right) in itertools.product(prefix(middle), inside(middle, end)):
                yield a + b + weights["glue"], left + right

    found = list(prefix(len(sentence)))
    lm = translator.lm.score([words for _, words in found])
    scored = (
        (s + weights["lm"] * p + weights["words"] * len(w), w)
        for (s, w), p in zip(found, lm, strict=True)
    )
    return sorted(scored, reverse=True)


@pytest.mark.parametrize(
    ("seed", "order", "lm_weight"),
    [(0, 2, 0.7), (1, 3, 0.7), (2, 4, 2.0), (3, 6, 0.7), (4, 3, 0.0), (5, 3, -0.5)],
)
def test_kbest_lists_are_those_of_exhaustive_search(seed, order, lm_weight, tmp_path):
    translator, rules = translator_for(seed, tmp_path, order, lm=lm_weight)
    for sentence in "a", "ab", "aba", "babb", "abcab":
        expected, table = all_derivations(sentence, rules, translator), translator.table([sentence])
        everything = translator.search(table, k=10**6)
        assert everything.scores == pytest.approx([score for score, _ in expected], abs=2e-3)
        assert sorted(tuple(everything.translation(h)) for h in range(len(everything))) == sorted(
            w for _, w in expected
        )

        best_of_string = {words: score for score, words in reversed(expected)}
        distinct = translator.search(table, k=10**6, distinct=True)
        found = {tuple(distinct.translation(h)): distinct.scores[h] for h in range(len(distinct))}
        assert len(found) == len(distinct)
        assert found == pytest.approx(best_of_string, abs=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_forced_decoding_finds_each_strings_best_derivation(seed, tmp_path):
    translator, rules = translator_for(seed, tmp_path)
    best_of_string = {w: s for s, w in reversed(all_derivations("abab", rules, translator))}
    for words in random.Random(0).sample(sorted(best_of_string), 25):
        (found,) = hypotheses_of(force(translator, "abab", words), translator)
        assert found.score == pytest.approx(best_of_string[words], abs=1e-3)
        assert (
            tuple(node.target[i] for piece in found.pieces for node, i in piece.leaves()) == words
        )
    assert force(translator, "abab", ["w", "unreachable"]) is None


def test_pruned_hypotheses_have_true_features_and_derivations(tmp_path):
    translator, _ = translator_for(1, tmp_path)
    translator.pop_limit = 2
    for h in hypotheses_of(
        translator.search(translator.table(["abbabaababcabba"]), 50), translator
    ):
        assert h.features["lm"] == pytest.approx(translator.lm.score([h.words])[0], abs=1e-3)
        assert sum(h.contributions.values()) == pytest.approx(h.score, abs=1e-3)
        assert [node.target[i] for piece in h.pieces for node, i in piece.leaves()] == h.words
        assert [p.span[0] for p in h.pieces] + [15] == [0] + [p.span[1] for p in h.pieces]


def test_output_does_not_depend_on_the_thread_count(tmp_path):
    translator, _ = translator_for(2, tmp_path)
    rng, translator.pop_limit = random.Random(0), 3
    table = translator.table([rng.choices("abc", k=rng.randint(0, 20)) for _ in range(200)])
    one, many = (replace(translator, threads=n).search(table, 20) for n in (1, 5))
    assert np.array_equal(one.scores, many.scores)
    assert np.array_equal(one.words.values, many.words.values)
    assert np.array_equal(one.use_sites, many.use_sites)


def test_candidate_scores_tell_places_apart(tmp_path):
    translator, _ = translator_for(0, tmp_path)
    translator.grammar = FixedGrammar([Rule("a", word, {"cost": 0}) for word in "wx"], 4)
    table = translator.table(["aa"])
    rules, sites = table.candidates(0, 1)
    wanted = [
        table.describe(r)[1] == ["xw"[table.sites.positions[s, 0]]]
        for r, s in zip(rules, sites, strict=True)
    ]
    scores = replace(translator.model.scores(table), candidates=100 * np.array(wanted, np.float32))
    assert search(table, translator.lms, scores).best() == [["x", "w"]]


def test_bad_arrays_raise_instead_of_crashing(tmp_path):
    translator, _ = translator_for(0, tmp_path)
    table = translator.table(["abab"])
    scores, rules, sites = translator.model.scores(table), table.rules, table.sites
    bad_scores = [
        replace(scores, rules=scores.rules[:-1]),
        replace(scores, rules=scores.rules * np.nan),
        replace(scores, rules=scores.rules[None]),
        replace(scores, lm_weights={"lm": 1e35}),
        replace(scores, candidates=np.zeros(1, np.float32)),
    ]
    targets = rules.targets
    bad_tables = [
        replace(table, rules=replace(rules, offsets=rules.offsets[::-1].copy())),
        replace(table, rules=replace(rules, patterns=np.minimum(rules.patterns, 1))),
        replace(
            table, rules=replace(rules, targets=Ragged(targets.values * 0 + 1, targets.offsets))
        ),
        replace(
            table,
            rules=replace(
                rules,
                targets=Ragged(np.where(targets.values > 2, 999, targets.values), targets.offsets),
            ),
        ),
        replace(table, sites=replace(sites, patterns=sites.patterns + 99)),
        replace(table, sites=replace(sites, positions=sites.positions + 3)),
    ]
    for broken in [(table, s) for s in bad_scores] + [(t, scores) for t in bad_tables]:
        with pytest.raises((ValueError, TypeError)):
            search(broken[0], translator.lms, broken[1])


def test_a_cyclic_unary_rule_is_refused(tmp_path):
    translator, _ = translator_for(0, tmp_path)
    translator.grammar = FixedGrammar([Rule("a", "w", {"cost": 0})], 4)
    table = translator.table(["a"])
    cyclic = replace(table, rules=replace(table.rules, patterns=np.ones_like(table.rules.patterns)))
    with pytest.raises(ValueError, match="apply to itself"):
        translator.search(cyclic)


def test_ctrl_c_interrupts_the_search(tmp_path):
    translator, _ = translator_for(0, tmp_path)
    translator.pop_limit, translator.threads = 3000, 2
    table, finished = translator.table(["ab" * 100] * 2000), []  # minutes of work
    scores = translator.model.scores(table)
    assert table.core
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt) as stop:
        finished.append(search(table, translator.lms, scores, pop_limit=3000, threads=2))
    assert not finished
    assert any(entry.name == "search" for entry in stop.traceback)
