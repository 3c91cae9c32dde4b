"""A model folder's files, and all that can be built from them without torch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open

from adnn_torch.base.errors import InputError, reporting_memory
from adnn_torch.base.held_file import HeldFile
from adnn_torch.grammar.extraction import INDEX_FILES, STORED_FILES, CorpusGrammar
from adnn_torch.lm.model import ARPA_NAME, BINARY_NAME
from adnn_torch.search.linear import LinearModel
from adnn_torch.store.language_models import further_lm_files, load_lms
from adnn_torch.store.manifest import Manifest
from adnn_torch.store.tokenizers import SUBWORD_FILES, load_tokenizers
from adnn_torch.translator import Translator

MANIFEST = "model.json"

PARAMETERS = "parameters.safetensors"
_REQUIRED_FILES = (PARAMETERS, BINARY_NAME, *(f"index/{name}" for name in INDEX_FILES))
_OPTIONAL_FILES = (ARPA_NAME, *SUBWORD_FILES, *(f"index/{name}" for name in STORED_FILES))
FILES = (MANIFEST, *_REQUIRED_FILES, *_OPTIONAL_FILES)

_MISFITS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RuntimeError,
    SafetensorError,
    TypeError,
    ValueError,
)


def files_in(folder: Path) -> list[str]:
    """The names in `folder` that are a model's, if they exist."""
    return [*FILES, *further_lm_files(folder)]


def load_linear_model(folder: Path, threads: int = 1) -> Translator[LinearModel]:
    """A model whose manifest `is_linear`, for translating alone, so its ARPA files are not read."""
    manifest = read_manifest(folder)
    with blaming_manifest(folder):
        files = verified_files(folder, manifest, threads, with_arpa=False)
        with files[PARAMETERS].named() as path, safe_open(path, "np") as stored:
            if unused := stored.keys():
                raise ValueError(f"nothing in it uses the stored {min(unused)}")
        return linear_part(manifest, files)


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: {_why_no_model(folder)}")
    return Manifest.read(folder / MANIFEST)


def _why_no_model(folder: Path) -> str:
    if not folder.exists():
        return "no such folder; check the path."
    if not folder.is_dir():
        return f"it is a file; give the folder that holds {MANIFEST}, and unpack any archive first."
    inner = folder / "model"
    remedy = f"did you mean {inner}?" if inner.is_dir() else "check the path."
    return f"it is not a model folder, as it has no {MANIFEST}; {remedy}"


@contextmanager
def blaming_manifest(folder: Path) -> Iterator[None]:
    """The files have their checksums, so whatever then fails to fit is the manifest's fault."""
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


def verified_files(
    folder: Path, manifest: Manifest, threads: int, with_arpa: bool = True
) -> dict[str, HeldFile]:
    """The files that the manifest lists, by name. No other file in the folder is ever read."""
    if unlisted := set(_REQUIRED_FILES) - manifest.digests.keys():
        raise InputError(
            f"{folder / MANIFEST}: {manifest.checksum} lacks {min(unlisted)}; restore it."
        )

    def is_needed(path: Path) -> bool:  # an ARPA file may be deleted to save room
        return path.name != ARPA_NAME or (with_arpa and path.exists())

    def verified(name: str) -> HeldFile:
        path, expected = folder / name, manifest.digests[name]
        if not path.is_file() or (file := HeldFile(path, manifest.checksum)).digest != expected:
            raise InputError(
                f"{path}: it is missing, damaged or from another model; copy the folder again."
            )
        return file

    # Backwards, the language models come first, and they are the longest tasks.
    names = [name for name in sorted(manifest.digests, reverse=True) if is_needed(folder / name)]
    with ThreadPoolExecutor(threads) as pool:
        files = dict(zip(names, pool.map(verified, names), strict=True))
    if manifest.format_version == 1 and with_arpa and (folder / ARPA_NAME).is_file():
        files[ARPA_NAME] = HeldFile(folder / ARPA_NAME)  # it had no checksum
    return files


def linear_part(manifest: Manifest, files: Mapping[str, HeldFile]) -> Translator[LinearModel]:
    """The system without its added features and its second pass."""
    index = {
        name: file for name in (*INDEX_FILES, *STORED_FILES) if (file := files.get(f"index/{name}"))
    }
    grammar = CorpusGrammar.mapped(index, manifest.grammar)
    lm, *further = load_lms(files)
    model, tokenizers = LinearModel(manifest.weights), load_tokenizers(manifest.tokenizers, files)
    return Translator(
        grammar,
        lm,
        model,
        tokenizers,
        pop_limit=manifest.pop_limit,
        further_lms=further,
    )
