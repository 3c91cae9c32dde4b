"""Language models and word vectors as other people's tools write them."""

import math

import pytest

from adnn_torch import InputError, _core
from adnn_torch.corpus.bitext import Text
from adnn_torch.corpus.vectors import read_vectors
from adnn_torch.lm.checks import warn_of_gaps
from adnn_torch.lm.model import LanguageModel
from adnn_torch.text.lines import normalise
from adnn_torch.text.vocabulary import Vocabulary
from tests.helpers import write

MARKERS = ["-99\t<s>\t0", "-0.5\t</s>", "-3\t<unk>"]
# Decomposed; neither NFC nor NFD; and a Bengali letter that NFC takes apart.
OUTSIDE_NFC = ["the\u0301", "\u00ea\u0323", "\u09df"]


def arpa(path, words=("-1\tx\t0", "-2\ty\t0"), pairs=("-0.25\tx y",), *higher, markers=MARKERS):
    sections = [section for section in ([*markers, *words], pairs, *higher) if section]
    lines = ["\\data\\", *(f"ngram {n}={len(s)}" for n, s in enumerate(sections, 1))]
    for n, section in enumerate(sections, 1):
        lines += ["", f"\\{n}-grams:", *section]
    return write(path, [*lines, "", "\\end\\"])


def both_forms(path):
    """The second is compiled by KenLM alone, as `build_binary` does it."""
    _core.LanguageModel.compile(bytes(path), bytes(path.with_suffix(".klm")))
    return LanguageModel.open(path), LanguageModel.open(path.with_suffix(".klm"))


def log10(model, text):
    return float(model.score([normalise(text).split()])[0]) / math.log(10)


@pytest.mark.parametrize("markers", [MARKERS, MARKERS[:2]], ids=["<unk>", "no <unk>"])
def test_words_outside_nfc_are_scored_in_both_forms_of_a_model(markers, tmp_path):
    words = [f"-{n}\t{word}\t0" for n, word in enumerate([*OUTSIDE_NFC, "long" * 99], 1)]
    pairs = [f"-0.25\t{OUTSIDE_NFC[0]} {OUTSIDE_NFC[1]}"]
    for model in both_forms(arpa(tmp_path / "lm", words, pairs, markers=markers)):
        assert log10(model, " ".join(OUTSIDE_NFC)) == pytest.approx(-1 - 0.25 - 3 - 0.5)


def test_of_two_spellings_the_composed_one_counts_or_else_the_likelier(tmp_path):
    words = ["-1\tthe\u0301", "-2\tth\u00e9", "-7\te\u0323\u0302", "-4\t\u00ea\u0323"]
    for model in both_forms(arpa(tmp_path / "lm", words, ["-1\t<s> </s>"])):
        assert log10(model, "th\u00e9") == pytest.approx(-2.5)
        assert log10(model, "\u1ec7") == pytest.approx(-4.5)


def test_a_probability_rounded_above_one_is_one(tmp_path):
    model = LanguageModel.open(arpa(tmp_path / "lm", pairs=["2.4e-07\tx y"]))
    assert log10(model, "x y") == pytest.approx(-1.5)


@pytest.mark.parametrize(
    ("sections", "complaint"),
    [
        ([["-1 x"], ["0.5 x x"]], "lm:12: 0.5 is positive"),
        ([["-1 x"], []], "lm:2: order 1 is too low"),
        ([["-1 é"], ["-1 é é", "-1 é z", "-1 <s> é"]], "lm:13: a word here is not among"),
        ([["-1 x"], ["-1 x x"], ["-1 x x x", "-1 <s> x x"]], "lm:17: .*first 2 words are not"),
        ([["-1 x", "-1_0 y"], ["-1 x x"]], "lm:10: KenLM cannot read this line"),
    ],
)
def test_a_faulty_entry_is_named_with_its_line(sections, complaint, tmp_path):
    with pytest.raises(InputError, match=complaint):
        LanguageModel.open(arpa(tmp_path / "lm", *sections))


def test_a_missing_marker_is_named(tmp_path):
    with pytest.raises(InputError, match="lm: <s> is not among its 1-grams"):
        LanguageModel.open(arpa(tmp_path / "lm", markers=MARKERS[1:]))


@pytest.mark.parametrize(
    ("start", "complaint"),
    [
        (b"iARPA\n\n", "lm:1: .*iARPA.*compile-lm --text=yes"),
        (b"blmt 2 5 1\n\xff\0", "an IRSTLM binary file; give ARPA"),
        (b"SRILM_BINARY_NGRAM_002\n\xff\0", "an SRILM binary file; give ARPA"),
    ],
)
def test_other_formats_are_refused_as_what_they_are(start, complaint, tmp_path):
    path = arpa(tmp_path / "lm")
    path.write_bytes(start + path.read_bytes())
    with pytest.raises(InputError, match=complaint):
        LanguageModel.open(path)


def test_gaps_are_warned_of_and_a_sound_model_is_not(tmp_path, caplog):
    warn_of_gaps(LanguageModel.open(arpa(tmp_path / "lm")), Text.of(["xxxab"]), "lm")
    assert not caplog.text
    closed = LanguageModel.open(arpa(tmp_path / "lm", markers=MARKERS[:2]))
    warn_of_gaps(closed, Text.of(["xyaaa"]), "lm")
    assert "lm: it has no <unk>" in caplog.text
    assert "lm: it lacks 3 of the 5 target words in the corpus, such as 'a'" in caplog.text


def test_vectors_of_a_byte_order_mark_and_of_two_spellings(tmp_path):
    lines = ["4 2", "e\u0301 1 1", "\ufeff 2 2 ", "\u00e9 3 3", "o\u0308 4 4"]
    vectors = read_vectors(write(tmp_path / "v", lines), Vocabulary("\ufeff\u00e9\u00f6"))
    assert vectors[-3:, 0].tolist() == [2, 3, 4]


def test_a_run_warns_of_a_model_for_another_language(train_cli, tmp_path):
    outcome = train_cli(lm__file=arpa(tmp_path / "lm"), data__train__lines=20)
    assert "target words in the corpus, such as 'the'" in outcome.err
