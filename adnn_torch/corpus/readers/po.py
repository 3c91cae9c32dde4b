"""gettext's PO files: messages and their translations."""

from __future__ import annotations

import codecs
import gettext
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers.labels import forbids, is_language, matching
from adnn_torch.corpus.readers.request import Request, Rows
from adnn_torch.text.lines import MAX_LINE_BYTES, open_bytes, read_lines

_SCRIPTS = {"latin": "-Latn", "Latn": "-Latn", "cyrillic": "-Cyrl"}  # as in sr@latin
_PLAIN_COMMENT = re.compile(r"\s*#(?!,|~ )")  # polib refuses some that gettext allows
_BYTE_ESCAPES = re.compile(r"\\\\|(?:\\(?:a|[0-3][0-7]{2}|x[0-9a-fA-F]{2}))+")  # polib leaves them


def read(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for, in either direction."""
    catalogue = _parsed(path)
    source, target = _languages(catalogue.metadata)
    # Messages are in English by convention, unless that is what they are translated into.
    if not source and not matching([target], ["en", "en"])[0]:
        source = "en" if target or any(matching(["en"], request.languages)) else ""
        if not request.direction((source, target)) and request.direction(("", target)):
            chosen = f", or {request.remedy}" if request.setting else ""
            raise InputError(
                f"{path}: its sources are taken to be English, and its translations are {target}; "
                f"if the sources are not, add X-Source-Language to its header{chosen}."
            )
    units = [(line, (source, target), pair) for line, pair in _messages(catalogue, request)]
    return request.directed(units, lambda: units, path)


def _languages(header: dict[str, str]) -> Iterator[str]:
    """The codes of the messages and of their translations, each "" if it is not given."""
    team = header.get("Language-Team", "").partition("<")[0].strip()  # older files have only this
    target = header.get("Language") or (team if len(team) > 3 and is_language(team) else "")
    for locale in header.get("X-Source-Language", ""), target:
        code, _, modifier = locale.partition("@")
        code = "" if code in ("C", "LANGUAGE") else code.partition(".")[0]
        yield code.partition("_")[0] + _SCRIPTS[modifier] if modifier in _SCRIPTS else code


def _messages(catalogue: Any, request: Request) -> Rows:
    one = _singular_form(catalogue.metadata)
    for entry in catalogue:
        if not entry.msgid or entry.obsolete:
            continue
        line, forms = max(entry.linenum, 1), entry.msgstr_plural
        is_sound = not (entry.fuzzy or forbids("flags", ",".join(entry.flags)))
        yield line, (entry.msgid, forms.get(one, entry.msgstr) if is_sound else "")
        # Only with two forms is it known which translates the plural.
        if entry.msgid_plural and (len(forms) == 2 or request.to_translate):
            plural = forms.get(1 - one, "") if is_sound and len(forms) == 2 else ""
            yield line, (entry.msgid_plural, plural)


def _singular_form(header: dict[str, str]) -> int:
    """The number of the form for one thing. Arabic's first form is for none."""
    formula = header.get("Plural-Forms", "").partition("plural=")[2].partition(";")[0]
    try:
        return gettext.c2py(formula)(1)
    except (ValueError, ArithmeticError):  # absent, or still the template's
        return 0


def _parsed(path: Path) -> Any:
    import polib

    with open_bytes(path) as stream:
        encoding = polib.detect_encoding(stream.read(MAX_LINE_BYTES) + b"\n")

    def unescaped(escapes: re.Match[str]) -> str:
        return polib.escape(codecs.escape_decode(escapes[0])[0].decode(encoding, "replace"))

    lines = (  # polib would also end a line at U+2028 and the like
        "" if _PLAIN_COMMENT.match(line) else " ".join(line.splitlines())
        for line in read_lines(path, verbatim=True, encoding=encoding)
    )
    text = _BYTE_ESCAPES.sub(unescaped, "\n".join(lines))
    try:
        return polib.pofile(text + "\n", encoding=encoding)
    except OSError as error:
        line = "".join(re.findall(r"line (\d+)", str(error)))
        raise InputError(f"{path}:{line}: this is not valid PO; check it with msgfmt.") from None
