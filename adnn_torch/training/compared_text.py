"""The text that a comparison is about: which corpus each run is on, its references, and so on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adnn_torch.base.errors import InputError, require_choice
from adnn_torch.base.progress import log
from adnn_torch.corpus import checks
from adnn_torch.evaluation.analysis import Words, tokenizer_for
from adnn_torch.evaluation.metrics import Scoring
from adnn_torch.evaluation.protocol import Spelling, Translations
from adnn_torch.evaluation.scored_words import ScoredWords
from adnn_torch.text.lines import normalise, read_lines
from adnn_torch.training.grouping import Argument, Output
from adnn_torch.training.run_folder import RunFolder

_TOKENIZERS = "none", "13a", "intl", "zh", "char"  # those of sacreBLEU that need no download


@dataclass(frozen=True)
class GivenText:
    """What the user says of the text. It overrules what the runs know."""

    references: Sequence[Path] = ()
    source: Path | None = None
    training_text: Path | None = None
    tokenize: str | None = None
    lowercase: bool = False

    def __post_init__(self) -> None:
        if self.tokenize is not None:
            require_choice("tokenize", self.tokenize, *_TOKENIZERS)


class ComparedText(NamedTuple):
    """One test set, and each system's translations of it."""

    translations: dict[str, list[list[str]]]
    references: list[list[str]]
    sources: list[str] | None
    scoring: Scoring
    training_counts: Callable[[Words], Counter[str] | None]  # slow, and only a page needs them


def runs_of(outputs: Iterable[Output | Path]) -> list[RunFolder]:
    return [output[0] for output in outputs if not isinstance(output, Path)]


def by_corpus(arguments: Sequence[Argument], split: str) -> dict[str, list[Argument]]:
    """The `arguments` under the names of their corpora. A file goes with the run before it."""
    firsts: dict[object, RunFolder] = {}
    corpora: list[list[Argument]] = [[]]
    current = 0
    for argument in arguments:
        for run in runs_of([argument.output]):
            firsts.setdefault(key := _composed(run.references(split)), run)
            if (current := list(firsts).index(key)) == len(corpora):
                corpora.append([])
        corpora[current].append(argument)
    if len(corpora) == 1:
        return {"": corpora[0]}
    runs = list(firsts.values())
    names = list(map(corpus_name, runs))
    tasks = [(_source_letters(run, split), run.identity.get("data.tgt")) for run in runs]
    for a, b in combinations(range(len(runs)), 2):
        if names[a] == names[b] or tasks[a] == tasks[b]:
            raise _different_sets(runs[a], runs[b], split)
    return dict(zip(names, corpora, strict=True))


def corpus_name(run: RunFolder) -> str:
    """The corpus, or where the user's own is, and the languages."""
    settings, name = run.identity, run.results["data"]
    if name == "files":
        paths = (settings.get(key) for key in ("data.dir", "data.train.file", "data.train.src"))
        path = next(filter(None, paths), "")
        name = Path(path[0] if isinstance(path, list) else path).name
    languages = filter(None, (settings.get("data.src"), settings.get("data.tgt")))
    return f"{name} {'-'.join(languages)}".strip()


def compared_text(
    systems: Mapping[str, Sequence[Output | Path]], split: str, given: GivenText
) -> ComparedText:
    """Read it all, and refuse a file that has not one line for each sentence."""
    outputs = [output for row in systems.values() for output in row]
    runs, files = runs_of(outputs), [output for output in outputs if isinstance(output, Path)]
    if not runs and not given.references:
        raise InputError("files need references; give --reference FILE, or name at least one run.")
    paths = dict.fromkeys(filter(None, [*given.references, *files, given.source]))
    lines = {path: list(read_lines(path, verbatim=True)) for path in paths}
    if runs:
        references = _common_references(runs, split)
        sentences, standard = len(references[0]), f"the {split} split"
    else:
        first = given.references[0]
        if not _without_blank_end(lines[first]):
            raise InputError(f"{first}: it has no text; give one reference per line.")
        sentences = min(len(lines[first]), max(map(_without_blank_end, lines.values())))
        standard = str(first)
    for path, its_lines in lines.items():
        if not _without_blank_end(its_lines) <= sentences <= len(its_lines):
            raise InputError(
                f"{path} has {len(its_lines)} lines and {standard} has {sentences}; give one line "
                f"per sentence{', and check --split' if runs else ''}."
            )
        del its_lines[sentences:]
    if given.references:
        references = [lines[path] for path in given.references]
    for path in files:
        checks.warn_of_other_spelling(lines[path], references[0], str(path))

    def read(output: Output | Path) -> list[str]:
        return (
            lines[output] if isinstance(output, Path) else output[0].translations(split, output[1])
        )

    known = _common_scoring(runs) if runs else Scoring(tokenizer_for(references[0]))
    scoring = Scoring(given.tokenize or known.tokenize, given.lowercase or known.lowercase)
    source = given.source or (runs and (runs[0], "source"))
    return ComparedText(
        {name: list(map(read, row)) for name, row in systems.items()},
        references,
        read(source) if source else None,
        scoring,
        partial(_training_counts, given.training_text, runs),
    )


def _without_blank_end(lines: Sequence[str]) -> int:
    """How many lines there are, but for blank ones at the end."""
    return next((n for n in range(len(lines), 0, -1) if lines[n - 1].strip()), 0)


def _composed(references: list[list[str]]) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(map(normalise, lines)) for lines in references)


def _source_letters(run: RunFolder, split: str) -> str:
    return "".join(filter(str.isalnum, "".join(run.translations(split, "source")).casefold()))


def _different_sets(first: RunFolder, second: RunFolder, split: str) -> InputError:
    return InputError(
        f"{first.path} and {second.path} have different {split} sets of one corpus; compare runs "
        "on one set. If one is the other tokenised, detokenise that run's translations and give "
        "them as a file."
    )


def _common_references(runs: Sequence[RunFolder], split: str) -> list[list[str]]:
    first, references = runs[0], runs[0].references(split)
    expected, letters = _composed(references), _source_letters(first, split)
    for run in runs[1:]:
        if _composed(theirs := run.references(split)) != expected:
            raise _different_sets(first, run, split)
        if tuple(map(tuple, theirs)) != expected:  # score as the corpus is written, if a run can
            references = theirs
        if _source_letters(run, split) != letters:
            log.warning(
                f"{first.path} and {run.path} have the same {split} references, but translate "
                "different source text."
            )
    return references


def _common_scoring(runs: Sequence[RunFolder]) -> Scoring:
    """If any run took the text for raw it is raw, and if any lost its case none is judged on it."""
    scorings = [run.scoring for run in runs]
    # 13a is what a language gets when nothing is known of it, so any other choice knows better.
    general = {"none": 2, "13a": 1}
    tokenize = min((s.tokenize for s in scorings), key=lambda name: general.get(name, 0))
    return Scoring(tokenize, any(scoring.lowercase for scoring in scorings))


def _training_counts(
    file: Path | None, runs: Sequence[RunFolder], words: Words
) -> Counter[str] | None:
    """How often each word is in `file`, or else in the corpus of the first run that has a model."""
    if file:
        return Counter(word for line in read_lines(file) for word in words(line))
    from adnn_torch.store.folder import training_targets

    for folder in filter(Path.is_dir, (run.path / "model" for run in runs)):
        text, tokenizer = training_targets(folder)
        scored = ScoredWords(Spelling(text.vocabulary, tokenizer), words)
        found = scored(Translations(text.sentences, np.array([0, len(text.sentences)]))).words
        counts = np.bincount(found.values).tolist()
        return Counter(dict(zip(scored.words.words, counts, strict=False)))
    return None
