"""Reading derivations: one as a tree of Python objects, or a whole list's word alignments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged, gather_rows, offsets_of
from adnn_torch.grammar.table import NO_POSITION
from adnn_torch.search.kbest import KBest
from adnn_torch.text.vocabulary import NULL, X1, X2, Vocabulary, is_word


@dataclass(eq=False)
class Node:
    """One use of a rule. Each side lists words and, for non-terminals, the nodes below."""

    source: list[str | Node]  # the rule's source side
    target: list[str | Node]  # its target side, with the same nodes
    span: tuple[int, int]  # of source words, the end excluded
    links: list[tuple[int, int]]  # (position in the sentence, index into `target`)
    step: int  # its place among all the uses of rules in its k-best list
    scores: dict[str, float] = field(default_factory=dict)  # "linear", and each added feature's

    @property
    def children(self) -> list[Node]:
        """The nodes below this one, in source order."""
        return [symbol for symbol in self.source if isinstance(symbol, Node)]

    @property
    def rule(self) -> str:
        """The rule as text, such as "[X1] de [X2] → [X2] of [X1]"."""
        names = {child: f"[X{n}]" for n, child in enumerate(self.children, 1)}
        sides = (
            [s if isinstance(s, str) else names[s] for s in side]
            for side in (self.source, self.target)
        )
        return " → ".join(" ".join(side) for side in sides)

    def walk(self) -> Iterator[Node]:
        """This node and all below it, in pre-order."""
        yield self
        for child in self.children:
            yield from child.walk()

    def leaves(self) -> Iterator[tuple[Node, int]]:
        """Each target word, in order, as its node and its index into that node's `target`."""
        for index, symbol in enumerate(self.target):
            yield from symbol.leaves() if isinstance(symbol, Node) else [(self, index)]


class SourcePath(NamedTuple):
    """The `words` that a hypothesis translates, and where each of its uses of rules is in them."""

    words: list[str]
    positions: np.ndarray  # [uses, source symbols]
    spans: np.ndarray  # [uses, 2]


def source_of(kbest: KBest, hypothesis: int) -> SourcePath:
    """The sentence, or the path that this hypothesis takes through its lattice."""
    table, uses = kbest.table, slice(*kbest.uses.offsets[hypothesis : hypothesis + 2])
    line = kbest.sentence_of(hypothesis)
    sites, spans = kbest.use_sites[uses], kbest.use_spans[uses]
    if table.lattices is None or table.sites.arcs is None:
        words = table.source_vocabulary.decode(table.sentences[line])
        return SourcePath(words, table.sites.positions[sites], spans)
    arcs = table.sites.arcs[sites]
    path = np.sort(arcs[arcs != NO_POSITION])
    nodes = table.lattices.nodes[table.lattices.offsets[line] + path.astype(int), 0]
    return SourcePath(
        [table.lattices.words[line][arc] for arc in path],
        np.where(arcs == NO_POSITION, NO_POSITION, np.searchsorted(path, arcs)),
        np.searchsorted(nodes, spans),
    )


def pieces_of(kbest: KBest, hypothesis: int) -> list[Node]:
    """The trees that glue rules join, from left to right."""
    table, rules = kbest.table, kbest.table.rules
    first, stop = kbest.uses.offsets[hypothesis : hypothesis + 2].tolist()
    uses, source = iter(range(first, stop)), source_of(kbest, hypothesis)

    def build(use: int) -> Node:
        rule = kbest.uses.values[use]
        pattern = [s for s in rules.patterns[rules.pattern_ids[rule]].tolist() if s != NULL]
        children = {symbol: build(next(uses)) for symbol in pattern if symbol in (X1, X2)}

        def side(symbols: list[int], vocabulary: Vocabulary) -> list[str | Node]:
            return [children.get(symbol) or vocabulary.word(symbol) for symbol in symbols]

        positions, (begin, end) = (row[use - first].tolist() for row in source[1:])
        is_given = table.standings is not None and table.standings[rules.pattern_ids[rule]]
        return Node(
            [*source.words[begin:end]] if is_given else side(pattern, table.source_vocabulary),
            side(rules.targets[rule].tolist(), table.target_vocabulary),
            (begin, end),
            [(positions[f], e) for f, e in rules.links_of(rule)],
            use,
        )

    return [build(use) for use in uses]


def alignment_of(pieces: Sequence[Node]) -> list[tuple[int, int]]:
    """(source position, target position), sorted."""
    leaves = enumerate(leaf for piece in pieces for leaf in piece.leaves())
    return sorted((f, e) for e, (node, index) in leaves for f, i in node.links if i == index)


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
    # first use that begins at or after its end. An opening has no span, and is its own subtree.
    begin, end = hypothesis * (int(kbest.use_spans.max(initial=0)) + 1) + kbest.use_spans.T
    subtree_end = np.where(begin < end, np.searchsorted(begin, end), np.arange(len(end)) + 1)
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
