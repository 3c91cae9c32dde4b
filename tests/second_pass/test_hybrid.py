"""Systems with a beam, as users train, tune, read and save them."""

import itertools
import json
import math
import shutil

import pytest

from adnn_torch import InputError, Mira, System, train
from adnn_torch.second_pass.beam.beam import NGRAMS
from adnn_torch.store.folder import MANIFEST
from adnn_torch.tuning.beam import BeamTuning
from tests.helpers import BEAM, lines_of, manual_blocks, parse_kbest


@pytest.fixture(scope="module")
def hybrid(tiny, tmp_path_factory):
    settings = {"system": "transformer", "beam.forest": True, "beam.copy_unknown": True}
    settings |= {"text.tokenize": True, "system.steps.transformer.iterations": 1}
    settings |= {"beam.rivals": 0}  # they would always beat so poor a network's own translations
    return train(tiny | BEAM | settings, run_dir=tmp_path_factory.mktemp("hybrid"))


@pytest.fixture
def held_out(corpus):
    return lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en")


def test_the_manuals_scorer_learns_guides_reranks_and_saves(adnn_run, held_out, tmp_path):
    system, (sources, references) = System.load(adnn_run.folder / "model", threads=1), held_out
    names = {"__name__": "manual", "system": system, "sources": sources, "references": references}
    definition, use = manual_blocks("scorers.md", "A step scorer")
    exec(definition + use, names)
    system.save(tmp_path / "model")
    loaded = System.load(tmp_path / "model", allow=[names["Recurrent"]], threads=1)
    assert loaded.translate(sources) == system.translate(sources)
    assert system.bleu(sources, references).length_ratio == pytest.approx(1, abs=0.06)

    other = System.load(adnn_run.folder / "model", threads=1)
    other.add("recurrent", names["Recurrent"], dimension=32, rerank=True)
    assert other.beam_size is None
    ours = {h.text: h.features["recurrent/0"] for h in system.kbest(sources[0])}
    theirs = {h.text: h.features["recurrent/0"] for h in other.kbest(sources[0], 50)}
    assert (common := ours.keys() & theirs.keys())
    assert all(ours[text] == pytest.approx(theirs[text], abs=1e-3) for text in common)


def test_tuning_learns_to_trust_the_forest_over_a_poor_network(hybrid, held_out):
    pytest.importorskip("sentencepiece", "0.2.3")  # earlier ones give the network other pieces
    system = System.load(hybrid.folder / "model", threads=1)
    beam = system._translator.second_pass
    beam.weights |= dict.fromkeys(NGRAMS, 0.05)
    system._untuned = ["transformer"]
    history = system.tune(*held_out, Mira(iterations=3))
    assert max(row["tune"].bleu for row in history) > history[0]["tune"].bleu + 20
    assert beam.vector[:4].sum() > 1
    assert beam.weights["transformer/0"] == pytest.approx(1)


def test_an_interrupted_tuning_resumes_to_the_same_beam(tiny, tmp_path, monkeypatch):
    settings = tiny | BEAM | {"system": "transformer", "beam.forest": True}
    settings |= {"tuner.select": "last", "data.test.lines": 0}
    expected = train(settings, run_dir=tmp_path / "whole")
    calls, update = itertools.count(), BeamTuning._update

    def failing(*arguments):
        if next(calls) == 1:
            raise KeyboardInterrupt
        update(*arguments)

    monkeypatch.setattr(BeamTuning, "_update", failing)
    settings |= {"cache_dir": tmp_path / "cache", "run_dir": tmp_path / "broken"}
    with pytest.raises(KeyboardInterrupt):
        train(settings)
    resumed = train(settings)
    assert next(calls) == 2 + 1  # the step's iterations, and the one that failed
    assert lines_of(resumed.folder / "weights.txt") == lines_of(expected.folder / "weights.txt")
    whole, broken = (
        json.loads((run.folder / "results.json").read_text()) for run in (expected, resumed)
    )
    assert broken["steps"] == whole["steps"]
    assert [name for name, cost in broken["stages"].items() if cost.get("resumed")] == [
        "step transformer"
    ]


def test_addresses_placeholders_and_unknown_words_come_through_once(hybrid, held_out):
    kept = ["https://example.org/a?b=1", "%s", "Zürich"]
    words = held_out[0][0].split()
    text = hybrid.system.translate(" ".join([kept[0], *words[:2], kept[1], *words[2:], kept[2]]))
    assert [text.count(word) for word in kept] == [1, 1, 1]


def test_a_translation_that_no_rules_give_says_so_and_shows_the_nearest(hybrid, held_out):
    system, kinds = System.load(hybrid.folder / "model", threads=1), set()
    # Of the four orders of n-grams and of words: the forest all but ignored, and then followed.
    for weights in [0.001, 0.001, 0.001, 0.001, 0], [1, 1, 10, 10, -3]:
        system._translator.second_pass.weights |= zip([*NGRAMS, "words"], weights, strict=True)
        for line in held_out[0][:3]:
            best, narrow = (system.kbest(line, k)[0] for k in (2, 1))
            assert narrow.text == system.translate(line)
            assert best.text == narrow.text or best.score > narrow.score  # a list widens the search
            assert sum(best.contributions.values()) == pytest.approx(best.score, abs=1e-3)
            assert len(best.confidence) == len(best.words)
            has_derivation = system.force(line, best.text) is not None
            assert bool(best.pieces) == has_derivation == (best.nearest is None)
            is_derived = system.force(line, system.translate(line)) is not None
            assert ("no derivation" in system.show([line]).body) != is_derived
            assert has_derivation or best.nearest.pieces
            kinds.add(has_derivation)
    assert kinds == {True, False}


def test_lists_and_pages_on_the_command_line(hybrid, adnn_run, held_out, program, tmp_path):
    model, text = f"model={hybrid.folder / 'model'}", "\n".join([*held_out[0][:3], "", ""]).encode()
    fields = "nbest=2", "alignments=true", "trees=true", "confidence=true", "beam_size=3"
    page = f"html={tmp_path / 'page.html'}", f"versus={adnn_run.folder / 'model'}"
    out = program("decode", model, *fields, *page, stdin=text).out
    assert {line.count("|||") for line in out.splitlines()} == {6}
    weights = dict(line.split("\t")[::-1] for line in lines_of(hybrid.folder / "weights.txt"))
    rows = parse_kbest(out)
    assert {row[0] for row in rows} == {0, 1, 2, 3}
    for _, _, features, score in rows:
        total = sum(float(weights[f"beam/{name}"]) * value for name, (value,) in features.items())
        assert score == pytest.approx(total, abs=0.1)
    assert "1-grams" in (tmp_path / "page.html").read_text()
    refused = program("decode", f"model={adnn_run.folder / 'model'}", "beam_size=3", stdin=text)
    assert "no beam search" in refused.error


def test_a_model_with_an_infinite_sharpness_is_refused(hybrid, tmp_path):
    path = shutil.copytree(hybrid.folder / "model", tmp_path / "model") / MANIFEST
    manifest = json.loads(path.read_text())
    manifest["second_pass"]["sharpness"] = math.inf
    path.write_text(json.dumps(manifest).replace("Infinity", "1e999"))
    with pytest.raises(InputError, match="sharpness"):
        System.load(path.parent)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"system": "transformer", "extra": ["mbr"]}, "in place of any that rerank"),
        ({"system": "hiero", "system.steps.hiero.beam": True}, "let it add a StepScorer"),
        ({"system": "transformer", "beam.size": 0}, "beam.size is 0"),
        ({"system": "transformer", "features.transformer.dimension": 30}, "multiple of twice"),
        ({"system": "transformer", "features.transformer.decoder_layers": 10**6}, "1 and 200"),
        ({"system": "transformer", "+features.transformer.training.hours": 1}, "minutes"),
    ],
)
def test_impossible_settings_are_refused_before_any_work(tiny, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        train(tiny | changes, run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()
