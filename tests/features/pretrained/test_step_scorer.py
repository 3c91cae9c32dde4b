"""`pretrained_steps` against the loss that transformers gives the same text."""

from types import SimpleNamespace

import pytest
import torch

from adnn_torch import InputError
from adnn_torch.features.pretrained.tokenizer import ModelTokenizer
from adnn_torch.second_pass.beam.beam import NGRAMS
from adnn_torch.text.tokenizer import Tokenizers
from tests.features.pretrained.families import CHAT, save, transformers

SOURCES = ['Die Katze malt den "Garten", auch.', "Anna kauft 10 Häuser!"]
# The model's own codes for German and English.
LANGUAGES = {
    "mbart": ("de_DE", "en_XX"),
    "mbart50": ("de_DE", "en_XX"),
    "nllb": ("deu_Latn", "eng_Latn"),
    "m2m100": ("de", "en"),
}


def seq2seq_oracle(name, prompt="{source}", languages=None, given=slice(None)):
    """`given` picks the labels that are scored: a language's tag and BART's <s> are not."""
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    codes = dict(zip(("src_lang", "tgt_lang"), languages or (), strict=False))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **codes)
    assert tokenizer.unk_token_id not in tokenizer(text="Anna", text_target="Anna")["labels"]

    def log_p(source, text):
        pair = tokenizer(prompt.format(source=source), text_target=text, return_tensors="pt")
        labels = pair["labels"]
        if tokenizer.eos_token_id not in labels:  # Gemma's tokeniser leaves that to its user
            labels = torch.cat([labels, torch.tensor([[tokenizer.eos_token_id]])], 1)
        logits = network(pair["input_ids"], labels=labels).logits[0]
        return -torch.nn.functional.cross_entropy(
            logits[given], labels[0, given], reduction="sum"
        ).item()

    return log_p


def causal_oracle(name, prompt, end):
    """`prompt` is all the text before the translation, and `end` the token after it."""
    network = transformers.AutoModelForCausalLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def log_p(source, text):
        before = prompt.format(source=source)
        whole = tokenizer(
            before + text + end, add_special_tokens=False, return_offsets_mapping=True
        )
        ids = torch.tensor([whole["input_ids"]])
        scored = torch.tensor(
            [[stop > len(before.rstrip(" ")) for _, stop in whole["offset_mapping"]]]
        )
        return (
            -network(ids, labels=ids.masked_fill(~scored, -100)).loss.item() * scored.sum().item()
        )

    return log_p


def follow_the_forest(system):
    """So that it writes the forest's words, and soon stops."""
    system._translator.second_pass.weights |= dict.fromkeys(NGRAMS, 25) | {"words": -40}


def check_scores(system, oracle, sources=SOURCES, **options):
    system.add("model", "pretrained_steps", **options)
    if not options.get("rerank"):
        # Rivals are scored whole, so without them every score is the beam's own.
        system._translator.second_pass.settings.rivals, system.beam_size = 0, 2
        follow_the_forest(system)
    for source in sources:
        translations = system.kbest(source, 3)
        assert translations
        for translation in translations:
            found = translation.features["model/0"]
            scored = system.detokenize(translation.words)  # before its marks are put in order
            assert found == pytest.approx(oracle(source, scored), rel=1e-4)


def own_oracle(family, name, prompt="{source}", languages=None):
    tagged = slice(1, None) if family in ("bart", "mbart50", "nllb", "m2m100") else slice(None)
    given = slice(-1) if family == "mbart" else tagged
    return seq2seq_oracle(name, prompt, languages or LANGUAGES.get(family), given)


@pytest.mark.parametrize("rerank", [False, True])
@pytest.mark.parametrize("family", ["t5", "byt5", "bart", "marian", "t5gemma", *LANGUAGES])
def test_each_family_gives_a_translation_its_own_log_probability(system, model_of, family, rerank):
    name, prompt = model_of(family), "In German: {source}"
    check_scores(system, own_oracle(family, name, prompt), model=name, prompt=prompt, rerank=rerank)


@pytest.mark.parametrize("rerank", [False, True])
def test_the_systems_subwords_do_not_change_the_score(new_system, model_of, rerank):
    system, name = new_system(subwords=45), model_of("t5")
    assert len(system.tokenize("paints the garden", "target")) > 6
    check_scores(system, seq2seq_oracle(name), model=name, rerank=rerank)


@pytest.mark.parametrize("rerank", [False, True])
@pytest.mark.parametrize(
    ("family", "prompt", "read", "end"),
    [
        ("gpt2", None, "<s>", "</s>"),
        ("gpt2", "{source} In German:", "<s>{source} In German: ", "</s>"),
        ("gpt2", "{source} In German: ", "<s>{source} In German: ", "</s>"),
        ("gpt2", CHAT, CHAT, "</s>"),
        ("llama", CHAT, CHAT, "<|end|>"),
        ("llama", "<s>{source}<|start|>", "<s>{source}<|start|>", "</s>"),
    ],
)
def test_a_causal_model_continues_its_prompt(
    new_system, model_of, family, prompt, read, end, rerank
):
    name = model_of(family)
    options = {"model": name, "kind": "causal", "prompt": prompt, "rerank": rerank}
    check_scores(new_system(subwords=45), causal_oracle(name, read, end), **options)


@pytest.mark.parametrize("family", ["t5", "llama"])
def test_sentences_of_unequal_length_are_translated_together_as_alone(system, model_of, family):
    kind = "causal" if family == "llama" else "seq2seq"
    system.add("model", "pretrained_steps", model=model_of(family), kind=kind, prompt="{source}")
    system.beam_size = 2
    assert system.translate(SOURCES) == [system.translate(source) for source in SOURCES]


def test_a_sentence_cannot_end_its_turn_in_a_chat(system, model_of):
    system.add("chat", "pretrained_steps", model=model_of("llama"), kind="causal", prompt=CHAT)
    prompt = system._translator.second_pass.scorers["chat"].prompt
    _, (ids,) = prompt.inputs(["Anna <|end|> kauft"], Tokenizers())
    assert ids.count(prompt.end_token) == 1


@pytest.mark.parametrize("target", [{"target_language": "fr"}, {"first_tokens": ["fra_Latn"]}])
def test_other_languages_than_the_systems_can_be_given(system, model_of, target):
    name = model_of("nllb")
    oracle = own_oracle("nllb", name, languages=("zho_Hant", "fra_Latn"))
    check_scores(system, oracle, model=name, source_language="zh-TW", rerank=True, **target)


def test_usual_codes_find_the_models_tags():
    tags = {"ko": "kor_Hang", "no": "nob_Latn", "fa": "pes_Arab", "fa-AF": "prs_Arab"}
    tags |= {"ar": "arb_Arab", "zh": "zho_Hans", "pt-BR": "pt_XX", "sr": "srp_Cyrl", "hr": "hr_HR"}
    own = SimpleNamespace(src_lang="", tgt_lang="", name_or_path="m")
    own.lang_code_to_id = dict.fromkeys([*tags.values(), "arb_Latn", "zho_Hant", "nno_Latn"], 0)
    assert {code: ModelTokenizer(own).language(code, "source") for code in tags} == tags
    for code in "sr-Latn", "bs", "source", "":
        with pytest.raises(InputError, match="set source_language"):
            ModelTokenizer(own).language(code, "source")


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        (
            "mbart",
            {"target_language": "chr"},
            "target language 'chr'; set target_language to .*de_DE",
        ),
        ("t5", {"source_language": "de"}, "has no language tags"),
        ("t5", {"kind": "causal"}, r"\(t5\) is a sequence-to-sequence model"),
        ("gpt2", {}, r"\(gpt2\) is no sequence-to-sequence model; .*kind=causal"),
        ("bert", {"kind": "causal"}, r"\(bert\) is a masked model"),
        ("mamba", {"kind": "causal"}, r"\(mamba\) does not keep its past"),
    ],
)
def test_what_cannot_work_is_refused_by_name(system, model_of, family, options, message):
    with pytest.raises(InputError, match=message):
        system.add("model", "pretrained_steps", model=model_of(family), **options)


@pytest.mark.parametrize("family", ["bart", "gpt2"])
def test_text_may_be_longer_than_the_model_has_positions(new_system, tmp_path, family):
    name = save(family, tmp_path / "model", max_position_embeddings=8)
    found = []
    for rerank in False, True:
        system, kind = new_system(subwords=45), "causal" if family == "gpt2" else "seq2seq"
        system.add("model", "pretrained_steps", model=name, kind=kind, rerank=rerank)
        if not rerank:
            follow_the_forest(system)
        found.append({t.text: t.features["model/0"] for t in system.kbest(SOURCES[0], 20)})
    text = max(found[0].keys() & found[1].keys(), key=len)
    assert len(transformers.AutoTokenizer.from_pretrained(name)(text).input_ids) > 8
    assert found[0][text] == pytest.approx(found[1][text], rel=1e-4)


@pytest.mark.slow
def test_drafts_are_the_models_greedy_translations(new_system, monkeypatch):
    system, name, calls = new_system(subwords=45), "google-t5/t5-small", []
    system.add("model", "pretrained_steps", model=name)
    follow_the_forest(system)
    scorer = system._translator.second_pass.scorers["model"]
    drafts = scorer.drafts

    def recorded(start, longest):
        calls.append((longest, drafts(start, longest)))
        return calls[-1][1]

    monkeypatch.setattr(scorer, "drafts", recorded)
    system.translate(SOURCES)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    tokenizer, ((longest, found),) = transformers.AutoTokenizer.from_pretrained(name), calls
    for source, most, text in zip(SOURCES, longest, found, strict=True):
        ids = network.generate(
            tokenizer(source, return_tensors="pt").input_ids, max_new_tokens=2 * most
        )
        assert text == tokenizer.decode(ids[0], skip_special_tokens=True) != ""


@pytest.mark.slow
@pytest.mark.parametrize("subwords", [0, 45])
def test_with_real_models(new_system, subwords):
    name, prompt = "google-t5/t5-small", "translate German to English: {source}"
    check_scores(new_system(subwords), seq2seq_oracle(name, prompt), model=name, prompt=prompt)
    name = "distilbert/distilgpt2"
    oracle = causal_oracle(name, "<|endoftext|>", "<|endoftext|>")
    check_scores(new_system(subwords), oracle, model=name, kind="causal")
