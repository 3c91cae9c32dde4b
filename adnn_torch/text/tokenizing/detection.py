"""Telling ordinary text from text that has been tokenised, and cased text from other."""

from __future__ import annotations

from collections.abc import Sequence

import regex

from adnn_torch.text.tokenizing.scanner import UNSPACED

_STOP = r"[\p{Sentence_Terminal},،]"  # not ; or :, which tokenisers' escapes end with
_ATTACHED = regex.compile(rf"\p{{L}}[\p{{L}}\p{{M}}]{_STOP}(?!\S)", regex.V1)
_DETACHED = regex.compile(rf"\s{_STOP}(?!\S)", regex.V1)
_UNSPACED_RUN = regex.compile(f"{UNSPACED}+", regex.V1)
_LONGEST_MEAN_WORD = 5  # in characters of an unspaced script; longer runs are clauses


def looks_raw(lines: Sequence[str]) -> bool:
    """Whether punctuation clings to the words of these lines, or no spaces divide them.

    Where there is hardly any punctuation, as in titles or a word list, capitals decide.
    """
    text = "\n".join(lines)
    runs = [*map(len, _UNSPACED_RUN.findall(text))]
    if 3 * sum(runs) > len(text) and sum(runs) > _LONGEST_MEAN_WORD * len(runs):
        return True
    attached, detached = len(_ATTACHED.findall(text)), len(_DETACHED.findall(text))
    return attached > detached if 20 * (attached + detached) > len(lines) else has_case(lines)


def has_case(lines: Sequence[str]) -> bool:
    """Whether a fair share of the lines begin with a capital, and most letters are small."""
    initials = (next(filter(str.isalpha, line), "") for line in lines)
    text = "".join(lines)
    is_small = sum(map(str.islower, text)) > sum(map(str.isupper, text))
    return is_small and 10 * sum(map(str.isupper, initials)) > len(lines)
