"""Where the decoding program writes, which is never a file that it reads."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any, BinaryIO

from adnn_torch.base.errors import InputError
from adnn_torch.base.files import user_path, writing
from adnn_torch.cli.decode_config import DecodeConfig
from adnn_torch.store.folder import files_in

_STANDARD_OUTPUT = (None, "-", "/dev/stdout")


def open_output(name: str | None) -> AbstractContextManager[BinaryIO]:
    """The file called `name`, or standard output for None and "-"."""
    if name is None or name in _STANDARD_OUTPUT:
        return nullcontext(sys.stdout.buffer)
    return writing(user_path(name))


def refuse_overwriting(config: DecodeConfig, also_read: Iterable[Path] = ()) -> None:
    """Refuse an output that is, under any name, an input or the other output."""
    named = config.input, config.glossary, config.grammar, config.lm, config.weights, config.config
    models = [user_path(model) for model in (config.model, config.versus) if model]
    read = [*also_read, *(user_path(name) for name in named if name)]
    read += [model / name for model in models for name in files_in(model)]
    taken = {_identity(path): str(path) for path in read}
    if not config.input:
        taken[_identity(sys.stdin)] = "standard input"

    outputs: dict[str, Path | IO[Any]] = {"standard output": sys.stdout}
    if config.output and config.output not in _STANDARD_OUTPUT:
        outputs = {f"output={config.output}": user_path(config.output)}
    if config.html:
        outputs[f"html={config.html}"] = user_path(config.html)
    for label, output in outputs.items():
        if isinstance(output, Path) and output.is_dir():
            raise InputError(f"{label} is a folder; name a file.")
        if (identity := _identity(output)) and identity in taken:
            raise InputError(
                f"{label} would overwrite {taken[identity]}; they must be different files."
            )
        taken[identity] = label


def _identity(file: Path | IO[Any]) -> object:
    """Equal for all names of one regular file. None for a terminal or pipe, which loses nothing."""
    try:
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    except OSError:
        return os.path.realpath(file) if isinstance(file, Path) else None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
