"""Writing a translation of raw text in its source's `Form`: with its marks and its capitals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from adnn_torch.text import markup
from adnn_torch.text.capitals import clause_starts, in_style
from adnn_torch.text.language import language_of
from adnn_torch.text.pieces import Links, Piece, without
from adnn_torch.text.projection import Projection
from adnn_torch.text.source import Form, Term
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing import casing, spacing
from adnn_torch.text.tokenizing.scanner import (
    SIGN,
    TAG,
    Token,
    is_verbatim,
    number_value,
    spelled,
)

_ENDING_SIGNS = frozenset([*",.;:!?%…)]”»", "..."])


def restored_pieces(
    words: Sequence[str],
    form: Form,
    terms: Sequence[Term],
    links: Callable[[], Links],
    tokenizer: Tokenizer,
) -> list[Piece]:
    """The translation `words` with its source's marks, and with whole addresses and `terms`."""
    links = cache(links)
    pieces = [
        Piece(text, spaced, n) for n, text, spaced in spacing.unmarked(words, tokenizer.spaces)
    ]
    pieces = _without_stray_subwords(pieces, words, terms, links, tokenizer.letters)
    if not (form.spans or any(piece.text.strip() in markup.SIGNS for piece in pieces)):
        return pieces
    pairs, strays = markup.sign_pairs([piece.token for piece in pieces])
    pairs = [pair for pair in pairs if markup.kind_of(pieces[pair[0]].text) not in form.unpaired]
    strays = [n for n in strays if markup.kind_of(pieces[n].text) not in form.unpaired]
    pairs = [pair for pair in pairs if pieces[pair[0]].text not in tokenizer.letters]
    if not form.spans:
        return without(pieces, strays)
    return Projection(pieces, pairs, strays, links(), form.spans).pieces()


def restored_text(pieces: Sequence[Piece], form: Form, tokenizer: Tokenizer) -> str:
    """The sentence that `restored_pieces` spell, with the capitals of its source."""
    # Marks are left out of the scan, as they would be taken for parts of the words beside them.
    tokens, run = [], ""
    for piece in (*pieces, Piece("", False)):
        if piece.place is not None:
            run += f" {piece.text}" if piece.spaced else piece.text
            continue
        scanned = tokenizer.scanned(run)
        tokens += [token._replace(spaced=run[0] == " ") for token in scanned[:1]] + scanned[1:]
        kind = SIGN if piece.text.strip() in markup.SIGNS else TAG
        tokens.append(Token(piece.text, kind, piece.spaced))
        run = ""
    language, starts = language_of(tokenizer.language), []
    if tokenizer.case == "truecase" and form.style != "fragment":
        starts.append(casing.first_word(tokens))
    if form.capital_clauses and tokenizer.case != "lower":
        starts += clause_starts(tokens)
    for start in (start for start in starts if start is not None):
        tokens[start] = tokens[start]._replace(
            text=casing.capitalised(tokens[start].text, language)
        )
    return spelled(in_style(tokens, form.style, language))


def marked_words(pieces: Sequence[Piece], tokenizer: Tokenizer) -> list[tuple[str, int | None]]:
    """`restored_pieces` as a model's words, each with its place among the translation's own."""
    places = (piece.place for piece in pieces)
    words = spacing.marked([piece.token for piece in pieces], tokenizer.spaces)
    return [(word, None if word == spacing.SPACE else next(places)) for word in words]


def _without_stray_subwords(
    pieces: list[Piece],
    words: Sequence[str],
    terms: Sequence[Term],
    links: Callable[[], Links],
    letters: str,
) -> list[Piece]:
    """A subword that clings to an address, sign or term stands alone if it is linked, or goes."""
    clinging = [
        n
        for n, piece in enumerate(pieces[1:], 1)
        if piece.place and spacing.continues_word(words[piece.place])
    ]
    if not clinging:
        return pieces
    ends = {piece.place for piece in pieces if is_verbatim(piece.text) and piece.text[0] != "<"}
    begins = set(ends)
    # A sign that touches a word has the mark itself, so a subword after one has lost its stem.
    ends.update(
        pieces[n - 1].place
        for n in clinging
        if pieces[n - 1].text in _ENDING_SIGNS and pieces[n - 1].text not in letters
    )
    # A number may take a suffix, as in 1990s, but not a further digit, nor one before its %.
    ends.update(
        pieces[n - 1].place
        for n in clinging
        if number_value(pieces[n - 1].text)
        and (pieces[n].text[0].isdigit() or any(p.text == "%" for p in pieces[n + 1 : n + 2]))
        and words[pieces[n - 1].place or 0][0] != spacing.JOINED
    )
    for form in (form for term in terms for form in term.translations):
        found = [n for n in range(len(words)) if tuple(words[n : n + len(form)]) == form]
        begins.update(found)
        ends.update(n + len(form) - 1 for n in found)
    result, dropped = list(pieces), []
    for n in clinging:
        if pieces[n - 1].place in ends or (
            pieces[n].place in begins and pieces[n - 1].text[-1].isalnum()
        ):
            if pieces[n].place in begins or links()[pieces[n].place or 0]:
                result[n] = replace(pieces[n], spaced=True)
            else:
                dropped.append(n)
                ends.add(pieces[n].place)
    return without(result, dropped)
