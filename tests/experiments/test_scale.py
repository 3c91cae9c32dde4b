import sys
from collections import Counter
from itertools import islice

import numpy as np
import pytest

from adnn_torch.base.files import read_json
from experiments.benchmarks import scale
from experiments.benchmarks.enlarging import copies
from tests.helpers import TINY, alignment_of, bitext_of


def test_an_enlarged_corpus_is_new_text_that_is_still_parallel():
    random = np.random.default_rng(0)
    sources = [[f"w{n}" for n in random.integers(400, size=6)] for _ in range(200)]
    bitext = bitext_of([(words, [word.upper() for word in words[::-1]]) for words in sources])
    alignment = alignment_of([[(i, 5 - i) for i in range(6)]] * 200)
    made = [
        [[*map(str.split, side)] for side in copy] for copy in islice(copies(bitext, alignment), 3)
    ]
    assert made[0][0] == sources
    for source, target in made:
        assert target == [[word.upper() for word in words[::-1]] for words in source]
    counts = [Counter(word for words in source for word in words) for source, _ in made]
    assert sorted(counts[0].values()) == sorted(counts[1].values())
    assert counts[1].keys() - counts[2].keys() == {w for w, n in counts[1].items() if n == 1}
    first, second = ({tuple(words[:3]) for words in source} for source, _ in made[:2])
    assert len(first & second) < 10


@pytest.mark.slow
def test_the_benchmark_outgrows_its_corpus_and_resumes(corpus, tmp_path, monkeypatch):
    def run(*pairs):
        keys = "data.src", "data.tgt", "tuner.iterations", "pop_limit", "metrics"
        settings = [f"data.dir={corpus}", *(f"{key}={TINY[key]}" for key in keys)]
        arguments = "files", tmp_path, *settings, "--results", tmp_path
        arguments += "--systems", "hiero", "--pairs", *pairs
        monkeypatch.setattr(sys, "argv", ["scale", *map(str, arguments)])
        scale.main()
        return read_json(tmp_path / "scale-files.json")["runs"]["hiero"]

    small, both = run(100), run(700)
    assert both["100"] == small["100"]
    assert both["700"]["ngrams"][3] > 3 * both["100"]["ngrams"][3]
    assert run(100, 700) == both
