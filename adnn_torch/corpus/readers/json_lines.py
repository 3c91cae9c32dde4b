"""JSON Lines: an object per line, with its languages at the top or under `translation`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers.labels import SOURCE, forbids, language_fields
from adnn_torch.corpus.readers.request import BOTH, Request, Rows, Units
from adnn_torch.text.lines import CR_ALONE, read_lines

Texts = tuple[str, ...]
_Record = tuple[int, dict[str, Any]]  # a line's number, and its fields

_DECODER = json.JSONDecoder()
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # which JSON can escape


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for. A list holds several references."""
    records = _records(path, request)
    if (first := next(records, None)) is None:
        return
    # The first record decides, so that a number means one field even if the order varies.
    labels, where = list(first[1]), f"{path}:{first[0]}"
    declared = None if request.columns else language_fields(labels)
    if not (declared and (places := request.by_role(labels, where))):
        keys = _keys(labels, where, request)
        for line, record in chain([first], records):
            yield line, _texts(record, keys, f"{path}:{line}", request)
        return
    keys, both = [labels[place] for place in places], replace(request, sides=BOTH)

    def units(records: Iterable[_Record]) -> Units:
        for line, record in records:
            languages = declared([str(record.get(label) or "") for label in labels])
            yield line, languages, _texts(record, keys, f"{path}:{line}", both)

    yield from request.directed(
        units(chain([first], records)), lambda: units(_records(path, request)), path
    )


def _records(path: Path, request: Request) -> Iterator[_Record]:
    for number, line in enumerate(read_lines(path, verbatim=True), 1):
        if line.strip():
            record = _fields(line, f"{path}:{number}")
            if not (request.terms and any(forbids(k, str(v)) for k, v in record.items())):
                yield number, record


def _texts(record: dict[str, Any], keys: list[str], where: str, request: Request) -> Texts:
    texts: list[Any] = []
    for key in keys:
        if key not in record:
            raise request.missing(list(record), where)
        if isinstance(record[key], list) and (texts or SOURCE not in request.sides):
            texts += record[key][: None if request.references else 1] or [None]
        else:
            texts.append(record[key])
    if not set(map(type, texts)) <= {str, type(None)}:
        raise InputError(f"{where}: {' and '.join(keys)} must be text; {request.remedy}.")
    texts = [text or "" for text in texts]
    if not (joined := "".join(texts)).isprintable() and _NOT_TEXT.search(joined):
        raise InputError(f"{where}: an escape is a NUL or half a character; mend the line.")
    return tuple(texts)


def _fields(line: str, where: str) -> dict[str, Any]:
    try:
        record = _DECODER.decode(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        if "\r" in line.strip():
            raise InputError(f"{where}: {CR_ALONE}")
        raise InputError(
            f"{where}: this line is not one JSON object; mend it, or convert a JSON array to JSON "
            "Lines (for example with jq -c '.[]')."
        )
    if isinstance(record.get("translation"), dict):
        record.update(record.pop("translation"))
    return record


def _keys(labels: list[str], where: str, request: Request) -> list[str]:
    if places := request.places(labels, where):
        return [labels[place] for place in places]
    if request.sides != BOTH and "text" in labels:
        return ["text"]
    raise request.missing(labels, where)
