"""Run notebooks, and store their outputs in a form that every viewer shows.

    python -m experiments.refresh_notebooks experiments/notebooks/*.ipynb

Viewers remove SVG from a notebook that their user has not run, so each drawing is stored as a PNG.
That needs librsvg's `rsvg-convert`, and a font for the corpus' script.
"""

from __future__ import annotations

import argparse
import re
import subprocess
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import nbclient
import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_output

_DRAWING = re.compile(r"(<svg .*?</svg>)", re.DOTALL)
_WRAPPERS = re.compile(r"</?(div|section)\b[^>]*>")  # they would be cut in two


def portable(output: NotebookNode) -> Iterator[NotebookNode]:
    """What is stored of a cell's output. Progress reports are left out."""
    page = output.get("data", {}).get("text/html", "")
    if _DRAWING.search(page):
        for part in filter(None, _DRAWING.split(_WRAPPERS.sub("", page))):
            data = {"image/png": _png(part)} if _DRAWING.match(part) else {"text/html": part}
            yield new_output("display_data", data)
    elif output.get("name") != "stderr":
        yield output


def _png(svg: str) -> str:
    command = "rsvg-convert", "--background-color", "white"
    picture = subprocess.run(command, input=svg.encode(), capture_output=True, check=True).stdout
    return b64encode(picture).decode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", type=Path, nargs="+")
    with TemporaryDirectory() as folder:
        for path in parser.parse_args().notebooks:
            notebook = nbformat.read(path, 4)
            nbclient.execute(notebook, cwd=folder, record_timing=False)
            for cell in notebook.cells:
                if cell.cell_type == "code":
                    cell.outputs = [kept for output in cell.outputs for kept in portable(output)]
            nbformat.write(notebook, path)


if __name__ == "__main__":
    main()
