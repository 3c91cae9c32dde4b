"""Warnings about a user's language model that loads, but would spoil translations."""

from __future__ import annotations

import math

from adnn_torch.base.progress import log
from adnn_torch.corpus.bitext import Text
from adnn_torch.lm.model import UNKNOWN_ID, LanguageModel
from adnn_torch.text.tokenizing.spacing import JOINED

_WITHOUT_UNK = -100.0  # the log10 probability that KenLM makes up


def warn_of_missing_unk(lm: LanguageModel, name: str) -> None:
    """Say so if the file called `name` has no probability for unknown words."""
    if math.isclose(lm.unknown_score / math.log(10), _WITHOUT_UNK, rel_tol=1e-5):
        log.warning(
            f"{name}: it has no <unk>, so each word that it lacks gets a log10 probability of "
            f"{_WITHOUT_UNK:.0f}; estimate it with one (lmplz always does; SRILM needs -unk)."
        )


def warn_of_gaps(lm: LanguageModel, target: Text, name: str) -> None:
    """Say so if the file called `name` lacks <unk>, or most of `target`'s words or its marks."""
    warn_of_missing_unk(lm, name)
    lacking = target.counts * (lm.ids(target.vocabulary) == UNKNOWN_ID)
    if 2 * lacking.sum() > target.counts.sum():
        log.warning(
            f"{name}: it lacks {lacking.sum()} of the {target.counts.sum()} target words in the "
            f"corpus, such as {target.vocabulary.word(int(lacking.argmax()))!r}; check its "
            "language, tokenisation and casing."
        )
    marked = [i for i, word in enumerate(target.vocabulary.words) if JOINED in word]
    if marked and lacking[marked].all():
        log.warning(
            f"{name}: it has no word with the tokeniser's mark, such as "
            f"{target.vocabulary.word(marked[0])!r}; estimate it from the words of "
            'system.tokenize(line, "target").'
        )
