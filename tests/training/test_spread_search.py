"""A search in parts against the whole one. `test_cluster.py` has the same on a real cluster."""

import pickle
import random

import numpy as np
import pytest

from adnn_torch import System
from adnn_torch.base.ragged import Ragged
from adnn_torch.text.source import read_source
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


def arrays(lists):
    found = [value for value in vars(lists).values() if isinstance(value, np.ndarray | Ragged)]
    return [a for v in found for a in (vars(v).values() if isinstance(v, Ragged) else [v])]


def test_a_table_of_one_part_can_be_sent_after_a_search_of_it(corpus):
    first_pass = System.load(ROOT / "tests/stored/v2/hiero/model", threads=1)._first_pass
    table = first_pass.extract([lines_of(corpus / "dev.syn")[0].split()])
    expected = first_pass.search(table).best()
    with spread_search.spread(first_pass, [table], "somewhere") as in_parts:
        assert in_parts.search(table).best() == expected


def test_a_part_may_have_no_rule(corpus, monkeypatch):
    monkeypatch.setattr(spread_search, "_WORDS_PER_TASK", 1)
    first_pass = System.load(ROOT / "tests/stored/v2/nnjm/model", threads=1)._first_pass
    table = first_pass.extract([lines_of(corpus / "dev.syn")[0].split(), []])
    with spread_search.spread(first_pass, [table], "somewhere") as in_parts:
        assert not len(in_parts.parts[table][-1].rules)
        assert in_parts.search(table).best() == first_pass.search(table).best()


@pytest.mark.parametrize("input_format", ["text", "plf"])
@pytest.mark.parametrize("kind", ["hybrid", "nnjm"])
def test_the_lists_are_the_same_to_the_bit(kind, input_format, corpus):
    first_pass = System.load(ROOT / "tests/stored/v2" / kind / "model", threads=1)._first_pass
    lines = lines_of(corpus / "dev.syn")[:10]
    if input_format == "plf":
        lines = [confused(line, random.Random(0), lines[0].split()) for line in lines]
    lines[3:3] = ["", "", ""]
    sources = [read_source(line, first_pass.tokenizers.source, input_format) for line in lines]
    tables = [first_pass.table(part) for part in (sources, sources[::-2])]
    with spread_search.spread(first_pass, tables, "somewhere") as in_parts:
        for table in tables:
            for weights in first_pass.model.weights.values():  # as a tuner would
                weights.data += 0.01
            found, expected = (t.search(table, 5, distinct=True) for t in (in_parts, first_pass))
            assert found.table is table
            for ours, theirs in zip(arrays(found), arrays(expected), strict=True):
                assert ours.dtype == theirs.dtype
                assert np.array_equal(ours, theirs)
