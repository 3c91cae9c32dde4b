"""The model folder: self-contained, movable and free of pickles. See `docs/architecture.md`.

Only `parameters.py` needs torch, so a model of dense weights alone can be loaded without it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, cast

from safetensors import SafetensorError, safe_open

from adnn_torch.base.checksums import checksums, verified_files
from adnn_torch.base.errors import InputError, located, reporting_memory
from adnn_torch.base.files import atomic, read_json, write_json, write_lines
from adnn_torch.base.held_file import HeldFile
from adnn_torch.base.imports import name_of
from adnn_torch.base.ragged import Ragged
from adnn_torch.base.version import __version__
from adnn_torch.corpus.bitext import Text
from adnn_torch.grammar.extraction import INDEX_FILES, OPTIONAL_FILES, CorpusGrammar
from adnn_torch.grammar.index import indexed_targets
from adnn_torch.grammar.pruned import PRUNED_FILES, PrunedGrammar
from adnn_torch.lm.model import ARPA_NAME, BINARY_NAME, LanguageModel
from adnn_torch.store import migrate
from adnn_torch.store.description import Description, assemble
from adnn_torch.store.learned import LEARNED_FILES, load_learned, save_learned
from adnn_torch.store.manifest import (
    FORMAT_VERSION,
    Manifest,
    SubwordsEntry,
    TokenizerEntry,
    lm_file,
)
from adnn_torch.store.sharing import without_corpus
from adnn_torch.text.tokenizer import Tokenizer, Tokenizers
from adnn_torch.text.tokenizing.subwords import Subwords
from adnn_torch.translator import Translator

MANIFEST, PARAMETERS = "model.json", "parameters.safetensors"
_SUBWORD_FILES = [f for p in ("", "source_", "target_") for f in SubwordsEntry(p, False).files]
_INDEX, _PRUNED = "index", "grammar"  # a model has one of these folders
_INDEX_FILES = [f"{_INDEX}/{name}" for name in INDEX_FILES]
_PRUNED_FILES = [f"{_PRUNED}/{name}" for name in PRUNED_FILES]
_OPTIONAL_FILES = (
    ARPA_NAME,
    *_SUBWORD_FILES,
    *LEARNED_FILES,
    *(f"{_INDEX}/{name}" for name in OPTIONAL_FILES),
)
_FILE_MANAGERS_LITTER = "._", ".DS_Store", "Thumbs.db", "desktop.ini"
_MISFITS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RuntimeError,
    SafetensorError,
    TypeError,
    ValueError,
)


def save_model(
    translator: Translator, folder: Path, corpus: bool = True, glossary: bool | None = None
) -> None:
    """Write the system that is in memory, in place of any model that `folder` holds."""
    from adnn_torch.store.parameters import save_parameters

    first_pass, metric = translator.first_pass, translator.metric
    if not isinstance(first_pass.grammar, CorpusGrammar | PrunedGrammar):
        raise InputError("another toolkit's model cannot be saved as ours; keep its own files.")
    _refuse_other_files(folder)
    with atomic(folder.resolve()) as scratch, TemporaryDirectory() as temporary:
        first_pass = first_pass if corpus else without_corpus(first_pass, Path(temporary))
        grammar = cast(CorpusGrammar | PrunedGrammar, first_pass.grammar)
        grammar.save(
            scratch / (_INDEX if isinstance(grammar, CorpusGrammar) else _PRUNED),
            first_pass.threads,
        )
        save_learned(
            first_pass, scratch, first_pass.saves_glossary if glossary is None else glossary
        )
        for number, lm in enumerate(first_pass.lms):
            lm.save(scratch / lm_file(number, ""))
        save_parameters(translator, scratch / PARAMETERS)
        source, target = first_pass.tokenizers
        entries = _saved(source, "source_", scratch), _saved(target, "target_", scratch)
        content = {
            "format_version": FORMAT_VERSION,
            "written_by": f"adnn-torch {__version__}",
            **asdict(Description.of(translator)),
            "metric": name_of(metric) if isinstance(metric, type) else metric,
            "grammar": asdict(grammar.settings),
            "tokenizers": [*map(asdict, entries)],
            "xxh3": checksums(scratch),
        }
        with located(str(folder)):
            Manifest.parse(content)  # so that nothing is saved which loading would refuse
        write_json(scratch / MANIFEST, content)


def load_model(
    folder: Path,
    device: str = "cpu",
    allowed: Collection[str | type] = (),
    threads: int = 1,
    *,
    with_torch: bool = True,
) -> Translator[Any]:
    """Check the manifest, the classes that it names and every file, and only then build.

    Unless it is wanted `with_torch`, a model of dense weights alone does without. Such a one only
    translates, so its ARPA files are not read.
    """
    with _blaming_manifest(folder):
        manifest = _read_manifest(folder)
        segmenters = [entry.segmenter for entry in manifest.tokenizers if entry.segmenter]
        with_torch = with_torch or bool(segmenters or manifest.features or manifest.second_pass)
        if with_torch:
            from adnn_torch.base.devices import choose_device
            from adnn_torch.store import parameters, specs

            chosen = choose_device(device)
            specs.require_allowed(segmenters, allowed)
            specs.require_known(manifest.specs.values(), allowed)
        files = _verified(folder, migrate.upgraded_checksums(manifest, folder), threads, with_torch)
        grammar = _grammar(manifest, files)
        lms = [
            LanguageModel(files[lm_file(n, BINARY_NAME)], files.get(lm_file(n, ARPA_NAME)))
            for n in range(manifest.lm_count)
        ]
        tokenizers = Tokenizers(*(_loaded(entry, files) for entry in manifest.tokenizers))
        resources = grammar, lms, tokenizers
        with files[PARAMETERS].named() as path:
            if not with_torch:
                with safe_open(path, "np") as stored:
                    if unused := stored.keys():
                        raise ValueError(f"nothing in it uses the stored {min(unused)}")
                translator = assemble(manifest, *resources, device=None, threads=threads)
                load_learned(translator.first_pass, files)
                return translator
            manifest, modules, tuned = parameters.load_parameters(path, manifest, grammar, allowed)
        stated = manifest.second_pass
        has_mbr = bool(stated and stated.kind == "reranker" and stated.sharpness is not None)
        description = Description(
            *(manifest.weights, manifest.features, stated, manifest.pop_limit),
            metric=specs.allowed_metric(manifest.metric, allowed, needed=has_mbr),
        )
        translator = assemble(
            description, *resources, device=chosen, modules=modules, tuned=tuned, threads=threads
        )
        second = translator.second_pass
        if stated and second and stated.weights.keys() != second.weights.keys():
            raise ValueError(f"second_pass.weights must be of {', '.join(second.weights)}")
        load_learned(translator.first_pass, files)
        return translator


def training_targets(folder: Path) -> tuple[Text, Tokenizer]:
    """The target side of any corpus that a model has, and what restores it. It needs no torch."""
    with _blaming_manifest(folder):
        manifest = _read_manifest(folder)
        files = _verified(folder, migrate.upgraded_checksums(manifest, folder), 1, with_arpa=False)
        grammar = _grammar(manifest, files)
        sentences = (
            indexed_targets(grammar.arrays)
            if isinstance(grammar, CorpusGrammar)
            else Ragged.from_rows([])
        )
        text = Text(grammar.target_vocabulary, sentences)
        return text, _loaded(manifest.tokenizers[1], files)


def files_in(folder: Path) -> list[str]:
    """The names in `folder` that are a model's, if they exist."""
    further = takewhile(lambda number: (folder / lm_file(number, "")).is_dir(), count(1))
    of_lms = (lm_file(number, name) for number in further for name in ("", BINARY_NAME, ARPA_NAME))
    return [
        MANIFEST,
        PARAMETERS,
        BINARY_NAME,
        *_INDEX_FILES,
        *_PRUNED_FILES,
        *_OPTIONAL_FILES,
        *of_lms,
    ]


def _read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: {_why_no_model(folder)}")
    content = read_json(folder / MANIFEST)
    with located(str(folder / MANIFEST)):
        return Manifest.parse(migrate.upgraded_json(content))


def _why_no_model(folder: Path) -> str:
    if not folder.exists():
        return "no such folder; check the path."
    if not folder.is_dir():
        return f"it is a file; give the folder that holds {MANIFEST}, and unpack any archive first."
    inner = folder / "model"
    remedy = f"did you mean {inner}?" if inner.is_dir() else "check the path."
    return f"it is not a model folder, as it has no {MANIFEST}; {remedy}"


@contextmanager
def _blaming_manifest(folder: Path) -> Iterator[None]:
    """The files have their checksums, so whatever fails to fit is the manifest's fault."""
    try:
        with reporting_memory(f"loading {folder}"):
            yield
    except InputError:
        raise
    except _MISFITS as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(
            f"{folder / MANIFEST}: it does not describe these files ({cause}); restore it."
        ) from error


def _verified(
    folder: Path, manifest: Manifest, threads: int, with_arpa: bool
) -> dict[str, HeldFile]:
    """The files that the manifest lists, by name. No other file in the folder is ever read."""
    of_rules = _PRUNED_FILES if manifest.xxh3.keys() & _PRUNED_FILES else _INDEX_FILES
    if unlisted := {PARAMETERS, BINARY_NAME, *of_rules} - manifest.xxh3.keys():
        raise InputError(f"{folder / MANIFEST}: xxh3 lacks {min(unlisted)}; restore it.")

    def is_needed(path: Path) -> bool:  # an ARPA file may be deleted to save room
        return path.name != ARPA_NAME or (with_arpa and path.exists())

    # Backwards, the language models come first, and they are the longest tasks.
    names = [name for name in sorted(manifest.xxh3, reverse=True) if is_needed(folder / name)]
    return verified_files(folder, {name: manifest.xxh3[name] for name in names}, threads)


def _grammar(manifest: Manifest, files: Mapping[str, HeldFile]) -> CorpusGrammar | PrunedGrammar:
    def inside(folder: str) -> dict[str, HeldFile]:
        return {n.partition("/")[2]: f for n, f in files.items() if n.startswith(f"{folder}/")}

    if pruned := inside(_PRUNED):
        return PrunedGrammar.load(pruned, manifest.grammar)
    return CorpusGrammar.mapped(inside(_INDEX), manifest.grammar)


def _saved(
    tokenizer: Tokenizer, prefix: Literal["source_", "target_"], folder: Path
) -> TokenizerEntry:
    entry = TokenizerEntry.of(tokenizer, prefix)
    if entry.subwords and tokenizer.subwords:
        pieces, whole_words = entry.subwords.files
        (folder / pieces).write_bytes(tokenizer.subwords.model)
        write_lines(folder / whole_words, sorted(tokenizer.subwords.whole))
    return entry


def _loaded(entry: TokenizerEntry, files: Mapping[str, HeldFile]) -> Tokenizer:
    if not entry.subwords:
        return entry.tokenizer(None)
    pieces, whole_words = (files[name].read_bytes() for name in entry.subwords.files)
    whole = whole_words.decode().split("\n")[:-1]
    return entry.tokenizer(Subwords(pieces, whole, entry.subwords.keeps_names))


def _refuse_other_files(folder: Path) -> None:
    there = {
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if not path.name.startswith(_FILE_MANAGERS_LITTER)
    }
    if folder.is_file():
        raise InputError(f"{folder} is a file, and a model is a folder; save elsewhere.")
    others = (
        there - {*files_in(folder), _INDEX, _PRUNED} if {MANIFEST, PARAMETERS} <= there else there
    )
    if others:
        raise InputError(
            f"{folder} holds files that are not a model's, such as {min(others)}; move them, or "
            "save elsewhere."
        )
