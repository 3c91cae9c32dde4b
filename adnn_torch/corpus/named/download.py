"""A named corpus' pinned public source, and the files fetched from it."""

from __future__ import annotations

import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import pooch

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log


@dataclass
class Download:
    """The settings under `data.download`."""

    url: str  # of the folder that holds the source's files
    sha256: dict[str, str] = field(default_factory=dict)  # of `train.LANG`, for the recipe "lines"
    splits: dict[str, int] = field(default_factory=dict)  # their sizes, in the order they are cut
    recipe: str = "lines"
    archive: str | None = None  # the one file to fetch, for recipes that read a .tar.gz
    built: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each split, once built


@dataclass(frozen=True)
class Source:
    """Fetches files into `folder`, unless they are there already."""

    settings: Download
    folder: Path

    def file(self, name: str, sha256: str | None = None) -> Path:
        """The local copy of the file `name` below the source's address, fetched if need be."""
        url, path = f"{self.settings.url.rstrip('/')}/{name}", self.folder / name.replace("/", "-")
        if not path.exists():
            log.info(f"downloading {url}")
        pooch.get_logger().setLevel("WARNING")
        try:
            return Path(pooch.retrieve(url, sha256 and f"sha256:{sha256}", path.name, self.folder))
        except OSError as error:
            raise InputError(
                f"cannot download {url} ({type(error).__name__}); save it as {path}, or set "
                "ADNN_DATA to a folder that has the corpus."
            ) from None
        except ValueError:
            raise InputError(
                f"{url} does not have the SHA-256 {sha256}; save the original as {path}."
            ) from None

    def members(self, suffix: str) -> Iterator[tuple[str, bytes]]:
        """The archive's files, named without its top folder. Nothing is unpacked to disk."""
        path = self.file(str(self.settings.archive))
        try:
            with tarfile.open(path, "r|gz") as archive:
                for member in archive:
                    wanted = member.isfile() and member.name.endswith(suffix)
                    if wanted and (file := archive.extractfile(member)):
                        yield "/".join(PurePosixPath(member.name).parts[1:]), file.read()
        except (tarfile.TarError, EOFError, zlib.error) as error:
            raise InputError(f"{path}: it is damaged ({error}); remove it and run again.") from None
