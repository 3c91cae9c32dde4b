"""The three programs. Heavy imports wait until they are needed, so that --help answers at once."""

from __future__ import annotations

import argparse
import io
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from adnn_torch.base.errors import InputError, OutOfMemory, TrainingError, reporting_memory
from adnn_torch.base.version import __version__
from adnn_torch.cli.compare_options import compare_parser
from adnn_torch.cli.help import decode_help, train_help

if TYPE_CHECKING:
    from omegaconf import DictConfig


def train() -> None:
    """`adnn-train`: make the run, or the sweep of runs, that the command line describes."""
    with _program(train_help):
        from unittest.mock import patch

        import hydra

        from adnn_torch.base.settings import CONF_DIR
        from adnn_torch.training import compose

        compose.register_schemas()
        os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors reach us rather than Hydra's printer
        sweeping = bool({"-m", "--multirun"} & set(sys.argv))
        sys.argv[1:] = [compose.quoted(argument, sweeping) for argument in sys.argv[1:]]
        # From Python 3.14, argparse rejects the lazy help text of one of Hydra 1.3's options.
        lenient = patch.object(argparse.ArgumentParser, "_check_help", create=True)
        with compose.config_errors(), lenient:
            hydra.main(str(CONF_DIR), "train", version_base="1.3")(_train_once)()


def _train_once(config: DictConfig) -> float:
    """Returns the score on dev, for Hydra's sweepers."""
    from hydra.core.hydra_config import HydraConfig
    from hydra.types import RunMode

    from adnn_torch.training.comparing import closing_table
    from adnn_torch.training.compose import recipe_of
    from adnn_torch.training.run import dev_score, metric_of_run, run_training

    _set_up_process()  # a launcher may have started a new one
    sweeping = HydraConfig.get().mode == RunMode.MULTIRUN
    # Hydra would print every override before the error. In a sweep that says which run failed.
    with nullcontext() if sweeping else _one_line_errors():
        run = run_training(recipe := recipe_of(config), sweeping=sweeping)
    print(closing_table(run, [metric_of_run(recipe.config)]), flush=True)
    return dev_score(run)


def decode() -> None:
    """`adnn-decode`: translate with the model that the command line names."""
    with _program(decode_help):
        from adnn_torch.cli import decode
        from adnn_torch.cli.decode_config import parse_arguments

        with reporting_memory("translating", "lower nbest, pop_limit or batch_words"):
            decode.decode(parse_arguments(sys.argv[1:]))


def compare() -> None:
    """`adnn-compare`: print a table of the runs and files that the command line names."""
    parser = compare_parser()
    with _program(parser.format_help):
        arguments = parser.parse_intermixed_args()
        from adnn_torch.cli import compare

        compare.compare(arguments)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        over_bar = "\r\x1b[K" if sys.stderr.isatty() else ""  # which draws itself again below
        kind = "warning: " if record.levelno >= logging.WARNING else ""
        return over_bar + kind + record.getMessage()


def _set_up_process() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler], force=True)
    for name in "adnn_torch", "hydra", "hydra_plugins":
        logging.getLogger(name).setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # The user's features are importable from the working folder, but shadow nothing.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


@contextmanager
def _program(help_text: Callable[[], str]) -> Iterator[None]:
    if {"-h", "--help", "--version"} & set(sys.argv[1:]):
        print(f"adnn-torch {__version__}" if "--version" in sys.argv else help_text().strip())
        sys.exit(0)
    if sys.getfilesystemencoding() != "utf-8":
        # TensorBoard takes every path for UTF-8, and only a new interpreter can agree with it.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    _set_up_process()
    with _one_line_errors():
        yield


@contextmanager
def _one_line_errors() -> Iterator[None]:
    """What a user can mend is one line on standard error; only our own faults are tracebacks."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
    except (InputError, OutOfMemory, TrainingError) as error:
        sys.exit(f"error: {str(error).strip().splitlines()[-1]}")
    except OSError as error:
        sys.exit(
            f"error: {' '.join(str(error).split())}; mend that, and run the same command again."
        )
    except MemoryError:
        sys.exit("error: out of memory; lower nbest, pop_limit, batch_words or grammar.samples.")
