"""Which pairs a run trains on, tunes on and only translates, whatever splits it was given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.corpus import checks
from adnn_torch.corpus.bitext import Bitext, HeldOut, Sentence
from adnn_torch.corpus.reading import held_out_of, read_bitext, read_held_out
from adnn_torch.corpus.split_files import SplitFiles
from adnn_torch.corpus.tuning_pairs import draw
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.training.config import DataConfig, SplitConfig

_LEAST_KEPT = 0.1  # of the training pairs: weights that suit fewer would not suit them all


@dataclass(frozen=True, eq=False)
class Splits:
    """A corpus in words."""

    train: Bitext  # all that the finished system learns from
    held_out: dict[str, HeldOut]  # tune and, where present, dev and test
    set_aside: np.ndarray  # rows of `train` that nothing learns from until the weights are fixed
    seen: dict[str, float]  # by held-out split: the share of it that is also in an earlier one
    given: dict[str, HeldOut]  # those of `held_out` that have files of their own, by those' names
    train_digest: str  # of the training files' words, whatever else the settings make of them

    @property
    def fitted(self) -> Bitext:
        """What features learn from: `train` without the pairs set aside, or their words."""
        return (
            self.train.without(self.set_aside).forgetting() if len(self.set_aside) else self.train
        )


def read_splits(
    data: DataConfig, files: Mapping[str, SplitFiles], tokenizers: Tokenizers, input_format: str
) -> Splits:
    """Without `files` for tune, dev takes its place, or else pairs that are drawn from train."""
    settings: dict[str, SplitConfig] = {name: getattr(data, name) for name in files}
    accepting = {  # the setting that would accept a shift, where it does not yet
        name: f"data.{name}.accept_shift" for name in files if not settings[name].accept_shift
    }
    given = {
        name: read_held_out(
            paths, tokenizers, settings[name].lines, input_format, accepting.get(name)
        )
        for name, paths in files.items()
        if name != "train"
    }
    train = read_bitext(
        files["train"], tokenizers, data.max_length, data.train.lines, accepting.get("train")
    )
    held_out, set_aside = dict(given), _leaked_rows(train, given, files)
    seen = _overlaps(train, set_aside, given, files)
    if "tune" not in given and "dev" in given and not data.tune.lines:
        log.info("there is no tune split, so dev takes its place")
        held_out = {"tune": held_out.pop("dev")} | held_out
        seen = {"tune": seen.pop("dev")} | seen
    elif "tune" not in given:
        if input_format != "text":
            raise InputError("the weight of lattices is tuned on lattices; give a tune split.")
        tuning, set_aside = _drawn(data, train, files["train"], tokenizers, set_aside)
        held_out, seen = {"tune": tuning} | held_out, {"tune": 0.0} | seen
    _warn(train, given, files, reported=[*held_out][1:] or [*given])
    sizes = ", ".join(f"{len(sentences)} {name}" for name, sentences in held_out.items())
    log.info(f"{'synthetic data' if data.synthetic else data.name}: {len(train)} pairs, {sizes}")

    train_digest = replace(train, provenance=None).digest
    if pairs := _further_pairs(data, given):
        set_aside = np.r_[set_aside, len(train) : len(train) + len(pairs)]
        train = train.followed_by(pairs)
    if len(set_aside):
        train = train.fitted_without(set_aside)
    return Splits(train, held_out, set_aside, seen, given, train_digest)


def _drawn(
    data: DataConfig, train: Bitext, files: SplitFiles, tokenizers: Tokenizers, leaked: np.ndarray
) -> tuple[HeldOut, np.ndarray]:
    """A tune split from `train`, and the rows that are then set aside, with the `leaked` ones."""
    rows, with_copies = draw(train, tokenizers, leaked, data.tune.lines)
    set_aside = np.union1d(leaked, with_copies)
    if not len(rows) or _leaves_too_few(train, len(set_aside)):
        raise InputError(
            f"{files}: its {len(train)} pairs are too few, or too much alike, to spare some for "
            "tuning; give more, or a tune split."
        )
    log.info(
        f"there is no tune split, so {len(rows)} training pairs are set aside to tune on; the "
        "rules and the language model get them back afterwards"
    )
    is_chosen = np.isin(np.arange(train.line_count), train.lines[rows])
    chosen = compress(enumerate(files.rows(data.train.lines)), is_chosen)
    return held_out_of(chosen, files, tokenizers), set_aside


def _further_pairs(data: DataConfig, given: Mapping[str, HeldOut]) -> list[tuple[Sentence, ...]]:
    """The pairs of `data.learn_from`. Each reference makes a pair."""
    if absent := [name for name in data.learn_from if name not in given]:
        raise InputError(f"data.learn_from names {absent[0]}, which has no files; leave it out.")
    pairs = (
        (source, reference)
        for name, split in given.items()
        if name in data.learn_from
        for source, references in zip(split.source_words, split.references, strict=True)
        for reference in references
    )
    return [pair for pair in pairs if all(0 < len(side) <= data.max_length for side in pair)]


def _warn(
    train: Bitext,
    given: Mapping[str, HeldOut],
    files: Mapping[str, SplitFiles],
    reported: list[str],
) -> None:
    sample = train.take(np.flatnonzero(~train.is_entry)[:1000])
    sides = (sample.source, files["train"]), (sample.target, files["train"].parts[0][-1])
    for side, file in sides:
        checks.warn_of_unsegmented(side.words(), str(file))
        checks.warn_of_untokenized(side.words(), str(file))
    for name, sentences in given.items():
        checks.warn_of_unknown(train.source.vocabulary, sentences.source_words, str(files[name]))
        checks.warn_of_lattices(list(map(" ".join, sentences.source_words)), str(files[name]))
        checks.warn_of_blanks(sentences, files[name].place)
        if name in reported:
            checks.warn_of_uncomposed(sentences, files[name].place)


def _leaves_too_few(train: Bitext, set_aside: int) -> bool:
    return len(train) - set_aside < max(2, _LEAST_KEPT * len(train))


def _leaked_rows(
    train: Bitext, given: Mapping[str, HeldOut], files: Mapping[str, SplitFiles]
) -> np.ndarray:
    """The pairs that would mislead tuning, or its choice of an iteration."""
    rows: set[int] = set()
    for name in filter(given.__contains__, ("tune", "dev")):
        rows |= {*checks.leaked_rows(given[name].source_words, train.source, files[name].place)}
        if _leaves_too_few(train, len(rows)):
            raise InputError(
                f"{files[name]}: {len(rows)} of the {len(train)} training pairs are also held out, "
                "which leaves too few to tune with; give other sentences, or use only the first "
                f"few with data.{name}.lines."
            )
    return np.array(sorted(rows), np.int64)


def _overlaps(
    train: Bitext,
    set_aside: np.ndarray,
    given: Mapping[str, HeldOut],
    files: Mapping[str, SplitFiles],
) -> dict[str, float]:
    shares: dict[str, float] = {}
    rest = train.without(set_aside) if len(set_aside) else train
    for name, sentences in given.items():
        earlier = {split: given[split] for split in shares}
        known = (train if name == "test" else rest).source  # to the system that translates it
        shares[name] = checks.seen_share(sentences.source_words, known, earlier, files[name].place)
    return shares
