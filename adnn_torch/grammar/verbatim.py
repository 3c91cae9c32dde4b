"""Keeping addresses, placeholders and tags: each one of a sentence is in its translation, once.

That holds for a derivation if it holds for each of its rules, so the other rules are removed. They
come from loose translations and wrong links. Pass-through rules stay, so every word has a rule.
"""

from __future__ import annotations

import numpy as np

from adnn_torch.grammar.table import RuleTable
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.vocabulary import Vocabulary


def keeping_verbatim(table: RuleTable) -> RuleTable:
    """`table` without the rules that drop, add or change an address, a placeholder or a tag."""
    rules, (source, target) = table.rules, table.tokenizers
    if not source.finds_verbatim:
        return table
    codes: dict[str, int] = {}
    patterns = _coded(rules.patterns, table.source_vocabulary, source, codes)
    targets = _coded(rules.targets.values, table.target_vocabulary, target, codes)
    if not codes:
        return table

    # Rules are many, so only those with a code in their pattern are spelled out.
    suspects = np.flatnonzero(patterns.max(1)[rules.pattern_ids])
    sources = patterns[rules.pattern_ids[suspects]]
    rows, columns = np.nonzero(sources)
    places = np.flatnonzero(targets)
    owners = np.searchsorted(rules.targets.offsets, places, side="right") - 1
    # Each (rule, code) counts 1 on the source side and -1 on the target side.
    shape = len(rules), len(codes) + 1
    taken = np.ravel_multi_index((suspects[rows], sources[rows, columns]), shape)
    given = np.ravel_multi_index((owners, targets[places]), shape)
    pairs, pair_ids = np.unique(np.concatenate([taken, given]), return_inverse=True)
    balance = np.bincount(pair_ids, np.repeat([1, -1], [len(taken), len(given)]))
    return table.without(np.unravel_index(pairs[balance != 0], shape)[0])


def _coded(
    symbols: np.ndarray, vocabulary: Vocabulary, tokenizer: Tokenizer, codes: dict[str, int]
) -> np.ndarray:
    """For each of `symbols`, its verbatim text's number in `codes`, which grows from 1; or 0."""
    by_symbol = np.zeros(len(vocabulary), np.int32)
    for symbol in np.flatnonzero(np.bincount(symbols.ravel())).tolist():
        if text := tokenizer.verbatim_text(vocabulary.word(symbol)):
            by_symbol[symbol] = codes.setdefault(text, len(codes) + 1)
    return by_symbol[symbols]
