"""JSON Lines: an object per line, with its languages at the top or under `translation`."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers.labels import SOURCE
from adnn_torch.corpus.readers.request import BOTH, Request, Rows
from adnn_torch.text.lines import read_lines

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # which JSON can escape


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for. A list holds several references."""
    keys: list[str] = []
    for number, line in enumerate(read_lines(path, verbatim=True), 1):
        if not line.strip():
            continue
        where = f"{path}:{number}"
        record = _fields(line, where)
        # The first record decides, so that a number means one field even if the order varies.
        keys = keys or _keys(list(record), where, request)
        if not all(key in record for key in keys):
            raise request.missing(list(record), where)
        texts: list[Any] = []
        for place, key in enumerate(keys):
            is_source = place == 0 and SOURCE in request.sides
            if isinstance(record[key], list) and not is_source:
                texts += record[key][: None if request.references else 1] or [None]
            else:
                texts.append(record[key])
        texts = ["" if text is None else text for text in texts]
        if not all(isinstance(text, str) for text in texts):
            raise InputError(f"{where}: {' and '.join(keys)} must be text; {request.remedy}.")
        if "\\u" in line and any(map(_NOT_TEXT.search, texts)):
            raise InputError(f"{where}: an escape is a NUL or half a character; mend the line.")
        yield number, tuple(texts)


def _fields(line: str, where: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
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
