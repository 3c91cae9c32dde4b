"""A corpus' grammar without the corpus: the rules that recur, and the shortest of the others.

A long rule that was seen once is a piece of one sentence, and such pieces overlap until they spell
it. Those are left out.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from adnn_torch import _core
from adnn_torch.base.held_file import HeldFile
from adnn_torch.base.progress import track
from adnn_torch.base.ragged import Ragged, gather_rows, offsets_of
from adnn_torch.grammar.extraction import CorpusGrammar, ExtractionSettings
from adnn_torch.grammar.fixed import FixedGrammar
from adnn_torch.grammar.index import indexed_sources, indexed_targets
from adnn_torch.grammar.table import Rules, RuleTable
from adnn_torch.text.source import Source
from adnn_torch.text.tokenizing.spacing import continues_word
from adnn_torch.text.vocabulary import FIRST_WORD, Vocabulary, is_word

PRUNED_FILES = _RULES, *_VOCABULARIES = "rules.npz", "source.txt", "target.txt"

SINGLETON_SOURCE_WORDS, SINGLETON_TARGET_WORDS = 2, 4  # the most, in a rule that was seen once
_RARE = 2  # occurrences of a word whose id would tell where in the corpus it is
_WORDS_PER_BATCH = 100_000


class PrunedGrammar(FixedGrammar):
    """Its rules have the values that they had in the corpus. Get one from `of` or `load`."""

    copy_every_word, copy_suffix = True, ""

    def __init__(
        self, rules: Rules, source: Vocabulary, target: Vocabulary, settings: ExtractionSettings
    ) -> None:
        self.rules, self.source_vocabulary, self.target_vocabulary = rules, source, target
        self.settings, self.max_span, self.usual_values = settings, settings.max_span, {}
        self._trie = _core.PatternTrie(rules.patterns)

    @classmethod
    def of(cls, grammar: CorpusGrammar, threads: int = 1) -> PrunedGrammar:
        """It takes about as long as extracting the rules of the whole corpus."""
        rules = Rules.concatenate([*_kept_rules(grammar, threads)])
        source, source_ids = _anonymous(grammar.source_vocabulary, indexed_sources(grammar.arrays))
        target, target_ids = _anonymous(grammar.target_vocabulary, indexed_targets(grammar.arrays))
        targets = replace(rules.targets, values=target_ids[rules.targets.values])
        rules = replace(rules, patterns=source_ids[rules.patterns], targets=targets)
        # The order in which they were found follows the corpus too.
        by_pattern = Ragged(*gather_rows(rules.offsets, np.lexsort(rules.patterns.T[::-1])))
        order = np.lexsort((targets.hashes()[by_pattern.values], by_pattern.rows))
        rules = rules.copies(Ragged(by_pattern.values[order], by_pattern.offsets))
        return cls(rules, source, target, grammar.settings)

    @classmethod
    def load(cls, files: Mapping[str, HeldFile], settings: ExtractionSettings) -> PrunedGrammar:
        """From each of `PRUNED_FILES`, by name."""
        with files[_RULES].named() as path, np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        take, sides = arrays.pop, []
        for name, fitted in zip(_VOCABULARIES, take("fitted").tolist(), strict=True):
            with files[name].named() as path:
                sides.append(Vocabulary(Vocabulary.load(path).own_words, fitted=fitted))
        rules = Rules(
            np.ascontiguousarray(take("patterns").T),
            offsets_of(take("rule_counts")),
            Ragged(take("targets"), offsets_of(take("target_lengths"))),
            take("links"),
            {name: values.astype(np.float32) for name, values in arrays.items()},
        )
        return cls(rules, sides[0], sides[1], settings)

    def save(self, folder: Path, threads: int = 1) -> None:
        """Write `PRUNED_FILES` into `folder`. Logarithms keep three digits."""
        rules, sides = self.rules, (self.source_vocabulary, self.target_vocabulary)
        for name, side in zip(_VOCABULARIES, sides, strict=True):
            side.save(folder / name)
        arrays = {n: c if "count" in n else c.astype(np.float16) for n, c in rules.columns.items()}
        arrays |= {
            "patterns": np.ascontiguousarray(rules.patterns.T),  # sorted columns compress better
            "rule_counts": np.diff(rules.offsets).astype(np.int32),
            "targets": rules.targets.values,
            "target_lengths": rules.targets.lengths.astype(np.uint8),
            "links": rules.links,
            "fitted": np.array([side.fitted for side in sides]),
        }
        np.savez_compressed(folder / _RULES, **arrays)  # type: ignore[arg-type]

    def table(self, sources: Sequence[Source], threads: int = 1) -> RuleTable:
        return replace(super().table(sources), target_width=self.settings.max_target_symbols)


def _kept_rules(grammar: CorpusGrammar, threads: int) -> Iterator[Rules]:
    """For each batch of the corpus, the rules of the patterns that it is the first to have."""
    sentences, seen = indexed_sources(grammar.arrays), np.empty(0, np.uint64)
    firsts = np.unique(sentences.offsets[:-1] // _WORDS_PER_BATCH, return_index=True)[1].tolist()
    of_source, of_target = (
        np.array([*map(continues_word, vocabulary.words)])
        for vocabulary in (grammar.source_vocabulary, grammar.target_vocabulary)
    )
    for batch in track([*map(slice, firsts, [*firsts[1:], None])], "pruning the grammar"):
        rules = grammar.extract(
            grammar.source_vocabulary.spell(sentences.take(batch)), threads
        ).rules
        hashes = Ragged.of(rules.patterns).hashes()
        is_short = _words_in(Ragged.of(rules.patterns), of_source) <= SINGLETON_SOURCE_WORDS
        is_short = is_short[rules.pattern_ids]
        is_short &= _words_in(rules.targets, of_target) <= SINGLETON_TARGET_WORDS
        is_new = ~np.isin(hashes, seen, assume_unique=True)[rules.pattern_ids]
        kept, patterns = rules.take(
            np.flatnonzero(is_new & (is_short | (rules.columns["pair_count"] > 1)))
        )
        seen = np.append(seen, hashes[patterns])
        yield kept


def _words_in(sides: Ragged, is_subword: np.ndarray) -> np.ndarray:
    """How many whole words each side of a rule touches."""
    has_text = is_word(sides.values)
    goes_on = is_subword[sides.values] & np.roll(has_text, 1) & (sides.columns > 0)
    return sides.sums((has_text & ~goes_on).astype(np.int8))


def _anonymous(vocabulary: Vocabulary, sentences: Ragged) -> tuple[Vocabulary, np.ndarray]:
    """A vocabulary with the rare words in alphabetical order at its end, and each word's new id.

    Words of one frequency are numbered as they first occur, so a list of the rare ones is a digest
    of the corpus. The others keep their ids, which features know them by.
    """
    words, ids = vocabulary.words[: vocabulary.fitted], np.arange(len(vocabulary), dtype=np.int32)
    is_moved = (np.bincount(sentences.values, minlength=len(ids)) <= _RARE) | (ids >= len(words))
    moved = sorted(np.flatnonzero(is_moved & (ids >= FIRST_WORD)).tolist(), key=vocabulary.word)
    ids[moved] = len(words) + np.arange(len(moved))
    staying = ["" if is_moved[n] else words[n] for n in range(FIRST_WORD, len(words))]
    return Vocabulary([*staying, *map(vocabulary.word, moved)], fitted=len(words)), ids
