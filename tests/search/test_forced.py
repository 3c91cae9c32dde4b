"""Forced decoding against exhaustive search, and its cost on long lines."""

import itertools

import pytest

from adnn_torch import System
from adnn_torch.display import pages
from adnn_torch.display.hypothesis import derived_hypotheses
from adnn_torch.search import forced
from adnn_torch.search.forced import TooAmbiguousError, force
from adnn_torch.text.source import Source
from adnn_torch.translator import Translator
from tests.helpers import lines_of
from tests.search.test_search import all_derivations, first_pass_for


@pytest.mark.parametrize(("seed", "sentence"), [(3, "aabab"), (4, "babca"), (5, "bb")])
def test_exactly_the_reachable_strings_are_found(seed, sentence, tmp_path, monkeypatch):
    monkeypatch.setattr(forced, "_ROWS_AT_ONCE", 50)
    first_pass, rules = first_pass_for(seed, tmp_path)
    best = {words: s for s, words in reversed(all_derivations(sentence, rules, first_pass))}
    short = (words for n in range(3) for words in itertools.product("wxyz", repeat=n))
    for words in [*short, *sorted(best)[:: len(best) // 10 + 1]]:
        found = force(first_pass, Source(sentence), words)
        assert (found is not None) == (words in best)
        if found is not None:
            [hypothesis] = derived_hypotheses(found, Translator(first_pass))
            assert hypothesis.score == pytest.approx(best[words], abs=1e-3)
            assert sum(hypothesis.contributions.values()) == pytest.approx(best[words], abs=1e-3)
            for node in hypothesis.walk():
                below = (sentence[slice(*s.span)] if s in node.children else s for s in node.source)
                assert "".join(below) == sentence[slice(*node.span)]


def test_an_empty_line_gives_only_an_empty_line(tmp_path):
    first_pass, _ = first_pass_for(0, tmp_path)
    assert len(force(first_pass, Source([]), []).uses.values) == 0
    assert force(first_pass, Source([]), ["w"]) is None


def test_a_long_line_is_within_the_pages_limit(adnn_run, corpus):
    first_pass = adnn_run.system._first_pass
    source = " ".join(lines_of(corpus / "train.syn")).split()[:200]
    searched = first_pass.search(first_pass.extract([source]))
    found = force(first_pass, Source(source), searched.best()[0], pages.PATIENCE)
    assert found.scores[0] >= searched.scores[0] - 1e-2


def test_a_page_gives_up_on_too_many_derivations(tmp_path, monkeypatch):
    systems = {}
    for seed in 0, 1:
        (tmp_path / str(seed)).mkdir()
        systems[seed] = System(Translator(first_pass_for(seed, tmp_path / str(seed))[0]))
    with pytest.raises(TooAmbiguousError):
        force(systems[0]._first_pass, Source("a" * 20), "a" * 20, limit=10)
    assert "too repetitive" not in systems[0].differences(systems[1], ["a b a"], 1).body
    monkeypatch.setattr(pages, "PATIENCE", 1)
    assert "too repetitive" in systems[0].differences(systems[1], ["a b a"], 1).body
