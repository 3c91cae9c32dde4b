"""The Transformer's own tokens: pieces of words, shared by both languages."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Bitext, Text
from adnn_torch.features.base import FittedModule
from adnn_torch.text.tokenizing.subwords import Subwords
from adnn_torch.text.vocabulary import FIRST_WORD, UNKNOWN, Vocabulary

# Follows every piece but a word's last, so that no word's tokens begin another's.
_CONTINUES = " "
_RESERVED_PIECES = 2  # SentencePiece's own, for an unknown letter and a word's beginning
_MOST_PIECES = 12  # a longer word is one unknown token, as each piece costs the search a step


class Pieces(FittedModule):
    """Ids are reserved as in a `Vocabulary`. The pieces of the target side come first."""

    model: Tensor  # the bytes of a SentencePiece model; none if words stay whole
    spellings: Tensor  # the bytes of the pieces, each ended by a line break
    _subwords: Subwords | None

    def __init__(self) -> None:
        super().__init__()
        for name in "model", "spellings":
            self.register_buffer(name, torch.empty(0, dtype=torch.uint8))
        self._parse()

    def __len__(self) -> int:
        return len(self._ids)

    @staticmethod
    def count_in(state: dict[str, Tensor], prefix: str) -> int:
        """The number of tokens that a saved state has."""
        return FIRST_WORD + int((state[f"{prefix}spellings"] == ord("\n")).sum())

    def learn(self, bitext: Bitext, whole_words: int, size: int) -> int:
        """Keep each side's commonest words whole, and learn `size` pieces besides the letters for
        the others. Returns the number of tokens that the target side needs.
        """
        source, target = _counts(bitext.source), _counts(bitext.target)
        whole = dict.fromkeys(
            word for c in (target, source) for word, _ in c.most_common(whole_words)
        )
        self._ids = Vocabulary(whole)
        if rare := Counter({word: n for word, n in (source + target).items() if word not in whole}):
            letters = len(set().union(*rare))
            self._subwords = Subwords.learn(rare, letters + max(size, _RESERVED_PIECES))
            self.model = self._stored(self._subwords.model)
        written, read = self._piece_counts(target), self._piece_counts(source)
        # A word that is also a piece will be spelled as that piece, even if only the source has it.
        written += Counter({word: target[word] for word in read if word not in written})
        # In the order of their counts, rare words would stand as they do in the corpus' sentences.
        pieces = dict.fromkeys([*sorted(written), *sorted(read)])
        self.spellings = self._stored("".join(f"{piece}\n" for piece in pieces).encode())
        self._parse()
        return FIRST_WORD + len(written)

    def spell(self, words: Iterable[str]) -> list[list[int]]:
        """The tokens of each word."""
        return [list(map(self._ids.id, self._split(word))) or [UNKNOWN] for word in words]

    def joined(self, tokens: Iterable[int]) -> list[str]:
        """The words that these tokens spell."""
        pieces = map(self._ids.word, tokens)
        return "".join(p[:-1] if p.endswith(_CONTINUES) else f"{p} " for p in pieces).split()

    def of_words(self, bitext: Bitext) -> tuple[Ragged, Ragged]:
        """The tokens of each id of the source's vocabulary, and of the target's."""
        source, target = (
            Ragged.from_rows([[UNKNOWN]] * FIRST_WORD + self.spell(side.vocabulary.own_words))
            for side in (bitext.source, bitext.target)
        )
        return source, target

    def _split(self, word: str) -> list[str]:
        if self._subwords is None or self._ids.id(word) != UNKNOWN:
            return [word]
        *first, last = self._subwords.split(word) or [word]
        return [*(piece + _CONTINUES for piece in first), last] if len(first) < _MOST_PIECES else []

    def _piece_counts(self, words: Counter[str]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for word, count in words.items():
            for piece in self._split(word):
                counts[piece] += count
        return counts

    def _stored(self, data: bytes) -> Tensor:
        return torch.tensor(np.frombuffer(data, np.uint8), device=self.model.device)

    def _parse(self) -> None:
        model, spellings = (data.cpu().numpy().tobytes() for data in (self.model, self.spellings))
        self._subwords = Subwords(model) if model else None
        self._ids = Vocabulary(spellings.decode().split("\n")[:-1])

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: object) -> None:
        super()._load_from_state_dict(state, prefix, *args)
        self._parse()


def _counts(text: Text) -> Counter[str]:
    counts = zip(text.vocabulary.own_words, text.counts[FIRST_WORD:].tolist(), strict=True)
    return Counter({word: count for word, count in counts if count})
