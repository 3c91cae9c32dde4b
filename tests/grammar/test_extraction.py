"""The extractor against Chiang's definition, applied by brute force."""

import functools
import itertools
import math
import random
from collections import Counter, defaultdict

import numpy as np
import pytest

from adnn_torch.grammar.extraction import CorpusGrammar, ExtractionSettings
from tests.helpers import alignment_of, bitext_of, sources_of


def random_corpus(seed, pairs=25):
    rng = random.Random(seed)
    corpus = []
    for _ in range(pairs):
        f, e = rng.choices("abcd", k=rng.randint(1, 8)), rng.choices("wxyz", k=rng.randint(1, 8))
        order = list(range(len(e)))
        for _ in range(2):
            a, b = sorted(rng.choices(range(len(e) + 1), k=2))
            order[a:b] = order[a:b][::-1]
        links = {(i, order[i * len(e) // len(f)]) for i in range(len(f)) if rng.random() < 0.85}
        links |= {(rng.randrange(len(f)), rng.randrange(len(e))) for _ in range(rng.random() < 0.3)}
        corpus.append((f, e, links))
    return corpus


def tight_phrases(f, links, max_span):
    for i, j in itertools.combinations(range(len(f) + 1), 2):
        inside = {(a, b) for a, b in links if i <= a < j}
        if j - i <= max_span and {i, j - 1} <= {a for a, _ in inside}:
            low, high = min(b for _, b in inside), max(b for _, b in inside) + 1
            if inside == {(a, b) for a, b in links if low <= b < high}:
                yield range(i, j), range(low, high)


def side(words, span, holes):
    starts = {hole.start: f"[X{n}]" for n, hole in enumerate(holes, 1)}
    kept = [i for i in span if not any(i in hole for hole in holes)]
    return tuple(starts.get(i, words[i]) for i in sorted([*kept, *starts])), kept


def chiang_rules(corpus, settings):
    """Per rule, its occurrences: (pair, source word positions, target word positions)."""
    found = defaultdict(list)
    for number, (f, e, links) in enumerate(corpus):
        phrases = list(tight_phrases(f, links, settings.max_span))
        for outer in phrases:
            inner = [
                p for p in phrases if set(p[0]) < set(outer[0]) and len(p[0]) >= settings.min_gap
            ]
            for holes in (
                c
                for n in range(settings.max_nonterminals + 1)
                for c in itertools.combinations(inner, n)
            ):
                if len(holes) == 2 and holes[0][0].stop >= holes[1][0].start:
                    continue
                source, f_kept = side(f, outer[0], [hole[0] for hole in holes])
                target, e_kept = side(e, outer[1], [hole[1] for hole in holes])
                fits = (
                    len(source) <= settings.max_source_symbols
                    and len(target) <= settings.max_target_symbols
                )
                if fits and any(a in f_kept for a, _ in links):
                    found[source, target].append((number, tuple(f_kept), e_kept))
    return found


def grammar_of(corpus, settings):
    return CorpusGrammar.build(
        bitext_of(corpus), alignment_of([row[2] for row in corpus]), settings
    )


def rules_of(table):
    return {
        tuple(map(tuple, table.describe(rule))): {
            n: float(c[rule]) for n, c in table.rules.columns.items()
        }
        for rule in range(len(table.rules))
    }


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"max_span": 4, "max_source_symbols": 3, "max_target_symbols": 3},
        {"min_gap": 2},
        {"max_nonterminals": 1},
        {"max_nonterminals": 0},
    ],
)
def test_rules_and_counts_are_chiangs(seed, limits):
    corpus, settings = random_corpus(seed), ExtractionSettings(samples=0, max_targets=0, **limits)
    ours = rules_of(grammar_of(corpus, settings).extract([f for f, _, _ in corpus]))
    expected = {
        rule: len({o[:2] for o in found}) for rule, found in chiang_rules(corpus, settings).items()
    }
    assert {rule: values["pair_count"] for rule, values in ours.items()} == expected


def test_probabilities_and_lexical_weights_follow_their_definitions():
    corpus, settings = random_corpus(7, 12), ExtractionSettings(samples=0, max_targets=0)
    ours = rules_of(grammar_of(corpus, settings).extract([f for f, _, _ in corpus]))
    joint = Counter()
    for f, e, links in corpus:
        joint.update((f[a], e[b]) for a, b in links)
        joint.update((w, None) for a, w in enumerate(f) if all(a != link[0] for link in links))
        joint.update((None, w) for b, w in enumerate(e) if all(b != link[1] for link in links))

    def lexical(pair, positions, own):
        total = 0
        for i in positions:
            others = [pair[1 - own][link[1 - own]] for link in pair[2] if link[own] == i] or [None]
            keys = [(pair[0][i], other) if own == 0 else (other, pair[1][i]) for other in others]
            given = [sum(n for k, n in joint.items() if k[1 - own] == other) for other in others]
            total += math.log(np.mean([joint[key] / n for key, n in zip(keys, given, strict=True)]))
        return total

    def frequency(words, own):
        return sum(tuple(row[own][i : i + len(words)]) == words for row in corpus for i in range(8))

    for (source, target), found in chiang_rules(corpus, settings).items():
        values = ours[source, target]
        weights = [(lexical(corpus[n], f, 0), lexical(corpus[n], e, 1)) for n, f, e in found]
        pair = values["lex_f_given_e"], values["lex_e_given_f"]
        assert sum(pair) == pytest.approx(max(map(sum, weights)), abs=1e-4)
        assert any(pair == pytest.approx(weight, abs=1e-4) for weight in weights)
        if "[X1]" not in source:
            assert math.exp(values["p_e_given_f"]) == pytest.approx(
                len(found) / frequency(source, 0)
            )
            assert math.exp(values["p_f_given_e"]) == pytest.approx(
                len(found) / frequency(target, 1)
            )


def test_rules_depend_on_neither_the_batch_nor_the_threads():
    corpus = random_corpus(1, 200)
    grammar = grammar_of(corpus, ExtractionSettings(samples=7, max_targets=3))
    sentences = [f for f, _, _ in corpus[:20]] + [[], ["a", "unseen", "b"]]

    def candidates(table, sentence):
        return [
            (
                table.describe(rule),
                table.sites.positions[site].tolist(),
                table.rules.columns["p_f_given_e"][rule],
            )
            for rule, site in zip(*table.candidates(sentence, sentence + 1), strict=True)
        ]

    together = grammar.table(sources_of(sentences), threads=3)
    assert np.diff(together.rules.offsets).max() == 3
    assert together.rules.columns["sample_count"].max() == 7
    for number, words in enumerate(sentences):
        assert candidates(together, number) == candidates(grammar.table(sources_of([words])), 0)


def test_links_are_those_of_the_corpus():
    table = grammar_of(
        [("abc", "zyxw", {(0, 2), (0, 3), (1, 1), (2, 0)})], ExtractionSettings()
    ).extract(["abc"])
    links = {
        " ".join(table.describe(rule)[0]): table.rules.links[
            slice(*table.rules.targets.offsets[rule : rule + 2])
        ].tolist()
        for rule in range(len(table.rules))
    }
    assert links["a b c"] == [0b100, 0b010, 0b001, 0b001]
    assert links["a [X1] c"] == [0b100, 0, 0b001, 0b001]
    assert links["[X1] c"] == [0b10, 0]


@pytest.mark.parametrize("seed", range(3))
def test_samples_are_evenly_spaced_in_corpus_order(seed):
    """Patterns grow in both directions, which must not disturb the order that sampling sees."""
    corpus, settings = random_corpus(seed, 60), ExtractionSettings(samples=5, max_targets=0)
    ours = rules_of(grammar_of(corpus, settings).extract([f for f, _, _ in corpus]))

    @functools.cache
    def sampled(source):
        core = " ".join(source).replace("X2", "X1").removeprefix("[X1] ").removesuffix(" [X1]")
        words = [symbol for symbol in core.split() if symbol != "[X1]"]
        occurrences = [
            (number, places)
            for number, (f, _, _) in enumerate(corpus)
            for places in itertools.combinations(range(len(f)), len(words))
            if [f[i] for i in places] == words and core == spelled(f, places)
        ]
        count = min(5, len(occurrences))
        return {occurrences[int((i + 0.5) * (len(occurrences) / count))] for i in range(count)}

    def spelled(f, places):
        steps = itertools.pairwise(places)
        return f[places[0]] + "".join(f"{' [X1]' * (b > a + 1)} {f[b]}" for a, b in steps)

    expected = {
        rule: count
        for rule, found in chiang_rules(corpus, settings).items()
        if (count := len({o[:2] for o in found} & sampled(rule[0])))
    }
    assert {rule: values["pair_count"] for rule, values in ours.items()} == expected
