"""Rules from several files, against brute-force counts and against repeating the files."""

import pickle
import random
from collections import Counter

import numpy as np
import pytest

from adnn_torch.features.dense import column
from adnn_torch.grammar import stored_rules
from adnn_torch.grammar.extraction import CorpusGrammar, ExtractionSettings
from adnn_torch.grammar.index import indexed_corpus
from tests.grammar.test_extraction import chiang_rules, grammar_of, random_corpus, rules_of
from tests.grammar.test_stored_rules import arrays_of
from tests.helpers import alignment_of, bitext_of, provenance_of, sources_of

EXACT = ExtractionSettings(samples=0, max_targets=0)


def mixed(seed, weights, pairs=20, settings=EXACT):
    corpus = random_corpus(seed, pairs)
    origins = random.Random(seed).choices(range(len(weights)), k=pairs)
    bitext = bitext_of(corpus, provenance_of(origins, weights))
    links = alignment_of([row[2] for row in corpus])
    return corpus, origins, CorpusGrammar.build(bitext, links, settings)


@pytest.mark.parametrize("seed", range(3))
def test_each_files_counts_are_chiangs(seed):
    corpus, origins, grammar = mixed(seed, [1, 4, 2.5])
    table = grammar.extract([f for f, _, _ in corpus])
    for n in 1, 2, 3:
        column(table.rules, f"from_file_{n}", table.target_vocabulary)
    ours, expected = rules_of(table), chiang_rules(corpus, EXACT)
    assert ours.keys() == expected.keys()
    for rule, found in expected.items():
        counts = Counter(1 + origins[pair] for pair, _ in {o[:2] for o in found})
        assert ours[rule]["pair_count"] == counts.total()
        for n in 1, 2, 3:
            assert ours[rule][f"pair_count_{n}"] == counts[n]
            assert ours[rule][f"from_file_{n}"] == (n in counts)


@pytest.mark.parametrize("weights", [[1, 1], [1, 3], [2, 1, 3]])
def test_a_weight_gives_the_probabilities_of_so_many_copies(weights):
    corpus, origins, grammar = mixed(5, weights)
    copies = [p for p, origin in zip(corpus, origins, strict=True) for _ in range(weights[origin])]
    sentences = [f for f, _, _ in corpus]
    ours, theirs = (rules_of(g.extract(sentences)) for g in (grammar, grammar_of(copies, EXACT)))
    assert ours.keys() == theirs.keys()
    for rule, values in ours.items():
        assert values["p_e_given_f"] == pytest.approx(theirs[rule]["p_e_given_f"], abs=1e-4)
        lexical = [v["lex_e_given_f"] + v["lex_f_given_e"] for v in (values, theirs[rule])]
        assert lexical[0] == pytest.approx(lexical[1], abs=1e-4)
        estimated = "[X1]" in rule[0]  # from the corpus' mean weight
        assert values["p_f_given_e"] == pytest.approx(
            theirs[rule]["p_f_given_e"], abs=0.1 if estimated else 1e-4
        )


def test_fractional_weights_act_on_counts():
    pairs = [("a", "x"), ("a", "y"), ("b", "y"), ("a", "y")]
    bitext = bitext_of(pairs, provenance_of([0, 1, 1, 0], [1, 1.5]))
    grammar = CorpusGrammar.build(bitext, alignment_of([{(0, 0)}] * 4), EXACT)
    values = rules_of(grammar.extract(["a"]))[("a",), ("y",)]
    assert np.exp(values["p_e_given_f"]) == pytest.approx(2.5 / 3.5)
    assert np.exp(values["lex_f_given_e"]) == pytest.approx(2.5 / 4)
    assert np.exp(values["p_f_given_e"]) == pytest.approx(2.5 / 4, rel=0.05)


def test_stored_and_saved_rules_keep_their_files(tmp_path, monkeypatch):
    monkeypatch.setattr(stored_rules, "_FEWEST_OCCURRENCES", 20)
    monkeypatch.setattr(stored_rules, "_TOKENS_PER_RULE", 0.001)
    settings = ExtractionSettings(samples=20, max_targets=3)
    corpus, origins, grammar = mixed(3, [3, 1], 150, settings)
    grammar.save(tmp_path / "first", threads=2)
    CorpusGrammar.load(tmp_path / "first", settings).save(tmp_path / "second")
    loaded = pickle.loads(pickle.dumps(CorpusGrammar.load(tmp_path / "second", settings)))
    batch = sources_of([f for f, _, _ in corpus[:20]])
    assert loaded.stored
    assert arrays_of(loaded.table(batch, threads=2)) == arrays_of(grammar.table(batch))
    bitext, _ = indexed_corpus(loaded.arrays, loaded.source_vocabulary, loaded.target_vocabulary)
    assert bitext.weights.tolist() == [(3, 1)[origin] for origin in origins]


def test_an_origin_without_a_weight_is_refused():
    grammar = mixed(0, [1, 2])[2]
    vocabularies = grammar.source_vocabulary, grammar.target_vocabulary
    arrays = grammar.arrays | {"origin_weights": np.ones(1, np.float32)}
    with pytest.raises(ValueError, match="points outside itself"):
        CorpusGrammar(arrays, *vocabularies, EXACT)
