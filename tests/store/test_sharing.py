"""A model that is saved without its corpus."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from adnn_torch import InputError, Mira, RuleFeature, System
from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Text
from adnn_torch.lm.model import LanguageModel
from adnn_torch.text.lines import read_lines
from adnn_torch.text.tokenizer import Tokenizers
from tests.grammar.test_verbatim import system_of
from tests.helpers import ROOT, lines_of


@pytest.fixture(scope="module")
def shared_model(adnn_run, tmp_path_factory):
    System.load(adnn_run.folder / "model").save(
        folder := tmp_path_factory.mktemp("m"), corpus=False
    )
    return folder


@pytest.fixture(scope="module")
def dev(corpus):
    return lines_of(corpus / "dev.syn"), lines_of(corpus / "dev.en")


def ngrams(lines, n):
    rows = [line.split() for line in lines]
    return Counter(tuple(row[at : at + n]) for row in rows for at in range(len(row) - n + 1))


def test_it_translates_nearly_as_well_and_can_be_saved_again(adnn_run, shared_model, dev, tmp_path):
    system = System.load(shared_model)
    assert system.bleu(*dev).bleu > adnn_run.system.bleu(*dev).bleu - 8
    system.save(tmp_path)
    assert System.load(tmp_path).translate(dev[0]) == system.translate(dev[0])


def test_no_long_run_of_words_that_was_seen_once_is_in_it(shared_model, corpus):
    first_pass = System.load(shared_model)._first_pass
    assert not (shared_model / "index").exists()
    grammar = first_pass.grammar
    sources = grammar.source_vocabulary.spell(Ragged.of(grammar.rules.patterns))
    targets = grammar.target_vocabulary.spell(grammar.rules.targets)
    for sides, code, n in (sources, "syn", 3), (targets, "en", 5):
        seen, in_rules = (
            ngrams(lines_of(corpus / f"train.{code}"), n),
            ngrams(map(" ".join, sides), n),
        )
        assert {seen[run] for run in in_rules if run in seen} - {1}
        assert 1 not in {seen[run] for run in in_rules}


def test_a_pruned_language_model_sums_to_one_and_forgets_single_ngrams(corpus, tmp_path):
    lines = lines_of(corpus / "train.en")
    text = Text.of(map(str.split, lines))
    lm = LanguageModel.estimate(text, 3, tmp_path, pruned=True)
    arpa = next(tmp_path.glob("*.arpa*"))
    section = "\n".join(read_lines(arpa)).partition("\\3-grams:")[2].partition("\\end")[0]
    listed = {tuple(line.split()[1:4]) for line in section.strip().splitlines()}
    counts = ngrams((f"<s> {line} </s>" for line in lines), 3)
    assert listed == {ngram for ngram, count in counts.items() if count > 1}
    model = pytest.importorskip("kenlm").Model(str(tmp_path / "lm.bin"))
    for history in (" ".join(line.split()[:2]) for line in lines[:5]):
        words = [*text.vocabulary.own_words, "</s>", "<unk>"]
        log_p = [[*model.full_scores(f"{history} {word}", eos=False)][-1][0] for word in words]
        assert np.power(10, log_p).sum() == pytest.approx(1, abs=1e-3)
    assert lm.order == 3


def test_learned_pairs_are_left_out_and_learning_still_works(shared_model, tmp_path, caplog):
    system = System.load(shared_model)
    system.learn(["a secret"], ["ein Geheimnis"])
    assert system.translate("a secret") == "ein Geheimnis"
    system.save(tmp_path, corpus=False)
    assert "learned pairs are sentences too" in caplog.text
    assert not any(b"Geheimnis" in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())


class Length(RuleFeature):
    def forward(self, rules):
        return (rules.target > 0).sum(1, keepdim=True).float()


def test_only_a_feature_that_needs_no_corpus_can_be_added(shared_model, dev):
    system = System.load(shared_model)
    with pytest.raises(InputError, match="saved without it; add it to the model that has"):
        system.add("lexicon", "lexicon")
    system.add("length", Length)
    assert len(system.tune(*dev, Mira(iterations=1))) == 2


def test_a_pair_that_the_corpus_has_twice_is_not_kept_whole(tmp_path):
    secret = "u v w x", "the hidden words are these five"
    system_of([secret, secret, ("u", "the")], Tokenizers(), tmp_path).save(
        tmp_path / "m", corpus=False
    )
    grammar = System.load(tmp_path / "m")._first_pass.grammar
    assert 0 < max(sum(symbol > 3 for symbol in pattern) for pattern in grammar.rules.patterns) <= 2


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_transformers_tokens_do_not_follow_the_corpus(is_stored):
    system = System.load(ROOT / f"tests/stored/v2/{'hybrid' if is_stored else 'hiero'}/model")
    if not is_stored:
        system.add("transformer", "transformer", dimension=8, hidden=8, training={"updates": 1})
    scorer = system._translator.second_pass.scorers["transformer"]
    tokens = scorer.pieces.spellings.numpy().tobytes().decode().split("\n")[:-1]
    outputs = len(scorer.network.output_bias) - 4
    assert tokens == sorted(tokens[:outputs]) + sorted(tokens[outputs:])


def test_a_beam_writes_no_word_that_was_blanked(tmp_path):
    pairs = [(f"a{n} b", f"rare{n} x") for n in range(20)] + [("c b", "common x")] * 3
    system = system_of(pairs, Tokenizers(), tmp_path)
    system.add("steps", "attention", dimension=8, training={"epochs": 0})
    system.save(tmp_path / "m", corpus=False)
    shared = System.load(tmp_path / "m")
    shared.beam_size, beam = 60, shared._translator.second_pass
    beam.settings = replace(beam.settings, rivals=0)
    assert all(word for h in shared.kbest("c b", 200) for word in h.words)
