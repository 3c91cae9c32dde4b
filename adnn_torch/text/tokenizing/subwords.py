"""Subwords, by a SentencePiece model."""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import regex
import sentencepiece

from adnn_torch.base.errors import InputError
from adnn_torch.base.files import digest
from adnn_torch.text.tokenizing.casing import has_capital
from adnn_torch.text.tokenizing.scanner import UNSPACED
from adnn_torch.text.tokenizing.segmenting import WORDS_REMEMBERED, cut

_WORDS_LEARNED_FROM = 500_000  # the commonest; this bounds the time and memory of learning
_LONGEST_WORD = 1000  # in characters: SentencePiece skips a line of over 4,192 bytes
_WORD_START = "▁"  # SentencePiece puts this before the first piece
_UNSPACED = regex.compile(UNSPACED, regex.V1)


class Subwords:
    """Divides words by a serialised SentencePiece `model`, except for those that stay `whole`.

    If it `keeps_names`, so does any word with a capital, which can then be copied.
    """

    def __init__(self, model: bytes, whole: Iterable[str] = (), keeps_names: bool = False) -> None:
        self.model, self.whole, self.keeps_names = model, frozenset(whole), keeps_names
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.split = lru_cache(WORDS_REMEMBERED)(self._split)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.model, self.whole, self.keeps_names)

    @property
    def size(self) -> int:
        return self._processor.vocab_size()

    @property
    def digest(self) -> str:
        """A hash of all that decides how words are divided."""
        return digest(self.model.hex(), sorted(self.whole), self.keeps_names)

    @classmethod
    def learn(cls, counts: Counter[str], size: int, has_symbols: bool = False) -> Subwords:
        """At most `size` pieces. If the alphabet `has_symbols`, those join letters in a piece."""
        return cls(_trained(counts, size, has_symbols))

    def sparing(self, words: Iterable[str], keeps_names: bool = False) -> Subwords:
        """Subwords with these pieces, under which `words` stay whole."""
        return type(self)(self.model, (w for w in words if len(self.split(w)) > 1), keeps_names)

    def _split(self, word: str) -> Sequence[str]:
        if word in self.whole or (self.keeps_names and has_capital(word)):
            return (word,)
        # A word with a letter that training never saw is foreign, and is best copied as it is.
        is_foreign = self._processor.unk_id() in self._processor.encode(word)
        if _WORD_START in word or (is_foreign and not _UNSPACED.match(word)):
            return (word,)
        pieces = self._processor.encode(word, out_type=str)
        return cut(word, (len(piece.removeprefix(_WORD_START)) for piece in pieces))


def _trained(counts: Counter[str], size: int, has_symbols: bool) -> bytes:
    commonest = counts.most_common(_WORDS_LEARNED_FROM)
    lines = [f"{word[:_LONGEST_WORD]}\t{count}" for word, count in commonest]
    if not lines:
        raise InputError("the training text has no words to learn subwords from; check its files.")
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            input_format="tsv",
            model_writer=model,
            model_type="unigram",  # on German-English dev it translated better than BPE
            vocab_size=size,
            hard_vocab_limit=False,  # a small corpus has fewer pieces to offer
            normalization_rule_name="identity",
            split_by_unicode_script=not has_symbols,
            bos_id=-1,
            eos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
    except RuntimeError as error:
        if not (needed := re.search(r"required_chars\. \d+ vs (\d+)", str(error))):
            raise
        raise InputError(
            f"text.subwords is {size}, and the text's letters alone need {needed[1]}; raise it."
        ) from None
    return model.getvalue()
