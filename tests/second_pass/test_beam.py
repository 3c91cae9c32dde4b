"""The beam search and its guides, against exhaustive search and direct computation."""

import itertools
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from adnn_torch import InputError, Mira, Rescorer, StepScorer, System, _core
from adnn_torch.base.ragged import Ragged, row_ids
from adnn_torch.search.first_pass import Request
from adnn_torch.search.kbest import Lists
from adnn_torch.second_pass.base import like_lengths
from adnn_torch.second_pass.beam.beam import NGRAMS, Beam
from adnn_torch.second_pass.beam.evidence import for_core, forest_values
from adnn_torch.second_pass.beam.guide import Guide
from adnn_torch.second_pass.beam.required_words import Requirement, required_words
from adnn_torch.second_pass.beam.search import Pruning, beam_search
from adnn_torch.second_pass.beam.spellings import Speller
from adnn_torch.second_pass.settings import BeamSettings
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.vocabulary import FIRST_WORD, UNKNOWN, Vocabulary
from adnn_torch.text.vocabulary import NULL as END
from tests.helpers import lines_of

WORDS = range(FIRST_WORD, FIRST_WORD + 3)


class Bigrams(StepScorer):
    """A score for each sentence, previous word and word."""

    def __init__(self, table):
        super().__init__()
        self.table = torch.tensor(table)

    def start(self, batch):
        return batch.sentences

    def step(self, state, previous):
        return self.table[state, previous], state


def meets(words, needs, reserved=()):
    """Whether each need has an occurrence of its own, and no reserved word is outside those."""
    if not needs:
        return not set(words) & set(reserved)
    return any(
        list(words[at : at + len(form)]) == form
        and meets((*words[:at], None, *words[at + len(form) :]), needs[1:], reserved)
        for form in needs[0]
        for at in range(len(words))
    )


def searched(table, required, longest, size, reserved=(), drafts=()):
    rows = ([*map(Requirement, row)] for row in required)
    sentences = [
        _core.BeamSentence(n, longest, [], row, [], [], drafts) for n, row in enumerate(rows)
    ]
    batch, vocabulary = SimpleNamespace(sentences=torch.arange(len(table))), Vocabulary("abc")
    guide = Guide(Speller(Bigrams(table), Tokenizer()), 1.0, batch, vocabulary)
    limits = len(vocabulary), np.isin(np.arange(len(vocabulary)), reserved)
    pruning = Pruning(size, np.inf, np.inf, np.inf)
    found = beam_search(sentences, for_core(None), [0, 0], [guide], *limits, pruning)
    return [
        {tuple(found.words[h].tolist()): found.values[h, -1] for h in rows}
        for rows in (np.flatnonzero(found.sentence_ids == s) for s in range(len(table)))
    ]


def test_a_wide_beam_finds_exactly_the_translations_that_meet_the_requirements():
    a, b, c = WORDS
    required = [[], [[[a]]], [[[a, b], [c]]], [[[b]], [[b]]], [[[c, a]], [[b]]], [[[a] * 5]]]
    table = -np.random.default_rng(0).exponential(size=(len(required), c + 1, c + 1))
    for scores, needs, found in zip(
        table, required, searched(table, required, 4, 200), strict=True
    ):
        strings = (s for n in range(1, 5) for s in itertools.product(WORDS, repeat=n))
        expected = {s: scores[(END, *s), (*s, END)].sum() for s in strings if meets(s, needs)}
        assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("reserved", [(), (FIRST_WORD,)])
def test_overlapping_requirements_share_no_word(reserved):
    a, b, c = WORDS
    required = [
        [[[a]], [[a, b]]],
        [[[b]], [[a, b]]],
        [[[a, b]], [[b, c]]],
        [[[a, a, b]]],
        [[[b, b]], [[b, b]], [[a]]],
        [[[b], [c]], [[b]]],
        [[[b], [b, c]], [[c, a]]],
    ]
    table = np.zeros((len(required), c + 1, c + 1))
    for needs, found in zip(required, searched(table, required, 5, 400, reserved), strict=True):
        strings = (s for n in range(1, 6) for s in itertools.product(WORDS, repeat=n))
        assert found.keys() == {s for s in strings if meets(s, needs, reserved)}


def test_the_narrowest_beam_meets_requirements_that_the_scores_oppose():
    _, b, c = WORDS
    table = np.full((1, c + 1, c + 1), -1.0)
    table[:, :, [b, c]] = -20
    (found,) = searched(table, [[[[b, c]], [[c]]]], 8, 2)
    assert found
    assert all(meets(words, [[[b, c]], [[c]]]) for words in found)


def test_a_costly_requirement_does_not_keep_the_translation_from_ending():
    c = WORDS[-1]
    table = np.full((1, c + 1, c + 1), -1.0)
    table[:, :, c], table[:, c, :], table[:, :, END] = -20, -3, -1.5
    table[:, c, END] = -9
    (found,) = searched(table, [[[[c]]]], 30, 3)
    assert len(max(found, key=found.get)) == 2


def test_a_reserved_word_appears_only_as_often_as_it_is_required():
    a, _, c = WORDS
    table = np.full((2, c + 1, c + 1), -5.0)
    table[:, :, a] = 0
    wanted, unwanted = searched(table, [[[[a]]], []], 4, 50, reserved=[a])
    assert {words.count(a) for words in wanted} == {1}
    assert {words.count(a) for words in unwanted} == {0}


class Letters(StepScorer):
    """Untrained. It spells words by letters, and its state grows, as a Transformer's does."""

    def __init__(self, sizes, run=1):
        super().__init__()
        self.run = run
        self.source = nn.EmbeddingBag(sizes.source_words, 8, padding_idx=0)
        self.tokens, self.output = nn.Embedding(64, 8), nn.Linear(16, 64)
        self.requires_grad_(False)

    def spell(self, words, texts):
        runs = (
            [text[at : at + self.run] for at in range(0, len(text), self.run)] for text in texts
        )
        return [[4 + sum(map(ord, run)) % 60 for run in row] for row in runs]

    def start(self, batch):
        source = self.source(batch.sentences)
        return {"source": source, "past": source.new_empty(len(source), 0, 8)}

    def step(self, state, previous):
        past = torch.cat([state["past"] * 0.7, self.tokens(previous)[:, None]], 1)
        log_p = self.output(torch.cat([state["source"], past.sum(1)], 1)).log_softmax(1)
        return 0.1 * log_p, state | {"past": past}


class Capped(StepScorer):
    """Untrained, with a column for only the commonest words."""

    def __init__(self, sizes):
        super().__init__()
        self.table = nn.Embedding(20, 20).requires_grad_(False)

    def start(self, batch):
        return batch.sentences[:, 0]

    def step(self, state, previous):
        return 0.1 * self.table(previous).log_softmax(1), state


@pytest.fixture
def system(adnn_run):
    return System.load(adnn_run.folder / "model", threads=1)


@pytest.fixture
def sources(corpus):
    return [*lines_of(corpus / "test.syn")[:6], "", "Quux " + lines_of(corpus / "test.syn")[7]]


def by_hand(scorer, source_ids, tokens):
    batch = type("Batch", (), {"sentences": torch.tensor([source_ids])})
    state, total = scorer.start(batch), 0.0
    for previous, token in itertools.pairwise([0, *tokens, 0]):
        log_p, state = scorer.step(state, torch.tensor([previous]))
        total += float(log_p[0, token])
    return total


def test_scorers_with_different_subwords_give_their_own_totals(system, sources):
    system.add("letters", Letters)
    system.add("pairs", Letters, run=3)
    system.add("capped", Capped)
    translator = system._translator
    table = translator.first_pass.extract([line.split() for line in sources if line])
    (lists, searched), beam = translator.decode_table(table, Request(3)), translator.second_pass
    known = table.source_vocabulary.known
    for h, sentence in enumerate(row_ids(lists.offsets)):
        ids = [word if word < known else 3 for word in table.sentences[sentence].tolist()]
        words = lists.translation(h)
        for name, scorer in beam.step_scorers.items():
            if name == "capped":
                tokens = [word if word < 20 else 3 for word in lists.words[h].tolist()]
            else:
                tokens = sum(scorer.spell(words, [f" {word}" for word in words]), [])  # noqa: RUF017
            found = lists.features[f"{name}/0"][h]
            assert found == pytest.approx(by_hand(scorer, ids, tokens), abs=1e-3)
    rescored = beam.scored(table, searched, row_ids(lists.offsets), lists.words).values
    assert rescored == pytest.approx(np.column_stack([*lists.features.values()]), abs=1e-3)


def test_a_translation_does_not_depend_on_its_batch(system, sources, monkeypatch):
    system.add("letters", Letters, run=4)
    together = system.translate(sources)
    assert together == [system.translate(line) for line in sources]
    assert together[6] == ""
    assert together[7].split().count("Quux") == 1
    monkeypatch.setattr("adnn_torch.second_pass.beam.beam._WORDS_PER_BATCH", 100)
    assert system.translate(sources) == together


def test_lattices_are_translated_alike_in_any_batch(system, sources):
    system.add("capped", Capped)
    lattices = []
    for line, other in itertools.pairwise(sources[:4]):
        pairs = zip(line.split(), other.split(), strict=False)
        lattices.append(repr(tuple(((a, -0.1, 1), (b, -0.5, 1)) for a, b in pairs)))
    together = system.translate(lattices, input_format="plf")
    assert all(together)
    assert [system.translate(line, input_format="plf") for line in lattices] == together


def test_the_forest_rewards_each_ngram_as_far_as_it_expects_it(system, sources):
    translator = system._translator
    table = translator.first_pass.extract([line.split() for line in sources[:3]])
    first = translator.first_pass.run(table, Request(sharpnesses=[0.3]))
    posteriors, shuffle = first.posteriors[0.3], random.Random(0)
    for sentence, best in enumerate(first.kbest.words):
        listed = {ngram: (p, count) for ngram, p, count in posteriors.listed(sentence)}
        rows = [best.tolist(), best.tolist() * 3, shuffle.choices(best.tolist(), k=9), []]
        found = forest_values(posteriors, np.full(len(rows), sentence), Ragged.from_rows(rows))
        for words, totals in zip(rows, found, strict=True):
            padded = (END, *words, END)
            for n, total in enumerate(totals, 1):
                ngrams = Counter(padded[at : at + n] for at in range(n == 1, len(padded) - n + 1))
                terms = ((times, *listed.get(ngram, (0, 0))) for ngram, times in ngrams.items())
                expected = sum(
                    p + sum(min(max(count - p - k, 0), p) for k in range(times - 1))
                    for times, p, count in terms
                )
                assert total == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("sentences", [2, 6])
def test_a_scorer_that_gives_up_early_does_not_lose_the_line(sentences, system, sources):
    line = " ".join(sources[:sentences])
    expected = system.translate(line)
    system.add("capped", Capped)
    beam = system._translator.second_pass
    beam.weights["words"] = -50
    short = " ".join(sources[0].split()[:2])  # the beam's own translation of this one stands
    assert system.translate([short, line, ""]) == [system.translate(short), expected, ""]
    assert [hypothesis.text for hypothesis in system.kbest(line)] == [expected]
    assert len(system.kbest(short)) > 1


def test_the_searchs_own_translations_compete_with_the_beams(system, sources):
    own = [[hypothesis.text for hypothesis in system.kbest(line, 3)] for line in sources[:5]]
    system.add("capped", Capped)
    translator, found = system._translator, {}
    table = translator.first_pass.extract([line.split() for line in sources[:5]])
    for rivals in 0, 3:
        translator.second_pass.settings = BeamSettings(size=1, rivals=rivals)
        lists = translator.second_pass.search(
            table,
            translator.first_pass.run(
                table, Request(3, True, sharpnesses=[translator.second_pass.sharpness])
            ),
            1,
        )
        texts = map(" ".join, table.target_vocabulary.spell(lists.words))
        found[rivals] = list(zip(lists.sentence_ids.tolist(), texts, strict=True))
    expected = {(number, text) for number, texts in enumerate(own) for text in texts}
    assert not expected <= set(found[0])
    assert expected <= set(found[3])
    assert len(set(found[3])) == len(found[3])


def test_a_scorer_that_never_ends_does_not_pad_the_line(system, sources):
    word = sources[0].split()[0]
    expected = system.translate(word)
    system.add("capped", Capped)
    beam = system._translator.second_pass
    beam.weights["words"] = 50
    assert system.translate(word) == expected


def test_an_unknown_word_is_copied_even_if_the_target_side_has_it(system, sources):
    word = next(w for w in system.vocabularies[1][::-1] if w not in system.translate(sources[0]))
    first, rest = sources[0].split(" ", 1)
    line = f"{first} {word} {rest}"
    system.add("capped", Capped)
    translator = system._translator
    translator.second_pass.weights |= dict.fromkeys(
        NGRAMS, -1
    )  # so the forest is not what puts it there
    table = translator.first_pass.extract([line.split()])
    translator.second_pass.settings.rivals = 0
    assert word in translator.decode_table(table)[0].best()[0]


def test_a_copy_is_required_no_more_often_than_the_source_has_it(system, sources):
    word = system.vocabularies[1][-1]
    table = system._first_pass.extract([[*sources[0].split(), word, "Quux"]])
    searched = table.target_vocabulary.encode([[word, word, word, "Quux", "Quux"]])
    (needs,), _ = required_words(table, Lists(table, np.arange(2), np.zeros(1), searched), True)
    words = [table.target_vocabulary.word(form[0]) for (form,), _ in needs]
    assert Counter(words) == {word: 1, "Quux": 2}


def test_tuning_scores_the_translations_that_a_user_gets(system, corpus):
    held_out = lines_of(corpus / "tune.syn")[:20], lines_of(corpus / "tune.en")[:20]
    system.add("capped", Capped)
    beam = system._translator.second_pass
    beam.weights["words"] = -50  # so most lines fail the check of lengths
    (start,) = system.tune(*held_out, Mira(iterations=0))
    assert start["tune"].bleu == pytest.approx(system.bleu(*held_out).bleu, abs=0.01)
    assert start["tune"].length_ratio > 0.5


def add_without_rivals(system, scorer):
    """They would meet every requirement in the beam's place."""
    system.add("alone", scorer)
    system._translator.second_pass.settings.rivals = 0


def test_glossary_terms_appear_in_the_beams_translation(system, sources):
    add_without_rivals(system, Capped)
    system._translator.second_pass.weights |= dict.fromkeys(
        NGRAMS, 0.01
    )  # so the forest is not what puts them there
    first, second = sources[0].split()[:2]
    system.glossary = {first: "Grand Duchy", second: ["the xyzzy", "plugh"]}
    text = system.translate(sources[0])
    assert text.count("Grand Duchy") == sources[0].split().count(first)
    assert "the xyzzy" in text or "plugh" in text


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda self, state, previous: self.table(previous), r"must return \[prefixes, tokens\]"),
        (lambda self, state, previous: (self.table(previous) * torch.nan, state), "NaN"),
    ],
)
def test_a_faulty_step_is_named(system, sources, step, message):
    system.add("faulty", type("Faulty", (Capped,), {"step": step}))
    with pytest.raises(InputError, match=f"Faulty.step .*{message}"):
        system.translate(sources)


def test_a_copied_word_that_a_term_also_has_appears_for_both(system, sources):
    add_without_rivals(system, Capped)
    system.glossary = {"foo": "Quux Hall", "bar": "Quux"}
    text = system.translate(f"foo {sources[0]} Quux bar")
    assert (text.count("Quux"), text.count("Quux Hall")) == (3, 1)


class Unknowns(StepScorer):
    """It wants two unknown words, and cannot tell one from another."""

    def start(self, batch):
        return 0

    def step(self, state, previous):
        log_p = torch.full((len(previous), FIRST_WORD), -9.0)
        log_p[:, UNKNOWN if state < 2 else END] = 0
        return log_p, state + 1


def test_unknown_words_that_tie_are_copied_in_their_order_in_any_batch(system):
    alone, scorers = BeamSettings(forest=False, copy_unknown=False), {"unknowns": Unknowns()}
    system._translator.second_pass = Beam(alone, system.model, scorers, {}, {"new_words": 1}, None)
    assert system.translate(["Ab Cd", "Cd Ab", "Cd Cd Ab"]) == ["Ab Cd", "Cd Ab", "Cd Cd"]


def test_a_scorer_may_rule_out_a_word_that_must_appear(system, sources):
    class Strict(Capped):
        def step(self, state, previous):
            log_p, state = super().step(state, previous)
            return log_p.index_fill(1, torch.tensor(UNKNOWN), -torch.inf), state

    add_without_rivals(system, Strict)
    assert system.translate(sources)[7].split().count("Quux") == 1


@dataclass(frozen=True)
class Record:
    source: torch.Tensor
    past: torch.Tensor
    steps: torch.Tensor


class InRecords(Letters):
    def start(self, batch):
        return Record(**super().start(batch), steps=torch.tensor(0))

    def step(self, state, previous):
        log_p, new = super().step({"source": state.source, "past": state.past}, previous)
        return log_p, Record(**new, steps=state.steps + 1)


def test_a_state_may_be_a_dataclass_with_a_count(system, sources):
    system.add("plain", Letters, run=4)
    system.add("records", InRecords, run=4)
    scorers = system._translator.second_pass.step_scorers
    scorers["records"].load_state_dict(scorers["plain"].state_dict())
    table = system._first_pass.extract([line.split()[:3] for line in sources[:2]])
    features = system._translator.decode_table(table, Request(3))[0].features
    assert features["records/0"] == pytest.approx(features["plain/0"], abs=1e-4)


@pytest.mark.parametrize(
    ("start", "fault"),
    [
        (lambda self, batch: (torch.zeros(1, len(batch.sentences), 8),), r"shape \[1, 2, 8\]"),
        (lambda self, batch: {"texts": batch.source_text}, "a list of str"),
        (lambda self, batch: SimpleNamespace(ids=batch.sentences), "class SimpleNamespace"),
    ],
)
def test_a_state_that_cannot_be_reordered_is_refused(system, sources, start, fault):
    system.add("odd", type("Odd", (Capped,), {"start": start}))
    with pytest.raises(InputError, match=f"Odd.start .*{fault}.*override `reorder`"):
        system.translate(sources[:2])


def test_shares_count_for_words_alone_and_a_rescorer_sees_no_links(system, sources):
    class Sharing(Capped):
        def shares(self, words):
            return torch.full(words.shape, -0.1)

    class Links(Rescorer):
        def forward(self, hypotheses):
            return 1 + hypotheses.alignment.sum((1, 2))

    system.add("sharing", Sharing)
    system.add("links", Links)
    translator = system._translator
    table = translator.first_pass.extract([line.split() for line in sources[:3]])
    lists, searched = translator.decode_table(table, Request(2))
    whole = translator.second_pass.scored(
        table, searched, row_ids(lists.offsets), lists.words
    ).values
    assert whole[:, -2] == pytest.approx(lists.features["sharing/0"])
    assert set(lists.features["links/0"]) == {1}


class Judging(Capped):
    width = 2
    judged = 0

    def judge(self, hypotheses):
        Judging.judged += len(hypotheses)
        return torch.sin(hypotheses.words.sum(1, keepdim=True).float())

    def forward(self, hypotheses):
        return torch.column_stack([super().forward(hypotheses), self.judge(hypotheses)])


def test_a_step_scorer_judges_the_best_translations_that_it_has_finished(system, sources):
    system.add("judging", Judging)
    translator, system.beam_size = system._translator, 3
    beam, table = translator.second_pass, system._first_pass.extract([sources[0].split()[:2]])
    beam.settings.rivals, beam.weights["judging/1"] = 0, 0
    contenders = translator.decode_table(table, Request(3))[0].words
    judgements = np.sin(contenders.sums(contenders.values))
    for weight, winner in (1e4, judgements.argmax()), (-1e4, judgements.argmin()):
        beam.weights["judging/1"], Judging.judged = weight, 0
        best = translator.decode_table(table)[0]
        assert best.words[0].tolist() == contenders[winner].tolist()
        assert best.features["judging/1"] == pytest.approx([judgements[winner]], abs=1e-4)
        assert Judging.judged == 3


def test_step_scorers_start_as_an_even_ensemble(system):
    for name in "abc":
        system.add(name, Capped)
    assert system._translator.second_pass.vector[-3:].tolist() == pytest.approx([1 / 3] * 3)


def test_a_long_sentence_does_not_pad_many_short_ones():
    lengths = np.array([3] * 500 + [0, 1000, 7000, 5])
    batches = like_lengths(lengths, 6000, most=300)
    assert [len(rows) for rows in batches] == [300, 201, 1, 1]
    assert sorted(np.concatenate(batches)) == np.flatnonzero(lengths).tolist()


def test_threads_share_a_system_and_a_batch_may_be_empty(system, sources):
    system.add("capped", Capped)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(system.translate, sources)) == system.translate(sources)
    assert len(system._translator.decode_table(system._first_pass.extract([]))[0]) == 0


def test_a_draft_is_followed_beyond_the_beam_unless_it_misses_a_requirement():
    a, b, c = WORDS
    table = np.full((2, c + 1, c + 1), -9.0)
    table[:, END, a], table[:, a, END] = -1, -1  # what a beam of one finds
    table[:, END, b], table[:, b, c], table[:, c, END] = -1.5, 0, 0
    found = searched(table, [[], [[[a]]]], 3, 1, drafts=[[b, c]])
    assert found[0][b, c] == pytest.approx(-1.5)
    assert (b, c) not in found[1]
    assert (b, c) not in searched(table, [[], []], 3, 1)[0]
