"""Reading a line of input as text or as a lattice, for our own models and for other toolkits'."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from adnn_torch.base.errors import require_choice
from adnn_torch.interop.segments import SegmentReader
from adnn_torch.search.linear import LinearModel
from adnn_torch.search.path_weight import weigh_paths
from adnn_torch.text.lattices.reading import INPUT_FORMATS, line_reader
from adnn_torch.translator import Translator


def source_reader(
    translator: Translator[LinearModel], input_format: str
) -> Callable[[str], list[str]]:
    """What gives the source words of a line. A model of ours is made ready for lattices."""
    require_choice("input_format", input_format, *INPUT_FORMATS)
    tokenizer = translator.tokenizers.source
    if input_format == "text":
        return tokenizer.tokenize
    if isinstance(tokenizer, SegmentReader):
        return replace(tokenizer, requires_lattices=not tokenizer.detects_lattices).tokenize
    weigh_paths(translator)
    return line_reader(tokenizer, input_format)
