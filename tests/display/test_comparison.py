"""A comparison's page, read back with an HTML parser, and its LaTeX."""

import re
import shutil
import subprocess

import lxml.html
import pytest
import sacrebleu

from adnn_torch import compare, train
from adnn_torch.display import latex
from adnn_torch.display.tables import Cell, Table
from tests.helpers import lines_of, write

HARD_NAMES = "[base]", "*star", r"a_b & 50% #1 {x} \y ^~|<>" + '"`--', "ᏣᎳᎩ Asháninka ą"
needs_tex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX and poppler"
)


@pytest.fixture
def page_of(tmp_path):
    def page(references, *systems, sentences=20, **options):
        files = {f"s{n}": write(tmp_path / f"s{n}", lines) for n, lines in enumerate(systems)}
        reference = write(tmp_path / "reference", references)
        comparison = compare(files, reference=reference, metrics=[], **options)
        comparison.page(sentences).save(tmp_path / "page.html")
        return lxml.html.parse(tmp_path / "page.html").getroot()

    return page


def numbers(page, figure):
    rows = page.findall(".//figure")[figure].findall(".//tr")
    return [[cell.text_content() for cell in row][1:] for row in rows]


def marks(translation):
    return [(mark.text, mark.get("class")) for mark in translation.findall("mark")]


def test_the_sentences_that_differ_most_come_first_with_their_scores_and_marks(page_of):
    references = ["the dog runs home now", "a cat sat", "we saw the red house", "so it is"] * 2
    first = ["the dog runs home today", "a cat sat", "we see a red home", "so it is"] * 2
    second = ["the dog runs home now", "a cow sat", "we saw the red house", "so it is"] * 2
    page = page_of(references, first, second)
    better, worse, worst = page.xpath("//details[dl]")
    assert "s1 is better on 4 of 8" in better.text_content()
    assert better.xpath("dl/dt[1]/text()") == ["line 3", "line 1"]  # and no sentence twice
    assert worse.xpath("dl/dt[1]/text()") == ["line 2"]
    expected = (sacrebleu.sentence_bleu(lines[1], [references[1]]) for lines in (first, second))
    assert worse.xpath("dl/dt/b/text()") == [f"{bleu.score:.1f}" for bleu in expected]
    assert list(map(marks, worse.iter("dd"))) == [[], [("cat", "right")], [("cow", "wrong")]]
    assert len(worst.findall("dl")) == 4
    assert len(page_of(references, first, second, sentences=1).findall(".//dl")) == 3


def test_one_system_has_its_worst_sentences_first(page_of):
    page = page_of(["a b c", "", "d e f", "g h i"], ["a b c", "x", "x y z", "g h x"])
    assert page.xpath("//dl/dt[1]/text()") == ["line 3", "line 4", "line 1"]


@pytest.mark.parametrize(
    ("reference", "first", "second", "metric", "expected"),
    [
        ("東京へ行く", "京都へ行く", "東京に行く", "bleu", [("東", "right"), ("に", "wrong")]),
        ("กินข้าว", "กนขาว", "กินขาว", "bleu", [("กิ", "right")]),
        ("o tsompoi", "ari", "o intsompoi", "bleu", [("o", "right"), ("intsompoi", "wrong")]),
        ("Otimini tsompoi.", "ari.", "intsompoi.", "chrf", [("in", "wrong"), ("tsompoi", "right")]),
    ],
)
def test_marks_suit_the_script_and_the_metric(reference, first, second, metric, expected, page_of):
    page = page_of([reference], [first], [second], metric=metric)
    assert marks(page.find(".//dl")[-1]) == expected


def test_scores_by_length_are_those_of_each_buckets_sentences(page_of):
    references = [" ".join(f"w{k}" for k in range(5 + n % 4)) for n in range(20)]
    ours = [line.replace("w4", "x") for line in references]
    labels, sizes, scores = numbers(page := page_of(references, ours), 0)
    for label, size, score in zip(labels, sizes, scores, strict=True):
        least, most = int(label[0]), int(label[-1])
        rows = [n for n, line in enumerate(references) if least <= len(line.split()) <= most]
        bleu = sacrebleu.corpus_bleu([ours[n] for n in rows], [[references[n] for n in rows]])
        assert (size, score) == (str(len(rows)), f"{bleu.score:.2f}")
    assert (len(labels), sum(map(int, sizes))) == (2, 20)
    svg = page.find(".//svg")
    ticks = [(float(t.text), float(t.get("y")) - 4) for t in svg.xpath("text[@text-anchor='end']")]
    (low, bottom), (high, top) = ticks[0], ticks[-1]
    drawn = [low + (high - low) * (float(y) - bottom) / (top - bottom) for y in svg.xpath(".//@cy")]
    assert drawn == pytest.approx(list(map(float, scores)), abs=0.05)


def test_word_accuracy_is_f1_by_frequency_in_training(page_of, tmp_path):
    training = write(tmp_path / "train", ["the the The cat", "The the sat sat"])
    options = {"training_text": training, "lowercase": True}
    page = page_of(["The cat sat on mats", "the cat"], ["the the cat on", "the dog"], **options)
    # on, mats and dog; cat; sat; the. F1 is twice the matches over both sides' words.
    assert numbers(page, 1) == [
        ["0", "1", "2–4", "5–9"],
        ["2", "2", "1", "2"],
        ["50.00", "66.67", "0.00", "80.00"],
    ]


def test_the_plots_count_words_with_the_languages_own_letters_and_without_punctuation(page_of):
    page = page_of(["wit+k+kai, m+k+ ne."] * 10, ["wit+k+kai, k+ ta."] * 10)
    assert numbers(page, 0)[:2] == [["3"], ["10"]]
    assert numbers(page, 1) == [["10–99"], ["30"], ["50.00"]]  # k+ and ta occur nowhere
    assert marks(page.find(".//dl")[-1])[0] == ("wit+k+kai,", "right")
    assert len(page_of(["?!"], ["..."]).findall(".//dl")) == 1


def test_a_table_says_what_it_is_of_and_may_be_named_by_one_of_its_files(adnn_run, tmp_path):
    folder = adnn_run.folder
    steps = {"one": f"{folder}:hiero", "two": [f"{folder}:hiero", f"{folder}:joint"]}
    compare(steps, metrics=[]).write(tmp_path / "table.tex")
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "table.md",
        "table.tex",
        "table.txt",
    ]
    lines = len(lines_of(folder / "translations/test.source.txt"))
    legend = f"on {lines} lines of the test split of .* standard deviation .* paired bootstrap"
    assert re.search(legend, (tmp_path / "table.tex").read_text())
    assert "deviation" not in str(compare(folder, metrics=[]))


def test_a_run_gives_the_frequencies_of_whole_words_in_its_training_text(tiny, corpus, tmp_path):
    settings = tiny | {"system": "hiero", "text.subwords": 60, "text.tokenize": True}
    run = train(settings, run_dir=tmp_path / "run")
    counted = compare(run, metrics=[], training_text=corpus / "train.en").page().body
    assert compare(run, metrics=[]).page().body == counted
    assert lines_of(corpus / "test.syn")[0] in compare(run, metrics=[]).page(1000).body
    shutil.rmtree(run.folder / "model")
    assert "occurrences in the reference" in compare(run, metrics=[]).page().body


def test_text_stays_text_and_runs_in_its_own_direction(program, tmp_path):
    markup = "</dd><script>alert(1)</script> &amp; {{ 7*7 }}"
    reference, ours = "ذهب الولد إلى المدرسة", "Ali ذهب <b>"
    name = "</title><img src=x>"
    for file, line in {"source": markup, "reference": reference, "ours": ours}.items():
        write(tmp_path / file, [line])
    options = "--reference", "reference", "--source", "source", "--html", "page.html"
    program("compare", *options, f"{name}=ours", "reference")
    page = lxml.html.parse(tmp_path / "page.html").getroot()
    shown = [(line.text_content(), line.get("dir")) for line in page.find(".//dl").iter("dd")]
    assert shown == [(markup, "ltr"), (reference, "rtl"), (ours, "rtl"), (reference, "rtl")]
    assert page.findtext(".//bdi") == name
    assert not page.xpath("//script | //img | //link | //@src | //@href")


def test_no_line_of_latex_starts_with_an_option(tmp_path):
    path = write(tmp_path / "a", ["a b c d"])
    table = compare(dict.fromkeys(HARD_NAMES, path), reference=path).table("latex")
    assert not re.search(r"^\s*[\[*]", table, re.MULTILINE)
    assert "p (BLEU)" in table
    assert "tok:13a" in table


@needs_tex
@pytest.mark.parametrize("compiled", ["table", "paper"])
def test_latex_compiles_alone_and_in_a_paper_with_its_numbers_in_line(compiled, tmp_path):
    cells = [Cell("7.25", " ± 0.10*"), Cell("100.25"), Cell("-3.25", "*"), Cell("9.25", " ± 10.10")]
    every_letter = " ".join(map(chr, range(0x21, 0x180)))
    table = Table(
        HARD_NAMES, [("[my]\nBLEU", cells)], [every_letter, "λ=3"], ["BLEU: nrefs:1|tok:13a"]
    )
    write(tmp_path / "table.tex", [latex.document(table.latex())])
    body = r"\begin{table}\centering\input{table}\caption{After}\end{table}"
    paper = [r"\documentclass{article}\begin{document}", body, r"\end{document}"]
    write(tmp_path / "paper.tex", paper)

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, errors="replace")

    run("pdflatex", "-interaction=nonstopmode", "-halt-on-error", compiled)
    text = run("pdftotext", f"{compiled}.pdf", "-")
    assert all(part in text for part in ("[base]", "*star", "50% #1", "[U+13E3]", "λ", "tok:13a"))
    assert ("After" in text) == (compiled == "paper")
    boxes = run("pdftotext", "-bbox", f"{compiled}.pdf", "-")
    ends = [float(x) for x in re.findall(r'xMax="([\d.]+)"[^>]*>−?\d+\.25<', boxes)]
    assert len(ends) >= 3
    assert ends == pytest.approx([ends[0]] * len(ends), abs=0.1)


@needs_tex
def test_a_wide_table_stays_on_its_page(tmp_path):
    columns = [(f"corpus{n}", [Cell("10.25", " ± 0.10*")]) for n in range(20)]
    write(tmp_path / "table.tex", [latex.document(Table(["a"], columns, [], []).latex())])
    subprocess.run(["pdflatex", "-halt-on-error", "table"], cwd=tmp_path, check=True)
    assert b"corpus19" in subprocess.check_output(["pdftotext", "table.pdf", "-"], cwd=tmp_path)
