"""The word alignments of whole k-best lists, read off their derivations without building trees."""

from __future__ import annotations

import numpy as np

from adnn_torch.base.ragged import Ragged, gather_rows, offsets_of
from adnn_torch.search.kbest import KBest
from adnn_torch.text.vocabulary import X1, is_word


def word_links(kbest: KBest) -> Ragged:
    """A row per hypothesis of [links, 2]: source position and target position."""
    rules = kbest.table.rules
    indices, offsets = gather_rows(rules.targets.offsets, kbest.uses.values)
    symbols = Ragged(rules.targets.values[indices], offsets)  # a row per use
    columns = np.arange(rules.patterns.shape[1], dtype=np.uint16)
    symbol, column = np.nonzero(rules.links[indices, None] >> columns & 1)
    use = symbols.rows[symbol]
    source = kbest.table.sites.positions[kbest.use_sites[use], column]
    links = np.stack([source, _target_positions(kbest, symbols)[symbol]], 1)
    return Ragged(links, offsets_of(np.bincount(kbest.uses.rows[use], minlength=len(kbest))))


def _target_positions(kbest: KBest, symbols: Ragged) -> np.ndarray:
    """[symbols]: where the words of each target symbol begin in their translation."""
    hypothesis, use, words = kbest.uses.rows, symbols.rows, is_word(symbols.values)
    # In pre-order the spans begin in increasing order, so a use's subtree runs from it to the
    # first use that begins at or after its end.
    begin, end = hypothesis * (int(kbest.use_spans.max(initial=0)) + 1) + kbest.use_spans.T
    subtree_end = np.searchsorted(begin, end)
    words_before = offsets_of(words)[symbols.offsets]  # [uses + 1]
    subtree_words = words_before[subtree_end] - words_before[:-1]

    gaps = np.flatnonzero(~words)
    first_child = use[gaps] + 1
    children = np.where(symbols.values[gaps] == X1, first_child, subtree_end[first_child])
    widths = words.astype(np.int64)
    widths[gaps] = subtree_words[children]
    before = offsets_of(widths)
    within_rule = before[:-1] - before[symbols.offsets[use]]

    # A glued piece starts after the earlier pieces, and a child where its non-terminal stands.
    shifts = words_before[:-1] - words_before[kbest.uses.offsets[hypothesis]]
    shifts[children] = within_rule[gaps]
    changes = np.append(shifts, 0)
    np.subtract.at(changes, subtree_end, shifts)  # each shift holds for a whole subtree
    return np.cumsum(changes)[use] + within_rule
