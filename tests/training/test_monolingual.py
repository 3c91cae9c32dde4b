"""Monolingual text feeds a language model, and is back-translated for the networks."""

import pytest
import sacrebleu
import torch

from adnn_torch import InputError, train
from experiments.preparing import resources_of, training_data
from tests.helpers import BEAM, lines_of, write


def with_text(tiny, corpus, tmp_path, *more):
    """The corpus' first 200 pairs, and the target side of the others."""
    text = [*lines_of(corpus / "train.en")[200:], *more]
    write(path := tmp_path / "mono, [1].txt", text)
    return tiny | {"data.train.lines": 200, "data.monolingual": [path]}


def test_back_translations_are_like_the_true_sources_and_have_links(tiny, corpus, tmp_path):
    held_out = lines_of(corpus / "test.en")
    settings = with_text(tiny, corpus, tmp_path, *held_out)
    made = training_data(resources_of(settings)).back_translated(own_ids=True)
    bitext, links = made.bitext, made.alignment
    sources, targets = ([*map(" ".join, side.words())] for side in (bitext.source, bitext.target))
    true = dict(zip(lines_of(corpus / "train.en"), lines_of(corpus / "train.syn"), strict=True))
    assert len(targets) > 80
    assert not set(targets) & set(held_out)
    assert sacrebleu.corpus_bleu(sources, [[true[line] for line in targets]]).score > 40
    assert (links.values[:, 0] < bitext.source.sentences.lengths[links.rows]).all()
    assert (links.values[:, 1] < bitext.target.sentences.lengths[links.rows]).all()
    assert links.lengths.min() > 0


def test_they_come_in_the_models_ids_and_leave_the_random_numbers_alone(tiny, corpus, tmp_path):
    settings = with_text(tiny, corpus, tmp_path, "the unheard-of") | {"cache_dir": tmp_path / "c"}
    data, state = training_data(resources_of(settings)), torch.get_rng_state()
    made, spelled = data.back_translated(), data.back_translated(own_ids=True)
    assert torch.equal(state, torch.get_rng_state())
    for side in "source", "target":
        known = getattr(data.bitext, side).vocabulary.words
        ids = getattr(made.bitext, side).sentences.values
        words = [word for row in getattr(spelled.bitext, side).words() for word in row]
        assert [known[n] for n in ids] == [w if w in known else "[unknown]" for w in words]
    assert made.hypotheses([len(made.bitext) - 1]).words.tolist() == [[known.index("the"), 3]]
    assert training_data(resources_of(tiny)).back_translated() is None


def test_text_of_the_source_language_is_refused(tiny, corpus, tmp_path):
    with pytest.raises(InputError, match=r"test\.syn: its words are those of the source language"):
        train(tiny | {"data.monolingual": corpus / "test.syn"}, run_dir=tmp_path / "run")


def test_only_a_system_with_a_network_waits_for_them(tiny, corpus, tmp_path, caplog):
    caplog.set_level("INFO", "adnn_torch")
    settings = with_text(tiny, corpus, tmp_path)
    linear = train(settings, system="hiero", run_dir=tmp_path / "linear")
    neural = train(settings | BEAM, system="transformer", run_dir=tmp_path / "neural")
    assert "lm_2" in linear.system.model.dense_weights
    assert ["back-translation" in run.results["stages"] for run in (linear, neural)] == [
        False,
        True,
    ]
    assert neural.results["steps"]["transformer"]["updates"]["transformer"] in (20, 21)  # an epoch
    logged = (neural.folder / "train.log").read_text()
    assert all(part in logged for part in ("a further language model", "1.0 epochs", "r: loss"))
