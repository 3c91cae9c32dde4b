"""The schema of a training run. `conf/` holds the named corpora, systems and presets."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch.nn import ModuleDict, ParameterDict

from adnn_torch._core import MAX_SENTENCE_LENGTH
from adnn_torch.base.errors import InputError, require_choice, require_range
from adnn_torch.corpus.aligner import AlignmentSettings
from adnn_torch.corpus.named.download import Download
from adnn_torch.corpus.split_files import SPLITS
from adnn_torch.evaluation.metrics import METRICS
from adnn_torch.features.adnn.word_vectors import EmbeddingSettings
from adnn_torch.features.dense import INITIAL_WEIGHTS, LATTICE_WEIGHTS, parsed
from adnn_torch.grammar.extraction import ExtractionSettings
from adnn_torch.lm.arpa import require_order
from adnn_torch.search.kbest import MAX_K, MAX_POP_LIMIT
from adnn_torch.second_pass.beam.settings import BeamSettings
from adnn_torch.store import specs
from adnn_torch.text.lattices.reading import INPUT_FORMATS
from adnn_torch.tuning.gradient.trainer import Trainer


@dataclass
class SplitConfig:
    """A split's files. Paths given here replace those found in `data.dir`."""

    src: Any = None  # a path, or a list of paths that follow each other
    tgt: Any = None  # a path, or a list of references; with a list of sources, that for each
    file: Any = None  # a path or a pattern such as *.tmx, or a list of them, with both sides
    columns: list[str] | None = None  # the source and then each reference: names, or numbers from 1
    lines: int | None = None  # use only the first so many; 0 leaves the split out


@dataclass
class DataConfig:
    """A corpus from the language `src` to `tgt`: the splits in `dir`, or those given one by one."""

    name: str = "files"
    dir: str | None = None
    folder: str | None = None  # a named corpus' folder under ADNN_DATA
    lattice_folder: str | None = None  # another one there, which has its lattices
    download: Download | None = None
    synthetic: bool = False
    src: str = "src"
    tgt: str = "tgt"
    max_length: int = 200  # longer training pairs are skipped and counted
    train: SplitConfig = field(default_factory=SplitConfig)
    tune: SplitConfig = field(default_factory=SplitConfig)
    dev: SplitConfig = field(default_factory=SplitConfig)
    test: SplitConfig = field(default_factory=SplitConfig)

    def __post_init__(self) -> None:
        require_range("data.max_length", self.max_length, 1, MAX_SENTENCE_LENGTH)
        splits = self.train, self.tune, self.dev, self.test
        if self.synthetic and (self.dir or any(s.src or s.tgt or s.file for s in splits)):
            raise InputError("your own files would be mixed with the demo corpus; add data=files.")
        for name, split in zip(SPLITS, splits, strict=True):
            require_range(f"data.{name}.lines", split.lines or 0, 0)
            columns = [str(column).lstrip("0") for column in split.columns or ()]
            most = 2 if name == "train" else len(columns)
            if columns and not (all(columns) and 2 <= len(set(columns)) == len(columns) <= most):
                raise InputError(
                    f"data.{name}.columns is {split.columns}; give the source's column and then "
                    "the target's, each by its name or its number from 1."
                )
        if self.src == self.tgt:
            raise InputError(f"data.src and data.tgt are both {self.src}; name two languages.")


@dataclass
class TextConfig:
    """How lines become the model's words. See `docs/text.md`."""

    tokenize: bool = False  # the files are ordinary text
    case: str = "keep"  # or lower, or truecase
    subwords: int = 0  # the most pieces that SentencePiece learns; 0 leaves words whole
    split_below: int | None = None  # words seen this often in training stay whole
    version: int = 2  # of the tokeniser: 1 is Moses-style, and has no marks

    def __post_init__(self) -> None:
        require_range("text.subwords", self.subwords, 0, 1_000_000)
        require_range("text.version", self.version, 1, 2)
        if self.subwords and self.version == 1:
            raise InputError("text.version=1 has no subwords; leave one of the two settings out.")
        if self.split_below is not None:
            require_range("text.split_below", self.split_below, 1)
            if not self.subwords:
                raise InputError("text.split_below limits subwords; set text.subwords too.")


@dataclass
class LmConfig:
    """The settings under `lm`: a Kneser-Ney model of this `order`, or the user's `file`.

    Each file of `text`, and then of `further`, is one more model with a weight of its own.
    """

    order: int = 4
    file: str | None = None  # the user's ARPA or KenLM binary file, used instead of estimating
    text: Any = None  # a path or a list of them: sentences of the target language
    further: Any = None  # likewise: ARPA or KenLM binary files

    def __post_init__(self) -> None:
        require_order(self.order, "lm.order")


@dataclass
class CrossFitConfig:
    """The settings under `cross_fit`, by which the training corpus gets k-best lists of its own."""

    folds: int = 10
    sentences: int = 50_000  # at most so many training sentences are decoded
    nbest: int = 50
    shard: int = 2000  # sentences per file on disk

    def __post_init__(self) -> None:
        require_range("cross_fit.folds", self.folds, 2)
        require_range("cross_fit.sentences", self.sentences, 0)
        require_range("cross_fit.nbest", self.nbest, 2, MAX_K)
        require_range("cross_fit.shard", self.shard, 1)


@dataclass
class StepConfig:
    """Add some features, then tune. Each step starts from the model that the last one left."""

    add: list[str] = field(default_factory=list)  # keys of `features`
    tuner: Any = None  # `tuner` by default
    iterations: int | None = None  # replaces `tuner.iterations`, if the step uses `tuner`
    post: bool = False  # post-training, to which `post_tuner` and `post_seed` apply
    cross_fit: bool = False  # also train on the training corpus
    rerank: bool = False  # tune a second pass, whose added features are rescorers
    beam: bool = False  # tune a beam search, which the added step scorers guide
    mbr_sharpness: list[float] = field(default_factory=list)  # the best on dev is kept
    nbest: int | None = None  # replaces the run's `nbest`; in a second pass, for later steps too

    def __post_init__(self) -> None:
        if self.beam and (self.rerank or self.mbr_sharpness or self.nbest):
            raise InputError(
                "a step with beam=true takes no rerank, mbr_sharpness or nbest; remove it."
            )
        if self.nbest is not None:
            require_range("a step's nbest", self.nbest, 2, MAX_K)


@dataclass
class SystemConfig:
    """A system: its `dense` features, and the `steps` that train it, in order."""

    name: str = "hiero"
    dense: list[str] = field(default_factory=lambda: list(INITIAL_WEIGHTS))
    steps: dict[str, StepConfig | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.dense:
            require_choice("system.dense", name, *INITIAL_WEIGHTS)


@dataclass
class TrainConfig:
    """All the settings of a run. `docs/configuration.md` says what each one does."""

    data: DataConfig = field(default_factory=DataConfig)
    input_format: str = "text"  # of the sources of tune, dev and test; or plf
    text: TextConfig = field(default_factory=TextConfig)
    alignment: AlignmentSettings = field(default_factory=AlignmentSettings)
    lm: LmConfig = field(default_factory=LmConfig)
    grammar: ExtractionSettings = field(default_factory=ExtractionSettings)
    embedding: EmbeddingSettings = field(default_factory=EmbeddingSettings)
    system: SystemConfig = field(default_factory=SystemConfig)
    features: dict[str, Any] = field(default_factory=dict)
    autoencoder: Any = None
    tuner: Any = None
    post_tuner: Any = None
    tuners: dict[str, Any] = field(default_factory=dict)  # for steps that need their own
    trainer: Trainer = field(default_factory=Trainer)
    objective: Any = None
    optimizer: Any = None
    cross_fit: CrossFitConfig = field(default_factory=CrossFitConfig)
    beam: BeamSettings = field(default_factory=BeamSettings)
    pop_limit: int = 150
    nbest: int = 100
    seed: int = 1
    post_seed: int | None = None
    metrics: list[str] = field(default_factory=lambda: list(METRICS))
    device: str = "auto"
    threads: int = 0  # 0 for all cores
    cluster: str | None = None  # the address of a Ray cluster, to align and decode on
    run_dir: str | None = None
    cache_dir: str = "runs/cache"
    verbose: bool = False  # log every stage, fold and iteration

    def __post_init__(self) -> None:
        require_choice("input_format", self.input_format, *INPUT_FORMATS)
        require_range("pop_limit", self.pop_limit, 1, MAX_POP_LIMIT)
        require_range("nbest", self.nbest, 2, MAX_K)
        require_range("seed", self.seed, 0, 2**31 - 1)
        require_range("post_seed", self.post_seed or 0, 0, 2**31 - 1)
        for metric in self.metrics:
            require_choice("metrics", metric, *METRICS)
        added = self.added
        for name in self.steps:
            _require_identifier(name)
        for name in added:
            require_feature_name(name, self._takes(name))
            if name not in self.features or added.count(name) > 1:
                raise InputError(
                    f"a step adds {name}; define it once, under `features`, with a new name."
                )

    def _takes(self, name: str) -> bool:
        """Whether this run's lattices or further language models have features named so."""
        of_lms = parsed(name)[1] and (self.lm.text or self.lm.further)
        return bool(of_lms) or (self.input_format == "plf" and name in LATTICE_WEIGHTS)

    @property
    def steps(self) -> dict[str, StepConfig]:
        """Without those that an override has set to null."""
        return {name: step for name, step in self.system.steps.items() if step}

    @property
    def added(self) -> list[str]:
        """The features that some step adds. Any other is ignored."""
        return [name for step in self.steps.values() for name in step.add]

    @property
    def named(self) -> list[str]:
        """The classes and pretrained models of those features, which the config's author allows."""
        return [part for name in self.added for part in specs.named(self.features[name])]


def require_feature_name(name: str, is_dense: bool) -> None:
    """Refuse a name that is taken by a dense feature, or that torch's containers cannot hold.

    Some dense features exist only in some systems, and `is_dense` says that this is one of them.
    """
    _require_identifier(name)
    if is_dense or name in (*INITIAL_WEIGHTS, "dense"):
        raise InputError(f"{name} is taken by the dense features; give yours a new name.")
    if name in {*dir(ModuleDict()), *dir(ParameterDict())}:
        raise InputError(f"{name} is taken by torch's containers; give your feature a new name.")


def _require_identifier(name: object) -> None:
    valid = isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)
    if not valid or name == "source":
        raise InputError(
            f"{name!r} cannot name a step or feature; use another of letters, digits and _."
        )


class Recipe(NamedTuple):
    """All that describes a run."""

    config: TrainConfig
    settings: dict[str, Any]  # the same as plain data, which the run's folder records
