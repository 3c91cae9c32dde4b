"""The stages that make a named corpus' splits."""

from __future__ import annotations

from dataclasses import dataclass

from adnn_torch.corpus.named import recipes
from adnn_torch.corpus.named.demo import write_demo
from adnn_torch.corpus.named.download import Download, Source
from adnn_torch.training.cache import Stage, Work


@dataclass(frozen=True, eq=False)
class DemoCorpus(Stage):
    """The synthetic corpus."""

    def build(self, work: Work) -> None:
        write_demo(work.output)


@dataclass(frozen=True, eq=False)
class DownloadedCorpus(Stage):
    """The corpus called `name`, built by its recipe from a public source."""

    name: str
    download: Download

    def build(self, work: Work) -> None:
        source = Source(self.download, work.cache.root / "downloads" / self.name)
        recipes.build(source, work.output)
