"""What a run prints as it goes."""

import logging

import pytest

from adnn_torch import train
from adnn_torch.base.progress import log
from adnn_torch.training.run_log import run_log
from tests.helpers import TINY


@pytest.mark.parametrize("verbose", [False, True])
def test_folds_and_iterations_have_lines_only_if_they_are_asked_for(
    verbose, tiny, tmp_path, caplog
):
    caplog.set_level("INFO", "adnn_torch")
    caplog.handler.setLevel("DEBUG")
    run = train(tiny, run_dir=tmp_path / "run", cache_dir=tmp_path / "cache", verbose=verbose)
    assert ("fold 1" in caplog.text) == ("iteration 0: BLEU" in caplog.text) == verbose
    assert caplog.messages.count("indexing the corpus") == 1
    dev = run.results["steps"]["joint"]["dev"]["bleu"]
    (line,) = (message for message in caplog.messages if "joint keeps" in message)
    assert f"iteration 1 of {TINY['trainer.iterations']}" in line and f"{dev:.2f} on dev" in line
    assert log.level == logging.INFO


def test_a_run_gives_each_warning_once(caplog):
    for _ in range(2):
        with run_log(verbose=False):
            for message in "a", "b", "a":
                log.warning(message)
    assert caplog.messages == ["a", "b", "a", "b"]
