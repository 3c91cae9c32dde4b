"""Making a rule table begin its translations with given words, or recall a whole one.

The words are the target side of a rule with a place of its own in the search: see `Standing` in
`csrc/search/search.h`. An *opening* covers no source word. So the words that it has translated
already get rules that give nothing, or only what was not yet typed of their phrase.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adnn_torch.base.ragged import Ragged, gather_rows, offsets_of
from adnn_torch.grammar.table import ENDING, NO_POSITION, OPENING, RECALLED, Given, Rules, RuleTable
from adnn_torch.text.tokenizing.spacing import continues_word
from adnn_torch.text.vocabulary import NULL, X1, is_word


def with_given(table: RuleTable, given: Sequence[Given | None]) -> RuleTable:
    """`table` with what is `given` of each sentence's translation. No such sentence is empty."""
    if not (sentences := [n for n, entry in enumerate(given) if entry]):
        return table
    entries = [entry for entry in given if entry]
    forms = [form for entry in entries for form in entry.forms]
    table = replace(table.with_target_words(forms), given=given)
    for sentence, entry in zip(sentences, entries, strict=True):
        if entry.links and not entry.is_whole:
            table = _without_translated(table, sentence, entry)

    # A feature that reads the rule's source side sees the first word.
    width, targets = table.rules.patterns.shape[1], table.target_vocabulary.encode(forms)
    patterns = np.zeros((len(sentences), width), np.int32)
    patterns[:, 0] = table.sentences.values[table.sentences.offsets[sentences]]
    positions = np.full(patterns.shape, NO_POSITION, np.int16)
    positions[:, 0] = 0
    counts = [len(entry.forms) for entry in entries]
    is_whole = np.repeat([entry.is_whole for entry in entries], counts)
    columns = {OPENING: ~is_whole, RECALLED: is_whole * (targets.lengths + 1)}
    columns[ENDING] = np.concatenate([entry.odds for entry in entries])
    rules = Rules(
        patterns,
        offsets_of(counts),
        targets,
        np.zeros(len(targets.values), np.uint16),
        {name: values.astype(np.float32) for name, values in columns.items()},
    )
    return table.with_sites(rules, np.array(sentences), np.arange(len(sentences)), positions)


def _without_translated(table: RuleTable, sentence: int, given: Given) -> RuleTable:
    """`table` in which the source words that have `given.links` are not translated again."""
    translated = np.unique([f for f, _ in given.links])
    required = [n for term in table.required(sentence) for n in range(term.begin, term.end)]
    sites = np.arange(*table.sites.offsets[sentence : sentence + 2])
    positions = table.sites.positions[sites]
    bits = 1 << np.arange(positions.shape[1])
    done = np.isin(positions, translated) @ bits
    pending = np.isin(positions, np.setdiff1d(required, translated)) @ bits
    touched, positions = sites[done > 0], positions[done > 0]
    said = table.target_vocabulary.encode(given.forms[:1]).values
    trimmed, left = _trimmed(table, touched, done[done > 0], pending[done > 0], said)
    silent, places = _silent(table, sentence, translated, touched)
    rules = trimmed.followed_by(silent)
    count = len(rules.patterns)
    positions = np.concatenate([positions[left], places])
    return table.with_sites(rules, np.full(count, sentence), np.arange(count), positions, touched)


def _trimmed(
    table: RuleTable, sites: np.ndarray, done: np.ndarray, pending: np.ndarray, said: np.ndarray
) -> tuple[Rules, np.ndarray]:
    """The rules at `sites` that agree with the words `said`, without those; and their sites.

    Bit n of `done` says that a site's symbol n was translated, and of `pending` that it must be.
    A rule is cut after the last word that translates such a symbol and was said. It may go on
    translating that symbol only if the word is the very last that was said.
    """
    of_sites = Ragged(*gather_rows(table.rules.offsets, table.sites.patterns[sites]))
    symbols = Ragged(*gather_rows(table.rules.targets.offsets, of_sites.values))
    words, links = table.rules.targets.values[symbols.values], table.rules.links[symbols.values]
    rows, places = symbols.rows, np.arange(len(words))
    owners = of_sites.rows[rows]
    was_said, translates = np.isin(words, said), links & done[owners] > 0
    cuts = np.full(len(symbols), -1)
    cuts[rows[was_said & translates]] = places[was_said & translates]
    is_cut = is_word(words) & (places <= cuts[rows])
    goes_on = (cuts >= 0) & (np.append(words, NULL)[cuts] == said[-1])
    conflicts = np.where(
        is_cut, ~was_said | (links & pending[owners] > 0), translates & ~goes_on[rows]
    )
    following = places[(places == cuts[rows] + 1) & (cuts[rows] >= 0)]
    spell = table.target_vocabulary.word  # the last word is finished, so no subword follows it
    conflicts[following] |= np.array(
        [continues_word(spell(w)) for w in words[following].tolist()], bool
    )

    agrees = np.bincount(rows, conflicts, len(symbols)) == 0
    kept = of_sites.where(agrees)
    left = np.flatnonzero(kept.lengths)
    rules, is_kept = table.rules.copies(kept.take(left)), ~is_cut[agrees[rows]]
    return replace(rules, targets=rules.targets.where(is_kept), links=rules.links[is_kept]), left


def _silent(
    table: RuleTable, sentence: int, translated: np.ndarray, sites: np.ndarray
) -> tuple[Rules, np.ndarray]:
    """For each `translated` word w, the rules w → nothing, X w → X and w X → X, with positions.

    They have the mean values of w's own rules at `sites`, so those that agree usually do better.
    """
    words, (_, width) = table.sentences[sentence], table.rules.patterns.shape
    alone = sites[(table.rules.patterns[table.sites.patterns[sites], 1:] == NULL).all(1)]
    own = Ragged(*gather_rows(table.rules.offsets, table.sites.patterns[alone]))
    owners = table.sites.positions[alone, 0][own.rows]
    shapes = [(at, [at]) for at in translated.tolist()]
    if min(width, table.max_span) > 1:
        shapes += [(at, [NO_POSITION, at]) for at in translated.tolist() if at > 0]
        shapes += [(at, [at, NO_POSITION]) for at in translated.tolist() if at + 1 < len(words)]
    places = Ragged.from_rows([shape for _, shape in shapes], np.int16)
    symbols = np.where(places.values == NO_POSITION, X1, words[places.values])
    targets = Ragged.from_rows([[X1] * (len(shape) - 1) for _, shape in shapes])
    at, counts = [at for at, _ in shapes], np.bincount(owners, minlength=len(words)).clip(1)
    rules = Rules(
        Ragged(symbols, places.offsets).padded(width, NULL),
        np.arange(len(shapes) + 1),
        targets,
        np.zeros(len(targets.values), np.uint16),
        {
            name: (np.bincount(owners, values[own.values], len(words)) / counts)[at].astype("f4")
            for name, values in table.rules.columns.items()
        },
    )
    return rules, places.padded(width, NO_POSITION)
