"""Putting a glossary's terms in the right places of a beam's translations.

A network that reads a term's source words writes their usual translation, and takes any other as a
word too many. So the beam is made to write the usual one, which the term's then replaces.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import row_ids
from adnn_torch.search.kbest import KBest, Lists
from adnn_torch.search.links import links_of
from adnn_torch.text.source import Term
from adnn_torch.text.tokenizing.spacing import continues_word


class StandIn(NamedTuple):
    """A `term` as the beam must meet it, and the `wanted` words that will replace its own."""

    term: Term
    wanted: tuple[str, ...]
    place: float  # of the term in the first pass's translation, from 0 to 1


def stand_ins(usual: KBest, with_terms: KBest) -> list[list[StandIn]]:
    """A row per sentence, from its best translations without the terms and with them."""
    rows = []
    for sentence, terms in enumerate(with_terms.table.terms):
        if with_terms.table.given and with_terms.table.given[sentence]:
            rows.append([StandIn(term, (), 0.0) for term in terms])  # given words must not change
            continue
        own, wanted = (int(lists.offsets[sentence]) for lists in (usual, with_terms))
        rows.append([_stand_in(term, usual, own, with_terms, wanted) for term in terms])
    return rows


def substituted(lists: Lists, rows: Sequence[Sequence[StandIn]], like: Lists) -> Lists:
    """`lists` with the wanted words, which are certain, and with the table of the lists `like`."""
    translations, confidence = [], []
    for hypothesis, sentence in enumerate(row_ids(lists.offsets).tolist()):
        words = lists.translation(hypothesis)
        pairs = list(zip(words, lists.confidence_of(hypothesis) or [1.0] * len(words), strict=True))
        for begin, end, wanted in sorted(_places(words, rows[sentence]), reverse=True):
            pairs[begin:end] = [(word, 1.0) for word in wanted]
        translations.append([word for word, _ in pairs])
        confidence += [probability for _, probability in pairs]
    return replace(
        lists,
        table=like.table,
        words=like.table.target_vocabulary.encode(translations),
        confidence=None if lists.confidence is None else np.array(confidence, np.float32),
    )


def _stand_in(term: Term, usual: KBest, own: int, with_terms: KBest, row: int) -> StandIn:
    words, translation = usual.translation(own), with_terms.translation(row)
    is_linked = [any(map(term.holds, links)) for links in links_of(usual, own)]
    runs = [
        [n for n, _ in run]
        for linked, run in groupby(enumerate(is_linked), lambda p: p[1])
        if linked
    ]
    run = max(runs, key=lambda run: sum(len(words[n]) for n in run), default=[0, -1])
    begin, end = run[0], run[-1] + 1
    while 0 < begin < end and continues_word(words[begin]):
        begin -= 1
    while begin < end < len(words) and continues_word(words[end]):
        end += 1
    phrase, links = tuple(words[begin:end]), links_of(with_terms, row)
    if phrase in term.translations or not any(map(str.isalnum, "".join(phrase))):
        return StandIn(term, (), 0.0)

    def evidence(form: tuple[str, ...]) -> tuple[int, int]:
        found = [n for at in _occurrences(translation, form) for n in range(at, at + len(form))]
        return sum(any(map(term.holds, links[n])) for n in found), len(found)

    wanted = max(term.translations, key=evidence)
    return StandIn(term._replace(translations=(phrase,)), wanted, begin / len(words))


def _places(words: list[str], row: Sequence[StandIn]) -> list[tuple[int, int, tuple[str, ...]]]:
    """Where each stand-in is, and what replaces it. No two terms share a word."""
    ordered = sorted(row, key=lambda stand_in: -max(map(len, stand_in.term.translations)))

    def assignments(
        n: int, taken: frozenset[int]
    ) -> Iterator[list[tuple[int, int, tuple[str, ...]]]]:
        if n == len(ordered):
            yield []
            return
        term, wanted, place = ordered[n]
        spans = [(at, at + len(f)) for f in term.translations for at in _occurrences(words, f)]
        for begin, end in sorted(spans, key=lambda span: abs(span[0] / len(words) - place)):
            if taken.isdisjoint(range(begin, end)):
                for rest in assignments(n + 1, taken.union(range(begin, end))):
                    yield [(begin, end, wanted or tuple(words[begin:end])), *rest]

    return next(assignments(0, frozenset()), [])


def _occurrences(words: list[str], form: tuple[str, ...]) -> list[int]:
    return [at for at in range(len(words)) if tuple(words[at : at + len(form)]) == form]
