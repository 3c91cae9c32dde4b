"""The stage that translates a held-out split."""

from __future__ import annotations

from dataclasses import dataclass

from adnn_torch.base.files import write_lines
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.training.cache import Stage, Work
from adnn_torch.training.stages.blueprint import Blueprint

OUTPUT = "output.txt"


@dataclass(frozen=True, eq=False)
class Translation(Stage):
    """Writes the system's best translations of the `sentences` of `split`, detokenised."""

    system: Blueprint
    split: str
    sentences: HeldOut

    def build(self, work: Work) -> None:
        translator = self.system.translator(work.cache.threads)
        table = self.system.corpus.table(self.split, self.sentences, work.cache)
        best = translator.decode(table).best()
        write_lines(work.output / OUTPUT, map(translator.tokenizers.target.detokenize, best))
