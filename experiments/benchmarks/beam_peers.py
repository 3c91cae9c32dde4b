"""The beam beside other decoders, on the same weights, sentences and beam size.

    python -m experiments.benchmarks.beam_peers ctranslate2 MODEL dev.source dev.reference
    python -m experiments.benchmarks.beam_peers generate MODEL dev.source dev.reference

The first needs `pip install ctranslate2`, and runs the model's Transformer alone in each. For the
second, MODEL has a pretrained step scorer, which transformers' `generate` runs without a forest.
Every time is from lines to lines, and a peer gets the best of several batch sizes.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from adnn_torch import System
from adnn_torch.base.devices import using_threads
from adnn_torch.base.files import read_json
from adnn_torch.evaluation.metrics import Scoring, evaluate
from adnn_torch.features.transformer.scorer import TransformerScorer
from adnn_torch.nn.transformer import Transformer
from adnn_torch.second_pass.beam.beam import Beam
from adnn_torch.text.lines import read_lines
from experiments.measuring import command_line, fastest, save

Decoders = Iterator[tuple[str, Callable[[list[str]], list[str]]]]


def converted(network: Transformer, folder: Path) -> None:
    """Write it as a model of CTranslate2, whose tokens are the ids as text."""
    from ctranslate2 import specs

    def copy(spec: Any, **parameters: torch.Tensor) -> None:
        for name, value in parameters.items():
            setattr(spec, name, value.detach().numpy())

    rotary = {"rotary_dim": 0, "rotary_base": 1000}
    encoder = specs.TransformerEncoderSpec(len(network.encoder), network.heads, **rotary)
    decoder = specs.TransformerDecoderSpec(len(network.decoder), network.heads, **rotary)
    outputs = len(network.output_bias)
    copy(encoder.embeddings[0], weight=network.vectors)
    copy(decoder.embeddings, weight=network.vectors[:outputs])
    copy(decoder.projection, weight=network.vectors[:outputs], bias=network.output_bias)
    norms = [(encoder.layer_norm, network.encoder_norm), (decoder.layer_norm, network.decoder_norm)]
    layers: list[Any] = [*network.encoder, *network.decoder]
    for spec, layer in zip([*encoder.layer, *decoder.layer], layers, strict=True):
        own, (norm, first, _, second) = layer.own_attention, layer.feed_forward
        norms += [(spec.self_attention.layer_norm, layer.own_norm), (spec.ffn.layer_norm, norm)]
        fused = torch.cat([own.queries.weight, own.keys_and_values.weight])
        matrices = [*zip(spec.self_attention.linear, (fused, own.output.weight), strict=True)]
        matrices += [(spec.ffn.linear_0, first.weight), (spec.ffn.linear_1, second.weight)]
        if source := getattr(layer, "source_attention", None):
            norms.append((spec.attention.layer_norm, layer.source_norm))
            weights = (
                part.weight for part in (source.queries, source.keys_and_values, source.output)
            )
            matrices += zip(spec.attention.linear, weights, strict=True)
        for linear, weight in matrices:
            copy(linear, weight=weight)
    for spec, norm in norms:
        copy(spec, gamma=norm.weight, beta=norm.bias)
    model, tokens = (
        specs.TransformerSpec(encoder, decoder),
        [*map(str, range(len(network.vectors)))],
    )
    model.register_source_vocabulary(tokens)
    model.register_target_vocabulary(tokens[:outputs])
    model.config.bos_token = model.config.eos_token = model.config.decoder_start_token = "0"
    model.config.unk_token, model.config.add_source_eos = "3", True
    model.validate()
    model.optimize()
    model.save(str(folder))


def with_ctranslate2(system: System, beam: Beam, threads: int) -> Decoders:
    """Makes `system` translate by its Transformer's forward direction alone."""
    import ctranslate2

    scorer = next(s for s in beam.scorers.values() if isinstance(s, TransformerScorer))
    scorer.reverse, scorer.width = False, 1
    alone = replace(beam.settings, forest=False, copy_unknown=False)
    system._translator.second_pass = Beam(alone, beam.model, {"t": scorer}, {}, {"words": 0}, None)
    yield "ours", system.translate

    def translate(translator: Any, batch: int, lines: list[str]) -> list[str]:
        rows = (scorer.pieces.spell(system.tokenize(line)) for line in lines)
        tokens = [[str(token) for word in row for token in word] for row in rows]
        options = {"beam_size": alone.size, "length_penalty": 0, "max_batch_size": batch}
        found = translator.translate_batch(tokens, disable_unk=True, **options)
        ids = ([*map(int, result.hypotheses[0])] for result in found)
        return [system.detokenize(scorer.pieces.joined(row)) for row in ids]

    with TemporaryDirectory() as folder:
        converted(scorer.network, Path(folder))
        for precision in "float32", "int8":
            peer = ctranslate2.Translator(folder, compute_type=precision, intra_threads=threads)
            for batch in 32, 128:
                yield f"CTranslate2, {precision}", partial(translate, peer, batch)


def generated(spec: Mapping[str, str], lines: list[str], beams: int, batch: int = 8) -> list[str]:
    """The translations of the pretrained model in a `spec`, by transformers' own search."""
    tokenizer, network = _pretrained(spec["model"])
    order, found = sorted(range(len(lines)), key=lambda n: len(lines[n])), dict[int, str]()
    for rows in (order[first : first + batch] for first in range(0, len(order), batch)):
        prompts = [spec["prompt"].format(source=lines[row]) for row in rows]
        inputs = tokenizer(prompts, return_tensors="pt", padding=True)
        most = 2 * inputs["input_ids"].shape[1]
        ids = network.generate(**inputs, num_beams=beams, max_new_tokens=most)
        found |= zip(rows, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
    return [found[row] for row in range(len(lines))]


@cache
def _pretrained(name: str) -> tuple[Any, Any]:
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    return AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)


def with_generate(system: System, beam: Beam, threads: int) -> Decoders:
    yield "ours, with the forest", system.translate
    (spec,) = beam.specs.values()
    for batch in 8, 32:
        yield "generate", partial(generated, spec, beams=beam.settings.size, batch=batch)


def main() -> None:
    peers = {"ctranslate2": with_ctranslate2, "generate": with_generate}
    parser = command_line(__doc__)
    parser.add_argument("peer", choices=peers)
    for name in "model", "source", "reference":
        parser.add_argument(name, type=Path)
    parser.add_argument("--size", type=int, default=4)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()

    lines, references = ([*read_lines(path)] for path in (arguments.source, arguments.reference))
    specs = read_json(arguments.model / "model.json")["second_pass"]["scorers"].values()
    allowed, rows = (
        [spec["model"] for spec in specs if "model" in spec],
        dict[tuple[str, int], Any](),
    )
    for threads in arguments.threads:
        system = System.load(arguments.model, allow=allowed, threads=threads, device="cpu")
        system.beam_size, beam = arguments.size, system._translator.second_pass
        assert isinstance(beam, Beam)
        scoring = Scoring(system._first_pass.tokenizers.target.bleu_tokenizer)
        for name, translate in peers[arguments.peer](system, beam, threads):
            found: list[list[str]] = []
            with using_threads(threads):
                translate(lines[:5])
                work = partial(lambda decode, kept: kept.append(decode(lines)), translate, found)
                ms = 1000 * fastest(work, arguments.repeats, time.perf_counter) / len(lines)
            bleu = evaluate(found[0], [references], scoring, ["bleu"])["bleu"]
            row = {"decoder": name, "threads": threads, "ms": ms, "bleu": bleu}
            rows[name, threads] = min(row, rows.get((name, threads), row), key=lambda r: r["ms"])
            print(row, flush=True)
    result = {"size": arguments.size, "sentences": len(lines), "rows": [*rows.values()]}
    save(arguments.results, f"beam-{arguments.peer}", result)


if __name__ == "__main__":
    main()
