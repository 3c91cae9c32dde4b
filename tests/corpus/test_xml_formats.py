"""The inline codes and states of XLIFF and TMX, and the lines of WMT's XML."""

import pytest
from sacrebleu.dataset.wmt_xml import WMTXMLDataset

from adnn_torch import InputError
from adnn_torch.corpus.readers.formats import read_file
from adnn_torch.corpus.readers.labels import SOURCE
from adnn_torch.corpus.readers.request import Request
from adnn_torch.text.tokenizing.scanner import is_verbatim, scan
from tests.helpers import write

TO_TRANSLATE = Request(("de", "en"), (SOURCE,))


def document(units):
    return (
        '<xliff xmlns:m="MQXliff" xmlns:s="sdl" srcLang="de" trgLang="en">'
        f"<file>{units}</file></xliff>"
    )


def unit(source, target="<target>x</target>", attributes=""):
    return f"<trans-unit {attributes}><source>{source}</source>{target}</trans-unit>"


def to_translate(path):
    return [text for _, (text,) in read_file(path, TO_TRANSLATE)]


@pytest.mark.parametrize(
    ("source", "trained", "decoded"),
    [
        ('a<mrk mtype="x-sdl-deleted">b</mrk><mrk mtype="x-sdl-added">c</mrk>', "ac", "ac"),
        ('<mrk m:tctype="del">b<x id="1"/></mrk><mrk m:tctype="ins">c</mrk>', "c", "c"),
        ('Ja!<x id="1" ctype="lb"/>"Nein"', 'Ja! "Nein"', 'Ja! "Nein"'),
        ('Ja.<ph id="1">&lt;br /></ph>Nein', "Ja. Nein", "Ja. Nein"),
        ('Ja<cp hex="000C"/>nein', "Ja nein", "Ja nein"),
        ('Ja.<x id="7"/>Nein<x id="8"/>.', "Ja. Nein.", "Ja.{x7}Nein{x8}."),
        ('von <ph id="1">%1$s</ph>', "von", "von %1$s"),
        ('<x id="N" equiv-text="{{ a.b }}"/> Tage', "Tage", "{{ a.b }} Tage"),
        ('<x id="USER NAME" equiv-text="the user"/> da', "da", "{USER_NAME} da"),
        ('<g id="1">a <pc id="2">b</pc></g>c', "a bc", "<g1>a <g2>b</g2></g1>c"),
        ('<bpt i="1">&lt;i></bpt>a<ept i="1">&lt;/i></ept>', "a", "<i>a</i>"),
        ('<bpt i="1">&lt;b>&lt;i></bpt>a<ept i="1">&lt;/b></ept>', "a", "<g1>a</g1>"),
        ('<bx id="1" rid="5"/>a<ex id="2" rid="5"/>', "a", "<g5>a</g5>"),
        ('<sc id="3"/>a<ec startRef="3"/>', "a", "<g3>a</g3>"),
    ],
)
def test_codes_are_dropped_for_training_and_kept_for_translating(
    source, trained, decoded, read, tmp_path
):
    assert read({"f.xlf": document(unit(source))}) == [(trained, "x")]
    assert read({"f.xlf": document(unit(source)), "f.en": "x"}) == [(trained, "x")]
    assert to_translate(tmp_path / "f.xlf") == [decoded]
    assert all(is_verbatim(t.text) for t in scan(decoded) if set(t.text) & set("<>{}%"))


def test_a_placeholder_may_refer_to_its_original(tmp_path):
    content = (
        '<unit><originalData><data id="c">%d</data><data id="d">%s</data></originalData>'
        '<segment><source>\n  von\n  <ph id="1" dataRef="d"/></source></segment></unit>'
    )
    assert to_translate(write(tmp_path / "f.xlf", [document(content)])) == ["von %s"]


@pytest.mark.parametrize(
    "unfinished",
    [
        '<unit><segment state="initial"><source>b</source><target>b</target></segment></unit>',
        unit("b", '<target state="needs-l10n">b</target>'),
        unit("b", attributes='m:status="NotStarted"'),
        unit(
            "b",
            '<seg-source><mrk mtype="seg" mid="1">b</mrk></seg-source><target><mrk mtype="seg" '
            'mid="1">b</mrk></target><s:seg-defs><s:seg id="1" origin="source"/></s:seg-defs>',
        ),
    ],
)
def test_an_unfinished_segment_is_translated_but_not_learned(unfinished, read, tmp_path):
    header = unit("Language: en", attributes='restype="x-gettext-domain-header"')
    assert read({"f.xlf": document(header + unit("a") + unfinished)}) == [("a", "x")]
    assert to_translate(tmp_path / "f.xlf") == ["a", "b"]


def test_an_input_needs_only_the_source_language(tmp_path):
    content = document(unit("a", target=""))
    assert to_translate(write(tmp_path / "f.xlf", [content.replace('"en"', '"fr"')])) == ["a"]
    backwards = content.replace('srcLang="de" trgLang="en"', 'srcLang="en" trgLang="de"')
    with pytest.raises(InputError, match="it has no text in de"):
        to_translate(write(tmp_path / "f.xlf", [backwards]))


def wmt_document(name, sources, attributes="", **references):
    def side(tag, language, texts, more=""):
        segments = "".join(f'<seg id="{n}">{text}</seg>' for n, text in enumerate(texts, 1))
        return f'<{tag} lang="{language}" {more}><p>{segments}</p></{tag}>'

    sides = (side("ref", "en", texts, f'translator="{who}"') for who, texts in references.items())
    body = side("src", "de", sources) + "".join(sides)
    return f'<doc id="{name}" origlang="de" {attributes}>{body}</doc>'


def test_wmts_xml_gives_the_lines_that_sacrebleu_reads(read, tmp_path):
    documents = [
        wmt_document(1, ["a", "b", "c"], B=["aB", "bB", ""], A=["aA", "", ""]),
        wmt_document(2, ["d"], 'testsuite="x"', A=["dA"]),
        wmt_document(3, ["e"]),
        wmt_document(4, ["f"], B=["fB"]),
    ]
    files = {"f.xml": f"<dataset>{''.join(documents)}</dataset>"}
    ours, theirs = read(files), WMTXMLDataset._unwrap_wmt21_or_later(str(tmp_path / "f.xml"))
    assert ours == [("a", "aA", "aB"), ("b", "", "bB"), ("f", "", "fB")]
    assert ours == list(zip(theirs["src"], theirs["ref:A"], theirs["ref:B"], strict=True))
    assert to_translate(tmp_path / "f.xml") == theirs["src"]
    assert read(files, references=False) == [("a", "aA"), ("b", "bB"), ("f", "fB")]


def test_wmts_sources_alone_are_all_translated(tmp_path):
    documents = wmt_document(1, ["a"]) + wmt_document(2, ["b"], 'testsuite="x"')
    path = write(tmp_path / "f.xml", [f"<dataset>{documents}</dataset>"])
    assert to_translate(path) == ["a", "b"]
