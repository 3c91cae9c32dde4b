"""The share of learned pairs in a rule table.

Each sentence gets rules from its own `Neighbours`, and an adaptation of the language models to
their translations. A pair counts by how like the sentence it is and how recent, so text that
resembles none is translated as before.

A learned rule stands beside the model's rules. Its p(e|f) has the model's as a prior:

    (c(f, e) + a p(e|f)) / (c(f) + a),   where a grows with the model's count of f.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adnn_torch import _core
from adnn_torch.base.ragged import Ragged, gather_rows, offsets_of
from adnn_torch.features.dense import LEARNED, LOCAL_ADAPTATION, RECENCY, SIMILARITY
from adnn_torch.grammar.table import Rules, RuleTable
from adnn_torch.learning.archive import Excerpt, Neighbours, recency_of, weights_of
from adnn_torch.learning.memory import Memory, key_of
from adnn_torch.lm.model import LanguageModel
from adnn_torch.text.source import Source
from adnn_torch.text.vocabulary import FIRST_WORD, NULL, UNKNOWN

_COUNTS = "pair_count", "source_count", "sample_count"
_RULE_PRIOR = 0.03  # a, over the root of the model's count of f
_LM_ORDER, _LM_PRIOR, _LM_PRIOR_POWER = 4, 0.5, 0.5  # see `csrc/lm/adaptation.h`
_NO_FREQUENCIES = np.ones(256, np.float32)


class _Found(NamedTuple):
    """One sentence's learned rules and their sites."""

    rules: Rules
    patterns: np.ndarray
    positions: np.ndarray


def with_learned(
    table: RuleTable, sources: Sequence[Source], memory: Memory, lm: LanguageModel
) -> RuleTable:
    """The grammar's `table` of these `sources`, with what `memory` has for each."""
    if not sources:
        return table
    neighbours = [_neighbours(source, memory) for source in sources]
    excerpts = [memory.store.archive.excerpt(found.pairs) for found in neighbours]
    table = _sharing_words(table, excerpts, memory)
    size = float(memory.store.lexicon.target_counts.sum())
    ids, adaptations, parts = lm.ids(table.target_vocabulary), [], []
    for sentence, (found, excerpt) in enumerate(zip(neighbours, excerpts, strict=True)):
        weights, words = weights_of(found).astype(np.float32), excerpt.target["word"]
        offsets = np.flatnonzero(words == NULL) - np.arange(len(weights) + 1)
        adaptation = lm.core.adaptation(
            words[words != NULL], offsets, ids, weights, _LM_ORDER, _LM_PRIOR, size, _LM_PRIOR_POWER
        )
        part = _extracted(table, sentence, excerpt, found, memory)
        targets = part.rules.targets
        local = adaptation.score_targets(targets.values, targets.offsets, ids, 1)[0]
        part.rules.columns[LOCAL_ADAPTATION] = local
        adaptations.append(adaptation)
        parts.append(part)

    rules = Rules.concatenate([part.rules for part in parts])
    log_p = lm.core.score_targets(rules.targets.values, rules.targets.offsets, ids, 1)[0]
    expected = np.exp(log_p) * size
    rules = replace(rules, columns=_columns(rules, table.rules, expected, memory))
    firsts = offsets_of([len(part.rules.patterns) for part in parts])
    return replace(table, adaptations=adaptations).with_sites(
        rules,
        np.repeat(np.arange(len(parts)), [len(part.patterns) for part in parts]),
        np.concatenate([part.patterns + first for part, first in zip(parts, firsts, strict=False)]),
        np.concatenate([part.positions for part in parts]),
    )


def _neighbours(source: Source, memory: Memory) -> Neighbours:
    archive, (words,) = memory.store.archive, memory.store.source_vocabulary.encode([source.words])
    # Unknown words stay distinct, as they would if a later or a failed call had given them ids.
    for place in np.flatnonzero(words == UNKNOWN).tolist():
        words[place] = np.iinfo(np.int32).max - source.words.index(source.words[place])
    own = archive.latest(key_of(source.text), memory.size) if source.is_tuned_on else None
    return archive.neighbours(words, memory.size, own[0] if own else -1)


def _sharing_words(table: RuleTable, excerpts: Sequence[Excerpt], memory: Memory) -> RuleTable:
    """`table` with the new target words of the `excerpts`, which are given its ids for them."""
    vocabulary = memory.store.target_vocabulary
    used = np.concatenate([excerpt.target["word"] for excerpt in excerpts])
    new = np.unique(used[used >= vocabulary.known])
    table = table.with_target_words([spellings := vocabulary.decode(new)])
    ids = table.target_vocabulary.encode([spellings]).values
    for words in (excerpt.target["word"] for excerpt in excerpts):
        is_new = words >= vocabulary.known
        words[is_new] = ids[np.searchsorted(new, words[is_new])]
    return table


def _extracted(
    table: RuleTable, sentence: int, excerpt: Excerpt, neighbours: Neighbours, memory: Memory
) -> _Found:
    """From an index of the `excerpt` whose source vocabulary is just the sentence's words."""
    lattices, arcs = table.lattices, None
    words = table.source_vocabulary.decode(table.sentences[sentence])
    if lattices:
        words, arcs = (
            [*lattices.words[sentence]],
            Ragged(lattices.nodes, lattices.offsets)[sentence],
        )
    ids = memory.store.source_vocabulary.encode([words]).values
    distinct, examples, own = np.unique(ids, return_index=True, return_inverse=True)
    places = np.searchsorted(distinct, excerpt.words)
    positions = np.flatnonzero(np.append(distinct, -1)[places] == excerpt.words)
    local = np.where(excerpt.words == NULL, NULL, UNKNOWN).astype(np.int32)
    local[positions] = places[positions] + FIRST_WORD
    index = _core.CorpusIndex(
        local,
        excerpt.source.view(np.int32).reshape(len(local), -1),
        excerpt.target.view(np.int32).reshape(len(excerpt.target), -1),
        positions[np.argsort(local[positions], kind="stable")].astype(np.int32),
        offsets_of(np.bincount(local[positions], minlength=FIRST_WORD + len(distinct))),
        _NO_FREQUENCIES,
        weights=np.append(weights_of(neighbours), 0)[excerpt.owners].astype(np.float32),
    )
    settings = _core.ExtractionSettings(**vars(memory.grammar.settings))
    line = (own + FIRST_WORD).astype(np.int32), np.array([0, len(own)])
    found = index.extract(*line, settings, None, threads=1, progress=None, arcs=arcs)

    take = found.pop
    symbols = np.r_[:FIRST_WORD, table.source_vocabulary.encode([words]).values[examples]]
    sites = take("site_patterns"), take("site_positions")
    patterns, offsets = symbols.astype(np.int32)[take("patterns")], take("rule_offsets")
    targets, links = Ragged(take("targets"), take("target_offsets")), take("links")
    found["source_weight"], latest = take("further")
    pairs = excerpt.owners[latest.astype(int)]
    found[RECENCY], found[SIMILARITY] = (
        recency_of(neighbours)[pairs],
        neighbours.similarities[pairs],
    )
    del found["site_offsets"]
    return _Found(Rules(patterns, offsets, targets, links, found), *sites)


def _columns(new: Rules, old: Rules, expected: np.ndarray, memory: Memory) -> dict[str, np.ndarray]:
    """The values of the `new` rules, whose target sides are `expected` so often in the corpus.

    Any that cannot be counted are the same rule's among the `old`, or the grammar's usual ones.
    """
    siblings, twins = _matches(new, old)
    usual, own = memory.grammar.usual_values, new.columns

    def of_old(name: str, rules: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
        return np.where(rules >= 0, old.columns[name][rules], otherwise)

    columns = {name: of_old(name, twins, usual.get(name, 0.0)) for name in old.columns}
    columns |= {name: own[name] for name in (RECENCY, SIMILARITY, LOCAL_ADAPTATION)}
    columns[LEARNED] = np.ones(len(new))
    if "p_e_given_f" in old.columns:
        strength = _RULE_PRIOR * np.sqrt(of_old("sample_count", siblings))
        weight = np.exp(own["p_e_given_f"]) * own["source_weight"]
        prior = np.exp(of_old("p_e_given_f", twins, -np.inf))
        columns["p_e_given_f"] = np.log(
            (weight + strength * prior) / (own["source_weight"] + strength)
        )
        prior, count = np.exp(of_old("p_f_given_e", twins, -np.inf)), own["pair_count"]
        columns["p_f_given_e"] = np.log(prior + (1 - prior) * count / (count + expected))
        columns |= {name: own[name] for name in ("lex_e_given_f", "lex_f_given_e")}
        for name, rules in zip(_COUNTS, (twins, siblings, siblings), strict=True):
            columns[name] = own[name] + of_old(name, rules)
    return {name: values.astype(np.float32) for name, values in columns.items()}


def _matches(new: Rules, old: Rules) -> tuple[np.ndarray, np.ndarray]:
    """For each `new` rule, an `old` one with its source side, and one with both; or -1."""
    real = np.flatnonzero(old.columns["pass_through"][old.offsets[:-1]] == 0)
    sources = Ragged.of(new.patterns).hashes()
    patterns = np.append(real, -1)[_places(sources, Ragged.of(old.patterns[real]).hashes())]
    shared = np.unique(patterns[patterns >= 0])
    rules = Ragged(*gather_rows(old.offsets, shared))
    theirs = old.targets.take(rules.values).hashes() + shared[rules.rows].astype(np.uint64)
    patterns = patterns[new.pattern_ids]
    twins = np.append(rules.values, -1)[
        _places(new.targets.hashes() + patterns.astype(np.uint64), theirs)
    ]
    return np.where(patterns >= 0, old.offsets[patterns], -1), twins


def _places(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each key is, or -1."""
    if not len(among):
        return np.full(len(keys), -1)
    order = np.argsort(among)
    places = order.take(np.searchsorted(among[order], keys), mode="clip")
    return np.where(among[places] == keys, places, -1)
