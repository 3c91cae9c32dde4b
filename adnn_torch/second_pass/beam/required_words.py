"""What the beam must write for a sentence: its terms, placeholders and numbers, and any copies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.kbest import Lists
from adnn_torch.search.links import links_of
from adnn_torch.text.source import Term
from adnn_torch.text.tokenizing.spacing import markings
from adnn_torch.text.vocabulary import UNKNOWN, Vocabulary

_verbatim_words: WeakKeyDictionary[Vocabulary, np.ndarray] = WeakKeyDictionary()


class Requirement(NamedTuple):
    """Any one of its `forms`, in word ids, meets it. It needs an occurrence of its own."""

    forms: Sequence[Sequence[int]]
    in_order: bool = False  # it must follow the earlier ones that are so marked


def has_requirements(table: RuleTable) -> bool:
    sentences = range(len(table.sentences))
    return any(table.given) or any(table.required(n) or _numbers(table, n) for n in sentences)


def required_words(
    table: RuleTable, searched: Lists | None, copies: bool
) -> tuple[list[list[Requirement]], np.ndarray]:
    """Each sentence's requirements, and a mask of the words that may appear only to meet one.

    With `copies`, the words that the first pass's best has copied are required too.
    """
    vocabulary, required = table.target_vocabulary, []
    for sentence in range(len(table.sentences)):
        terms, needs = table.required(sentence), []
        if searched:
            terms += _number_terms(table, sentence, searched, terms)
        for term in terms:
            forms = [
                ids.tolist() for ids in vocabulary.encode(term.translations) if UNKNOWN not in ids
            ]
            needs.append(Requirement(forms, term.in_order))
        if searched and copies:
            copied = _copies(table, sentence, searched.words[searched.offsets[sentence]])
            needs += [Requirement([[word]]) for word in _spare(copied, needs)]
        required.append([need for need in needs if need.forms and all(need.forms)])
    reserved = _verbatim(table)
    reserved[vocabulary.known :] |= bool(searched and copies)
    return required, reserved


def _numbers(table: RuleTable, sentence: int) -> dict[int, str]:
    """A raw sentence's numbers, by their positions. A lattice's other paths may not have them."""
    source = table.tokenizers.source
    if table.lattices or not source.finds_verbatim:
        return {}
    words = table.source_vocabulary.decode(table.sentences[sentence])
    return {at: word for at, word in enumerate(words) if source.number_in(word)}


def _number_terms(
    table: RuleTable, sentence: int, searched: Lists, terms: list[Term]
) -> list[Term]:
    """Each number outside the `terms` is copied, or written as the first pass has written it."""
    found, best, target = [], int(searched.offsets[sentence]), table.tokenizers.target
    for at, number in _numbers(table, sentence).items():
        if not any(term.holds(at) for term in terms):
            words, value = searched.translation(best), target.number_in(number)
            same = [word for word in words if target.number_in(word) == value]
            linked = [n for n, links in enumerate(links_of(searched, best)) if at in links]
            forms: list[tuple[str, ...]] = [
                (form,) for word in (number, *same) for form in markings(word)
            ]
            if linked and not same:
                forms.append(tuple(words[linked[0] : linked[-1] + 1]))
            found.append(Term(at, at + 1, tuple(dict.fromkeys(forms))))
    return found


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
        spare -= reduce(or_, map(Counter, need.forms), Counter[int]())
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
