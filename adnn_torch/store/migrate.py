"""Models of older formats, converted once as they are loaded, so that all else sees today's.

`migrate_modules.py` converts the features' own options and tensors.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adnn_torch.base.errors import InputError
from adnn_torch.base.held_file import HeldFile
from adnn_torch.base.imports import TARGET, Spec
from adnn_torch.lm.model import ARPA_NAME
from adnn_torch.store.manifest import FORMAT_VERSION, Manifest

if TYPE_CHECKING:
    from torch import Tensor

# Version 1 named the package's features by their modules' paths.
_SHORT_NAMES = {
    "RuleNetwork": "network",
    "DenseInputs": "dense_inputs",
    "RuleEmbedding": "embedding",
    "Model1Dense": "model1",
    "SparseFeatures": "sparse",
    "RuleCodes": "codes",
    "NeuralLexicon": "lexicon",
    "RuleSelection": "selection",
    "AttentionRescorer": "attention",
}
_OLDEST_TOKENIZER = {"version": 1, "spaces": "", "subwords": False}


def short_name(target: str) -> str:
    """Today's name for a stored `_target_`."""
    is_ours = target.startswith("adnn_torch.features.")
    return _SHORT_NAMES.get(target.rpartition(".")[2], target) if is_ours else target


def upgraded_json(content: dict[str, Any]) -> dict[str, Any]:
    """The content of `model.json` with today's keys. A second pass still lacks its weights."""
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"its format is version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade adnn-torch."
        )
    if version not in (1, 2):
        return content
    new = _with_short_names(content)
    new.pop("search_version", None)
    new["xxh3"] = new.pop("sha256", None) or new["xxh3"]
    new["tokenizers"] = [_OLDEST_TOKENIZER | entry for entry in new["tokenizers"]]
    for entry in new["tokenizers"]:
        shared = {"prefix": "", "keeps_names": False} if entry["subwords"] else None
        entry |= {"letters": "", "apostrophe": "", "segmenter": "", "subwords": shared}
        entry["reattaches"] = False
    reranker, beam, new["second_pass"] = new.pop("reranker"), new.pop("beam", None), None

    def in_order(named: dict[str, Any]) -> dict[str, Any]:
        """The weights went by position, and an editor may sort the keys of a JSON object."""
        return {name: named[name] for name in sorted(named, key=(reranker or beam)["order"].index)}

    if reranker:
        new["weights"], new["features"] = in_order(new["weights"]), in_order(new["features"])
        new["second_pass"] = {
            "kind": "reranker",
            "settings": {"k": reranker["k"]},
            "scorers": in_order(reranker["rescorers"]),
            "sharpness": reranker["mbr_sharpness"],
        }
    elif beam:
        own = {"settings": beam["settings"], "sharpness": beam["sharpness"]}
        new["second_pass"] = {"kind": "beam", "scorers": in_order(beam["scorers"])} | own
    return new


def upgraded_checksums(manifest: Manifest, folder: Path) -> Manifest:
    """With XXH3 for the files that match their SHA-256, and for version 1's unlisted ARPA file."""
    if manifest.format_version > 1:
        return manifest
    checksums = dict(manifest.xxh3)
    for name in {ARPA_NAME, *checksums}:
        if (folder / name).is_file():
            file = HeldFile(folder / name)
            if name not in checksums or _sha256(file) == checksums[name]:
                checksums[name] = file.digest
    return replace(manifest, xxh3=checksums)


def upgraded_parameters(
    manifest: Manifest, tensors: Mapping[str, Tensor], build: Callable[[Spec], Any]
) -> tuple[Manifest, dict[str, Tensor]]:
    """Today's names for the tensors, today's form of each module, and the second pass's weights."""
    from adnn_torch.second_pass.beam.beam import COUNTS, NGRAMS
    from adnn_torch.store.migrate_modules import upgraded
    from adnn_torch.store.migrate_pretrained import with_new_checksums

    left = dict(tensors)
    if manifest.format_version == FORMAT_VERSION:
        return manifest, left
    new: dict[str, Tensor] = {}

    def converted(specs: Mapping[str, Spec], prefix: str) -> dict[str, Any]:
        result = {}
        for name, spec in specs.items():
            own = [key for key in left if key.startswith(f"{prefix}.{name}.")]
            state = {key.removeprefix(f"{prefix}.{name}."): left.pop(key) for key in own}
            result[name], state = upgraded(spec, state)
            state = with_new_checksums(result[name], state, build)
            new.update({f"modules/{name}/{key}": tensor for key, tensor in state.items()})
        return result

    manifest = replace(manifest, features=converted(manifest.features, "model/features"))
    new |= {f"weights/{name}": left.pop(f"model/weights.{name}") for name in manifest.features}
    if second := manifest.second_pass:
        scorers = converted(second.scorers, f"{second.kind}/rescorers")
        values, names = left.pop(f"{second.kind}/weights").tolist(), [*manifest.weights]
        if second.kind == "beam":
            names = [*(NGRAMS if second.settings["forest"] else ()), *COUNTS]
        else:
            names += manifest.features
        for place, (name, spec) in enumerate(scorers.items(), 1):
            width = build(spec).width if place < len(scorers) else len(values) - len(names)
            names += [f"{name}/{column}" for column in range(width)]
        second = replace(second, scorers=scorers, weights=dict(zip(names, values, strict=True)))
    return replace(manifest, second_pass=second), new | left


def _with_short_names(content: dict[str, Any]) -> dict[str, Any]:
    new = {k: _with_short_names(v) if isinstance(v, dict) else v for k, v in content.items()}
    return new | ({TARGET: short_name(content[TARGET])} if TARGET in content else {})


def _sha256(file: HeldFile) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
