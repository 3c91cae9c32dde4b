"""The stage that indexes the aligned bitext."""

from __future__ import annotations

from dataclasses import dataclass

from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Bitext
from adnn_torch.grammar.extraction import CorpusGrammar, ExtractionSettings
from adnn_torch.training.cache import Stage, Work


@dataclass(frozen=True, eq=False)
class Index(Stage):
    """Writes a `CorpusGrammar` as `index/`, with the commonest words' rules."""

    bitext: Bitext
    alignment: Ragged
    extraction: ExtractionSettings

    def build(self, work: Work) -> None:
        grammar = CorpusGrammar.build(self.bitext, self.alignment, self.extraction)
        grammar.save(work.output / "index", work.cache.threads)
