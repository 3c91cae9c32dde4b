"""The corpora and directions on which defaults are chosen, and whose test scores are published."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from adnn_torch.base.files import digest, write_lines
from adnn_torch.corpus.split_files import find_split
from adnn_torch.evaluation.metrics import Scoring
from adnn_torch.text.lines import read_lines
from adnn_torch.training.fingerprint import package_fingerprint
from experiments.training import located_corpus

# A small corpus gains more from its pairs in training than in tuning.
_TUNING_SHARE, _MOST_TUNING_PAIRS = 0.05, 2000


@dataclass(frozen=True)
class Task:
    """A named corpus with its `settings`. BLEU has the same tokeniser whatever a run's text is."""

    corpus: str
    settings: dict[str, Any] = field(default_factory=dict)
    scoring: Scoring = field(default_factory=lambda: Scoring("13a"))
    metric: str = "bleu"  # in which its scores are published
    monolingual: Callable[[Path], list[str]] | None = None  # from the corpus' folder

    def arguments(self, settings: list[str], folder: Path) -> Namespace:
        """The command line for its runs under `folder`, with further `settings`."""
        folder /= package_fingerprint()[:8]  # so that no run is of other code
        own = [f"{key}={value}" for key, value in self.settings.items()]
        arguments = Namespace(corpus=self.corpus, settings=[*own, *settings], folder=folder)
        if self.monolingual:
            lines = self.monolingual(located_corpus(arguments)[1])
            write_lines(path := folder / "monolingual" / digest(lines)[:8], lines)
            arguments.settings.append(f"data.monolingual={path}")
        return arguments


def of_size(pairs: int) -> dict[str, Any]:
    """The settings for someone who has only so many pairs, and must spare some for tuning."""
    tuning = min(round(_TUNING_SHARE * pairs), _MOST_TUNING_PAIRS)
    return {"data.train.lines": pairs - tuning, "data.tune.lines": tuning}


def _rest_of_tanaka(folder: Path) -> list[str]:
    return list(read_lines(find_split(folder, "train", "ja", "en")[1]))[5000:]


def _cherokee(folder: Path) -> list[str]:
    return list(read_lines(folder / "monolingual.chr"))


AMERICAS = "aym", "cni", "hch", "shp"
SUITE = {
    "chr-en": Task("chren"),
    "en-chr": Task("chren", {"data.src": "en", "data.tgt": "chr"}),
    **{code: Task("americas", {"data.tgt": code}, metric="chrf") for code in AMERICAS},
    "tanaka-5k": Task("tanaka", of_size(5000), Scoring()),
    "tanaka-45k": Task("tanaka", {}, Scoring()),
}
TASKS = SUITE | {
    "tanaka-5k-mono": replace(SUITE["tanaka-5k"], monolingual=_rest_of_tanaka),
    "en-chr-mono": replace(SUITE["en-chr"], monolingual=_cherokee),
}
