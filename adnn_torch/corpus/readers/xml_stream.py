"""XML read one unit at a time, so that a translation memory of any size fits in memory."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from adnn_torch.base.errors import InputError
from adnn_torch.text.lines import LINE_TOO_LONG, is_too_long, open_bytes, split
from adnn_torch.text.tokenizing.scanner import is_verbatim

Element = Any  # lxml has no types

# Inline elements of TMX and XLIFF that stand for the original document's own codes.
_LONE, _ENCLOSING = ("ph", "x", "it", "ut"), ("g", "pc")
_OPENING, _CLOSING = ("bpt", "bx", "sc"), ("ept", "ex", "ec")
_BREAK = re.compile(r"(xlf:|x-)?(lb|pb|br|tab|linebreak|line_break)|<br ?/?>|\\[nt]|\s+", re.I)
_CODE_BETWEEN_WORDS = re.compile(r"(?<=[\w.,;:!?…)])\0+(?=[\w(¿¡])")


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


def language_attribute(element: Element | None) -> str:
    """The language that `element` itself declares, or "". TMX 1.1 and some tools omit `xml:`."""
    if element is None:
        return ""
    return element.get("{http://www.w3.org/XML/1998/namespace}lang") or element.get("lang", "")


def text_of(element: Element | None, path: Path, codes: bool = False) -> str:
    """What a reader of the document sees of `element`, which is in the file at `path`.

    Placeholders and formatting are dropped or, with `codes`, written as tokens that are copied.
    """
    if element is None:
        return ""
    text = element.text or ""
    if len(element):  # a placeholder that is dropped must not join two words
        text = "".join(_pieces(element, {} if codes else None))
        text = _CODE_BETWEEN_WORDS.sub(" ", text).replace("\0", "")
    if is_too_long(text):
        raise InputError(f"{path}:{element.sourceline}: {LINE_TOO_LONG}")
    return " ".join(split(text)) if codes else text


def _pieces(element: Element, ends: dict[str, str] | None) -> Iterator[str]:
    """`ends` has the closing tag that each open code needs, or is None if codes are dropped."""
    yield element.text or ""
    for child in element:
        name = name_of(child)
        if name == "cp" or (name in _LONE and _is_break(child)):  # <cp> is a control character
            yield " "
        elif name in (*_LONE, *_OPENING, *_CLOSING):
            yield "\0" * (name in ("ph", "x")) if ends is None else _token(child, ends)
        elif name in _ENCLOSING and ends is not None:
            tag = f"g{_id_of(child)}"
            yield from (f"<{tag}>", *_pieces(child, ends), f"</{tag}>")
        elif not _is_deleted(child):
            yield from _pieces(child, ends)
        yield child.tail or ""


def _is_break(code: Element) -> bool:
    kinds = (code.get(name, "") for name in ("ctype", "type", "subType"))
    return any(map(_BREAK.fullmatch, (*kinds, *_originals(code))))


def _is_deleted(mark: Element) -> bool:
    """Whether it is a deletion among the tracked changes of Trados or memoQ."""
    return mark.get("mtype", "").endswith("-deleted") or mark.get("{MQXliff}tctype") == "del"


def _originals(code: Element) -> list[str]:
    """What the file says that `code` stands for, the most exact first."""
    found = [code.text, *map(code.get, ("equiv-text", "disp", "equiv"))]
    for unit in code.iterancestors("{*}unit") if code.get("dataRef") else ():
        found[:0] = (d.text for d in unit.iter("{*}data") if d.get("id") == code.get("dataRef"))
    return [text for text in found if text]


def _token(code: Element, ends: dict[str, str]) -> str:
    """The original, such as %s or <b>, if the tokeniser keeps that whole, and else {x1} or <g1>."""
    name, key = name_of(code), _id_of(code)
    original = next(filter(is_verbatim, map(str.strip, _originals(code))), None)
    if name in _CLOSING:
        return ends.pop(key, None) or original or f"</g{key}>"
    if name in _OPENING and not original:
        ends[key] = f"</g{key}>"
        return f"<g{key}>"
    return original or f"{{{'' if key[:1].isalpha() else 'x'}{key}}}"


def _id_of(code: Element) -> str:
    """What tells `code` from the others. The two ends of a pair have the same."""
    key = next(filter(None, map(code.get, ("startRef", "rid", "i", "id", "x"))), "")
    return re.sub(r"[^\w.-]", "_", key, flags=re.ASCII)[:60]
