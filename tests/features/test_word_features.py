"""Word features against enumeration, plain loops and torch's own scores of whole translations."""

import random
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy.special import logsumexp, softmax
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from adnn_torch import HypothesisBatch, InputError, Mert, Pro, System, Trainer, WordFeature, train
from adnn_torch.corpus.bitext import Text
from adnn_torch.display.hypothesis import derived_hypotheses
from adnn_torch.evaluation.bleu import Bleu
from adnn_torch.features import likelihood
from adnn_torch.features.base import Sizes
from adnn_torch.features.hypotheses import Spelling
from adnn_torch.features.words.affiliation import Events, affiliations
from adnn_torch.features.words.nnjm import JointModel
from adnn_torch.grammar.fixed import FixedGrammar
from adnn_torch.search.derivation import Node, word_links
from adnn_torch.search.first_pass import Request
from adnn_torch.search.forced import PATIENCE, force
from adnn_torch.text.source import Source
from adnn_torch.training.compose import compose, recipe_of
from adnn_torch.translator import Translator
from adnn_torch.tuning import loop
from adnn_torch.tuning.shards import load_shard
from tests.end_to_end.test_cuda import cuda, emulation  # noqa: F401
from tests.helpers import CROSS_FIT, KINDS, ROOT, lines_of, manual_blocks, parse_kbest, write
from tests.search.test_search import MAX_SPAN, first_pass_for

SMALL = {"dimension": 8, "hidden": 20, "training": {"epochs": 2}}
CAP = 20


@pytest.fixture(scope="module")
def nnjm_run(tiny, tmp_path_factory):
    settings = tiny | KINDS["nnjm"] | {"tuner.select": "last"}
    return train(settings, run_dir=tmp_path_factory.mktemp("nnjm"))


@pytest.fixture(scope="module")
def system(adnn_run):
    """With a rule feature too, and with most words beyond the joint model's vocabulary."""
    system = System.load(adnn_run.folder / "model", threads=1, device="cpu")
    system.add("nnjm", "nnjm", target_vocabulary=CAP, **SMALL)
    system.model.weights["nnjm"].data.fill_(system.model.nat / 2)
    return system


@pytest.fixture(scope="module")
def sources(corpus):
    return lines_of(corpus / "dev.syn")


def linked_grammar(seed, folder, histories):
    """Random rules with random links, and for each history an untrained word feature."""
    first_pass, rules = first_pass_for(seed, folder)
    rng = random.Random(seed)

    def words(side):
        return [n for n, symbol in enumerate(side) if isinstance(symbol, str)]

    def links(rule):
        return [
            (f, e) for f in words(rule.source) for e in words(rule.target) if rng.random() < 0.4
        ]

    grammar = FixedGrammar([rule._replace(links=links(rule)) for rule in rules], MAX_SPAN)
    plain = replace(first_pass, grammar=grammar)
    scored = replace(plain, model=type(plain.model)(plain.model.dense_weights))
    sizes = Sizes(len(grammar.source_vocabulary), len(grammar.target_vocabulary), 5, 5)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        for n, history in enumerate(histories):
            feature = JointModel(
                sizes, history, hidden=20, dimension=4, placement=history != 2
            ).eval()
            for parameter in feature.parameters():
                parameter.data.normal_(std=0.4)
            scored.model.add(f"words{n}", feature, {})
            scored.model.weights[f"words{n}"].data.fill_(0.4 - 0.6 * n)
    return plain, scored


def affiliated(node):
    """(word, source position) for each word of a tree."""
    holes = {p for child in node.children for p in range(*child.span)}
    position, found = max(set(range(*node.span)) - holes), []
    for index, symbol in reversed(list(enumerate(node.target))):
        if isinstance(symbol, Node):
            found[:0] = affiliated(symbol)
        else:
            links = sorted(f for f, e in node.links if e == index)
            position = links[(len(links) - 1) // 2] if links else found[0][1] if found else position
            found.insert(0, (symbol, position))
    return found


def by_the_formula(first_pass, sentence):
    """A function from a hypothesis to its word features' weighted total, a word at a time."""
    source, target = first_pass.grammar.source_vocabulary, first_pass.grammar.target_vocabulary

    def id_of(word, vocabulary):
        return vocabulary.words.index(word) if word in vocabulary.words else 3

    ids = torch.tensor([[id_of(word, source) for word in sentence]])

    def placement_of(feature):
        if not (p := feature.placement):
            return np.zeros(feature.hidden), np.zeros((len(sentence) + 1, len(sentence)))
        rows = feature.encode(ids)[0]
        jumps = torch.cat([p.start[None], p.leaving(rows)]) @ p.arriving(rows).T / 32**0.5
        for a, b in np.ndindex(len(rows), len(rows)):
            jumps[1 + a, b] += p.distances(rows[a])[8 + b - a]
        return p.fitness.numpy(), jumps.numpy()

    networks = [
        (
            weight.item(),
            f.encode(ids)[0].numpy(),
            *(p.numpy() for p in (f.target_vectors, f.from_history.weight, f.to_output.weight)),
            f.target_biases.numpy(),
            f.history,
            *placement_of(f),
        )
        for _, f, weight in first_pass.model.word_blocks()
    ]

    def total(hypothesis):
        tokens = [
            (id_of(w, target), p) for piece in hypothesis.pieces for w, p in affiliated(piece)
        ]
        score = 0
        for weight, rows, vectors, inward, outward, biases, order, fitness, jumps in networks:
            history, before = [0] * order, -1
            for word, position in [*tokens, (0, len(sentence) - 1)]:
                hidden = np.maximum(rows[position] + inward @ vectors[history].ravel(), 0)
                score += weight * (vectors[word] @ outward @ hidden + biases[word])
                score += weight * (fitness @ hidden + jumps[before + 1, position])
                history, before = [word, *history[:-1]], position
        return score

    return total


@pytest.mark.parametrize(("seed", "histories"), [(0, [1]), (1, [3]), (2, [7]), (4, [2, 4])])
def test_search_forest_and_forcing_are_those_of_enumeration(seed, histories, tmp_path):
    plain, scored = linked_grammar(seed, tmp_path, histories)
    for sentence in "a", "ab", "aba", "bcab":
        everything = derived_hypotheses(
            plain.search(plain.extract([sentence]), k=10**6), Translator(plain)
        )
        added = by_the_formula(scored, sentence)
        expected = sorted(((h.score + added(h), h.text) for h in everything), reverse=True)
        scores, best_of_string = [s for s, _ in expected], {t: s for s, t in reversed(expected)}

        table = scored.extract([sentence])
        found = scored.search(table, k=10**6)
        assert found.scores == pytest.approx(scores, abs=1e-3)
        totals = scored.model(scored.model.derivations(found))
        assert totals.tolist() == pytest.approx(scores, abs=1e-3)
        distinct = scored.search(table, k=10**6, distinct=True)
        texts = (" ".join(distinct.translation(h)) for h in range(len(distinct)))
        assert dict(zip(texts, distinct.scores, strict=True)) == pytest.approx(
            best_of_string, abs=1e-3
        )

        forest = System(Translator(scored)).forest(" ".join(sentence))
        assert forest.log_partition().item() == pytest.approx(logsumexp(scores), abs=1e-3)
        holds_w = softmax(scores) @ ["w" in text for _, text in expected]
        assert forest.ngram_posteriors(threshold=0).get(("w",), 0) == pytest.approx(
            holds_w, abs=1e-3
        )

        for text in sorted(best_of_string)[:: len(best_of_string) // 6 + 1]:
            forced = force(scored, Source(sentence), text.split())
            total = scored.model(scored.model.derivations(forced)).item()
            assert [forced.scores[0], total] == pytest.approx([best_of_string[text]] * 2, abs=1e-3)


def test_affiliations_are_middle_links_or_those_of_the_next_word():
    alignment = torch.zeros(2, 6, 5, dtype=bool)
    for f, e in (0, 1), (2, 1), (5, 1), (1, 2), (4, 2):
        alignment[0, f, e] = True
    alignment[1, 0, 2] = True
    found = affiliations(alignment, torch.tensor([6, 3])).tolist()
    assert found == [[2, 2, 1, 5, 5, 5], [0, 0, 0, 2, 2, 2]]


def test_totals_in_cpp_are_torchs_on_whole_translations(system, sources):
    first_pass, model = system._first_pass, system.model
    table = first_pass.extract(
        [[*line.split(), "unseen"][n % 2 :] for n, line in enumerate(sources)]
    )
    kbest = first_pass.search(table, k=20)
    sides = (
        Text(table.source_vocabulary, table.sentences),
        Text(table.target_vocabulary, kbest.words),
    )
    spelling = Spelling(*sides, table.tokenizers, partial(word_links, kbest))
    owners = np.repeat(np.arange(len(sources)), np.diff(kbest.offsets))
    batch = HypothesisBatch.of(spelling, owners, model.device)
    assert (batch.words >= CAP).any() and not batch.alignment.any(1)[batch.words > 0].all()
    derivations, feature = model.derivations(kbest), model.features["nnjm"]
    assert derivations.word_sums("nnjm", feature) == pytest.approx(feature(batch).numpy(), abs=1e-3)
    assert model(derivations).tolist() == pytest.approx(kbest.scores, abs=1e-3)


def test_results_depend_on_neither_the_batch_nor_the_threads(nnjm_run, sources):
    first_pass = nnjm_run.system._first_pass
    sentences = [[], *(line.split() for line in sources)]
    together = replace(first_pass, threads=3).search(first_pass.extract(sentences), k=5)
    alone = [replace(first_pass, threads=1).search(first_pass.extract([s]), k=5) for s in sentences]
    assert np.array_equal(together.scores, np.concatenate([kbest.scores for kbest in alone]))
    assert together.best() == [kbest.best()[0] for kbest in alone]


def test_the_forest_and_the_listing_have_the_feature(system, sources):
    forest, best = system.forest(sources[0]), system.kbest(sources[0], 1)[0]
    assert forest.best().score == pytest.approx(best.score, abs=1e-4)
    assert sum(best.contributions.values()) == pytest.approx(best.score, abs=1e-3)
    by_rule = [node.scores["nnjm"] for node in best.walk()]
    assert sum(by_rule) == pytest.approx(best.contributions["nnjm"], abs=1e-4) != 0
    assert ">nnjm</th>" in system.show(sources[:1]).body
    assert system.force(sources[0], best.text).score >= best.score - 1e-3
    assert system.force("", "").contributions["nnjm"] == 0

    pruned, weight = forest.prune(0), system.model.weights["nnjm"]
    assert forest.model_scores().tolist() == pytest.approx(forest.scores.tolist(), abs=1e-3)
    (value,) = torch.autograd.grad(pruned.log_partition(pruned.model_scores()), weight)
    assert (value * weight).item() == pytest.approx(best.contributions["nnjm"], abs=1e-3)


def test_rare_words_together_get_what_their_class_does(system):
    feature, words = system.model.features["nnjm"], len(system.vocabularies[1])
    context = torch.ones(feature.hidden), torch.tensor([5, 6, 7])
    scores = feature.word_scores(*context, torch.tensor([3, *range(CAP, words)]))
    hidden = (context[0] + feature.contexts(context[1])).relu()
    of_class = hidden @ feature.outputs(torch.tensor(3)) + feature.target_biases[3]
    assert scores.logsumexp(0).item() == pytest.approx(of_class.item(), abs=1e-4)
    assert scores[1] > scores[-1] > scores[0]


def log_normalisers(feature, best):
    """ln Z at each word of the `best` translations."""
    table = best.table
    sides = (
        Text(table.source_vocabulary, table.sentences),
        Text(table.target_vocabulary, best.words),
    )
    spelling = Spelling(*sides, table.tokenizers, partial(word_links, best))
    batch = HypothesisBatch.of(spelling, np.arange(len(best)), torch.device("cpu"))
    events = Events.of(batch, batch.words, feature.history)
    sources = events.pick(feature.encode(batch.sentences), events.positions)
    queries = feature.to_output((sources + feature.contexts(events.histories)).relu())
    return (queries @ feature.target_vectors.T + feature.target_biases).logsumexp(1)


def test_training_learns_to_translate_and_to_normalise(adnn_run, sources):
    system = System.load(adnn_run.folder / "model", threads=1, device="cpu")
    training = {"epochs": 12, "batch_words": 400, "rate": 0.02}
    system.add("new", "nnjm", dimension=16, hidden=32, dropout=0, alpha=1, training=training)
    kbest = system._first_pass.search(system._first_pass.extract([s.split() for s in sources]))
    assert log_normalisers(system.model.features["new"], kbest).abs().mean() < 0.5
    total = system.model.derivations(kbest).word_sums("new", system.model.features["new"]).sum()
    assert total / len(kbest.words.values) > -3  # frequencies and chance give less than -5


class Interrupted(Exception):
    pass


def test_an_interrupted_run_ends_as_an_unbroken_one(nnjm_run, tiny, tmp_path, monkeypatch, caplog):
    def once_fatal(save):
        done = []

        def saving(*arguments):
            save(*arguments)
            if not done:
                done.append(True)
                raise Interrupted

        return saving

    settings = tiny | KINDS["nnjm"] | {"tuner.select": "last", "cache_dir": tmp_path / "cache"}
    train(settings | {"system.steps.nnjm": None}, run_dir=tmp_path / "hiero")
    monkeypatch.setattr(likelihood, "_SECONDS_PER_CHECKPOINT", -1)
    monkeypatch.setattr(likelihood, "save_progress", once_fatal(likelihood.save_progress))
    monkeypatch.setattr(loop, "save_progress", once_fatal(loop.save_progress))
    for _ in range(2):
        with pytest.raises(Interrupted):
            train(settings, run_dir=tmp_path / "run")
    with caplog.at_level("INFO", "adnn_torch"):
        resumed = train(settings, run_dir=tmp_path / "run")
    assert "resuming after iteration 0" in caplog.text
    stored = (run.folder / "model/parameters.safetensors" for run in (resumed, nnjm_run))
    assert next(stored).read_bytes() == next(stored).read_bytes()


def test_a_run_lists_and_plots_the_weight(nnjm_run):
    weight = nnjm_run.system.model.weights["nnjm"].item()
    assert weight and f"{weight:+.4g}\tnnjm/words" in lines_of(nnjm_run.folder / "weights.txt")
    (folder,) = (nnjm_run.folder / "tensorboard").glob("step*nnjm")
    events = EventAccumulator(str(folder)).Reload()
    assert [point.value for point in events.Scalars("weights/nnjm")] == [0, weight]
    assert "activations/nnjm" in events.Tags()["histograms"]


class Pairs(WordFeature):
    """Every word's score is minus the number of sentence pairs that `fit` saw, in thousands."""

    def encode(self, sentences):
        return torch.zeros(*sentences.shape, self.hidden)

    def fit(self, data):
        for parameter in self.parameters():
            parameter.data.zero_()
        self.target_biases.data.fill_(-len(data.bitext) / 1000)


@pytest.mark.parametrize("name", ["custom", "nnjm"])
def test_folds_are_scored_by_a_feature_that_has_not_seen_them(name, tiny, tmp_path):
    """It is added in the step that cross-fits, or in one before."""
    settings = tiny | CROSS_FIT | {"cross_fit.sentences": 30, "cache_dir": tmp_path / "cache"}
    settings |= {"system": name, f"features.{name}._target_": f"{__name__}.Pairs"}
    if name == "nnjm":
        settings["extra"] = ["cross_fit_sparse"]
    model = train(settings, run_dir=tmp_path / "run").system._first_pass
    vocabularies = model.grammar.source_vocabulary, model.grammar.target_vocabulary
    (shard,) = (tmp_path / "cache/fold").glob("*/shard-*")
    pool = load_shard(shard, model.model, Bleu(), *vocabularies)
    words = pool.dense[:, model.model.dense_names.index("words")]
    assert pool.word_values[name] == pytest.approx(-0.2 * (words + 1), abs=1e-4)


def test_the_manuals_example_runs(adnn_run, corpus, tiny, tmp_path, monkeypatch):
    module, use = manual_blocks("scorers.md", "A word feature")
    (tmp_path / "window.py").write_text(module)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "window", raising=False)
    from window import Window

    system = System.load(adnn_run.folder / "model", threads=1, device="cpu")
    sources, references = lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en")
    exec(use, {"system": system, "Window": Window, "sources": sources, "references": references})
    system.tune(sources, references, Mert(iterations=1, select="last"), k=5)
    system.model.weights["window"].data += 0.1
    system.save(tmp_path / "model")
    loaded = System.load(tmp_path / "model", allow=[Window], threads=1, device="cpu")
    before, after = (s.kbest(sources[0], 1)[0].features for s in (system, loaded))
    assert after == pytest.approx(before, abs=1e-5) and after["window"]

    run = train(tiny, feature=Window, feature_options={"hidden": 4}, run_dir=tmp_path / "run")
    assert list(run.results["steps"]) == ["hiero", "custom_words"]


def test_lists_stream_with_confidences_and_exports_are_refused(
    nnjm_run, sources, program, tmp_path
):
    settings = f"model={nnjm_run.folder / 'model'}", f"input={write(tmp_path / 'in', sources)}"
    whole = program("decode", *settings, "nbest=2", "confidence=true").out
    assert program("decode", *settings, "nbest=2", "confidence=true", "batch_words=1").out == whole
    assert all(features["nnjm"] != [0] for _, _, features, _ in parse_kbest(whole))
    refusal = program("decode", *settings, "export=exported").error
    assert "nnjm scores each word by the words before it" in refusal
    assert not (tmp_path / "exported").exists()


def test_subwords_and_lattices_are_scored_as_their_sentences(sources):
    system = System.load(ROOT / "tests/stored/v2/subwords/model", threads=1, device="cpu")
    system.add("nnjm", "nnjm", **SMALL)
    system.model.weights["nnjm"].data.fill_(0.2)
    best = system.kbest(sources[0], 1)[0]
    assert len(best.words) > len(best.text.split())
    assert sum(best.contributions.values()) == pytest.approx(best.score, abs=1e-3)
    # A hopeless rival at each word, so that no arc's number is its word's position.
    lattice = repr(tuple((("x", -1e3, 1), (word, 0, 1)) for word in sources[0].split()))
    assert system.kbest(lattice, 1, input_format="plf")[0].features["nnjm"] == pytest.approx(
        best.features["nnjm"], abs=1e-4
    )


class NoEncoder(WordFeature):
    pass


class Narrow(WordFeature):
    def encode(self, sentences):
        return sentences[..., None].float()


class Shadowing(Pairs):
    def __init__(self, sizes):
        super().__init__(sizes)
        self.hidden = torch.nn.Linear(2, 2)


class Orphan(Pairs):
    def __init__(self, sizes):
        torch.nn.Module.__init__(self)


@pytest.mark.parametrize(
    ("cls", "options", "message"),
    [
        (NoEncoder, {}, "NoEncoder has no encode"),
        (Narrow, {"hidden": 4}, r"Narrow.encode returned \(\d+, \d+, 1\).*\(\d+, \d+, 4\)"),
        (Shadowing, {}, "Shadowing.hidden cannot hold a module"),
        (Orphan, {}, r"must call super\(\).__init__\(sizes\)"),
        ("nnjm", {"history": 8}, "history is 8"),
        ("nnjm", {"training": {"epoch": 3}}, "is 'epoch'; choose one of epochs"),
        ("nnjm", {"training": {"rate": -1}}, "rate is -1"),
    ],
)
def test_mistakes_are_named_and_change_nothing(cls, options, message, system):
    with pytest.raises(InputError, match=message):
        system.add("mistake", cls, **options)
    assert "mistake" not in system.model.features


class Attending(WordFeature):
    def __init__(self, sizes):
        super().__init__(sizes, hidden=8, dimension=4, training={"epochs": 0.5})
        self.embedding = torch.nn.Embedding(sizes.source_words, 8)
        self.gru = torch.nn.GRU(8, 8, batch_first=True)
        self.layer = torch.nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)

    def encode(self, sentences):
        states = self.gru(self.embedding(sentences))[0]
        return self.layer(states, src_key_padding_mask=sentences == 0)


def test_torchs_own_layers_serve_as_a_second_features_encoder(nnjm_run, sources, tmp_path):
    system = System.load(nnjm_run.folder / "model", threads=1, device="cpu")
    system.add("attending", Attending)
    system.model.weights["attending"].data.fill_(0.1)
    system.save(tmp_path / "model")
    with torch.inference_mode():
        best = System.load(tmp_path / "model", allow=[Attending]).kbest(sources[0], 1)[0]
    assert best.contributions["attending"] < 0
    assert sum(best.contributions.values()) == pytest.approx(best.score, abs=1e-3)


def test_changed_parameters_are_exported_again(nnjm_run, sources):
    system = System.load(nnjm_run.folder / "model", threads=1, device="cpu")
    system.translate(sources[0])
    system.model.features["nnjm"].target_biases[0] = torch.nan
    with pytest.raises(InputError, match="JointModel has values that are NaN"):
        system.translate(sources[0])


def test_a_fused_optimisers_step_reaches_the_search(nnjm_run, sources):
    system = System.load(nnjm_run.folder / "model", threads=1, device="cpu")
    biases = system.model.features["nnjm"].target_biases.requires_grad_()
    before = system.kbest(sources[0])[0]
    biases.grad = torch.ones_like(biases)
    torch.optim.Adam([biases], lr=1, fused=True).step()
    after = system.force(sources[0], before.text)
    assert system.kbest(sources[0])[0].score != pytest.approx(before.score)
    fall = system.model.weights["nnjm"].item() * (len(before.words) + 1)  # a nat for each, and </s>
    assert after.score == pytest.approx(before.score - fall, abs=1e-3)


@pytest.mark.slow
@pytest.mark.usefixtures("cuda")
def test_a_gpu_fits_tunes_and_forces(adnn_run, corpus):
    system = System.load(adnn_run.folder / "model", device="cuda", threads=1)
    sources, references = lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en")
    system.add("nnjm", "nnjm", **SMALL)
    for tuner in Pro(iterations=1, select="last"), Trainer(iterations=1, batches=2, select="last"):
        system.tune(sources, references, tuner, k=5)
    assert system.model.weights["nnjm"].is_cuda and system.model.weights["nnjm"].any()
    best, forest = system.kbest(sources[0], 1)[0], system.forest(sources[0])
    assert system.force(sources[0], best.text).score >= best.score - 1e-2
    assert torch.allclose(forest.model_scores(), forest.scores, atol=1e-2)


def test_a_long_line_is_forced_within_the_pages_limit(system, corpus):
    first_pass, source = system._first_pass, (corpus / "train.syn").read_text().split()[:120]
    searched = first_pass.search(first_pass.extract([source]))
    found = force(first_pass, Source(source), searched.best()[0], PATIENCE)
    assert found.scores[0] >= searched.scores[0] - 1e-2
    total = system.model(system.model.derivations(found)).item()
    assert total == pytest.approx(found.scores[0], abs=1e-2)


def test_a_beam_is_guided_by_the_rescored_forest(sources):
    system = System.load(ROOT / "tests/stored/v2/hybrid/model", threads=1, device="cpu")
    first_pass, found = system._first_pass, []
    table = first_pass.extract([system.tokenize(line) for line in sources])
    for weight in 0, 5 * system.model.nat:
        system.model.weights["nnjm"].data.fill_(weight)
        found.append(first_pass.run(table, Request(sharpnesses=[0.3])).posteriors[0.3].listed(0))
    assert list(found[0]) != list(found[1])
    assert all(system.translate(sources[:2]))


def test_the_extra_step_follows_a_systems_own():
    config = recipe_of(compose(["system=adnn_e", "extra=[nnjm,rescore]"])).config
    assert list(config.steps)[-3:] == ["adnn_e", "nnjm", "rescored"]
