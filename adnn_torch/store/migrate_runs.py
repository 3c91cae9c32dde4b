"""The records in run folders of earlier releases, converted to today's as they are read."""

from __future__ import annotations

from typing import Any

from adnn_torch.base.imports import TARGET
from adnn_torch.corpus.split_files import SPLITS
from adnn_torch.store.migrate import short_name


def migrated_identity(identity: dict[str, Any]) -> dict[str, Any]:
    """Today's form of a run.json. Version 0.1.0 named the package's features by module path."""
    return {
        key: short_name(value) if key.endswith(TARGET) else value
        for key, value in identity.items()
        if not key.startswith("data.download")  # recorded until version 0.2.0
        and (key, value) != ("text.version", 2)  # today's tokeniser; a run of the other differs
    }


def migrated_results(results: dict[str, Any]) -> dict[str, Any]:
    """Today's form of a results.json."""
    results = {"metric": "bleu"} | results  # the only one that earlier releases had
    if "seen" in results:
        return results
    # Version 0.1.0 shows only whether a split was the same as an earlier one.
    digests = {split: results["sha256"][split] for split in SPLITS if split in results["sha256"]}
    in_order = list(digests.values())
    seen = {split: float(d in in_order[:n]) for n, (split, d) in enumerate(digests.items()) if n}
    return results | {"seen": seen}
