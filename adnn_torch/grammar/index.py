"""The corpus index: per-token records from which C++ extracts rules on demand.

`csrc/index/corpus_index.h` describes the fields. In a consistent phrase pair every link of a word
stays inside the rule, so a word's term of the lexical weight belongs to its corpus position and is
computed here, once.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from adnn_torch._core import COUNTED_ORDERS, MAX_EXTRACTION_SPAN
from adnn_torch.base.ragged import Ragged, distinct_pairs, offsets_of
from adnn_torch.corpus.bitext import Bitext, Text
from adnn_torch.corpus.provenance import Provenance
from adnn_torch.text.vocabulary import NULL, Vocabulary

SOURCE_RECORD = np.dtype([("phrases", "u4"), ("first", "i4"), ("last", "i4"), ("lexical", "f4")])
TARGET_RECORD = np.dtype(
    [
        ("word", "i4"),
        ("lexical", "f4"),
        ("first", "i4"),
        ("links", "u4"),
        ("frequency", "u1", COUNTED_ORDERS),
    ]
)
_NO_LINK = np.iinfo(np.int32).max

# One byte per n-gram frequency: exact up to 64, and within 5% beyond.
_FREQUENCIES = np.concatenate([np.arange(1, 64), np.geomspace(64, 2**31, 193)]).astype(np.float32)
_FRACTIONAL_FREQUENCIES = np.geomspace(1, 2**31, 256).astype(np.float32)  # always within 5%


def build_index(bitext: Bitext, alignment: Ragged, max_span: int) -> dict[str, np.ndarray]:
    """The arguments of `_core.CorpusIndex`."""
    source_words, source_starts = bitext.source.sentences.joined()
    target_words, target_starts = bitext.target.sentences.joined()
    f = (alignment.values[:, 0] + source_starts[alignment.rows]).astype(np.int32)
    e = (alignment.values[:, 1] + target_starts[alignment.rows]).astype(np.int32)
    source_weights = target_weights = None  # of each position, unless they are all 1
    frequencies, provenance = _FREQUENCIES, bitext.provenance
    if provenance and provenance.weights.max() > 1:
        source_weights = _at_positions(bitext.weights, bitext.source)
        target_weights = _at_positions(bitext.weights, bitext.target)
        if (provenance.weights % 1).any():
            frequencies = _FRACTIONAL_FREQUENCIES

    source, target = link_records(source_words, target_words, f, e, max_span)
    source["lexical"] = _lexical_terms(
        source_words, f, target_words, e, source_weights, target_weights
    )
    target["lexical"] = _lexical_terms(
        target_words, e, source_words, f, target_weights, source_weights
    )
    target["frequency"] = _frequency_codes(target_words, target_weights, frequencies)

    counts = bitext.source.counts
    index = {
        "words": source_words,
        "source": source.view(np.int32).reshape(len(source), -1),
        "target": target.view(np.int32).reshape(len(target), -1),
        "positions": np.argsort(source_words, kind="stable")[len(bitext) + 1 :].astype(np.int32),
        "position_offsets": offsets_of(counts),
        "frequencies": frequencies,
    }
    if provenance and bitext.origin_count > 1:
        index["origins"] = _at_positions(provenance.origins, bitext.source)
        index["origin_weights"] = provenance.weights.astype(np.float32)
    return index


def link_records(
    source_words: np.ndarray, target_words: np.ndarray, f: np.ndarray, e: np.ndarray, max_span: int
) -> tuple[np.ndarray, np.ndarray]:
    """The records of two runs whose positions `f` and `e` are linked, without their statistics."""
    source = np.zeros(len(source_words), SOURCE_RECORD)
    source["first"], source["last"] = _link_range(f, e, len(source))
    source["phrases"] = _tight_phrases(source_words, f, e, len(target_words), max_span)
    target = np.zeros(len(target_words), TARGET_RECORD)
    target["word"] = target_words
    target["first"], _ = _link_range(e, f, len(target))
    distance = f - target["first"][e]
    near = distance < MAX_EXTRACTION_SPAN  # a word with wider links is in no rule
    target["links"] = np.bincount(e[near], 2.0 ** distance[near], len(target))
    return source, target


def source_records(index: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.asarray(index["source"]).view(SOURCE_RECORD)[:, 0]


def target_records(index: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.asarray(index["target"]).view(TARGET_RECORD)[:, 0]


def _at_positions(values: np.ndarray, text: Text) -> np.ndarray:
    """Each sentence's value for its words, and for the separator that follows them."""
    return np.r_[values[:1], values.repeat(text.sentences.lengths + 1)]


def indexed_sources(index: Mapping[str, np.ndarray]) -> Ragged:
    """The ids of every source sentence of an index."""
    return _rows(index["words"])[0]


def indexed_weights(index: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """How many times each pair of an index counts, if it is from several files."""
    if "origins" not in index:
        return None
    return index["origin_weights"].astype(float)[index["origins"][_rows(index["words"])[1]]]


def indexed_targets(index: Mapping[str, np.ndarray]) -> Ragged:
    """The ids of every target sentence of an index."""
    return _rows(target_records(index)["word"])[0]


def indexed_corpus(
    index: Mapping[str, np.ndarray], source: Vocabulary, target: Vocabulary
) -> tuple[Bitext, Ragged]:
    """The bitext and alignment of an index, but for links too far apart to be in any rule.

    They are for fitting a feature, so pairs with words beyond the `fitted` ones are left out.
    """
    records = target_records(index)
    (sources, source_starts), (targets, target_starts) = map(
        _rows, (index["words"], records["word"])
    )
    bits = np.ascontiguousarray(records["links"], "<u4").view(np.uint8)
    e, distance = np.divmod(np.flatnonzero(np.unpackbits(bits, bitorder="little")), 32)
    f = records["first"][e] + distance
    order = np.lexsort((e, f))
    f, e = f[order], e[order]
    pairs = np.searchsorted(source_starts, f, side="right") - 1
    links = np.stack([f - source_starts[pairs], e - target_starts[pairs]], 1).astype(np.int32)
    count = len(sources)
    provenance = None
    if "origins" in index:
        weights = index["origin_weights"].astype(float)
        provenance = Provenance(index["origins"][source_starts], weights, np.zeros(count, bool))
    sides = Text(source, sources), Text(target, targets)
    late = (s.sentences.rows[s.sentences.values >= s.vocabulary.fitted] for s in sides)
    rows = np.setdiff1d(np.arange(count), np.union1d(*late))
    bitext = Bitext(*sides, np.arange(count), count, provenance).take(rows).forgetting()
    return bitext, Ragged(links, offsets_of(np.bincount(pairs, minlength=count))).take(rows)


def _rows(run: np.ndarray) -> tuple[Ragged, np.ndarray]:
    """The sentences of an array that has a separator around each, as `Ragged.joined` makes it."""
    borders = np.flatnonzero(run == NULL)
    return Ragged(run[run != NULL], borders - np.arange(len(borders))), borders[:-1] + 1


def _link_range(own: np.ndarray, other: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    first, last = np.full(size, _NO_LINK, np.int32), np.full(size, -1, np.int32)
    np.minimum.at(first, own, other)
    np.maximum.at(last, own, other)
    return first, last


def _tight_phrases(
    words: np.ndarray, f: np.ndarray, e: np.ndarray, target_size: int, max_span: int
) -> np.ndarray:
    """A span is consistent if its target range has no more links than the span has itself."""
    first, last = _link_range(f, e, len(words))
    links_before_f = offsets_of(np.bincount(f, minlength=len(words)))
    links_before_e = offsets_of(np.bincount(e, minlength=target_size))
    phrases = np.zeros(len(words), np.uint32)
    begins = np.flatnonzero(last >= 0)
    low, high = first[begins], last[begins]
    for extra in range(max_span):
        inside = words[begins + extra] != NULL
        begins, low, high = begins[inside], low[inside], high[inside]
        ends = begins + extra
        low, high = np.minimum(low, first[ends]), np.maximum(high, last[ends])
        own_links = links_before_f[ends + 1] - links_before_f[begins]
        consistent = own_links == links_before_e[high + 1] - links_before_e[low]
        phrases[begins[consistent & (last[ends] >= 0)]] |= np.uint32(1 << extra)
    return phrases


def _lexical_terms(
    words: np.ndarray,
    own: np.ndarray,
    other_words: np.ndarray,
    other: np.ndarray,
    weights: np.ndarray | None,
    other_weights: np.ndarray | None,
) -> np.ndarray:
    """ln of the mean w(word | linked word), or w(word | NULL) (Koehn, Och and Marcu 2003)."""
    unlinked = np.flatnonzero((np.bincount(own, minlength=len(words)) == 0) & (words != NULL))
    other_unlinked = (np.bincount(other, minlength=len(other_words)) == 0) & (other_words != NULL)
    positions = np.concatenate([own, unlinked])
    given = np.concatenate([other_words[other], np.full(len(unlinked), NULL, np.int32)])
    _, _, joint, _, pair = distinct_pairs(given, words[positions])
    of_total = None
    if weights is not None and other_weights is not None:
        joint = np.bincount(pair, weights[positions])
        of_total = np.concatenate([weights[positions], other_weights[other_unlinked]])
    # A word's own unlinked occurrences count towards its total, as translations into NULL.
    total = np.bincount(np.concatenate([given, other_words[other_unlinked]]), of_total)
    summed = np.bincount(positions, joint[pair] / total[given], len(words))
    links = np.bincount(positions, minlength=len(words))
    return np.log(np.divide(summed, links, out=np.ones(len(words)), where=links > 0))


def _frequency_codes(
    words: np.ndarray, weights: np.ndarray | None, frequencies: np.ndarray
) -> np.ndarray:
    """[positions, orders]: how often the n-gram that starts at each position occurs."""
    codes = np.zeros((len(words), COUNTED_ORDERS), np.uint8)  # code 0: once
    thresholds = np.sqrt(frequencies[:-1] * frequencies[1:])
    if weights is not None:
        codes[:] = np.searchsorted(thresholds, weights)[:, None]
    starts, ids = np.arange(len(words)), np.zeros(len(words), np.int32)
    for n in range(COUNTED_ORDERS):
        inside = words[starts + n] != NULL
        starts = starts[inside]
        _, _, counts, _, ids = distinct_pairs(ids[inside], words[starts + n])
        weighted = counts if weights is None else np.bincount(ids, weights[starts])
        codes[starts, n] = np.searchsorted(thresholds, weighted)[ids]
        repeated = counts[ids] > 1  # what occurs once has no more frequent extension
        starts, ids = starts[repeated], ids[repeated]
    return codes
