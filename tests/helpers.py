import bz2
import gzip
import lzma
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged, offsets_of
from adnn_torch.corpus.bitext import Bitext, Text
from adnn_torch.corpus.named.demo import write_demo
from adnn_torch.corpus.provenance import Provenance
from adnn_torch.text.source import Source

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"

TINY = {
    "data": "files",
    "data.src": "syn",
    "data.tgt": "en",
    "alignment.samplers": 1,
    "alignment.jump_weight": 1,  # as in conf/data/demo.yaml
    "embedding.epochs": 1,
    "embedding.dimension": 4,
    "tuner.iterations": 1,
    "trainer.iterations": 1,
    "trainer.batches": 3,
    "trainer.select": "last",
    "cross_fit.folds": 3,
    "cross_fit.sentences": 20,
    "cross_fit.nbest": 5,
    "nbest": 10,
    "pop_limit": 10,
    "metrics": ["bleu"],
    "threads": 1,
    "device": "cpu",
}

CROSS_FIT = {"cross_fit.sentences": 150, "cross_fit.shard": 40}  # two folds, in several shards

_CODES = {
    "autoencoder.layers": [[8, "sigmoid"], [4, "sigmoid"], [8, "sigmoid"]],
    "autoencoder.training.max_batches": 3,
    "autoencoder.training.batch_size": 50,
}
_CONTEXT = {
    f"{prefix}features.{name}.{option}": value
    for name in ("lexicon", "selection")
    for prefix, option, value in (("+", "dimension", 4), ("", "training.epochs", 1))
} | {"+features.lexicon.hidden": 8}
_NNJM = {
    "+features.nnjm.dimension": 4,
    "+features.nnjm.hidden": 8,
    "features.nnjm.training.epochs": 1,
}
_ATTENTION = {"+features.attention.dimension": 4, "features.attention.training.epochs": 1}
BEST = {"post_tuner.iterations": 1, "tuners.sparse.iterations": 1} | _CONTEXT | _NNJM
BEAM = {
    "features.transformer.dimension": 8,
    "features.transformer.hidden": 8,
    "features.transformer.encoder_layers": 1,
    "features.transformer.decoder_layers": 1,
    "features.transformer.training.epochs": 1,
    "+features.transformer.whole_words": 30,
    "+features.transformer.pieces": 60,
    "beam.size": 2,
    "tuner.select": "last",  # or so poor a network would be left out
}
# Every kind of model, as small as it can be.
KINDS = {
    "hiero": {"system": "hiero"},
    "hiero_e": {"system": "hiero_e", "tuners.embedding.iterations": 1},
    "adnn_e": {"system": "adnn_e", "features.network.hidden": [4, 3]},
    "adnn_d": {"system": "adnn_d"},
    "sparse_ae": {
        "system": "sparse_ae",
        "tuners.sparse.iterations": 1,
        "tuners.codes.iterations": 1,
    }
    | _CODES,
    "adnn_ae": {"system": "adnn_ae"} | _CODES,
    "best": {"system": "best", "extra": ["rescore", "mbr"], "tuner.select": "last"}
    | BEST
    | _ATTENTION,
    "nnjm": {"system": "nnjm"} | _NNJM,
    "hybrid": {"system": "hybrid", "system.steps.hybrid.iterations": 1} | BEST | BEAM,
    "two_step_scorers": {
        "system": "hybrid",
        "extra": ["beam"],
        "system.steps.hybrid.iterations": 0,
        "system.steps.beam.iterations": 1,
    }
    | {f"system.steps.{step}": None for step in ("joint", "context", "best")}
    | _ATTENTION
    | BEAM,
    "raw_text": {
        "system": "hiero",
        "text.tokenize": True,
        "text.case": "truecase",
        "text.subwords": 0,
    },
    "subwords": {"system": "hiero", "text.tokenize": True, "text.subwords": 60},
}


def _nfd(text):
    return unicodedata.normalize("NFD", text)


# The ways that people save a file, none of which may change what it says.
SAVINGS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "no final newline": lambda text: text.removesuffix("\n").encode(),
    "tabs and runs of spaces": lambda text: text.replace(" ", " \t ").replace("\n", " \n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian, gzip": lambda text: gzip.compress(("\ufeff" + text).encode("utf-16-be")),
    "decomposed accents": lambda text: _nfd(text).encode(),
}


class Outcome(NamedTuple):
    code: int
    out: str
    err: str
    error: str | None  # the one line that a failed program ends with


def arguments_of(settings):
    """The command line that gives these settings of `train`."""

    def spelled(value):
        if isinstance(value, list):
            return f"[{','.join(map(spelled, value))}]"
        return "null" if value is None else str(value)

    return [f"{key}={spelled(value)}" for key, value in settings.items()]


def lines_of(path):
    return path.read_bytes().decode().split("\n")[:-1]


def write(path, lines):
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def write_tiny_corpus(folder, train=300):
    write_demo(folder)
    for split, size in {"train": train, "tune": 30, "dev": 15, "test": 15}.items():
        for path in folder.glob(f"{split}.*"):
            write(path, lines_of(path)[:size])
    return folder


def sources_of(sentences):
    return [Source(words) for words in sentences]


def bitext_of(pairs, provenance=None):
    sides = (Text.of([pair[side] for pair in pairs]) for side in (0, 1))
    return Bitext(*sides, np.arange(len(pairs)), len(pairs), provenance)


def provenance_of(origins, weights, lists=()):
    """`lists` are the origins that are word lists."""
    origins = np.array(origins, np.uint8)
    return Provenance(origins, np.array(weights, float), np.isin(origins, lists))


def alignment_of(rows):
    links = np.array([link for row in rows for link in sorted(row)], np.int32).reshape(-1, 2)
    return Ragged(links, offsets_of([len(row) for row in rows]))


def parse_kbest(text):
    """(id, words, features, score) per line, in either toolkit's format."""
    rows = []
    for line in text.splitlines():
        number, words, values, score = (field.strip() for field in line.split("|||")[:4])
        features, name = {}, None
        for token in values.replace("=", "= ").split():
            if token.endswith("="):
                name = token[:-1]
            else:
                features.setdefault(name, []).append(float(token))
        rows.append((int(number), words, features, float(score)))
    return rows


class WordF1:
    """A user's metric: the F-score of the words that a translation shares with its reference."""

    def statistics(self, hypothesis, references):
        ours, theirs = Counter(hypothesis.split()), Counter(references[0].split())
        return [(ours & theirs).total(), ours.total() + theirs.total()]

    def score(self, sums):
        return 200 * sums[:, 0] / sums[:, 1]


def manual_blocks(page, heading):
    """The Python examples of one section of the manual."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    section = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"```python\n(.*?)```", section, re.DOTALL)
