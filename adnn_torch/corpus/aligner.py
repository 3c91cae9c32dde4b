"""Word alignment by Gibbs sampling. `csrc/alignment/chains.h` describes the model."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from operator import methodcaller
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from adnn_torch import _core
from adnn_torch.base.progress import track
from adnn_torch.base.ragged import Ragged
from adnn_torch.base.settings import Seed, Settings, Share, Size
from adnn_torch.corpus.bitext import Bitext
from adnn_torch.text.tokenizing.casing import has_capital
from adnn_torch.text.vocabulary import FIRST_WORD, UNKNOWN

_RISING_SWEEPS = 3


@dataclass
class AlignmentSettings(Settings):
    """The settings under `alignment`."""

    prefix = "alignment."

    file: str | None = None  # the user's own alignment, used instead of the aligner
    seed: Seed = 1
    # Gibbs chains, whose marginals are averaged; rounded up to a multiple of 4
    samplers: Annotated[int, Meta(ge=1, le=1024)] = 4
    sweeps: Size | None = None  # over the corpus; by default, the fewer the larger it is
    jump_weight: Share = 0.65  # at 1, a word is linked beside its neighbours whatever it means


class Direction(NamedTuple):
    """Each word of `explained` is linked to at most one word of `given`."""

    given: Ragged
    explained: Ragged


def align(bitext: Bitext, settings: AlignmentSettings, threads: int = 1) -> Ragged:
    """Each pair's (source, target) links: both directions', joined by grow-diag-final-and."""
    both = directions(bitext)
    batches = [both] if threads > 1 else [[one] for one in both]  # one needs half the memory
    found = [links for batch in batches for links in sample(batch, settings, threads)]
    return symmetrised(bitext, *found)


def directions(bitext: Bitext) -> list[Direction]:
    """Forwards, which explains the target, and backwards. The pairs are followed by their names."""
    sides = bitext.source.sentences, bitext.target.sentences
    source, target = (
        Ragged.concatenate([side, Ragged(ids.astype(side.values.dtype), np.arange(len(ids) + 1))])
        if len(ids)
        else side
        for side, ids in zip(sides, _shared_names(bitext), strict=True)
    )
    return [Direction(source, target), Direction(target, source)]


def _shared_names(bitext: Bitext) -> tuple[np.ndarray, np.ndarray]:
    """The source and target ids of each word with a capital that both sides of a pair have.

    As a pair of its own, it links a name that is too rare for the lexicon to be learned.
    """
    source, target = bitext.source, bitext.target
    names = (word if has_capital(word) else "" for word in source.vocabulary.words)
    as_target = np.array([target.vocabulary.id(name) if name else UNKNOWN for name in names])
    places = np.flatnonzero((as_target >= FIRST_WORD)[source.sentences.values])
    if not len(places):
        return places, places
    ids, size = source.sentences.values[places], len(target.vocabulary)
    wanted = source.sentences.rows[places].astype(np.int64) * size + as_target[ids]
    present = target.sentences.rows.astype(np.int64) * size + target.sentences.values
    shared = np.unique(ids[np.isin(wanted, present)])
    return shared, as_target[shared]


def sample(
    batch: Sequence[Direction], settings: AlignmentSettings, threads: int
) -> list[np.ndarray]:
    """For each direction, the position that each explained word is linked to, or -1."""
    corpora = [_core.Concordance(f.values, f.offsets, e.values, e.offsets) for f, e in batch]
    groups = -(-settings.samplers // _core.CHAINS_PER_GROUP)
    sweeps = settings.sweeps or default_sweeps(len(batch[0].given))
    *earlier, last = _schedule(sweeps, settings.jump_weight)
    with ThreadPoolExecutor(threads) as pool:
        jobs = [(corpus, settings.seed, stream) for corpus in corpora for stream in range(groups)]
        chains = list(pool.map(lambda job: _core.Chains(*job), jobs))
        for terms in track(earlier, "aligning"):
            list(pool.map(methodcaller("sweep", *terms), chains))
        by_direction = (chains[first : first + groups] for first in range(0, len(chains), groups))
        return list(pool.map(lambda own: _core.consensus(own, *last), by_direction))


def _schedule(sweeps: int, jump_weight: float) -> list[tuple[float, bool]]:
    """For each sweep, the weight of the jumps and whether fertility counts.

    Links that follow jumps before the lexicon is known tend to stay, so the weight starts at 0.
    It rises at once, or words that always occur together would be paired for good by chance.
    """
    rising = min(_RISING_SWEEPS, sweeps - 1)
    start = [(jump_weight * sweep / rising, False) for sweep in range(rising)]
    return start + [(jump_weight, True)] * (sweeps - rising)


def default_sweeps(pairs: int) -> int:
    """A large corpus needs few, as each sweep draws a word's links many times."""
    return min(max(round(2500 / max(pairs, 1) ** 0.5), 5), 100)


def symmetrised(bitext: Bitext, forwards: np.ndarray, backwards: np.ndarray) -> Ragged:
    """The links of `align`, from what `sample` found for the two `directions`."""
    source, target = bitext.source.sentences, bitext.target.sentences
    forwards, backwards = forwards[: len(target.values)], backwards[: len(source.values)]
    return Ragged(*_core.grow_diag_final_and(forwards, target.offsets, backwards, source.offsets))
