"""Everything that a run reads from the user, read and checked before any long work starts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.base.files import digest, file_digest, user_path
from adnn_torch.base.progress import log
from adnn_torch.base.ragged import Ragged
from adnn_torch.corpus.alignment import read_alignment
from adnn_torch.corpus.bitext import Text
from adnn_torch.corpus.checks import require_target_language
from adnn_torch.corpus.named import recipes
from adnn_torch.corpus.named.demo import write_demo
from adnn_torch.corpus.named.download import Download, Source
from adnn_torch.corpus.split_files import SPLITS, SplitFiles
from adnn_torch.corpus.vectors import read_vectors
from adnn_torch.features.dense import LM, of_lm
from adnn_torch.text.lines import normalise, open_bytes, read_lines
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.training.cache import Cache, Stage, Work
from adnn_torch.training.config import DataConfig, TrainConfig
from adnn_torch.training.split_paths import files_of, paths_of
from adnn_torch.training.splits import Splits, read_splits
from adnn_torch.training.stages.language_model import LmInput, read_lm_inputs
from adnn_torch.training.tokenizers import described, learn_tokenizers

SIDES = ("source", "target")

_MOST_BACK_TRANSLATED = 300_000  # sentences; no training would see more


@dataclass(frozen=True, eq=False)
class Inputs(Splits):
    """The corpus in words, and whatever else the user has supplied for the run."""

    tokenizers: Tokenizers
    alignment: Ragged | None
    lm_digest: str | None
    vectors: dict[str, np.ndarray]  # by side, where the user gave them
    vector_texts: dict[str, Text]  # by side: the fitted sentences and the user's further ones
    origin: str  # a folder, or the address that a recipe built the corpus from
    further_lms: Sequence[LmInput] = ()
    monolingual: Text | None = None  # the sentences of `data.monolingual` to back-translate

    @property
    def digests(self) -> dict[str, str]:
        """A hash of each input, by name. With the settings, these identify the run."""
        digests = {"train": self.train_digest} | {n: s.digest for n, s in self.held_out.items()}
        if self.alignment is not None:
            digests["alignment"] = digest(self.alignment.values, self.alignment.offsets)
        if self.lm_digest:
            digests["lm"] = self.lm_digest
        digests |= {of_lm(LM, n): given.digest for n, (_, given) in enumerate(self.further_lms, 1)}
        digests |= {f"{side}_vectors": digest(vectors) for side, vectors in self.vectors.items()}
        return digests | {f"{side}_text": text.digest for side, text in self.vector_texts.items()}


def read_inputs(config: TrainConfig, cache: Cache) -> Inputs:
    """Read the files that `config` names. A named corpus is built in `cache` if need be."""
    data = config.data
    folder, origin = corpus_folder(data, cache)
    lattices = lattice_folder(data, folder) if config.input_format == "plf" else None
    files = {name: found for name in SPLITS if (found := files_of(data, name, folder, lattices))}
    if "train" not in files:
        raise InputError(
            f"{folder or 'data'}: no train.{data.src} and train.{data.tgt}; set data.dir, data.src "
            "and data.tgt, or data.train.src and data.train.tgt, or data.train.file."
        )
    tokenizers = _tokenizers(config, files)
    splits = read_splits(data, files, tokenizers, config.input_format)
    train = splits.train

    alignment = lm_digest = None
    if config.alignment.file:
        alignment = read_alignment(
            user_path(config.alignment.file), train, data.train.lines is not None
        )
    if config.lm.file:
        with open_bytes(user_path(config.lm.file)):
            lm_digest = file_digest(user_path(config.lm.file))
    vectors, vector_texts = {}, {}
    for side, tokenizer in zip(SIDES, tokenizers, strict=True):
        text: Text = getattr(splits.fitted, side)
        if path := getattr(config.embedding, f"{side}_vectors"):
            vectors[side] = read_vectors(user_path(path), text.vocabulary)
            if (found := vectors[side].shape[1]) != config.embedding.dimension:
                raise InputError(
                    f"{path}: its vectors have {found} values; set embedding.dimension={found}."
                )
        if path := getattr(config.embedding, f"{side}_text"):
            more = map(tokenizer.tokenize, read_lines(user_path(path)))
            usable = (words for words in more if 0 < len(words) <= data.max_length)
            vector_texts[side] = Text.of(chain(map(text.vocabulary.decode, text.sentences), usable))
    further_lms = read_lm_inputs(config, tokenizers.target, splits.given)
    for file, content in further_lms:
        if isinstance(content, Text):
            require_target_language(content, train, str(file))
    return Inputs(
        **vars(splits),
        tokenizers=tokenizers,
        alignment=alignment,
        lm_digest=lm_digest,
        vectors=vectors,
        vector_texts=vector_texts,
        origin=origin,
        further_lms=further_lms,
        monolingual=_to_back_translate(
            further_lms[: len(paths_of(data.monolingual))], splits, data.max_length
        ),
    )


def _to_back_translate(given: Sequence[LmInput], splits: Splits, longest: int) -> Text | None:
    """An even sample of the sentences that are not too long, and that the bitext lacks."""
    texts = [text for _, text in given if isinstance(text, Text)]
    step = max(sum(len(text.sentences) for text in texts) / _MOST_BACK_TRANSLATED, 1)
    samples = (text.take(np.arange(0, len(text.sentences), step).astype(int)) for text in texts)
    sentences = [words for text in samples for words in text.words() if len(words) <= longest]
    new = [*compress(sentences, ~splits.train.target.contains(sentences))] if sentences else []
    return Text.of(new) if new else None


def corpus_folder(data: DataConfig, cache: Cache) -> tuple[Path | None, str]:
    """The folder with the splits, and where they came from."""
    if data.dir is not None:
        return user_path(data.dir), data.dir
    if data.synthetic:
        return cache.result("demo data", DemoCorpus()).path, "generated"
    if data.folder is None:
        return None, "files"
    language = next((code for code in (data.src, data.tgt) if code in data.languages), "")
    if (found := recipes.local_folder(data.folder)) and recipes.local_folder(
        data.lattice_folder or data.folder
    ):
        log.info(f"{data.name}: using {found}, from ADNN_DATA")
        return found / language, f"ADNN_DATA/{data.folder}"
    if (download := data.download) is None:
        raise InputError(
            f"data={data.name} is not downloaded automatically; set ADNN_DATA to a folder that "
            f"holds {data.folder}/, or give data.dir."
        )
    log.info(f"{data.name}: using the corpus that its recipe builds from {download.url}")
    built = cache.result("corpus", DownloadedCorpus(data.name, download))
    return built.path / language, download.url


def lattice_folder(data: DataConfig, folder: Path | None) -> Path | None:
    """The corpus' own `folder`, but for a named corpus whose lattices lie beside that."""
    if data.folder and data.lattice_folder and folder == recipes.local_folder(data.folder):
        return recipes.local_folder(data.lattice_folder) or folder
    return folder


def _tokenizers(config: TrainConfig, files: dict[str, SplitFiles]) -> Tokenizers:
    def rows(name: str = "train") -> Iterator[list[str]]:
        limit = getattr(config.data, name).lines
        return (list(map(normalise, row)) for row in files[name].sentences_first(limit))

    text, lm, embedding = config.text, config.lm, config.embedding
    vectors = embedding.source_vectors, embedding.target_vectors
    if any((config.alignment.file, lm.file, lm.further, *vectors, config.input_format == "plf")):
        text = text.as_given()
    tuning = next(([*rows(name)] for name in ("tune", "dev") if name in files), [])
    tokenizers = learn_tokenizers(text, (config.data.src, config.data.tgt), rows, tuning)
    if any(tokenizer.changes_text for tokenizer in tokenizers):
        log.info("; ".join(map(described, tokenizers)))
    return tokenizers


@dataclass(frozen=True, eq=False)
class DemoCorpus(Stage):
    """The synthetic corpus."""

    def build(self, work: Work) -> None:
        write_demo(work.output)


@dataclass(frozen=True, eq=False)
class DownloadedCorpus(Stage):
    """The corpus called `name`, built by its recipe from a public source."""

    name: str
    download: Download

    def build(self, work: Work) -> None:
        source = Source(self.download, work.cache.root / "downloads" / self.name)
        recipes.build(source, work.output)
