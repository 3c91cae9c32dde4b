"""A system between two steps of a run, and the stage that translates with it."""

from __future__ import annotations

from dataclasses import dataclass, field

import torch

from adnn_torch.base.checkpoints import load_tensors
from adnn_torch.base.files import write_lines
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.store.description import Description, assemble
from adnn_torch.training.cache import Backend, Fingerprinted, Stage, Stored, Work
from adnn_torch.training.stages.corpus import Corpus
from adnn_torch.training.stages.feature import STATE, Fitted
from adnn_torch.translator import Decoded, Translator

OUTPUT = "output.txt"


@dataclass(frozen=True, eq=False)
class Snapshot(Fingerprinted):
    """A description, with the cached results that `assemble` needs beside it."""

    description: Description
    corpus: Corpus
    fitted: dict[str, Fitted] = field(default_factory=dict)  # the description's modules
    tuned: Stored | None = None  # the result of the last step that tuned the first pass
    backend: Backend | None = None  # None while torch computes nothing, so the CPU serves

    def translator(self, threads: int) -> Translator:
        """A new translator, which the caller may change."""
        return assemble(
            self.description,
            self.corpus.grammar,
            self.corpus.lms,
            self.corpus.tokenizers,
            device=self.backend.device if self.backend else torch.device("cpu"),
            modules={name: fitted.module() for name, fitted in self.fitted.items()},
            tuned=load_tensors(self.tuned.path / STATE)[0] if self.tuned else {},
            threads=threads,
        )


@dataclass(frozen=True, eq=False)
class Translation(Stage):
    """Writes the system's best translations of the `sentences` of `split`, detokenised."""

    system: Snapshot
    split: str
    sentences: HeldOut

    def build(self, work: Work) -> None:
        translator = self.system.translator(work.cache.threads)
        tokenizers, sources = translator.first_pass.tokenizers, self.sentences.sources
        if tokenizers.source.raw and not any(source.lattice for source in sources):
            lines = translator.translate([translator.read(source.text) for source in sources])
        else:  # the rules that earlier steps extracted still serve
            table = self.system.corpus.table(self.split, self.sentences, work.cache)
            lines = Decoded(sources, *translator.decode_table(table)).best()
        write_lines(work.output / OUTPUT, lines)
