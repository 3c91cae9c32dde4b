"""Monolingual text feeds a language model, and is back-translated for the networks."""

import sacrebleu

from adnn_torch import train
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
    bitext, links = training_data(resources_of(settings)).back_translated()
    sources, targets = ([*map(" ".join, side.words())] for side in (bitext.source, bitext.target))
    true = dict(zip(lines_of(corpus / "train.en"), lines_of(corpus / "train.syn"), strict=True))
    assert len(targets) > 80
    assert not set(targets) & set(held_out)
    assert sacrebleu.corpus_bleu(sources, [[true[line] for line in targets]]).score > 40
    assert (links.values[:, 0] < bitext.source.sentences.lengths[links.rows]).all()
    assert (links.values[:, 1] < bitext.target.sentences.lengths[links.rows]).all()
    assert links.lengths.min() > 0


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
    assert "transformer: loss" in (neural.folder / "train.log").read_text()
