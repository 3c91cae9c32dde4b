"""The model folder: self-contained, movable and free of pickles. See `docs/models.md`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import torch

from adnn_torch.checkpoints import load_tensors, save_tensors
from adnn_torch.decoding.translator import Translator
from adnn_torch.errors import InputError, reporting_memory
from adnn_torch.features.base import Spec
from adnn_torch.grammar.extraction import INDEX_FILES, CorpusGrammar
from adnn_torch.held_file import HeldFile
from adnn_torch.lm.model import ARPA_NAME, BINARY_NAME
from adnn_torch.model import parameters, specs
from adnn_torch.model.language_models import further_lm_files, load_lms, save_lms
from adnn_torch.model.manifest import FORMAT_VERSION, BeamEntry, Manifest, RerankerEntry
from adnn_torch.model.tokenizers import SUBWORD_FILES, load_tokenizers, save_tokenizers
from adnn_torch.storage import atomic, file_digest
from adnn_torch.targets import TARGET
from adnn_torch.version import __version__

MANIFEST = "model.json"

_PARAMETERS = "parameters.safetensors"
_REQUIRED_FILES = (_PARAMETERS, BINARY_NAME, *(f"index/{name}" for name in INDEX_FILES))
_OPTIONAL_FILES = (ARPA_NAME, *SUBWORD_FILES)
FILES = (MANIFEST, *_REQUIRED_FILES, *_OPTIONAL_FILES)

_FILE_MANAGERS_LITTER = ("._", ".DS_Store", "Thumbs.db", "desktop.ini")


def files_in(folder: Path) -> list[str]:
    """The names in `folder` that are a model's, if they exist."""
    return [*FILES, *further_lm_files(folder)]


def save_model(translator: Translator, folder: Path) -> None:
    """Write the system that is in memory, in place of any model that `folder` holds."""
    grammar, model = translator.grammar, translator.model
    if not isinstance(grammar, CorpusGrammar):
        raise InputError("another toolkit's model cannot be saved as ours; keep its own files.")
    _refuse_other_files(folder)
    with atomic(folder.resolve()) as scratch:
        grammar.save(scratch / "index")
        save_lms(translator.lms, scratch)
        save_tensors(scratch / _PARAMETERS, parameters.tensors_of(translator))
        tokenizers = save_tokenizers(translator.tokenizers, scratch)
        written = sorted(name for name in files_in(scratch) if (scratch / name).is_file())
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            written_by=f"adnn-torch {__version__}",
            weights=model.dense_weights,
            features=_saved(model.specs),
            reranker=_reranker_entry(translator),
            pop_limit=translator.pop_limit,
            grammar=grammar.settings,
            sha256={name: file_digest(scratch / name) for name in written},
            tokenizers=tokenizers,
            beam=_beam_entry(translator),
        )
        manifest.write(scratch / MANIFEST)


def _refuse_other_files(folder: Path) -> None:
    there = {
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if not path.name.startswith(_FILE_MANAGERS_LITTER)
    }
    if folder.is_file():
        raise InputError(f"{folder} is a file, and a model is a folder; save elsewhere.")
    others = there - {*files_in(folder), "index"} if {MANIFEST, _PARAMETERS} <= there else there
    if others:
        raise InputError(
            f"{folder} holds files that are not a model's, such as {min(others)}; move them, or "
            "save elsewhere."
        )


def _reranker_entry(translator: Translator) -> RerankerEntry | None:
    model, reranker = translator.model, translator.reranker
    if reranker is None:
        return None
    return RerankerEntry(
        k=reranker.k,
        mbr_sharpness=reranker.mbr_sharpness,
        mbr_pairwise=reranker.mbr_pairwise,
        rescorers=_saved(reranker.specs),
        order=[*model.dense_names, *model.features, *reranker.rescorers],
    )


def _beam_entry(translator: Translator) -> BeamEntry | None:
    if (beam := translator.beam) is None:
        return None
    return BeamEntry(beam.settings, beam.sharpness, _saved(beam.specs), list(beam.specs))


def _saved(named: Mapping[str, Spec]) -> dict[str, Spec]:
    return {name: specs.with_short_names(spec) for name, spec in named.items()}


def load_model(folder: Path, device: torch.device, allowed: specs.Allowed = ()) -> Translator:
    """Check the manifest, the classes that it names and every file, and only then build."""
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder}: {_why_no_model(folder)}")
    manifest = Manifest.read(path)
    try:
        with reporting_memory(f"loading {folder}"):
            targets = [target for spec in manifest.specs for target in specs.targets(spec)]
            specs.require_allowed(targets, allowed)
            for target in targets:
                specs.resolve({TARGET: target}, allowed)
            return _assemble(manifest, _verified_files(folder, manifest), device, allowed)
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as e:
        cause = " ".join(f"{type(e).__name__}: {e}".split())
        raise InputError(f"{path}: it does not describe these files ({cause}); restore it.") from e


def _why_no_model(folder: Path) -> str:
    if not folder.exists():
        return "no such folder; check the path."
    if not folder.is_dir():
        return f"it is a file; give the folder that holds {MANIFEST}, and unpack any archive first."
    inner = folder / "model"
    remedy = f"did you mean {inner}?" if inner.is_dir() else "check the path."
    return f"it is not a model folder, as it has no {MANIFEST}; {remedy}"


def _verified_files(folder: Path, manifest: Manifest) -> dict[str, HeldFile]:
    """The files that the manifest lists, by name. No other file in the folder is ever read."""
    if unlisted := set(_REQUIRED_FILES) - manifest.sha256.keys():
        raise InputError(f"{folder / MANIFEST}: sha256 lacks {min(unlisted)}; restore it.")
    files = {}
    for name, expected in manifest.sha256.items():
        path = folder / name
        if path.name == ARPA_NAME and not path.exists():  # it may be deleted to save room
            continue
        if not path.is_file() or (file := HeldFile(path)).digest != expected:
            raise InputError(
                f"{path}: it is missing, damaged or from another model; copy the folder again."
            )
        files[name] = file
    if manifest.format_version == 1 and (folder / ARPA_NAME).is_file():  # it had no checksum
        files[ARPA_NAME] = HeldFile(folder / ARPA_NAME)
    return files


def _assemble(
    manifest: Manifest, files: Mapping[str, HeldFile], device: torch.device, allowed: specs.Allowed
) -> Translator:
    settings = manifest.grammar
    grammar = CorpusGrammar.mapped({name: files[f"index/{name}"] for name in INDEX_FILES}, settings)
    sizes = specs.sizes_of(grammar.source_vocabulary, grammar.target_vocabulary, settings)
    with files[_PARAMETERS].named() as path:
        model, reranker, beam = parameters.restore(
            manifest, load_tensors(path)[0], sizes, device, allowed
        )
    lm, *further = load_lms(files)
    tokenizers = load_tokenizers(manifest.tokenizers, files)
    return Translator(
        grammar, lm, model, tokenizers, reranker, manifest.pop_limit, further_lms=further, beam=beam
    )
