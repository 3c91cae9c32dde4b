"""The stages that align and index a bitext, and all that decides a sentence's rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adnn_torch.base.files import write_arrays
from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.aligner import (
    AlignmentSettings,
    Direction,
    align,
    directions,
    sample,
    symmetrised,
)
from adnn_torch.corpus.bitext import Bitext, HeldOut
from adnn_torch.corpus.word_lists import with_whole_entries
from adnn_torch.grammar.extraction import CorpusGrammar, ExtractionSettings
from adnn_torch.grammar.table import RuleTable
from adnn_torch.lm.model import BINARY_NAME, LanguageModel
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.search.model import LinearModel
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.training.cache import Cache, Fingerprinted, Stage, Stored, Work
from adnn_torch.training.cluster import Cluster
from adnn_torch.training.stages.language_model import EstimatedLm, FurtherLm

_USUAL_ORDER = 4


@dataclass(frozen=True, eq=False)
class Alignment(Stage):
    """Writes the two arrays of a `Ragged` that has each pair's links."""

    bitext: Bitext
    settings: AlignmentSettings

    def build(self, work: Work) -> None:
        address, threads = work.cache.cluster, work.cache.threads
        if address:
            with Cluster(address, (self.settings, threads)) as cluster:
                links = symmetrised(self.bitext, *cluster.map(_sample, directions(self.bitext)))
        else:
            links = align(self.bitext, self.settings, threads)
        write_arrays(work.output, vars(with_whole_entries(links, self.bitext)))


def _sample(state: tuple[AlignmentSettings, int], direction: Direction) -> np.ndarray:
    return sample([direction], *state)[0]


@dataclass(frozen=True, eq=False)
class Index(Stage):
    """Writes a `CorpusGrammar` as `index/`, with the commonest words' rules."""

    bitext: Bitext
    alignment: Ragged
    extraction: ExtractionSettings

    def build(self, work: Work) -> None:
        grammar = CorpusGrammar.build(self.bitext, self.alignment, self.extraction)
        grammar.save(work.output / "index", work.cache.threads)


@dataclass(frozen=True, eq=False)
class Corpus(Fingerprinted):
    """An input of every stage that extracts rules. Its files are opened once."""

    bitext: Bitext
    alignment: Ragged
    tokenizers: Tokenizers
    extraction: ExtractionSettings
    index: Stored
    lm: Stored
    lm_order: int | None  # None if the model is the user's, and cannot be estimated again
    further_lms: Sequence[FurtherLm] = ()

    def without(self, fold: np.ndarray, name: str, cache: Cache) -> Corpus:
        """The corpus that lacks the pairs in `fold`, and does not know the words only they have."""
        rows = np.setdiff1d(np.arange(len(self.bitext)), fold)
        bitext, alignment, lm = (
            self.bitext.take(rows).forgetting(),
            self.alignment.take(rows),
            self.lm,
        )
        index_stage = Index(bitext, alignment, self.extraction)
        index = cache.result(f"index without {name}", index_stage)
        if self.lm_order:
            lm_stage = EstimatedLm.of(bitext, self.lm_order, keep_arpa=False)
            lm = cache.result(f"lm without {name}", lm_stage)
        unseen = self.bitext.target.take(fold)
        further = [  # the first model stands in for one whose text lies wholly in the fold
            model.without(unseen, name, cache) or FurtherLm(model.name, lm)
            for model in self.further_lms
        ]
        return replace(
            self, bitext=bitext, alignment=alignment, index=index, lm=lm, further_lms=further
        )

    def reversed(self, cache: Cache) -> Corpus:
        """The corpus from target to source, with one language model of its own."""
        bitext = replace(self.bitext, source=self.bitext.target, target=self.bitext.source)
        links, order = self.alignment.values[:, ::-1], self.lm_order or _USUAL_ORDER
        links = links[np.lexsort((links[:, 1], links[:, 0], self.alignment.rows))]
        alignment = Ragged(links, self.alignment.offsets)
        index = cache.result("reversed index", Index(bitext, alignment, self.extraction))
        lm = cache.result("reversed lm", EstimatedLm.of(bitext, order, keep_arpa=False))
        tokenizers = Tokenizers(self.tokenizers.target, self.tokenizers.source)
        return Corpus(bitext, alignment, tokenizers, self.extraction, index, lm, order)

    @cached_property
    def grammar(self) -> CorpusGrammar:
        return CorpusGrammar.load(self.index.path / "index", self.extraction)

    @cached_property
    def lms(self) -> list[LanguageModel]:
        folders = self.lm, *(model.files for model in self.further_lms)
        return [LanguageModel(folder.path / BINARY_NAME) for folder in folders]

    def extractor(self, threads: int) -> FirstPass[LinearModel]:
        """A first pass without weights, for its rule tables."""
        return FirstPass(self.grammar, self.lms, LinearModel({}), self.tokenizers, threads=threads)

    def table(self, split: str, sentences: HeldOut, cache: Cache) -> RuleTable:
        """The rules of a held-out split, which are extracted once for all the steps of a run."""
        if sentences.digest not in self._tables:
            with cache.uncached(f"rules for {split}"):
                table = self.extractor(cache.threads).table(sentences.sources)
            self._tables[sentences.digest] = table
        return self._tables[sentences.digest]

    @cached_property
    def _tables(self) -> dict[str, RuleTable]:
        return {}
