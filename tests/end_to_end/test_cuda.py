"""The CUDA paths. A test that asks for `cuda` runs on the emulation, and on any real GPU."""

import json
import sys

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf
from scipy.sparse import csr_array
from torch import nn

from adnn_torch import InputError, Pro, Rescorer, RuleFeature, StepScorer, System, Trainer, train
from adnn_torch.base.devices import seeded
from adnn_torch.base.ragged import Ragged
from adnn_torch.base.settings import CONF_DIR
from adnn_torch.features.base import weighted
from adnn_torch.features.sparse.model1 import TranslationTable
from adnn_torch.nn.autoencoder import require_room
from adnn_torch.nn.softmax import word_log_probabilities, word_softmax
from adnn_torch.training.compose import register_schemas
from adnn_torch.tuning.gradient.fine_tuning import FineTuner
from tests.emulated_cuda import emulated_cuda
from tests.helpers import KINDS, ROOT, lines_of

GPU = torch.device("cuda")
_REAL = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="for `make test-gpu`"),
]


@pytest.fixture
def emulation():
    with emulated_cuda() as gpu:
        yield gpu


@pytest.fixture(params=["emulated", pytest.param("real", marks=_REAL)])
def cuda(request):
    if request.param == "emulated":
        request.getfixturevalue("emulation")
    return request.param


@pytest.fixture
def settings(tiny, cache, cuda):
    """With a cache for each kind of device, since a key does not tell them apart."""
    return tiny | {"device": "cuda", "cache_dir": cache.with_name(f"cache-{cuda}")}


@pytest.fixture
def system(adnn_run, cuda):
    return System.load(adnn_run.folder / "model", device="cuda", threads=1)


@pytest.fixture
def tuning(corpus):
    return lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en")


class Recurrent(RuleFeature):
    initial_weight = 1.0

    def __init__(self, sizes):
        super().__init__()
        self.embedding = nn.Embedding(sizes.target_words, 4)
        self.lstm = nn.LSTM(4, 4, num_layers=2, dropout=0.5, batch_first=True)
        self.dropout = nn.Dropout(0.5)

    def forward(self, rules):
        return self.dropout(self.lstm(self.embedding(rules.target))[0]).mean((1, 2))


class Misplaced(RuleFeature):
    initial_weight = 1.0

    def forward(self, rules):
        return rules.target[:, 0] * torch.ones(len(rules))


class CountedRules(RuleFeature):
    initial_weight = 1.0

    def forward(self, rules):
        return torch.ones(len(rules))


class CountedWords(Rescorer):
    initial_weight = 1.0

    def forward(self, hypotheses):
        return torch.tensor([float(len(words)) for words in hypotheses.spellings])


class Uniform(StepScorer):
    def __init__(self, sizes):
        super().__init__()
        self.tokens = sizes.target_words

    def start(self, batch):
        return batch.sentences

    def step(self, state, previous):
        return torch.zeros(len(previous), self.tokens).log_softmax(1), state

    def shares(self, words):
        return torch.zeros(words.shape)


def _ones():
    return torch.ones(3, device=GPU)


def _backward_in_evaluation_mode():
    nn.LSTM(3, 2).to(GPU).eval()(_ones()[None])[0].sum().backward()


def _gradient_as_array():
    weights = _ones().requires_grad_()
    weights.sum().backward()
    weights.grad.numpy()


class _Forgetful(torch.autograd.Function):
    @staticmethod
    def forward(context, values):
        return values.clone()

    @staticmethod
    def backward(context, gradient):
        return gradient * torch.ones(3)


FAULTS = {
    "a backward pass": (
        lambda: _Forgetful.apply(_ones().requires_grad_()).sum().backward(),
        "same device",
    ),
    "mixed devices": (lambda: _ones() + torch.ones(3), "same device"),
    "a view and a list": (lambda: torch.cat([_ones()[1:], torch.ones(3)]), "same device"),
    "a module left behind": (lambda: nn.Linear(3, 1)(_ones()), "same device"),
    "indices on the GPU": (lambda: torch.ones(3)[_ones().long()], "indices should be"),
    "plotting": (lambda: np.asarray(_ones() * 2), "to numpy"),
    "a gradient": (_gradient_as_array, "to numpy"),
    "a CPU generator": (lambda: torch.rand(3, device=GPU, generator=torch.Generator()), "generat"),
    "an LSTM": (_backward_in_evaluation_mode, "training mode"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_planted_faults_are_caught(fault, cuda):
    commit, complaint = FAULTS[fault]
    with pytest.raises((RuntimeError, TypeError), match=complaint):
        commit()


def test_what_cuda_allows_is_allowed(cuda):
    host = torch.arange(3.0)
    moved = host.to(GPU).mul_(torch.tensor(2.0))
    assert moved.is_cuda and not host.is_cuda and host.tolist() == [0, 1, 2]
    assert moved[torch.tensor([2])].cpu().numpy() == [4]
    assert not host.copy_(moved).is_cuda


def test_a_feature_that_leaves_a_tensor_on_the_host_is_caught(system, tuning):
    system.add("misplaced", Misplaced)
    system.model.weights["misplaced"].data.fill_(1)
    with pytest.raises(RuntimeError, match="same device"):
        system.translate(tuning[0][0])


def test_values_that_are_made_on_the_host_are_moved(system, tuning):
    system.add("ones", CountedRules)
    system.add("counted", CountedWords)
    best = system.kbest(tuning[0][0], 1)[0]
    assert best.features["ones"] > 0
    assert best.features["counted/0"] == len(best.words)


def test_a_step_scorers_values_are_moved_too(system, tuning):
    system.add("uniform", Uniform, rerank=True)
    best = system.kbest(tuning[0][0], 1)[0]
    each = -np.log(len(system.vocabularies[1]))
    assert best.features["uniform/0"] == pytest.approx((len(best.words) + 1) * each, abs=1e-3)


@pytest.mark.filterwarnings("ignore:CUDA reports")
def test_seeding_leaves_the_other_gpus_alone(emulation):
    with seeded(7, GPU):
        assert emulation.seeds == [7]
    with pytest.raises(AssertionError, match="every GPU"):
        torch.manual_seed(7)
    with pytest.raises(AssertionError, match="every GPU"), torch.random.fork_rng():
        pass


def test_an_autoencoder_must_fit_in_the_memory_that_is_free(emulation):
    layers = [(2000, "sigmoid"), (100, "sigmoid"), (2000, "sigmoid")]
    require_room(800_000, layers, 1000, GPU)
    emulation.free_bytes = 2 << 30
    with pytest.raises(InputError, match=r"has 2\.0 free"):
        require_room(800_000, layers, 1000, GPU)


def test_lookups_copy_no_table_from_the_gpu(emulation):
    table, words = TranslationTable().to(GPU), Ragged(np.array([4, 5]), np.array([0, 1, 2]))
    table.estimate(words, words, floor=0)
    assert table.to(GPU)(np.array([4, 4]), np.array([4, 5])).tolist() == [1, 0]
    values = csr_array(([2.0], ([0], [7])), (1, 1000), dtype=np.float32)
    scores = weighted(values, torch.arange(1000.0, device=GPU))
    assert not emulation.downloads
    assert scores.tolist() == [14]


def test_a_gpu_gets_larger_blocks_and_the_same_values(cuda):
    softmax, inputs, calls = word_softmax(4, 20), torch.randn(1000, 4), []
    softmax.head.register_forward_hook(lambda *_: calls.append(1))
    expected = word_log_probabilities(softmax, inputs)
    assert len(calls) > 1
    calls.clear()
    found = word_log_probabilities(softmax.to(GPU), inputs.to(GPU))
    assert len(calls) == 1
    assert torch.allclose(found.cpu(), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("launcher", "key", "on_auto"),
    [
        ("local", "gpus_per_node", 1),
        ("slurm", "gpus_per_node", None),
        ("ray", "ray.remote.num_gpus", None),
    ],
)
def test_launchers_ask_for_a_gpu(launcher, key, on_auto, monkeypatch):
    register_schemas()
    config = OmegaConf.load(CONF_DIR / "launcher" / f"{launcher}.yaml")
    for device, gpu_here, expected in [
        ("cuda", False, 1),
        ("cpu", True, None),
        ("auto", False, None),
        ("auto", True, on_auto),
    ]:
        monkeypatch.setattr(torch.cuda, "is_available", lambda found=gpu_here: found)
        config.device = device
        assert OmegaConf.select(config, f"hydra.launcher.{key}", default="absent") == expected


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_trains_and_scores_as_on_the_cpu(kind, settings, corpus, tmp_path):
    run = train(settings | KINDS[kind], run_dir=tmp_path / "run")
    on_gpu, on_cpu = (
        System.load(run.folder / "model", device=device, threads=1) for device in ("cuda", "cpu")
    )
    assert (on_gpu.model.device.type, on_cpu.model.device.type) == ("cuda", "cpu")
    for sentence in lines_of(corpus / "test.syn")[:5]:
        expected = on_cpu.kbest(sentence, 1)[0].score
        assert on_gpu.kbest(sentence, 1)[0].score == pytest.approx(expected, abs=0.02)


@pytest.mark.slow
def test_a_users_lstm_is_trained_without_dropout(system, tuning, tmp_path):
    system.add("recurrent", Recurrent)
    lstm = system.model.features["recurrent"].lstm
    before = lstm.weight_hh_l0.detach().clone()
    system.tune(*tuning, Trainer(iterations=1, batches=2, select="last"), k=5)
    assert not lstm.weight_hh_l0.equal(before)
    assert (lstm.training, lstm.dropout) == (False, 0.5)

    system.model.weights["recurrent"].data.fill_(100)
    derivations = system.pool(*tuning, k=2).derivations
    scores = system.model(derivations)
    scores.sum().backward()
    with torch.no_grad():
        assert torch.allclose(scores, system.model(derivations), atol=0.05)

    system.save(tmp_path / "model")
    loaded = System.load(tmp_path / "model", allow=[Recurrent], device="cpu", threads=1)
    assert loaded.model.features["recurrent"].lstm.weight_hh_l0.equal(lstm.weight_hh_l0.cpu())


@pytest.mark.slow
def test_features_are_fitted_and_tuned_in_a_loaded_system(system, tuning):
    system.add("model1", "model1")
    system.add("counts", "sparse")
    system.tune(*tuning, Pro(iterations=1, select="last"), k=5)
    for name in "model1", "counts":
        assert system.model.weights[name].is_cuda and system.model.weights[name].any()
    assert system.rules(tuning[0][0])[0].scores.keys() >= {"model1", "counts"}
    assert "<svg" in system.show(tuning[0][:1])._repr_html_()


@pytest.mark.slow
def test_a_whole_encoder_is_fine_tuned(system, tuning):
    system.add(
        "codes",
        "codes",
        inputs={"_target_": "sparse"},
        layers=[[4, "sigmoid"]],
        training={"max_batches": 0},
        fine_tune_first=True,
        dropout=0.1,
    )
    rows = system.model.features["codes"].encoder.first.rows
    before = rows.detach().clone()
    system.tune(*tuning, FineTuner(select="last"), k=5)
    assert rows.is_cuda and not rows.equal(before)


@pytest.mark.slow
def test_the_forest_is_differentiable(system, tuning):
    forest = system.forest(tuning[0][0])
    scores = forest.model_scores()
    scores.retain_grad()
    forest.log_partition(scores).backward()
    marginals = forest.marginals(scores)
    assert marginals.is_cuda and torch.allclose(scores.grad, marginals, atol=1e-4)
    assert system.model.weights["dense"].grad.any()
    best = forest.best(scores)
    assert best.text == system.translate(tuning[0][0]) == forest.prune(1.0, scores).best().text
    assert system.force(tuning[0][0], best.text).text == best.text
    assert len(forest.sample(2, scores, seed=1)) == 2
    assert forest.ngram_posteriors(scores)[(best.text.split()[0],)] > 0
    assert "<svg" in forest.show(scores)._repr_html_()


@pytest.mark.slow
def test_the_notebook_plots_a_networks_weights(system):
    cells = json.loads((ROOT / "experiments/notebooks/3_inside_the_networks.ipynb").read_text())
    lines = (line for cell in cells["cells"] for line in cell["source"])
    names = {"network": system.model.features["network"]}
    exec(next(line for line in lines if line.startswith("norms =")), names)
    assert np.asarray(names["norms"]).shape[1] == 19  # as Matplotlib reads it


@pytest.mark.slow
def test_the_benchmark_times_both_devices(emulation, tiny, tmp_path, monkeypatch):
    from experiments.benchmarks import autoencoder, devices

    small = ["--systems", "hiero", "--features", "100", "--steps", "2", "--batch-size", "10"]
    settings = [f"{key}={value}" for key, value in tiny.items() if key != "device"]
    monkeypatch.setattr(sys, "argv", ["devices", *settings, *small, "--results", str(tmp_path)])
    monkeypatch.setattr(autoencoder, "_LAYERS", [(8, "sigmoid"), (4, "sigmoid"), (8, "sigmoid")])
    devices.main()
    result = json.loads((tmp_path / "devices.json").read_text())
    for device in "cuda", "cpu":
        assert result[device]["autoencoder"]["rules_per_second"] > 0
        assert sum(cost["seconds"] for cost in result[device]["hiero"].values()) > 0
