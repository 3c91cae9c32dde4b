"""Training files with weights, and word lists among them."""

from collections import Counter

import numpy as np
import pytest

from adnn_torch import InputError, System, train
from adnn_torch.corpus.word_lists import is_word_list, with_whole_entries
from adnn_torch.features.likelihood import _batches as schedule_batches
from adnn_torch.text.lines import read_lines
from adnn_torch.training.stages.cross_fitting import _folds
from experiments.preparing import resources_of
from tests.helpers import KINDS, alignment_of, bitext_of, lines_of, provenance_of, write


def pairs_of(corpus, split):
    return list(zip(*(lines_of(corpus / f"{split}.{code}") for code in ("syn", "en")), strict=True))


@pytest.fixture
def with_files(tiny, tmp_path):
    def settings(*files):
        paths = [
            write(tmp_path / f"{n}.tsv", map("\t".join, pairs)) for n, pairs in enumerate(files)
        ]
        return tiny | {"data.train.file": paths, "run_dir": tmp_path / "run", "system": "hiero"}

    return settings


@pytest.fixture
def rivals(corpus):
    """The corpus, and the same with every target word in capitals."""
    pairs = pairs_of(corpus, "train")
    return pairs, [(f, e.upper()) for f, e in pairs]


@pytest.mark.parametrize("weights", [[5, 1], [0.2, 1]])
def test_the_heavier_file_wins_before_any_tuning(weights, with_files, rivals, corpus):
    untuned = {"data.train.weights": weights, "tuner.iterations": 0}
    system = train(with_files(*rivals) | untuned).system
    text = " ".join(system.translate(lines_of(corpus / "test.syn")))
    capitals = sum(map(str.isupper, text)) / sum(map(str.isalpha, text))
    assert capitals == pytest.approx(float(weights[1] > weights[0]), abs=0.1)


def test_tuning_learns_to_prefer_a_file_and_the_model_keeps_that(
    with_files, rivals, corpus, tmp_path
):
    run = train(with_files(*rivals[::-1]) | {"tuner.iterations": 3, "tuner.select": "last"})
    weights = run.system.model.dense_weights
    assert weights["from_file_2"] > weights["from_file_1"]
    run.system.save(tmp_path / "again")
    lines = System.load(tmp_path / "again").translate(lines_of(corpus / "test.syn"))
    assert lines == lines_of(run.folder / "translations/test.hiero.txt")
    assert sum(line.islower() for line in lines) > 10


def test_one_file_has_no_such_features_or_files(adnn_run):
    assert not any("file" in name for name in adnn_run.system.model.dense_weights)
    assert not list(adnn_run.folder.glob("model/index/origin*"))


@pytest.fixture
def entries():
    """More than there are sentences, of unrelated lengths, and some the same on both sides."""
    random = np.random.default_rng(0)
    lengths = random.integers(1, 12, (600, 2))
    made = [(f"w{n}{'o' * a}", f"v{n}{'u' * b}") for n, (a, b) in enumerate(lengths)]
    return [*made, *((f"Longname{n}",) * 2 for n in range(200)), ("alpha beta", "one two three")]


def test_a_word_list_gives_rules_and_no_sentences(with_files, entries, corpus, caplog):
    caplog.set_level("INFO", "adnn_torch")
    run = train(with_files(entries, pairs_of(corpus, "train")))
    assert "801 entries of a word list" in caplog.text
    assert not [record.message for record in caplog.records if record.levelname == "WARNING"]
    for source, target in entries[::50]:
        assert run.system.translate(source) == target
    rows = (line.split("\t") for line in read_lines(run.folder / "model/lm.arpa.gz"))
    ngrams = {row[1] for row in rows if row[1:]}
    assert "one two three" in ngrams and not ngrams & {"<s> one", "three </s>"}


def test_a_list_that_is_called_sentences_is_checked_as_such(with_files, entries, corpus, caplog):
    settings = with_files(entries, pairs_of(corpus, "train"))
    inputs = resources_of(settings | {"data.train.word_list": [False, False]}).inputs
    assert not inputs.train.is_entry.any()
    assert "the same text is on both sides" in caplog.text


def test_a_glossary_gives_each_allowed_translation(with_files, corpus, tmp_path):
    table = [("syn", "en", "status"), ("aa", "one", "preferred"), ("aa", "bad", "forbidden")]
    settings = with_files(pairs_of(corpus, "train"), table)
    sections = (
        f'<langSet xml:lang="{code}"><tig><term>{term}</term></tig></langSet>'
        for code, term in (("syn", "bb"), ("en", "two"), ("en", "pair"))
    )
    concept = f"<martif><termEntry>{''.join(sections)}</termEntry></martif>"
    settings["data.train.file"].append(write(tmp_path / "terms.tbx", [concept]))
    bitext = resources_of(settings | {"data.train.word_list": [False, True, True]}).inputs.train
    listed = bitext.take(np.flatnonzero(bitext.is_entry))
    assert listed.source.words() == [["aa"], ["bb"], ["bb"]]
    assert listed.target.words() == [["one"], ["two"], ["pair"]]
    assert resources_of(settings).inputs.train.is_entry[-2:].all()


def test_a_file_without_pairs_is_warned_of(with_files, corpus, caplog):
    resources_of(with_files(pairs_of(corpus, "train"), []))
    assert "training file 2 gives no pair" in caplog.text


@pytest.mark.parametrize("kind", ["best", pytest.param("hybrid", marks=pytest.mark.slow)])
def test_networks_train_on_weighted_files_alone(kind, with_files, entries, corpus):
    pairs = pairs_of(corpus, "train")
    settings = with_files(pairs[:200], entries[:50], pairs[200:]) | KINDS[kind]
    absent = {"data.tune.lines": 0, "data.dev.lines": 0}
    run = train(settings | absent | {"data.train.weights": [1, 1, 2.5]})
    lines = lines_of(run.folder / f"translations/test.{run.results['final']}.txt")
    assert run.system.translate(lines_of(corpus / "test.syn")) == lines
    assert "from_file_3" in run.system.model.dense_weights


@pytest.mark.parametrize(
    ("expected", "rows"),
    [
        (True, [("Hund", "dog"), ("z. B.", "for example"), ("laufen", "to go on foot"), ("", "")]),
        (True, [("図書館", "library"), ("ᎩᏟ", "dog"), ("หนังสือ", "book")]),
        (False, [("Lauf!", "Run!"), ("Er kam.", "He came."), ("Hund", "dog")]),
        (False, [("der hund bellt", "the dog barks")]),
        (False, [("我明天去图书馆看书", "明日は図書館で本を読みます")]),
        (False, [("ᏥᏔᎦ", "those are the chickens that we saw")]),
        (False, []),
    ],
)
def test_what_a_word_list_is(expected, rows):
    assert is_word_list(rows) == expected


def test_only_the_unlinked_words_of_entries_get_links():
    bitext = bitext_of(
        [("ab", "xy"), ("ab", "xyz"), ("ab", "xy")], provenance_of([0, 1, 1], [1, 1], [1])
    )
    links = with_whole_entries(alignment_of([{(0, 0)}, {(1, 0)}, {(0, 1), (1, 0)}]), bitext)
    assert [row.tolist() for row in links] == [
        [[0, 0]],
        [[0, 0], [1, 0], [1, 1], [1, 2]],
        [[0, 1], [1, 0]],
    ]


def test_each_fold_has_a_part_of_each_file_and_no_entry():
    provenance = provenance_of([0] * 6 + [1] * 3 + [2] * 3, [1, 1, 1], [1])
    bitext = bitext_of([([f"f{n}"], [f"e{n}"]) for n in range(12)], provenance)
    assert [list(fold) for fold, _ in _folds(bitext, 3, 99)] == [[0, 1, 9], [2, 3, 10], [4, 5, 11]]


def test_networks_meet_a_pair_in_proportion_to_its_weight():
    lengths, weights = np.arange(200) % 7 + 1, np.repeat([1, 4], 100)
    batches = schedule_batches(lengths, 30, 50, np.random.default_rng(0), weights)
    met = Counter(weights[np.concatenate([rows for _, rows in batches])])
    assert met[4] / met[1] == pytest.approx(4, rel=0.1)
    assert met.total() == pytest.approx(30 * 200, rel=0.05)


def test_learned_pairs_join_the_file_that_is_most_like_them(with_files, corpus):
    pairs = pairs_of(corpus, "train")
    other = [(f.upper(), e) for f, e in pairs]
    settings = with_files(other, pairs[:50], other) | {"data.learn_from": ["dev"]}
    assert resources_of(settings).inputs.train.origins[-15:].tolist() == [1] * 15


def test_a_pattern_is_one_file_and_very_many_files_go_by_weight(with_files, corpus, tmp_path):
    pairs = pairs_of(corpus, "train")
    settings = with_files(*(pairs[n : n + 15] for n in range(0, 300, 15)))
    many = resources_of(settings | {"data.train.weights": [6, 2] * 10}).inputs.train
    assert (many.origin_count, many.weights[::15].tolist()) == (2, [3, 1] * 10)
    patterns = {"data.train.file": [tmp_path / "?.tsv", tmp_path / "??.tsv"]}
    two = resources_of(settings | patterns | {"data.train.weights": [1, 2]}).inputs.train
    assert two.weights.tolist() == [1] * 150 + [2] * 150


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1], "has 1 items; give 2"),
        *(([1, bad], "give positive numbers") for bad in (0, -1, 1e9, np.inf, np.nan)),
    ],
)
def test_wrong_weights_are_refused(weights, message, with_files, rivals):
    with pytest.raises(InputError, match=message):
        train(with_files(*rivals) | {"data.train.weights": weights})
