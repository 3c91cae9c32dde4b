"""Where the decoding program writes, which is never a file that it reads."""

from __future__ import annotations

import os
import signal
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO

from adnn_torch.base.errors import InputError
from adnn_torch.base.files import PartlyWritten, user_path, writing
from adnn_torch.base.progress import log
from adnn_torch.cli.decode_config import DecodeConfig
from adnn_torch.store.folder import files_in

_STANDARD_OUTPUT = (None, "-", "/dev/stdout")


@contextmanager
def open_output(name: str | None) -> Iterator[Callable[[bytes], None]]:
    """A function that writes whole lines to the file `name`, or standard output for None and "-".

    If the block fails, an earlier file stays, and the lines so far are kept beside it.
    """
    if name is None or name in _STANDARD_OUTPUT:
        yield partial(_write, sys.stdout.buffer)
        return
    failure: BaseException | None = None
    try:
        with _exiting_on_signals(), writing(user_path(name), keep_partial=True) as file:
            try:
                yield partial(_write, file)
            except BaseException as error:
                failure = error
                raise KeyboardInterrupt from None  # the one failure at which `writing` keeps a file
    except PartlyWritten as kept:
        log.warning(f"{name} was not written; what was translated so far is in {kept.path}.")
    except KeyboardInterrupt as interruption:
        failure = failure or interruption
    if failure:
        raise failure


def _write(file: BinaryIO, lines: bytes) -> None:
    """Past the buffer, which a full disk would leave with bytes that fail again at closing."""
    rest = memoryview(lines)
    try:
        while rest:
            rest = rest[os.write(file.fileno(), rest) :]
    except OSError:
        written = lines[: len(lines) - len(rest)]
        if broken := len(written.rpartition(b"\n")[2]):
            with suppress(OSError):  # a pipe cannot take half a line back
                file.truncate(file.seek(-broken, os.SEEK_CUR))
        raise


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """A scheduler's SIGTERM and a closed terminal's SIGHUP unwind the stack, as Ctrl-C does."""
    with ExitStack() as restore:
        for number in signal.SIGTERM, signal.SIGHUP:
            if signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stands
                signal.signal(number, lambda number, _: sys.exit(128 + number))
                restore.callback(signal.signal, number, signal.SIG_DFL)
        yield


def refuse_overwriting(config: DecodeConfig, also_read: Iterable[Path] = ()) -> None:
    """Refuse an output that is, under any name, an input or the other output."""
    named = (
        config.input,
        config.glossary,
        config.learn,
        config.grammar,
        config.lm,
        config.weights,
        config.config,
    )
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
