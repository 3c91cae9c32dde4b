"""A translation as a row of texts, which can be taken out or have marks put among them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from adnn_torch.text.tokenizing.scanner import SIGN, Token, as_token
from adnn_torch.text.tokenizing.spacing import would_fuse

Links = Sequence[Collection[int]]  # for each word of a translation, the source words that it has


@dataclass(frozen=True)
class Piece:
    """The text of one of a translation's words, at its `place` among them; or a mark, without."""

    text: str
    spaced: bool
    place: int | None = None

    @property
    def token(self) -> Token:
        return Token(self.text, as_token(self.text).kind, self.spaced)


def without(pieces: Sequence[Piece], dropped: Collection[int]) -> list[Piece]:
    """The other pieces. A space before one that is dropped passes to the next word.

    Two words that only a dropped piece kept apart get a space too.
    """
    kept: list[Piece] = []
    spaced = False
    for n, piece in enumerate(pieces):
        if n in dropped:
            spaced |= piece.spaced
            continue
        if kept and n - 1 in dropped:
            spaced |= would_fuse(kept[-1].text, piece.text)
        is_word = piece.text[0].isalnum() or as_token(piece.text).kind != SIGN
        kept.append(replace(piece, spaced=bool(kept) and (piece.spaced or (spaced and is_word))))
        spaced = False
    return kept
