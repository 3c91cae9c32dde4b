"""Fitting a feature to a few aligned pairs, and reading its values by rule."""

import torch

from adnn_torch import RuleBatch, Sizes, TrainingData
from adnn_torch.base.progress import Monitor
from adnn_torch.grammar.extraction import CorpusGrammar, ExtractionSettings
from tests.helpers import alignment_of, bitext_of, sources_of


def fitted(cls, corpus, folder, **options):
    rows = [(f.split(), e.split()) for f, e, _ in corpus]
    links = [[tuple(map(int, link.split("-"))) for link in row[2].split()] for row in corpus]
    bitext, alignment = bitext_of(rows), alignment_of(links)
    grammar = CorpusGrammar.build(bitext, alignment, ExtractionSettings())

    def extract(sentences):
        return grammar.table(sources_of(sentences))

    torch.manual_seed(0)
    feature = cls(
        Sizes(len(grammar.source_vocabulary), len(grammar.target_vocabulary), 5, 12), **options
    )
    feature.fit(
        TrainingData(bitext, alignment, None, extract, None, torch.device("cpu"), folder, Monitor())
    )
    return feature.eval(), grammar


def by_rule(feature, grammar, sentence):
    """Each candidate's values by name, keyed by its rule."""
    table = grammar.table(sources_of([["padding"] * 9, sentence.split()]))
    rules, sites = table.candidates(1, 2)
    values = feature.checked(RuleBatch(table, rules, sites))
    rows = values.numpy() if isinstance(values, torch.Tensor) else values.toarray()
    names = feature.names(grammar.source_vocabulary, grammar.target_vocabulary)
    return {
        " > ".join(map(" ".join, table.describe(rule))): {
            n: v for n, v in zip(names, row.tolist(), strict=True) if v
        }
        for rule, row in zip(rules, rows, strict=True)
    }
