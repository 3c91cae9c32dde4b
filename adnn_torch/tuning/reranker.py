"""Tuning the reranker. The search is left as it is, so one decoding serves every iteration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from adnn_torch.base.progress import Monitor, log
from adnn_torch.evaluation.bleu import Quality
from adnn_torch.features.dense import WORDS
from adnn_torch.search.additive import DENSE, AdditiveModel
from adnn_torch.search.kbest import KBest
from adnn_torch.second_pass.mbr import consensus_bleu
from adnn_torch.second_pass.reranker import Reranker
from adnn_torch.translator import Translator
from adnn_torch.tuning.length import word_bonus
from adnn_torch.tuning.pool import Pool
from adnn_torch.tuning.tuner import Block, LinearProblem, LinearTuner, Round
from adnn_torch.tuning.tuning_set import TuningSet

MBR_SHARPNESSES = 1.0, 3.0, 10.0, 30.0, 100.0


def tune_reranker(
    translator: Translator,
    reranker: Reranker,
    tuner: LinearTuner,
    tuning: TuningSet,
    dev: TuningSet | None,
    *,
    mbr_sharpness: Sequence[float],
    seed: int,
    monitor: Monitor,
) -> tuple[list[dict[str, Quality]], int]:
    """Set the reranker's weights, and the best of the given sharpnesses, if any, for MBR.

    Returns each iteration's BLEU before MBR, and which was kept. Iteration 0 is the start.
    """
    names = translator.model.dense_names

    def lists(held_out: TuningSet) -> tuple[KBest, Pool]:
        kbest = translator.search(held_out.table, reranker.k, distinct=True)
        pool = Pool.of(kbest, held_out.statistics(kbest), names)
        return kbest, replace(pool, dense=reranker.features(kbest, translator.model))

    kbest, pool = lists(tuning)
    judged_kbest, judge = lists(dev) if dev else (kbest, pool)
    basis, free = _free_weights(reranker, translator.model)
    features = pool.dense @ basis.astype(np.float32)
    blocks = [Block(DENSE, 2), *(Block(n, r.width) for n, r in reranker.named_rescorers())]
    problem, candidates = LinearProblem(pool, features.__getitem__, blocks, free), [basis @ free]
    for iteration in range(1, tuner.iterations + 1):
        round = Round(
            iteration, np.random.default_rng([seed, iteration]), {}, monitor, translator.threads
        )
        free = tuner.optimise(problem, free, round).copy()
        if tuner.length_ratio is not None and WORDS in names:
            reach = np.abs(basis @ free).max()
            free[1] += word_bonus(pool, features @ free, features[:, 1], tuner.length_ratio, reach)
        candidates.append(basis @ free)
    pools = {"tune": pool} | ({"dev": judge} if dev else {})
    history = [{name: p.quality(p.dense @ w) for name, p in pools.items()} for w in candidates]
    bleus = [scores[list(pools)[-1]].bleu for scores in history]
    for iteration, bleu in enumerate(bleus):
        monitor.scalar(f"bleu/{list(pools)[-1]}", bleu, iteration)
    kept = tuner.iterations if tuner.select == "last" else int(np.argmax(bleus))
    best = candidates[kept]
    reranker.weights.copy_(torch.as_tensor(best))

    if mbr_sharpness:
        risks = consensus_bleu(judged_kbest, judge.dense @ best, mbr_sharpness)
        bleus = [judge.quality(expected).bleu for expected in risks]
        reranker.mbr_sharpness = mbr_sharpness[bleus.index(max(bleus))]
        reranker.mbr_pairwise = False
        log.info(f"  MBR sharpness {reranker.mbr_sharpness}")
    return history, kept


def _free_weights(reranker: Reranker, model: AdditiveModel) -> tuple[np.ndarray, np.ndarray]:
    """A basis, [weights, free], and the current coordinates: first pass, word count, rescorers.

    The first pass is weighted as a whole. Its parts were fitted to the tuning set, so tuning them
    again there would favour whichever overfits it most.
    """
    weights, first = reranker.weights.cpu().double().numpy(), len(model.total_weights)
    basis = np.zeros((len(weights), 2 + len(weights) - first))
    basis[:first, 0] = weights[:first]
    basis[:first, 1] = [name == WORDS for name in model.total_weights]
    basis[first:, 2:] = np.eye(len(weights) - first)
    return basis, np.r_[1, 0, weights[first:]]
