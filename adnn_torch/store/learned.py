"""The files of what a system has been given since its training: learned pairs, and a glossary."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from adnn_torch.base.files import write_json
from adnn_torch.base.held_file import HeldFile
from adnn_torch.base.ragged import Ragged
from adnn_torch.learning.memory import Memory
from adnn_torch.learning.pairs import Pairs
from adnn_torch.search.first_pass import FirstPass

LEARNED_FILES = _TEXTS, _ARRAYS, _GLOSSARY = "learned.json", "learned.npz", "glossary.json"
_ROWS = "source", "target", "links"
_TERMS = "source_lexical", "target_lexical"
_LISTS = "texts", "new_source_words", "new_target_words"


def save_learned(first_pass: FirstPass, folder: Path, with_glossary: bool) -> None:
    if with_glossary and first_pass.glossary:
        write_json(folder / _GLOSSARY, first_pass.glossary.translations)
    if first_pass.memory:
        fields = vars(first_pass.memory.pairs)
        write_json(folder / _TEXTS, {name: fields[name] for name in _LISTS})
        arrays = {name: fields[name] for name in _TERMS}
        for name in _ROWS:
            arrays |= {name: fields[name].values, f"{name}_offsets": fields[name].offsets}
        np.savez(folder / _ARRAYS, **arrays)


def load_learned(first_pass: FirstPass, files: Mapping[str, HeldFile]) -> None:
    """Give `first_pass` whatever `save_learned` has put among a model's `files`."""
    if _TEXTS in files:
        lists = json.loads(files[_TEXTS].read_bytes())
        with files[_ARRAYS].named() as path, np.load(path, allow_pickle=False) as arrays:
            fields = {name: arrays[name] for name in _TERMS} | lists
            fields |= {name: Ragged(arrays[name], arrays[f"{name}_offsets"]) for name in _ROWS}
        first_pass.memory = Memory.of(first_pass.grammar, Pairs(**fields))
    if _GLOSSARY in files:
        first_pass.use_glossary(dict(json.loads(files[_GLOSSARY].read_bytes())))
        first_pass.saves_glossary = True
