"""A grammar whose rules are all given beforehand, as in another toolkit's file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from adnn_torch import _core
from adnn_torch.base.errors import require_range
from adnn_torch.base.ragged import Ragged, compact, gather_rows, joined_offsets, offsets_of, row_ids
from adnn_torch.grammar.extraction import ExtractionSettings
from adnn_torch.grammar.lattices import Lattices
from adnn_torch.grammar.rule_list import Rule, RuleList
from adnn_torch.grammar.table import NO_POSITION, Rules, RuleTable, Sites
from adnn_torch.text.source import Source
from adnn_torch.text.vocabulary import NULL, Vocabulary


class FixedGrammar:
    """Rules that apply to spans of up to `max_span` words.

    Words with a rule of their own get a pass-through rule only if `copy_every_word`. A copy ends
    with `copy_suffix`.
    """

    def __init__(
        self,
        rules: RuleList | Iterable[Rule],
        max_span: int,
        copy_every_word: bool = True,
        copy_suffix: str = "",
    ) -> None:
        require_range("max_span", max_span, 1)
        self.max_span = min(max_span, _core.MAX_SENTENCE_LENGTH)
        self.copy_every_word, self.copy_suffix = copy_every_word, copy_suffix
        self.source_vocabulary, self.target_vocabulary = Vocabulary(), Vocabulary()
        listed = rules if isinstance(rules, RuleList) else RuleList.of(rules)
        self.rules = listed.grouped(self.source_vocabulary, self.target_vocabulary)
        self._trie = _core.PatternTrie(self.rules.patterns)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_trie"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._trie = _core.PatternTrie(self.rules.patterns)

    @cached_property
    def settings(self) -> ExtractionSettings:
        span = min(self.max_span, _core.MAX_EXTRACTION_SPAN)
        return ExtractionSettings(max_source_symbols=self.rules.patterns.shape[1], max_span=span)

    @cached_property
    def usual_values(self) -> dict[str, float]:
        """Each column's median."""
        return {n: float(np.median(c)) for n, c in self.rules.columns.items() if len(c)}

    def keep_best(self, scores: np.ndarray, limit: int) -> None:
        """Drop all but the `limit` highest-scoring rules of each pattern."""
        patterns = self.rules.pattern_ids
        ranks = np.arange(len(scores)) - self.rules.offsets[patterns]
        self.rules, _ = self.rules.take(np.sort(np.lexsort((-scores, patterns))[ranks < limit]))

    def add_columns(self, names: Iterable[str]) -> None:
        """Name features that are zero in all these rules, and that `table_with` may be given."""
        self.rules.columns.update({name: np.zeros(len(self.rules), np.float32) for name in names})

    def table(self, sources: Sequence[Source], threads: int = 1) -> RuleTable:
        return self.table_with(sources, {})

    def table_with(self, sources: Sequence[Source], own: Mapping[int, RuleList]) -> RuleTable:
        """The `table`, with further rules for single sentences, by their place in `sources`.

        Of those rules' features, only the ones that this grammar has a column for are kept.
        """
        lattices = Lattices.of(sources)
        sentences = lattices.words if lattices else [source.words for source in sources]
        source = self.source_vocabulary.extended(sentences)
        target = self.target_vocabulary.extended([]) if own else self.target_vocabulary
        encoded = source.encode(sentences)
        parts = [self._matched(self.rules, self._trie, encoded, lattices, slice(0, len(encoded)))]
        for number, rules in own.items():
            packed = rules.grouped(source, target)
            trie, line = _core.PatternTrie(packed.patterns), slice(number, number + 1)
            parts.append(self._matched(packed, trie, encoded, lattices, line))
        matched, sites = _merged(parts, len(sentences))
        limits = self.max_span, int(matched.targets.lengths.max(initial=1))
        table = RuleTable(encoded, matched, sites, source, target, *limits)
        copied = None if self.copy_every_word else _without_a_rule(table)
        return table.with_pass_through(copied, self.copy_suffix).on_lattices(lattices)

    def _matched(
        self,
        rules: Rules,
        trie: _core.PatternTrie,
        sentences: Ragged,
        lattices: Lattices | None,
        lines: slice,
    ) -> _Matches:
        words = sentences.take(lines)
        arcs = Ragged(lattices.nodes, lattices.offsets).take(lines).values if lattices else None
        found = trie.match(words.values, words.offsets, self.max_span, arcs)
        used, patterns = compact(found["site_patterns"])
        taken, _ = rules.take(gather_rows(rules.offsets, used)[0])
        sentence_ids = lines.start + row_ids(found["site_offsets"])
        return _Matches(taken, sentence_ids, patterns, found["site_positions"])


class _Matches(NamedTuple):
    """The rules of one grammar that apply, and the sentence, pattern and positions of each site."""

    rules: Rules
    sentence_ids: np.ndarray
    patterns: np.ndarray
    positions: np.ndarray


def _merged(parts: Sequence[_Matches], sentences: int) -> tuple[Rules, Sites]:
    """The first part decides which columns there are."""
    if len(parts) == 1:  # as without sentences' own grammars; merging would only copy it
        ((rules, sentence_ids, patterns, positions),) = parts
        offsets = offsets_of(np.bincount(sentence_ids, minlength=sentences))
        return rules, Sites(offsets, patterns.astype(np.int32), positions)
    tables = [part.rules for part in parts]
    width = max(rules.patterns.shape[1] for rules in tables)

    def stacked(matrices: Iterable[np.ndarray], fill: int) -> np.ndarray:
        return np.concatenate(
            [np.pad(m, [(0, 0), (0, width - m.shape[1])], constant_values=fill) for m in matrices]
        )

    def column(name: str) -> np.ndarray:
        return np.concatenate([r.columns.get(name, np.zeros(len(r), np.float32)) for r in tables])

    merged = Rules(
        stacked((rules.patterns for rules in tables), NULL),
        joined_offsets([rules.offsets for rules in tables]),
        Ragged.concatenate([rules.targets for rules in tables]),
        np.concatenate([rules.links for rules in tables]),
        {name: column(name) for name in tables[0].columns},
    )
    firsts = offsets_of([len(rules.patterns) for rules in tables])
    patterns = np.concatenate([part.patterns + firsts[n] for n, part in enumerate(parts)])
    sentence_ids = np.concatenate([part.sentence_ids for part in parts])
    order = np.argsort(sentence_ids, kind="stable")
    return merged, Sites(
        offsets_of(np.bincount(sentence_ids, minlength=sentences)),
        patterns[order].astype(np.int32),
        stacked((part.positions for part in parts), NO_POSITION)[order],
    )


def _without_a_rule(table: RuleTable) -> np.ndarray:
    """[tokens]: whether no rule translates the word alone."""
    sites, lacking = table.sites, np.ones(len(table.sentences.values), bool)
    alone = (table.rules.patterns[:, 1:] == NULL).all(1)[sites.patterns]
    lacking[table.sentences.offsets[sites.sentence_ids[alone]] + sites.positions[alone, 0]] = False
    return lacking
