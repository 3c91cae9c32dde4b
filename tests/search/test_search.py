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
from adnn_torch.display.hypothesis import derived_hypotheses
from adnn_torch.grammar.fixed import FixedGrammar, Rule
from adnn_torch.lm.model import LanguageModel
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.search.forced import force
from adnn_torch.search.kbest import KBest, cube_pruning
from adnn_torch.text.source import Source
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


def first_pass_for(seed, tmp_path, order=3, **weights):
    rng = random.Random(seed)
    text = Text.of([rng.choices("wxyz", [8, 4, 2, 1], k=rng.randint(1, 6)) for _ in range(30)])
    lm, rules = LanguageModel.estimate(text, order, tmp_path), random_rules(rng)
    model = AdditiveModel(WEIGHTS | weights)
    return FirstPass(FixedGrammar(rules, MAX_SPAN), [lm], model, pop_limit=10**6), rules


def all_derivations(sentence, rules, first_pass):
    """(score, words) of each, best first, by enumerating trees and scoring whole strings."""
    weights = first_pass.model.dense_weights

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
    lm = first_pass.lms[0].score([words for _, words in found])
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
    first_pass, rules = first_pass_for(seed, tmp_path, order, lm=lm_weight)
    for sentence in "a", "ab", "aba", "babb", "abcab":
        expected, table = (
            all_derivations(sentence, rules, first_pass),
            first_pass.extract([sentence]),
        )
        everything = first_pass.search(table, k=10**6)
        assert everything.scores == pytest.approx([score for score, _ in expected], abs=2e-3)
        assert sorted(tuple(everything.translation(h)) for h in range(len(everything))) == sorted(
            w for _, w in expected
        )

        best_of_string = {words: score for score, words in reversed(expected)}
        distinct = first_pass.search(table, k=10**6, distinct=True)
        found = {tuple(distinct.translation(h)): distinct.scores[h] for h in range(len(distinct))}
        assert len(found) == len(distinct)
        assert found == pytest.approx(best_of_string, abs=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_forced_decoding_finds_each_strings_best_derivation(seed, tmp_path):
    first_pass, rules = first_pass_for(seed, tmp_path)
    best_of_string = {w: s for s, w in reversed(all_derivations("abab", rules, first_pass))}
    for words in random.Random(0).sample(sorted(best_of_string), 25):
        (found,) = derived_hypotheses(
            force(first_pass, Source("abab"), words), Translator(first_pass)
        )
        assert found.score == pytest.approx(best_of_string[words], abs=1e-3)
        assert (
            tuple(node.target[i] for piece in found.pieces for node, i in piece.leaves()) == words
        )
    assert force(first_pass, Source("abab"), ["w", "unreachable"]) is None


def test_pruned_hypotheses_have_true_features_and_derivations(tmp_path):
    first_pass, _ = first_pass_for(1, tmp_path)
    first_pass.pop_limit = 2
    for h in derived_hypotheses(
        first_pass.search(first_pass.extract(["abbabaababcabba"]), 50), Translator(first_pass)
    ):
        assert h.features["lm"] == pytest.approx(first_pass.lms[0].score([h.words])[0], abs=1e-3)
        assert sum(h.contributions.values()) == pytest.approx(h.score, abs=1e-3)
        assert [node.target[i] for piece in h.pieces for node, i in piece.leaves()] == h.words
        assert [p.span[0] for p in h.pieces] + [15] == [0] + [p.span[1] for p in h.pieces]


def test_output_does_not_depend_on_the_thread_count(tmp_path):
    first_pass, _ = first_pass_for(2, tmp_path)
    rng, first_pass.pop_limit = random.Random(0), 3
    table = first_pass.extract([rng.choices("abc", k=rng.randint(0, 20)) for _ in range(200)])
    one, many = (replace(first_pass, threads=n).search(table, 20) for n in (1, 5))
    assert np.array_equal(one.scores, many.scores)
    assert np.array_equal(one.words.values, many.words.values)
    assert np.array_equal(one.use_sites, many.use_sites)


def test_candidate_scores_tell_places_apart(tmp_path):
    first_pass, _ = first_pass_for(0, tmp_path)
    first_pass.grammar = FixedGrammar([Rule("a", word, {"cost": 0}) for word in "wx"], 4)
    table = first_pass.extract(["aa"])
    rules, sites = table.candidates(0, 1)
    wanted = [
        table.describe(r)[1] == ["xw"[table.sites.positions[s, 0]]]
        for r, s in zip(rules, sites, strict=True)
    ]
    scores = replace(first_pass.model.scores(table), candidates=100 * np.array(wanted, np.float32))
    assert KBest.of(table, cube_pruning(table, first_pass.lms, scores, pop_limit=9)).best() == [
        ["x", "w"]
    ]


def test_bad_arrays_raise_instead_of_crashing(tmp_path):
    first_pass, _ = first_pass_for(0, tmp_path)
    table = first_pass.extract(["abab"])
    scores, rules, sites = first_pass.model.scores(table), table.rules, table.sites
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
            cube_pruning(broken[0], first_pass.lms, broken[1], pop_limit=9)


def test_a_cyclic_unary_rule_is_refused(tmp_path):
    first_pass, _ = first_pass_for(0, tmp_path)
    first_pass.grammar = FixedGrammar([Rule("a", "w", {"cost": 0})], 4)
    table = first_pass.extract(["a"])
    cyclic = replace(table, rules=replace(table.rules, patterns=np.ones_like(table.rules.patterns)))
    with pytest.raises(ValueError, match="apply to itself"):
        first_pass.search(cyclic)


def test_ctrl_c_interrupts_the_search(tmp_path):
    first_pass, _ = first_pass_for(0, tmp_path)
    first_pass.pop_limit, first_pass.threads = 3000, 2
    table, finished = first_pass.extract(["ab" * 100] * 2000), []  # minutes of work
    scores = first_pass.model.scores(table)
    assert table.core
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt) as stop:
        finished.append(cube_pruning(table, first_pass.lms, scores, pop_limit=3000, threads=2))
    assert not finished
    assert any(entry.name == "cube_pruning" for entry in stop.traceback)
