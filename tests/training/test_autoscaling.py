"""`Cluster` on an imitation of Ray, whose autoscaler adds a CPU for each task that waits."""

from types import SimpleNamespace

import pytest

from adnn_torch.training import cluster


class Autoscaling:
    """Time passes only while the driver waits. A task takes `duration` ticks on a CPU."""

    def __init__(self, most_cpus, duration):
        self.cpus, self.most_cpus, self.duration = 0, most_cpus, duration
        self.unfinished, self.most_running, self.most_unfinished = [], 0, 0

    def is_initialized(self):
        return True

    def put(self, value):
        return value

    def cluster_resources(self):
        return {"CPU": float(self.cpus)} if self.cpus else {}

    def remote(self, **options):
        return lambda function: SimpleNamespace(remote=self.submit)

    def submit(self, work, key, shared, job):
        self.unfinished.append(SimpleNamespace(left=self.duration, result=work(shared[0][0], job)))
        self.most_unfinished = max(self.most_unfinished, len(self.unfinished))
        return self.unfinished[-1]

    def wait(self, tasks, timeout):
        if tasks[0].left:
            self.cpus = min(self.most_cpus, max(self.cpus, len(self.unfinished)))
            running = self.unfinished[: self.cpus]
            self.most_running = max(self.most_running, len(running))
            for task in running:
                task.left -= 1
            self.unfinished = [task for task in self.unfinished if task.left]
        return ([], tasks) if tasks[0].left else (tasks, [])

    def get(self, task):
        while not self.wait([task], None)[0]:
            pass
        return task.result


@pytest.mark.parametrize(("jobs", "duration"), [(500, 1), (40, 100)], ids=["short", "long"])
def test_a_cluster_without_nodes_grows_to_its_limit(jobs, duration, monkeypatch):
    ray = Autoscaling(most_cpus=32, duration=duration)
    monkeypatch.setattr(cluster, "_ray", lambda: ray)
    with cluster.Cluster("imitation", 1000, gpu=True) as remote:
        results = list(remote.map(lambda state, job: state + job, range(jobs)))
    assert results == list(range(1000, 1000 + jobs))
    assert ray.most_running == 32
    assert ray.most_unfinished < 100  # the input is not read far ahead
