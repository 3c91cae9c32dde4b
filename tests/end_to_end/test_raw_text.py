"""Models of raw text: their scores, their folders, and paragraphs."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
import sacrebleu

from adnn_torch import InputError, System, train
from adnn_torch.corpus.bitext import HeldOut, Text
from adnn_torch.evaluation.bleu import Bleu
from adnn_torch.evaluation.references import References
from adnn_torch.lm.checks import warn_of_gaps
from adnn_torch.lm.model import LanguageModel
from adnn_torch.text.source import Source
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing.subwords import Subwords
from tests.helpers import ROOT, lines_of, parse_kbest, write

COPIED = [
    "https://example.org/a?b=1 info@example.org",
    "10:30",
    "<b>%1$s</b>",
    "می\u200cروم",
    "5￭6",
]


@pytest.fixture(scope="module")
def raw_corpus(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    for path in corpus.iterdir():
        write(folder / path.name, [line.capitalize().replace(" .", ".") for line in lines_of(path)])
    return folder


@pytest.fixture(scope="module")
def run(tiny, raw_corpus, tmp_path_factory):
    text = {"tokenize": True, "case": "truecase", "subwords": 150, "split_below": 30}
    settings = tiny | {"data.dir": raw_corpus} | {f"text.{k}": v for k, v in text.items()}
    return train(settings, system="hiero", run_dir=tmp_path_factory.mktemp("run"))


def test_a_run_saves_and_scores_restored_text(run, raw_corpus):
    sources, references = (lines_of(raw_corpus / f"dev.{side}") for side in ("syn", "en"))
    translations = lines_of(run.folder / "translations/dev.hiero.txt")
    assert lines_of(run.folder / "translations/dev.source.txt") == sources
    assert run.system.translate(sources) == translations
    assert sum(len(run.system.tokenize(line, "target")) for line in references) > sum(
        len(line.split()) + 1 for line in references
    )
    expected, step = (
        sacrebleu.corpus_bleu(translations, [references]),
        run.results["steps"]["hiero"],
    )
    assert expected.score > 10
    assert step["dev"]["bleu"] == pytest.approx(expected.score)
    assert step["iterations"][step["kept"]]["dev"]["bleu"] == pytest.approx(expected.score)
    assert run.system.bleu(sources, references).bleu == pytest.approx(expected.score)


@pytest.mark.parametrize(
    ("language", "reference"),
    [("en", "The door isn't (a) door, Sir: 3.5% of doors."), ("th", "ฉันไม่ไป เขาไม่ไป 10:30.")],
)
def test_tuning_counts_what_sacrebleu_counts_in_the_restored_text(language, reference):
    tokenizer = Tokenizer(language, raw=True, case="truecase")
    letters = Counter(tokenizer.whole_words(reference))
    tokenizer.subwords = Subwords.learn(letters, len(set("".join(letters))) + 5)
    words, random = tokenizer.tokenize(reference), np.random.default_rng(0)
    hypotheses = [[], words, ["the", "d", "￭oor"], ["th", "￭e", "doo", "￭r"]]
    hypotheses += [[w for w in words if random.random() < 0.8] for _ in range(50)]
    text = Text.of(hypotheses)
    found = References(HeldOut([Source(["x"])], [[words]]), text.vocabulary, tokenizer).statistics(
        Bleu(), text.sentences, np.array([0, len(hypotheses)])
    )
    metric = sacrebleu.BLEU(tokenize=tokenizer.bleu_tokenizer)
    for row, hypothesis in zip(found.tolist(), hypotheses, strict=True):
        score = metric.corpus_score([tokenizer.detokenize(hypothesis)], [[reference]])
        assert row == [score.sys_len, score.ref_len, *score.counts, *score.totals]


def test_what_a_model_does_not_know_is_copied_intact(run):
    assert run.system.translate(COPIED) == COPIED


def test_a_system_tokenises_and_detokenises(run):
    system = run.system
    assert system.tokenize("The cafe\u0301 (10:30).", "target") == (
        ["the", "café", "(￭", "10:30", "￭)", "￭."]
    )
    assert system.detokenize(["the", "do", "￭g", "￭."]) == "The dog."
    with pytest.raises(InputError, match="source, target"):
        system.tokenize("a", side="en")
    with pytest.raises(InputError, match="list of words"):
        system.detokenize("the dog")


def test_lists_have_the_words_that_alignments_count(run, raw_corpus, program):
    line = lines_of(raw_corpus / "test.syn")[0]
    out = program("decode", f"model={run.folder}/model", "alignments=true", stdin=line.encode()).out
    words = parse_kbest(out)[0][1].split()
    assert run.system.detokenize(words) == run.system.translate(line)
    assert f"{len(run.system.tokenize(line)) - 1}-{len(words) - 1}" in out.split("|||")[4].split()


@pytest.mark.parametrize("name", ["source_subwords.model", "target_whole_words.txt"])
def test_subwords_are_saved_with_the_model_and_checked(run, tmp_path, name):
    for _ in range(2):  # the second time, over the first
        run.system.save(tmp_path)
    assert (tmp_path / "model.json").read_text() == (run.folder / "model/model.json").read_text()
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-1] + b"?")
    with pytest.raises(InputError, match=name):
        System.load(tmp_path)


def test_a_released_model_keeps_its_tokeniser_when_saved_again(tmp_path):
    System.load(ROOT / "tests/stored/v1/raw_text/model").save(tmp_path)
    system = System.load(tmp_path)
    assert system.tokenize("It isn't 10:30.", "target") == ["it", "isn", "'t", "10", ":", "30", "."]
    assert system.detokenize(["it", "is", "10", ":", "30", "."]) == "It is 10: 30."


def test_a_later_tokeniser_is_refused(run, tmp_path):
    path = shutil.copytree(run.folder / "model", tmp_path / "model") / "model.json"
    manifest = json.loads(path.read_text())
    manifest["tokenizers"][0]["version"] = 3
    path.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=r"tokenizers\[0\]\.version: .* 3"):
        System.load(path.parent)


@pytest.mark.parametrize(("stop", "warns"), [(".", True), ("￭.", False)])
def test_a_language_model_without_the_marks_gets_a_warning(stop, warns, tmp_path, caplog):
    lm = LanguageModel.estimate(Text.of([["a", "dog", stop]]), 2, tmp_path)
    warn_of_gaps(lm, Text.of([["a", "dog", "￭."]]), "own.arpa")
    assert ("own.arpa: it has no word with the tokeniser's mark" in caplog.text) == warns


def test_paragraphs_are_translated_by_sentences_and_stay_lines(run, raw_corpus, program):
    sentences = lines_of(raw_corpus / "test.syn")[:3]
    a, b, c = run.system.translate(sentences)
    over_the_limit = " ".join([sentences[2]] * 150)
    assert len(run.system.tokenize(over_the_limit)) > 1000
    lines = [" ".join(sentences[:2]), "", over_the_limit, sentences[0]]
    expected = [f"{a} {b}", "", " ".join([c] * 150), a]
    assert run.system.translate(lines, paragraphs=True) == expected
    assert run.system.translate(lines[0], paragraphs=True) == expected[0]

    settings = f"model={run.folder}/model", "paragraphs=true", "batch_words=20", "threads=1"
    outcome = program("decode", *settings, stdin="\n".join([*lines, "7 " * 1001]).encode())
    assert outcome.out.splitlines() == [*expected, ""]
    assert "standard input:5: this line is too long" in outcome.error
    assert "(1 in all)" in outcome.error
    assert "remove paragraphs=" in program("decode", *settings, "nbest=2").error
