"""Several language models: against exhaustive search and `kenlm`, and through a whole run."""

import gzip
import json
import math
import pickle
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest

from adnn_torch import InputError, Pro, System, train
from adnn_torch.corpus.bitext import HeldOut, Text
from adnn_torch.grammar.extraction import ExtractionSettings
from adnn_torch.lm.model import BINARY_NAME, LanguageModel
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.search.forced import force
from adnn_torch.text.source import Source
from adnn_torch.text.tokenizer import Tokenizer, Tokenizers
from adnn_torch.training.cache import Cache
from adnn_torch.training.compose import checked, compose
from adnn_torch.training.config import LmConfig, TrainConfig
from adnn_torch.training.stages.corpus import Corpus
from adnn_torch.training.stages.language_model import further_lm, read_lm_inputs
from tests.helpers import alignment_of, bitext_of, lines_of, parse_kbest, write
from tests.search.test_search import WEIGHTS, all_derivations, first_pass_for

FURTHER = {"lm_2": 0.9, "unknown_words_2": -0.2, "lm_3": -0.3}


def kenlm_scores(lm, sentences):
    model = pytest.importorskip("kenlm").Model(str(lm.arpa))
    return np.array([model.score(" ".join(words)) * math.log(10) for words in sentences])


@pytest.fixture(scope="module", params=[(2, 4, 3), (4, 2, 5)])
def three(request, tmp_path_factory):
    """A first_pass whose models have these orders and differ in their words; and its rules."""
    rng, (order, *orders) = random.Random(0), request.param
    first_pass, rules = first_pass_for(order, tmp_path_factory.mktemp("lm"), order, **FURTHER)
    first_pass.lms += [
        LanguageModel.estimate(
            Text.of([rng.choices(words, k=rng.randint(1, 7)) for _ in range(40)]),
            order,
            tmp_path_factory.mktemp("lm"),
        )
        for words, order in zip(("zzyxa", "wxyzb"), orders, strict=True)
    ]
    return first_pass, rules


def everything(sentence, first_pass, rules):
    """(score, words) of each derivation, best first."""
    scores, strings = zip(*all_derivations(sentence, rules, first_pass), strict=True)
    second, third = (kenlm_scores(lm, strings) for lm in first_pass.lms[1:])
    unknown = np.array([sum(word not in "zyxa" for word in words) for words in strings])
    totals = np.array(scores) + 0.9 * second - 0.2 * unknown - 0.3 * third
    return sorted(zip(totals, strings, strict=True), reverse=True)


@pytest.mark.parametrize("sentence", ["a", "aba", "babb", "abca"])
def test_lists_forests_and_forcing_agree_with_exhaustive_search(three, sentence):
    first_pass = three[0]
    scores, strings = zip(*everything(sentence, *three), strict=True)
    table = first_pass.extract([sentence])
    forests = first_pass.forests(table)
    for kbest in first_pass.search(table, 10**6), forests.kbest(forests.scores, 10**6):
        found = [*map(kbest.translation, range(len(kbest)))]
        assert kbest.scores == pytest.approx(scores, abs=2e-3)
        assert sorted(map(tuple, found)) == sorted(strings)
        for column, lm in zip(kbest.lm.T, first_pass.lms, strict=True):
            assert column == pytest.approx(kenlm_scores(lm, found), abs=1e-3)
    partition = forests.marginals(forests.scores)[0][0]
    assert partition == pytest.approx(np.logaddexp.reduce(scores), abs=1e-3)
    for words in strings[0], strings[-1]:
        best = scores[strings.index(words)]
        assert force(first_pass, Source(sentence), words).scores == pytest.approx([best], abs=1e-3)


def test_two_halves_of_a_model_are_the_whole(tmp_path):
    whole, _ = first_pass_for(1, tmp_path)
    model = AdditiveModel(WEIGHTS | {"lm": 0.3, "lm_2": 0.4})
    halves = replace(whole, model=model, lms=whole.lms * 2)
    expected, found = (t.search(t.extract(["babab"]), 1000).scores for t in (whole, halves))
    assert found == pytest.approx(expected, abs=1e-3)


def test_the_model_gives_pruned_hypotheses_and_arcs_their_scores(three):
    first_pass = replace(three[0], pop_limit=2)
    table, model = first_pass.extract(["abbabaababcabba", ""]), first_pass.model
    forests = first_pass.forests(table)
    for found in first_pass.search(table, 30), forests.arcs_as_hypotheses():
        scores = model(model.derivations(found)).detach().numpy()
        assert scores == pytest.approx(found.scores, abs=1e-3)


@pytest.fixture(scope="module")
def run(tiny, corpus, tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("several"), lines_of(corpus / "train.en")
    write(folder / "mono.txt", [f"{line} &" for line in lines[:200]])
    (folder / "more.txt.gz").write_bytes(gzip.compress("\r\n\n".join(lines[100:]).encode()))
    own = LanguageModel.estimate(Text.of(map(str.split, lines[::2])), 2, folder)
    settings = {"text": [folder / "mono.txt", folder / "more.txt.gz"], "further": own.arpa}
    return train(tiny, system="hiero", lm=settings, run_dir=folder / "run")


def test_a_run_tunes_a_model_of_each_file(run, corpus, tmp_path):
    lines = [line.split() for line in lines_of(corpus / "train.en")]
    texts = (lines, 4), ([[*w, "&"] for w in lines[:200]], 4), (lines[100:], 4), (lines[::2], 2)
    best = run.system.kbest(lines_of(corpus / "dev.syn")[0], 5)
    for name, (text, order) in zip(["lm", "lm_2", "lm_3", "lm_4"], texts, strict=True):
        lm = LanguageModel.estimate(Text.of(text), order, tmp_path)
        expected = kenlm_scores(lm, [h.words for h in best])
        assert [h.features[name] for h in best] == pytest.approx(expected, abs=1e-3)
    assert {"lm_2", "lm_3", "lm_4"} <= run.results["sha256"].keys()
    sources, references = (lines_of(corpus / f"tune.{side}") for side in ("syn", "en"))
    system = System.load(run.folder / "model", threads=1)
    system.tune(sources, references, Pro(iterations=1, select="last"), k=10)
    assert len({*system.model.lm_weights.values()}) == 4


def test_the_folder_keeps_them_all_and_misses_none(run, corpus, tmp_path):
    line, folder = lines_of(corpus / "dev.syn")[0], tmp_path / "model"
    expected = run.system.kbest(line)[0].features
    for _ in range(2):  # the second replaces the first
        pickle.loads(pickle.dumps(run.system)).save(folder)
    (folder / "lm_3/lm.arpa.gz").unlink()
    assert System.load(folder).kbest(line)[0].features == expected
    shutil.copyfile(folder / "lm.bin", folder / "lm_2/lm.bin")
    with pytest.raises(InputError, match=r"lm_2/lm\.bin: it is missing, damaged"):
        System.load(folder)
    manifest = json.loads((folder / "model.json").read_text())
    del manifest["xxh3"]["lm_4/lm.bin"]
    (folder / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="a name under weights is 'lm_4'"):
        System.load(folder)


@pytest.mark.parametrize("dialect", ["cdec", "moses"])
def test_an_export_has_them_all(run, dialect, corpus, program, tmp_path):
    lines = [f"{line} &" for line in lines_of(corpus / "dev.syn")[:3]]
    ours = f"model={run.folder / 'model'}", f"input={write(tmp_path / 'in', lines)}"
    program("decode", *ours, "export=out", f"export_format={dialect}")
    theirs = f"grammar_format={dialect}", f"weights=out/{dialect}.ini", "input=out/input.txt"
    expected, found = (
        [row[3] for row in parse_kbest(program("decode", *model, "nbest=1", "pop_limit=500").out)]
        for model in (ours, theirs)
    )
    offset = 2 * run.system.model.dense_weights["words"] if dialect == "moses" else 0
    assert found == pytest.approx(np.array(expected) + offset, abs=1e-3)
    assert len(found) == 3


def test_a_fold_is_taken_out_of_text_that_holds_it(tmp_path):
    cache, sentences = Cache(tmp_path), [line.split() for line in ("a b", "c d e", "b a", "c d e")]
    text = Text.of(sentences)
    lm = further_lm(1, (tmp_path, text), 2, text, cache)
    assert lm.without(Text.of([["c", "d"], ["x"]]), "fold 1", cache) is lm
    rest = lm.without(Text.of([["x"], ["c", "d", "e"]]), "fold 1", cache)
    expected = LanguageModel.estimate(Text.of(sentences[::2]), 2, tmp_path).score(sentences)
    assert LanguageModel(rest.files.path / BINARY_NAME).score(sentences) == pytest.approx(expected)


def test_text_is_processed_like_the_target_side_and_checked(tmp_path, caplog):
    def read(lines):
        config = TrainConfig(lm=LmConfig(text=str(write(tmp_path / "mono", lines))))
        tokenizer = Tokenizer("en", raw=True, case="truecase")
        dev = HeldOut([Source(["x"]), Source(["y"])], [[["a", "dog", "￭."]], [["no"]]])
        return read_lm_inputs(config, tokenizer, {"dev": dev})[0][1].words()

    assert read(["A dog.", "A cat.", " ", "(Two)"]) == [["a", "cat", "￭."], ["(￭", "two", "￭)"]]
    assert "mono: 75% of the dev split's references are left out" in caplog.text
    with pytest.raises(InputError, match="mono: there are no sentences"):
        read([""])
    with pytest.raises(InputError, match=r"mono:2: this is an ARPA file; give it as lm\.further"):
        read(["", "\\data\\"])


def test_text_that_lies_wholly_in_a_fold_gives_way_to_the_first_model(tmp_path):
    cache, bitext = Cache(tmp_path), bitext_of([("f", "ab"), ("g", "cd"), ("h", "ba")])
    links, text = alignment_of([[(0, 0)]] * 3), Text.of([["c", "d"]])
    lm = further_lm(1, (tmp_path, text), 2, text, cache)
    whole = Corpus(bitext, links, Tokenizers(), ExtractionSettings(), lm.files, lm.files, 2, [lm])
    first, second = whole.without(np.array([1]), "fold 1", cache).lms
    assert second.score([["c", "d"]]) == first.score([["c", "d"]])


@pytest.mark.parametrize(
    ("name", "claim"), [("lm_2", "lm.text=x"), ("lattice", "input_format=plf")]
)
def test_a_users_feature_may_have_a_name_that_only_other_systems_use(name, claim):
    settings = [f"+features.{name}._target_=sparse", f"system.steps.hiero.add=[{name}]"]
    assert checked(compose(["system=hiero", *settings])).added == [name]
    with pytest.raises(InputError, match="taken by the dense features"):
        checked(compose(["system=hiero", *settings, claim]))
