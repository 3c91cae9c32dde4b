"""Some rules of a table as tensors: what a feature's `forward` receives."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.errors import InputError
from adnn_torch.base.ragged import Ragged, compact, gather_rows
from adnn_torch.features.dense import column_at
from adnn_torch.features.value_cache import Values, kept_values
from adnn_torch.grammar.table import RuleTable
from adnn_torch.text.vocabulary import UNKNOWN, Vocabulary

_RULES_PER_BATCH = 8192
_CANDIDATES_PER_BATCH = 200_000


class Feature(Protocol):
    """What a batch needs of a `RuleFeature`."""

    sees_sentence: bool

    @property
    def is_frozen(self) -> bool: ...

    def checked(self, rules: RuleBatch) -> Values: ...

    def __hash__(self) -> int: ...


class RuleBatch:
    """n rules. Each tensor is built when it is first used.

    Ids 0 to 3 are padding, the two non-terminals and any unknown word. Words follow, the most
    frequent first. `sentences`, `sentence_ids`, `positions`, `sentence_spellings` and
    `source_text` are for features that set `sees_sentence`. A lattice's sentence is its best path.
    """

    def __init__(
        self,
        table: RuleTable,
        ids: np.ndarray,
        sites: np.ndarray | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        self.table = table
        self.ids = ids
        self.device = device
        self._sites = sites
        self._values: dict[Feature, Values] = {}

    @classmethod
    def covering(
        cls, table: RuleTable, with_sites: bool, device: torch.device | str
    ) -> Iterator[RuleBatch]:
        """All the table's rules, or all its candidates, in order and in batches."""
        if not with_sites:
            for start in range(0, len(table.rules), _RULES_PER_BATCH):
                ids = np.arange(start, min(start + _RULES_PER_BATCH, len(table.rules)))
                yield cls(table, ids, device=device)
            return
        before = table.candidate_offsets[table.sites.offsets]
        first = 0
        while before[first] < before[-1]:
            stop = int(
                np.searchsorted(before, min(before[first] + _CANDIDATES_PER_BATCH, before[-1]))
            )
            yield cls(table, *table.candidates(first, stop), device)
            first = stop

    def __len__(self) -> int:
        return len(self.ids)

    def tensor(self, array: np.ndarray) -> Tensor:
        """The array on the batch's device."""
        return torch.as_tensor(array, device=self.device)

    @cached_property
    def source(self) -> Tensor:
        """[n, source symbols]: each rule's source side."""
        return self.tensor(self.source_array).long()

    @cached_property
    def target(self) -> Tensor:
        """[n, target symbols]: each rule's target side."""
        return self.tensor(self.target_rows.padded(self.table.target_width)).long()

    @cached_property
    def alignment(self) -> Tensor:
        """[n, source symbols, target symbols]: which words are linked."""
        masks = self.link_rows.padded(self.table.target_width)
        bits = np.arange(self.table.rules.patterns.shape[1], dtype=np.uint16)
        return self.tensor((masks[:, None, :] >> bits[:, None] & 1).astype(bool))

    def dense(self, *names: str) -> Tensor:
        """[n, names]: features of the linear model, or `local_lm`."""
        columns = [column_at(self.table, name, self.ids, self._sites) for name in names]
        return self.tensor(np.stack(columns, 1))

    @cached_property
    def sentences(self) -> Tensor:
        """[m, longest]: the source sentences in which these rules are used, padded."""
        words = self.table.sentences.take(self._sentences[0]).padded()
        return self.tensor(known_only(words, self.table.source_vocabulary)).long()

    @cached_property
    def sentence_ids(self) -> Tensor:
        """[n]: each rule's row of `sentences`."""
        return self.tensor(self._sentences[1])

    @cached_property
    def positions(self) -> Tensor:
        """[n, source symbols]: where each word stands in its sentence; -1 for other symbols."""
        return self.tensor(self.table.sites.positions[self.sites]).long()

    # Spellings, which unknown words have too.

    @cached_property
    def source_text(self) -> list[str]:
        """[m]: the rows of `sentences` as ordinary text."""
        return list(map(self.table.tokenizers.source.detokenize, self.sentence_spellings))

    @cached_property
    def sentence_spellings(self) -> list[list[str]]:
        """[m]: the words of each row of `sentences`."""
        return self.table.source_vocabulary.spell(self.table.sentences.take(self._sentences[0]))

    @cached_property
    def source_spellings(self) -> list[list[str]]:
        """[n]: the symbols of each row of `source`. The non-terminals are "[X1]" and "[X2]"."""
        rules, decode = self.table.rules, self.table.source_vocabulary.decode
        return [decode(pattern) for pattern in rules.patterns[rules.pattern_ids[self.ids]]]

    @cached_property
    def target_spellings(self) -> list[list[str]]:
        """[n]: the symbols of each row of `target`."""
        return self.table.target_vocabulary.spell(self.table.rules.targets.take(self.ids))

    def values(self, feature: Feature) -> Values:
        """`feature(self)` as [n, width]; computed only once if the feature is not being trained."""
        if feature in self._values:
            return self._values[feature]
        if (kept := kept_values(self.table, feature)) is not None:
            values = kept[self.candidate_ids if feature.sees_sentence else self.ids]
        else:
            values = feature.checked(self)
        if not (isinstance(values, Tensor) and values.requires_grad) and feature.is_frozen:
            self._values[feature] = values
        return values

    def distinct(self, with_sites: bool) -> tuple[RuleBatch, np.ndarray]:
        """The batch without repeated rules (or candidates), and each row's place in it."""
        return self._distinct_candidates if with_sites else self._distinct_rules

    # NumPy forms, for features that work on ids in bulk.

    @property
    def sites(self) -> np.ndarray:
        """[n]: each rule's site in the table. It needs `sees_sentence`."""
        if self._sites is None:
            raise InputError(
                "this feature uses the sentence; set sees_sentence = True on its class."
            )
        return self._sites

    @cached_property
    def candidate_ids(self) -> np.ndarray:
        """[n]: each row's number among the table's candidates. It needs `sees_sentence`."""
        return self.table.candidate_ids(self.ids, self.sites)

    @cached_property
    def source_array(self) -> np.ndarray:
        """[n, source symbols]: `source` as an array."""
        rules = self.table.rules
        return known_only(rules.patterns[rules.pattern_ids[self.ids]], self.table.source_vocabulary)

    @cached_property
    def target_rows(self) -> Ragged:
        """A row per rule: `target` without its padding."""
        symbols, offsets = self._target_symbols
        words = self.table.rules.targets.values[symbols]
        return Ragged(known_only(words, self.table.target_vocabulary), offsets)

    @cached_property
    def link_rows(self) -> Ragged:
        """A mask per symbol of `target_rows`, whose bit i links it to source symbol i."""
        symbols, offsets = self._target_symbols
        return Ragged(self.table.rules.links[symbols], offsets)

    @cached_property
    def _target_symbols(self) -> tuple[np.ndarray, np.ndarray]:
        return gather_rows(self.table.rules.targets.offsets, self.ids, self.table.target_width)

    @cached_property
    def _sentences(self) -> tuple[np.ndarray, np.ndarray]:
        return compact(self.table.sites.sentence_ids[self.sites])

    @cached_property
    def _distinct_rules(self) -> tuple[RuleBatch, np.ndarray]:
        ids, rows = compact(self.ids)
        return RuleBatch(self.table, ids, device=self.device), rows

    @cached_property
    def _distinct_candidates(self) -> tuple[RuleBatch, np.ndarray]:
        _, first, rows = np.unique(self.candidate_ids, return_index=True, return_inverse=True)
        return RuleBatch(self.table, self.ids[first], self.sites[first], self.device), rows


def known_only(symbols: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """The ids as a network sees them: words that it was not fitted on become UNKNOWN."""
    return np.where(symbols < vocabulary.fitted, symbols, UNKNOWN)


def capped(symbols: Tensor, vocabulary: int) -> Tensor:
    """Make ids from `vocabulary` on UNKNOWN. Ids are by frequency, so those are the rarest."""
    return symbols.where(symbols < vocabulary, UNKNOWN)
