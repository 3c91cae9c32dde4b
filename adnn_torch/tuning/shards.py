"""K-best pools on disk, so that training on a whole corpus needs the memory of one shard."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy import sparse

from adnn_torch.base.files import map_arrays, write_arrays
from adnn_torch.base.ragged import Ragged
from adnn_torch.evaluation.protocol import Metric
from adnn_torch.features.base import RuleFeature, values_to_keep
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.value_cache import Values, keep
from adnn_torch.features.words.feature import WordFeature
from adnn_torch.grammar.table import Rules, RuleTable, Sites
from adnn_torch.search.additive import AdditiveModel, Feature
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.text.vocabulary import Vocabulary
from adnn_torch.tuning.pool import Pool


def save_shard(
    pool: Pool, refitted: Mapping[str, Feature], device: torch.device, folder: Path
) -> None:
    """Keep the rules that the pool uses, and the values that the fold's own features give them."""
    pool = pool.with_word_values({n: f for n, f in refitted.items() if isinstance(f, WordFeature)})
    table, *uses = pool.table.restricted(*pool.use_values.T)
    pool = replace(pool, table=table, use_values=np.stack(uses, 1).astype(np.int32))
    rules, sites = table.rules, table.sites
    write_arrays(folder / "pool", pool.arrays())
    write_arrays(folder / "columns", rules.columns)
    for name, feature in refitted.items():
        if isinstance(feature, RuleFeature):
            write_arrays(folder / "features" / name, _values(table, feature, device))
    arrays = {
        "sentences": table.sentences.values,
        "sentence_offsets": table.sentences.offsets,
        "patterns": rules.patterns,
        "rule_offsets": rules.offsets,
        "targets": rules.targets.values,
        "target_offsets": rules.targets.offsets,
        "links": rules.links,
        "site_offsets": sites.offsets,
        "site_patterns": sites.patterns,
        "site_positions": sites.positions,
        "limits": np.array([table.max_span, table.target_width]),
    }
    write_arrays(folder, arrays)
    table.source_vocabulary.save(folder / "unknown_source.txt")
    table.target_vocabulary.save(folder / "unknown_target.txt")


@torch.no_grad()
def _values(table: RuleTable, feature: RuleFeature, device: torch.device) -> dict[str, np.ndarray]:
    parts = list(map(feature.checked, RuleBatch.covering(table, feature.sees_sentence, device)))
    if not sparse.issparse(parts[0]):
        return {"dense": torch.cat(parts).cpu().numpy()}
    matrix = sparse.vstack(parts, "csr")
    return {
        name: np.asarray(getattr(matrix, name)) for name in ("data", "indices", "indptr", "shape")
    }


def _restored(a: dict[str, np.ndarray], device: torch.device) -> Values:
    if "dense" in a:
        return torch.tensor(a["dense"], device=device)
    return sparse.csr_array((a["data"], a["indices"], a["indptr"]), tuple(a["shape"]), copy=True)


def load_shard(
    folder: Path,
    model: AdditiveModel,
    metric: Metric,
    source: Vocabulary,
    target: Vocabulary,
    tokenizers: Tokenizers = Tokenizers(),  # noqa: B008
) -> Pool:
    """The saved pool, with the values of `model`'s constant features kept beside its table."""
    a = map_arrays(folder)
    targets = Ragged(a["targets"], np.array(a["target_offsets"]))
    rules = Rules(
        a["patterns"], a["rule_offsets"], targets, a["links"], map_arrays(folder / "columns")
    )
    sites = Sites(a["site_offsets"], a["site_patterns"], a["site_positions"])
    sentences = Ragged(a["sentences"], a["sentence_offsets"])
    source = Vocabulary.load(folder / "unknown_source.txt", source)
    target = Vocabulary.load(folder / "unknown_target.txt", target)
    max_span, target_width = a["limits"].tolist()
    table = RuleTable(sentences, rules, sites, source, target, max_span, target_width, tokenizers)
    for name, feature, _ in model.rule_blocks():
        if (refitted := folder / "features" / name).exists():
            keep(table, feature, _restored(map_arrays(refitted), model.device))
        elif feature.is_frozen:
            keep(table, feature, values_to_keep(table, feature, model.device))
    pool = Pool.from_arrays(table, metric, map_arrays(folder / "pool"))
    return pool.with_word_values({name: feature for name, feature, _ in model.word_blocks()})
