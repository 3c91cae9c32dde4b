"""Tiny random models of Hugging Face's families, each with its family's own kind of tokeniser."""

import io
import itertools
import json

import pytest
import sentencepiece
import torch

transformers = pytest.importorskip("transformers")

_WHO = {"The dog": "Der Hund", "The cat": "Die Katze", "Anna": "Anna", "A child": "Ein Kind"}
_DOES = {"sees": "sieht", "buys": "kauft", "paints": "malt"}
_WHAT = {
    "the house.": "das Haus.",
    "10 houses!": "10 Häuser!",
    'the "garden", too.': 'den "Garten", auch.',
    "it (today)?": "es (heute)?",
}
PAIRS = [
    tuple(map(" ".join, zip(*parts, strict=True)))
    for parts in itertools.product(_WHO.items(), _DOES.items(), _WHAT.items())
]
_LINES = [line for pair in PAIRS for line in pair] + ["user assistant In German: 0, 0. ☃"]

CHAT = "<|start|>user\nIn German: {source}<|end|>\n<|start|>assistant\n"
_LAYERS = {"layers": 1, "attention_heads": 2, "ffn_dim": 8}
_BART = {"d_model": 8, "init_std": 0.3} | {
    f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in _LAYERS.items()
}
_T5 = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
_T5 |= {"decoder_start_token_id": 0}
_BERT = {"hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 2}
_BERT |= {"num_attention_heads": 2, "initializer_range": 0.3}
_LLAMA = _BERT | {"num_key_value_heads": 1, "head_dim": 8}


def _sentencepiece(path, **options):
    model = io.BytesIO()
    options |= {"vocab_size": 110, "hard_vocab_limit": False, "character_coverage": 1.0}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_LINES), model_writer=model, minloglevel=2, num_threads=1, **options
    )
    path.write_bytes(model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [pieces.id_to_piece(n) for n in range(3, len(pieces))]


def _converted(name, file="sentencepiece.bpe.model", tags=(), **options):
    def make(folder):
        _sentencepiece(folder / file, **options)
        tokenizer = getattr(transformers, name).from_pretrained(folder)
        tokenizer.add_tokens(list(tags), special_tokens=True)
        return tokenizer

    return make


def _with_vocabulary(folder, pieces):
    ids = dict(zip(dict.fromkeys(["<s>", "<pad>", "</s>", "<unk>", *pieces]), itertools.count()))
    (folder / "vocab.json").write_text(json.dumps(ids))
    return str(folder / "vocab.json")


def _m2m100(folder):
    spm = folder / "sentencepiece.bpe.model"
    vocabulary = _with_vocabulary(folder, _sentencepiece(spm))
    tags = [f"__{code}__" for code in ("en", "de", "fr")]
    return transformers.M2M100Tokenizer(vocabulary, str(spm), additional_special_tokens=tags)


def _marian(folder):
    source, target = folder / "source.spm", folder / "target.spm"
    pieces = _sentencepiece(source, model_type="char") + _sentencepiece(target)
    return transformers.MarianTokenizer(str(source), str(target), _with_vocabulary(folder, pieces))


def _bpe(template="$A", spaces="bytes"):
    """With `spaces="first"`, only a text's very first word gets an added space, as in Llama."""

    def make(folder):
        import tokenizers as t

        pieces = t.Tokenizer(t.models.BPE(unk_token="<unk>"))
        if spaces == "bytes":
            pieces.pre_tokenizer = t.pre_tokenizers.ByteLevel(add_prefix_space=False)
            pieces.decoder = t.decoders.ByteLevel()
        else:
            pieces.pre_tokenizer = t.pre_tokenizers.Metaspace(prepend_scheme=spaces)
            pieces.decoder = t.decoders.Metaspace(prepend_scheme=spaces)
        special = ["<s>", "<pad>", "</s>", "<unk>", "<|start|>", "<|end|>"]
        trainer = t.trainers.BpeTrainer(vocab_size=130, special_tokens=special, show_progress=False)
        pieces.train_from_iterator([*_LINES, "\n</s>"], trainer)
        pieces.post_processor = t.processors.TemplateProcessing(
            template, special_tokens=[("<s>", 0), ("</s>", 2)]
        )
        names = dict(
            zip(["bos_token", "pad_token", "eos_token", "unk_token"], special, strict=False)
        )
        return transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, **names)

    return make


_T5_TOKENIZER = _converted(
    "T5TokenizerFast", "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1
)
_NLLB_TAGS = ["eng_Latn", "deu_Latn", "fra_Latn", "zho_Hans", "zho_Hant"]
_NLLB_TOKENIZER = _converted("NllbTokenizerFast", tags=_NLLB_TAGS, model_type="bpe")
_FROM_END = _BART | {"decoder_start_token_id": 2}
# The model's class, its configuration, and what makes its tokeniser.
FAMILIES = {
    "t5": ("T5ForConditionalGeneration", _T5, _T5_TOKENIZER),
    "byt5": ("T5ForConditionalGeneration", _T5, lambda _: transformers.ByT5Tokenizer()),
    "bart": ("BartForConditionalGeneration", _BART, _bpe("<s> $A </s>")),
    "marian": ("MarianMTModel", _BART | {"decoder_start_token_id": 1}, _marian),
    "mbart": ("MBartForConditionalGeneration", _BART, _converted("MBartTokenizerFast")),
    "mbart50": ("MBartForConditionalGeneration", _FROM_END, _converted("MBart50TokenizerFast")),
    "nllb": ("M2M100ForConditionalGeneration", _FROM_END, _NLLB_TOKENIZER),
    "m2m100": ("M2M100ForConditionalGeneration", _FROM_END, _m2m100),
    "t5gemma": ("T5GemmaForConditionalGeneration", _LLAMA | {"sliding_window": 4}, _bpe()),
    "gpt2": (
        "GPT2LMHeadModel",
        {"n_embd": 8, "n_layer": 1, "n_head": 2, "initializer_range": 0.3},
        _bpe(),
    ),
    "llama": ("LlamaForCausalLM", _LLAMA, _bpe("<s> $A", "first")),
    "mamba": ("MambaForCausalLM", {"hidden_size": 8, "num_hidden_layers": 1}, _bpe()),
    "bert": ("BertForMaskedLM", _BERT | {"max_position_embeddings": 80}, _bpe("<s> $A </s>")),
}


def save(family, folder, seed=0, **changes):
    """Write a model of the family to `folder`, and return that as a name."""
    name, sizes, make_tokenizer = FAMILIES[family]
    folder.mkdir(exist_ok=True)
    tokenizer, model_class = make_tokenizer(folder), getattr(transformers, name)
    sizes = sizes | {"vocab_size": len(tokenizer) + 110} | changes  # M2M100 counts no tags
    sizes |= {f"{t}_token_id": getattr(tokenizer, f"{t}_token_id") for t in ("bos", "pad", "eos")}
    if family == "t5gemma":
        sizes = {"encoder": sizes, "decoder": dict(sizes), "vocab_size": sizes["vocab_size"]}
    torch.manual_seed(seed)
    model = model_class(model_class.config_class(**sizes))
    if family == "llama":
        model.generation_config.eos_token_id = [2, 5]
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
