"""Recombined pairs, against phrases that are found by brute force."""

import itertools

import numpy as np

from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.aligned_pairs import AlignedPairs
from adnn_torch.corpus.recombination import Recombiner, phrases_of
from tests.helpers import alignment_of


def pairs_of(rows):
    sources, targets, links = zip(*rows, strict=True)
    return AlignedPairs(Ragged.from_rows(sources), Ragged.from_rows(targets), alignment_of(links))


def rows_of(pairs):
    return [tuple(part.tolist() for part in row) for row in zip(*pairs, strict=True)]


def word_for_word(count):
    """Word w is w + 100, in another order. Word 9 has no translation, and word 8 has two words."""
    random = np.random.default_rng(0)
    for _ in range(count):
        source = random.integers(4, 10, random.integers(1, 9)).tolist()
        order = np.argsort(np.arange(len(source)) + 3 * random.random(len(source))).tolist()
        origins = [n for n in order for _ in range({8: 2, 9: 0}.get(source[n], 1))]
        if origins:
            yield (
                source,
                [source[n] + 100 for n in origins],
                sorted((n, m) for m, n in enumerate(origins)),
            )


def test_the_phrases_are_those_of_the_definition():
    rows, expected = [*word_for_word(60)], set()
    for row, (source, target, links) in enumerate(rows):
        spans = (itertools.combinations(range(len(side) + 1), 2) for side in (source, target))
        for (a, b), (c, d) in itertools.product(*spans):
            inside = [(i, j) for i, j in links if a <= i < b or c <= j < d]
            f, e = ([link[side] for link in inside] or [-1] for side in (0, 1))
            if (min(f), max(f) + 1, min(e), max(e) + 1) == (a, b, c, d) and max(b - a, d - c) <= 4:
                expected.add((row, a, c, b, d))
    pairs = pairs_of(rows)
    found = phrases_of(pairs)
    firsts = np.stack([side.offsets[found.rows] for side in pairs[:2]])
    spans = np.vstack([found.rows, found.starts - firsts, found.ends - firsts])
    assert sorted(map(tuple, spans.T.tolist())) == sorted(expected)


def test_new_pairs_are_still_translations_with_their_links():
    pairs = pairs_of(word_for_word(300))
    recombiner, old = Recombiner(pairs), rows_of(pairs)
    new, again, other = (
        rows_of(recombiner.recombined(0.5, np.random.default_rng(n))) for n in (1, 1, 2)
    )
    assert new == again != other
    assert 0.3 < np.mean([a != b for a, b in zip(new, old, strict=True)]) < 0.55
    for source, target, links in new:
        assert links == sorted(links)
        assert sorted(j for _, j in links) == list(range(len(target)))
        assert all(target[j] == source[i] + 100 for i, j in links)
        assert [i for i, _ in links] == [
            n for n, word in enumerate(source) for _ in range({8: 2, 9: 0}.get(word, 1))
        ]


def test_a_phrase_is_replaced_only_by_one_from_a_like_context():
    # Only the middle words have links. 5 and 6 stand between the same words, and 7 between others.
    rows = [([a, b, a], [a + 100, b + 100, a + 100], [(1, 1)]) for a, b in [(4, 5), (4, 6), (8, 7)]]
    recombiner = Recombiner(pairs_of(rows))
    drawn = [rows_of(recombiner.recombined(1, np.random.default_rng(n))) for n in range(20)]
    assert [{pairs[row][0][1] for pairs in drawn} for row in range(3)] == [{5, 6}, {5, 6}, {7}]


def test_a_corpus_without_links_stays_as_it_is():
    pairs = pairs_of([([4, 5], [6], [])])
    assert rows_of(Recombiner(pairs).recombined(1, np.random.default_rng(0))) == rows_of(pairs)


def test_every_token_of_a_word_has_that_words_links():
    pairs = pairs_of([([0, 1], [0, 1, 0], [(0, 1), (1, 0)]), ([1], [1], [(0, 0)]), ([1], [0], [])])
    spelled = pairs.spelled(Ragged.from_rows([[4, 5], [6]]), Ragged.from_rows([[7], [8, 9]]))
    assert rows_of(spelled) == [
        ([4, 5, 6], [7, 8, 9, 7], [[0, 1], [0, 2], [1, 1], [1, 2], [2, 0]]),
        ([6], [8, 9], [[0, 0], [0, 1]]),
        ([6], [7], []),
    ]
