"""Translating lattices, against translating each of their paths as a sentence."""

import ast
import math
import random

import pytest
import torch

from adnn_torch import InputError, Pro, RuleFeature, System, train
from adnn_torch.base.files import read_json
from adnn_torch.display.hypothesis import derived_hypotheses
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.context.word_events import PlacedEvents
from adnn_torch.grammar.fixed import FixedGrammar, Rule
from adnn_torch.text.source import Source
from adnn_torch.translator import Translator, _batches
from experiments import lattices as experiment
from tests.helpers import ROOT, SAVINGS, arguments_of, lines_of, parse_kbest, write
from tests.interop.test_stock_files import config, decode, load  # noqa: F401
from tests.search.test_search import first_pass_for
from tests.text.test_plf import chain, paths_of, random_lattice, read, sausage

MODELS = ROOT / "tests" / "stored" / "v2"
PLF = {"input_format": "plf"}


def stored(kind):
    return System.load(MODELS / kind / "model", threads=1, device="cpu")


@pytest.fixture(scope="module")
def sentences(corpus):
    return lines_of(corpus / "dev.syn")


def confused(line, rng, others):
    """The sentence as the likeliest path, with rivals that replace one word or two."""
    words = line.split()
    return repr(
        tuple(
            ((word, -0.1, 1), (rng.choice(others), -1.5, rng.randint(1, min(2, len(words) - n))))
            for n, word in enumerate(words)
        )
    )


@pytest.fixture(scope="module")
def lattices(sentences):
    rng, others = random.Random(0), " ".join(sentences).split()
    return [confused(line, rng, others) for line in sentences]


@pytest.mark.parametrize("seed", range(12))
def test_a_fixed_grammar_gives_the_derivations_of_all_paths(seed, tmp_path):
    first_pass, _ = first_pass_for(seed, tmp_path, lattice=0.8)
    nodes = random_lattice(random.Random(seed), "aabbc", 4)

    def derivations(source, path_score=0):
        kbest = first_pass.search(first_pass.table([source]), 10**6)
        return [
            (h.source, h.words, [(n.rule, n.span, n.links) for n in h.walk()], h.score + path_score)
            for h in derived_hypotheses(kbest, Translator(first_pass))
        ]

    expected = sorted(
        d for words, s in paths_of(nodes) for d in derivations(Source(words), 0.8 * s)
    )
    found = sorted(derivations(read(repr(nodes))))
    assert [d[:3] for d in found] == [d[:3] for d in expected]
    assert [d[3] for d in found] == pytest.approx([d[3] for d in expected], abs=1e-4)


def test_max_span_counts_words_and_not_nodes(tmp_path):
    first_pass, _ = first_pass_for(0, tmp_path, lattice=1)
    nodes = ((("c", 0, 1), ("a", 0, 9)), *[(("c", 0, 1),)] * 8, (("b", 0, 1),), (("a", 0, 1),))
    table = first_pass.table([read(repr(nodes))])
    found = derived_hypotheses(first_pass.search(table, 10**4), Translator(first_pass))
    alone = first_pass.search(first_pass.extract([list("aba")]), 10**4)
    own = [h for h in found if h.source == list("aba")]
    assert [h.score for h in own] == pytest.approx(alone.scores, abs=1e-4)
    assert any(len(h.pieces) == 1 for h in own)


@pytest.mark.parametrize("seed", range(6))
def test_extraction_gives_the_rules_and_the_best_of_all_paths(seed, sentences):
    system, rng = stored("hiero"), random.Random(seed)
    line = confused(" ".join(sentences[seed].split()[:4]), rng, sentences[seed].split())
    paths = [(" ".join(words), score) for words, score in paths_of(ast.literal_eval(line))]
    system.pop_limit = 10_000

    def rules(text, **how):
        return {(r.source, r.target, r.features["p_e_given_f"]) for r in system.rules(text, **how)}

    assert rules(line, **PLF) == set().union(*(rules(text) for text, _ in paths))
    weight = 2.5 * system.model.nat
    best = sorted(
        h.score + weight * s for text, s in paths for h in system.kbest(text, 20, distinct=False)
    )
    found = system.kbest(line, 20, distinct=False, **PLF)
    assert [h.score for h in found] == pytest.approx(best[::-1][:20], abs=1e-3)
    for h in found:
        assert (" ".join(h.source), pytest.approx(h.features["lattice"])) in paths
        assert sum(h.contributions.values()) == pytest.approx(h.score, abs=1e-3)
        of_rules = h.score - h.contributions["lm"] - h.contributions["glue"]
        assert sum(n.scores["linear"] for n in h.walk()) == pytest.approx(of_rules, abs=1e-3)


@pytest.mark.parametrize("kind", ["hiero", "adnn_e", "best", "raw_text", "subwords"])
def test_one_path_gives_exactly_its_sentences_result(kind, sentences):
    def shown(hypotheses):
        return [(h.source, h.words, h.alignment, h.confidence) for h in hypotheses]

    system = stored(kind)
    for line in *sentences[:3], "« Mr. Smith's Cat » , new .", "":
        expected, found = system.kbest(line), system.kbest(chain(line.split()), **PLF)
        assert shown(found) == shown(expected)
        assert [h.score for h in found] == pytest.approx([h.score for h in expected], rel=1e-6)


def test_results_do_not_depend_on_the_batch(lattices):
    system = stored("best")
    lines = ["()", *lattices[:6], "((('a',0,3),('b',-9,1)),(('c',0,1),),(('d',0,1),))"]
    assert system.translate(lines, **PLF) == [system.translate(line, **PLF) for line in lines]


def test_a_swap_on_a_detour_is_scored_within_its_own_best_path():
    grammar = FixedGrammar([Rule(["a", 1], [1, "z"], {}, [(0, 1)])], 5)
    table = grammar.table([read("((('x',0,1),('a b',-1,1)),)"), Source(["b"] * 3)])
    logits = torch.full((2, 3, 3), -1.0)  # of padding, but for the one word of the best path
    logits[0, 0, 0] = 7
    swaps = PlacedEvents(RuleBatch(table, *table.candidates(0, 2))).total_of_swaps(logits)
    assert swaps[swaps != 0].tolist() == [7]


def test_dense_lattices_make_smaller_batches_than_sentences():
    dense, sentence = read(sausage(11, "a" * 10)), Source(["a"] * 9)
    assert [len(batch) for batch in _batches([sentence] * 70, 30_000, 50)] == [50, 20]
    assert [len(batch) for batch in _batches([dense] * 40, 30_000, 50)] == [18, 18, 4]


class Spy(RuleFeature):
    sees_sentence = True
    initial_weight = 1.0  # a feature without weight is not computed

    def __init__(self, sizes):
        super().__init__()
        self.seen = set()

    def forward(self, rules):
        for words, places in zip(rules.source_spellings, rules.positions.tolist(), strict=True):
            self.seen |= {(*rules.source_text, w, p) for w, p in zip(words, places, strict=False)}
        return torch.zeros(len(rules))


def test_a_feature_sees_the_best_path():
    system = stored("hiero")
    system.add("spy", Spy)
    (seen := system.model.features["spy"].seen).clear()
    system.translate("((('x',-2,1),('y',-1,1)),(('z',0,1),),)", **PLF)
    assert seen == {("y z", "x", 0), ("y z", "y", 0), ("y z", "z", 1)}


@pytest.mark.parametrize("kind", ["hiero", "best"])
def test_paths_have_a_default_weight_that_leaves_the_model_alone(kind, caplog, tmp_path):
    system = stored(kind)
    if reranker := system._translator.second_pass:
        reranker.sharpness = None
    system.save(tmp_path / "before")
    free, costly = (system.kbest(f"((('a',{score},1),),)", **PLF)[0] for score in (0, -1))
    assert costly.features["lattice"] == -1
    assert costly.contributions["lattice"] == pytest.approx(-2.5 * system.model.nat)
    scale = reranker.weights["glue"] / system.model.dense_weights["glue"] if reranker else 1
    assert costly.score - free.score == pytest.approx(scale * costly.contributions["lattice"], 0.2)
    assert caplog.text.count("not tuned on lattices") == 1
    system.save(tmp_path / "after")
    assert read_json(tmp_path / "after/model.json") == read_json(tmp_path / "before/model.json")


def test_a_forest_holds_the_paths(lattices):
    system = stored("hiero")
    forest, best = system.forest(lattices[0], **PLF), system.kbest(lattices[0], **PLF)[0]
    assert (forest.best().source, forest.best().confidence) == (best.source, best.confidence)
    assert forest.model_scores().detach() == pytest.approx(forest.scores, abs=1e-4)
    assert len({tuple(h.source) for h in forest.sample(50, 0 * forest.scores, seed=1)}) > 1
    assert " | " in forest.show().body


def misleading(corpus, split, rng):
    """Each lattice has the true sentence and another, and the true one has the lower score."""
    lines = [line.split() for line in lines_of(corpus / f"{split}.syn")]
    for true in lines:
        other = rng.choice([words for words in lines if words != true])
        yield repr((((" ".join(true), -5, 1), (" ".join(other), 0, 1)),))


@pytest.fixture
def spoken(own_corpus):
    for split in "tune", "dev", "test":
        write(own_corpus / f"{split}.plf", misleading(own_corpus, split, random.Random(0)))
    return own_corpus


def test_training_tunes_the_weight_of_paths_and_saves_it(spoken, tiny, tmp_path, caplog):
    settings = tiny | {"data.dir": spoken, "tuner.iterations": 3, "nbest": 50}
    train(settings | PLF, system="hiero", run_dir=tmp_path / "run")
    system = System.load(tmp_path / "run" / "model", threads=1)
    assert system.model.dense_weights["lattice"] < 0
    translations = system.translate(lines_of(spoken / "dev.plf"), **PLF)
    assert translations == lines_of(tmp_path / "run" / "translations" / "dev.hiero.txt")
    assert "not tuned on lattices" not in caplog.text

    write(spoken / "dev.plf", [line.replace("-5", "-6") for line in lines_of(spoken / "dev.plf")])
    with pytest.raises(InputError, match=r"sha256\.dev differs"):
        train(settings | PLF, system="hiero", run_dir=tmp_path / "run")
    write(spoken / "dev.plf", ["()", "((", *lines_of(spoken / "dev.plf")[2:]])
    with pytest.raises(InputError, match=r"dev\.plf:2: at character 3"):
        train(settings | PLF, system="hiero", run_dir=tmp_path / "other")


def test_a_finished_system_is_tuned_on_lattices(spoken):
    system, data = stored("hiero"), (lines_of(spoken / "tune.plf"), lines_of(spoken / "tune.en"))
    before = system.bleu(*data, **PLF).bleu
    system.tune(*data, Pro(iterations=3, select="last"), **PLF)
    assert system.model.dense_weights["lattice"] < 0
    assert system.bleu(*data, **PLF).bleu > before + 5


@pytest.fixture
def translate(program):
    def run(*settings, stdin=b""):
        model = f"model={MODELS / 'hiero' / 'model'}"
        return program("decode", model, "threads=1", "input_format=plf", *settings, stdin=stdin)

    return run


def test_lists_and_pages_show_the_path(lattices, translate, tmp_path):
    fields = "alignments=true", "paths=true", "confidence=true", "batch_words=20", "html=page.html"
    out = translate(*fields, stdin="\n".join(lattices[:4]).encode()).out
    system = stored("hiero")
    for line, row in zip(lattices[:4], out.splitlines(), strict=True):
        best = system.kbest(line, 1, **PLF)[0]
        _, text, _, _, links, path, confidence = row.split(" ||| ")
        assert (text, path.split()) == (best.text, best.source)
        assert links.split() == [f"{f}-{e}" for f, e in best.alignment]
        assert list(map(float, confidence.split())) == pytest.approx(best.confidence, abs=1e-3)
        assert parse_kbest(row)[0][2]["lattice"] == [pytest.approx(best.features["lattice"], 1e-4)]
        assert best.text in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_is_read_however_it_was_saved(saving, translate, tmp_path):
    text = "((('é x', -1, 1), ('b', -200, 1)),)\n\n()\n((('c', 0, 1),),)\n"
    (tmp_path / "in.plf").write_bytes(SAVINGS[saving](text))
    assert translate("input=in.plf").out == "é x\n\n\nc\n"


def test_a_lattice_over_the_limits_leaves_an_empty_line(translate):
    outcome = translate(stdin=f"{chain('x')}\n{sausage(20, 'a' * 20)}\n{chain('y')}".encode())
    assert outcome.out == "x\n\ny\n"
    assert "standard input:2: a lattice with" in outcome.err
    assert "standard input:2: this line is too long" in outcome.error
    assert "(1 in all)" in outcome.error


def test_a_damaged_file_is_refused_before_any_output(translate, tmp_path):
    write(tmp_path / "in.plf", [chain("x"), "plain words"])
    outcome = translate("input=in.plf", "batch_words=1")
    assert not outcome.out
    assert "in.plf:2: at character 1" in outcome.error


def test_lattices_read_as_text_get_a_warning(translate, caplog):
    stored("hiero").translate(chain("x"))
    assert "give input_format=plf" in caplog.text
    assert "give input_format=plf" in translate("input_format=text", stdin=chain("x").encode()).err


@pytest.mark.parametrize("setting", ["export=out", "glossary=g.tsv", "paragraphs=true", "versus=m"])
def test_what_needs_text_is_refused(setting, translate):
    assert f"{setting.partition('=')[0]}= takes text" in translate(setting).error


def test_the_experiment_compares_lattices_with_best_paths(spoken, tiny, tmp_path, monkeypatch):
    for split in "tune", "dev":
        paths = (" ".join(read(line).words) for line in lines_of(spoken / f"{split}.plf"))
        write(spoken / f"{split}.1best.syn", paths)
    settings = tiny | {"data.dir": spoken, "tuner.iterations": 3, "nbest": 50}
    arguments = arguments_of(settings)
    folders = "--folder", str(tmp_path), "--results", str(tmp_path)
    monkeypatch.setattr("sys.argv", ["lattices", "files", *arguments, *folders])
    experiment.main()
    best_paths, _, tuned = read_json(tmp_path / "lattices-files.json")["rows"]
    assert tuned["weight_over_lm"] < 0
    assert tuned["bleu"] > best_paths["bleu"] + 5


def test_python_refuses_the_same():
    system = stored("hiero")
    with pytest.raises(InputError, match="with paragraphs"):
        system.translate("()", paragraphs=True, **PLF)
    with pytest.raises(InputError, match="input_format is 'slf'"):
        system.translate("()", input_format="slf")
    with pytest.raises(InputError, match="sentence 2: at character 1"):
        system.translate(["()", "x"], **PLF)
    system.glossary = {"x": "y"}
    with pytest.raises(InputError, match="a glossary cannot be used on lattices"):
        system.translate(chain("x"), **PLF)
    system.glossary = {}  # as a system without one reports it
    assert system.translate(chain("x"), **PLF) == "x"


def totals(outcome):
    return {words: score for _, words, _, score in reversed(parse_kbest(outcome.out))}


def test_cdec_finds_lattices_and_weights_all_their_scores(decode, tmp_path):  # noqa: F811
    weights = "PassThrough -9", "LatticeCost_0 2", "LatticeCost_1 3", "Odd 5", "SourceWordPenalty 7"
    write(tmp_path / "weights", weights)
    change = "=WordPenalty", "=SourceWordPenalty"
    line = "<seg id='4'>((('x',-1,-2,1),('y z',{'Odd':1,'LatticeCost_0':4},1),),)</seg>"
    outcome = decode("cdec", [line, "w"], "nbest=9", change=change)
    word = -9 - 7 / math.log(10)
    expected = {"x": word - 2 - 6, "y z": 2 * word + 5 + 8, "w": word}
    assert totals(outcome) == pytest.approx(expected, abs=1e-3)
    assert outcome.out.startswith("4 ||| ")


def test_a_sentences_own_grammar_applies_to_its_lattice(decode, tmp_path):  # noqa: F811
    write(tmp_path / "own", ["[X] ||| a [X,1] c ||| [X,1] two ||| 0"])
    line = "<seg grammar='own'>((('b',0,2),('a',0,1)),(('uno',0,1),),(('c',0,1),),)</seg>"
    outcome = decode("cdec", ["((('x',0,1),('dos',0,1)),)", line])
    assert outcome.out == "two\none two\n"
    assert "the lattices' scores have no weight" in outcome.err


def test_joshua_reads_lattices_if_its_configuration_says_so(decode, load):  # noqa: F811
    line, plain = "((('[x]',-2,1),),)", totals(decode("joshua", ["[x]"], "nbest=1"))["[x]"]
    feature = "feature-function = SourcePath\nSourcePath 3"
    stock = decode(
        "joshua", [line], "nbest=1", change=("top-n", f"{feature}\nlattice-decoding = true\n#")
    )
    assert totals(stock) == pytest.approx({"[x]": plain - 6}, abs=1e-3)
    system = load("joshua", "top-n = 300", feature)
    assert system.kbest(line, **PLF)[0].features["SourcePath"] == -2
    with pytest.raises(InputError, match="give input_format=plf"):
        system.translate(line)


def test_moses_takes_the_logarithms_of_its_arcs_probabilities(decode):  # noqa: F811
    feature = "InputFeature num-input-features=2 real-word-count=1\n[inputtype]\n2\n"
    change = "[weight]", f"{feature}[weight]\nInputFeature0= 2 0.1 3"
    plain = totals(decode("moses", ["uno"], "nbest=1"))["one"]
    found = totals(decode("moses", ["((('uno',0.5,0,1),),)"], "nbest=1", change=change))
    assert found == pytest.approx({"one": plain + 2 * math.log(0.5) - 10 - 3}, abs=1e-3)
    assert "no logarithms" in decode("moses", ["((('uno',-1,1,1),),)"], change=change).error


def test_forced_decoding_of_a_lattice_is_refused(load):  # noqa: F811
    with pytest.raises(InputError, match="forced decoding takes a sentence"):
        load("cdec").force(chain(["uno"]), "one")
