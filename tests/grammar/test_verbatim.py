"""Addresses, placeholders and tags arrive in every translation, whatever training taught."""

from collections import Counter

import numpy as np
import pytest

from adnn_torch import System
from adnn_torch.base.ragged import Ragged, offsets_of
from adnn_torch.corpus.bitext import Bitext, Text
from adnn_torch.features.dense import INITIAL_WEIGHTS
from adnn_torch.grammar.extraction import CorpusGrammar, ExtractionSettings
from adnn_torch.lm.model import LanguageModel
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.store.moses_tokenizer import MosesTokenizer
from adnn_torch.text.tokenizer import Tokenizer, Tokenizers
from adnn_torch.translator import Translator

KEPT = ["%s", "%d", "{name}", "<b>", "</b>", '<a href="x y">', "a.org/de", "a.org/en", "me@a.org"]
RAW = Tokenizers(Tokenizer("de", raw=True), Tokenizer("en", raw=True))


def system_of(pairs, tokenizers, folder):
    """Its links are the diagonal, with any further target words on the last source word."""
    sides = [[t.tokenize(pair[side]) for pair in pairs] for side, t in enumerate(tokenizers)]
    links = [[(min(n, len(f) - 1), n) for n in range(len(e))] for f, e in zip(*sides, strict=True)]
    alignment = Ragged(np.concatenate(links).astype(np.int32), offsets_of([*map(len, links)]))
    bitext = Bitext(*map(Text.of, sides), np.arange(len(pairs)), len(pairs))
    grammar = CorpusGrammar.build(bitext, alignment, ExtractionSettings())
    lm = LanguageModel.estimate(bitext.target, 2, folder)
    return System(Translator(FirstPass(grammar, [lm], AdditiveModel(INITIAL_WEIGHTS), tokenizers)))


def kept_in(line):
    return Counter({text: line.count(text) for text in KEPT})


def test_every_hypothesis_has_those_of_its_source(tmp_path):
    random = np.random.default_rng(0)

    def line(words):
        return " ".join(random.choice([*words, *words, *KEPT], random.integers(1, 6)))

    system = system_of([(line("uvw"), line("xyz")) for _ in range(300)], RAW, tmp_path)
    sources = [line("uvw") for _ in range(15)]
    for source in sources:
        for hypothesis in system.kbest(source, 30):
            assert kept_in(hypothesis.text) == kept_in(source)
    assert [*map(kept_in, system.translate(["", *sources]))] == [*map(kept_in, ["", *sources])]


def test_only_the_rules_that_change_them_are_removed(tmp_path):
    pairs = [
        ("%s {name}", "{name} %s"),
        ("<b> fett", "<b>bold"),
        ("3,5 &amp;", "3.5 and"),
        ("%d", "%d %d"),
        ("siehe a.org/de", "see a.org/en"),
    ]
    system = system_of(pairs, RAW, tmp_path)
    found = {
        (rule.source, rule.target)
        for source, _ in pairs
        for rule in system.rules(source)
        if not rule.features["pass_through"] and "[X" not in rule.source
    }
    assert found == {
        ("%s {name}", "{name} %s"),
        *[("<b>", "<b>￭"), ("fett", "bold"), ("<b> fett", "<b>￭ bold")],
        *[("3,5", "3.5"), ("&amp;", "and"), ("3,5 &amp;", "3.5 and")],
        ("siehe", "see"),
    }


@pytest.mark.parametrize(
    ("tokenizer", "translation"),
    [
        (Tokenizer("en", raw=True), "see a.org"),
        (Tokenizer("en"), "see b.org"),
        (MosesTokenizer("en", raw=True), "see b.org"),
    ],
)
def test_tokenised_text_and_version_1_keep_all_their_rules(tokenizer, translation, tmp_path):
    pairs = [("siehe a.org", "see b.org")] * 2
    system = system_of(pairs, Tokenizers(tokenizer, tokenizer), tmp_path)
    assert system.translate("siehe a.org") == translation


def test_a_word_in_pieces_gets_the_translation_that_the_corpus_has_for_it(tmp_path):
    tokenizers = RAW._replace(source=Tokenizer("de", raw=True, segmenter=f"{__name__}.halves"))
    pairs = [("hand", "hand"), ("tuch", "cloth"), ("kopftuch", "head cloth")] * 20
    pairs += [("hand tuch", "hand cloth")] * 20 + [("handtuch", "bath towel")]
    system = system_of(pairs, tokenizers, tmp_path)
    assert system.translate(["handtuch", "handtuch hand"]) == ["bath towel", "hand cloth hand"]


def halves(word):
    return [word[:4], word[4:]] if len(word) == 8 else [word]
