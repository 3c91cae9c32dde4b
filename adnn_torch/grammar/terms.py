"""Making a rule table honour terms: each one of a sentence gets an allowed translation.

That holds for a derivation if it holds for each of its rules. So at a site with words of a term, a
rule stays only if it has the whole term, and an allowed translation for it. Each translation that
no rule gives the term alone gets a new rule. The search is unchanged, and reorders and scores a
term as it does any phrase.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged, gather_rows, offsets_of
from adnn_torch.grammar.table import NO_POSITION, Rules, RuleTable, Term
from adnn_torch.text.tokenizing.spacing import continues_word
from adnn_torch.text.vocabulary import NULL, X1

_NO_TERM = -1

_Phrase = tuple[int, ...]  # target symbols


class _Demand(NamedTuple):
    """What one term asks of the rules at a site."""

    columns: int  # bit n: source symbol n is a word of the term
    allowed: tuple[_Phrase, ...]


class _Piece(NamedTuple):
    """A new source side at one place, with its rules."""

    sentence: int
    positions: list[int]  # of its symbols; NO_POSITION for X1
    targets: Sequence[_Phrase]
    values: dict[str, float]  # of the columns that are not zero


def with_terms(table: RuleTable, terms: Sequence[Sequence[Term]]) -> RuleTable:
    """`table` with only the derivations that honour `terms`, which has a row per sentence."""
    placed = [(sentence, term) for sentence, row in enumerate(terms) for term in row]
    if not placed:
        return table
    table = table.with_target_words(form for _, term in placed for form in term.translations)
    table, encode = replace(table, terms=terms), table.target_vocabulary.id
    allowed = [tuple(tuple(map(encode, form)) for form in term.translations) for _, term in placed]

    sites, owners = table.sites, _owners(table, placed)
    has_term = owners.max(1) != _NO_TERM
    sieve = _Sieve(table, allowed)
    kept: dict[int, int] = {}  # by site: its pattern among the sieve's
    own_patterns: dict[int, list[int]] = {}  # by term: the patterns that are just its words
    for site in np.flatnonzero(has_term).tolist():
        pattern, row = int(sites.patterns[site]), owners[site].tolist()
        lengths = {n: placed[n][1].end - placed[n][1].begin for n in row if n != _NO_TERM}
        if any(row.count(n) < length for n, length in lengths.items()) or sieve.copies(pattern):
            continue
        if np.count_nonzero(table.rules.patterns[pattern]) == lengths.get(row[0]):
            own_patterns.setdefault(row[0], []).append(pattern)
        masks = {n: sum(1 << i for i, owner in enumerate(row) if owner == n) for n in lengths}
        demands = tuple(_Demand(mask, allowed[n]) for n, mask in masks.items())
        if (narrowed := sieve.narrowed(pattern, demands)) is not None:
            kept[site] = narrowed

    pieces = [
        piece
        for n, (sentence, term) in enumerate(placed)
        for piece in _pieces(table, sentence, term, allowed[n], own_patterns.get(n, []))
    ]
    return _assembled(table, np.flatnonzero(has_term), kept, sieve.rules(), pieces)


def _owners(table: RuleTable, placed: Sequence[tuple[int, Term]]) -> np.ndarray:
    """[sites, width]: the term that each source symbol is a word of, or _NO_TERM."""
    starts, sites = table.sentences.offsets, table.sites
    of_token = np.full(len(table.sentences.values), _NO_TERM, np.int32)
    for n, (sentence, term) in enumerate(placed):
        of_token[starts[sentence] + term.begin : starts[sentence] + term.end] = n
    tokens = starts[sites.sentence_ids, None] + sites.positions
    return np.where(sites.positions == NO_POSITION, _NO_TERM, of_token[tokens])


class _Sieve:
    """Copies patterns with only the rules that meet some demands, as other sites need them all."""

    def __init__(self, table: RuleTable, allowed: Sequence[Sequence[_Phrase]]) -> None:
        self._spell, self._rules = table.target_vocabulary.word, table.rules
        targets, last_words = table.rules.targets, [p[-1] for phrases in allowed for p in phrases]
        # Most rules fail this test, and are never spelled out.
        self._hopeful = targets.sums(np.isin(targets.values, last_words).astype(np.int32)) > 0
        self._numbers: dict[tuple[int, tuple[_Demand, ...]], int | None] = {}
        self._kept: list[list[int]] = []

    def copies(self, pattern: int) -> bool:
        """Whether it is a pass-through rule's, whose penalty no term should pay."""
        return bool(self._rules.columns["pass_through"][self._rules.offsets[pattern]])

    def narrowed(self, pattern: int, demands: tuple[_Demand, ...]) -> int | None:
        """The copy's place among the patterns of `rules`, or None if no rule meets `demands`."""
        if (pattern, demands) not in self._numbers:
            start, stop = self._rules.offsets[pattern : pattern + 2]
            hopeful = (start + np.flatnonzero(self._hopeful[start:stop])).tolist()
            kept = [rule for rule in hopeful if self._meets(rule, demands)]
            self._numbers[pattern, demands] = len(self._kept) if kept else None
            self._kept += [kept] if kept else []
        return self._numbers[pattern, demands]

    def rules(self) -> Rules:
        """All the copies that have been made."""
        return self._rules.copies(Ragged.from_rows(self._kept))

    def _meets(self, rule: int, demands: Sequence[_Demand]) -> bool:
        """Whether each term has a translation in the rule that shares no word with another's."""
        symbols = slice(*self._rules.targets.offsets[rule : rule + 2])
        target = tuple(self._rules.targets.values[symbols].tolist())
        links = self._rules.links[symbols].tolist()
        return any(
            sum(map(len, spans)) == len(set(chain(*spans)))
            for spans in product(*(self._spans(target, links, demand) for demand in demands))
        )

    def _spans(self, target: _Phrase, links: list[int], demand: _Demand) -> Iterator[range]:
        """Where `target` has an allowed translation, as whole words that the term is linked to."""
        linked = [mask & demand.columns for mask in links]
        for phrase, begin in product(demand.allowed, range(len(target))):
            end = begin + len(phrase)
            if (
                target[begin:end] == phrase
                and (any(linked[begin:end]) or not any(links))  # a grammar file may have no links
                and not (end < len(target) and continues_word(self._spell(target[end])))
            ):
                yield range(begin, end)


def _pieces(
    table: RuleTable, sentence: int, term: Term, allowed: Sequence[_Phrase], patterns: list[int]
) -> Iterator[_Piece]:
    """The new rules of a term, whose own source sides in the table are `patterns`.

    They have the mean values of those sides' rules, so that a translation gains nothing by being
    new. A term that is too long for one source side is translated by its first words. The other
    words attach to those on the right, and give nothing.
    """
    rules = table.rules
    own = gather_rows(rules.offsets, np.array(patterns, int))[0]
    known = {tuple(rules.targets[rule].tolist()) for rule in own}
    width = min(rules.patterns.shape[1], table.max_span)
    positions = list(range(term.begin, term.end))
    if new := [phrase for phrase in allowed if phrase not in known]:
        means = {name: column[own].mean() for name, column in rules.columns.items() if len(own)}
        yield _Piece(sentence, positions[:width], new, means)
    # Where no rule could cover the whole, glue attaches them.
    hole = [NO_POSITION] if width > 1 and len(positions) <= table.max_span else []
    step = width - len(hole)
    for start in range(width, len(positions), step):
        yield _Piece(sentence, hole + positions[start : start + step], [(X1,) * len(hole)], {})


def _rules_of(pieces: Sequence[_Piece], table: RuleTable) -> Rules:
    patterns = [
        [X1 if at == NO_POSITION else table.sentences[piece.sentence][at] for at in piece.positions]
        for piece in pieces
    ]
    rules = [(piece, target) for piece in pieces for target in piece.targets]
    links = [
        [0] if target == (X1,) else _diagonal(len(piece.positions), len(target))
        for piece, target in rules
    ]
    return Rules(
        Ragged.from_rows(patterns).padded(table.rules.patterns.shape[1], NULL),
        offsets_of([len(piece.targets) for piece in pieces]),
        Ragged.from_rows([target for _, target in rules]),
        Ragged.from_rows(links, np.uint16).values,
        {
            name: np.array([piece.values.get(name, 0) for piece, _ in rules], np.float32)
            for name in table.rules.columns
        },
    )


def _diagonal(sources: int, targets: int) -> list[int]:
    """Each target word's links: to the source words that share its part of the phrase."""
    return [
        sum(1 << f for f in range(e * sources // targets, ((e + 1) * sources - 1) // targets + 1))
        for e in range(targets)
    ]


def _assembled(
    table: RuleTable,
    touched: np.ndarray,
    kept: dict[int, int],
    narrowed: Rules,
    pieces: Sequence[_Piece],
) -> RuleTable:
    """In place of the `touched` sites, those `kept` with `narrowed` patterns, and `pieces`."""
    sites, old = table.sites, np.array([*kept], int)
    positions = Ragged.from_rows([piece.positions for piece in pieces], np.int16)
    return table.with_sites(
        narrowed.followed_by(_rules_of(pieces, table)),
        np.r_[sites.sentence_ids[old], [piece.sentence for piece in pieces]],
        np.r_[np.array([*kept.values()], int), len(narrowed.patterns) + np.arange(len(pieces))],
        np.r_[sites.positions[old], positions.padded(sites.positions.shape[1], NO_POSITION)],
        touched,
    )
