"""The pairs to learn, from a file in any corpus format."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.corpus.pair_checks import checked_rows
from adnn_torch.corpus.readers.request import Request
from adnn_torch.corpus.split_files import SplitFiles
from adnn_torch.text.tokenizer import Tokenizers


class Example(NamedTuple):
    """A pair to learn, and the place that an error about it names."""

    source: str
    target: str
    where: str


def examples_in(path: Path, tokenizers: Tokenizers) -> list[Example]:
    """A file's pairs. Those with an empty side are skipped and counted, as in training."""
    languages = tokenizers.source.language or "src", tokenizers.target.language or "tgt"
    request = Request(languages, with_codes=True)
    files, examples, empty = SplitFiles([path], request=request), [], []
    for number, (source, *targets) in enumerate(checked_rows(files, None, None)):
        if len(targets := [*filter(str.strip, targets)]) > 1:
            raise InputError(
                f"{files.place(number)}: {len(targets)} translations; keep only the source and "
                "its correction, or add a header that names those two `source` and `target`."
            )
        if source.strip() and targets:
            examples.append(Example(source, targets[0], files.place(number)))
        elif source.strip() or targets:
            empty.append(number)
    if empty:
        log.warning(
            f"{files.place(empty[0])}: an empty side; such pairs were skipped: {len(empty)}."
        )
    if not examples:
        log.warning(f"{path}: there are no pairs in it, so nothing was learned.")
    return examples
