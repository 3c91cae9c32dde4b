"""Other toolkits' configurations as their scripts write them, and their conventions for input."""

import math
import re

import pytest

from adnn_torch import InputError, System
from tests.helpers import ROOT, parse_kbest, write

LN10 = math.log(10)
# Every word has log10 p = -1, and an unknown one -3.
LM = ["\\data\\", "ngram 1=7", "ngram 2=1", "\\1-grams:", "-3 <unk>", "-99 <s>", "-1 </s>"]
LM += ["-1 one", "-1 two", "-1 uno", "-1 -lsb-x-rsb-", "\\2-grams:", "-1 <s> </s>", "\\end\\"]
RULES = ["[X] ||| uno ||| one ||| 1", "[X] ||| uno ||| two ||| 2", "[X] ||| dos ||| two ||| 1"]
CONFIGS = {
    "cdec": """formalism=scfg
add_pass_through_rules=true  # a comment
intersection_strategy=cube_pruning
k_best = 500
scfg_max_span_limit=15
grammar=rules
feature_function=WordPenalty
feature_function=KLanguageModel /elsewhere/lm
""",
    "joshua": """tm = thrax -owner pt -maxspan 12 -path rules
feature-function = LanguageModel -lm_type kenlm -lm_order 2 -minimizing false -lm_file lm
feature-function = OOVPenalty
feature-function = WordPenalty
mark-oovs = false
top-n = 300
output-format = "%c %s"
lm_0 1
tm_pt_0 1
tm_glue_0 0.5
WordPenalty 1
OOVPenalty 1
""",
    "moses": """[input-factors]
0
[mapping]
0 T 0
1 T 1
[max-chart-span]
20
1000
[feature]
UnknownWordPenalty
WordPenalty
PhraseDictionaryMemory name=TranslationModel0 num-features=1 path=table input-factor=0
PhraseDictionaryMemory name=TranslationModel1 num-features=1 path=glue tuneable=true
KENLM name=LM0 factor=0 path=lm order=2
[weight]
WordPenalty0= -1
TranslationModel0= 0.2
TranslationModel1= 1.0
LM0= 0.5
""",
}
WEIGHTS = ["PhraseModel_0 -1", "LanguageModel 1", "WordPenalty 1", "Glue 0.5", "PassThrough -9"]


@pytest.fixture
def config(tmp_path):
    write(tmp_path / "lm", LM)
    write(tmp_path / "rules", RULES)
    write(tmp_path / "weights", WEIGHTS)
    write(tmp_path / "table", ["uno [X] ||| one [X] ||| 0.5", "uno [X] ||| two [X] ||| 0.25"])

    def written(dialect, old="", new=""):
        assert old in CONFIGS[dialect]
        return write(tmp_path / "config", [CONFIGS[dialect].replace(old, new, 1)])

    return written


@pytest.fixture
def load(config):
    return lambda dialect, *change: System.load_foreign(
        dialect, config(dialect, *change), threads=1
    )


@pytest.fixture
def decode(config, program):
    def run(dialect, lines, *settings, change=()):
        model = f"grammar_format={dialect}", f"weights={config(dialect, *change)}", "threads=1"
        return program("decode", *model, *settings, stdin="\n".join(lines).encode())

    return run


@pytest.mark.parametrize(
    ("dialect", "total"),
    [
        ("cdec", -2 - 3 - 2 / LN10 + 0.5),
        ("joshua", -2 - 3 - 4 / LN10 + 2 * 0.5),
        ("moses", 0.2 * math.log(0.25) - 0.5 * 3 * LN10 + 4 + 2 * math.log(2.718)),
    ],
)
def test_stock_files_give_the_toolkits_total_in_python_too(dialect, total, load, decode):
    listed = decode(dialect, ["uno uno"], "nbest=1", "nbest_format=cdec").out
    ((_, words, features, score),) = parse_kbest(listed)
    assert (words, score) == ("one one", pytest.approx(total, abs=1e-4))
    system = load(dialect)
    for found in system.kbest("uno uno")[0], system.force("uno uno", "one one"):
        assert found.score == pytest.approx(total, abs=1e-4)
        assert sum(found.contributions.values()) == pytest.approx(total, abs=1e-4)
        assert all([found.features[n]] == pytest.approx(v, abs=1e-4) for n, v in features.items())


@pytest.mark.parametrize(
    ("dialect", "old", "new", "name", "nats"),
    [
        ("cdec", "/lm\n", "/lm\nfeature_function=KLanguageModel -n B lm2", "B", 1),
        ("joshua", "mark", "lm_1 2\nlm = kenlm 2 true false 100 lm2\nmark", "lm_1", 1),
        ("moses", "[weight]", "KENLM name=B path=lm2\n[weight]\nB= 2", "B", LN10),
    ],
)
def test_a_second_language_model_has_its_own_weight(dialect, old, new, name, nats, load, tmp_path):
    write(tmp_path / "lm2", [line.replace("-1 one", "-4 one") for line in LM])
    alone = {h.text: h.score for h in load(dialect).kbest("uno")}
    write(tmp_path / "weights", [*WEIGHTS, "B 2"])
    second, first = load(dialect, old, new).kbest("uno")[:2]
    assert (second.text, first.text) == ("two", "one")
    for found, log10 in (first, -5), (second, -2):
        assert found.features[name] == pytest.approx(log10 * nats)
        assert found.score == pytest.approx(alone[found.text] + 2 * log10 * nats)


@pytest.mark.parametrize("dialect", CONFIGS)
def test_xml_and_a_glossary_prescribe_translations(dialect, decode, tmp_path):
    lines = [
        'uno <n translation="two">uno</n> uno',
        """<np english='far away||two' prob="1||1">uno x</np><b c="d">uno</b>""",
        '<n translation="new">uno</n> ||| new',
    ]
    assert decode(dialect, lines).out == 'one two one\ntwo <b c="d">uno</b>\nnew\n'
    glossary = write(tmp_path / "terms", ["uno\t[1]"])
    assert decode(dialect, lines[:1], f"glossary={glossary}").out == "[1] two [1]\n"


def test_cdec_ini_finds_its_weights_or_is_given_them(config, load, decode, tmp_path):
    write(tmp_path / "weights.2", ["PhraseModel_0 1", "PassThrough -9"])
    with pytest.raises(InputError, match=r"names no weights; give config=.* weights=FILE"):
        load("cdec")
    assert load("cdec", "k_best", "weights=weights.2\nk_best").translate("uno") == "two"
    assert decode("cdec", ["uno"], f"config={config('cdec')}", "weights=weights.2").out == "two\n"


def test_cdec_ini_decides_which_features_count(load, tmp_path, caplog):
    def score(*change):
        return load("cdec", *change).kbest("uno")[0].score

    assert score("feature_function=WordPenalty\n", "") == pytest.approx(-1 - 2)
    assert "weights:3: the model has no feature WordPenalty" in caplog.text
    assert score("feature_function=KL", "#") == pytest.approx(-1 - 1 / LN10)
    write(tmp_path / "weights", ["PhraseModel_0 -1", "Mine 2", "PassThrough 9"])
    assert score("KLanguageModel", "KLanguageModel -n Mine") == pytest.approx(9 - 2 * 2)
    assert load("cdec", "add_pass", "#").translate("uno tres") == "one tres"


def test_joshua_copies_every_word_and_may_mark_it(load):
    copied = -100 + 0.5 - 3 / LN10
    assert load("joshua").force("uno", "uno").score == pytest.approx(copied - 2)
    marked = load("joshua", "mark-oovs = false", "mark-oovs = true")
    assert marked.force("uno", "uno_OOV").score == pytest.approx(copied - 4)


def test_joshua_names_brackets_and_bars(decode, tmp_path):
    write(tmp_path / "rules", ["[X] ||| -pipe- ||| -rsb- ||| 1"])
    assert decode("joshua", ["| [x] a|b"]).out == "] [x] a|b\n"
    ((_, words, features, _),) = parse_kbest(decode("joshua", ["[x]"], "nbest=1").out)
    assert (words, features["lm_0"]) == ("[x]", [-2])


def test_joshua_keeps_twenty_targets_and_reads_a_weights_file(load, tmp_path):
    write(tmp_path / "rules", [f"[X] ||| a ||| w{n} ||| {n}" for n in range(30)])
    write(tmp_path / "more", ["tm_pt_0 -1", "OOVPenalty -5"])
    system = load("joshua", "tm_pt_0 1", "weights-file = more")
    assert system.translate("a") == "w29"
    assert {rule.target for rule in system.rules("a")} == {"a", *(f"w{n}" for n in range(10, 30))}


@pytest.mark.parametrize(
    ("dialect", "old", "new", "complaint"),
    [
        ("cdec", "=WordPenalty", "=RuleShape", "config:7: the feature RuleShape"),
        ("cdec", "=WordPenalty", "=KLanguageModel lm", "config:8: .* called LanguageModel already"),
        ("cdec", "=scfg", "=tagger", "config:1: formalism=tagger"),
        ("cdec", "KLanguageModel", "KLanguageModel -x", "config:8: KLanguageModel -x"),
        ("joshua", "top-n = 300", "segment-oovs = true", "config:6: segment-oovs"),
        ("joshua", "-lm_order 2", "-lm_order 1", "order is 2, and using it at order 1"),
        ("joshua", "-lm_file lm", "-lm_file lm -oov_feature", "option -oov_feature"),
        ("joshua", "-path rules", "-path packed", "a packed grammar.*--no-pack"),
        ("moses", "path=table", "path=packed", "an on-disk rule table.*filter-model-given-input"),
        ("moses", "[weight]", "[xml-input]\ninclusive\n[weight]", "config:16: .xml-input. incl"),
    ],
)
def test_the_rest_is_refused_by_name(dialect, old, new, complaint, load, tmp_path):
    (tmp_path / "packed").mkdir()
    with pytest.raises(InputError, match=complaint):
        load(dialect, old, new)


@pytest.fixture
def segments(tmp_path):
    write(tmp_path / "g 1", ["[X] ||| uno ||| first ||| 1", "[X] ||| [X] y dos ||| two [1] ||| 2"])
    write(tmp_path / "g2", ["[X] ||| uno ||| second ||| 3 Unweighted=1"])
    write(tmp_path / "empty", [])
    return [
        '<seg grammar="g 1" id="7"> uno y dos </seg> ||| not looked at',
        "<seg id=3 grammar=g2>uno y dos</seg>",
        "",
        '<seg grammar="g2" grammar1="g 1">uno</seg>',
        '<seg grammar="empty">uno</seg>',
    ]


def test_each_sentence_has_its_own_grammar(segments, decode, load):
    expected = ["two first", "second y dos", "", "first", "uno"]
    alone = "grammar=rules\n", ""
    outcome = decode("cdec", segments, "nbest=1", change=alone)
    rows = parse_kbest(outcome.out)
    assert [row[:2] for row in rows] == list(zip([7, 3, 2, 3, 4], expected, strict=True))
    assert rows[0][3] == pytest.approx(-3 - 5 - 2 / LN10, abs=1e-4)
    assert "warning" not in outcome.err
    assert load("cdec", *alone).translate(segments) == expected
    assert decode("cdec", segments * 20, change=alone).out.split("\n")[:-1] == expected * 20
    assert "has no grammar" in decode("cdec", ["uno"], change=alone).error
    assert "would overwrite g2" in decode("cdec", segments, "output=g2", change=alone).error


def test_cdecs_sgm_file_keeps_its_ids_and_grammars(segments, decode, tmp_path):
    write(tmp_path / "test.sgm", segments)
    from_file = decode("cdec", [], "nbest=1", "input=test.sgm").out
    assert from_file.startswith("7 ||| ")
    assert from_file == decode("cdec", segments, "nbest=1").out


def test_a_sentences_grammar_adds_to_the_shared_one(segments, decode):
    assert decode("cdec", [segments[0], "uno y dos"]).out == "two one\none y two\n"


def test_a_line_with_markup_is_not_divided_into_sentences(segments, decode):
    lines = ["<seg grammar=g2>Tres . Y uno y dos</seg>", "Tres . Y uno ||| Tres . Y two"]
    whole = decode("cdec", lines).out
    assert whole.endswith("\nTres . Y two\n")
    assert decode("cdec", lines, "paragraphs=true").out == whole


def test_weights_alone_run_segments_and_name_what_no_rule_has(segments, config, tmp_path, caplog):
    weights = write(tmp_path / "weights", [*WEIGHTS, "RuleShape 1"])
    system = System.load_foreign("cdec", weights, lm=tmp_path / "lm", threads=1)
    assert system.translate(segments[0]) == "two first"
    assert "no rule of the first sentences has RuleShape" in caplog.text


@pytest.mark.parametrize("dialect", CONFIGS)
def test_a_reference_is_forced(dialect, decode, load):
    lines = ["uno ||| two", "uno", "uno ||| three", "uno ||| ||| two", "uno uno ||| one two"]
    outcome = decode(dialect, lines)
    assert outcome.out == "two\none\n\none\none two\n"
    assert "the rules cannot produce the reference 'three'" in outcome.err
    rows = parse_kbest(decode(dialect, lines, "nbest=1").out)
    assert [row[0] for row in rows] == [0, 1, 3, 4]
    system = load(dialect)
    free = {h.text: h.score for h in system.kbest("uno")}
    assert rows[0][3] == pytest.approx(free["two"], abs=1e-4)
    assert system.translate(lines) == outcome.out.splitlines()
    with pytest.raises(InputError, match=r"System\.force"):
        system.forest(lines[0])


@pytest.mark.parametrize(
    ("dialect", "line", "complaint"),
    [
        ("moses", '<n translation="1||2" prob="0.1||0.9">dos</n>', "prob= cannot"),
        ("moses", '<n translation="2" span="0,1">dos</n>', "span= has no counterpart"),
        ("moses", '<n translation="">dos</n>', "needs words"),
        ("moses", '<n translation="2"> </n>', "needs words"),
        ("moses", '<a translation="1">uno <b translation="2">dos</b></a>', "without nesting"),
        ("moses", '<n translation="2">dos', "Moses's XML markup"),
        ("moses", "uno <wall/> dos", "Moses's XML markup"),
        ("moses", '<seg grammar="rules">uno</seg>', "grammar='rules' is not supported"),
        ("cdec", "((('uno',0,1),),) ||| one", "a PLF lattice"),
        ("cdec", '<seg id="0" delta="x">uno</seg>', "delta='x' is not supported"),
        ("cdec", '<seg grammar="absent">uno</seg>', "no grammar file absent"),
        ("cdec", '<seg id="0>uno</seg>', "the tag is malformed"),
    ],
)
def test_other_markup_is_refused_with_its_line(dialect, line, complaint, decode):
    assert re.search(f"standard input:2: .*{complaint}", decode(dialect, ["<b> uno", line]).error)


def test_a_page_of_differences_keeps_a_lines_markup(load, tmp_path):
    write(tmp_path / "own", ["[X] ||| a ||| one ||| 1", "[X] ||| a ||| two ||| 4"])
    first = load("cdec", "grammar=rules\n", "")
    write(tmp_path / "weights", ["PhraseModel_0 2", *WEIGHTS[1:]])
    page = first.differences(load("cdec", "grammar=rules\n", ""), ['<seg grammar="own">a</seg>'])
    assert re.findall("other translation is ([+.0-9]+)", page.body) == ["+3.00", "+6.00"]


def test_python_reads_few_of_the_sentences_grammars_at_a_time(segments, load, monkeypatch):
    system, sizes = load("cdec"), []
    table = system._translator.table
    monkeypatch.setattr(system._translator, "table", lambda s: sizes.append(len(s)) or table(s))
    assert system.translate(segments[1:2] * 40 + ["dos"] * 50) == ["one y two"] * 40 + ["two"] * 50
    assert sizes == [32, 58]


def test_a_stale_path_is_named_with_what_replaces_it(decode, tmp_path):
    said = f"names /elsewhere/lm, which is not there, so {tmp_path / 'lm'} is used"
    assert said in decode("cdec", ["uno"]).err


def test_our_own_models_warn_of_references(program):
    model = f"model={ROOT / 'tests/stored/v2/hiero/model'}", "threads=1"
    assert "translated as words" in program("decode", *model, stdin=b"a ||| b\n").err
    assert "translated as words" not in program("decode", *model, stdin=b"a ||| b\na\n").err
