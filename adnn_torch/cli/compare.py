"""What `adnn-compare` does with its command line."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.display.comparison import table_files
from adnn_torch.evaluation.choices import chosen_metric
from adnn_torch.training.compared_text import GivenText
from adnn_torch.training.comparing import argument_of, compare_arguments


def compare(options: Namespace) -> None:
    """Print the table, and write the files that are asked for."""
    arguments = [argument_of(typed) for typed in options.systems]
    files = options.reference, options.source, options.training_text
    given = GivenText(*files, options.tokenize, options.lowercase)
    read = [*(argument.output for argument in arguments), *options.reference, *files[1:]]
    _refuse_overwriting(options, [path for path in read if isinstance(path, Path)])
    metric = options.metric and chosen_metric(options.metric)
    comparison = compare_arguments(arguments, options.split, options.metrics, metric, given)
    print(comparison, flush=True)
    if options.output:
        comparison.write(options.output)
    if options.html:
        comparison.page(options.sentences).save(options.html)


def _refuse_overwriting(options: Namespace, read: Sequence[Path]) -> None:
    written = dict.fromkeys(table_files(options.output) if options.output else (), "--output")
    if page := options.html:
        written[page] = "--html"
    for path, option in written.items():
        if path.is_file() and any(other.exists() and path.samefile(other) for other in read):
            raise InputError(f"{path} is being compared, and would be lost; change {option}.")
    # Where the page's name has been forgotten, --html takes the first system for it.
    has_text = page and page.is_file() and page.stat().st_size
    if page and (page.is_dir() or (has_text and page.suffix.lower() not in (".html", ".htm"))):
        raise InputError(f"{page} exists and is not a page; give a name, as in --html page.html.")
