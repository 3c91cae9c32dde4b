"""Reading a typed prefix against its sentence: how its last word ends, and what it has translated.

The evidence is the sentence's own rules. `grammar/given.py` then has the search do the rest.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from adnn_torch.corpus.pair_aligner import link_posteriors
from adnn_torch.features.dense import UNTUNED_NATS
from adnn_torch.grammar.table import ENDING, Given, RuleTable
from adnn_torch.lm.model import LanguageModel
from adnn_torch.search.links import Evidence
from adnn_torch.text.prefixes import Prefix
from adnn_torch.text.source import Term
from adnn_torch.text.tokenizing.spacing import JOINED, continues_word
from adnn_torch.text.vocabulary import is_word

# These were chosen on dev, for the next word and for the length of the rest.
_ANY_LINK, _NO_LINK = 1e-5, 1e-6  # beside a target word's share of a source word's evidence
_TRANSLATED = 0.2  # a source word is, if so many typed words are expected to be linked to it
_NO_EVIDENCE = 1e-4  # for a way to end a word
_MOST_ENDINGS, _MOST_GUESSES = 5, 30


def given_by(prefix: Prefix, table: RuleTable, sentence: int, lm: LanguageModel) -> Given | None:
    """What `prefix` gives of a sentence's translation, if it has a word."""
    if not (words := prefix.words()):
        return None
    evidence, endings = Evidence(table, sentence), {"": 0.0}
    if prefix.unfinished:
        endings = _endings(prefix, evidence, lm)
        words = prefix.words(next(iter(endings)))
    terms = table.required(sentence)
    posteriors = _posteriors(evidence, words)
    for term in terms:
        if rest := _rest_of(term, words, posteriors):
            text = prefix.tokenizer.join
            endings = {next(iter(endings)) + text([*words, *rest])[len(text(words)) :]: 0.0}
            words, posteriors = [*words, *rest], _posteriors(evidence, [*words, *rest])
            break
    forms = tuple(words), *(tuple(prefix.words(ending)) for ending in [*endings][1:])
    return Given(forms, _links(posteriors, words, terms), False, (*endings,), (*endings.values(),))


def _posteriors(evidence: Evidence, words: Sequence[str]) -> np.ndarray:
    """[words, source words]: the probability that each translates each."""
    ids = evidence.table.target_vocabulary.encode([words]).values
    return link_posteriors(evidence.of(ids) / evidence.totals + _ANY_LINK, _NO_LINK)


def _links(
    posteriors: np.ndarray, words: list[str], terms: Sequence[Term]
) -> list[tuple[int, int]]:
    """(source position, target position). A term has links only if it was typed, and then all."""
    is_translated = posteriors.sum(0) > _TRANSLATED
    links = {f: e for f, e in enumerate(posteriors.argmax(0).tolist()) if is_translated[f]}
    free = np.ones(len(words), bool)
    for term in sorted(
        terms, key=lambda t: 0 if t.in_order else -posteriors[:, t.begin : t.end].sum()
    ):
        links = {f: e for f, e in links.items() if not term.holds(f)}
        spans = (
            slice(at, at + len(form)) for form in term.translations for at in range(len(words))
        )
        typed = (s for s in spans if tuple(words[s]) in term.translations and free[s].all())
        if span := next(typed, None):
            free[span] = False
            links |= dict.fromkeys(range(term.begin, term.end), span.start)
    return sorted(links.items())


def _rest_of(term: Term, words: list[str], posteriors: np.ndarray) -> tuple[str, ...]:
    """What is still to come of a term that the `words` stop inside."""
    if posteriors[-1, term.begin : term.end].sum() <= _TRANSLATED:
        return ()
    rests = (
        form[typed:]
        for form in term.translations
        for typed in range(1, len(form) + 1)
        if tuple(words[-typed:]) == form[:typed]
    )
    return min(rests, key=len, default=())


def _endings(prefix: Prefix, evidence: Evidence, lm: LanguageModel) -> dict[str, float]:
    """The likeliest letters to end the last word with, and their odds. All have one source word."""
    words, tokenizer = prefix.words(), prefix.tokenizer
    finished, last = words[: -prefix.unfinished], words[-prefix.unfinished :]
    begun = tokenizer.join(last)
    candidates = list(dict.fromkeys([*_words_from(begun.lower(), evidence), tuple(last)]))
    vocabulary = evidence.table.target_vocabulary.extended([words, *candidates])
    encoded = vocabulary.encode(candidates)
    shares = evidence.of(encoded.values) / evidence.totals
    shares = np.minimum.reduceat(shares, encoded.offsets[:-1])
    if finished:
        shares *= 1 - _posteriors(evidence, finished).sum(0).clip(0, 0.95)

    texts = vocabulary.encode([[*finished[-lm.order :], *candidate] for candidate in candidates])
    fluency = lm.core.score_targets(texts.values, texts.offsets, lm.ids(vocabulary), 1)[0]
    odds, sources = np.log(shares.sum(1) + _NO_EVIDENCE), shares.argmax(1)
    ranked = np.argsort(-UNTUNED_NATS[ENDING] * odds - fluency, kind="stable")
    endings: dict[str, float] = {}
    for n in ranked[sources[ranked] == sources[ranked[0]]][:_MOST_ENDINGS]:
        endings.setdefault(tokenizer.join(candidates[n])[len(begun) :], odds[n] - odds[ranked[0]])
    return endings


def _words_from(begun: str, evidence: Evidence) -> list[tuple[str, ...]]:
    """The words that begin so, each as its subwords: the rules', or else the model's commonest."""
    table, targets = evidence.table, evidence.targets
    vocabulary, tokenizer = table.target_vocabulary, table.tokenizers.target

    def fits(pieces: Sequence[str]) -> bool:
        return tokenizer.join(pieces).lower().startswith(begun)

    def may_begin(word: str) -> bool:
        text = word.strip(JOINED).lower()
        return text.startswith(begun) or (bool(tokenizer.subwords) and begun.startswith(text))

    distinct = np.unique(targets.values[is_word(targets.values)]).tolist()
    starts = np.isin(targets.values, [w for w in distinct if may_begin(vocabulary.word(w))])
    sides = np.unique(targets.rows[starts])
    phrases = dict.fromkeys(tuple(row.tolist()) for row in targets.take(sides))
    rows = [[*map(vocabulary.word, phrase)] for phrase in phrases]
    rows.append(table.source_vocabulary.decode(table.sentences[evidence.sentence]))
    found = [
        word for row in rows for word in _whole_words(row) if may_begin(word[0]) and fits(word)
    ]
    guesses = ((word,) for word in vocabulary.words if may_begin(word) and fits([word]))
    return found or list(islice(guesses, _MOST_GUESSES))


def _whole_words(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    starts = [n for n, word in enumerate(words) if not continues_word(word)]
    return (tuple(words[a:b]) for a, b in zip(starts, [*starts[1:], len(words)], strict=False))
