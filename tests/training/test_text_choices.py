"""What a run chooses about its text when it is told nothing, and when it is told."""

import itertools

import pytest

from adnn_torch import InputError, System, train
from adnn_torch.training.tokenizers import TextConfig, learn_tokenizers

_STEMS = ["".join(letters) for letters in itertools.product("kmpt", "aiu", "lnsw", "aiu")]
_ENDINGS = "naka", "taki", "mpi", "ruwa"
# Every word of this side occurs once, and the other side has few words.
RICH = [f"Uka {stem}{ending} utji." for stem in _STEMS for ending in _ENDINGS]
POOR = ["The dog sleeps.", "The cat eats, and sleeps."] * (len(RICH) // 2)


def learned(sources, targets, languages=("src", "tgt"), tuning=(), **settings):
    pairs = list(zip(sources, targets, strict=True))
    return learn_tokenizers(TextConfig(**settings), languages, lambda: pairs, tuning)


@pytest.mark.parametrize(
    ("lines", "raw", "case"),
    [
        (["The dog sleeps.", "It eats, too."], True, "truecase"),
        (["the dog sleeps.", "it eats, too."], True, "keep"),
        (["ᎩᏟ ᎦᎵᎭ.", "ᎠᎵᏍᏓᏴᎲᏍᎦ, ᎾᏍᏉ."], True, "keep"),  # Unicode calls these capitals
        (["Open the file", "Save as"], True, "truecase"),
        (["สุนัขกำลังนอนหลับ", "แมวกำลังกินปลา"], True, "keep"),
        (["The dog sleeps .", "Mr. Smith eats , too ."], False, "keep"),
        (["the dog sleeps", "it eats too"], False, "keep"),
        (["犬 が 寝 る 。", "猫 も 食べ る 。"], False, "keep"),
    ],
)
def test_raw_text_is_told_from_tokenised(lines, raw, case):
    for side in learned(lines, lines):
        assert (side.raw, side.case) == (raw, case)
        assert raw or side.tokenize(lines[1]) == lines[1].split()


def test_only_a_side_with_many_new_words_gets_subwords():
    source, target = learned(POOR, RICH)
    assert source.tokenize("The dogs sleep.") == ["the", "dogs", "sleep", "￭."]
    words = target.tokenize("Uka kalanakataki utji.")
    assert (words[0], words[-2:]) == ("uka", ["utji", "￭."])
    assert len(words) > 4
    assert target.detokenize(words) == "Uka kalanakataki utji."


def test_explicit_settings_win():
    assert not any(side.changes_text for side in learned(POOR, RICH, tokenize=False))
    source, target = learned(POOR, RICH, subwords=[20, 0], case="lower")
    assert len(source.tokenize("sleeps")) > 1
    assert target.tokenize("Uka Kalanakataki") == ["uka", "kalanakataki"]


def test_a_name_stays_whole_only_where_it_can_be_copied():
    named = [line.replace(".", " Tima.") if n % 4 == 0 else line for n, line in enumerate(RICH)]
    cyrillic = [line.translate(str.maketrans("UT", "УТ")) for line in named]
    nouns = [line.title() for line in named]
    for other, is_whole in (named, True), (cyrillic, False), (nouns, False):
        source, _ = learned(named, other)
        for name in "Tulinaka", "TuliTaki":
            assert (name in source.tokenize(f"uka {name} utji")) == is_whole


def test_symbols_that_are_letters_stay_in_their_words():
    sums = ["It is 1 + 2, isn't it?"] * 20
    source, target = learned(sums, ["Ne t+kari p+ta'a."] * 20, ("en", "hch"), subwords=0)
    assert target.tokenize("ne +k+ t+kari 'uki.") == ["ne", "+k+", "t+kari", "'uki", "￭."]
    assert source.tokenize("a+b isn't") == ["a", "￭+￭", "b", "isn", "￭'t"]


def test_an_apostrophe_that_is_a_letter_is_spelled_as_in_the_tuning_text():
    lines, tuning = ["Uka k ’ ari, jach 'a."] * 20, [("It is.", "Uka k'ari.")]
    _, target = learned(POOR[:20], lines, tuning=tuning, subwords=0)
    assert target.tokenize(lines[0]) == ["uka", "k'ari", "￭,", "jach'a", "￭."]
    _, target = learned(POOR[:21], [*lines, "Uka k`ari."], subwords=0)
    assert target.tokenize("k ’ ari k`ari") == ["k’ari", "k’ari"]


def halves(word):
    return [word[:2], word[2:]] if len(word) > 3 else [word]


def lossy(word):
    return [word[:2]]


def test_a_users_segmenter_is_used_saved_and_must_be_allowed(tiny, corpus, tmp_path):
    run = train(tiny | {"text.target_segmenter": halves}, system="hiero", run_dir=tmp_path)
    assert run.system.tokenize("the teacher", "target") == ["the", "te", "￭acher"]
    with pytest.raises(InputError, match=rf"allow=\[{__name__}\]"):
        System.load(tmp_path / "model")
    lines = (corpus / "test.syn").read_text().splitlines()
    found = System.load(tmp_path / "model", allow=[__name__]).translate(lines)
    assert found == (tmp_path / "translations/test.hiero.txt").read_text().splitlines()
    assert run.results["steps"]["hiero"]["test"]["bleu"] > 10


def test_a_segmenter_that_loses_letters_is_refused():
    _, target = learned(POOR, RICH, target_segmenter=f"{__name__}.lossy")
    with pytest.raises(InputError, match=r"lossy gave \['uk'\] for 'uka'"):
        target.tokenize("uka")
