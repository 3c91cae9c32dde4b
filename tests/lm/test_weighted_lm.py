"""Weighted rows and fragments, against Kneser-Ney written out with dictionaries."""

import random
from collections import defaultdict

import numpy as np
import pytest

from adnn_torch.corpus.bitext import Text
from adnn_torch.lm import kneser_ney
from adnn_torch.lm.model import LanguageModel
from tests.lm.test_lm import entries

DISCOUNTS = np.array([0, 0.4, 0.9, 1.3])


def by_definition(rows, weights, order):
    """p(word | context) for each n-gram of `rows`, which have any markers already."""
    events = defaultdict(list)  # by n-gram: the weight of each thing that it counts
    for row, weight in zip(rows, weights, strict=True):
        for n in range(1, min(order, len(row)) + 1):
            for start in range(len(row) - n + 1) if n == order else [0]:
                events[tuple(row[start : start + n])].append(weight)
    for n in range(order, 1, -1):
        for ngram in [ngram for ngram in events if len(ngram) == n]:
            events[ngram[1:]].append(np.mean(events[ngram]))
    del events["<s>",]
    words = 1 + sum(len(ngram) == 1 for ngram in events)  # with <unk>

    def discount(ngram):
        return DISCOUNTS[min(len(events[ngram]), 3)] * np.mean(events[ngram])

    def p(ngram):
        rivals = [other for other in events if other[:-1] == ngram[:-1]]
        lower = p(ngram[1:]) if ngram[1:] else 1 / words
        own = sum(events[ngram]) - discount(ngram) + lower * sum(map(discount, rivals))
        return own / sum(sum(events[other]) for other in rivals)

    return {" ".join(ngram): np.log10(p(ngram)) for ngram in events}


@pytest.mark.parametrize("order", [2, 4])
def test_probabilities_follow_the_definition(order, tmp_path, monkeypatch):
    monkeypatch.setattr(kneser_ney, "_discounts", lambda *_: DISCOUNTS)
    rng = random.Random(order)
    rows = [rng.choices("abcde", k=rng.randint(1, 6)) for _ in range(30)] + [["f"], ["g", "h"]]
    weights = np.array(rng.choices([1, 2.5, 7], k=32))
    is_fragment = np.arange(32) >= 24
    model = LanguageModel.estimate(Text.of(rows), order, tmp_path, True, weights, is_fragment)
    marked = [row if n >= 24 else ["<s>", *row, "</s>"] for n, row in enumerate(rows)]
    ours = {key: p for key, (p, _) in entries(model.arpa).items() if key not in ("<s>", "<unk>")}
    assert ours == pytest.approx(by_definition(marked, weights, order), abs=1e-5)
    assert "g h" in ours and not ours.keys() & {"<s> g", "h </s>"}


def test_equal_weights_change_nothing():
    rng = random.Random(0)
    rows = Text.of(rng.choices("abcdefgh", k=rng.randint(1, 9)) for _ in range(200)).sentences
    plain, weighted = (kneser_ney.estimate(rows, 4, w) for w in (None, np.full(200, 3.0)))
    for ours, theirs in zip(weighted, plain, strict=True):
        assert ours.probability == pytest.approx(theirs.probability)
