"""Learning a run's tokenisers from its training text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import regex

from adnn_torch.base.progress import log
from adnn_torch.text.tokenizer import Tokenizer, Tokenizers
from adnn_torch.text.tokenizing.scanner import SOUTHEAST_ASIAN
from adnn_torch.text.tokenizing.subwords import Subwords
from adnn_torch.training.config import TextConfig

Rows = Callable[[], Iterable[Sequence[str]]]  # reads the training pairs from their start

_SAMPLE = 2000  # pairs
_SOUTHEAST_ASIAN_RUN = regex.compile(f"{SOUTHEAST_ASIAN}+", regex.V1)
_LONGEST_MEAN_WORD = 12  # in characters; longer runs are clauses


def learn_tokenizers(text: TextConfig, languages: tuple[str, str], rows: Rows) -> Tokenizers:
    """`languages` are the two sides' codes. Truecasing and subwords read all the pairs."""
    tokenizers = Tokenizers(*(Tokenizer(code, text.tokenize, text.case) for code in languages))
    sample = list(islice(rows(), _SAMPLE))
    for side, tokenizer in enumerate(tokenizers):
        lines = [row[side] for row in sample]
        tokenizer.learn_spaces(lines)
        if text.case == "truecase":
            tokenizer.learn_case(row[side] for row in rows())
        if not text.subwords and _needs_subwords(lines, text.tokenize):
            log.warning(
                f"the {tokenizer.language} side is Thai, Khmer, Lao or Burmese, whose words "
                "cannot be found without subwords; set text.subwords, for example to 4000."
            )
    if text.subwords:
        counts: Counter[str] = Counter()
        for row in rows():
            for tokenizer, line in zip(tokenizers, row, strict=False):
                counts.update(tokenizer.whole_words(line))
        subwords = Subwords.learn(counts, text.subwords, text.split_below)
        for tokenizer in tokenizers:
            tokenizer.subwords = subwords
    return tokenizers


def _needs_subwords(lines: Sequence[str], raw: bool) -> bool:
    """Whether the text is mostly in a script that has neither spaces nor a segmenter here."""
    runs = [run for line in lines for run in _SOUTHEAST_ASIAN_RUN.findall(line)]
    letters = sum(map(len, runs))
    is_undivided = raw or letters > _LONGEST_MEAN_WORD * len(runs)
    return is_undivided and 2 * letters > sum(map(len, lines))
