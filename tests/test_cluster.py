"""A two-node Ray cluster on the loopback address."""

import os
import signal
import subprocess
import sys
import time

import pytest
from helpers import ROOT, lines_of, write
from test_runs import CROSS_FIT, outputs

from adnn_torch import train
from adnn_torch.pipeline.cluster import Cluster

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    utilities = pytest.importorskip("ray.cluster_utils")
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    nodes = utilities.Cluster(
        initialize_head=True, head_node_args=node | {"include_dashboard": False}
    )
    nodes.add_node(**node)
    yield nodes
    nodes.shutdown()


def test_both_nodes_work_and_results_keep_their_order(cluster):
    def work(offset, job):
        import ray

        time.sleep(0.3)
        return job + offset, ray.get_runtime_context().get_node_id()

    with Cluster(cluster.address, 100) as remote:
        results, nodes = zip(*remote.map(work, range(20)), strict=True)
    assert results == tuple(range(100, 120))
    assert len(set(nodes)) == 2


def test_cross_fitting_equals_one_machines(cluster, tiny, tmp_path):
    settings = tiny | CROSS_FIT | {"system": "adnn_e"}
    alone = train(settings, run_dir=tmp_path / "alone")
    spread = train(
        settings, cluster=cluster.address, run_dir=tmp_path / "spread", cache_dir=tmp_path / "cache"
    )
    assert outputs(spread.folder) == outputs(alone.folder)


def workers_of(node):
    """The processes that this node of ours has started and that are running our task."""
    raylet = node.all_processes["raylet"][0].process.pid
    listing = subprocess.run(
        ["ps", "-o", "pid=,args=", "--ppid", str(raylet)], capture_output=True, text=True
    )
    return [int(line.split()[0]) for line in listing.stdout.splitlines() if "ray::_run" in line]


def test_decoding_survives_the_death_of_a_worker(cluster, adnn_run, corpus, tmp_path):
    source = write(tmp_path / "in", lines_of(corpus / "train.syn") * 10)
    command = [
        sys.executable,
        ROOT / "decode.py",
        f"model={adnn_run.folder / 'model'}",
        f"input={source}",
    ]
    command += ["nbest=3", "batch_words=1000", "threads=1", "pop_limit=100"]
    expected = subprocess.run(command, capture_output=True, check=True).stdout
    with subprocess.Popen(
        [*command, f"cluster={cluster.address}"], stdout=subprocess.PIPE
    ) as process:
        output, (node,) = process.stdout.readline(), cluster.worker_nodes
        while not (workers := workers_of(node)):
            output += process.stdout.readline()
            assert len(output) < len(expected), "the second node never worked"
        os.kill(workers[0], signal.SIGKILL)
        output += process.stdout.read()
    assert process.returncode == 0
    assert output == expected
