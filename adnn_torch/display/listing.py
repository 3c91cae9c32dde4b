"""A model's weights by name, like Table 2 of Zhao et al."""

from __future__ import annotations

from collections.abc import Iterator

from adnn_torch.translator import Translator


def weight_listing(translator: Translator) -> Iterator[str]:
    """Lines of a weight and its name: the search's, and then those of any second pass.

    An added feature's weights come largest first, and without those that are zero.
    """
    model, grammar = translator.model, translator.grammar
    yield from (f"{weight:+.4f}\t{name}" for name, weight in model.dense_weights.items())
    for name, feature, weights in model.blocks():
        names = feature.names(grammar.source_vocabulary, grammar.target_vocabulary)
        ranked = sorted(zip(weights.tolist(), names, strict=True), key=lambda row: -abs(row[0]))
        yield from (f"{weight:+.4g}\t{name}/{label}" for weight, label in ranked if weight)
    if reranker := translator.reranker:
        labels = [*model.total_weights, *reranker.rescorer_names]
        for weight, label in zip(reranker.weights.tolist(), labels, strict=True):
            yield f"{weight:+.4g}\tsecond pass/{label}"
        if reranker.mbr_sharpness is not None:
            yield f"{reranker.mbr_sharpness:+.4g}\tsecond pass/MBR sharpness"
    if beam := translator.beam:
        for weight, label in zip(beam.weights.tolist(), beam.names, strict=True):
            yield f"{weight:+.4g}\tbeam/{label}"
        if beam.settings.forest:
            yield f"{beam.sharpness:+.4g}\tbeam/sharpness"
