"""Features on Hugging Face models: tiny ones that are made here, and two real ones in CI."""

import json
import shutil

import pytest
import torch

from adnn_torch import InputError, System, train
from adnn_torch.features.pretrained import model as pretrained
from adnn_torch.text.tokenizer import Tokenizer
from tests.helpers import lines_of

transformers = pytest.importorskip("transformers")


def save_tiny(folder, network, corpus):
    """With a tokeniser of single letters, so that every word has several pieces."""
    from tokenizers import Tokenizer as Pieces
    from tokenizers import models, pre_tokenizers, processors

    letters = sorted(set("".join(path.read_text() for path in corpus.glob("train.*"))))
    ids = {piece: i for i, piece in enumerate(["<s>", "</s>", "<unk>", *letters])}
    pieces = Pieces(models.BPE(ids, [], unk_token="<unk>"))
    pieces.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    pieces.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    special = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, **special).save_pretrained(folder)
    network.save_pretrained(folder)
    return str(folder)


def tiny_gpt(seed):
    torch.manual_seed(seed)
    sizes = {"vocab_size": 64, "n_embd": 8, "n_layer": 1, "n_head": 2, "n_positions": 200}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=1)
    return transformers.GPT2LMHeadModel(config)


@pytest.fixture(scope="module")
def gpt(corpus, tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("gpt"), tiny_gpt(0), corpus)


@pytest.fixture(scope="module")
def bert(corpus, tmp_path_factory):
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=64,
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=80,
    )
    return save_tiny(tmp_path_factory.mktemp("bert"), transformers.BertModel(config), corpus)


@pytest.fixture
def system(adnn_run):
    return System.load(adnn_run.folder / "model", threads=1)


def check_log_probabilities(system, name, sentence):
    system.add("causal", "pretrained_lm", model=name)
    translator = system._translator
    kbest = translator.search(translator.table([sentence.split(), ["</s>"]]), 5, distinct=True)
    found = translator.reranker.features(kbest, translator.model)[:, -1]
    network = transformers.AutoModelForCausalLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    for hypothesis, score in enumerate(found):
        text = " ".join(kbest.translation(hypothesis))
        pieces = tokenizer(text, add_special_tokens=False, split_special_tokens=True).input_ids
        ids = torch.tensor([[tokenizer.bos_token_id, *pieces, tokenizer.eos_token_id]])
        mean_loss = network(ids, labels=ids).loss.item()
        assert score == pytest.approx(-mean_loss * (len(pieces) + 1), rel=1e-4)


def test_the_language_model_gives_its_own_log_probability(system, gpt, corpus):
    check_log_probabilities(system, gpt, lines_of(corpus / "test.syn")[0])


def test_a_words_state_is_the_mean_over_its_pieces(system, bert):
    system.add("context", "pretrained_encoder", model=bert, training={"epochs": 0})
    feature = system.model.features["context"]
    sentences = [["ka", "nemo"], ["a"] * 100]
    short, long = feature._encode(sentences, Tokenizer())
    ids = transformers.AutoTokenizer.from_pretrained(bert)("ka nemo", return_tensors="pt").input_ids
    states = transformers.AutoModel.from_pretrained(bert)(ids).last_hidden_state[0].detach()
    expected = torch.stack([states[1:3].mean(0), states[3:7].mean(0)])
    assert torch.allclose(short.float(), expected, atol=0.02)
    assert long.any(1).tolist() == [True] * 79 + [False] * 21  # as far as the encoder reaches


def test_words_that_spell_another_text_are_encoded_again(system, bert):
    class Unspaced(Tokenizer):
        def detokenize(self, words):
            return "".join(words)

    system.add("context", "pretrained_encoder", model=bert, training={"epochs": 0})
    feature, words = system.model.features["context"], [["ka", "nemo"]]
    feature._states(words, Tokenizer())
    expected = feature.adapt(feature._encode(words, Unspaced())[0].float())
    assert torch.equal(feature._states(words, Unspaced())[0], expected)


def test_a_run_builds_each_model_once_encodes_once_and_copies_nothing(
    tiny, bert, gpt, tmp_path, corpus, monkeypatch
):
    loads, encoded, load = [], [], pretrained._load

    def counted(location, download):
        loads.append(location.name)
        loaded = load(location, download)
        if location.name == bert:
            loaded.network.register_forward_pre_hook(lambda _, inputs: encoded.extend(inputs[0]))
        return loaded

    monkeypatch.setattr(pretrained, "_loaded", {})
    monkeypatch.setattr(pretrained, "_load", counted)
    settings = {
        "system": "hiero",
        "extra": ["pretrained_encoder", "pretrained_lm"],
        "features.pretrained_encoder.model": bert,
        "+features.pretrained_encoder.dimension": 4,
        "features.pretrained_lm.model": gpt,
    }
    run = train(tiny | settings, run_dir=tmp_path / "run")
    translations = run.system.translate(lines_of(corpus / "test.syn"))
    assert translations == lines_of(run.folder / "translations/test.pretrained_lm.txt")
    assert loads == [bert, gpt]
    assert len(encoded) == len({line for path in corpus.glob("*.syn") for line in lines_of(path)})
    state = run.system.model.state_dict() | run.system._translator.reranker.state_dict()
    held = [name for name in state if ".encoder." in name or ".language_model." in name]
    assert [name.rpartition(".")[2] for name in held] == ["checksum"] * 2


def test_loading_downloads_nothing_and_runs_no_remote_code_unless_allowed(
    system, gpt, tmp_path, monkeypatch
):
    system.add("causal", "pretrained_lm", model=gpt)
    system.save(tmp_path / "model")
    asked, genuine = [], transformers.AutoModelForCausalLM.from_pretrained

    def recorded(name, **options):
        asked.append((options["local_files_only"], options["trust_remote_code"]))
        return genuine(name, **options)

    def load(allow, **changes):
        monkeypatch.setattr(pretrained, "_loaded", {})
        manifest = json.loads((tmp_path / "model/model.json").read_text())
        manifest["reranker"]["rescorers"]["causal"] |= changes
        (tmp_path / "model/model.json").write_text(json.dumps(manifest))
        System.load(tmp_path / "model", allow=allow)
        return asked.pop()

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", recorded)
    assert load([], trusted=True) == (True, False)
    assert load([gpt]) == (False, False)
    assert load([gpt], remote_code=True) == (False, True)
    with pytest.raises(InputError, match=r"runs code from .* pass allow="):
        load([])
    with pytest.raises(InputError, match=r"pass allow=\[someone/absent\] to download it"):
        load([], remote_code=False, model="someone/absent")


def test_other_weights_under_the_same_name_are_refused(system, gpt, tmp_path, monkeypatch):
    shutil.copytree(gpt, tmp_path / "gpt")
    system.add("causal", "pretrained_lm", model=tmp_path / "gpt")
    system.save(tmp_path / "model")
    monkeypatch.setattr(pretrained, "_loaded", {})
    tiny_gpt(1).save_pretrained(tmp_path / "gpt")
    with pytest.raises(InputError, match="does not have the weights"):
        System.load(tmp_path / "model")


@pytest.mark.slow
def test_with_real_models(system, corpus):
    sources, references = lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en")
    check_log_probabilities(system, "distilbert/distilgpt2", sources[0])
    encoder = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    system.add("context", "pretrained_encoder", model=encoder, training={"epochs": 20})
    system._translator.reranker = None
    for weights in system.model.weights.values():
        weights.data.zero_()  # so that word choice and order are left to the encoder
    system.model.weights["dense"].data[system.model.dense_names.index("pass_through")] = -3
    before = system.bleu(sources, references).bleu
    system.model.weights["context"].data.fill_(0.2)
    assert system.bleu(sources, references).bleu > before + 10


def tiny_t5():
    sizes = {"vocab_size": 64, "d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(**sizes, decoder_start_token_id=0, eos_token_id=1)
    return transformers.T5ForConditionalGeneration(config)


def tiny_bart(**more):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 8}
    sizes = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()}
    config = transformers.BartConfig(vocab_size=64, d_model=8, init_std=0.3, **sizes, **more)
    return transformers.BartForConditionalGeneration(config)


def check_step_scorer(system, name, kind, prompt, sentences):
    """The beam's totals, gathered token by token in batches, against the model's own loss."""
    system.add("steps", "pretrained_steps", model=name, kind=kind, prompt=prompt)
    system.beam_size, translator = 2, system._translator
    translator.beam.weights[:4] = 20  # so that it writes words of the forest, and soon stops
    lists = translator.decode(translator.table([sentence.split() for sentence in sentences]))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    for sentence, words, found in zip(sentences, lists.best(), lists.values[:, -1], strict=True):
        source, text = prompt.format(source=sentence), " " + " ".join(words)
        target = [*tokenizer(text, add_special_tokens=False).input_ids, tokenizer.eos_token_id]
        if kind == "causal":
            network = transformers.AutoModelForCausalLM.from_pretrained(name)
            ids = [tokenizer.bos_token_id, *tokenizer(source, add_special_tokens=False).input_ids]
            ids, labels = ids + target, [-100] * len(ids) + target
        else:
            network = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
            ids, labels = tokenizer(source).input_ids, target
        loss = network(torch.tensor([ids]), labels=torch.tensor([labels])).loss.item()
        assert found == pytest.approx(-loss * len(target), rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "make"),
    [("causal", lambda: tiny_gpt(0)), ("seq2seq", tiny_t5), ("seq2seq", tiny_bart)],
)
def test_a_pretrained_model_guides_the_beam(system, corpus, tmp_path, kind, make):
    torch.manual_seed(0)
    name = save_tiny(tmp_path / "model", make(), corpus)
    lines = lines_of(corpus / "test.syn")
    sentences = [" ".join(line.split()[:length]) for line, length in ((lines[0], 2), (lines[1], 3))]
    check_step_scorer(system, name, kind, "a {source} b", sentences)


def test_text_may_be_longer_than_a_pretrained_model_has_positions(system, corpus, tmp_path):
    name = save_tiny(tmp_path / "model", tiny_bart(max_position_embeddings=8), corpus)
    system.add("steps", "pretrained_steps", model=name)
    system.beam_size, system._translator.beam.weights[:4] = 1, 20
    source = " ".join(lines_of(corpus / "test.syn")[0].split()[:4])
    assert min(len(text.replace(" ", "")) for text in (source, system.translate(source))) > 8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name"), [("causal", "distilbert/distilgpt2"), ("seq2seq", "google-t5/t5-small")]
)
def test_real_pretrained_models_guide_the_beam(system, corpus, kind, name):
    check_step_scorer(system, name, kind, "Say: {source}", lines_of(corpus / "test.syn")[:2])
