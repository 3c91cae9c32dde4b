"""The record for one line of input: its sentences, and the text around them that is only copied."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, count, pairwise

import regex

from adnn_torch.text.capitals import UsualCase
from adnn_torch.text.markup import (
    SIGNS,
    SignKind,
    Span,
    clinging,
    kind_of,
    sign_pairs,
    visible_length,
    without_markup,
)
from adnn_torch.text.source import Form, Source
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing.scanner import Token, is_verbatim, number_value

_LIST_MARK = regex.compile(
    r"\s*(?:\d{1,3}[.)]|\(\w{1,3}\)|[a-z]\)|[\-*+] \[[ xX]\]|[\-*+•>]|#{1,6})\s+(?=\S)"
)
# Code in Markdown and HTML. A grave accent that follows a letter is an apostrophe.
_CODE = regex.compile(r"(?<![\w`])(`++)[^`]++\1(?!`)|<(code|kbd|samp|tt)\b[^<>]*+>[^<]*+</\2>")
# A fence around code, a rule, or an ellipsis.
_NO_TEXT = regex.compile(r"\s*(?:(?:`{3,}|~{3,})[\w+#\-]*|[\-=*_.…|:~ ]{3,}|…)\s*")
# ICU's MessageFormat, as in {n, plural, one {a dog} other {# dogs}} and {n, number, integer}.
_BRACED = r"(?<braced>\{(?:[^{}]++|(?&braced))*+\})"
_ICU_ARGUMENT = regex.compile(
    rf"(?=\{{\s*\w+\s*,\s*(?:plural|select|selectordinal|number|date|time)\s*[,}}]){_BRACED}"
)
_ICU_MESSAGE = regex.compile(_BRACED)
_ICU_NUMBER = regex.compile(rf"{_BRACED}(*SKIP)(*FAIL)|#")
_LONGEST_RUN = 8  # sentences that were learned as one pair, and are recalled within a longer line

Taught = Callable[[str], str | None]


@dataclass(frozen=True)
class Input:
    """A line's `sentences`.

    `gaps` stand before, between and after their translations; None is the target's usual space.
    A placeholder in `nested` stands for an input of its own, such as a plural's messages.
    """

    sentences: Sequence[Source]
    gaps: Sequence[str | None] = ("", "")
    nested: Mapping[str, Input] = field(default_factory=dict)

    @property
    def sources(self) -> list[Source]:
        """All that is to be translated, in the order in which `written` takes the translations."""
        return [*self.sentences, *(s for inner in self.nested.values() for s in inner.sources)]

    def written(self, translations: Iterator[str], target: Tokenizer) -> str:
        """The translated line. It takes as many `translations` as it has `sources`."""
        line = self.gaps[0] or ""
        for gap in self.gaps[1:]:
            line += (sentence := next(translations))
            line += (
                " " * bool(sentence and target.needs_space_after(sentence)) if gap is None else gap
            )
        for placeholder, inner in self.nested.items():
            line = line.replace(placeholder, inner.written(translations, target), 1)
        return line


def margins_of(line: str) -> list[str]:
    """The white space at each end of a line, without line breaks: a translation is one line."""
    before, after = line[: line.index(line.strip())], line[len(line.rstrip()) :]
    return [regex.sub(r"[^\p{Zs}\t]", "", edge) for edge in (before, after)]


def _gaps_between(sentences: Sequence[str], line: str) -> list[str | None]:
    """The `Input.gaps` of a line without outer spaces. Tags that touch go on touching."""
    starts = accumulate(sentences, lambda at, text: line.index(text, at) + len(text), initial=0)
    touching = (line[at - 1 : at + 1] == "><" for at in list(starts)[1:-1])
    return ["", *("" if touch else None for touch in touching), ""]


@dataclass(frozen=True)
class RawReader:
    """Reads ordinary text as a model can best translate it, and notes its form.

    `terms` has the words of any glossary, by their case-folded forms.
    """

    tokenizer: Tokenizer
    usual_case: UsualCase
    terms: Mapping[str, str]

    def read(self, line: str, by_sentences: bool, taught: Taught | None = None) -> Input:
        """`taught` gives the translation of a sentence, or of a few, that has been learned."""
        if _NO_TEXT.fullmatch(line):
            return _copied(line.strip("\r\n"))
        text, code = self._without_arguments(line.strip(), _CODE, _copied)
        text, arguments = self._without_arguments(text, _ICU_ARGUMENT, self._argument, code)
        nested = arguments | code  # in this order, as a message may hold code
        texts = self.tokenizer.split_sentences(text) if by_sentences else [text]

        def recalled(some: str) -> str | None:
            return taught(_with_copies(some, code)) if taught else None

        texts = _with_runs_joined(texts, text, recalled) if taught else texts
        gaps, sources = _gaps_between(texts, text), self.sentences(texts)
        gaps[0], gaps[-1] = margins_of(line)
        sources = [replace(s, taught=recalled(s.text)) for s in sources] if taught else sources
        return Input(sources, gaps, nested)

    def begun(self, line: Input, typed: str) -> str:
        """What was `typed` of a one-sentence line's translation, with the `line`'s placeholders.

        If it stops inside something that is copied, such as a tag or a number, that is finished.
        """
        tokens = (token.text for token in self.tokenizer.scanned(line.sentences[0].text))
        copied = (text for text in tokens if is_verbatim(text) or number_value(text))
        typed = _finished(typed, [_with_copies(text, line.nested) for text in copied])
        for placeholder in line.nested:
            typed = typed.replace(_with_copies(placeholder, line.nested), placeholder, 1)
        return typed

    def sentences(self, texts: Sequence[str]) -> list[Source]:
        """The sentences of one line. A pair of marks may begin in one and end in another."""
        rows, markup = [], []
        for text, spans in without_markup(texts):
            if mark := _LIST_MARK.match(text):
                spans = _after_list_mark(spans, mark[0].lstrip(), visible_length(text))
                text = text[mark.end() :]
            rows.append(tokens := self.tokenizer.tokens(text))
            markup.append([_in_tokens(span, tokens) for span in spans])
        kept, unpaired = zip(*_kept_spans(rows), strict=True)
        return list(map(self._source, texts, rows, markup, kept, unpaired))

    def _source(
        self,
        text: str,
        tokens: list[Token],
        markup: list[Span],
        kept: list[Span],
        unpaired: set[SignKind],
    ) -> Source:
        unpaired = unpaired | {s.kind for s in kept if any(_cross(s, other) for other in markup)}
        spans = sorted([*markup, *(s for s in kept if s.kind not in unpaired)], key=_outer_first)
        tokens, style, capital_clauses = self.usual_case.normalised(tokens, self.terms)
        words, starts = self.tokenizer.words_of(tokens)
        spans = [span._replace(begin=starts[span.begin], end=starts[span.end]) for span in spans]
        return Source(words, text=text, form=Form(spans, style, capital_clauses, unpaired))

    def _argument(self, argument: str) -> Input:
        """An ICU argument: its messages are translated, and its syntax is copied."""
        messages = list(_ICU_MESSAGE.finditer(argument, pos=1))
        edges = [0, *(at for m in messages for at in (m.start() + 1, m.end() - 1)), len(argument)]
        parts = [argument[begin:end] for begin, end in pairwise(edges)]
        nested: dict[str, Input] = {}
        for n in range(1, len(parts), 2):
            text, numbers = self._without_arguments(parts[n], _ICU_NUMBER, _copied, nested)
            nested |= numbers
            parts[n], arguments = self._without_arguments(
                text, _ICU_ARGUMENT, self._argument, nested
            )
            nested |= arguments
        return Input([self.sentences([text])[0] for text in parts[1::2]], parts[::2], nested)

    @staticmethod
    def _without_arguments(
        text: str,
        pattern: regex.Pattern,
        read: Callable[[str], Input],
        taken: Mapping[str, Input] = {},
    ) -> tuple[str, dict[str, Input]]:
        """The text with a new placeholder for each match of `pattern`, and what each stands for."""
        nested: dict[str, Input] = {}
        names = (f"{{icu{n}}}" for n in count())
        free = (name for name in names if name not in text and name not in taken)

        def placeholder(found: regex.Match[str]) -> str:
            nested[name := next(free)] = read(found[0])
            return name

        return pattern.sub(placeholder, text), nested


def _copied(text: str) -> Input:
    return Input([], [text])


def _with_copies(text: str, nested: Mapping[str, Input]) -> str:
    """`text` as it was written, as far as its placeholders stand for what is only copied."""
    for placeholder, inner in nested.items():
        if not inner.sentences:
            text = text.replace(placeholder, inner.gaps[0] or "", 1)
    return text


def _finished(typed: str, copied: Sequence[str]) -> str:
    """`typed` with the rest of the first of those texts that it has begun, and not yet ended."""
    rest, missing = typed, []
    for text in copied:
        if text in rest:
            rest = rest.replace(text, " ", 1)
        else:
            missing.append(text)
    for text in missing:
        for size in range(min(len(text), len(rest)), 0, -1):
            is_within_word = text[0].isalnum() and rest[:-size][-1:].isalnum()
            if rest.endswith(text[:size]) and not (text[:size].isalpha() or is_within_word):
                return typed + text[size:]
    return typed


def _with_runs_joined(sentences: list[str], line: str, taught: Taught) -> list[str]:
    """The `sentences` of a line, of which a few that were taught together count as one."""
    ends = [*accumulate(sentences, lambda at, text: line.index(text, at) + len(text), initial=0)]
    texts, first = [], 0
    while first < len(sentences):
        start = ends[first + 1] - len(sentences[first])
        stops = range(min(first + _LONGEST_RUN, len(sentences)), first + 1, -1)
        first = next((stop for stop in stops if taught(line[start : ends[stop]])), first + 1)
        texts.append(line[start : ends[first]])
    return texts


def _after_list_mark(spans: list[Span], mark: str, length: int) -> list[Span]:
    """The spans of a sentence without the `mark` of a list's item, which opens one of its own."""
    skipped = visible_length(mark)
    around = [span for span in spans if span.begin < skipped and span.end == length]
    inside = [span for span in spans if span not in around]
    return [
        span._replace(begin=max(span.begin - skipped, 0), end=max(span.end - skipped, 0))
        for span in (*around, Span(0, length, mark, ""), *inside)
    ]


def _in_tokens(span: Span, tokens: Sequence[Token]) -> Span:
    """A span of characters as the span of the tokens that it touches."""
    edges = list(accumulate((visible_length(token.text) for token in tokens), initial=0))
    begin = bisect_right(edges, span.begin) - 1
    return span._replace(
        begin=begin, end=bisect_left(edges, span.end) if span.end > span.begin else begin
    )


def _kept_spans(rows: Sequence[list[Token]]) -> list[tuple[list[Span], set[SignKind]]]:
    """Each sentence's pairs of brackets and quotation marks, and the kinds of its stray ones."""
    tokens = [*chain.from_iterable(rows)]
    if not any(token.text.strip() in SIGNS for token in tokens):
        return [([], set()) for _ in rows]
    (pairs, strays), found = sign_pairs(tokens), []
    for first, stop in pairwise(accumulate(map(len, rows), initial=0)):
        own = range(first, stop)
        spans = [
            Span(
                max(opening + 1 - first, 0),
                min(closing, stop) - first,
                tokens[opening].text if opening in own else "",
                tokens[closing].text if closing in own else "",
                kept=True,
                # An empty pair belongs to its word, as in len(). Others get the target's spacing.
                clings=(closing == opening + 1 and clinging(tokens, opening, closing)[0], False),
            )
            for opening, closing in pairs
            if opening in own or closing in own
        ]
        found.append((spans, {kind_of(tokens[n].text) for n in strays if n in own}))
    return found


def _extent(span: Span) -> tuple[int, int]:
    """The tokens that a span covers, with its marks if those are among them."""
    before, after = (bool(span.kept and mark) for mark in (span.opening, span.closing))
    return span.begin - before, span.end + after


def _outer_first(span: Span) -> tuple[int, int]:
    begin, end = _extent(span)
    return begin, -end


def _cross(kept: Span, other: Span) -> bool:
    """Whether `other` holds just one of the marks of `kept`."""
    begin, end = _extent(kept)
    is_inside = kept.begin <= other.begin and other.end <= kept.end
    is_around = other.begin <= begin and end <= other.end
    return not (is_inside or is_around or other.end <= begin or end <= other.begin)
