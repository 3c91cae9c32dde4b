"""What would ruin a run in silence is warned of or refused, with its file and line."""

import re
from contextlib import nullcontext

import numpy as np
import pytest

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.checks import first_markup, warn_of_blanks
from adnn_torch.corpus.drift import find_drift
from adnn_torch.corpus.pair_checks import checked_rows
from adnn_torch.corpus.reading import read_held_out
from adnn_torch.corpus.split_files import SplitFiles
from adnn_torch.text.tokenizer import Tokenizers
from tests.helpers import lines_of, write


@pytest.fixture
def warnings(tmp_path, caplog):
    def of(*sides):
        caplog.clear()
        files = SplitFiles([write(tmp_path / f"f{n}", lines) for n, lines in enumerate(sides)])
        warn_of_blanks(read_held_out(files, Tokenizers()), files.place)
        return caplog.text

    return of


def related_lengths(count, seed):
    random = np.random.default_rng(seed)
    source = random.lognormal(4, 0.5, count)
    return source.astype(int), (source * random.lognormal(0, 0.25, count)).astype(int)


@pytest.mark.parametrize("seed", range(5))
def test_drift_is_found_where_it_is_and_nowhere_else(seed):
    source, target = related_lengths(20_000, seed)
    order = np.argsort(source)
    assert find_drift(source, target) is None
    assert find_drift(source[order], target[order]) is None
    assert find_drift(source, np.roll(target, 3)).shift == 3
    assert find_drift(source, target[::-1]).shift is None
    target[7000:7200] = target[7001:7201]  # one line is lost, and one added further on
    start, stop, shift = find_drift(source, target)
    assert (start, stop, shift) == (pytest.approx(7000, abs=20), pytest.approx(7200, abs=20), -1)


@pytest.mark.parametrize("lost", [1, 80])
@pytest.mark.parametrize("seed", range(5))
def test_a_loss_is_placed_even_where_neighbours_have_similar_lengths(seed, lost):
    source, target = related_lengths(6000, seed)
    topics = np.random.default_rng(seed).lognormal(0, 0.5, 120).repeat(50)
    source, target = source * topics, target * topics
    assert find_drift(source, target) is None
    start, _, shift = find_drift(source[:-lost], np.delete(target, np.arange(1500, 1500 + lost)))
    assert (start, shift) == (pytest.approx(1500, abs=12), -lost)


def test_a_lost_line_stops_a_run_unless_it_is_accepted(train_cli, own_corpus, tmp_path):
    lines = lines_of(own_corpus / "train.en")
    write(own_corpus / "train.en", [*lines[:100], *lines[101:], ""])
    error = train_cli(data__dir=own_corpus, data__tune__accept_shift=True).error
    line = re.search(r"train.en:(\d+): .* 1 above .* data.train.accept_shift=true", error)[1]
    assert int(line) == pytest.approx(101, abs=3)
    assert not (tmp_path / "run").exists()
    outcome = train_cli(data__dir=own_corpus, data__train__accept_shift=True, tuner__iterations=0)
    assert (outcome.code, f"train.en:{line}: from about here" in outcome.err) == (0, True)


@pytest.mark.parametrize(("shifted", "stops"), [(100, False), (400, True)])
def test_only_a_shift_of_over_a_hundredth_stops(shifted, stops, tmp_path, caplog):
    source, target = related_lengths(20_000, 0)
    target[7000 : 7000 + shifted] = target[7001 : 7001 + shifted]
    sides = {"f": source, "e": target}
    files = SplitFiles([write(tmp_path / c, [c * n for n in side]) for c, side in sides.items()])
    with pytest.raises(InputError, match="out of step") if stops else nullcontext():
        list(checked_rows(files, None, "accept"))
    assert ("out of step" in caplog.text) != stops


def test_files_of_unequal_lengths_are_refused_with_the_place(corpus, warnings):
    sources, targets = (lines_of(corpus / f"train.{code}") for code in ("syn", "en"))
    with pytest.raises(InputError, match=r"has 299 lines.*out of step") as error:
        warnings(sources, targets[:100] + targets[101:])
    assert int(re.search(r"f1:(\d+)", str(error.value))[1]) == pytest.approx(101, abs=15)


def test_a_lost_line_is_warned_of(corpus, warnings):
    source, target = (lines_of(corpus / f"train.{code}") for code in ("syn", "en"))
    assert warnings(source, target) == ""
    found = warnings(source, target, [*target[:100], *target[101:], "the"])
    line = re.search(r"f2:(\d+): .* out of step: each translation stands 1 above", found)[1]
    assert int(line) == pytest.approx(101, abs=15)


def test_blank_references_and_copies_are_warned_of(warnings):
    assert re.search("f1:1: a blank reference.* in step", warnings(["a", "b", ""], ["", "x", "y"]))
    assert re.search("f2:2: a blank reference.* its other", warnings("ab", "xy", ["x", " "]))
    assert "f1:2: the same text is on both sides, in 2 of 3" in warnings("abc", "xbc")
    assert warnings(["ein ganz langer satz", "7", ""], ["a long sentence", "7", ""]) == ""


def test_markup_is_told_from_sentences_with_tags(warnings):
    assert "f1:2: this looks like markup" in warnings("ab", ["x", '<seg id="1">y</seg>'])
    assert first_markup(['{"de": "a"}', '{"de": "b"}']) == 0
    assert first_markup(["<s> a </s>"]) == 0
    assert first_markup(["<b>Save</b>", "Click <b>here</b>", "{name} left", "<unk>"]) is None


def test_raw_text_is_warned_of_unless_it_is_to_be_tokenised(train_cli, own_corpus):
    target = own_corpus / "train.en"
    write(target, [f"{line.rstrip(' .')}." for line in lines_of(target)])
    settings = {"data__dir": own_corpus, "tuner__iterations": 0}
    assert "train.en: this looks like raw text" in train_cli(**settings, text__tokenize=False).err
    assert "looks like raw" not in train_cli(**settings, run_dir="other").err
