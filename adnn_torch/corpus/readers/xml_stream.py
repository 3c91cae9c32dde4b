"""XML read one unit at a time, so that a translation memory of any size fits in memory."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from adnn_torch.base.errors import InputError
from adnn_torch.text.lines import LINE_TOO_LONG, is_too_long, open_bytes

Element = Any  # lxml has no types

# Inline elements of TMX and XLIFF that stand for the original document's formatting.
_PAIRED_CODES = ("bpt", "ept", "it", "ut", "bx", "ex", "sc", "ec")
_LONE_CODES = ("ph", "x")
_CODE_BETWEEN_WORDS = re.compile(r"(?<=\w)\0+(?=\w)")


def elements(path: Path, *names: str, event: str = "end") -> Iterator[Element]:
    """The elements of the file at `path` with any of these `names`, in any namespace.

    Each is complete at the `event` "end", and is forgotten when the next is asked for.
    """
    from lxml import etree  # here, as decoding plain text should not wait for it

    with open_bytes(path) as stream:
        tags = [f"{{*}}{name}" for name in names]
        options = {"resolve_entities": "internal", "remove_comments": True, "remove_pis": True}
        try:
            for _, element in etree.iterparse(stream, (event,), tag=tags, **options):
                yield element
                element.clear()
                for finished in (element, *element.iterancestors())[:-1]:
                    while finished.getprevious() is not None:
                        del finished.getparent()[0]
        except etree.XMLSyntaxError as error:
            cause = " ".join(error.msg.split())
            if "text node" in cause.lower():  # lxml has a limit too, which is above ours
                raise InputError(f"{path}:{error.lineno}: {LINE_TOO_LONG}") from None
            raise InputError(
                f"{path}:{max(error.lineno, 1)}: this is not well-formed XML ({cause}); mend it, "
                "or export it again."
            ) from None


def name_of(element: Element) -> str:
    """The name of `element` without its namespace."""
    return element.tag.rpartition("}")[2]


def text_of(element: Element | None, path: Path) -> str:
    """What a reader of the document sees of `element`, which is in the file at `path`."""
    if element is None:
        return ""
    text = element.text or ""
    if len(element):  # a lone code may be a line break, which must not join two words
        text = _CODE_BETWEEN_WORDS.sub(" ", "".join(_pieces(element))).replace("\0", "")
    if is_too_long(text):
        raise InputError(f"{path}:{element.sourceline}: {LINE_TOO_LONG}")
    return text


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if name_of(child) in _LONE_CODES:
            yield "\0"
        elif name_of(child) not in _PAIRED_CODES:
            yield from _pieces(child)
        yield child.tail or ""
