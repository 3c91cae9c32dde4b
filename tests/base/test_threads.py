"""A system keeps torch to its own threads, disturbs no one else's, and survives a fork."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import torch

from adnn_torch import RuleFeature, System
from tests.helpers import ROOT, lines_of

STORED = ROOT / "tests/stored/v2/hiero"
LINE = lines_of(STORED / "input.txt")[0]


def thread_counts():
    """Those of torch, OpenMP and any MKL, in this thread."""
    return set(
        map(
            int,
            re.findall(r"get_(?:num|max)_threads\(\) : (\d+)", torch.__config__.parallel_info()),
        )
    )


class Spy(RuleFeature):
    def __init__(self, sizes):
        super().__init__()
        self.on_call = lambda: None

    def forward(self, rules):
        self.on_call()
        return torch.zeros(len(rules))


@pytest.fixture
def callers_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def spied(threads, on_call):
    system = System.load(STORED / "model", threads=threads)
    system.add("spy", Spy)
    system.model.weights["spy"].data.fill_(1)
    system.model.features["spy"].on_call = on_call
    return system


CALLS = {
    "translate": lambda s: s.translate(LINE),
    "kbest": lambda s: s.kbest(LINE),
    "forest": lambda s: s.forest(LINE),
    "force": lambda s: s.force(LINE, lines_of(STORED / "output.txt")[0]),
    "rules": lambda s: s.rules(LINE),
    "pool": lambda s: s.pool([LINE], ["a"]),
    "bleu": lambda s: s.bleu([LINE], ["a"]),
    "oracle_bleu": lambda s: s.oracle_bleu([LINE], ["a"]),
    "show": lambda s: s.show([LINE]),
    "differences": lambda s: System.load(STORED / "model", threads=2).differences(s, [LINE]),
}


@pytest.mark.usefixtures("callers_threads")
@pytest.mark.parametrize("method", CALLS)
def test_each_method_limits_torch_and_restores_it(method):
    seen = set()
    CALLS[method](spied(1, lambda: seen.update(thread_counts())))
    assert (seen, thread_counts()) == ({1}, {3})


@pytest.mark.usefixtures("callers_threads")
def test_the_callers_lower_limit_stands():
    seen = set()
    spied(8, lambda: seen.update(thread_counts())).translate(LINE)
    assert seen == {3}


@pytest.mark.usefixtures("callers_threads")
def test_threads_that_translate_at_once_have_their_own_limits():
    together, seen = Barrier(2, timeout=60), {1: set(), 2: set(), "bystander": set()}

    def translating(threads):
        def on_call():
            together.wait()
            seen[threads] |= thread_counts()
            with ThreadPoolExecutor(1) as new:
                seen["bystander"].add(new.submit(torch.get_num_threads).result())
            together.wait()

        system = spied(threads, on_call)
        return lambda: (system.translate(LINE), thread_counts())[1]

    with ThreadPoolExecutor(2) as pool:
        afterwards = [pool.submit(job) for job in [translating(1), translating(2)]]
    assert [job.result() for job in afterwards] == [{3}, {3}]
    assert seen == {1: {1}, 2: {2}, "bystander": {3}}


FORKING = """
import os, signal, sys, torch
from adnn_torch import System
from adnn_torch.base import devices

torch.set_num_threads(2)
system = System.load(sys.argv[1] + "/model", threads=2)
lines = open(sys.argv[1] + "/input.txt").read().splitlines() * 5
for pause in devices._PAUSE, "absent_before_openmp_5":
    devices._PAUSE = pause
    expected = system.translate(lines)
    if not os.fork():
        signal.alarm(30)
        same = system.translate(lines) == expected and torch.ones(10**6).sum() == 10**6
        os._exit(0 if same else 1)
    print(os.waitstatus_to_exitcode(os.wait()[1]), torch.get_num_threads(), flush=True)
"""


def test_a_process_forked_after_a_translation_translates():
    command = [sys.executable, "-c", FORKING, STORED.with_name("adnn_e")]
    assert subprocess.check_output(command, text=True, cwd=ROOT) == "0 2\n0 2\n"
