"""Warnings about text that can be read, but is probably not what the user meant."""

from __future__ import annotations

import re
from collections.abc import Sequence

from adnn_torch.data.bitext import Bitext, HeldOut
from adnn_torch.data.vocabulary import UNKNOWN, Vocabulary
from adnn_torch.progress import log

_UNSEGMENTED = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff].{11,}")


def warn_of_overlap(train: Bitext, held_out: HeldOut, name: str) -> None:
    """Sentences that the rules and language model have seen inflate scores and mislead tuning."""
    seen = {sentence.tobytes() for sentence in train.source.sentences}
    encoded = train.source.vocabulary.encode(held_out.sources)
    lines = [n for n, sentence in enumerate(encoded, 1) if sentence.tobytes() in seen]
    if lines:
        log.warning(
            f"{name}:{lines[0]}: this sentence is also in the training data, as are "
            f"{len(lines)} of the {len(held_out)} in all; they will score too well."
        )


def warn_of_unknown(vocabulary: Vocabulary, sentences: Sequence[Sequence[str]], name: str) -> bool:
    """Say so if most words are unknown, which usually means another language or tokenisation."""
    words = [word for sentence in sentences for word in sentence]
    unknown = sum(vocabulary.id(word) == UNKNOWN for word in words)
    if 2 * unknown <= len(words):
        return False
    log.warning(
        f"{name}: {unknown} of {len(words)} words are unknown to the model; check the language, "
        "and that tokenisation and casing are those of the training data."
    )
    return True


def warn_of_unsegmented(sentences: Sequence[Sequence[str]], name: str) -> bool:
    """Say so if Chinese or Japanese seems to come without spaces between its words."""
    sample = [sentence for sentence in sentences[:1000] if sentence]
    suspect = sum(any(map(_UNSEGMENTED.search, sentence)) for sentence in sample)
    if 3 * suspect <= len(sample):
        return False
    log.warning(
        f"{name}: this looks like Chinese or Japanese that is not divided into words; segment "
        "it, or train with text.tokenize=true."
    )
    return True
