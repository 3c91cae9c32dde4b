"""Keeping a raw sentence's addresses, placeholders, tags, brackets and numbers in its translation.

That holds for a derivation if it holds for each of its rules, so the other rules are removed. They
come from loose translations and wrong links. Pass-through rules stay, so every word has a rule.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from adnn_torch.base.ragged import Ragged, gather_rows
from adnn_torch.grammar.table import NO_POSITION, RuleTable
from adnn_torch.text.markup import bracket_side
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing.spacing import JOINED
from adnn_torch.text.vocabulary import X1, X2, Vocabulary

# A rule may write a number otherwise, as 2 → two, if the corpus does so this often and this surely.
_ATTESTED_COUNT, _ATTESTED_SHARE = 3, 0.3

_Reading = Callable[[Tokenizer, str], str | None]  # what must be kept of a word, if anything


def keeping_verbatim(table: RuleTable) -> RuleTable:
    """`table` without the rules that drop, add or change such a word."""
    if not table.tokenizers.source.finds_verbatim:
        return table
    changing, _ = _unbalanced(table, Tokenizer.verbatim_text)
    rules, balance = _unbalanced(table, lambda _, word: bracket_side(word.strip(JOINED)))
    changing = np.append(changing, rules[balance > 0])
    rules, balance = _unbalanced(table, Tokenizer.number_in)
    losing, columns = rules[balance > 0], table.rules.columns
    is_attested = (columns["pair_count"][losing] >= _ATTESTED_COUNT) & (
        columns["p_e_given_f"][losing] >= np.log(_ATTESTED_SHARE)
    )
    # A word beside the number does not show that the number itself is translated.
    is_attested &= _links_all_words(table, losing)
    faulty = np.union1d(changing, losing[~is_attested])
    return table.without(faulty) if len(faulty) else table


def keeping_order(table: RuleTable, sentences: Sequence[int]) -> RuleTable:
    """`table` without the candidates that could swap unnumbered placeholders in these `sentences`.

    A non-terminal at a rule's edge has no fixed span, so it may hold any that it can reach.
    """
    sites, kept = [], []
    for sentence in sentences:
        places = [term.begin for term in table.required(sentence) if term.in_order]
        for site in range(*table.sites.offsets[sentence : sentence + 2]) if places[1:] else ():
            if len(columns := _holders(table, site, places)) > 1:
                pattern = table.sites.patterns[site]
                rules = range(*table.rules.offsets[pattern : pattern + 2])
                sites.append(site)
                kept.append([rule for rule in rules if _keeps_order(table, rule, columns)])
    return table.narrowed(np.array(sites), Ragged.from_rows(kept)) if sites else table


def _holders(table: RuleTable, site: int, places: Sequence[int]) -> list[int]:
    """The symbols of a site's pattern that are, or may hold, a word at one of the `places`."""
    width = np.count_nonzero(table.rules.patterns[table.sites.patterns[site]])
    positions = table.sites.positions[site, :width].tolist()
    words = [position for position in positions if position != NO_POSITION]
    edges, columns = [words[-1] - table.max_span, *words, words[0] + table.max_span], []
    for column, position in enumerate(positions):
        before = sum(other != NO_POSITION for other in positions[:column])
        if position in places or (
            position == NO_POSITION and any(edges[before] < at < edges[before + 1] for at in places)
        ):
            columns.append(column)
    return columns


def _keeps_order(table: RuleTable, rule: int, columns: Sequence[int]) -> bool:
    """Whether the target side has the source symbols of these `columns` in their order."""
    rules, (source, target) = table.rules, table.tokenizers

    def named(symbol: int, vocabulary: Vocabulary, tokenizer: Tokenizer) -> int | str | None:
        return symbol if symbol in (X1, X2) else tokenizer.verbatim_text(vocabulary.word(symbol))

    symbols = rules.patterns[rules.pattern_ids[rule], columns].tolist()
    wanted = [named(symbol, table.source_vocabulary, source) for symbol in symbols]
    given = [named(s, table.target_vocabulary, target) for s in rules.targets[rule].tolist()]
    if [name for name in given if name in wanted] != wanted:
        return False
    # Two of one spelling can only be told apart by their links.
    links = [e for f, e in rules.links_of(rule) if f in columns and given[e] in wanted]
    return all(left <= right for left, right in pairwise(links))


def _links_all_words(table: RuleTable, rules: np.ndarray) -> np.ndarray:
    """[rules]: whether each source word is linked."""
    symbols, offsets = gather_rows(table.rules.targets.offsets, rules)
    linked = np.zeros(len(rules), np.uint16)
    np.bitwise_or.at(linked, Ragged(symbols, offsets).rows, table.rules.links[symbols])
    patterns = table.rules.patterns[table.rules.pattern_ids[rules]]
    return ((linked[:, None] >> np.arange(patterns.shape[1]) & 1) >= (patterns > X2)).all(1)


def _unbalanced(table: RuleTable, reading: _Reading) -> tuple[np.ndarray, np.ndarray]:
    """Each rule whose sides differ in a word's `reading`, and how many more the source has."""
    rules, (source, target) = table.rules, table.tokenizers
    codes: dict[str, int] = {}

    def coded(symbols: np.ndarray, vocabulary: Vocabulary, tokenizer: Tokenizer) -> np.ndarray:
        """For each of `symbols`, its reading's number in `codes`, which grows from 1; or 0."""
        by_symbol = np.zeros(len(vocabulary), np.int32)
        for symbol in np.flatnonzero(np.bincount(symbols.ravel())).tolist():
            if text := reading(tokenizer, vocabulary.word(symbol)):
                by_symbol[symbol] = codes.setdefault(text, len(codes) + 1)
        return by_symbol[symbols]

    patterns = coded(rules.patterns, table.source_vocabulary, source)
    targets = coded(rules.targets.values, table.target_vocabulary, target)
    if not codes:
        return np.empty(0, int), np.empty(0)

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
    return np.unravel_index(pairs[balance != 0], shape)[0], balance[balance != 0]
