"""A batch whose forests are made a part at a time, against the same batch in one part."""

import random
import weakref

import numpy as np
import pytest

from adnn_torch import System
from adnn_torch.features.base import values_to_keep
from adnn_torch.features.value_cache import keeping
from adnn_torch.search import first_pass
from adnn_torch.search.first_pass import Request
from tests.helpers import ROOT, lines_of
from tests.search.test_deferred import system_with
from tests.search.test_lattices import confused
from tests.training.test_spread_search import arrays


def translator_of(kind):
    return System.load(ROOT / "tests/stored/v2" / kind / "model", threads=1)._translator


def table_of(translator, corpus, input_format="text"):
    lines = lines_of(corpus / "dev.syn")[:8]
    if input_format == "plf":
        lines = [confused(line, random.Random(0), lines[0].split()) for line in lines]
    lines = ["", *lines[:3], "", *lines[3:], ""]
    return translator.table([translator.read_sentence(line, input_format) for line in lines])


@pytest.mark.parametrize("words", [1, 20])  # with 1, the last line is a part without any rule
@pytest.mark.parametrize("input_format", ["text", "plf"])
@pytest.mark.parametrize("kind", ["hiero", "nnjm", "hybrid"])
def test_the_lists_and_confidences_are_the_same(kind, input_format, words, corpus, monkeypatch):
    translator = translator_of(kind)
    table = table_of(translator, corpus, input_format)
    request = Request(5, distinct=True, confidence=True)
    expected, _ = translator.decode_table(table, request)
    monkeypatch.setattr(first_pass, "_WORDS_PER_PART", words)
    found, _ = translator.decode_table(table, request)
    assert found.table is table
    assert np.array_equal(found.confidence, expected.confidence)
    assert found.confidence.any()
    for ours, theirs in zip(arrays(found), arrays(expected), strict=True):
        assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("kind", ["nnjm", "hybrid"])
def test_only_one_parts_forests_are_alive(kind, corpus, monkeypatch):
    translator, made, alive = translator_of(kind), [], []
    rescored = translator.first_pass.model.rescored

    def noting(*arguments):
        alive.append(sum(reference() is not None for reference in made))
        made.append(weakref.ref(forests := rescored(*arguments)))
        return forests

    monkeypatch.setattr(translator.first_pass.model, "rescored", noting)
    monkeypatch.setattr(first_pass, "_WORDS_PER_PART", 20)
    translator.decode_table(table_of(translator, corpus), Request(confidence=True))
    assert len(alive) > 2
    assert not any(alive)


def test_a_sentence_is_encoded_once_however_often_it_is_searched(corpus, monkeypatch):
    translator, encodings = translator_of("nnjm"), []
    [(_, feature, _)] = translator.first_pass.model.word_blocks()
    encoded = feature.encoded
    monkeypatch.setattr(feature, "encoded", lambda words: encodings.append(1) or encoded(words))
    monkeypatch.setattr(first_pass, "_WORDS_PER_PART", 20)
    table = table_of(translator, corpus)
    for _ in range(2):
        translator.first_pass.search(table)
    assert len(encodings) == np.count_nonzero(table.sentences.lengths)


@pytest.mark.parametrize("sees_sentence", [False, True])
def test_a_deferred_feature_is_read_from_the_whole_table(sees_sentence, tmp_path, monkeypatch):
    translator, table, feature = system_with(0, tmp_path, sees_sentence)
    expected = translator.search(table, k=50)
    monkeypatch.setattr(first_pass, "_WORDS_PER_PART", 1)
    with keeping(table, {feature: values_to_keep(table, feature, "cpu")}):
        feature.deferred, feature.rows = True, 0
        found = translator.search(table, k=50)
    assert found.scores == pytest.approx(expected.scores, abs=1e-4)
    assert feature.rows == 0
