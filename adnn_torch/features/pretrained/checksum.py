"""The checksum of a pretrained model's weights, configuration and tokeniser.

It is taken from the files, since what transformers builds from them varies with its version.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from pathlib import Path

import xxhash

# In the order in which transformers prefers them. An index lists the shards of a large model.
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_SETTINGS = ("config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_BOOKKEEPING = ("transformers_version", "_name_or_path", "name_or_path")
_BLOCK_BYTES = 1 << 20


def checksum(find: Callable[[str], str | None], vocabulary_files: Iterable[str]) -> bytes:
    """16 bytes. `find` gives the path of one of the model's files, or None if there is none."""
    weights = [next(filter(find, _WEIGHTS), "")]
    if not weights[0]:
        raise ValueError(f"it has no {_WEIGHTS[0]}")
    if weights[0].endswith(".json"):
        weights = sorted(
            set(json.loads(Path(str(find(weights[0]))).read_bytes())["weight_map"].values())
        )
    # tokenizer.json replaces the other vocabulary files, which then may not have been downloaded.
    vocabulary = ["tokenizer.json"] if find("tokenizer.json") else sorted(vocabulary_files)
    names = dict.fromkeys([*weights, *_SETTINGS, *vocabulary])
    return xxhash.xxh3_128_digest(b"".join(_digest(Path(p)) for p in map(find, names) if p))


def _digest(path: Path) -> bytes:
    """Of a file. The layout of JSON and the line ends of text do not count."""
    if path.suffix == ".json":
        content = json.loads(path.read_bytes())
        kept = {key: value for key, value in content.items() if key not in _BOOKKEEPING}
        return xxhash.xxh3_128_digest(json.dumps(kept, sort_keys=True).encode())
    if path.suffix == ".txt":
        return xxhash.xxh3_128_digest(path.read_text("utf-8").encode())
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.digest()
