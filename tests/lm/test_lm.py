import gzip
import math

import numpy as np
import pytest

from adnn_torch import InputError
from adnn_torch.base.ragged import distinct_pairs
from adnn_torch.corpus.bitext import Text
from adnn_torch.lm.model import LanguageModel
from adnn_torch.text.lines import read_lines, split
from tests.helpers import SAVINGS, lines_of, write

TEXT = [split(line) for line in ["a é c", "a <s> c c", "</s> é <unk>", "c a é c", "a"]]


def entries(path):
    rows = (line.split("\t") for line in read_lines(path) if "\t" in line)
    return {row[1]: (float(row[0]), float(row[2]) if row[2:] else 0.0) for row in rows}


def test_every_probability_and_backoff_agrees_with_lmplz(shared, tmp_path):
    text = Text.of(map(split, read_lines(shared / "corpora/tanaka-ja-en/train.en.gz")))
    ours = entries(LanguageModel.estimate(text, 4, tmp_path).arpa)
    theirs = entries(shared / "reference/tanaka-200/lm.arpa.gz")
    assert ours.keys() == theirs.keys()
    assert np.abs(np.array([ours[key] for key in theirs]) - list(theirs.values())).max() < 1e-4


@pytest.mark.parametrize("order", [2, 3, 6])
def test_a_tiny_corpus_warns_and_still_gives_distributions(order, tmp_path, caplog):
    table = entries(LanguageModel.estimate(Text.of(TEXT), order, tmp_path).arpa)
    assert "too little text" in caplog.text

    def log_p(context, word):
        key = " ".join([*context, word])
        if key in table:
            return table[key][0]
        return table.get(" ".join(context), (0, 0))[1] + log_p(context[1:], word)

    words = [key for key in table if " " not in key and key != "<s>"]
    for context in [[], *(key.split() for key in table if key.count(" ") < order - 1)]:
        assert sum(10 ** log_p(context, word) for word in words) == pytest.approx(1, abs=1e-5)


def test_queries_agree_with_the_kenlm_module(tmp_path):
    kenlm = pytest.importorskip("kenlm")
    model = LanguageModel.estimate(Text.of(TEXT), 3, tmp_path)
    oracle = kenlm.Model(str(write(tmp_path / "plain", read_lines(model.arpa))))
    sentences = ["a é c", "c c c a", "a never é", ""]
    expected = [oracle.score(sentence) * math.log(10) for sentence in sentences]
    assert model.score([split(s) for s in sentences]) == pytest.approx(expected, abs=1e-4)


def test_markers_in_text_are_ordinary_words(tmp_path):
    renamed = {"<s>": "x", "</s>": "y", "<unk>": "z"}
    plain = [[renamed.get(word, word) for word in words] for words in TEXT]
    (tmp_path / "other").mkdir()
    with_markers = LanguageModel.estimate(Text.of(TEXT), 3, tmp_path).score(TEXT)
    assert with_markers == pytest.approx(
        LanguageModel.estimate(Text.of(plain), 3, tmp_path / "other").score(plain)
    )


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_arpa_files_read_alike_however_they_were_saved(save, tmp_path):
    model = LanguageModel.estimate(Text.of(TEXT), 3, tmp_path)
    (tmp_path / "saved").write_bytes(save(gzip.decompress(model.arpa.read_bytes()).decode()))
    assert np.array_equal(LanguageModel.open(tmp_path / "saved").score(TEXT), model.score(TEXT))


def test_binary_files_open_plain_or_compressed_but_not_cut_short(tmp_path):
    model = LanguageModel.estimate(Text.of(TEXT), 3, tmp_path)
    binary = model.path.read_bytes()
    for name, content in ("plain", binary), ("packed", gzip.compress(binary)):
        (tmp_path / name).write_bytes(content)
        assert np.array_equal(LanguageModel.open(tmp_path / name).score(TEXT), model.score(TEXT))
    for size in 50, 100, len(binary) // 2:
        (tmp_path / f"cut{size}").write_bytes(binary[:size])
        with pytest.raises(InputError, match="cut"):
            LanguageModel.open(tmp_path / f"cut{size}")


def test_faults_in_an_arpa_file_have_line_numbers(tmp_path):
    lines = lines_of(
        write(tmp_path / "f", read_lines(LanguageModel.estimate(Text.of(TEXT), 2, tmp_path).arpa))
    )
    with pytest.raises(InputError, match="f:7: expected"):
        LanguageModel.open(write(tmp_path / "f", [*lines[:6], "oops a", *lines[7:]]))
    with pytest.raises(InputError, match="cut short"):
        LanguageModel.open(write(tmp_path / "f", lines[:-4]))


@pytest.mark.parametrize("highest", [3, 2**31 - 1])
@pytest.mark.parametrize("count", [0, 500])
def test_distinct_pairs_are_those_of_numpy(count, highest):
    random = np.random.default_rng(0)
    pairs = random.choice(random.integers(highest, size=9, dtype=np.int32), (count, 2))
    rows, ids, counts = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    found = distinct_pairs(*pairs.T)
    assert np.array_equal(np.c_[found.firsts, found.seconds], rows)
    assert np.array_equal(pairs[found.examples], rows)
    assert (found.ids.tolist(), found.counts.tolist()) == (ids.ravel().tolist(), counts.tolist())
