"""Which reader a file gets. Its extension decides, before any that compression has added."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.corpus.readers import delimited, json_lines, po, sgml, tbx, tmx, wmt_xml, xliff
from adnn_torch.corpus.readers.request import BOTH, Request, Rows
from adnn_torch.corpus.readers.xml_stream import elements, name_of
from adnn_torch.text.lines import COMPRESSED_SUFFIXES, read_lines

Reader = Callable[[Path, Request], Rows]

_BY_ROOT: dict[str, Reader] = {"tmx": tmx.read, "xliff": xliff.read, "dataset": wmt_xml.read}
_BY_ROOT |= dict.fromkeys(["mteval", "srcset", "refset", "tstset"], sgml.read)


def _read_xml(path: Path, request: Request) -> Rows:
    root = name_of(next(elements(path, "*", event="start")))
    if request.terms and root.lower() in ("martif", "tbx", "mtf"):
        return tbx.read(path, request)
    if root not in _BY_ROOT:
        raise InputError(
            f"{path}: XML that begins with <{root}> is not a supported format; give TMX, XLIFF or "
            + ("TBX, or a table." if request.terms else "WMT's XML, or one sentence per line.")
        )
    return _BY_ROOT[root](path, request)


READERS: dict[str, Reader] = {
    **dict.fromkeys(["tsv", "tab"], delimited.read_tsv),
    "csv": delimited.read_csv,
    **dict.fromkeys(["jsonl", "ndjson", "json"], json_lines.read),
    "tmx": tmx.read,
    **dict.fromkeys(["xlf", "xliff", "sdlxliff", "mqxliff", "mxliff"], xliff.read),
    **dict.fromkeys(["po", "pot"], po.read),
    **dict.fromkeys(["sgm", "sgml"], sgml.read),
    "xml": _read_xml,
}
# Text that would pass for lines of sentences. Binary formats are known by their content.
_UNSUPPORTED = {
    **dict.fromkeys(["srt", "vtt"], "subtitles"),
    **dict.fromkeys(["html", "htm", "xhtml"], "a web page"),
    **dict.fromkeys(["yaml", "yml"], "YAML"),
    **dict.fromkeys(["properties", "resx"], "a program's resources"),
    "rtf": "a word processor's document",
    "tbx": "a term base",
    "conllu": "a treebank",
}


def uncompressed_name(path: Path) -> str:
    """The name of the file at `path` without any suffix of compression."""
    return path.stem if path.suffix.lower() in COMPRESSED_SUFFIXES else path.name


def extension_of(path: Path) -> str:
    """The extension that names the format of the file at `path`, without its dot."""
    return Path(uncompressed_name(path)).suffix[1:].lower()


def reader_of(path: Path, request: Request) -> Reader | None:
    """The reader for the file at `path`, or None if it is plain text with one side of `request`."""
    extension = extension_of(path)
    if request.sides != BOTH and extension in request.languages:  # pot is also Potawatomi
        return None
    if request.terms and extension == "tbx":
        return tbx.read
    if extension in _UNSUPPORTED:
        raise InputError(
            f"{path}: this is {_UNSUPPORTED[extension]}, which is not a supported format; convert "
            "it to one sentence per line."
        )
    return READERS.get(extension, delimited.read_tsv if request.sides == BOTH else None)


def read_file(path: Path, request: Request) -> Rows:
    """The rows of the file at `path` that `request` asks for, whatever its format."""
    if reader := reader_of(path, request):
        return reader(path, request)
    return enumerate(zip(read_lines(path, verbatim=True)), 1)
