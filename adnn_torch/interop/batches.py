"""Dividing a list of sentences so that a batch's rules fit in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from adnn_torch.corpus.bitext import Sentence
from adnn_torch.interop.segments import Segment
from adnn_torch.text.lattices.lattice import lattice_of
from adnn_torch.text.lattices.limits import size_of

GRAMMARS_PER_BATCH = 32  # sentences that bring their own
_ARCS_PER_BATCH = 30_000


def in_batches(sentences: Sequence[Sentence], most: int) -> Iterator[Sequence[Sentence]]:
    """Consecutive batches of `most` sentences, or fewer if they are lattices or have grammars."""
    start = arcs = grammars = 0
    for stop, words in enumerate(sentences, 1):
        arcs += size_of(words) if lattice_of(words) else 0
        grammars += bool(Segment.of(words).grammars)
        is_full = stop - start == most or arcs >= _ARCS_PER_BATCH or grammars == GRAMMARS_PER_BATCH
        if is_full or stop == len(sentences):
            yield sentences[start:stop]
            start, arcs, grammars = stop, 0, 0
