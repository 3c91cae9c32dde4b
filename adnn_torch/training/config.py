"""The schema of a training run. `conf/` holds the named corpora, systems and presets."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from math import inf
from typing import Annotated, Any, NamedTuple

from msgspec import Meta
from torch.nn import ModuleDict, ParameterDict

from adnn_torch._core import MAX_SENTENCE_LENGTH
from adnn_torch.base.errors import InputError, require_choice
from adnn_torch.base.settings import Count, Positive, Seed, Settings, Size
from adnn_torch.corpus.aligner import AlignmentSettings
from adnn_torch.corpus.named.download import Download
from adnn_torch.corpus.split_files import SPLITS
from adnn_torch.evaluation.metrics import METRICS
from adnn_torch.features.adnn.word_vectors import EmbeddingSettings
from adnn_torch.features.dense import (
    CHARACTERS,
    INITIAL_WEIGHTS,
    LATTICE_WEIGHTS,
    origin_of,
    parsed,
)
from adnn_torch.grammar.extraction import ExtractionSettings
from adnn_torch.lm.arpa import require_order
from adnn_torch.search.kbest import MAX_K, MAX_POP_LIMIT
from adnn_torch.second_pass.settings import BeamSettings
from adnn_torch.store import specs
from adnn_torch.text.lattices.reading import INPUT_FORMATS
from adnn_torch.training.tokenizers import TextConfig
from adnn_torch.tuning.gradient.trainer import Trainer

ListLength = Annotated[int, Meta(ge=2, le=MAX_K)]  # of k-best lists that are tuned on

_WIDEST_RATIO = 1000  # of the training files' weights


@dataclass
class SplitConfig(Settings):
    """A split's files. Paths given here replace those found in `data.dir`."""

    src: Any = None  # a path, or a list of paths that follow each other
    tgt: Any = None  # a path, or a list of references; with a list of sources, that for each
    file: Any = None  # a path or a pattern such as *.tmx, or a list of them, with both sides
    columns: list[str] | None = None  # the source and then each reference: names, or numbers from 1
    lines: Count | None = None  # use only the first so many; 0 leaves the split out
    accept_shift: bool = False  # only warn if the two sides seem to be some lines out of step


@dataclass
class TrainSplitConfig(SplitConfig):
    """The training files. Each list has an item for each of those under `file` or `src`."""

    prefix = "data.train."

    weights: list[float] | None = None  # how much a pair counts; only the ratios matter
    word_list: list[bool] | None = None  # by default, judged by the file's first rows

    def __post_init__(self) -> None:
        super().__post_init__()
        paths = self.file or self.src
        files = len(paths) if isinstance(paths, list) else 1
        for name, values in ("weights", self.weights), ("word_list", self.word_list):
            if values is not None and len(values) != files:
                raise InputError(
                    f"data.train.{name} has {len(values)} items; give {files}, one for each item "
                    "of data.train.file or data.train.src."
                )
        if self.weights and not all(
            0 < w <= _WIDEST_RATIO * min(self.weights) < inf for w in self.weights
        ):
            raise InputError(
                f"data.train.weights is {self.weights}; give positive numbers, none over "
                f"{_WIDEST_RATIO} times another. To ignore a file, leave it out."
            )


@dataclass
class DataConfig(Settings):
    """A corpus from the language `src` to `tgt`: the splits in `dir`, or those given one by one."""

    name: str = "files"
    dir: str | None = None
    folder: str | None = None  # a named corpus' folder under ADNN_DATA
    lattice_folder: str | None = None  # another one there, which has its lattices
    languages: list[str] = field(default_factory=list)  # if it has a folder for each of several
    download: Download | None = None
    synthetic: bool = False
    src: str = "src"
    tgt: str = "tgt"
    max_length: Annotated[int, Meta(ge=1, le=MAX_SENTENCE_LENGTH)] = 200  # of training pairs
    train: TrainSplitConfig = field(default_factory=TrainSplitConfig)
    tune: SplitConfig = field(default_factory=SplitConfig)
    dev: SplitConfig = field(default_factory=SplitConfig)
    test: SplitConfig = field(default_factory=SplitConfig)
    monolingual: Any = None  # a path or a list of them: sentences of the target language
    learn_from: list[str] = field(default_factory=list)  # tune or dev, once the weights are fixed

    def __post_init__(self) -> None:
        super().__post_init__()
        splits = self.train, self.tune, self.dev, self.test
        if self.synthetic and (self.dir or any(s.src or s.tgt or s.file for s in splits)):
            raise InputError("your own files would be mixed with the demo corpus; add data=files.")
        for name, split in zip(SPLITS, splits, strict=True):
            columns = [str(column).lstrip("0") for column in split.columns or ()]
            most = 2 if name == "train" else len(columns)
            if columns and not (all(columns) and 2 <= len(set(columns)) == len(columns) <= most):
                raise InputError(
                    f"data.{name}.columns is {split.columns}; give the source's column and then "
                    "the target's, each by its name or its number from 1."
                )
        for name in self.learn_from:
            require_choice("data.learn_from", name, "tune", "dev")
        if self.src == self.tgt:
            raise InputError(f"data.src and data.tgt are both {self.src}; name two languages.")
        if self.languages and self.src not in self.languages:
            require_choice("data.tgt", self.tgt, *self.languages)


@dataclass
class LmConfig:
    """The settings under `lm`: a Kneser-Ney model of this `order`, or the user's `file`.

    Each file of `text`, and then of `further`, is one more model with a weight of its own.
    """

    order: int = 4
    file: str | None = None  # the user's ARPA or KenLM binary file, used instead of estimating
    text: Any = None  # a path or a list of them: sentences of the target language
    further: Any = None  # a path or a list of them: ARPA or KenLM binary files

    def __post_init__(self) -> None:
        require_order(self.order, "lm.order")


@dataclass
class CrossFitConfig(Settings):
    """The settings under `cross_fit`, by which the training corpus gets k-best lists of its own."""

    folds: Annotated[int, Meta(ge=2)] = 10
    sentences: Count = 50_000  # at most so many training sentences are decoded
    nbest: ListLength = 50
    shard: Size = 2000  # sentences per file on disk


@dataclass
class StepConfig(Settings):
    """Add some features, then tune. Each step starts from the model that the last one left."""

    add: list[str] = field(default_factory=list)  # keys of `features`
    tuner: Any = None  # `tuner` by default
    iterations: Count | None = None  # replaces `tuner.iterations`, if the step uses `tuner`
    post: bool = False  # post-training, to which `post_tuner` and `post_seed` apply
    cross_fit: bool = False  # also train on the training corpus
    rerank: bool = False  # tune a second pass, whose added features are rescorers
    beam: bool = False  # tune a beam search, which the added step scorers guide
    mbr_sharpness: list[float] = field(default_factory=list)  # the best on dev is kept
    nbest: ListLength | None = None  # replaces the run's; in a second pass, for later steps too

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.beam and (self.rerank or self.mbr_sharpness or self.nbest):
            raise InputError(
                "a step with beam=true takes no rerank, mbr_sharpness or nbest; remove it."
            )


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
class TrainConfig(Settings):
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
    budget: Positive | None = None  # minutes of one core, to which the networks are sized
    pop_limit: Annotated[int, Meta(ge=1, le=MAX_POP_LIMIT)] = 150
    nbest: ListLength = 100
    seed: Seed = 1
    post_seed: Seed | None = None
    metric: Any = "auto"  # which tuning maximises: auto, bleu, chrf, chrf++, or your own class
    metrics: list[str] = field(default_factory=lambda: ["bleu", "chrf", "ter"])
    device: str = "auto"
    threads: Count = 0  # 0 for all cores
    cluster: str | None = None  # the address of a Ray cluster, to align and decode on
    run_dir: str | None = None
    cache_dir: str = "runs/cache"
    verbose: bool = False  # log every stage, fold and iteration

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("input_format", self.input_format, *INPUT_FORMATS)
        for metric in self.metrics:
            require_choice("metrics", metric, *METRICS)
        if self.data.learn_from and self.alignment.file:
            raise InputError("alignment.file has no links for data.learn_from; leave one out.")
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
        """Whether this run's lattices, further language models or files have features named so."""
        if origin_of(name) is not None:
            return isinstance(self.data.train.file or self.data.train.src, list)
        of_lms = parsed(name)[1] and (self.lm.text or self.lm.further or self.data.monolingual)
        return bool(of_lms) or (self.input_format == "plf" and name in LATTICE_WEIGHTS)

    @property
    def steps(self) -> dict[str, StepConfig]:
        """The system's steps in order, without those that are set to null."""
        return {name: step for name, step in self.system.steps.items() if step}

    @property
    def added(self) -> list[str]:
        """The features that some step adds. Any other is ignored."""
        return [name for step in self.steps.values() for name in step.add]

    @property
    def named(self) -> list[str]:
        """The classes, functions and pretrained models that the config's author thereby allows."""
        segmenters = filter(None, self.text.segmenters)
        return [*segmenters, *(p for name in self.added for p in specs.named(self.features[name]))]


def require_feature_name(name: str, is_dense: bool) -> None:
    """Refuse a name that is taken by a dense feature, or that torch's containers cannot hold.

    Some dense features exist only in some systems, and `is_dense` says that this is one of them.
    """
    _require_identifier(name)
    if is_dense or name in (*INITIAL_WEIGHTS, CHARACTERS, "dense"):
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
    settings: dict[str, Any]  # `config` as plain data, which the run's folder records
