"""Reading PLF: against Python's own parser and against enumerating paths, and fuzzed."""

import ast
import contextlib
import pickle
import random
import time
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adnn_torch import InputError
from adnn_torch.text.lattices.limits import TooLarge, placements
from adnn_torch.text.lattices.plf import parse_plf
from adnn_torch.text.lattices.reading import LatticeReader
from adnn_torch.text.source import Source, read_source
from adnn_torch.text.tokenizer import Tokenizer
from tests.end_to_end.test_fuzz import quick

read = partial(read_source, tokenizer=Tokenizer(), input_format="plf")


def random_lattice(rng, words, last):
    """Nested tuples, whose `repr` is PLF. Some nodes may be out of reach."""

    def arc(node):
        return rng.choice(words), round(rng.uniform(-2, 0), 3), rng.randint(1, min(3, last - node))

    return tuple(tuple(arc(node) for _ in range(rng.randint(1, 2))) for node in range(last))


def paths_of(nodes, node=0):
    """(words, score) of each path through nested tuples."""
    if node == len(nodes):
        return [((), 0)]
    return [
        ((*word.replace("*EPS*", "").split(), *words), score + rest)
        for word, score, advance in nodes[node]
        for words, rest in paths_of(nodes, node + advance)
    ]


def as_tuples(lattice):
    nodes = [[] for _ in range(lattice.last_node)]
    scores = lattice.score("lattice").tolist()
    for (begin, end), word, score in zip(
        lattice.nodes.tolist(), lattice.words, scores, strict=True
    ):
        nodes[begin].append((word, score, end - begin))
    return nodes


def best_by_words(paths):
    return {words: score for words, score in sorted(paths, key=lambda path: path[1]) if words}


def chain(words, score=0):
    return repr(tuple(((word, score, 1),) for word in words))


@pytest.mark.parametrize("seed", range(20))
def test_it_reads_what_python_reads(seed):
    words = ["a", "it's", '"', "'\"", "\\", "(", "),", "{", "é", "|||", "a b"]
    line = repr(random_lattice(random.Random(seed), words, 6))
    nodes = ast.literal_eval(line)
    expected = [(n, n + d, w, {0: s}) for n, node in enumerate(nodes) for w, s, d in node]
    assert parse_plf(line) == parse_plf(f" {line.replace(', ', ' , ')}\t") == (expected, 6)


def test_cdecs_forms_of_scores():
    arcs, _ = parse_plf(r"((('a',1),('b',1e-2,-3,1),('c\'',{'x':1, 'y,}':2,},1),('d',{},1)))")
    assert [arc[2:] for arc in arcs] == [
        ("a", {}),
        ("b", {0: 0.01, 1: -3}),
        ("c'", {"x": 1, "y,}": 2}),
        ("d", {}),
    ]


@pytest.mark.parametrize("seed", range(60))
def test_paths_keep_their_words_and_scores(seed):
    nodes = random_lattice(random.Random(seed), ["a", "b", "c d", "*EPS*", "*EPS*"], 1 + seed % 7)
    source, expected = read(repr(nodes)), best_by_words(paths_of(nodes))
    lattice = source.lattice
    assert best_by_words(paths_of(as_tuples(lattice))) == pytest.approx(expected, abs=1e-5)
    assert expected.get(tuple(source.words), 0) == pytest.approx(max(expected.values(), default=0))
    assert lattice.positions[lattice.best_path].tolist() == list(range(len(source.words)))
    assert all(0 <= position < len(source.words) for position in lattice.positions)


def test_a_detour_is_spread_over_the_words_that_it_bypasses():
    line = "((('a',0,1),),(('b',0,2),('x',-1,1),),(('y',0,5),),"
    source = read(line + "(('c',0,1),),(('d',0,1),),(('e',0,1),),(('f',0,1),),)")
    places = dict(zip(source.lattice.words, source.lattice.positions.tolist(), strict=True))
    assert (source.words, places["x"], places["y"]) == (list("abcdef"), 2, 4)


def test_only_a_first_word_is_truecased():
    reader = LatticeReader(Tokenizer("en", raw=True, case="truecase"))
    lattice = reader.read("((('The',0,1),('A',0,1)),(('Cat.',0,1),('Dog',0,1)))")
    assert lattice.words == ["the", "a", "Cat", "Dog", "￭."]


@pytest.mark.parametrize("line", ["", " ", "()", "((),)", "((('*EPS*',0,1),('<eps>',0,1)),)"])
def test_a_lattice_without_words_is_an_empty_line(line):
    assert read(line).words == []


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("a cat", "character 1, PLF needs a lattice"),
        ("__import__('os')", "character 1, PLF needs a lattice"),
        ("(('a',0,1),)", "character 3, PLF needs an arc"),
        ("((('a',0,1),),", "character 15, .* but has the end of the line"),
        ("((('a',0,1),),) x", "character 17, PLF needs the end of the line"),
        ("((('a',0,1)('b',0,1)),)", "character 12, PLF needs a comma"),
        ("((('it's',0,1),),)", "for a quote in its word"),
        ("((('a',nan,1),),)", "finite"),
        ("((('a',-inf,1),),)", "finite"),
        ("((('a',1+1,1),),)", "finite"),
        ("((('a',-0.5),),)", "the number of nodes it advances"),
        ("((('a',0,0),),)", "the number of nodes it advances"),
        ("((('a',0,2),),)", "beyond the last node"),
        ("((('a',0,1),),(),)", "no path"),
        ("((('a',0,0,1),),)", "several scores"),
    ],
)
def test_a_fault_is_named(line, complaint):
    with pytest.raises(InputError, match=complaint):
        read(line)


def sausage(columns, words):
    return repr((tuple((word, 0, 1) for word in words),) * columns)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (chain(["a"] * 1001), "1,001 nodes, and the limit is 1,000"),
        (chain(["a b"] * 501), "1,002 nodes once it is tokenised"),
        (sausage(1, ["a"] * 10_001), "10,001 arcs"),
        (sausage(200, ["a", "*EPS*"]), "arcs in place of its empty ones"),
        (sausage(20, "a" * 20), "places where a rule's words could stand"),
    ],
    ids=range(5),
)
def test_limits_are_named(line, complaint):
    with pytest.raises(TooLarge, match=complaint) as caught:
        read(line)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_dense_lattice_fills_a_batch_sooner():
    dense = read(sausage(11, "a" * 10))
    assert placements(dense.lattice) == 7 * 10**5 + 10**3 * sum(n * (10 - n) for n in range(11))
    assert dense.size > 1000
    assert read(chain("a" * 200)).size == Source(["a"] * 200).size == 200


def test_the_longest_sentence_is_within_the_limits():
    assert len(read(chain(["a"] * 1000)).words) == 1000


@pytest.mark.parametrize("filler", ["(", " ", "\\'", "'a':1,", "'a':1 ", "1,", "{"])
def test_a_long_damaged_line_is_refused_quickly(filler):
    start = time.process_time()
    for opening in "", "((('", "((('a',", "((('a',{":
        with pytest.raises(InputError):
            read(f"{opening}{filler * 50_000}x")
    assert time.process_time() - start < 2


SOUND = r"((('a',-0.5,1),('b\'',-1e-2,2),),(('*EPS*',0,1),('c d',1),),(('e',{},1),),)"
SCRAPS = st.sampled_from([*"(),'\"\\{}: -.e0129\n", "", "nan", "99999", "()", "('x',0,1),"])


@quick
@given(st.lists(st.tuples(st.integers(0, 80), st.integers(0, 6), SCRAPS | st.text(max_size=2))))
def test_a_damaged_line_is_refused_or_gives_a_sound_lattice(edits):
    line = SOUND
    for at, length, scrap in edits[:3]:
        line = line[:at] + scrap + line[at + length :]
    with contextlib.suppress(InputError):
        source = read(line)
        assert tuple(source.words) in dict(paths_of(as_tuples(source.lattice)))
        assert len(source.lattice.positions) == len(source.lattice.words)
