"""The one path from lines to translations, for `System` and for the decoding program.

    line ─ read ─► Input ─ decode ─► first pass ─► second pass ─► Decoded ─ texts ─► translation

It imports no torch, so that a linear model starts without it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Generic, NamedTuple

import numpy as np

from adnn_torch import _core
from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.bleu import sentence_bleu
from adnn_torch.search.first_pass import AnyModel, FirstPass, Request, SearchResult, with_confidence
from adnn_torch.search.forced import PATIENCE, TooAmbiguousError, force
from adnn_torch.search.kbest import KBest, Lists
from adnn_torch.search.links import links_of
from adnn_torch.second_pass.beam.stand_ins import stand_ins, substituted
from adnn_torch.second_pass.settings import BeamSettings
from adnn_torch.text.capitals import UsualCase
from adnn_torch.text.inputs import Input, RawReader, margins_of
from adnn_torch.text.lattices.lattice import LATTICE
from adnn_torch.text.pieces import Piece
from adnn_torch.text.prefixes import Prefix
from adnn_torch.text.restoring import restored_pieces, restored_text
from adnn_torch.text.source import Form, Source, read_source
from adnn_torch.text.tokenizing.spacing import continues_word

if TYPE_CHECKING:
    from adnn_torch.second_pass.base import SecondPass

BATCH_WORDS = 30_000
BATCH_HYPOTHESES = 200_000
_BATCH_GRAMMARS = 32  # sentences that bring their own
_BEST = Request()


class Decoded(NamedTuple):
    """The translations of a batch of `sources`, with what the first pass found for them."""

    sources: Sequence[Source]
    lists: Lists | None  # None for a reference that the rules cannot produce
    searched: SearchResult | None = None

    def best(self) -> list[str]:
        """The text of each sentence's best translation."""
        return (
            [""] if self.lists is None else list(map(self.text, self.lists.offsets[:-1].tolist()))
        )

    def text(self, hypothesis: int) -> str:
        """A hypothesis as a reader gets it, in the form of its source."""
        assert self.lists
        sentence, target = self.lists.sentence_of(hypothesis), self.lists.table.tokenizers.target
        if (source := self.sources[sentence]).taught is not None:
            given = self.lists.table.given[sentence] if source.words else None
            if not given or given.forms == (tuple(self.lists.translation(hypothesis)),):
                return source.taught
        if source.prefix:
            return self._continued(hypothesis, Prefix(source.prefix, source.form, target))
        if source.form:
            return restored_text(self.pieces(hypothesis, source.form), source.form, target)
        return target.detokenize(self.lists.translation(hypothesis))

    def pieces(self, hypothesis: int, form: Form) -> list[Piece]:
        """A hypothesis' words, with the marks of its source's `form` among them."""
        assert self.lists
        lists, table = self.lists, self.lists.table
        terms = table.terms[lists.sentence_of(hypothesis)] if table.terms else ()
        links = partial(links_of, lists, hypothesis)
        words = lists.translation(hypothesis)
        return restored_pieces(words, form, terms, links, table.tokenizers.target)

    def _continued(self, hypothesis: int, prefix: Prefix) -> str:
        """The very text that was typed, and then the rest of a hypothesis."""
        assert self.lists
        words, table = self.lists.translation(hypothesis), self.lists.table
        given = table.given[self.lists.sentence_of(hypothesis)] if table.given else None
        form = given.form_of(words) if given else None
        count, ending = 0, ""
        if given and form is not None:
            count, ending = len(given.forms[form]), given.endings[form]
        if prefix.typed[-1:].isspace():  # a finished word takes no further subword
            count += sum(1 for _ in takewhile(continues_word, words[count:]))
        if prefix.form:
            return prefix.continued_in_form(ending, self.pieces(hypothesis, prefix.form), count)
        return prefix.continued(ending, *map(prefix.tokenizer.detokenize, (words[:count], words)))


@dataclass(eq=False)
class Translator(Generic[AnyModel]):
    """A system: a first pass, and at most one second pass."""

    first_pass: FirstPass[AnyModel]
    second_pass: SecondPass | None = None
    metric: str | type = "bleu"  # that it was tuned for: a name, or the user's class
    _warned: set[str] = field(default_factory=set, init=False)

    def as_it_is(self) -> Translator[AnyModel]:
        """A view for one call, which what other threads learn meanwhile does not change."""
        view = copy(self)
        view.first_pass, view._usual_case = copy(self.first_pass), self._usual_case
        return view

    def read(self, line: str, input_format: str = "text", paragraphs: bool | None = None) -> Input:
        """A normalised line in the model's words.

        With `paragraphs` it may be several sentences. That is the default for raw text.
        """
        tokenizer, memory = self.first_pass.tokenizers.source, self.first_pass.memory
        is_raw = tokenizer.keeps_form and input_format == "text"
        was_taught = memory and input_format == "text" and memory.taught(line) is not None
        if was_taught and (whole := self.read_sentence(line)).taught is not None:
            return Input([whole], margins_of(line) if is_raw else ("", ""))
        if is_raw:
            taught = memory.taught if memory else None
            read = self._raw_reader.read(line, paragraphs is not False, taught)
            return replace(read, sentences=[*map(self._within_glossary, read.sentences)])
        if paragraphs is None:
            paragraphs = tokenizer.raw and input_format == "text"
        texts = self.sentences_of(line) if paragraphs else [line]
        sentences = [self.recalling(self.read_words(text, input_format)) for text in texts]
        return Input(sentences, ["", *[None] * (len(texts) - 1), ""])

    def recalling(self, source: Source) -> Source:
        """`source` with any translation that was taught for it."""
        if not (memory := self.first_pass.memory) or source.lattice:
            return source
        return self._within_glossary(replace(source, taught=memory.taught(source.text)))

    def _within_glossary(self, source: Source) -> Source:
        """`source` without its taught translation, if that lacks one of the glossary's terms."""
        if not (source.taught and (glossary := self.first_pass.glossary)):
            return source
        join, taught = self.first_pass.tokenizers.target.join, source.taught.casefold()
        obeys = all(
            any(join(form).casefold() in taught for form in term.translations)
            for term in glossary.find(source.words, source.terms)
        )
        return source if obeys else replace(source, taught=None)

    def read_sentence(self, text: str, input_format: str = "text") -> Source:
        """A line as exactly one sentence, which is what a k-best list is of."""
        if self.first_pass.tokenizers.source.keeps_form and input_format == "text":
            return self.recalling(self._raw_reader.sentences([text])[0])
        return self.recalling(self.read_words(text, input_format))

    def read_begun(self, line: Input, prefix: str) -> Input:
        """A `line` of one sentence, whose translation must begin with the text `prefix`."""
        if not prefix:
            return line
        if not line.sentences:
            return line if (line.gaps[0] or "").startswith(prefix) else Input([], [prefix])
        (source,) = line.sentences
        if source.lattice:
            raise InputError("a prefix goes with a sentence, and not a lattice; give one path.")
        if len(self.first_pass.tokenizers.target.tokenize(prefix)) > _core.MAX_SENTENCE_LENGTH:
            raise InputError(
                f"the prefix has over {_core.MAX_SENTENCE_LENGTH} words; complete one sentence."
            )
        if not (source.taught and source.taught.startswith(prefix)):
            typed = self._raw_reader.begun(line, prefix) if source.form else prefix
            source = replace(source, prefix=typed, taught=None)
        return Input([source], ("", line.gaps[-1]), line.nested)

    def read_words(self, text: str, input_format: str = "text") -> Source:
        """A sentence as training reads it, with its tags among its words and its own capitals."""
        return read_source(text, self.first_pass.tokenizers.source, input_format)

    def sentences_of(self, line: str) -> list[str]:
        return self.first_pass.tokenizers.source.split_sentences(line)

    def translate(self, inputs: Sequence[Input], batch_words: int = BATCH_WORDS) -> list[str]:
        """The best translation of each line."""
        sources = [source for line in inputs for source in line.sources]
        return self.texts(inputs, self.decode(sources, Request(), batch_words))

    def texts(self, inputs: Sequence[Input], batches: Iterable[Decoded]) -> list[str]:
        """Each line's best translation as text, given what `decode` gave for its sentences."""
        sentences = chain.from_iterable(map(Decoded.best, batches))
        return [line.written(sentences, self.first_pass.tokenizers.target) for line in inputs]

    def decode(
        self, sources: Sequence[Source], request: Request, batch_words: int = BATCH_WORDS
    ) -> Iterator[Decoded]:
        """Translate `sources` in their order, in batches whose rules fit in memory."""
        for batch in _batches(sources, batch_words, BATCH_HYPOTHESES // request.k):
            if not (reference := batch[0].reference):
                yield self._decode_batch(batch, request)
                continue
            if (forced := self.force(batch[0], reference, request.confidence)).lists is None:
                log.warning(f"the rules cannot produce the reference {' '.join(reference)[:60]!r}.")
            yield forced

    def table(self, sources: Sequence[Source]) -> RuleTable:
        """The rules for these sentences."""
        table = self.first_pass.table(sources)
        if LATTICE in self.first_pass.model.untuned_weights(table):
            self.warn_once(
                "the model was not tuned on lattices, so their scores get a default weight; tune "
                "it with input_format=plf to fit that weight."
            )
        return table

    def decode_table(
        self, table: RuleTable, request: Request = _BEST
    ) -> tuple[Lists, SearchResult | None]:
        """Both passes. Returns the final lists, and what the one search of each sentence found."""
        lists: Lists
        searched: SearchResult | None
        if self.second_pass is None:
            searched = self.first_pass.run(table, request)
            lists = searched.kbest
        else:
            needs = self.second_pass.needs(table, request)
            searched = self.first_pass.run(table, needs) if needs else None
            lists = self.second_pass.decode(table, searched, request.k)
        if searched and searched.confidences:
            lists = with_confidence(lists, searched.confidences)
        return lists, searched

    def force(self, source: Source, target: Sequence[str], confidence: bool = False) -> Decoded:
        """The first pass's best derivation of `target`, if the rules have one."""
        first_pass = self.first_pass
        if (found := force(first_pass, source, target)) and confidence:
            found = with_confidence(found, first_pass.confidences(first_pass.forests(found.table)))
        return Decoded([source], found)

    def derivation(self, decoded: Decoded, hypothesis: int) -> tuple[KBest, int, bool]:
        """A hypothesis' derivation, as lists and a row of them, and whether it has the same words.

        A beam may write what no rules can. The derivation is then the one among the search's best
        whose words have the highest BLEU against those. `Request.derivations` must have been set.
        """
        lists, searched = decoded.lists, decoded.searched
        if isinstance(lists, KBest):
            return lists, hypothesis, True
        assert lists and searched
        sentence = lists.sentence_of(hypothesis)
        words, (first, stop) = lists.words[hypothesis], searched.kbest.offsets[sentence:][:2]
        others = searched.kbest.words.take(np.arange(first, stop))
        if same := [n for n, other in enumerate(others) if np.array_equal(other, words)]:
            return searched.kbest, first + same[0], True
        with suppress(TooAmbiguousError):
            path = replace(decoded.sources[sentence], lattice=None)
            if forced := force(self.first_pass, path, lists.translation(hypothesis), PATIENCE):
                return forced, 0, True
        as_reference = words, np.array([0, len(words)]), np.array([0, 1])
        one_list = np.array([0, len(others)])
        statistics = _core.bleu_statistics(others.values, others.offsets, one_list, *as_reference)
        return searched.kbest, first + int(sentence_bleu(statistics).argmax()), False

    @property
    def beam_size(self) -> int | None:
        """The prefixes that the beam keeps for each sentence, if the second pass is one."""
        settings = self.second_pass and self.second_pass.settings
        return settings.size if isinstance(settings, BeamSettings) else None

    @beam_size.setter
    def beam_size(self, size: int) -> None:
        if not (self.second_pass and self.beam_size):
            raise InputError("this system has no beam search to size; its effort is pop_limit.")
        self.second_pass.settings = replace(self.second_pass.settings, size=size)

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message)

    def _decode_batch(self, batch: list[Source], request: Request) -> Decoded:
        second, has_lattices = self.second_pass, any(source.lattice for source in batch)
        if second and not (second.always_needs_search(request) or has_lattices):
            table = self.first_pass.table(batch, only_copies=True)
            if not second.needs(table, request):
                return Decoded(batch, *self.decode_table(table, request))
        table = self.table(batch)
        if not (self.beam_size and any(table.terms)):
            return Decoded(batch, *self.decode_table(table, request))
        assert self.second_pass
        needs = self.second_pass.needs(table, request) or _BEST
        searched = self.first_pass.run(table, replace(needs, confidence=False, sharpnesses=()))
        plain = replace(self.first_pass, glossary=None)
        static = replace(plain, memory=None)
        usual = static.search(static.table([replace(source, terms=()) for source in batch]))
        rows = stand_ins(usual, searched.kbest)
        pairs = zip(batch, rows, strict=True)
        table = plain.table([replace(source, terms=[s.term for s in row]) for source, row in pairs])
        lists, _ = self.decode_table(table, replace(request, derivations=False))
        return Decoded(batch, substituted(lists, rows, searched.kbest), searched)

    @property
    def _raw_reader(self) -> RawReader:
        glossary = self.first_pass.glossary
        terms = glossary.words if glossary else {}
        return RawReader(self.first_pass.tokenizers.source, self._usual_case, terms)

    @cached_property
    def _usual_case(self) -> UsualCase:
        first_pass = self.first_pass
        return UsualCase(first_pass.tokenizers.source, first_pass.grammar.source_vocabulary)


def _batches(sources: Sequence[Source], words: int, most: int) -> Iterator[list[Source]]:
    """Runs of about so many `words` and up to `most` sentences. A forced one stands alone."""
    batch: list[Source] = []
    size = grammars = 0
    for source in sources:
        is_full = size >= words or len(batch) >= most or grammars == _BATCH_GRAMMARS
        if batch and (is_full or source.reference or batch[0].reference):
            yield batch
            batch, size, grammars = [], 0, 0
        batch.append(source)
        size, grammars = size + source.size, grammars + bool(source.grammars)
    if batch:
        yield batch
