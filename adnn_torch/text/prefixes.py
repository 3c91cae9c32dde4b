"""The beginning of a translation that a user has typed: its words, and the text that goes on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from adnn_torch.text.lines import normalise
from adnn_torch.text.pieces import Piece
from adnn_torch.text.restoring import restored_text
from adnn_torch.text.source import Form
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing.spacing import continues_word


@dataclass(frozen=True)
class Prefix:
    """What was `typed` of the translation of a sentence that has this `form`, if it is raw text."""

    typed: str
    form: Form | None
    tokenizer: Tokenizer

    def words(self, ending: str = "") -> list[str]:
        """The model's words, with more letters at the end, and without the source's markup."""
        text = self.typed + ending
        for span in self.form.spans if self.form else ():
            if not span.kept:
                text = text.replace(span.opening, "", 1).replace(span.closing, "", 1)
        return self.tokenizer.tokenize(normalise(text))

    @cached_property
    def unfinished(self) -> int:
        """How many of the last `words` spell a word that may go on, as no space follows it."""
        last, words = self.typed[-1:], self.words()
        if last.isspace() or not words or (self.tokenizer.raw and not last.isalnum()):
            return 0
        count = 1
        while count < len(words) and self.tokenizer.subwords and continues_word(words[-count]):
            count += 1
        return count

    def continued(self, ending: str, head: str, whole: str) -> str:
        """The typed text with its `ending`, and then what `whole` has beyond its own `head`."""
        rest = whole[len(head) :]
        if self.typed[-1:].isspace():
            return self.typed + rest.lstrip()
        return (
            self.typed
            + (ending.upper() if self.form and self.form.style == "capitals" else ending)
            + rest
        )

    def continued_in_form(self, ending: str, pieces: Sequence[Piece], given: int) -> str:
        """`continued`, from `pieces` whose first `given` words are the prefix's.

        A mark that was typed is not written again, and one that was passed over comes next.
        """
        assert self.form
        head, rest, unused = list[Piece](), list[Piece](), self.typed
        for piece in pieces:
            if piece.place is not None:
                (head if piece.place < given else rest).append(piece)
            elif (mark := piece.text.strip()) in unused:
                unused = unused.replace(mark, "", 1)
            else:
                rest.append(piece)
        texts = (restored_text(some, self.form, self.tokenizer) for some in (head, head + rest))
        return self.continued(ending, *texts)
