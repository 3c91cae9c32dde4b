"""`pretrained_encoder` against the hidden states that transformers gives the same text."""

import pytest
import torch

from adnn_torch import System
from adnn_torch.text.tokenizer import Tokenizer
from tests.features.pretrained.families import transformers
from tests.helpers import lines_of


def feature_of(system, name):
    system.add("context", "pretrained_encoder", model=name, training={"epochs": 0})
    return system.model.features["context"]


@pytest.mark.parametrize(
    ("family", "language"),
    [
        *((f, None) for f in ("bert", "t5", "byt5", "marian", "t5gemma")),
        ("nllb", "deu_Latn"),
        ("m2m100", "de"),
    ],
)
def test_a_words_state_is_the_mean_over_its_pieces(system, model_of, family, language):
    name, words = model_of(family), ["Anna", "kauft", "Häuser"]
    found, _ = feature_of(system, name)._encode([words, ["Hund"] * 9], Tokenizer("de"))
    options = {"src_lang": language} if language else {}
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    network = transformers.AutoModel.from_pretrained(name)
    encoder = network if family == "bert" else network.get_encoder()
    states = encoder(tokenizer(" ".join(words), return_tensors="pt").input_ids)[0][0].detach()
    states = states[1:] if family == "bert" or language else states  # after <s> or the tag
    ends = [len(tokenizer.tokenize(" ".join(words[:count]))) for count in (1, 2, 3)]
    expected = torch.stack([part.mean(0) for part in states.tensor_split(ends)[:3]])
    assert torch.allclose(found.float(), expected, atol=0.02)


def test_words_within_one_piece_share_its_state_without_offsets(system, model_of):
    class Unspaced(Tokenizer):
        def detokenize(self, words):
            return "".join(words)

    name = model_of("m2m100")
    assert transformers.AutoTokenizer.from_pretrained(name).tokenize("auch") == ["▁", "au", "ch"]
    feature = feature_of(system, name)
    whole, halves = feature._encode([["au", "ch"], ["au", "c", "h"]], Unspaced("de"))
    assert whole.any()
    assert torch.equal(halves, whole[[0, 1, 1]])


def test_words_beyond_the_encoders_reach_get_zeros(system, model_of):
    (states,) = feature_of(system, model_of("bert"))._encode([["The"] + ["auch"] * 99], Tokenizer())
    reached = states.any(1).tolist()
    assert reached == sorted(reached, reverse=True)
    assert 15 < sum(reached) <= 78


def test_words_that_spell_another_text_are_encoded_again(system, model_of):
    class Unspaced(Tokenizer):
        def detokenize(self, words):
            return "".join(words)

    feature, words = feature_of(system, model_of("bert")), [["das", "Haus"]]
    feature._states(words, Tokenizer())
    expected = feature.adapt(feature._encode(words, Unspaced())[0].float())
    assert torch.equal(feature._states(words, Unspaced())[0], expected)


@pytest.mark.slow
def test_a_real_encoder_improves_translations(adnn_run, corpus):
    system = System.load(adnn_run.folder / "model", threads=1)
    sources, references = lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en")
    encoder = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    system.add("context", "pretrained_encoder", model=encoder, training={"epochs": 20})
    for weights in system.model.weights.values():
        weights.data.zero_()  # so that word choice and order are left to the encoder
    system.model.weights["dense"].data[system.model.dense_names.index("pass_through")] = -3
    before = system.bleu(sources, references).bleu
    system.model.weights["context"].data.fill_(0.2)
    assert system.bleu(sources, references).bleu > before + 10
