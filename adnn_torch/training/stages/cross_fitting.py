"""K-best lists for the training corpus, each fold decoded by a system that has not seen it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import torch

from adnn_torch.base.checksums import seal, verified
from adnn_torch.base.devices import using_threads
from adnn_torch.base.files import atomic, map_arrays, read_json, write_json
from adnn_torch.base.progress import log, track
from adnn_torch.corpus.bitext import Bitext, HeldOut
from adnn_torch.evaluation.bleu import Bleu
from adnn_torch.evaluation.choices import MetricChoice, metric_of
from adnn_torch.features.base import FittedModule
from adnn_torch.search.additive import AdditiveModel, Feature
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.text.source import Source
from adnn_torch.training.cache import Cache, Stage, Work
from adnn_torch.training.cluster import Cluster
from adnn_torch.training.stages.feature import FitInputs, Fitted, Fitting
from adnn_torch.training.stages.snapshot import Snapshot
from adnn_torch.tuning.shards import load_shard, save_shard
from adnn_torch.tuning.tuner import Shard
from adnn_torch.tuning.tuning_set import TuningSet

_LONGEST_STRETCH, _BLOCK = 10_000, 200  # in sentence pairs


@dataclass(frozen=True, eq=False)
class CrossFitting:
    """The settings under `cross_fit`, the system that decodes the folds, and what fitted it."""

    decoder: Snapshot
    fit_inputs: FitInputs
    folds: int
    sentences: int
    nbest: int
    shard: int

    def shards(
        self, system: Snapshot, model: AdditiveModel, cache: Cache
    ) -> tuple[list[Shard], list[float]]:
        """The shards for training `model`, which is `system`'s; and each fold's BLEU."""
        self._warn_of_leaks(model)
        corpus, metric = system.corpus, metric_of(system.description.metric)
        designs = {n: system.fitted[n].design for n, f, _ in model.blocks() if _refitted(n, f)}
        vocabularies = corpus.bitext.source.vocabulary, corpus.bitext.target.vocabulary
        shards: list[Shard] = []
        bleus = []
        folds = _folds(corpus.bitext, self.folds, self.sentences)
        for number, (fold, decoded) in enumerate(track(list(folds), "folds"), 1):
            label, refitted = f"fold {number}", {}
            rest = corpus.without(fold, label, cache)
            for name, design in designs.items():
                fitting = Fitting(design, replace(self.fit_inputs, corpus=rest))
                state = cache.result(f"feature {name} without {label}", fitting)
                refitted[name] = Fitted(design, state)
            features = {name: refitted.get(name, f) for name, f in self.decoder.fitted.items()}
            decoder = replace(self.decoder, corpus=rest, fitted=features)
            stage = Fold(decoder, refitted, corpus.bitext.take(decoded), self.nbest, self.shard)
            folder = cache.result(label, stage).path
            for shard in sorted(folder.glob("shard-*")):
                load = partial(load_shard, shard, model, metric, *vocabularies, corpus.tokenizers)
                shards.append(Shard(len(map_arrays(shard / "pool")["offsets"]) - 1, load))
            bleus.append(read_json(folder / "bleu.json"))
            log.debug(f"  {label}: BLEU {bleus[-1]:.2f} on {len(decoded)} sentences")
        if sentences := sum(shard.sentences for shard in shards):
            log.info(
                f"  decoded {sentences} training sentences in folds: BLEU {np.mean(bleus):.2f}"
            )
        return shards, bleus

    def _warn_of_leaks(self, model: AdditiveModel) -> None:
        if self.decoder.corpus.lm_order is None:
            log.warning(
                "lm.file cannot be estimated again per fold; if it has seen the bitext, set "
                "cross_fit.sentences=0."
            )
        if any(lm.text is None for lm in self.decoder.corpus.further_lms):
            log.warning(
                "lm.further cannot be estimated again per fold; if it has seen the bitext, give "
                "its text as lm.text, or set cross_fit.sentences=0."
            )
        if not all(f.is_frozen for name, f, _ in model.blocks() if name in self.decoder.fitted):
            log.warning(
                "an earlier step's network decodes the folds, and may have trained on them."
            )


@dataclass(frozen=True, eq=False)
class Fold(Stage):
    """Writes the `nbest`-best lists of `pairs` in shards of `shard` sentences, and their BLEU.

    Neither `decoder` nor the `refitted` features, whose values the shards keep, have seen them.
    """

    decoder: Snapshot
    refitted: dict[str, Fitted]
    pairs: Bitext
    nbest: int
    shard: int

    def build(self, work: Work) -> None:
        jobs, count = [], -(-len(self.pairs) // self.shard)
        for number, rows in enumerate(np.array_split(np.arange(len(self.pairs)), count)):
            pairs = self.pairs.take(rows)
            sources = list(map(Source, pairs.source.words()))
            held_out = HeldOut(sources, [[words] for words in pairs.target.words()])
            jobs.append((held_out, (work.scratch / f"shard-{number:05}").absolute()))
        features = {name: cast(Feature, f.module()) for name, f in self.refitted.items()}
        devices = (fitted.design.backend.device for fitted in self.refitted.values())
        first_pass = self.decoder.translator(work.cache.threads).first_pass
        device = next(devices, first_pass.model.device)
        state = first_pass, features, device, self.nbest, self.decoder.description.metric
        missing = [job for job in jobs if not verified(job[1], job[1].name)]
        with Cluster(work.cache.cluster, state, device.type == "cuda") as cluster:
            list(cluster.map(_decode_shard, missing))
        total = np.sum([read_json(folder / "bleu_statistics.json") for _, folder in jobs], 0)
        write_json(work.output / "bleu.json", float(Bleu().score(total)))
        for _, folder in jobs:
            folder.rename(work.output / folder.name)


def _refitted(name: str, feature: Feature) -> bool:
    if type(feature).fit is FittedModule.fit or feature.refitted_per_fold is False:
        return False
    if not feature.is_frozen:
        remedy = "move the parameters that tuning trains into a feature of their own"
    elif feature.refitted_per_fold or feature.width == 1:
        return True
    else:
        remedy = "set its refitted_per_fold = True if each fit gives its columns the same meaning"
    log.warning(
        f"the feature {name} was fitted on the sentences that cross-fitting decodes, and may get "
        f"too much weight; {remedy}, or accept that with refitted_per_fold = False."
    )
    return False


def _folds(bitext: Bitext, folds: int, sentences: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each fold's pairs, and those of them that are decoded.

    Folds are consecutive, because neighbouring sentences of a document resemble each other more
    than test sentences would. But a long stretch of a large corpus may be a whole domain, so there
    a fold is blocks from all over it. Each needs its own system, so only those needed are used.
    A duplicate is in the fold of its first copy, and only that one is decoded. Each file is
    divided by itself, so that every system knows them all, and a word list is in no fold.
    """
    first_copies = bitext.first_copies()
    distinct = np.unique(first_copies)
    distinct = distinct[~bitext.is_entry[distinct]]
    if (folds := min(folds, len(distinct))) < 2:
        return
    origins, blocks = bitext.origins[distinct], list[np.ndarray]()
    for own in (distinct[origins == origin] for origin in np.unique(origins)):
        count = folds if len(own) <= folds * _LONGEST_STRETCH else len(own) // _BLOCK
        blocks += np.array_split(own, count)
    for number in range(folds):
        fold = np.concatenate(blocks[number::folds])
        if not len(fold):
            return
        # A few sentences left over are not worth a system, and would get a whole shard's batches.
        if number and sentences <= len(fold) // 10:
            return
        decoded = fold[np.linspace(0, len(fold) - 1, min(sentences, len(fold))).astype(int)]
        yield np.flatnonzero(np.isin(first_copies, fold)), decoded
        sentences -= len(fold)


def _decode_shard(
    state: tuple[FirstPass, dict[str, Feature], torch.device, int, MetricChoice],
    job: tuple[HeldOut, Path],
) -> None:
    (first_pass, features, device, k, metric), (held_out, folder) = state, job
    with using_threads(first_pass.threads), atomic(folder) as scratch:
        pairs = TuningSet(held_out, first_pass.table(held_out.sources), metric_of(metric))
        kbest = first_pass.search(pairs.table, k, distinct=True)
        save_shard(pairs.pool_of(first_pass, kbest), features, device, scratch)
        best = kbest.top(1)
        for_bleu = pairs.references.statistics(Bleu(), best.words, best.offsets)
        write_json(scratch / "bleu_statistics.json", for_bleu.sum(0).tolist())
        seal(scratch, folder.name)
