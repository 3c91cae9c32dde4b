import itertools
import random

import numpy as np
import pytest

from adnn_torch import InputError, System, _core, train
from adnn_torch.search.derivation import word_links
from adnn_torch.search.first_pass import Request
from adnn_torch.text.source import Source
from tests.helpers import KINDS, ROOT, lines_of, write

RULES = """\
[X] ||| der ||| the ||| P=0 ||| 0-0
[X] ||| hund ||| dog ||| P=0 ||| 0-0
[X] ||| hund ||| doberman ||| P=-1 ||| 0-0
[X] ||| hund ||| hound ||| P=-2 ||| 0-0
[X] ||| schreibtisch ||| writing desk ||| P=0 ||| 0-0 0-1
[X] ||| schreibtisch ||| table ||| P=-9 ||| 0-0
[X] ||| hat ||| has ||| P=0 ||| 0-0
[X] ||| einen ||| a ||| P=0 ||| 0-0
[X] ||| gesehen ||| seen ||| P=-3 ||| 0-0
[X] ||| hat [X,1] gesehen ||| saw [X,1] ||| P=0 ||| 0-0 2-0
[X] ||| einen [X,1] ||| a [X,1] ||| P=0 ||| 0-0
"""
SENTENCE = "der hund hat einen schreibtisch gesehen"


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    (folder / "rules").write_text(RULES)
    words = [
        "<s>",
        "</s>",
        "<unk>",
        "the",
        "dog",
        "doberman",
        "hound",
        "writing",
        "desk",
        "table",
        "has",
        "a",
        "seen",
        "saw",
    ]
    unigrams = [f"-1\t{word}\t0" for word in words]
    counts = f"ngram 1={len(words)}", "ngram 2=1"
    arpa = ["\\data\\", *counts, "\\1-grams:", *unigrams, "\\2-grams:", "-1\t<s> the", "\\end\\"]
    weights = write(folder / "weights", ["P 1", "PassThrough -20", "LanguageModel 0.1"])
    lm = write(folder / "lm.arpa", arpa)
    return System.load_foreign("cdec", weights, grammar=folder / "rules", lm=lm, threads=1)


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [
        ("", "the dog saw a writing desk"),
        ("the hound ", "the hound saw a writing desk"),
        ("the dob", "the doberman saw a writing desk"),
        ("the dog saw a writing ", "the dog saw a writing desk"),
        ("the dog saw a wri", "the dog saw a writing desk"),
        ("the dog saw a t", "the dog saw a table"),
        ("the  mutt ", "the  mutt saw a writing desk"),  # no rule has the word
        ("a writing desk the dog ", "a writing desk the dog saw"),  # or this order
        ("the dog saw a writing desk", "the dog saw a writing desk"),
    ],
)
def test_the_rest_of_the_sentence_is_translated_once(toy, prefix, expected):
    assert toy.translate(SENTENCE, prefix=prefix) == expected


def test_alternatives_end_the_word_differently(toy):
    found = toy.kbest("der hund", 10, prefix="the do")
    assert {h.text for h in found[:2]} == {"the dog", "the doberman"}
    assert all(h.text.startswith("the do") for h in found)


def test_a_term_is_finished_and_is_not_lost_to_a_word_that_replaces_it(toy):
    toy.glossary = {"hund": "guard dog"}
    try:
        assert toy.translate("der hund", prefix="the gu") == "the guard dog"
        assert toy.translate("der hund", prefix="the mutt ") == "the mutt guard dog"
    finally:
        toy.glossary = None


@pytest.fixture(scope="module", params=["hiero", "best", "subwords"])
def system(request, tiny, tmp_path_factory):
    return train(tiny | KINDS[request.param], run_dir=tmp_path_factory.mktemp("run")).system


def test_any_text_is_continued(system, corpus):
    rng, sources = random.Random(0), lines_of(corpus / "dev.syn")
    prefixes = [line[: rng.randrange(len(line) + 1)] for line in lines_of(corpus / "dev.en")]
    prefixes[:7] = " ", "Zzz qq", "  é\u0301 ", "((<b", "%s ￭", "the " * 60, "\x00"
    sources[-1] = ""
    together = system.translate(sources, prefix=prefixes)
    for source, prefix, text in zip(sources, prefixes, together, strict=True):
        assert text.startswith(prefix)
        assert system.translate(source, prefix=prefix) == text
        found = system.kbest(source, 3, prefix=prefix)
        assert all(h.text.startswith(prefix) and h._repr_html_() for h in found)


def test_scores_and_links_are_those_of_the_derivation(system, corpus):
    first = system._first_pass
    pairs = zip(lines_of(corpus / "dev.syn"), lines_of(corpus / "dev.en"), strict=True)
    tokenize = first.tokenizers.source.tokenize
    sources = [Source(tokenize(f), prefix=" ".join(e.split()[:2]) + " ") for f, e in pairs]
    kbest = first.run(first.table(sources), Request(4, confidence=True)).kbest
    weights = np.array(list(first.model.weights_for(kbest.table).values()))
    assert first.model.totals(kbest) @ weights == pytest.approx(kbest.scores, abs=1e-3)
    words = [kbest.translation(row) for row in range(len(kbest))]
    assert kbest.lm[:, 0] == pytest.approx(first.lms[0].score(words), abs=1e-3)
    for row, links in enumerate(word_links(kbest)):
        given = kbest.table.given[kbest.sentence_of(row)]
        assert all(len(given.forms[0]) <= e < len(words[row]) for _, e in links)


def test_markup_appears_once_wherever_the_prefix_stops(tiny, corpus, tmp_path):
    system = train(tiny | KINDS["raw_text"], run_dir=tmp_path).system
    first, *middle, last = lines_of(corpus / "dev.syn")[0].split()
    source = f"{first} <b>{' '.join(middle)}</b> {last} %s `ls -l` 1.500"
    whole = system.translate(source)
    for cut in (n + 1 for n, character in enumerate(whole) if not character.isalpha()):
        text = system.translate(source, prefix=whole[:cut])
        assert text.startswith(whole[:cut])
        assert [text.count(mark) for mark in ("<b>", "</b>", "%s", "`ls -l`", "1.500")] == [1] * 5
        assert text.index("<b>") < text.index("</b>")


@pytest.mark.parametrize("typed", ["medic eats the good chai ", "medic eats the good ch"])
def test_a_beam_does_not_repeat_a_prefix_that_has_terms(typed):
    system = System.load(ROOT / "tests/stored/v2/hybrid/model", device="cpu", threads=1)
    system.glossary = {"zeka": "chai", "vuni": "medic"}
    words = system.translate("vuni wa rupo zeka o nire .", prefix=typed).split()
    assert words[:5] == ["medic", "eats", "the", "good", "chai"]
    assert words.count("medic") == 1


def test_mistakes_name_their_remedy(toy):
    with pytest.raises(InputError, match="one prefix"):
        toy.translate(["der", "hund"], prefix=["the"])
    with pytest.raises(InputError, match="list of prefixes"):
        toy.translate(["der"], prefix="the")
    with pytest.raises(InputError, match="one path"):
        toy.translate("((('der',0,1),),)", prefix="the", input_format="plf")
    with pytest.raises(InputError, match="complete one sentence"):
        toy.translate("der", prefix="the " * 1001)


def test_link_posteriors_against_every_alignment():
    rng = np.random.default_rng(0)
    emissions, jumps = rng.random((4, 4)), rng.random(7)
    expected = np.zeros_like(emissions)
    for links in itertools.product(range(4), repeat=4):
        weight, last = emissions[range(4), links].prod(), -1
        for link in (link for link in links if link < 3):
            weight *= jumps[3 + link - last] / sum(jumps[3 + to - last] for to in range(3))
            last = link
        expected[range(4), links] += weight
    expected /= expected.sum(1, keepdims=True)
    assert _core.link_posteriors(emissions, jumps) == pytest.approx(expected)
