"""HTML that shows in a notebook, and saves as a file that runs no script and fetches nothing."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from pathlib import Path

from adnn_torch.base.files import write_lines


@dataclass(frozen=True, repr=False)
class Page:
    """Shows itself in a notebook, and saves as one file."""

    body: str
    title: str = "Derivations"
    colour_scheme: str = "light"  # "light dark" if the body suits both

    def save(self, path: Path | str) -> None:
        """Write the page as one HTML file, which needs nothing else."""
        head = (
            f'<!DOCTYPE html><html><head><meta charset="utf-8"><title>{escape(self.title)}</title>'
            '<meta http-equiv="Content-Security-Policy" '
            "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta name="color-scheme" content="{self.colour_scheme}">'
            '</head><body style="font-family:sans-serif;margin:1.5em">'
        )
        write_lines(Path(path), [head, self.body, "</body></html>"])

    def _repr_html_(self) -> str:
        return self.body
