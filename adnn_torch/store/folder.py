"""The model folder: self-contained, movable and free of pickles. See `docs/models.md`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch

from adnn_torch.base.checkpoints import load_tensors, save_tensors
from adnn_torch.base.errors import InputError
from adnn_torch.base.files import atomic
from adnn_torch.base.held_file import HeldFile
from adnn_torch.base.imports import TARGET, Spec
from adnn_torch.base.version import __version__
from adnn_torch.grammar.extraction import CorpusGrammar
from adnn_torch.store import parameters, specs
from adnn_torch.store.language_models import save_lms
from adnn_torch.store.manifest import (
    FORMAT_VERSION,
    BeamEntry,
    Manifest,
    RerankerEntry,
    SavedBeamSettings,
)
from adnn_torch.store.opening import (
    MANIFEST,
    PARAMETERS,
    blaming_manifest,
    files_in,
    linear_part,
    read_manifest,
    verified_files,
)
from adnn_torch.store.tokenizers import save_tokenizers
from adnn_torch.translator import Translator

_FILE_MANAGERS_LITTER = ("._", ".DS_Store", "Thumbs.db", "desktop.ini")


def save_model(translator: Translator, folder: Path) -> None:
    """Write the system that is in memory, in place of any model that `folder` holds."""
    grammar, model = translator.grammar, translator.model
    if not isinstance(grammar, CorpusGrammar):
        raise InputError("another toolkit's model cannot be saved as ours; keep its own files.")
    _refuse_other_files(folder)
    with atomic(folder.resolve()) as scratch:
        grammar.save(scratch / "index", translator.threads)
        save_lms(translator.lms, scratch)
        save_tensors(scratch / PARAMETERS, parameters.tensors_of(translator))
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
            xxh3={name: HeldFile(scratch / name).digest for name in written},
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
    others = there - {*files_in(folder), "index"} if {MANIFEST, PARAMETERS} <= there else there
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
    settings = SavedBeamSettings(**vars(beam.settings))
    return BeamEntry(settings, beam.sharpness, _saved(beam.specs), list(beam.specs))


def _saved(named: Mapping[str, Spec]) -> dict[str, Spec]:
    return {name: specs.with_short_names(spec) for name, spec in named.items()}


def load_model(
    folder: Path, device: torch.device, allowed: specs.Allowed = (), threads: int = 1
) -> Translator:
    """Check the manifest, the classes that it names and every file, and only then build."""
    manifest = read_manifest(folder)
    with blaming_manifest(folder):
        targets = [target for spec in manifest.specs for target in specs.targets(spec)]
        specs.require_allowed(targets, allowed)
        for target in targets:
            specs.resolve({TARGET: target}, allowed)
        files = verified_files(folder, manifest, threads)
        linear = linear_part(manifest, files)
        vocabularies = linear.grammar.source_vocabulary, linear.grammar.target_vocabulary
        sizes = specs.sizes_of(*vocabularies, manifest.grammar)
        with files[PARAMETERS].named() as path:
            tensors, _ = load_tensors(path)
        model, reranker, beam = parameters.restore(manifest, tensors, sizes, device, allowed)
        return replace(linear.scoring_by(model), reranker=reranker, beam=beam)
