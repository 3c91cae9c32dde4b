"""The outside Transformer's command, with a stand-in for eole's program."""

import sys
from dataclasses import dataclass, field

import pytest

from adnn_torch.base.files import read_json
from experiments import anchor
from tests.helpers import lines_of, write

START_UP, STEP, SENTENCE = 7, 0.25, 0.002  # CPU seconds


@dataclass
class Eole:
    """It knows the references, and cuts them shorter as the length penalty leaves its best."""

    references: dict
    best_penalty: float = 1.5
    mean_log_p: dict = field(default_factory=lambda: {"PRED": -3.0, "GOLD": -3.0})
    trainings: list = field(default_factory=list)
    interrupted_after: int | None = None  # trainings

    def train(self, folder, options):
        if len(self.trainings) == self.interrupted_after:
            raise KeyboardInterrupt
        self.trainings.append(options)
        saved = folder.glob(f"{options['train_from']}/step_*") if "train_from" in options else []
        start = max((int(path.name.removeprefix("step_")) for path in saved), default=0)
        end = min(start + options["save_checkpoint_steps"], options["train_steps"])
        (folder / options["model_path"] / f"step_{end}").mkdir(parents=True)
        return START_UP + STEP * (end - start)

    def run(self, owner, command, name):
        config = read_json(owner.folder / name)
        if command == "train":
            return self.train(owner.folder, config["training"] | {"seed": config["seed"]})
        sources = [owner.subwords.decode(s.split()) for s in lines_of(owner.folder / "input")]
        lines = []
        for source in sources:
            pieces = owner.subwords.encode(self.references[source], out_type=str)
            kept = 1 / (1 + abs(config["alpha"] - self.best_penalty))
            best = pieces[: round(kept * len(pieces))]
            lines += [" ".join(best), *[""] * (config["n_best"] - 1)]
        write(owner.folder / "output", lines)
        log = [f"{kind} SCORE: {value}, PPL: 1" for kind, value in self.mean_log_p.items()]
        write(owner.folder / "stderr.txt", log)
        return START_UP + SENTENCE * len(sources)


@pytest.fixture
def eole(own_corpus, monkeypatch):
    references = {}
    for split in "dev", "test":
        sides = (lines_of(own_corpus / f"{split}.{side}") for side in ("syn", "en"))
        references |= dict(zip(*sides, strict=True))
    for split in "dev", "test":  # a repeated source gets one reference
        sources = lines_of(own_corpus / f"{split}.syn")
        write(own_corpus / f"{split}.en", [references[source] for source in sources])
    eole = Eole(references)
    monkeypatch.setattr(anchor.Anchor, "_run", lambda *call: eole.run(*call))
    return eole


@pytest.fixture
def run(own_corpus, tmp_path, monkeypatch):
    def run(*options):
        corpus = ["files", f"data.dir={own_corpus}", "data.src=syn", "data.tgt=en"]
        corpus.append(f"cache_dir={tmp_path / 'cache'}")
        folders = "--folder", str(tmp_path / "runs"), "--results", str(tmp_path / "results")
        fixed = "--eole", "eole", "--minutes", "2", "--subwords", "100"
        monkeypatch.setattr(sys, "argv", ["anchor", *corpus, *fixed, *folders, *options])
        anchor.main()
        return tmp_path / "results" / "anchor-files-2.json"

    return run


def test_a_trial_publishes_nothing_and_its_training_is_reused(eole, run):
    assert not run().exists()
    assert eole.trainings[-1]["train_steps"] == 120 / STEP
    eole.trainings.clear()

    result = read_json(run("--test"))
    assert not eole.trainings
    assert result["training_seconds"] == START_UP + 120
    assert result["decoding_ms"] == pytest.approx(1000 * SENTENCE, rel=0.1)
    for split in "dev", "test":
        assert (result[split]["length_penalty"], round(result[split]["bleu"])) == (1.5, 100)

    run("--set", "training.weight_decay=0.5")
    assert eole.trainings[-1]["weight_decay"] == 0.5


def test_an_interrupted_training_goes_on_with_new_batches_and_counts_all_its_time(eole, run):
    eole.interrupted_after = 1
    with pytest.raises(KeyboardInterrupt):
        run("--steps", "6000")
    eole.interrupted_after = None
    result = read_json(run("--steps", "6000", "--test"))
    assert [options["seed"] for options in eole.trainings] == [1, 2, 3]
    assert (result["steps"], result["training_seconds"]) == (6000, 3 * START_UP + 6000 * STEP)


@pytest.mark.parametrize("penalty", [0, 0.25, 1.25])
def test_the_best_length_penalty_is_found(eole, run, penalty):
    eole.best_penalty = penalty
    assert read_json(run("--test"))["test"]["length_penalty"] == penalty


def test_a_search_that_disagrees_with_training_is_not_scored(eole, run, tmp_path):
    eole.mean_log_p["GOLD"] = -3.1
    with pytest.raises(SystemExit, match="mend the search"):
        run("--test")
    assert not (tmp_path / "results").exists()
