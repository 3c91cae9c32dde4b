"""Inputs that have broken other toolkits, through both programs."""

import json
import os
import re
import subprocess
import sys

import pytest

from adnn_torch.text.lines import read_lines
from tests.helpers import ROOT, SAVINGS, TINY, lines_of, parse_kbest, write

AWKWARD = [
    "[REPORT]",
    "[X,1]",
    "|",
    "|||",
    "<s>",
    "</s>",
    "<unk>",
    "NULL",
    "\\<s>",
    "&amp;",
    "%s",
    "${x}",
]
WIDE = ["a\u00a0b", "\u3000", "c\u2028d", "e\x85f"]


def change(path, edit):
    write(path, edit(lines_of(path)))


def respell(folder, sides):
    """Rename each side's commonest words. A system must not care how its words are spelled."""
    tables = {}
    for language, spellings in zip(("syn", "en"), sides, strict=True):
        words = " ".join(lines_of(folder / f"train.{language}")).split()
        common = sorted(sorted(set(words)), key=words.count, reverse=True)
        table = tables[language] = dict(zip(common, spellings, strict=False))
        for path in folder.glob(f"*.{language}"):
            write(
                path, [" ".join(table.get(w, w) for w in line.split()) for line in lines_of(path)]
            )
    return tables


@pytest.fixture
def clean(adnn_run):
    return lines_of(adnn_run.folder / "translations/test.hiero.txt")


@pytest.fixture
def decode(program, adnn_run):
    return lambda text, *settings: program(
        "decode", f"model={adnn_run.folder / 'model'}", *settings, stdin=text
    )


# The sides differ, as a word with capitals that both have would be aligned as a name.
@pytest.mark.parametrize("spellings", [(AWKWARD, WIDE), (WIDE, AWKWARD)], ids=["source", "target"])
def test_any_token_is_an_ordinary_word(
    spellings, own_corpus, train_cli, program, clean, adnn_run, tmp_path
):
    table = respell(own_corpus, spellings)["en"]
    assert train_cli(data__dir=own_corpus, text__tokenize=False).code == 0
    expected = "".join(" ".join(table.get(w, w) for w in line.split()) + "\n" for line in clean)
    model, source = f"model={tmp_path / 'run/model'}", (own_corpus / "test.syn").read_bytes()
    assert program("decode", model, stdin=source).out == expected
    results = json.loads((tmp_path / "run/results.json").read_text())
    # Tuning counts the model's words, whereas reported scores divide text as sacreBLEU does.
    ours, theirs = (r["steps"]["hiero"]["iterations"][0] for r in (results, adnn_run.results))
    assert ours == theirs
    lists = program("decode", model, "nbest=2", "trees=true", stdin=source).out
    assert {line.count("|||") for line in lists.split("\n")[:-1]} == {4}


def test_unknown_awkward_tokens_are_copied(decode):
    lines = "".join(f"{word}\n" for word in AWKWARD + WIDE)
    assert decode(lines.encode()).out == lines


def test_an_empty_line_gives_an_empty_line(decode, own_corpus, train_cli, tmp_path):
    assert decode(b"\nx\n \t\ny\n\n").out == "\nx\n\ny\n\n"
    assert [row[:2] for row in parse_kbest(decode(b"x\n\ny\n", "nbest=1").out)] == [
        (0, "x"),
        (1, ""),
        (2, "y"),
    ]
    assert decode(b"") == (0, "", "", None)
    for name in "tune.syn", "tune.en", "test.syn":
        change(own_corpus / name, lambda lines: [lines[0], "", *lines[2:]])
    assert train_cli(data__dir=own_corpus, system="adnn_e").code == 0
    assert lines_of(tmp_path / "run/translations/test.adnn_e.txt")[1] == ""


def test_pairs_with_an_empty_side_are_skipped_and_line_numbers_stay_true(
    own_corpus, train_cli, clean, tmp_path
):
    change(own_corpus / "train.syn", lambda lines: [lines[0], "", "wa", *lines[1:]])
    change(own_corpus / "train.en", lambda lines: [lines[0], "the", " ", *lines[1:]])
    assert "train.syn:2: an empty side; skipped 2" in train_cli(data__dir=own_corpus).err
    assert lines_of(tmp_path / "run/translations/test.hiero.txt") == clean
    links = write(tmp_path / "links", ["0-0", "", "", "0-0", "0-99", *["0-0"] * 297])
    assert (
        "links:5: link 0-99 is outside"
        in train_cli(data__dir=own_corpus, alignment__file=links).error
    )


def test_control_characters_do_not_end_lines(own_corpus, train_cli, clean, decode, tmp_path):
    for name, blank in ("train.syn", "\r"), ("train.en", "\f"), ("test.syn", "\v"):
        change(
            own_corpus / name,
            lambda lines, blank=blank: [line.replace(" ", blank, 2) for line in lines],
        )
    assert train_cli(data__dir=own_corpus).code == 0
    assert lines_of(tmp_path / "run/translations/test.hiero.txt") == clean
    assert decode(b"x\ry\fz\r\nw").out == "x y z\nw\n"


@pytest.mark.parametrize("name", ["train.en", "tune.en.1"])
def test_unequal_lengths_are_refused_with_each_count(name, own_corpus, train_cli, tmp_path):
    write(own_corpus / name, ["the"] * 7)
    assert re.search(
        rf"\.syn has \d+ lines, .*{name} has 7 lines", train_cli(data__dir=own_corpus).error
    )
    assert not (tmp_path / "run").exists()


def test_using_the_first_lines_does_not_hide_a_missing_one(own_corpus, train_cli):
    change(own_corpus / "test.en", lambda lines: lines[1:])
    assert "test.en has 14 lines" in train_cli(data__dir=own_corpus, data__test__lines=5).error


def test_a_huge_line_costs_no_other_sentence_its_translation(
    decode, own_corpus, train_cli, clean, tmp_path
):
    huge = "wa " * 5000
    outcome = decode(f"x\n{huge}\n{'y ' * 1000}\n".encode())
    assert outcome.out == f"x\n\n{' '.join('y' * 1000)}\n"
    assert "standard input:2: 5000 words, and the limit is 1000" in outcome.err
    assert outcome.code == 1
    outcome = decode(b"", f"input={write(tmp_path / 'in', ['x', 'wa ' * 10**6, 'y'])}")
    assert (outcome.code, outcome.out) == (1, "x\n\ny\n")
    assert "in:2: a line of over 1,000,000 bytes" in outcome.err
    for name in "train.syn", "train.en":
        change(own_corpus / name, lambda lines: [*lines, huge])
    assert "train.syn:301: over data.max_length" in train_cli(data__dir=own_corpus).err
    assert lines_of(tmp_path / "run/translations/test.hiero.txt") == clean
    change(own_corpus / "dev.syn", lambda lines: [huge, *lines[1:]])
    assert "dev.syn:1: 5000 words" in train_cli(data__dir=own_corpus).error


def test_a_tiny_corpus_trains_with_a_warning(train_cli, program, tmp_path):
    outcome = train_cli(data__train__lines=3, system="adnn_e", cache_dir=tmp_path / "cache")
    assert "too little text to estimate" in outcome.err
    assert program("decode", f"model={tmp_path / 'run/model'}", stdin=b"x\n").out == "x\n"


def test_too_high_an_order_is_refused_first(train_cli, program, tmp_path):
    assert re.search("order 7 is outside 2 to 6.*KENLM_MAX_ORDER=7", train_cli(lm__order=7).error)
    arpa = write(
        tmp_path / "seven", ["\\data\\", *(f"ngram {n}=1" for n in range(1, 8)), "\\1-grams:"]
    )
    outcome = train_cli(lm__file=arpa, cache_dir=tmp_path / "cache")
    assert "seven: order 7" in outcome.error
    assert "alignment" not in outcome.err
    assert train_cli().code == 0  # the failed attempt has not claimed the folder
    files = (
        f"grammar={write(tmp_path / 'g', ['[X] ||| a ||| b'])}",
        f"weights={write(tmp_path / 'w', ['Glue 1'])}",
    )
    assert "seven: order 7" in program("decode", *files, "grammar_format=cdec", f"lm={arpa}").error


def test_files_give_one_result_however_they_were_saved(own_corpus, train_cli, program, tmp_path):
    respell(own_corpus, [["café", "が"]] * 2)
    texts = {path: path.read_text() for path in own_corpus.iterdir()}
    assert train_cli(data__dir=own_corpus).code == 0
    expected = (tmp_path / "run/results.json").read_text()
    translations = (tmp_path / "run/translations/test.hiero.txt").read_text()
    for name, save in SAVINGS.items():
        for path, text in texts.items():
            # Scored references are the exception: they count as they are written.
            as_written = name == "decomposed accents" and path.name in ("dev.en", "test.en")
            path.write_bytes(text.encode() if as_written else save(text))
        # The run's folder would be refused if any input had been read differently.
        assert train_cli(data__dir=own_corpus).code == 0, name
        assert (
            json.loads((tmp_path / "run/results.json").read_text())["steps"]
            == json.loads(expected)["steps"]
        )
        source = (own_corpus / "test.syn").read_bytes()
        assert (
            program("decode", f"model={tmp_path / 'run/model'}", stdin=source).out == translations
        ), name


def test_odd_paths_and_an_ascii_locale_from_an_unrelated_folder(own_corpus, cache, tmp_path):
    respell(own_corpus, [["café"]] * 2)
    folder = own_corpus.rename(tmp_path / "données, ${a} (l'été) 日本")
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    def run(script, *arguments, **options):
        command = [sys.executable, ROOT / script, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, check=True, **options
        ).stdout

    settings = TINY | {
        "system": "hiero",
        "data.dir": folder,
        "run_dir": folder / "run",
        "cache_dir": folder / "cache",
    }
    assert b"hiero" in run("train.py", *(f"{key}={value}" for key, value in settings.items()))
    output = run(
        "decode.py", f"model={folder / 'run/model'}", input=(folder / "test.syn").read_bytes()
    )
    assert output == (folder / "run/translations/test.hiero.txt").read_bytes()
    assert "café".encode() in output


def test_each_path_can_be_given_by_itself(corpus, train_cli, clean, tmp_path):
    pairs = zip(
        *(lines_of(corpus / f"train.{language}") for language in ("syn", "en")), strict=True
    )
    both = write(tmp_path / "both sides", map(" ||| ".join, pairs))
    references = f"[{corpus / 'tune.en'},{corpus / 'tune.en'}]"
    assert train_cli(data__train__file=both, data__tune__tgt=references).code == 0
    assert lines_of(tmp_path / "run/translations/test.hiero.txt") == clean


def test_the_users_own_models_and_vectors_are_used(corpus, train_cli, adnn_run, tmp_path):
    lm = write(tmp_path / "lm", read_lines(adnn_run.folder / "model/lm.arpa.gz"))
    vectors = write(tmp_path / "vectors", ["the 1 2 3 4", "wa 4 3 2 1", "o 0 1 0 1", "of 2 2 0 0"])
    links = write(tmp_path / "links", ["0-1"] * 300)
    own = {"lm__file": lm, "alignment__file": links, "embedding__source_vectors": vectors}
    outcome = train_cli(system="adnn_e", embedding__target_text=corpus / "tune.en", **own)
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert {"lm", "alignment", "source_vectors", "target_text"} <= results["sha256"].keys()
    assert not {"alignment", "vectors source"} & results["stages"].keys()
    assert "vectors for 2 of" in outcome.err


def test_overlap_and_unknown_words_are_warned_of(own_corpus, train_cli, decode):
    change(
        own_corpus / "tune.syn",
        lambda lines: [*lines[:4], lines_of(own_corpus / "train.syn")[9], *lines[5:]],
    )
    change(own_corpus / "test.syn", lambda lines: [line.upper() for line in lines])
    warnings = train_cli(data__dir=own_corpus).err
    assert "tune.syn:5: this sentence is also in the training data" in warnings
    assert re.search(r"test.syn: \d+ of \d+ words are unknown", warnings)
    assert "3 of 3 words are unknown" in decode(b"x y z\n").err
    assert (
        "text.tokenize=true" in decode("これは単語に分かれていない日本語の文です。\n".encode()).err
    )


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"tuner__iteration": 3}, "iteration"),
        ({"system": "hier"}, "hier.*adnn_d"),
        ({"seed": "x"}, "seed"),
        ({"data": "demo"}, "add data=files"),
        (
            {"system": "adnn_e", "optimizer": "cg", "optimizer._target_": "torch.optim.Adagrad"},
            "max_iter",
        ),
        ({"grammar__max_span": 99}, "grammar.max_span is 99; set it to .*between 1 and 32"),
        ({"data__dir": "nowhere"}, "nowhere: no such folder"),
        ({"data__tgt": "fr"}, "has no other side; add train.fr"),
        (
            {"system": "custom", "features__custom___target_": "nowhere.Thing"},
            "cannot import nowhere.Thing",
        ),
        ({"system": "sparse_ae", "features__codes__inputs__max_features": 10**9}, "needs .* GB"),
        ({"system": "sparse", "+features__sparse__size": 3}, "unexpected keyword argument 'size'"),
    ],
)
def test_a_bad_setting_is_one_line_before_any_work(changes, complaint, train_cli, tmp_path):
    outcome = train_cli(
        **{key.replace("custom___", "custom._"): value for key, value in changes.items()}
    )
    assert re.search(complaint, outcome.error)
    assert "\n" not in outcome.error
    assert not (tmp_path / "run").exists()


def test_bad_input_leaves_an_earlier_output_alone(decode, tmp_path):
    (tmp_path / "in").write_bytes(b"fine\n\xff\n")
    write(tmp_path / "out", ["earlier"])
    assert "in:2: byte 0xff" in decode(b"", "input=in", "output=out").error
    assert "must be different files" in decode(b"", "input=out", "output=./out").error
    assert "pop_limt=3 is not a setting" in decode(b"", "pop_limt=3").error
    assert lines_of(tmp_path / "out") == ["earlier"]


@pytest.mark.parametrize("script", ["train.py", "decode.py"])
def test_help_does_not_import_torch(script):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", ROOT / script, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "examples:" in result.stdout
    assert "adnn_torch.cli.help" in result.stderr
    assert not re.search(r"\| +torch$", result.stderr, re.MULTILINE)


def test_a_typed_line_gets_its_answer(adnn_run):
    command = [sys.executable, ROOT / "decode.py", f"model={adnn_run.folder / 'model'}"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        for line in b"x\n", b"\n", b"y z\n":
            process.stdin.write(line)
            assert process.stdout.readline() == line
