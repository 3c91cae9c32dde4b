"""The stage that translates monolingual text into the source language (Sennrich et al. 2016)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from adnn_torch.base.files import map_arrays, read_json, write_arrays, write_json
from adnn_torch.base.progress import log, track
from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.bitext import Bitext, HeldOut, Text, TextBuilder
from adnn_torch.evaluation.choices import metric_of
from adnn_torch.features.dense import CHARACTERS, INITIAL_WEIGHTS
from adnn_torch.search.derivation import word_links
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.store.description import Description, assemble
from adnn_torch.text.source import Source
from adnn_torch.text.vocabulary import Vocabulary
from adnn_torch.training.cache import Cache, Stage, Work
from adnn_torch.training.stages.corpus import Corpus
from adnn_torch.tuning.division import at_most
from adnn_torch.tuning.first_pass import FirstPassTuning
from adnn_torch.tuning.linear.mira import Mira
from adnn_torch.tuning.loop import tune
from adnn_torch.tuning.tuning_set import TuningSet

_POP_LIMIT, _TUNING_SENTENCES, _ITERATIONS = 30, 500, 3
_SENTENCES_PER_BATCH = 2000


@dataclass(frozen=True, eq=False)
class BackTranslation(Stage):
    """Writes a source side for each sentence of `text`, and the links between the two.

    The translator is a linear first pass of the `corpus` in reverse. It is tuned for chrF, which is
    informative on any corpus.
    """

    corpus: Corpus
    tuning: HeldOut
    text: Text

    def build(self, work: Work) -> None:
        first_pass, sources, links = self._first_pass(work.cache), TextBuilder(), []
        count = len(self.text.sentences)
        for first in track(range(0, count, _SENTENCES_PER_BATCH), "back-translation"):
            batch = self.text.take(np.arange(first, min(first + _SENTENCES_PER_BATCH, count)))
            best = first_pass.search(first_pass.extract(batch.words()))
            for words in best.table.target_vocabulary.spell(best.words):
                sources.add(words)
            links.append(word_links(best))
        made, joined = sources.finish(), Ragged.concatenate(links)
        write_json(work.output / "words.json", made.vocabulary.own_words)
        write_arrays(work.output / "source", vars(made.sentences))
        write_arrays(work.output / "links", vars(Ragged(joined.values[:, ::-1], joined.offsets)))

    def pairs(self, cache: Cache) -> tuple[Bitext, Ragged]:
        """The pairs and their alignment, built or found in the cache."""
        folder, count = cache.result("back-translation", self).path, len(self.text.sentences)
        sentences, links = (Ragged(**map_arrays(folder / name)) for name in ("source", "links"))
        source = Text(Vocabulary(read_json(folder / "words.json")), sentences)
        return Bitext(source, self.text, np.arange(count), count), links

    def _first_pass(self, cache: Cache) -> FirstPass:
        corpus, sample = self.corpus.reversed(cache), at_most(self.tuning, _TUNING_SENTENCES)
        description = Description(INITIAL_WEIGHTS | {CHARACTERS: 0.0}, {}, None, _POP_LIMIT)
        parts = description, corpus.grammar, corpus.lms, corpus.tokenizers
        first_pass = assemble(*parts, device=torch.device("cpu"), threads=cache.threads).first_pass
        sources = [Source(next(filter(None, references), [])) for references in sample.references]
        turned = HeldOut(sources, [[words] for words in sample.source_words])
        sentences = TuningSet(turned, first_pass.table(sources), metric_of("chrf"))
        tuning = FirstPassTuning(first_pass, Mira(_ITERATIONS), sentences, untuned=True)
        score = tune(tuning, threads=cache.threads).scores["tune"].score
        log.info(f"  the reverse system has chrF {score:.2f} on tune")
        return first_pass
