"""From a line of PLF to a lattice in a model's words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from adnn_torch.base.errors import InputError
from adnn_torch.text.lattices.lattice import LATTICE, Arc, Lattice
from adnn_torch.text.lattices.limits import require_size, require_sparse
from adnn_torch.text.lattices.plf import ArcScores, parse_plf
from adnn_torch.text.tokenizer import Tokenizer

INPUT_FORMATS = ("text", "plf")
EPSILONS = ("*EPS*", "<eps>", "")  # what an arc without a word may say

Features = Mapping[str, float]
ArcFeatures = Callable[[ArcScores], Features]
# A node as written, a run that leaves it (or -1) and a place in that run, which sort as nodes must.
_Node = tuple[int, int, int]


def one_score(scores: ArcScores) -> Features:
    """An arc's features for our own models."""
    if scores.keys() - {0}:
        raise InputError(
            "an arc has several scores, or named ones; give each arc one score, such as their "
            "weighted sum."
        )
    return {LATTICE: scores.get(0, 0.0)}


@dataclass
class LatticeReader:
    """Reads PLF for a model with this source `tokenizer`. `features` interprets an arc's scores."""

    tokenizer: Tokenizer
    features: ArcFeatures = one_score

    def read(self, line: str) -> Lattice:
        """The lattice in the model's words, without empty arcs or any that lead nowhere."""
        written, last = parse_plf(line)
        require_size(last, len(written))
        arcs = _on_paths([Arc(*arc[:3], self.features(arc.scores)) for arc in written], last)
        if written and not arcs:
            raise InputError(
                "no path leads from the lattice's first node to its last; check how many nodes "
                "its arcs advance."
            )
        if any(map(_is_epsilon, arcs)):
            arcs = _on_paths(_without_epsilons(arcs, last), last)
        lattice = Lattice.of(self._tokenized(arcs))
        require_sparse(lattice)
        return lattice

    def _tokenized(self, arcs: Sequence[Arc]) -> list[Arc]:
        """Each stretch without a branch is tokenised as one text, so a lone path is a sentence."""
        tokens: list[tuple[tuple[_Node, _Node], str, Features]] = []
        for number, run in enumerate(_unbranched_runs(arcs)):
            begin, end, words = run[0].begin, run[-1].end, [arc.word for arc in run]
            text = self.tokenizer.join(words) if self.tokenizer.raw else " ".join(words)
            words = (self._inner_tokenizer if begin else self.tokenizer).tokenize(text) or words
            nodes = [
                (begin, -1, 0),
                *((begin, number, n) for n in range(1, len(words))),
                (end, -1, 0),
            ]
            scores = [_summed(*(arc.scores for arc in run)), *[{}] * (len(words) - 1)]
            tokens += zip(pairwise(nodes), words, scores, strict=True)
        tokens.sort(key=lambda token: token[0][0])
        ids = {node: n for n, node in enumerate(sorted({n for ends, *_ in tokens for n in ends}))}
        require_size(len(ids) - 1, len(tokens), " once it is tokenised")
        return [Arc(ids[begin], ids[end], word, scores) for (begin, end), word, scores in tokens]

    @cached_property
    def _inner_tokenizer(self) -> Tokenizer:
        """Truecasing is for a sentence's first word alone."""
        is_truecased = self.tokenizer.case == "truecase"
        return replace(self.tokenizer, case="keep") if is_truecased else self.tokenizer


def _is_epsilon(arc: Arc) -> bool:
    return arc.word.strip() in EPSILONS


def _summed(*scores: Features) -> Features:
    total: dict[str, float] = {}
    for features in scores:
        for name, value in features.items():
            total[name] = total.get(name, 0.0) + value
    return total


def _on_paths(arcs: Sequence[Arc], last: int) -> list[Arc]:
    """The sorted `arcs` that lie between node 0 and the `last`."""
    reached, reaching = {0}, {last}
    for arc in arcs:
        if arc.begin in reached:
            reached.add(arc.end)
    for arc in reversed(arcs):
        if arc.end in reaching:
            reaching.add(arc.begin)
    return [arc for arc in arcs if arc.begin in reached and arc.end in reaching]


def _without_epsilons(arcs: Sequence[Arc], last: int) -> list[Arc]:
    """Each word takes over the empty arcs after it, and a first word those before it too."""
    # For each node, the nodes that empty arcs lead to, with the scores of the best way there.
    skips: list[dict[int, Features]] = [{node: {}} for node in range(last + 1)]
    for arc in filter(_is_epsilon, reversed(arcs)):
        for end, later in skips[arc.end].items():
            scores, known = _summed(arc.scores, later), skips[arc.begin].get(end)
            if known is None or scores.get(LATTICE, 0) >= known.get(LATTICE, 0):
                skips[arc.begin][end] = scores
    words = [arc for arc in arcs if not _is_epsilon(arc)]
    first_words = [
        arc._replace(begin=0, scores=_summed(skips[0][arc.begin], arc.scores))
        for arc in words
        if arc.begin in skips[0]
    ]
    words = first_words + [arc for arc in words if arc.begin]
    require_size(last, sum(len(skips[arc.end]) for arc in words), " in place of its empty ones")
    return [
        arc._replace(end=end, scores=_summed(arc.scores, later))
        for arc in words
        for end, later in skips[arc.end].items()
    ]


def _unbranched_runs(arcs: Sequence[Arc]) -> list[list[Arc]]:
    """The arcs, joined at each node that has one way in and one way out."""
    entries, exits = Counter(arc.end for arc in arcs), Counter(arc.begin for arc in arcs)
    runs: list[list[Arc]] = []
    ending_at: dict[int, list[Arc]] = {}
    for arc in arcs:
        if entries[arc.begin] == exits[arc.begin] == 1:
            run = ending_at[arc.begin]
        else:
            runs.append(run := [])
        run.append(arc)
        ending_at[arc.end] = run
    return runs
