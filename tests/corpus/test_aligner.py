import numpy as np
import pytest

from adnn_torch import _core
from adnn_torch.base.errors import InputError
from adnn_torch.corpus.aligner import AlignmentSettings, align, symmetrised
from tests.helpers import bitext_of


def links_of(alignment):
    return [set(map(tuple, links.tolist())) for links in alignment]


def invented(pairs, seed=0):
    """A language pair with known links. Words are Zipfian and repeat, phrases swap, some words
    have two translations or none, and the target has particles of its own.
    """
    random, shares = np.random.default_rng(seed), 1 / np.arange(3, 303)
    sentences, gold = [], []
    for _ in range(pairs):
        source = random.choice(300, random.integers(4, 16), p=shares / shares.sum()).tolist()
        cut, target, links = random.integers(len(source)), [], set()
        for i in [*range(cut, len(source)), *range(cut)]:
            for piece in range({0: 0, 1: 2}.get(source[i] % 10, 1)):
                links.add((i, len(target)))
                target.append(f"{source[i]}.{piece}")
            if random.random() < 0.1 or not target:
                target.append("particle")
        sentences.append((list(map(str, source)), target))
        gold.append(links)
    return bitext_of(sentences), gold


def f_measure(found, gold):
    right = sum(len(ours & theirs) for ours, theirs in zip(found, gold, strict=True))
    return 2 * right / sum(map(len, found + gold))


def test_it_finds_the_links_of_an_invented_language():
    bitext, gold = invented(1500)
    assert f_measure(links_of(align(bitext, AlignmentSettings(sweeps=12))), gold) > 0.94


def test_only_jumps_can_tell_repeated_words_apart():
    random = np.random.default_rng(0)
    sources = [random.choice(list("abcdef"), 8).tolist() for _ in range(300)]
    bitext = bitext_of([(words, [word.upper() for word in words]) for words in sources])
    diagonal = [{(i, i) for i in range(8)}] * 300
    assert f_measure(links_of(align(bitext, AlignmentSettings())), diagonal) > 0.95


def test_a_name_that_both_sides_have_is_linked_to_itself():
    known = [(["a", "b"], ["x", "y"])] * 50
    rare = [([f"N{n}", f"f{n}", "b"], [f"e{n}", f"N{n}", "y"]) for n in range(20)]
    found = links_of(align(bitext_of(known + rare), AlignmentSettings()))
    assert len(found) == 70
    assert sum((0, 1) in links for links in found[50:]) >= 18


def test_more_samplers_depend_less_on_the_seed():
    bitext, _ = invented(100)

    def disagreement(samplers):
        settings = (AlignmentSettings(seed=seed, samplers=samplers, sweeps=8) for seed in (1, 2))
        return 1 - f_measure(*(links_of(align(bitext, each)) for each in settings))

    assert 0 < disagreement(32) < 0.8 * disagreement(4)


def test_threads_change_nothing():
    bitext, settings = invented(200)[0], AlignmentSettings(samplers=9, sweeps=5)
    one, *more = (links_of(align(bitext, settings, threads)) for threads in (1, 2, 5))
    assert more == [one, one]


def test_sentences_of_the_greatest_and_least_lengths():
    long = [str(n % 7) for n in range(_core.MAX_SENTENCE_LENGTH)]
    bitext = bitext_of([(long, ["x"]), (["a"], long), (long, long), (["a"], ["x"])])
    found = align(bitext, AlignmentSettings(sweeps=4))
    lengths = np.stack([bitext.source.sentences.lengths, bitext.target.sentences.lengths], 1)
    assert len(found) == 4
    assert len(found.values)
    assert ((found.values >= 0) & (found.values < lengths[found.rows])).all()


def textbook_grow_diag_final_and(forwards, backwards, rows, columns):
    links, union = forwards & backwards, forwards | backwards
    steps = (-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)

    def free(link):
        return [all(other[side] != link[side] for other in links) for side in (0, 1)]

    before = None
    while before != links:
        before = set(links)
        for i, j in np.ndindex(rows, columns):
            for near in [(i + di, j + dj) for di, dj in steps] if (i, j) in links else ():
                if near in union and any(free(near)):
                    links.add(near)
    for link in sorted(forwards) + sorted(backwards):
        if all(free(link)):
            links.add(link)
    return links


def test_symmetrising_is_the_textbooks():
    random = np.random.default_rng(0)
    shapes = random.integers(1, 8, (400, 2)).tolist()
    bitext = bitext_of([("a" * rows, "b" * columns) for rows, columns in shapes])
    sources = [random.integers(-1, rows, columns, np.int16) for rows, columns in shapes]
    targets = [random.integers(-1, columns, rows, np.int16) for rows, columns in shapes]
    expected = [
        textbook_grow_diag_final_and(
            {(i, j) for j, i in enumerate(forwards.tolist()) if i >= 0},
            {(i, j) for i, j in enumerate(backwards.tolist()) if j >= 0},
            *shape,
        )
        for forwards, backwards, shape in zip(sources, targets, shapes, strict=True)
    ]
    found = symmetrised(bitext, np.concatenate(sources), np.concatenate(targets))
    assert [list(map(tuple, links.tolist())) for links in found] == list(map(sorted, expected))


def test_the_core_refuses_what_is_not_a_bitext():
    words, offsets = np.array([4, 5], np.int32), np.array([0, 2])
    with pytest.raises(ValueError, match="same number of sentences"):
        _core.Concordance(words, offsets, words, np.array([0, 1, 2]))
    with pytest.raises(ValueError, match="not a word"):
        _core.Concordance(-words, offsets, words, offsets)
    with pytest.raises(ValueError, match="leaves its pair"):
        _core.grow_diag_final_and(np.int16([0, 2]), offsets, np.int16([0, 1]), offsets)


@pytest.mark.parametrize("setting", ["samplers", "sweeps"])
def test_a_setting_of_zero_is_refused(setting):
    with pytest.raises(InputError, match=f"alignment.{setting}"):
        AlignmentSettings(**{setting: 0})
