"""A search in parts against the whole one. `test_cluster.py` has the same on a real cluster."""

import pickle
import random

import numpy as np
import pytest

from adnn_torch import System
from adnn_torch.text.lattices.reading import line_reader
from adnn_torch.training import spread_search
from adnn_torch.training.cluster import Cluster
from tests.helpers import ROOT, lines_of
from tests.search.test_lattices import confused


@pytest.fixture(autouse=True)
def without_ray(monkeypatch):
    def here(address, state, gpu):
        return Cluster(None, pickle.loads(pickle.dumps(state)))

    monkeypatch.setattr(spread_search, "Cluster", here)
    monkeypatch.setattr(spread_search, "_WORDS_PER_TASK", 20)


def arrays(kbest):
    ragged = [array for rows in (kbest.words, kbest.uses) for array in vars(rows).values()]
    names = "offsets", "scores", "lm", "glue", "use_sites", "use_spans"
    return [*ragged, *(getattr(kbest, name) for name in names)]


def test_a_table_of_one_part_can_be_sent_after_a_search_of_it(corpus):
    translator = System.load(ROOT / "tests/stored/v2/hiero/model", threads=1)._translator
    table = translator.table([lines_of(corpus / "dev.syn")[0].split()])
    expected = translator.search(table).best()
    with spread_search.spread(translator, [table], "somewhere") as in_parts:
        assert in_parts.search(table).best() == expected


def test_a_part_may_have_no_rule(corpus, monkeypatch):
    monkeypatch.setattr(spread_search, "_WORDS_PER_TASK", 1)
    translator = System.load(ROOT / "tests/stored/v2/nnjm/model", threads=1)._translator
    table = translator.table([lines_of(corpus / "dev.syn")[0].split(), []])
    with spread_search.spread(translator, [table], "somewhere") as in_parts:
        assert not len(in_parts.parts[table][-1].rules)
        assert in_parts.search(table).best() == translator.search(table).best()


@pytest.mark.parametrize("input_format", ["text", "plf"])
@pytest.mark.parametrize("kind", ["hybrid", "nnjm_placement"])
def test_the_lists_are_the_same_to_the_bit(kind, input_format, corpus):
    translator = System.load(ROOT / "tests/stored/v2" / kind / "model", threads=1)._translator
    lines = lines_of(corpus / "dev.syn")[:10]
    if input_format == "plf":
        lines = [confused(line, random.Random(0), lines[0].split()) for line in lines]
    lines[3:3] = ["", "", ""]
    read = line_reader(translator.tokenizers.source, input_format)
    tables = [translator.table([*map(read, part)]) for part in (lines, lines[::-2])]
    with spread_search.spread(translator, tables, "somewhere") as in_parts:
        for table in tables:
            for weights in translator.model.weights.values():  # as a tuner would
                weights.data += 0.01
            found, expected = (t.search(table, 5, distinct=True) for t in (in_parts, translator))
            assert found.table is table
            for ours, theirs in zip(arrays(found), arrays(expected), strict=True):
                assert ours.dtype == theirs.dtype
                assert np.array_equal(ours, theirs)
