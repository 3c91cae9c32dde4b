"""The tokeniser and its parts, without a model."""

import pickle
import re
import time
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adnn_torch import InputError
from adnn_torch.store.moses_tokenizer import MosesTokenizer
from adnn_torch.text.inputs import Input
from adnn_torch.text.language import language_of
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing.spacing import NORMS
from adnn_torch.text.tokenizing.subwords import Subwords
from adnn_torch.training.tokenizers import TextConfig, learn_tokenizers

INTACT = [
    "https://example.org/a?b=1&c=(d)",
    "https://ja.wikipedia.org/wiki/東京",
    "www.Example.org/a",
    "example.org/a",
    "example.org:8080/a",
    "first.last+tag@example.co.uk",
    "/usr/bin/env",
    "@Someone",
    "10:30",
    "1,000.50",
    "-3.5e-7",
    "2020-01-31",
    "10\u202f000",
    "%s",
    "%1$s",
    "%(Count)05.2f",
    "{Name}",
    "{{ Name }}",
    "${HOME}",
    "&amp;",
    "<b>",
    "<br/>",
    '<a href="X y" hidden>',
]
WITH_MARKS_OR_JOINERS = [
    "Bundes\u00adregierung",
    "می\u200cروم",
    "क्षत्रिय",
    "ශ්\u200dරී",
    "👩\u200d👧",
    "🇩🇪",
]

FRAGMENTS = [
    *INTACT,
    *WITH_MARKS_OR_JOINERS,
    *"￭␣␛▁012 \t\u00a0\u3000\u200b\u200d\u0301\u0600.,'’\"“”«»()<>{}%-/!。，",
    *(
        "haus",
        "tür",
        "isn",
        "l",
        "İ",
        "学校",
        "コーヒー",
        "に",
        "학교",
        "ไม่",
        "ไป",
        "ខ្មែរ",
        "␛1",
        " ",
    ),
]
lines = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=12).map("".join)


def raw(language, **options):
    if library := {"Jpan": "fugashi", "Hans": "jieba"}.get(language_of(language).script):
        pytest.importorskip(library)
    return Tokenizer(language, raw=True, **options)


@pytest.fixture(scope="module")
def subwords():
    words = "haus haus haus tür tür haustür türen hausen ไม่ไป ไม่ไป ไป ไม่ ខ្មែរ 学校 phone ip 10 30am"
    return Subwords.learn(Counter(words.split()), 60)


@pytest.mark.parametrize("language", ["en", "fr", "th", "ja", "zh", "src"])
def test_any_line_comes_back_from_its_tokens(language, subwords):
    tokenizers = [raw(language, spaces=norm) for norm in NORMS] + [raw(language, subwords=subwords)]

    @settings(max_examples=60, derandomize=True, deadline=None, database=None)
    @given(lines)
    def check(line):
        for tokenizer in tokenizers:
            words = tokenizer.tokenize(line)
            assert all(word and not re.search(r"\s", word, re.ASCII) for word in words)
            assert tokenizer.detokenize(words).split() == line.split()

    check()


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(line=lines)
def test_tokenised_text_comes_back_from_its_subwords(line, subwords):
    tokenizer = Tokenizer("th", subwords=subwords)
    assert tokenizer.detokenize(tokenizer.tokenize(line)) == " ".join(Tokenizer().tokenize(line))


@pytest.mark.parametrize(
    ("language", "line", "words"),
    [
        ("eng", "It isn't here.", "It isn ￭'t here ￭."),
        ("en", 'He left. ("So-so", U.S.)', 'He left ￭. (￭ "￭ So-so ￭" ￭, U.S. ￭)'),
        ("en", "Copy %s to <b>%1$s</b>.", "Copy %s to <b>￭ %1$s ￭</b> ￭."),
        ("en", "See www.a.org/b, or a <b and c> d", "See www.a.org/b ￭, or a <￭ b and c ￭> d"),
        ("en", "a￭b ␣ ␛1", "a ￭␛1￭ b ␛2 ␛0￭ 1"),
        ("fr_CA", "L’eau est «\u00a0là\u00a0»\u00a0!", "L’￭ eau est «\u00a0￭ là ￭\u00a0» ￭\u00a0!"),
        ("de", "%1%2 20 %s, 5 %ige 5%ige 5 %ld", "%1 ￭%2 20 %s ￭, 5 %￭ ige 5 ￭%￭ ige 5 %ld"),
        ("uk", "м'яч", "м'яч"),
        ("cs", "v roce 2020.", "v roce 2020 ￭."),
        ("kor", "<b>학교</b>에 %s를 간다.", "<b>￭ 학교 ￭</b> ￭에 %s ￭를 간다 ￭."),
        ("th", "ฉันไม่ไป ทำไม", "ฉั น ไม่ ไป ␣ ทำ ไม"),
        ("zh-CN", "我们使用Python语言。 好", "我们 使用 Python 语言 。 ␣ 好"),
        ("cmn_Hans", "打开https://a.org/吧。", "打开 https://a.org/ 吧 。"),
        ("jpn", "猫が1,000円で3.5%増えた。", "猫 が 1,000 円 で 3.5 ￭% 増え た 。"),
        ("ja-Latn", "neko ga iru.", "neko ga iru ￭."),
        ("no language", "isn't 学校, no?", "isn't 学校 ￭, no ￭?"),
    ],
)
def test_tokens(language, line, words):
    assert raw(language).tokenize(line) == words.split(" ")
    assert raw(language).detokenize(words.split(" ")) == line


@pytest.mark.parametrize("case", ["keep", "lower", "truecase"])
def test_literals_and_tags_are_one_token_that_nothing_changes(case, subwords):
    tokenizer = raw("en", case=case, subwords=subwords)
    for text in INTACT:
        assert tokenizer.tokenize(f"{text}, haus")[0].rstrip("￭") == text.replace(" ", "␣")
        assert tokenizer.detokenize(tokenizer.tokenize(text)) == text


@pytest.mark.parametrize("text", WITH_MARKS_OR_JOINERS)
def test_letters_keep_their_marks_and_joiners(text, subwords):
    assert raw("en", subwords=subwords).tokenize(text) == [text]


def test_subwords_never_part_a_letter_from_its_marks():
    words = ["ไม่ไป", "น้ำ", "ខ្មែរ", "می\u200cروم", "किताब", "10:30am"]
    letters_only = Subwords.learn(Counter(words), len(set("".join(words))) + 2)
    assert [list(letters_only.split(word)) for word in words] == [
        ["ไม่", "ไป"],
        ["น้ำ"],
        ["ខ្មែ", "រ"],
        ["م", "ی\u200cر", "و", "م"],
        ["कि", "ता", "ब"],
        ["10:30", "a", "m"],
    ]


@pytest.mark.parametrize(
    ("source", "line", "target", "copy"),
    [
        ("de", "“Stop!” <b>%1$s</b> (10:30) a/b", "en", "“Stop!” <b>%1$s</b> (10:30) a/b"),
        ("de", "“Stop!” <b>%1$s</b> (10:30) a/b", "th", "“Stop!” <b>%1$s</b> (10:30) a/b"),
        ("zh", "北京大学的学生 好", "en", "北京大学的学生 好"),
        ("zh", "用%s吧", "en", "用 %s 吧"),
        ("en", "ไป %s ไป", "th", "ไป%sไป"),
    ],
)
def test_copied_tokens_keep_their_spacing_and_meet_words_as_the_target_does(
    source, line, target, copy
):
    assert raw(target).detokenize(raw(source).tokenize(line)) == copy


def test_words_in_any_order_can_be_detokenised():
    assert raw("en").detokenize(["￭.", "a", "␣", "￭b", "￭", "c", "", "(￭", "␣"]) == ". a bc ("
    assert raw("en", case="truecase").join(["[X1]", "of", "it", "￭."]) == "[X1] of it."


@pytest.mark.parametrize(
    "line", ["我们使用Python语言。", "我们使用 Python 语言。", "我们 使用 Python 语言 。"]
)
def test_a_chinese_corpus_needs_no_marks_however_it_uses_spaces(line):
    tokenizer = raw("zh")
    tokenizer.learn_spaces([line])
    assert tokenizer.tokenize(line) == ["我们", "使用", "Python", "语言", "。"]
    assert tokenizer.detokenize(tokenizer.tokenize(line)) == line


def test_thai_subwords_need_no_marks():
    pairs = [("I stay. He stays.", "ฉันไม่ไป เขาไม่ไป"), ("I go, not he", "ฉันไป ไม่ใช่เขา")] * 3
    text = TextConfig(tokenize=True, subwords=40)
    words = learn_tokenizers(text, ("en", "th"), lambda: pairs).target.tokenize("เขาไป ฉันไม่")
    assert len(words) > 3
    assert "".join(words) == "เขาไป␣ฉันไม่"


def test_long_lines_without_spaces_take_linear_time():
    start = time.process_time()
    for unit in "a.", "a+", "{", '<a b="', "1-a", "www.(":
        raw("en").tokenize(unit * 5000)
    assert time.process_time() - start < 3


@pytest.mark.parametrize(
    ("codes", "language", "bleu"),
    [
        ("ko kor ko-KR kor_Hang", "ko", "13a"),
        ("ja jpn JA ja_XX jpn_Jpan", "ja", "char"),
        ("zh zh-CN zh_TW zho_Hans chi cmn", "zh", "zh"),
        ("pt pt_BR por_Latn", "pt", "13a"),
        ("th tha tha_Thai", "th", "char"),
        ("source english en.tok jp 1", "", "13a"),
    ],
)
def test_language_codes(codes, language, bleu):
    for code in codes.split():
        assert language_of(code).code == language
        assert Tokenizer(code, raw=True).bleu_tokenizer == bleu
        assert Tokenizer(code).bleu_tokenizer == "none"


@pytest.mark.parametrize(
    ("language", "line", "words"),
    [
        ("en", "The end", "the end"),
        ("en", "“Smith left", "“￭ Smith left"),
        ("en", "<b>The</b> end", "<b>￭ the ￭</b> end"),
        ("en", "iPhone sales", "iPhone sales"),
        ("en", "NATO left", "NATO left"),
        ("en", "U.S. troops", "U.S. troops"),
        ("en", "Anti-American mood", "anti-American mood"),
        ("en", "%s was copied", "%s was copied"),
        ("en", "10 men left", "10 men left"),
        ("en", "İzmir", "i\u0307zmir"),
        ("kat", "მე ვარ", "მე ვარ"),
        ("tur", "İyi günler", "iyi günler"),
        ("tr-TR", "Işık yok", "ışık yok"),
    ],
)
def test_truecasing(language, line, words):
    tokenizer = raw(language, case="truecase")
    tokenizer.learn_case(["They saw Smith at the end", "The End", "To the end"])
    assert tokenizer.tokenize(line) == words.split()
    assert tokenizer.detokenize(words.split()) == line


def test_truecasing_sees_a_whole_word_in_its_pieces():
    assert raw("en", case="truecase").detokenize(["i", "￭Phone", "sales"]) == "iPhone sales"


def test_lower_casing():
    assert raw("en", case="lower").tokenize("He left. She") == ["he", "left", "￭.", "she"]
    assert raw("tr", case="lower").tokenize("IŞIK İYİ") == ["ışık", "iyi"]
    assert Tokenizer("tr", case="lower").tokenize("IŞIK <NUM> a￭") == ["ışık", "<num>", "a￭"]


def test_frequent_words_can_stay_whole():
    counts = Counter({"haus": 90, "tür": 90, "haustür": 3, "türhaus": 2})
    every = Subwords.learn(counts, 15)
    rare = every.sparing(["haustür"])
    assert len(every.split("haustür")) > 1
    assert list(rare.split("haustür")) == ["haustür"]
    assert len(rare.split("türhaus")) > 1


def test_subwords_are_learned_from_very_long_runs_too():
    assert len(Subwords.learn(Counter(["ไม่ไป" * 400]), 8).split("ไปไม่")) == 2


def test_too_few_subwords_are_refused():
    with pytest.raises(InputError, match=r"text.subwords is 3.*need 6"):
        Subwords.learn(Counter(["haus"]), 3)


@pytest.mark.parametrize(
    "options", [{"subwords": -1}, {"subwords": 0, "split_below": 2}, {"subwords": [1, 2, 3]}]
)
def test_settings_that_make_no_sense_are_refused(options):
    with pytest.raises(InputError, match=r"text\."):
        TextConfig(**options)


@pytest.mark.parametrize(
    ("line", "options", "warns"),
    [
        ("ฉันไม่ไป", {"tokenize": True}, True),
        ("ខ្ញុំទៅសាលារៀន", {"tokenize": True}, True),
        ("ฉันไม่ไปโรงเรียนวันนี้", {}, True),
        ("ฉัน ไม่ ไป", {}, False),
        ("ฉันไม่ไป", {"tokenize": True, "subwords": 50}, False),
        ("I went to ไทย", {"tokenize": True}, False),
    ],
)
def test_scripts_that_need_subwords_get_a_warning(line, options, warns, caplog):
    learn_tokenizers(TextConfig(**options).as_given(), ("src", "tgt"), lambda: [("I stay.", line)])
    assert ("the tgt side" in caplog.text and "text.subwords" in caplog.text) == warns


def test_a_used_tokeniser_can_be_sent_to_another_process(subwords):
    tokenizer = raw("ja", subwords=subwords)
    words = tokenizer.tokenize("猫が haustüren")
    assert pickle.loads(pickle.dumps(tokenizer)).tokenize("猫が haustüren") == words


@pytest.mark.parametrize(
    ("language", "paragraph"),
    [
        ("en", 'Mr. Smith left. |"She stayed." |No. 5 is J. K. Rowling\'s, e.g. this! |Is it 3.5?'),
        ("en", '<b>See a.org.</b> |<a title="No. Yes">Go</a>... and "stop!" he said.'),
        ("en", "he left . |mr. smith stayed . |( so . ) |yes"),
        ("deu", "Am 3. Mai z. B. kam er. |„Gut.“ |Dann ging er."),
        ("fr", "«\u00a0Oui.\u00a0» |Il part\u00a0! |Bon."),
        ("es", "Sí. |¿Vienes? |¡Ya!"),
        ("ka", "მე ვარ NATO. |შენ ხარ."),
        ("ko", "네. |간다."),
        ("hi", "क्या है। |हाँ"),
        ("ja", "「行く。」と言った。|はい！|3．5だ"),
        ("zh", "他说：“好。”|我去。|OK. |好"),
        ("en", ""),
    ],
)
def test_sentences(language, paragraph):
    tokenizer, line = Tokenizer(language, raw=True), paragraph.replace("|", "")
    sentences = [sentence.strip(" ") for sentence in paragraph.split("|")]
    assert tokenizer.split_sentences(line) == sentences
    assert joined(sentences, tokenizer) == line


def test_tokenised_sentences_are_joined_by_spaces():
    assert joined(["行く 。", "", "はい 。"], Tokenizer("ja")) == "行く 。 はい 。"


@pytest.mark.parametrize(
    ("language", "library", "sentence", "words"),
    [
        ("en", "sacremoses", 'He said, "it\'s <5 & [up]."', 'He said , " it \'s < 5 & [ up ] . "'),
        ("ja", "fugashi", "猫が魚を食べた。", "猫 が 魚 を 食べ た 。"),
        ("zh", "jieba", "我们使用Python语言。", "我们 使用 Python 语言 。"),
    ],
)
def test_version_1(language, library, sentence, words):
    pytest.importorskip(library)
    tokenizer = MosesTokenizer(language, raw=True)
    assert tokenizer.tokenize(sentence) == words.split()
    assert tokenizer.detokenize(words.split()).replace("< ", "<") == sentence


def joined(sentences, tokenizer):
    return Input([], ["", *[None] * (len(sentences) - 1), ""]).written(iter(sentences), tokenizer)
