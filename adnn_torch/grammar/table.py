"""The rules for a batch of sentences, as flat arrays: the seam between C++ and torch.

A *pattern* is a source side, and its rules are consecutive. A *site* is a place where a pattern
matches a sentence. A *candidate* is a rule at a site; they are numbered by site, then rule.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from adnn_torch import _core
from adnn_torch.base.ragged import Ragged, compact, gather_rows, joined_offsets, offsets_of, row_ids
from adnn_torch.grammar.lattices import Lattices
from adnn_torch.text.source import Source, Term
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.text.tokenizing.scanner import takes_next_argument
from adnn_torch.text.tokenizing.spacing import markings
from adnn_torch.text.vocabulary import UNKNOWN, Vocabulary

if TYPE_CHECKING:
    from adnn_torch.grammar.extraction import ExtractionSettings

NO_POSITION = -1
UNLINKED = -1  # in place of the source word that a target word is linked to
# The columns of the rules that write what is `Given`: 1 for a prefix, and for a whole translation
# its length with the end; and the `odds`.
OPENING, RECALLED, ENDING = "opening", "learned_sentence", "word_ending"


class Given(NamedTuple):
    """The words that a translation begins with, or that it is if `is_whole`: any one of `forms`."""

    forms: tuple[tuple[str, ...], ...]
    links: Sequence[tuple[int, int]]  # (source position, position in the first form)
    is_whole: bool = False
    endings: tuple[str, ...] = ()  # the text that each form has beyond what was typed
    odds: tuple[float, ...] = (0.0,)  # ln of the rules' evidence for each form, over the first's

    def form_of(self, words: Sequence[str]) -> int | None:
        """The longest form that these words begin with."""
        begun = (n for n, form in enumerate(self.forms) if tuple(words[: len(form)]) == form)
        return max(begun, key=lambda n: len(self.forms[n]), default=None)


@dataclass(frozen=True, eq=False)
class Rules:
    """Rules as parallel arrays, with those of one pattern together."""

    patterns: np.ndarray  # [patterns, width], padded with NULL
    offsets: np.ndarray  # [patterns + 1], into the rules
    targets: Ragged  # a row per rule
    links: np.ndarray  # per target symbol; bit n: linked to source symbol n
    columns: dict[str, np.ndarray]  # named values, each [rules] in float32

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def pattern_ids(self) -> np.ndarray:
        """[rules]: each one's row of `patterns`."""
        return row_ids(self.offsets)

    def links_of(self, rule: int) -> list[tuple[int, int]]:
        """(source symbol, target symbol), sorted."""
        start, stop = self.targets.offsets[rule : rule + 2]
        masks = list(enumerate(self.links[start:stop].tolist()))
        return [(f, e) for f in range(self.patterns.shape[1]) for e, mask in masks if mask >> f & 1]

    def take(self, rules: np.ndarray) -> tuple[Rules, np.ndarray]:
        """The rules with these increasing ids, and the former ids of their patterns."""
        patterns, counts = np.unique(self.pattern_ids[rules], return_counts=True)
        symbols, target_offsets = gather_rows(self.targets.offsets, rules)
        taken = Rules(
            self.patterns[patterns],
            offsets_of(counts),
            Ragged(self.targets.values[symbols], target_offsets),
            self.links[symbols],
            {name: column[rules] for name, column in self.columns.items()},
        )
        return taken, patterns

    def copies(self, groups: Ragged) -> Rules:
        """A new pattern for each row of `groups`, which has some of one old pattern's rules."""
        symbols, offsets = gather_rows(self.targets.offsets, groups.values)
        return Rules(
            self.patterns[self.pattern_ids[groups.values[groups.offsets[:-1]]]],
            groups.offsets,
            Ragged(self.targets.values[symbols], offsets),
            self.links[symbols],
            {name: column[groups.values] for name, column in self.columns.items()},
        )

    def followed_by(self, more: Rules) -> Rules:
        return Rules.concatenate([self, more])

    @classmethod
    def concatenate(cls, parts: Sequence[Rules]) -> Rules:
        """A column that only some of the `parts` have is zero in the others."""
        columns = {
            name: np.concatenate(
                [
                    part.columns[name] if name in part.columns else np.zeros(len(part), np.float32)
                    for part in parts
                ],
                dtype=np.float32,
            )
            for name in dict.fromkeys(name for part in parts for name in part.columns)
        }
        return cls(
            np.concatenate([part.patterns for part in parts]),
            joined_offsets([part.offsets for part in parts]),
            Ragged.concatenate([part.targets for part in parts]),
            np.concatenate([part.links for part in parts]),
            columns,
        )


@dataclass(frozen=True, eq=False)
class Sites:
    """The places where patterns match, with those of one sentence together."""

    offsets: np.ndarray  # [sentences + 1]
    patterns: np.ndarray  # [sites]
    positions: np.ndarray  # [sites, width]: of each source word; NO_POSITION for other symbols
    arcs: np.ndarray | None = None  # the same among the arcs, if the input is lattices

    @cached_property
    def sentence_ids(self) -> np.ndarray:
        """[sites]: the sentence that each is in."""
        return row_ids(self.offsets)

    def take(self, sites: np.ndarray, patterns: np.ndarray) -> Sites:
        """The sites with these increasing ids, in a table that has kept only these `patterns`."""
        return Sites(
            np.searchsorted(sites, self.offsets),
            np.searchsorted(patterns, self.patterns[sites]).astype(np.int32),
            self.positions[sites],
            None if self.arcs is None else self.arcs[sites],
        )


@dataclass(frozen=True, eq=False)
class RuleTable:
    """Some `sentences`, as ids, with all the `rules` that apply to them and the `sites` where.

    If the input is `lattices`, the sentences are their best paths, and positions refer to those.
    """

    sentences: Ragged
    rules: Rules
    sites: Sites
    source_vocabulary: Vocabulary  # the model's, extended by this batch's unknown words
    target_vocabulary: Vocabulary
    max_span: int
    target_width: int  # features see no more of a target side; only a term's can be longer
    tokenizers: Tokenizers = field(default_factory=Tokenizers)  # for features that read text
    terms: Sequence[Sequence[Term]] = ()  # a row per sentence, if any has one
    lattices: Lattices | None = None
    given: Sequence[Given | None] = ()  # for each sentence, if any has some
    # For each sentence, what learned pairs add to the language models' scores, if there are any.
    adaptations: Sequence[_core.LanguageModel] = ()

    def on_lattices(self, lattices: Lattices | None) -> RuleTable:
        """The finished table, from one whose sentences are the words of these lattices' arcs."""
        if lattices is None:
            return self
        paths, sites = lattices.best_paths, self.sites
        positions = lattices.at_sites(
            lattices.positions, sites.offsets, sites.positions, NO_POSITION
        )
        return replace(
            self,
            sentences=Ragged(self.sentences.values[paths.values], paths.offsets),
            sites=replace(sites, positions=positions, arcs=sites.positions),
            lattices=lattices,
        )

    @cached_property
    def site_columns(self) -> dict[str, np.ndarray]:
        """By feature, [sites]: the sum of its values on the arcs of each. Sentences have none."""
        lattices, sites = self.lattices, self.sites
        if lattices is None or sites.arcs is None:
            return {}
        return {
            name: lattices.at_sites(values, sites.offsets, sites.arcs, 0).sum(1)
            for name, values in lattices.scores.items()
        }

    @cached_property
    def candidate_offsets(self) -> np.ndarray:
        """[sites + 1]"""
        return offsets_of(np.diff(self.rules.offsets)[self.sites.patterns])

    def candidate_ids(self, rules: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """[n]: the candidate that each of `rules` is, at the matching one of `sites`."""
        first_rules = self.rules.offsets[self.sites.patterns[sites]]
        return self.candidate_offsets[sites] + rules - first_rules

    def candidates(self, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The rule and the site of each candidate in this range of sentences."""
        sites = slice(self.sites.offsets[first], self.sites.offsets[stop])
        rules, offsets = gather_rows(self.rules.offsets, self.sites.patterns[sites])
        return rules, row_ids(offsets) + sites.start

    def describe(self, rule: int) -> tuple[list[str], list[str]]:
        """A rule's two sides in words."""
        pattern = self.rules.patterns[self.rules.pattern_ids[rule]]
        target = self.rules.targets[rule]
        return self.source_vocabulary.decode(pattern), self.target_vocabulary.decode(target)

    def required(self, sentence: int) -> list[Term]:
        """What every translation of a sentence contains, from left to right.

        That is its terms, and each address, placeholder and tag outside them.
        """
        terms = list(self.terms[sentence]) if self.terms else []
        source, known = self.tokenizers.source, self.target_vocabulary
        words = self.source_vocabulary.decode(self.sentences[sentence])
        for at, word in enumerate(words if source.finds_verbatim else []):
            if (text := source.verbatim_text(word)) and not any(t.holds(at) for t in terms):
                forms = tuple((form,) for form in markings(word) if known.id(form) != UNKNOWN)
                terms.append(Term(at, at + 1, forms, takes_next_argument(text)))
        return sorted(terms)

    @cached_property
    def standings(self) -> np.ndarray | None:
        """[patterns]: the core's `Standing` of each, unless all stand at their sites."""
        if not self.given:
            return None
        opens, is_whole = (
            self.rules.columns[n][self.rules.offsets[:-1]] > 0 for n in (OPENING, RECALLED)
        )
        return (opens + 2 * is_whole).astype(np.uint8)

    @cached_property
    def core(self) -> _core.RuleTable:
        """The table's arrays, as the search takes them."""
        rules, sites, lattices = self.rules, self.sites, self.lattices
        return _core.RuleTable(
            patterns=rules.patterns,
            rule_offsets=rules.offsets,
            targets=rules.targets.values,
            target_offsets=rules.targets.offsets,
            lengths=np.diff((lattices or self.sentences).offsets),
            site_patterns=sites.patterns,
            site_offsets=sites.offsets,
            site_positions=sites.positions if sites.arcs is None else sites.arcs,
            arcs=lattices.nodes if lattices else None,
        )

    def restricted(
        self, rules: np.ndarray, sites: np.ndarray
    ) -> tuple[RuleTable, np.ndarray, np.ndarray]:
        """A table of only the rules and sites of these candidates, and their ids in it."""
        (rule_ids, rules), (site_ids, sites) = compact(rules), compact(sites)
        kept_rules, patterns = self.rules.take(rule_ids)
        kept_sites = self.sites.take(site_ids, patterns)
        return replace(self, rules=kept_rules, sites=kept_sites), rules, sites

    def without(self, rules: np.ndarray) -> RuleTable:
        """A table without the rules of these ids, and without the sites that then have none."""
        kept_rules, patterns = self.rules.take(np.delete(np.arange(len(self.rules)), rules))
        site_ids = np.flatnonzero(np.isin(self.sites.patterns, patterns))
        return replace(self, rules=kept_rules, sites=self.sites.take(site_ids, patterns))

    def narrowed(self, sites: np.ndarray, kept: Ragged) -> RuleTable:
        """A table in which each of `sites` has only the rules in its row of `kept`, if any."""
        is_left = kept.lengths > 0
        patterns = self.sites.patterns.copy()
        patterns[sites[is_left]] = len(self.rules.patterns) + np.arange(is_left.sum())
        rules = self.rules.followed_by(self.rules.copies(kept.take(np.flatnonzero(is_left))))
        left = np.delete(np.arange(len(patterns)), sites[~is_left])
        narrowed = replace(self.sites, patterns=patterns).take(left, np.arange(len(rules.patterns)))
        return replace(self, rules=rules, sites=narrowed)

    def with_target_words(self, phrases: Iterable[Sequence[str]]) -> RuleTable:
        """With ids for these words. The model's must stay the base: networks know only those."""
        old = self.target_vocabulary
        vocabulary = Vocabulary(old.own_words, old.base) if old.base else Vocabulary(base=old)
        for word in chain.from_iterable(phrases):
            vocabulary.add(word)
        return replace(self, target_vocabulary=vocabulary)

    def with_sites(
        self,
        rules: Rules,
        sentence_ids: np.ndarray,
        patterns: np.ndarray,
        positions: np.ndarray,
        replaced: np.ndarray | Sequence[int] = (),
    ) -> RuleTable:
        """With more `rules`, and sites for their `patterns` that take the place of the `replaced`.

        In lattices, `positions` are arcs.
        """
        sites, lattices = self.sites, self.lattices
        old = np.delete(np.arange(len(sites.patterns)), np.asarray(replaced, int))
        sentence_ids = np.append(sites.sentence_ids[old], sentence_ids.astype(int))
        order = np.argsort(sentence_ids, kind="stable")
        offsets = offsets_of(np.bincount(sentence_ids, minlength=len(self.sentences)))
        patterns = np.append(sites.patterns[old], patterns + len(self.rules.patterns))
        places = sites.positions if sites.arcs is None else sites.arcs
        places = np.concatenate([places[old], positions])[order]
        sites = Sites(offsets, patterns[order].astype(np.int32), places)
        if lattices:
            positions = lattices.at_sites(lattices.positions, offsets, places, NO_POSITION)
            sites = replace(sites, positions=positions, arcs=places)
        return replace(self, rules=self.rules.followed_by(rules), sites=sites)

    def with_pass_through(self, where: np.ndarray | None = None, suffix: str = "") -> RuleTable:
        """Add a rule that copies the word, at every input token or only at those in `where`.

        The copy ends with `suffix`.
        """
        tokens = np.arange(len(self.sentences.values)) if where is None else np.flatnonzero(where)
        words, word_of_token = np.unique(self.sentences.values[tokens], return_inverse=True)
        spellings = [word + suffix for word in self.source_vocabulary.decode(words)]
        vocabulary = self.target_vocabulary.extended([spellings])
        width, count = self.rules.patterns.shape[1], len(words)
        patterns = np.zeros((count, width), np.int32)
        patterns[:, 0] = words
        copies = Rules(
            patterns,
            np.arange(count + 1),
            Ragged(vocabulary.encode([spellings]).values, np.arange(count + 1)),
            np.ones(count, np.uint16),
            {"pass_through": np.ones(count, np.float32)},
        )

        positions = np.full((len(tokens), width), NO_POSITION, np.int16)
        positions[:, 0] = self.sentences.columns[tokens]
        sentence_ends = self.sites.offsets[self.sentences.rows[tokens] + 1]
        sites = Sites(
            self.sites.offsets + np.searchsorted(tokens, self.sentences.offsets),
            np.insert(self.sites.patterns, sentence_ends, word_of_token + len(self.rules.patterns)),
            np.insert(self.sites.positions, sentence_ends, positions, axis=0),
        )
        rules = self.rules.followed_by(copies)
        return replace(self, rules=rules, sites=sites, target_vocabulary=vocabulary)


class Grammar(Protocol):
    """Where rules come from: a corpus index, or a file."""

    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary

    @property
    def settings(self) -> ExtractionSettings:
        """The limits that further rules must keep to."""

    @property
    def usual_values(self) -> Mapping[str, float]:
        """What a new rule gets in the columns that cannot be computed for it; by default, zero."""

    def table(self, sources: Sequence[Source], threads: int = 1) -> RuleTable:
        """All rules that can apply, pass-through rules among them."""
