import math
import re

import numpy as np
import pytest

from adnn_torch.corpus.bitext import Text
from adnn_torch.lm.model import LanguageModel
from adnn_torch.text.lines import read_lines
from tests.helpers import SAVINGS, lines_of, parse_kbest, write


def compare_with_reference(ours, theirs, same_derivation):
    """Returns on how many sentences the two found the same derivation."""
    agreeing = 0
    for (_, words, features, score), (_, their_words, their_features, their_score) in zip(
        ours, theirs, strict=True
    ):
        if words == their_words and same_derivation(features, their_features):
            agreeing += 1
            assert score == pytest.approx(their_score, abs=1e-3)
            for name in features.keys() - {"UnknownWordPenalty0"} | their_features.keys():
                assert features[name] == pytest.approx(their_features.get(name, [0]), abs=1e-3), (
                    name
                )
    return agreeing


def test_cdecs_model_gives_cdecs_features_and_scores(shared, program):
    folder = shared / "reference/tanaka-200"
    files = {
        "grammar": "grammar.cdec.gz",
        "lm": "lm.arpa.gz",
        "weights": "weights.cdec",
        "input": "input.ja",
    }
    settings = [f"{key}={folder / name}" for key, name in files.items()]
    ours = parse_kbest(
        program(
            "decode", *settings, "grammar_format=cdec", "max_span=10", "nbest=1", "pop_limit=1000"
        ).out
    )
    theirs = parse_kbest((folder / "cdec.pop1000.1best").read_text())

    def same(a, b):
        return all(
            a[n] == pytest.approx(b.get(n, [0]), abs=2e-3)
            for n in ("EgivenFCoherent", "SampleCountF", "Glue")
        )

    assert compare_with_reference(ours, theirs, same) >= 175
    assert np.mean([row[3] for row in ours]) >= -9.06


def test_moses_model_gives_moses_features_and_scores(shared, program):
    folder = shared / "reference/tanaka-200"
    settings = f"weights={folder / 'moses.ini'}", f"input={folder / 'input.ja'}"
    ours = parse_kbest(
        program("decode", *settings, "grammar_format=moses", "nbest=1", "pop_limit=1000").out
    )
    theirs = parse_kbest((folder / "moses2.pop1000.1best").read_text())

    def same(a, b):
        ours, theirs = (row["TranslationModel0"][:2] + row["TranslationModel1"] for row in (a, b))
        return ours == pytest.approx(theirs, abs=2e-3)

    assert compare_with_reference(ours, theirs, same) >= 175
    assert np.mean([row[3] for row in ours]) >= np.mean([row[3] for row in theirs]) - 0.015


MODELS = {
    "cdec": (
        """[X] ||| [X] de [X] ||| [2] 's [1] ||| 0.5 Count=2 ||| 1-1
[X] ||| café ||| [CAFE] ||| 0.25
[X] ||| jo ||| jo ||| 1 ||| 0-0
""",
        "# tuned\nPhraseModel_0 -1\nCount 3\nLanguageModel 0.5\n"
        "WordPenalty 1\nGlue -2\nPassThrough -9\n",
    ),
    "joshua": (
        """[X] ||| [X,2] de [X,1] ||| [X,1] 's [X,2] ||| 0.5 Count=2 ||| 1-1
[X] ||| café ||| [CAFE] ||| 0.25
[X] ||| jo ||| jo ||| 1 ||| 0-0
""",
        "tm = thrax -owner pt -maxspan 10 -path grammar\n"
        "feature-function = OOVPenalty\nmark_oovs = false\n"
        "tm_pt_0 1\nCount 3\nlm_0 0.5\nWordPenalty 1\ntm_glue_0 -2\nOOVPenalty 1\n",
    ),
    "moses": (
        """[X][X] de [X][X] [X] ||| [X][X] &apos;s [X][X] [X] ||| 0.5 ||| 0-2 1-1 2-0 ||| 1 ||| |||
café [X] ||| &#91;CAFE&#93; [X] ||| 0.25 ||| 0-0
jo [X] ||| jo [X] ||| 0 ||| 0-0
""",
        "[feature]\nUnknownWordPenalty\nWordPenalty\nPhrasePenalty\n"
        "PhraseDictionaryMemory name=TranslationModel0 num-features=1 path=/moved/grammar\n"
        "PhraseDictionaryMemory name=TranslationModel1 num-features=1 path=absent\n"
        "KENLM name=LM0 path=lm\n"
        "[weight]\nWordPenalty0= 1\nPhrasePenalty0= 0.1\n"
        "TranslationModel0= 1\nTranslationModel1= -2\nLM0= 0.5\n",
    ),
}
INPUT = "café de jo new\n".encode()


@pytest.fixture
def decode(program, tmp_path):
    lm = LanguageModel.estimate(Text.of([["jo", "'s", "[CAFE]"], ["jo"]]), 2, tmp_path)

    def run(dialect, *settings, save=str.encode, change=("", "")):
        for name, text in zip(("grammar", "weights"), MODELS[dialect], strict=True):
            (tmp_path / name).write_bytes(save(text.replace(*change)))
        files = (
            f"grammar={tmp_path / 'grammar'}",
            f"weights={tmp_path / 'weights'}",
            f"lm={lm.path}",
        )
        return program("decode", f"grammar_format={dialect}", *files, *settings, stdin=INPUT)

    run.lm = lambda words: float(lm.score([words.split()])[0])
    return run


def test_each_dialect_reports_its_own_conventions(decode):
    ln10, lm = math.log(10), decode.lm("jo 's [CAFE] new")
    expected = {
        "cdec": {
            "PhraseModel_0": 1.75,
            "Count": 2,
            "LanguageModel": lm / ln10,
            "LanguageModel_OOV": 1,
            "WordPenalty": -4 / ln10,
            "Glue": 1,
            "PassThrough": 1,
        },
        "joshua": {
            "tm_pt_0": -1.75,
            "Count": 2,
            "lm_0": lm / ln10,
            "WordPenalty": -6 / ln10,
            "tm_glue_0": 2,
            "OOVPenalty": -100,
        },
        "moses": {
            "UnknownWordPenalty0": -100,
            "WordPenalty0": -6,
            "PhrasePenalty0": 8,
            "TranslationModel0": math.log(0.125) - 100,
            "TranslationModel1": 2 * math.log(2.718),
            "LM0": decode.lm("jo &apos;s &#91;CAFE&#93; new"),
        },
    }
    for dialect, values in expected.items():
        ((_, _, features, score),) = parse_kbest(decode(dialect, "nbest=1").out)
        assert {name: value for name, (value,) in features.items()} == pytest.approx(
            values, abs=1e-3
        )
        lines = (line.replace("= ", " ").split() for line in MODELS[dialect][1].splitlines())
        weights = {"UnknownWordPenalty0": 1} | {
            f[0]: float(f[1]) for f in lines if len(f) == 2 and f[0] in values
        }
        assert score == pytest.approx(
            sum(weights.get(n, 0) * v for n, v in values.items()), abs=2e-3
        )


@pytest.mark.parametrize("dialect", MODELS)
def test_models_read_alike_however_they_were_saved(dialect, decode):
    assert decode(dialect).out == "jo 's [CAFE] new\n"
    clean = decode(dialect, "nbest=3").out
    for name, save in SAVINGS.items():
        assert decode(dialect, "nbest=3", save=save).out == clean, name


def test_lists_can_carry_alignments_and_trees(decode):
    fields = decode("cdec", "alignments=true", "trees=true").out.strip().split(" ||| ")
    assert fields[4:] == ["1-1 2-0 3-3", "(S (X{0-3} (X{2-3} jo) 's (X{0-1} [CAFE])) (X{3-4} new))"]


@pytest.mark.parametrize(
    ("dialect", "old", "new", "complaint"),
    [
        ("cdec", "Glue -2", "RuleShape -2", "weights:6: RuleShape"),
        ("cdec", "Glue -2", "Glue -2,5", "weights:6: '-2,5' is not a finite number"),
        ("cdec", "café ||| [CAFE]", "[X,1] ||| [X,1]", "grammar:2: .*apply to itself"),
        ("cdec", "[X] ||| jo", "[NP] ||| jo", "grammar:3: "),
        ("cdec", "[2] 's [1]", "[2] 's [2]", "grammar:1: .*pair up"),
        ("cdec", "1-1", "1-7", "grammar:1: '1-7'"),
        (
            "joshua",
            "mark_oovs = false",
            "lowercase = true",
            "weights:3: lowercase = true is not supported",
        ),
        ("joshua", "= OOVPenalty", "= RuleShape", "weights:2: .*RuleShape"),
        ("moses", "PhrasePenalty\n", "Distortion\n", "weights:4: the feature Distortion"),
        ("moses", "[weight]", "[lmodel-file]\n[weight]", r"\[lmodel-file\] is not supported"),
        ("moses", "name=LM0", "name=LM0 factor=1", "factor=1"),
        ("moses", "||| 0.25", "||| 0.25 0.5", "grammar:2: expected 1 probabilities"),
        ("moses", "0-2 1-1 2-0", "1-1", "grammar:1: .*pair up"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(dialect, old, new, complaint, decode):
    outcome = decode(dialect, change=(old, new))
    assert re.search(complaint, outcome.error)
    assert not outcome.out


@pytest.mark.parametrize(("dialect", "weights"), [("cdec", "weights.cdec"), ("moses", "moses.ini")])
def test_an_export_decodes_like_the_model(
    dialect, weights, own_corpus, train_cli, program, tmp_path
):
    for path in own_corpus.glob("*.en"):
        write(
            path,
            [
                line.replace("the", "[X,1]").replace(" of", " |||").replace("who", "'s")
                for line in lines_of(path)
            ],
        )
    assert train_cli(system="adnn_e", data__dir=own_corpus).code == 0
    model = f"model={tmp_path / 'run/model'}", f"input={own_corpus / 'test.syn'}", "pop_limit=1000"
    folder = tmp_path / "export"
    assert program("decode", *model, f"export={folder}", f"export_format={dialect}").code == 0
    files = [
        f"weights={folder / weights}",
        f"input={folder / 'input.txt'}",
        f"lm={folder / 'lm.arpa'}",
    ]
    files += [f"config={folder / 'cdec.ini'}"] * (dialect == "cdec")
    theirs = parse_kbest(
        program("decode", *files, f"grammar_format={dialect}", "nbest=1", "pop_limit=1000").out
    )
    ours = parse_kbest(program("decode", *model, "nbest=1").out)
    assert all(row[2]["network"] != [0] for row in ours)
    # Moses charges the word penalty for <s> and </s> too.
    offset = np.array([row[3] for row in theirs]) - [row[3] for row in ours]
    assert offset == pytest.approx(offset[0] if dialect == "moses" else 0, abs=2e-3)
    assert not any("[X,1]" in line.split() for line in read_lines(folder / "lm.arpa"))
