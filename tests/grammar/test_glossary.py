"""A glossary's terms always appear, and are reordered and scored like any other phrase."""

import pickle
import random

import numpy as np
import pytest

from adnn_torch import InputError, System
from adnn_torch.grammar.fixed import FixedGrammar, Rule
from adnn_torch.grammar.glossary import Glossary
from adnn_torch.store.moses_tokenizer import MosesTokenizer
from adnn_torch.text.tokenizer import Tokenizer, Tokenizers
from adnn_torch.text.tokenizing.subwords import Subwords
from adnn_torch.translator import Translator
from tests.grammar.test_verbatim import RAW, system_of
from tests.helpers import ROOT, lines_of, write
from tests.search.test_search import all_derivations, first_pass_for

MODELS = ROOT / "tests/stored/v2"


class Letters(Subwords):
    """Every letter is a subword."""

    def __init__(self):
        self.split = list


def terms_in(line, entries, tokenizer):
    """The text of each term that is found, with that of its translations."""
    words = tokenizer.tokenize(line)
    return [
        (tokenizer.join(words[term.begin : term.end]), *map(tokenizer.join, term.translations))
        for term in Glossary(entries, Tokenizers(tokenizer, tokenizer)).find(words)
    ]


def with_rules(rules, folder, **weights):
    """A system of rules that are given as (source, target, cost), with 1 and 2 as non-terminals."""
    first_pass, _ = first_pass_for(0, folder, **weights)
    sides = [[[int(s) if s.isdigit() else s for s in side] for side in rule[:2]] for rule in rules]
    listed = [Rule(*pair, {"cost": rule[2]}) for pair, rule in zip(sides, rules, strict=True)]
    first_pass.grammar = FixedGrammar(listed, 6)
    return System(Translator(first_pass))


def texts(system, sentence):
    return {"".join(h.words) for h in system.kbest(" ".join(sentence), 1000)}


@pytest.mark.parametrize("seed", range(6))
def test_the_search_space_is_that_of_a_grammar_edited_by_hand(seed, tmp_path):
    first_pass, rules = first_pass_for(seed, tmp_path, pass_through=-1000)
    first_pass.glossary = Glossary({"a": ["w", "q z"]}, first_pass.tokenizers)
    own = [rule.features["cost"] for rule in rules if rule.source == ["a"]]
    edited = [r for r in rules if r.target.count("w") >= r.source.count("a")]
    edited += [
        Rule(["a"], words, {"cost": np.mean(own or [0])})
        for words in (["w"], ["q", "z"])
        if not any(rule[:2] == (["a"], words) for rule in rules)
    ]
    for sentence in "a", "ab", "baba", "bb":
        expected = [
            row for row in all_derivations(sentence, edited, first_pass) if "a" not in row[1]
        ]
        found = first_pass.search(first_pass.extract(["b", sentence]), k=10**6)
        rows = range(*found.offsets[1:])
        assert found.scores[rows] == pytest.approx([score for score, _ in expected], abs=2e-3)
        assert sorted(tuple(found.translation(h)) for h in rows) == sorted(w for _, w in expected)


def test_a_long_rule_survives_only_with_the_whole_term_and_its_translation(tmp_path):
    rules = [("abc", "xWy", 0), ("abc", "xy", 0), ("bc", "W", 0), ("1c", "z1", 0), ("a", "x", 0)]
    system = with_rules(rules, tmp_path)
    system.glossary = {"a b": "W"}
    assert texts(system, "abc") == {"xWy", "zW", "Wc"}
    assert texts(system, "bc") == {"W", "zb", "bc"}
    system.glossary = None
    assert "xy" in texts(system, "abc")


def test_a_translation_must_be_linked_to_its_term(tmp_path):
    system = system_of([("Haus und Bau", "building and house")], RAW, tmp_path)
    system.glossary = {"Haus": "house"}
    assert system.translate("Haus und Bau") == "house and house"


def test_the_language_model_chooses_among_allowed_translations(tmp_path):
    pairs = [("die Bank", "the bank"), ("ein Ufer", "a shore"), ("die", "the"), ("ein", "a")]
    system = system_of(pairs * 3, RAW, tmp_path)
    system.glossary = {"Zork": ["bank", "shore"]}
    assert system.translate(["die Zork", "ein Zork"]) == ["the bank", "a shore"]


@pytest.mark.parametrize("length", [2, 3, 4, 6])
def test_a_term_longer_than_any_source_side_moves_as_one(length, tmp_path):
    system, term = with_rules([("1c2", "2z1", 0)], tmp_path), "defghi"[:length]
    system._first_pass.grammar.max_span = 8
    system.glossary = {" ".join(term): ["P Q", "R"]}
    assert texts(system, f"{term}cb") == {"PQcb", "Rcb", "bzPQ", "bzR"}


def test_a_term_longer_than_any_span_still_appears(tmp_path):
    system = with_rules([("1c2", "2z1", 0)], tmp_path)
    system.glossary = {"d " * 20: "P Q"}
    assert texts(system, "d" * 20 + "b") == {"PQb"}


def test_the_longest_match_wins():
    entries = {"a b": "1", "b c d": "2", "b": "3", "a": "4", "d e f": "5"}
    assert terms_in("a b c d e f b", entries, Tokenizer()) == [
        ("a", "4"),
        ("b c d", "2"),
        ("b", "3"),
    ]


@pytest.mark.parametrize("subwords", [None, Letters()])
def test_terms_are_whole_words_whatever_marks_they_have(subwords):
    tokenizer = Tokenizer("en", raw=True, subwords=subwords)
    entries = {"cat": "Katze", "C++": "C++", ".NET": "Dot-Net", "a  part": "Teil"}
    line = "See (C++), “.NET”, cats, bobcat, cat-like apart, a part and the cat's."
    expected = [("C++", "C++"), (".NET", "Dot-Net"), ("a part", "Teil"), ("cat", "Katze")]
    assert terms_in(line, entries, tokenizer) == expected


def test_an_unspaced_term_is_found_however_it_is_divided():
    assert terms_in("ฉันรักแมวมาก", {"แมว": "cat"}, Tokenizer("th", raw=True)) == [("แมว", "cat")]
    pytest.importorskip("fugashi")
    tokenizer = Tokenizer("ja", raw=True, subwords=Letters())
    assert terms_in("東京都と 京都の寺", {"京都": "Kyoto"}, tokenizer) == [("京都", "Kyoto")]


@pytest.mark.parametrize("kind", [Tokenizer, MosesTokenizer])
@pytest.mark.parametrize(
    ("case", "line", "expected"),
    [
        ("keep", "Cat and Cat and zork", [("Cat", "Tier")]),
        ("truecase", "Cat and Cat", [("cat", "Tier")]),
        ("truecase", '"Zork City" or zork City', [("zork City", "Zorkstadt")]),
        ("lower", "A CAT in zork city", [("cat", "tier"), ("zork city", "zorkstadt")]),
    ],
)
def test_case_counts_except_where_the_model_or_a_sentences_start_hides_it(
    kind, case, line, expected
):
    entries = {"cat": "Tier", "Zork City": "Zorkstadt"}
    assert terms_in(line, entries, kind("en", raw=True, case=case)) == expected


def test_the_table_says_what_each_translation_must_contain(tmp_path):
    system = system_of([("<b> fett", "<b>bold")], RAW, tmp_path)
    system.glossary = {"fett": ["thick", "very fat"], "a.org/de": "a.org/en"}
    lines = "nichts", "<b> fett %s a.org/de fett"
    table = system._first_pass.extract([*map(system.tokenize, lines)])
    fat = ("thick",), ("very", "fat")
    assert table.required(0) == []
    assert [term.translations for term in table.required(1)] == [
        (("<b>",), ("<b>￭",)),
        fat,
        (("%s",),),
        (("a.org/en",),),
        fat,
    ]
    assert system.translate("a.org/de") == "a.org/en"


@pytest.mark.parametrize("kind", sorted(path.name for path in MODELS.iterdir() if path.is_dir()))
def test_every_kind_of_model_gives_terms_that_it_has_never_seen(kind, corpus):
    system = System.load(MODELS / kind / "model", device="cpu", threads=1)
    lines, rng = lines_of(corpus / "dev.syn")[:4], random.Random(0)
    long_term, long_translation = (
        "qa qb qc qd qe qf qg",
        " ".join(f"Z{c}" for c in "abcdefghijklmno"),
    )
    known = [rng.choice([word for word in line.split() if word.isalpha()]) for line in lines]
    system.glossary = dict.fromkeys(known, "Xyzzy-Ω (plc)") | {long_term: long_translation}
    for line in lines:
        for hypothesis in system.kbest(f"{long_term} {line}", 3):
            assert hypothesis.text.count(long_translation) == 1
            assert hypothesis.text.count("Xyzzy-Ω (plc)") == sum(w in known for w in line.split())
    copy = pickle.loads(pickle.dumps(system))
    assert copy.translate(long_term).count(long_translation) == 1
    assert copy.translate(long_term) == long_translation or kind == "transformer"  # it never ends
    assert "Zo" in system.show([long_term])._repr_html_()
    system.glossary = {"qa " * 25: "Whole"}
    assert system.translate(" ".join(["qa"] * 25)) == "Whole" or kind == "transformer"


def test_a_glossary_in_the_wrong_direction_is_warned_of(tmp_path, caplog):
    system = system_of([("das Haus", "the house")], RAW, tmp_path)
    system.glossary = {"Haus": "home", "Zork": "Zork"}
    assert system.glossary == {"Haus": ("home",), "Zork": ("Zork",)}
    assert "glossary" not in caplog.text
    system.glossary = {"home": "Haus"}
    assert "put the source first" in caplog.text


def test_the_program_takes_a_glossary_and_never_overwrites_it(program, corpus, tmp_path):
    lines = lines_of(corpus / "dev.syn")[:5]
    terms = write(tmp_path / "terms.tsv", [f"{line.split()[1]}\tXyzzy" for line in lines])
    arguments = "decode", f"model={MODELS / 'hiero/model'}", f"glossary={terms}", "threads=1"
    stdin = "\n".join([*lines, "", "nothing"]).encode()
    together = program(*arguments, stdin=stdin).out
    assert ["Xyzzy" in line for line in together.splitlines()] == [True] * 5 + [False] * 2
    assert program(*arguments, "batch_words=1", stdin=stdin).out == together
    assert "would overwrite" in program(*arguments, f"output={terms}").error
    assert "glossary= would be ignored" in program(*arguments, "export=out").error


@pytest.mark.parametrize("entries", [{"Haus": "\x01"}, {"\x01": "house"}])
def test_a_side_that_the_tokeniser_empties_is_refused(entries):
    tokenizer = MosesTokenizer("en", raw=True)
    with pytest.raises(InputError, match="entry 1 of the glossary: one side has no word"):
        Glossary(entries, Tokenizers(tokenizer, tokenizer))
