"""The words that the beam may not leave out: terms, addresses and the like, and unknown words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import reduce
from operator import or_
from weakref import WeakKeyDictionary

import numpy as np

from adnn_torch.base.ragged import Ragged
from adnn_torch.grammar.table import RuleTable
from adnn_torch.second_pass.beam.requirements import Requirement
from adnn_torch.text.vocabulary import UNKNOWN, Vocabulary

_verbatim_words: WeakKeyDictionary[Vocabulary, np.ndarray] = WeakKeyDictionary()


def required_words(
    table: RuleTable, searched: Ragged | None
) -> tuple[list[list[Requirement]], np.ndarray]:
    """Each sentence's requirements, and a mask of the words that may appear only to meet one.

    `searched` has the search's translation of each sentence, if its copies are required too.
    """
    vocabulary, required = table.target_vocabulary, []
    for sentence in range(len(table.sentences)):
        forms = (vocabulary.encode(entry) for entry in table.required(sentence))
        needs: list[Requirement] = [[f.tolist() for f in fs if UNKNOWN not in f] for fs in forms]
        if searched is not None:
            copies = _copies(table, sentence, searched[sentence])
            needs += [[[word]] for word in _spare(copies, needs)]
        required.append([need for need in needs if need and all(need)])
    reserved = _verbatim(table)
    reserved[vocabulary.known :] |= searched is not None
    return required, reserved


def _copies(table: RuleTable, sentence: int, translation: np.ndarray) -> Counter[int]:
    """The words of a sentence's `translation` that the search has copied."""
    source, target = table.source_vocabulary, table.target_vocabulary
    words, written = table.sentences[sentence], Counter(translation.tolist())
    # A word that the source side never had may be common on the target's, as a number is. Rules
    # write it too, so only as many count as the sentence has.
    unknown = Counter(map(target.id, source.decode(words[words >= source.known])))
    return (written & unknown) | Counter({w: n for w, n in written.items() if w >= target.known})


def _spare(copies: Counter[int], needs: list[Requirement]) -> Iterator[int]:
    """Each occurrence of a copied word, beyond what `needs` may hold."""
    spare = copies.copy()
    for need in needs:
        spare -= reduce(or_, map(Counter, need), Counter[int]())
    return spare.elements()


def _verbatim(table: RuleTable) -> np.ndarray:
    """[words]: which are addresses, placeholders or tags. The corpus' own are looked at once."""
    vocabulary, (source, target) = table.target_vocabulary, table.tokenizers
    if not source.finds_verbatim:
        return np.zeros(len(vocabulary), bool)

    def marked(words: list[str]) -> np.ndarray:
        return np.array([bool(word and target.verbatim_text(word)) for word in words], bool)

    corpus = vocabulary.base or vocabulary
    if corpus not in _verbatim_words:
        _verbatim_words[corpus] = marked(corpus.words)
    added = vocabulary.decode(np.arange(len(corpus), len(vocabulary)))
    return np.r_[_verbatim_words[corpus], marked(added)]
