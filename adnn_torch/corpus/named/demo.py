"""A synthetic bitext, from an invented verb-final language into simple English.

It has what makes translation hard, in miniature: the verb and relative clauses move over long
distances, adjectives and adpositions swap sides, the source has no articles, some verbs and
adjectives translate according to their noun, and the translator sometimes picks a synonym.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from adnn_torch.base.files import write_lines

SPLIT_SIZES = {"train": 3000, "tune": 300, "dev": 200, "test": 300}
SOURCE, TARGET = "syn", "en"

_PEOPLE = "teacher doctor child farmer student baker pilot singer judge sailor nurse painter"
_THINGS = {
    "food": "bread rice cake cheese fish melon noodle biscuit",
    "drink": "tea milk coffee juice water wine cider soup",
    "text": "book letter poem report story note diary novel",
    "tune": "song waltz hymn march melody tango ballad chorus",
}
_PLACES = "garden station kitchen market school harbour library village forest tower"
# One source word each, whose English depends on the kind of noun: food, drink, text, tune.
_AMBIGUOUS_VERBS = (
    ("eats", "drinks", "reads", "hears"),
    ("bakes", "brews", "writes", "composes"),
    ("tastes", "sips", "skims", "hums"),
)
_AMBIGUOUS_ADJECTIVES = (("rich", "strong", "dense", "loud"), ("stale", "flat", "dull", "tired"))
_VERBS = "likes wants finds buys sells brings forgets remembers shares hides"
_ADJECTIVES = "good new small strange famous simple lovely cheap"
_ADVERBS = "often never rarely always sometimes"
_SYNONYMS = {"likes": "enjoys", "small": "little", "buys": "purchases", "often": "frequently"}

Item = TypeVar("Item")


class Pair(NamedTuple):
    source: list[str]
    target: list[str]


class _Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        syllables = [c + v for c in "bdgklmnprstvz" for v in "aeiou"]
        self.unused = [a + b for a in syllables for b in syllables]
        random.Random(0).shuffle(self.unused)
        self.lexicon: dict[str, str] = {}

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, items: Sequence[Item]) -> Item:
        """Zipf's law, so that some words are rare."""
        return self.random.choices(items, [1 / rank for rank in range(1, len(items) + 1)])[0]

    def word(self, english: str, meaning: str | None = None) -> Pair:
        meaning = meaning or english
        if meaning not in self.lexicon:
            self.lexicon[meaning] = self.unused.pop()
        synonym = _SYNONYMS.get(english, english) if self.chance(0.3) else english
        return Pair([self.lexicon[meaning]], [synonym])

    def modifier(self, plain: str, ambiguous: Sequence[Sequence[str]], kind: str | None) -> Pair:
        if kind and self.chance(0.5):
            senses = self.pick(ambiguous)
            return self.word(senses[list(_THINGS).index(kind)], meaning=senses[0])
        return self.word(self.pick(plain.split()))

    def noun_phrase(self, nouns: str, kind: str | None = None) -> Pair:
        source, target = self.word(self.pick(nouns.split()))
        if self.chance(0.4):
            adjective = self.modifier(_ADJECTIVES, _AMBIGUOUS_ADJECTIVES, kind)
            source, target = source + adjective.source, adjective.target + target
        target = ["some" if kind == "drink" and self.chance(0.7) else "the", *target]
        if kind and self.chance(0.2):
            owner = self.noun_phrase(_PEOPLE)
            source, target = [*owner.source, "no", *source], [*target, "of", *owner.target]
        return Pair(source, target)

    def verb_phrase(self) -> Pair:
        kind = self.pick(list(_THINGS))
        thing = self.noun_phrase(_THINGS[kind], kind)
        verb = self.modifier(_VERBS, _AMBIGUOUS_VERBS, kind)
        source, target = [*thing.source, "o"], verb.target + thing.target
        if self.chance(0.3):
            place = self.noun_phrase(_PLACES)
            preposition = "in" if self.chance(0.8) else "near"
            source, target = [*source, *place.source, "de"], [*target, preposition, *place.target]
        if self.chance(0.25):
            adverb = self.word(self.pick(_ADVERBS.split()))
            source, target = source + adverb.source, adverb.target + target
        return Pair(source + verb.source, target)

    def sentence(self) -> Pair:
        source, target = self.noun_phrase(_PEOPLE)
        if self.chance(0.2):
            clause = self.verb_phrase()
            source, target = [*clause.source, "ta", *source], [*target, "who", *clause.target]
        predicate = self.verb_phrase()
        return Pair([*source, "wa", *predicate.source, "."], [*target, *predicate.target, "."])


def write_demo(folder: Path, seed: int = 1) -> None:
    """Write the four splits. No source sentence occurs twice."""
    generator, seen = _Generator(seed), set()
    for split, size in SPLIT_SIZES.items():
        pairs: list[Pair] = []
        while len(pairs) < size:
            pair = generator.sentence()
            if tuple(pair.source) not in seen:
                seen.add(tuple(pair.source))
                pairs.append(pair)
        write_lines(folder / f"{split}.{SOURCE}", (" ".join(pair.source) for pair in pairs))
        write_lines(folder / f"{split}.{TARGET}", (" ".join(pair.target) for pair in pairs))
