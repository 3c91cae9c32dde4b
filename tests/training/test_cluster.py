"""A two-node Ray cluster on the loopback address."""

import os
import signal
import time

import pytest

from adnn_torch import train
from adnn_torch.training import spread_search
from adnn_torch.training.cluster import Cluster
from tests.helpers import CROSS_FIT, KINDS, ROOT
from tests.training.test_runs import outputs

pytestmark = pytest.mark.slow

NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}


@pytest.fixture(scope="module")
def cluster():
    utilities = pytest.importorskip("ray.cluster_utils")
    nodes = utilities.Cluster(
        initialize_head=True, head_node_args=NODE | {"include_dashboard": False}
    )
    nodes.add_node(**NODE)
    yield nodes
    nodes.shutdown()


def test_both_nodes_work_and_results_keep_their_order(cluster, tmp_path):
    def work(offset, job):
        import ray

        (tmp_path / ray.get_runtime_context().get_node_id()).touch()
        deadline = time.monotonic() + 300
        while len(list(tmp_path.iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.1)  # hold this node, so that the next job must go to the other
        return job + offset

    with Cluster(cluster.address, 100) as remote:
        assert list(remote.map(work, range(8))) == list(range(100, 108))
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("settings", "further"),
    [(KINDS["adnn_e"] | CROSS_FIT, {"_decode_shard"}), (KINDS["nnjm"], set())],
    ids=["adnn_e", "nnjm"],
)
def test_training_equals_one_machines(cluster, tiny, tmp_path, monkeypatch, settings, further):
    alone = train(tiny | settings, run_dir=tmp_path / "alone")
    sent, original = set(), Cluster.map

    def noting(self, work, jobs):
        sent.add((self.address, work.__name__))
        return original(self, work, jobs)

    monkeypatch.setattr(Cluster, "map", noting)
    monkeypatch.setattr(spread_search, "_WORDS_PER_TASK", 50)
    places = {"run_dir": tmp_path / "spread", "cache_dir": tmp_path / "cache"}
    spread = train(tiny | settings | places, cluster=cluster.address)
    assert outputs(spread.folder) == outputs(alone.folder)
    assert sent == {(cluster.address, work) for work in {"_sample", "_search"} | further}


@pytest.mark.parametrize(("kind", "feature"), [("nnjm", "nnjm="), ("hybrid", "transformer/0=")])
def test_scorers_with_history_decode_as_on_one_machine(cluster, corpus, program, kind, feature):
    settings = [
        f"model={ROOT / 'tests/stored/v2' / kind / 'model'}",
        f"input={corpus / 'tune.syn'}",
    ]
    settings += ["nbest=3", "batch_words=100", "threads=1", "device=cpu"]
    expected = program("decode", *settings).out
    assert feature in expected
    assert program("decode", *settings, f"cluster={cluster.address}").out == expected


def test_decoding_survives_the_death_of_a_worker(
    cluster, adnn_run, corpus, program, tmp_path, monkeypatch
):
    settings = [f"model={adnn_run.folder / 'model'}", f"input={corpus / 'train.syn'}"]
    settings += ["nbest=3", "batch_words=300", "threads=1"]
    expected, death = program("decode", *settings).out, tmp_path / "death"

    def translate_or_die(state, batch):
        from adnn_torch.cli.decode import _translate  # the worker's own, unpatched

        if batch.first_id > 100 and not death.exists():
            death.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return _translate(state, batch)

    monkeypatch.setattr("adnn_torch.cli.decode._translate", translate_or_die)
    outcome = program("decode", *settings, f"cluster={cluster.address}")
    assert death.exists()
    assert (outcome.code, outcome.out) == (0, expected)


def test_tasks_that_ask_for_a_gpu_wait_for_one(cluster, monkeypatch, caplog):
    def work(state, job):
        import ray

        return len(ray.get_gpu_ids()), os.getpid()

    def jobs():
        yield 0
        cluster.add_node(**NODE, num_gpus=1)  # as an autoscaler would; Ray takes our word for it
        yield from (1, 2)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    with Cluster(cluster.address, None, gpu=True) as remote:
        assert "has no GPU yet" in caplog.text
        gpus, workers = zip(*remote.map(work, jobs()), strict=True)
    assert gpus == (1, 1, 1)
    assert len(set(workers)) == 1  # which keeps its state
    with Cluster(cluster.address, None) as remote:
        assert [count for count, _ in remote.map(work, range(3))] == [0, 0, 0]
