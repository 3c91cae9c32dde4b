"""A raw line's markup, capitals, numbers and sentences come back in its translation."""

import random
import re

import pytest
from lxml import etree

from adnn_torch import System
from adnn_torch.text.restoring import restored_pieces, restored_text
from adnn_torch.text.source import Form
from tests.grammar.test_verbatim import RAW, system_of
from tests.helpers import ROOT, lines_of

# fmt: off
WORDS = {
    "ein": "a", "der": "the", "Hund": "dog", "Mann": "man", "Hut": "hat", "Auto": "car",
    "läuft": "walks", "lacht": "laughs", "sagt": "says", "mit": "with", "hat": "has",
    "rotes": "red", "Hunde": "dogs",
}
# fmt: on
MARKS = [("<b>", "</b>"), ('<a href="x">', "</a>"), ("(", ")"), ("[", "]"), ("“", "”")]


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """It translates word by word, but for `x von y`, which becomes `y 's x`."""
    sentences = ["ein Hund läuft", "der Mann lacht", "der Mann mit Hut sagt", "ein rotes Auto"]
    sentences += ["der Mann hat Hunde", "ein Mann läuft mit"]
    pairs = [(f"{s}.", " ".join(map(WORDS.get, s.split())) + ".") for s in sentences] * 3
    pairs += [("10 Hunde", "preteen dogs"), *[("2 Hunde", "two dogs")] * 3, ("lacht", ".")]
    tokenizers = RAW._make(type(t)(t.language, raw=True, case="truecase") for t in RAW)
    tokenizers.source.capitalised = {w.lower(): w for w in WORDS if w[0].isupper()}
    return system_of(pairs, tokenizers, tmp_path_factory.mktemp("lm"))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Ein <b>Hund</b> läuft.", "A <b>dog</b> walks."),
        ("<b>Ein Hund läuft.</b>", "<b>A dog walks.</b>"),
        (
            "<p>Ein Hund läuft.</p><p>Der Mann lacht.</p>",
            "<p>A dog walks.</p><p>The man laughs.</p>",
        ),
        ("Der Mann (mit Hut) lacht.", "The man (with hat) laughs."),
        ("Der Mann (mit Hut) lacht.”", "The man (with hat) laughs.”"),
        ("**Ein Hund** *läuft*.", "**A dog** *walks*."),
        ("Ein [Hund](http://a.org/b) läuft.", "A [dog](http://a.org/b) walks."),
        ("EIN HUND LÄUFT MIT a.org/x.", "A DOG WALKS WITH a.org/x."),
        ("Der Mann Mit Hut Sagt", "The Man With Hat Says"),
        ("1. Ein Hund läuft.", "1. A dog walks."),
        ("Der Mann sagt: „Ein Hund läuft.“", "The man says: „A dog walks.“"),
        ("Ein Hund läuft.\u00a0Der Mann lacht.", "A dog walks. The man laughs."),
        ("Ein Hund läuft.\nDer Mann lacht.", "A dog walks. The man laughs."),
        ("  Ein Hund läuft. ", "  A dog walks. "),
        ("{n, plural, one {ein Hund} other {# Hunde}}", "{n, plural, one {a dog} other {# dogs}}"),
        ("Der Mann hat 10 Hunde.", "The man has 10 dogs."),
        ("Der Mann hat 2 Hunde.", "The man has two dogs."),
        ("lacht", "laughs"),
        ("Der Mann sagt `ein Hund`.", "The man says `ein Hund`."),
        ("Der Mann sagt <code>ein Hund</code>.", "The man says <code>ein Hund</code>."),
        ("- [x] Ein Hund läuft.", "- [x] A dog walks."),
        ("```python", "```python"),
        ("...", "..."),
        ("Der Mann sagt f(x)y mit a[i].", "The man says f(x)y with a[i]."),
        ("Der Mann hat 10(3) Hunde.", "The man has 10(3) dogs."),
        ("Der Mann sagt f(g()) mit len().", "The man says f(g()) with len()."),
        ('[] Sagt der Mann mit "".', '[] Says the man with "".'),
        ("Der Hund<sup>1</sup> hat 10<sup>3</sup>.", "The dog<sup>1</sup> has 10<sup>3</sup>."),
        (
            "<tr><td>10</td><td></td><td>20</td></tr><tr><td>ein Hund</td><td>Mann</td></tr>",
            "<tr><td>10</td><td></td><td>20</td></tr><tr><td>a dog</td><td>Man</td></tr>",
        ),
    ],
)
def test_a_line_comes_back_in_its_form(system, line, expected):
    assert system.translate(line) == expected


def test_cells_stay_apart_in_a_line_that_is_translated_whole(system):
    assert system.kbest("<td>10</td><td>20</td>")[0].text == "<td>10</td><td>20</td>"


def test_a_stray_bracket_of_the_models_does_not_join_the_words_beside_it():
    pieces = restored_pieces(["10", "￭(￭", "3"], Form(), (), list, RAW.target)
    assert restored_text(pieces, Form(), RAW.target) == "10 3"


@pytest.mark.parametrize(
    ("words", "expected"), [("dog ￭, ￭s man", "dog, man"), ("25 ￭ni ￭%", "25%"), ("25 ￭th", "25th")]
)
def test_a_subword_without_a_stem_or_a_source_is_dropped(words, expected):
    pieces = restored_pieces(words.split(), Form(), (), lambda: [()] * 4, RAW.target)
    assert restored_text(pieces, Form(), RAW.target) == expected


def test_a_term_is_found_through_tags_and_capitals(system):
    system.glossary = {"rotes Auto": "ruby car", "¿Wer lacht?": "Who is it?"}
    lines = ["Ein <b>rotes</b> Auto.", "EIN ROTES AUTO.", "¿Wer lacht?"]
    translations = system.translate(lines)
    system.glossary = None
    assert translations == ["A <b>ruby</b> car.", "A RUBY CAR.", "Who is it?"]


def test_a_list_has_the_marks_and_counts_them_in_its_positions(system, program, tmp_path):
    system.save(tmp_path / "m")
    settings = f"model={tmp_path}/m", "alignments=true", "confidence=true"
    (line,) = program("decode", *settings, stdin="Ein <b>Hund</b> läuft.".encode()).out.splitlines()
    _, words, _, _, links, confidence = line.split(" ||| ")
    assert (words, links) == ("a <b>￭ dog ￭</b> walks ￭.", "0-0 1-2 2-4 3-5")
    assert len(confidence.split()) == 6
    assert system.kbest("Ein <b>Hund</b> läuft.")[0].text == "A <b>dog</b> walks."


def marked_up(words, rng):
    """The words with random, well-nested pairs of marks."""
    if not words or rng.random() < 0.2:
        return " ".join(words)
    begin = rng.randrange(len(words))
    end, (opening, closing) = rng.randint(begin + 1, len(words)), rng.choice(MARKS)
    inner = opening + marked_up(words[begin:end], rng) + closing
    return " ".join(filter(None, [marked_up(words[:begin], rng), inner, " ".join(words[end:])]))


def pairs_in(line):
    """The marks' names, by an XML parser, which refuses any that are not well nested."""
    for number, (opening, closing) in enumerate(MARKS[2:]):
        line = line.replace(opening, f"<m{number}>").replace(closing, f"</m{number}>")
    return sorted(element.tag for element in etree.fromstring(f"<line>{line}</line>").iter())


@pytest.fixture(scope="module", params=["hiero", "best", "hybrid", "transformer"])
def any_kind(request):
    """A stored model of each kind, made to read raw text."""
    system = System.load(ROOT / f"tests/stored/v2/{request.param}/model", device="cpu", threads=1)
    system._first_pass.tokenizers = RAW
    return system


@pytest.fixture(scope="module")
def sentences(corpus):
    return [line.removesuffix(" .").split() for line in lines_of(corpus / "dev.syn")[:20]]


def test_marks_are_well_nested_in_every_kind_of_system(any_kind, sentences):
    rng = random.Random(0)
    lines = [marked_up(words, rng) for words in sentences]
    for line, translation in zip(lines, any_kind.translate(lines), strict=True):
        tags = [[tag for tag in pairs_in(text) if tag[0] != "m"] for text in (line, translation)]
        assert tags[0] == tags[1]


def test_a_tag_changes_no_word(any_kind, sentences):
    tagged = [" ".join([first, f"<i>{word}</i>", *rest]) for first, word, *rest in sentences]
    bare = [re.sub("</?i>", "", line).split() for line in any_kind.translate(tagged)]
    assert bare == [line.split() for line in any_kind.translate(map(" ".join, sentences))]


def test_placeholders_keep_their_order_and_numbers_their_value(any_kind, sentences):
    rng, lines = random.Random(0), []
    for words in map(list, sentences):
        for extra in "%s", "%d", "{}", "147":
            words.insert(rng.randint(0, len(words)), extra)
        lines.append(" ".join(words))
    for line, translation in zip(lines, any_kind.translate(lines), strict=True):
        assert re.findall("%[sd]|{}", translation) == re.findall("%[sd]|{}", line)
        assert translation.split().count("147") == 1


def test_only_numbered_placeholders_may_change_places(tmp_path):
    system = system_of(
        [("%s von %d", "%d has %s"), ("%1$s von %2$d", "%2$d has %1$s")], RAW, tmp_path
    )
    assert "%2$d has %1$s" in {h.text for h in system.kbest("%1$s von %2$d", 50)}
    assert {h.text[:2] for h in system.kbest("%s von %d", 50)} == {"%s"}


@pytest.mark.parametrize("any_kind", ["hiero", "hybrid", "two_step_scorers"], indirect=True)
def test_a_term_takes_the_place_of_the_usual_translation(any_kind, sentences):
    lines, replaced = [*map(" ".join, sentences)], 0
    for words, line, usual in zip(sentences, lines, any_kind.translate(lines), strict=True):
        word = max(words, key=len)
        translation = any_kind.translate(word)
        if words.count(word) == usual.split().count(translation) == 1:
            any_kind.glossary = {word: "Zorblax"}
            found, any_kind.glossary = any_kind.translate(line).split(), None
            assert found.count("Zorblax") == 1 and translation not in found
            replaced += 1
    assert replaced >= 3
