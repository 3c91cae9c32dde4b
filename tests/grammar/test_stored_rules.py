"""The commonest words' rules are kept beside the index, and change nothing but the time taken."""

import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest

from adnn_torch import InputError, System
from adnn_torch.grammar import stored_rules
from adnn_torch.grammar.extraction import STORED_FILES, CorpusGrammar, ExtractionSettings
from adnn_torch.text.source import read_source
from adnn_torch.text.tokenizer import Tokenizers
from tests.grammar.test_extraction import grammar_of, random_corpus
from tests.helpers import ROOT, lines_of, sources_of

CORPUS = random_corpus(3, 150)
SENTENCES = [f for f, _, _ in CORPUS[:25]] + [[], ["a", "unseen", "b", "a"], list("abcd" * 6)]
LATTICE = (
    "((('a',0,1),('b',-1,2),),(('c',0,1),('a',-1,3),),(('b',0,1),),(('a',0,1),),(('d',0,1),),)"
)
SETTINGS = ExtractionSettings(samples=20, max_targets=3)
HIERO = ROOT / "tests/stored/v1/hiero"


@pytest.fixture(autouse=True)
def small_corpora_have_common_words(monkeypatch):
    monkeypatch.setattr(stored_rules, "_FEWEST_OCCURRENCES", 20)
    monkeypatch.setattr(stored_rules, "_TOKENS_PER_RULE", 0.001)


def arrays_of(table):
    rules, sites = table.rules, table.sites
    arrays = rules.patterns, rules.offsets, rules.targets.values, rules.targets.offsets, rules.links
    return [a.tolist() for a in (*arrays, *rules.columns.values(), sites.patterns, sites.positions)]


def saved(folder, settings=SETTINGS, threads=1):
    grammar_of(CORPUS, settings).save(folder, threads)
    return CorpusGrammar.load(folder, settings)


def anchors(grammar):
    _, first, stop, *_ = grammar.stored.arrays["patterns"][-1]
    return stop - first


@pytest.mark.parametrize(
    "limits",
    [{}, {"max_span": 4}, {"min_gap": 2}, {"max_nonterminals": 1}, {"max_source_symbols": 7}],
)
def test_they_are_the_extracted_rules_to_the_bit(limits, tmp_path):
    settings = replace(SETTINGS, **limits)
    plain, stored = grammar_of(CORPUS, settings), saved(tmp_path, settings)
    assert plain.stored is None
    for batch in sources_of(SENTENCES), [read_source(LATTICE, Tokenizers().source, "plf")]:
        assert arrays_of(stored.table(batch, threads=2)) == arrays_of(plain.table(batch))


def test_their_size_is_limited_alike_for_any_threads(tmp_path, monkeypatch):
    whole, tokens = saved(tmp_path / "whole"), sum(len(f) for f, _, _ in CORPUS)
    monkeypatch.setattr(stored_rules, "_TOKENS_PER_RULE", 1)
    one, many = saved(tmp_path / "one"), saved(tmp_path / "many", threads=4)
    assert 1 < anchors(one) < anchors(whole)
    assert 0 < one.stored.arrays["statistics"].shape[1] <= tokens
    assert all(np.array_equal(a, many.stored.arrays[n]) for n, a in one.stored.arrays.items())
    assert arrays_of(one.table(sources_of(SENTENCES))) == arrays_of(
        whole.table(sources_of(SENTENCES))
    )


def test_they_are_used_only_at_their_own_settings(tmp_path):
    saved(tmp_path)
    path = tmp_path / "stored_statistics.npy"
    np.save(path, np.full_like(np.load(path), 77))
    marked = CorpusGrammar.load(tmp_path, SETTINGS).extract(SENTENCES)
    assert set(marked.rules.columns["pair_count"]) == {77}
    other = replace(SETTINGS, samples=9)
    grammar = CorpusGrammar.load(tmp_path, other)
    expected = arrays_of(grammar_of(CORPUS, other).table(sources_of(SENTENCES)))
    assert arrays_of(grammar.table(sources_of(SENTENCES))) == expected
    grammar.save(tmp_path / "again")
    again = CorpusGrammar.load(tmp_path / "again", other)
    assert again.stored and arrays_of(again.table(sources_of(SENTENCES))) == expected


def test_a_store_that_points_outside_itself_is_refused(tmp_path):
    arrays = saved(tmp_path).stored.arrays
    for column in range(1, 8):
        patterns = arrays["patterns"].copy()
        patterns[0, column] = 10**9
        with pytest.raises(ValueError, match="point outside themselves"):
            stored_rules.StoredRules(arrays | {"patterns": patterns})


def test_an_older_model_gains_them_when_it_is_saved(tmp_path):
    def lists(system):
        sentences = lines_of(HIERO / "input.txt")[:5]
        return [(h.text, h.score) for sentence in sentences for h in system.kbest(sentence)]

    old, folder = System.load(HIERO / "model"), tmp_path / "model"
    old.save(folder)
    listed = json.loads((folder / "model.json").read_text())["xxh3"]
    assert listed.keys() >= {f"index/{name}" for name in STORED_FILES}
    new = pickle.loads(pickle.dumps(System.load(folder)))
    assert new._first_pass.grammar.stored and lists(new) == lists(old)
    new.save(folder)
    assert json.loads((folder / "model.json").read_text())["xxh3"] == listed
    shutil.copyfile(folder / "index/stored_targets.npy", folder / "index/stored_links.npy")
    with pytest.raises(InputError, match=r"stored_links\.npy: it is missing, damaged"):
        System.load(folder)
