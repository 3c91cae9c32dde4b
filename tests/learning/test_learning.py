"""`learn`: what comes back, what carries over, and what a failure leaves."""

import threading

import numpy as np
import pytest

from adnn_torch import InputError, Mira, System, train
from adnn_torch.learning.archive import Archive
from tests.grammar.test_verbatim import RAW, system_of
from tests.helpers import ROOT, SAVINGS, lines_of, write

KINDS = "hiero", "adnn_e", "best", "hybrid", "transformer"


def loaded(kind="hiero"):
    return System.load(ROOT / f"tests/stored/v2/{kind}/model", device="cpu", threads=1)


@pytest.fixture(scope="module")
def pairs(corpus):
    return [*zip(lines_of(corpus / "tune.syn"), lines_of(corpus / "tune.en"), strict=True)]


@pytest.fixture(scope="module")
def renamed(pairs):
    """The pairs about the doctor, who has a new name on both sides."""
    rules = loaded().rules(" ".join(source for source, _ in pairs[:20]))
    single = (r for r in rules if r.target == "doctor" and " " not in r.source)
    word = max(single, key=lambda rule: rule.features["p_e_given_f"]).source
    found = [(f" {f} ", f" {e} ") for f, e in pairs if word in f.split() and "doctor" in e.split()]
    return [
        (f.replace(f" {word} ", " zorb ").strip(), e.replace(" doctor ", " medic ").strip())
        for f, e in found
    ]


def learn(system, pairs):
    system.learn([source for source, _ in pairs], [target for _, target in pairs])


def lists_of(system, pairs):
    return [[(h.text, h.score) for h in system.kbest(source, 3)] for source, _ in pairs]


@pytest.mark.parametrize("kind", KINDS)
def test_a_sentence_comes_back_as_it_was_last_taught(kind, pairs):
    system, (source, _) = loaded(kind), pairs[0]
    for taught in "nothing like it at all !", "the Latest word":
        system.learn([source], [taught])
        assert system.translate([pairs[1][0], source])[1] == taught
        assert system.kbest(source, 3)[0].text == taught
    assert system.translate(source, prefix="the La") == "the Latest word"
    assert system.translate(source, prefix="a ").startswith("a ")


@pytest.mark.parametrize("kind", ["hiero", "adnn_e", "best", "hybrid"])
def test_a_new_word_is_translated_in_other_sentences(kind, renamed):
    system, (*taught, (source, _)) = loaded(kind), renamed
    assert "zorb" in system.translate(source).split()
    learn(system, taught)
    words = system.translate(source).split()
    assert "medic" in words
    assert "zorb" not in words


def test_the_latest_correction_of_a_word_wins(tmp_path):
    corpus = [("ein Hund läuft", "a dog walks"), ("der Mann lacht", "the man laughs")] * 5
    system = system_of(corpus, RAW, tmp_path)
    for word in "hound", "cur":
        system.learn(["ein Hund läuft"], [f"a {word} walks"])
        assert system.translate("ein Hund lacht") == f"a {word} laughs"


def test_raw_text_comes_back_exactly_and_within_a_paragraph(tmp_path):
    system = system_of([("Ein Hund läuft.", "A dog walks.")] * 3, RAW, tmp_path)
    system.learn(["Wer <b>lacht</b>?", "Guten Tag!"], ["WHO  is <i>that</i> ?", "G'day, mate!"])
    assert system.translate("Wer <b>lacht</b>?") == "WHO  is <i>that</i> ?"
    assert system.translate("Guten Tag! Ein Hund läuft.") == "G'day, mate! A dog walks."


def test_one_call_many_calls_and_a_saved_model_agree(pairs, renamed, tmp_path):
    taught, once, often = [*pairs[:8], *renamed[:-1]], loaded(), loaded()
    learn(once, taught)
    for number, pair in enumerate(taught):
        learn(often, [pair])
        if number == 5:
            often.save(tmp_path / "model")
            often = System.load(tmp_path / "model", threads=1)
    others = [*pairs[8:14], renamed[-1]]
    assert lists_of(often, others) == lists_of(once, others) != lists_of(loaded(), others)


def test_a_batch_does_not_change_what_learning_gives(pairs, renamed):
    system, sources = loaded(), [source for source, _ in (*pairs[10:20], renamed[-1])]
    learn(system, [*pairs[:10], *renamed[:-1]])
    assert system.translate(["", *sources]) == ["", *map(system.translate, sources)]


def test_scores_add_up_and_a_forced_derivation_has_its_own(pairs):
    system = loaded()
    learn(system, pairs[:10])
    for source, _ in pairs[10:14]:
        best = system.kbest(source, 1)[0]
        assert best.score == pytest.approx(sum(best.contributions.values()), abs=1e-3)
        assert system.force(source, best.text).score >= best.score - 1e-3


def test_the_adapted_language_model_is_still_a_distribution(pairs):
    system = loaded()
    learn(system, pairs[:10])
    table, (lm,) = system._first_pass.extract([pairs[10][0].split()]), system._first_pass.lms
    ids, size = lm.ids(table.target_vocabulary), len(table.target_vocabulary)
    history = table.target_vocabulary.encode([pairs[0][1].split()[:2]]).values
    rows = np.array([[*history, word] for word in range(4, size)], np.int32)
    offsets = np.r_[0, 2 + 3 * np.arange(len(rows) + 1)]
    words, cores = np.r_[history, rows.ravel()].astype(np.int32), (lm.core, *table.adaptations)
    own, added = (core.score_targets(words, offsets, ids, 1)[0] for core in cores)
    assert np.ptp(added[1:]) > 1
    assert np.exp(own[1:] - own[0]).sum() == pytest.approx(1, abs=0.1)  # but for the end


@pytest.mark.parametrize("failure", ["bad pair", "interrupt"])
def test_a_failed_call_leaves_the_system_as_it_was(failure, pairs, renamed, monkeypatch):
    system, twin, others = loaded(), loaded(), [*pairs[8:12], *renamed[-2:]]
    for each in system, twin:
        learn(each, pairs[:4])
    if failure == "bad pair":
        with pytest.raises(InputError, match="pair 2: the translation has no word"):
            learn(system, [renamed[0], ("zorb", " ")])
    else:
        add = Archive.add
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Archive, "add", lambda *a: add(*a) or signal_interrupt())
            learn(system, renamed)
    assert lists_of(system, others) == lists_of(twin, others)
    for each in system, twin:
        learn(each, [*pairs[4:8], renamed[0]])
    assert lists_of(system, others) == lists_of(twin, others)


def signal_interrupt():
    raise KeyboardInterrupt


def test_other_threads_go_on_translating(pairs):
    system, source, seen = loaded(), pairs[0][0], []
    versions = [system.translate(source), *(f"version {n}" for n in range(30))]

    def teach():
        for version, pair in zip(versions[1:], pairs, strict=True):
            learn(system, [pair, (source, version)])

    (teacher := threading.Thread(target=teach)).start()
    while teacher.is_alive():
        seen.append(versions.index(system.translate([pairs[1][0], source])[1]))
    assert seen == sorted(seen)
    assert system.translate(source) == versions[-1]


def test_tuning_is_not_misled_by_its_own_learned_pairs(pairs):
    system, wrong = (
        loaded(),
        [(source, f"w{n} x{n} y{n} z{n}") for n, (source, _) in enumerate(pairs)],
    )
    learn(system, wrong)
    assert system.bleu(*zip(*wrong, strict=True)).bleu == pytest.approx(100)
    assert system.tune(*zip(*wrong, strict=True), Mira(iterations=0))[0]["tune"].bleu == 0


def test_tuned_weights_of_learned_pairs_do_no_harm_without_those(pairs, tmp_path):
    system = loaded()
    learn(system, pairs[:10])
    system.tune(*zip(*pairs[10:], strict=True), Mira(iterations=1, select="last"))
    assert "learned_recency" in system.model.dense_weights
    system.save(tmp_path, corpus=False)
    shared, sources = System.load(tmp_path), [source for source, _ in pairs]
    expected, weights = shared.translate(sources), shared.model.dense_weights
    shared.model.replace_dense({n: w for n, w in weights.items() if not n.startswith("learned")})
    assert shared.translate(sources) == expected


def test_a_lattice_gets_learned_rules(renamed):
    system = loaded()
    learn(system, renamed[:-1])
    lattice = repr(tuple(((word, 0.0, 1),) for word in renamed[-1][0].split()))
    assert "medic" in system.translate(lattice, input_format="plf").split()


def test_a_glossary_is_saved_only_on_request(pairs, tmp_path):
    system, word = loaded(), pairs[0][0].split()[0]
    system.glossary = {word: ["Grand Duchy", "duchy"]}
    system.save(tmp_path / "a")
    system.save(tmp_path / "b", glossary=True)
    System.load(tmp_path / "b").save(tmp_path / "c")
    system.save(tmp_path / "d")
    glossaries = [dict(System.load(tmp_path / name).glossary) for name in "abcd"]
    assert glossaries == [{}, *[dict(system.glossary)] * 3]


@pytest.mark.parametrize("saving", ["CRLF", "UTF-16", "gzip"])
def test_the_program_learns_a_file_first(saving, program, renamed, tmp_path):
    text = "".join(f"{source}\t{target}\n" for source, target in renamed[:-1])
    (tmp_path / "new.tsv").write_bytes(SAVINGS[saving](text))
    model, lines = (
        f"model={ROOT}/tests/stored/v2/hiero/model",
        f"{renamed[0][0]}\n{renamed[-1][0]}\n",
    )
    first, second = program("decode", model, "learn=new.tsv", stdin=lines.encode()).out.splitlines()
    assert first == renamed[0][1]
    assert "medic" in second


def test_the_program_refuses_a_bad_pair_and_does_not_overwrite_the_file(program, tmp_path):
    write(tmp_path / "new.tsv", ["a b\tc d", "no tab here"])
    model = f"model={ROOT}/tests/stored/v2/hiero/model"
    assert "new.tsv:2: 1 column" in program("decode", model, "learn=new.tsv").error
    assert "overwrite" in program("decode", model, "learn=new.tsv", "output=new.tsv").error


def test_the_program_recalls_a_unit_with_inline_codes(program, tmp_path):
    def unit(code, before, inside):
        marked = f'<bpt i="1">&lt;b></bpt>{inside}<ept i="1">&lt;/b></ept> <ph>%s</ph>'
        return f'<tuv xml:lang="{code}"><seg>{before} {marked}</seg></tuv>'

    units = unit("syn", "Vuni wa", "rupo") + unit("en", "Drink it", "hot")
    write(tmp_path / "new.tmx", [f'<tmx version="1.4"><body><tu>{units}</tu></body></tmx>'])
    model = f"model={ROOT}/tests/stored/v2/raw_text/model"
    found = program("decode", model, "learn=new.tmx", "input=new.tmx").out
    assert found == "Drink it <b>hot</b> %s\n"


@pytest.mark.parametrize("kind", ["hiero", "hybrid"])
def test_alternatives_to_a_taught_sentence_continue_the_prefix(kind, pairs):
    system, (source, _) = loaded(kind), pairs[0]
    system.learn([source], ["our medic sips fine chai !"])
    first, *others = (h.text for h in system.kbest(source, 4, prefix="our me"))
    assert first == "our medic sips fine chai !"
    assert others
    assert all(text.startswith("our me") and text.count("our") == 1 for text in others)


def test_a_glossary_overrules_only_a_sentence_that_lacks_its_term(pairs):
    system, (source, _) = loaded(), pairs[0]
    system.learn([source], ["our medic sips chai"])
    system.glossary = {source.split()[0]: ["medic", "nurse"]}
    assert system.translate(source) == "our medic sips chai"
    system.glossary = {source.split()[0]: "nurse"}
    assert "nurse" in system.translate(source).split()


@pytest.mark.parametrize("taught", ["Wer <b>lacht</b>?", "Tippe `ls` ein.", "Es regnet. Bleib da!"])
def test_markup_code_and_two_sentences_are_recalled_within_a_paragraph(taught, tmp_path):
    system = system_of([("Ein Hund läuft.", "A dog walks.")] * 3, RAW, tmp_path)
    system.learn([taught], ["Just <i>so</i>."])
    found = system.translate(f"Ein Hund läuft. {taught} Ein Hund läuft.")
    assert found == "A dog walks. Just <i>so</i>. A dog walks."


@pytest.mark.parametrize("in_a_sentence", [False, True])
def test_a_word_of_subwords_is_learned_whole(in_a_sentence, tiny, pairs, tmp_path):
    settings = {"system": "hiero", "text.subwords": 60, "text.split_below": 2}
    system = train(tiny | settings, run_dir=tmp_path).system
    old = system.translate("vuni")
    first, second, *_ = (p for p in pairs if "vuni" in p[0].split() and old in p[1].split())
    source, target = "kasilonurupozeka", "teachermarketdoctor"
    assert min(len(system.tokenize(source)), len(system.tokenize(target, "target"))) > 2
    taught = first[0].replace("vuni", source), first[1].replace(old, target)
    learn(system, [taught if in_a_sentence else (source, target)])
    assert target in system.translate(second[0].replace("vuni", source)).split()
