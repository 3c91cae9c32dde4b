"""Each metric on lists of the model's ids, against sacreBLEU on their text."""

from collections import Counter

import numpy as np
import pytest
import sacrebleu
import torch

from adnn_torch import InputError
from adnn_torch.corpus.bitext import HeldOut, Text
from adnn_torch.evaluation.choices import BUILT_IN, chosen_metric, metric_of
from adnn_torch.evaluation.custom import Custom
from adnn_torch.evaluation.protocol import Spelling, Translations
from adnn_torch.evaluation.references import References
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing.subwords import Subwords
from tests.helpers import WordF1

SENTENCES = {
    "en": [
        "The door isn't (a) door, Sir: 3.5% of doors.",
        "« Éa » — doors ￭ and ␣, ␛ cost 10\u00a0000 <b class='x y'>now</b>!",
        "¿Door? iPhone 漢字 𝒳 a",
    ],
    "zh": ["我用Python 3。 好，我不用。", "他 不用 (Python)！", "好"],
    "th": ["ฉันไม่ไป เขาไม่ไป 10:30.", "เขาไป OK"],
}
TOKENIZERS = {
    "tokenised": ("en", {}, False),
    "truecased words": ("en", {"case": "truecase"}, False),
    "raw": ("en", {"raw": True, "case": "truecase"}, False),
    "subwords": ("en", {"raw": True, "case": "truecase"}, True),
    "subwords of tokenised text": ("en", {}, True),
    "Chinese": ("zh", {"raw": True}, False),
    "Thai": ("th", {"raw": True}, True),
}


def scrambled(kind, sentences=12, k=15):
    """A tokeniser; k hypotheses a sentence, with its words in any order; and three references."""
    language, options, has_subwords = TOKENIZERS[kind]
    if language == "zh":
        pytest.importorskip("jieba")
    tokenizer, lines = Tokenizer(language, **options), SENTENCES[language]
    if has_subwords:
        counts = Counter(word for line in lines for word in tokenizer.whole_words(line))
        tokenizer.subwords = Subwords.learn(counts, len(set("".join(counts))) + 8)
    random, rows = np.random.default_rng(0), list(map(tokenizer.tokenize, lines))

    def words():
        runs = (rows[row] for row in random.integers(len(rows), size=random.integers(4)))
        return [w for run in runs for w in run[random.integers(len(run)) :][: random.integers(8)]]

    references = [[rows[n % len(rows)], words(), words()] for n in range(sentences)]
    return tokenizer, [words() for _ in range(sentences * k)], references


def statistics_of(metric, tokenizer, hypotheses, references):
    text, offsets = Text.of(hypotheses), np.linspace(0, len(hypotheses), len(references) + 1)
    counted = References(HeldOut([], references), text.vocabulary, tokenizer)
    return counted.statistics(metric, text.sentences, offsets.astype(int))


@pytest.mark.parametrize("kind", TOKENIZERS)
@pytest.mark.parametrize("word_order", [0, 2])
def test_chrf_is_sacrebleus_on_the_detokenised_text(kind, word_order):
    tokenizer, hypotheses, references = scrambled(kind)
    metric, theirs = metric_of("chrf" + "+" * word_order), sacrebleu.CHRF(word_order=word_order)
    found = statistics_of(metric, tokenizer, hypotheses, references)
    lines = list(map(tokenizer.detokenize, hypotheses))
    streams = [
        [tokenizer.detokenize(row[n]) if row[n] else None for row in references for _ in range(15)]
        for n in range(3)
    ]
    assert found[:, 2:].tolist() == theirs._extract_corpus_statistics(lines, streams)
    assert found[:, 0].tolist() == [len("".join(line.split())) for line in lines]
    assert metric.score(found.sum(0)) == pytest.approx(theirs.corpus_score(lines, streams).score)
    each = [theirs._compute_f_score(row) for row in found[:, 2:].tolist()]
    assert metric.score(found) == pytest.approx(each)


@pytest.mark.parametrize("kind", ["raw", "subwords", "Thai"])
def test_bleu_is_sacrebleus_even_where_it_smooths(kind):
    tokenizer, hypotheses, references = scrambled(kind)
    references = [row[:1] for row in references]
    found = statistics_of(BUILT_IN["bleu"], tokenizer, hypotheses, references)
    theirs = sacrebleu.BLEU(tokenize=tokenizer.bleu_tokenizer)
    expected = [
        theirs.corpus_score([tokenizer.detokenize(words)], [[tokenizer.detokenize(row[0])]]).score
        for words, row in zip(
            hypotheses, np.repeat(np.array(references, object), 15, 0), strict=True
        )
    ]
    assert BUILT_IN["bleu"].score(found) == pytest.approx(expected)


def test_padding_raises_chrf_and_lowers_its_gain():
    reference, metric = ["the", "cat", "sat", "on", "the", "mat"], BUILT_IN["chrf"]
    honest = ["the", "dog", "lay", "by", "the", "mat"]
    rows = statistics_of(metric, Tokenizer(), [honest, [*honest, "at", "no", "as"]], [[reference]])
    assert metric.score(rows[1]) > metric.score(rows[0])
    assert metric.gain(rows[1]) < metric.gain(rows[0]) == pytest.approx(metric.score(rows[0]) / 100)


def test_a_users_metric_sees_detokenised_text_and_gets_lengths_in_characters():
    tokenizer = Tokenizer("en", raw=True, case="truecase")
    hypothesis, reference = map(tokenizer.tokenize, ["The cat, too.", "The dog, too."])
    rows = statistics_of(metric := Custom(WordF1), tokenizer, [hypothesis, []], [[reference]])
    assert rows.tolist() == [[11, 11, 2, 6], [0, 11, 0, 3]]
    assert metric.score(rows) == pytest.approx([200 / 3, 0])


def lists_with_posteriors():
    tokenizer, hypotheses, _ = scrambled("subwords", 3, 6)
    text, posteriors = Text.of(hypotheses), np.random.default_rng(0).dirichlet(np.ones(6), (2, 3))
    lists = Translations(text.sentences, np.arange(4) * 6)
    texts = list(map(tokenizer.detokenize, hypotheses))
    return lists, posteriors.reshape(2, 18), Spelling(text.vocabulary, tokenizer), texts


def test_mbr_by_a_users_metric_is_the_mean_over_references():
    *arguments, texts = lists_with_posteriors()
    found, own = Custom(WordF1).expected_gains(*arguments), WordF1()
    for row, text in enumerate(texts):
        others = slice(row // 6 * 6, row // 6 * 6 + 6)
        pairs = [own.statistics(text, [other]) for other in texts[others]]
        gains = [2 * matches / max(words, 1) for matches, words in pairs]
        assert found[:, row] == pytest.approx(arguments[1][:, others] @ gains)


@pytest.mark.parametrize("name", ["chrf", "chrf++"])
def test_mbr_by_chrf_matches_the_expected_counts(name):
    *arguments, texts = lists_with_posteriors()
    found, theirs = BUILT_IN[name].expected_gains(*arguments), sacrebleu.CHRF(6, name.count("+"))
    ngrams = theirs._extract_reference_info(texts)["ref_ngrams"]  # [texts][orders]
    for row in range(18):
        others, ratios = range(row // 6 * 6, row // 6 * 6 + 6), []
        for order, own in enumerate(ngrams[row]):
            mean = Counter()
            for other in others:
                mean.update(
                    {g: n * arguments[1][1, other] for g, n in ngrams[other][order].items()}
                )
            if own and mean:
                matches = (own & mean).total()
                ratios.append((matches / own.total(), matches / mean.total()))
        p, r = np.mean(ratios, 0) if ratios else (0, 1)
        assert found[1, row] == pytest.approx(min(p, 5 * p * r / (4 * p + r)))


def test_the_gradient_of_a_users_metric_is_its_formulas():
    sums = torch.tensor([[90, 100, 30, 200.0], [50, 100, 5, 120]], requires_grad=True)
    found, expected = Custom(WordF1).log_gain(sums), (2 * sums[:, 2] / sums[:, 3]).log()
    assert torch.allclose(found, expected)
    assert torch.allclose(*(torch.autograd.grad(y.sum(), sums)[0] for y in (found, expected)))


class Uneven(WordF1):
    def statistics(self, hypothesis, references):
        return [1] * len(hypothesis)


class OneScore(WordF1):
    def score(self, sums):
        return sums.sum()


class Needy(WordF1):
    def __init__(self, beta): ...


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ("ter", "choose one of bleu, chrf, chrf"),
        (WordF1(), "name your class"),
        ("nowhere.Metric", "cannot import"),
        (Counter, "give it the methods"),
        (Needy, "give its arguments defaults"),
        (Uneven, "always of one length"),
        (OneScore, "a score for each row"),
    ],
)
def test_a_faulty_metric_is_refused(given, complaint):
    with pytest.raises(InputError, match=complaint):
        metric = metric_of(chosen_metric(given))
        metric.score(statistics_of(metric, Tokenizer(), [["a"], ["a", "b"]], [[["a"]]]))
