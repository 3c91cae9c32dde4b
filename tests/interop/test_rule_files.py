"""The parser of grammar files, against rules that the tests write out and pack themselves."""

import math
import random
import re

import numpy as np
import pytest

from adnn_torch import InputError
from adnn_torch.grammar.fixed import FixedGrammar
from adnn_torch.grammar.rule_list import Rule
from adnn_torch.interop.rule_lines import read_bracketed_rules, read_moses_rules

WORDS = ["a", "é", "猫", "[b]", "[X,]", "x=1", "||", "#", "no\u00a0break", "[X][", "0-0"]
SHAPES = [[0], [0, 0], [1, 0], [0, 1], [0, 1, 0, 2], [1, 0, 0, 2, 0]]  # 0 is a word


def random_rules(seed, features):
    rng = random.Random(seed)
    for _ in range(300):
        source = [symbol or rng.choice(WORDS) for symbol in rng.choice(SHAPES)]
        target = [s for s in source if s in (1, 2)] + rng.choices(WORDS, k=rng.randrange(3))
        rng.shuffle(target)
        places = [[n for n, s in enumerate(side) if s in WORDS] for side in (source, target)]
        links = [(f, e) for f in places[0] for e in places[1] if rng.random() < 0.5]
        yield Rule(source, target, features(rng), links)


def assert_same(read, rules):
    ours, expected = FixedGrammar(read, 10), FixedGrammar(rules, 10)
    assert ours.source_vocabulary.words == expected.source_vocabulary.words
    assert ours.target_vocabulary.words == expected.target_vocabulary.words
    a, b = ours.rules, expected.rules
    for name in "patterns", "offsets", "links":
        assert np.array_equal(getattr(a, name), getattr(b, name)), name
    assert list(map(list, a.targets)) == list(map(list, b.targets))
    assert list(a.columns) == list(b.columns)
    assert all(np.array_equal(a.columns[name], b.columns[name]) for name in a.columns)


def spelled(links):
    return " ".join(f"{f}-{e}" for f, e in links)


def test_bracketed_rules_are_read_back_from_several_files(tmp_path):
    def features(rng):  # the rare ones first appear late, and most rules lack them
        names = [name for name, p in (("u0", 1), ("a=b", 0.5), ("é", 0.01)) if rng.random() < p]
        return {f"rule:{name}": rng.gauss(0, 1) * 10 ** rng.randint(-9, 9) for name in names}

    def line(rule):
        sides = (" ".join(f"[X,{7 - s}]" if s in (1, 2) else s for s in side) for side in rule[:2])
        values = (
            repr(-value) if name == "rule:u0" else f"{name[5:]}={value:+}"
            for name, value in rule.features.items()
        )
        return "\t||| ".join(["[X]", *sides, "  ".join(values), spelled(rule.links)])

    rules, paths = list(random_rules(0, features)), [tmp_path / "a", tmp_path / "b"]
    for path, part in zip(paths, (rules[:100], rules[100:]), strict=True):
        path.write_text("# a comment\n\n" + "\n".join(map(line, part)), encoding="utf-8")
    assert_same(read_bracketed_rules(paths, "u", sign=-1), rules)


def test_moses_rules_are_read_back(tmp_path):
    def line(rule):
        sides = (" ".join("[X][X]" if s in (1, 2) else s for s in side) for side in rule[:2])
        holes = [(f, rule.target.index(s)) for f, s in enumerate(rule.source) if s in (1, 2)]
        scores = " ".join(repr(math.exp(value)) for value in rule.features.values())
        links = spelled([*rule.links, *holes])
        return "{} [X] ||| {} [X] ||| {} ||| {} ||| 1 1 1 ||| |||\n".format(*sides, scores, links)

    rules = list(random_rules(1, lambda rng: {f"rule:{n}": -rng.randint(1, 99) for n in range(3)}))
    (tmp_path / "g").write_text("".join(map(line, rules)), encoding="utf-8")
    assert_same(read_moses_rules(tmp_path / "g", 3), rules)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("[X] ||| a", "expected [X] ||| source ||| target ||| features; check grammar_format"),
        ("[X] ||| a [NP,1] ||| [NP,1]", "the label in [NP,1] is not supported; only X is."),
        ("[X] ||| [X,1] a [X,1] ||| [X,1]", "two source non-terminals have one number; mend"),
        ("[X] ||| a ||| b ||| p=0,5", "'0,5' is not a finite number; mend the line."),
        ("[X] ||| a ||| b ||| p=", "'' is not a finite number"),
        ("[X] ||| a ||| b ||| 1e30", "'1e30' is not a finite number"),
        ("[X] ||| a ||| b ||| " + "é" * 50, f"'{'é' * 40}' is not a finite number"),
        ("[X] ||| a ||| b ||| 1 ||| 0", "'0' is not a link inside the rule; mend it."),
        ("[X] ||| a ||| b ||| 1 ||| 0-1", "'0-1' is not a link"),
        ("[X] ||| a ||| b ||| 1 ||| -0", "'-0' is not a link"),
        ("[X] ||| a ||| b ||| " + "1 " * 501, "over 500 feature names; fold sparse features"),
        ("[X] |||  ||| b", "its source side has no word, so it could apply to itself; remove it."),
        ("[X] ||| [X] a [X] b [X] ||| c", "it has more than two non-terminals"),
        ("[X] ||| a [X] [X] ||| [X] [X]", "its source non-terminals are adjacent"),
        ("[X] ||| " + "a " * 17 + "||| b", "its source side has more than 16 symbols"),
        ("[X] ||| a ||| [X,1]", "the non-terminals of its two sides do not pair up"),
        ("[X] ||| a ||| b ||| 1\r[X] ||| c ||| d ||| 1", "its lines end with CR alone; save it"),
        ("a ||| b ||| 1", "expected source [X] ||| target [X] ||| scores ||| alignment; check"),
        ("a [X][S] [X] ||| b [X] ||| 1", "the label in [X][S] is not supported"),
        ("a [X] ||| b [X] ||| -1", "expected 1 probabilities, as num-features says; mend"),
        ("a [X] ||| b [X] ||| 1 ||| ||| ||| f 1", "sparse features are not supported; remove"),
    ],
)
def test_a_fault_has_its_file_line_and_remedy(line, complaint, tmp_path):
    path, is_moses = tmp_path / "g", line.startswith("a")
    sound = "a [X] ||| b [X] ||| 1\n" if is_moses else "[X] ||| a ||| b\n"
    path.write_text(f"{sound}\n{line}\n{sound}", encoding="utf-8")
    with pytest.raises(InputError, match=f"^{re.escape(str(path))}:3: .*{re.escape(complaint)}"):
        read_moses_rules(path, 1) if is_moses else read_bracketed_rules([path], "u")


def test_lines_are_counted_across_blocks_and_anew_in_each_file(tmp_path):
    sound = "[X] ||| a ||| b ||| 1\n\n" * 100_000
    (tmp_path / "a").write_text(sound)
    (tmp_path / "b").write_text(sound + "[X] ||| a ||| b ||| one")
    with pytest.raises(InputError, match="b:200001: 'one'"):
        read_bracketed_rules([tmp_path / "a", tmp_path / "b"], "u")
