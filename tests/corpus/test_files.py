"""A split gives the same sentences in every format, or a message that names the doubt."""

import csv
import gzip
import io
import json
import random
import tarfile
import zipfile

import pytest

from adnn_torch import InputError
from adnn_torch.corpus.split_files import find_split
from adnn_torch.text.lines import MAX_LINE_BYTES
from adnn_torch.training.compose import checked, compose
from adnn_torch.training.split_paths import files_of
from tests.helpers import SAVINGS, lines_of, write

PAIRS = [("ja, er läuft", 'yes, he "runs"'), ("R&D; mehr", "R&D < more")]
ESCAPED = [("ja, er läuft", "yes, he &quot;runs&quot;"), ("R&amp;D; mehr", "R&amp;D &lt; more")]


def each(template, pairs=ESCAPED):
    return "".join(template.format(de=de, en=en, n=n) for n, (de, en) in enumerate(pairs, 1))


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


TEXT_FORMATS = {
    "plain.tsv": each("{de}\t{en}\n", PAIRS),
    "header.tsv": table([["id", "en", "de"], *([7, en, de] for de, en in PAIRS)], delimiter="\t"),
    "roles.csv": table([["Target (en)", "Source (de)"], *([en, de] for de, en in PAIRS)]),
    "all-quoted.tsv": table(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "commas.csv": table(PAIRS),
    "titled.csv": table([["My corpus", ""], [], ["German", "English"], *PAIRS], delimiter=";"),
    "declared.csv": "sep=;\n" + table(PAIRS, delimiter=";"),
    "flat.jsonl": "".join(json.dumps({"target": en, "source": de}) + "\n" for de, en in PAIRS),
    "hub.json": "".join(
        json.dumps({"id": 1, "translation": {"deu_Latn": de, "eng_Latn": en}}) + "\n"
        for de, en in PAIRS
    ),
}
DECLARING_FORMATS = {
    "memory.tmx": '<!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx><header/><body>\n'
    + each(
        '<tu><tuv xml:lang="EN-GB"><seg><bpt i="1">&lt;b&gt;</bpt>{en}<ept i="1">&lt;/b&gt;</ept>'
        '</seg></tuv><tuv xml:lang="fr"><seg>non</seg></tuv>\n'
        '<tuv xml:lang="de-DE"><note>no</note><seg><hi>{de}</hi></seg></tuv></tu>\n'
    )
    + '<tu><tuv xml:lang="de"><seg>allein</seg></tuv></tu></body></tmx>',
    "one.xlf": '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2">'
    '<file source-language="en" target-language="de"><body>\n'
    + each(
        "<trans-unit><source>{en}</source><target><g>{de}</g></target>"
        "<alt-trans><target>no</target></alt-trans></trans-unit>\n"
    )
    + '<trans-unit><source>no</source><target state="new">no</target></trans-unit>'
    '<group translate="no"><trans-unit><source>no</source><target>no</target></trans-unit></group>'
    "</body></file></xliff>",
    "segmented.sdlxliff": '<xliff><file source-language="de"><trans-unit><source>all</source>'
    + "<seg-source>{}</seg-source><target>{}</target>".format(
        each('<mrk mtype="seg" mid="{n}">{de}</mrk> '),
        each('<mrk mtype="seg" mid="{n}">{en}</mrk>'),
    )
    + "</trans-unit></file></xliff>",
    "two.xliff": '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="de" trgLang="en">'
    + "<file><unit>"
    + each("<segment><source>{de}</source><target>{en}<ph/></target></segment>\n")
    + "</unit></file></xliff>",
    "wmt.xml": '<dataset><collection><doc><src lang="de"><p>'
    + each('<seg id="{n}">{de}</seg>\n')
    + '</p></src><hyp lang="en"><seg id="1">no</seg></hyp><ref lang="en"><p>'
    + each('<seg id="{n}">{en}</seg>\n')
    + '</p></ref></doc><doc><src lang="de"><seg id="1">suite</seg></src></doc>'
    "</collection></dataset>",
    "catalogue.po": 'msgid ""\nmsgstr "Language: de\\n"\n'
    '"Content-Type: text/plain; charset=UTF-8\\n"'
    '\n\nmsgid "yes, he \\"runs\\""\nmsgstr ""\n"ja, er "\n"läuft"\n\n#, fuzzy\nmsgid "no"\n'
    'msgstr "nein"\n\nmsgid "R&D < more"\nmsgstr "R&D; mehr"\n\n#~ msgid "old"\n#~ msgstr "alt"\n',
}
FORMATS = TEXT_FORMATS | DECLARING_FORMATS


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_pairs_however_it_was_saved(name, read):
    text = FORMATS[name]
    savings = ["byte-order mark", "CRLF", "no final newline", "xz", "decomposed accents"]
    for saving in [*savings, "UTF-16"]:
        assert read({name: SAVINGS[saving](text)}) == PAIRS, saving
    assert read({f"{name.upper()}.gz": gzip.compress(text.encode())}) == PAIRS
    each_side_alone = read({name: text, f"copy-{name}": text})
    assert [row for row in each_side_alone if all(row)] == PAIRS


@pytest.mark.parametrize("name", ["header.tsv", "hub.json", *DECLARING_FORMATS])
def test_declared_languages_decide_the_direction(name, read):
    assert read({name: FORMATS[name]}, languages=("eng", "ger")) == [p[::-1] for p in PAIRS]
    with pytest.raises(
        InputError, match=rf"{name}.*: cs and en wanted, but it has .*de.*data\.src"
    ):
        read({name: FORMATS[name]}, languages=("cs", "en"))


def test_a_declared_encoding_is_used(read):
    declaration = '<?xml version="1.0" encoding="windows-1252"?>'
    assert read({"f.xml": (declaration + FORMATS["memory.tmx"]).encode("cp1252")}) == PAIRS


def test_a_po_file_may_mix_line_ends(read):
    assert read({"f.po": FORMATS["catalogue.po"].replace("\n", "\r\n", 8)}) == PAIRS


@pytest.mark.parametrize(
    ("charset", "code", "word"),
    [("KOI8-R", "ru", "окно"), ("ISO-8859-1", "de", "Öffnung"), ("Shift_JIS", "ja", "表")],
)
@pytest.mark.parametrize("comment", ["#plain", "# {}"])
def test_a_po_file_is_read_in_the_charset_that_it_names(charset, code, word, comment, read):
    """The second byte of 表 is a backslash."""
    header = f'msgid ""\nmsgstr "Content-Type: text/plain; charset={charset}\\n"\n'
    text = f'{comment.format(word)}\n{header}\nmsgid "window"\nmsgstr "{word}"\n'
    for content in text.encode(charset), text.encode("utf-8-sig"):
        assert read({"f.po": content}, languages=("en", code)) == [("window", word)]


def test_a_po_files_escapes_and_rare_line_breaks(read):
    text = 'msgid "a\u2028b \\\\101"\nmsgstr "T\\303\\274r \\x22\\tx"\n'
    assert read({"f.po": text}) == [('Tür " x', "a b \\101")]


def test_plurals_are_paired_only_where_they_correspond(read):
    entry = 'msgid "file"\nmsgid_plural "files"\nmsgstr[0] "Datei"\nmsgstr[1] "Dateien"\n'
    assert read({"f.po": entry}) == [("Datei", "file"), ("Dateien", "files")]
    assert read({"f.po": entry + 'msgstr[2] "viele"\n'}) == [("Datei", "file")]


def test_sgml_has_unescaped_text_and_may_hold_several_references(read):
    source = "<srcset><DOC docid=a>\n" + each("<seg id={n}>{de}</seg>\n", PAIRS) + "</DOC></srcset>"
    references = "<refset>" + "".join(
        f'<doc sysid="{sysid}" docid="a"><p>\n{segments}</p></doc>\n'
        for sysid, segments in enumerate(
            [each('<seg id="{n}">{en}</seg>\n'), "<seg>?a&copy=1 <b></seg><seg>two\nlines</seg>"]
        )
    )
    assert read({"de.sgm": source, "en.sgm": references}) == [
        (*PAIRS[0], "?a&copy=1 <b>"),
        (*PAIRS[1], "two lines"),
    ]


def test_a_copy_of_a_document_that_lacks_a_segment_is_refused(read):
    copies = "<doc docid=a sysid=1>\n<seg>x</seg><seg>y</seg><doc docid=a sysid=2><seg>y</seg>"
    with pytest.raises(InputError, match=r"en\.sgm:2: one copy .* 2 segments and another has 1"):
        read({"f.de": "a\nb\n", "en.sgm": copies})


def test_one_column_of_sentences_is_not_cut_at_its_commas(read):
    """A spreadsheet whose separator is the semicolon leaves commas unquoted."""
    with pytest.raises(InputError, match=r"de\.csv:3: 1 column where 2"):
        read({"de.csv": "ja, gern\nnein, danke\ngut\n", "f.en": "a\nb\nc\n"})


def test_a_first_row_of_words_that_are_also_languages_is_a_pair(read):
    assert read({"f.tsv": "Englisch\tEnglish\n"}) == [("Englisch", "English")]
    assert read({"f.tsv": "ne\tno\n"}, languages=("cs", "en")) == [("ne", "no")]
    pair = "Englischer Garten", "English garden"
    assert read({"f.tsv": "\t".join(pair)}) == [pair]


def test_numbered_sentences_are_not_taken_for_pairs_in_silence(read, caplog):
    assert read({"f.tsv": "1\tone\n2\ttwo\n"}) == [("1", "one"), ("2", "two")]
    assert "f.tsv:1: column 1 does not hold sentences" in caplog.text


def test_several_references_by_their_labels(read):
    expected = [("a", "b", "c")]
    assert read({"f.csv": "source,de,ref1,ref2\nweb,a,b,c\n"}) == expected
    assert read({"f.jsonl": '{"de": "a", "en": ["b", "c"]}'}) == expected
    sides = (
        f'<{t} lang="{c}"><seg id="1">{s}</seg></{t}>'
        for t, c, s in [
            ("src", "de", "a"),
            ("ref", "en", "b"),
            ("ref", "fr", "no"),
            ("ref", "en", "c"),
        ]
    )
    wmt = f"<dataset><doc>{''.join(sides)}</doc></dataset>"
    assert read({"f.xml": wmt}) == expected
    assert read({"f.xml": wmt}, references=False) == [("a", "b")]


def test_the_nearest_variety_of_a_language_is_taken(read):
    text = "zh-TW,zh-CN,en-GB,en-US\n1,2,3,4\n"
    assert read({"f.csv": text}, languages=("zh", "en")) == [("2", "4")]
    assert read({"f.csv": text}, languages=("en_GB", "en_US")) == [("3", "4")]


def test_further_columns_are_references_only_if_they_look_it(read):
    row = ("ein hund läuft", "a dog runs", "the dog runs")
    assert read({"f.tsv": "\t".join(row)}) == [row]
    for third in "0.93", "CC-BY 2.0 Attribution: a contributor", "un chien court":
        text = f"ein hund läuft\ta dog runs\t{third}\n"
        with pytest.raises(InputError, match=r"f.tsv:1: column 3 .* data\.test\.columns="):
            read({"f.tsv": text})
        assert read({"f.tsv": text}, columns=["2", "1"]) == [(row[1], row[0])]
    text = "Nr\tQuelle\tZiel\n1\ta\tb\nNr\tQuelle\tZiel\n2\tc\td\n"
    assert read({"f.tsv": text}, columns=["quelle", "3"]) == [("a", "b"), ("c", "d")]


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_whatever_the_csv_module_writes_is_read_back(separator, quoting, read):
    chance, name = random.Random(0), "f.tsv" if separator == "\t" else "f.csv"
    pieces = ["a", "b c", ",", ";", '"', "\n", " "]
    for _ in range(40):
        rows = [["x" + "".join(chance.choices(pieces, k=3)) for _ in "12"] for _ in range(4)]
        text = table([["de", "en"], *rows], delimiter=separator, quoting=quoting)
        assert read({name: text}) == [tuple(" ".join(c.split()) for c in row) for row in rows], text


@pytest.mark.parametrize(
    "rows",
    [
        [('"Ja", sagte er.', '"Yes," he said.'), ('"Nein, nie."', '"No, never."')],
        [("a", "b"), ('"Ich bin hier."', "I am here.")],
        [("Hallo.", '"Hello.'), ("Tschüss.", 'Bye."')],
        [("a", '" yes , sir "')],
    ],
)
def test_the_texts_own_quotation_marks_stay(rows, read):
    assert read({"f.tsv": each("{de}\t{en}\n", rows)}) == rows


def test_excel_quotes_a_cell_for_its_comma(read):
    assert read({"f.tsv": 'a\tb\n"c, d"\t"e, f"\ng\th\n'})[1] == ("c, d", "e, f")


def archive(kind, member="train.de"):
    content = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(content, "w") as file:
            file.writestr(member, "a\n")
    else:
        with tarfile.open(fileobj=content, mode="w:gz") as file:
            file.addfile(tarfile.TarInfo("train.de"))
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("f.tsv", archive("zip"), "this is a zip archive.*unpack"),
        ("f.tgz", archive("tar"), "this is a tar archive"),
        ("f.po", 'msgid "a"\nmsgstr "b"\nc\n', "f.po:3: this is not valid PO"),
        ("f.xlsx", archive("zip", "[Content_Types].xml"), "workbook.*save it as CSV"),
        ("f.srt", "1\n", "this is subtitles"),
        ("f.xml", "<html/>", "<html> is not a supported format"),
        ("f.sgm", "<seg>a</seg>", r"one side only; set data\.test\.src"),
        ("f.tmx", "<tmx>\n<tu>R&D</tu>", "f.tmx:2: this is not well-formed XML"),
        ("f.jsonl", '{"de": "a", "en": "b"}\r' * 2, "f.jsonl:1: .*CR alone"),
        ("f.json", '[\n{"de": "a"}]', "f.json:1: .*JSON Lines"),
        ("f.jsonl", '{"de": "a", "en": "b"}\n{"de": "a"}', "f.jsonl:2: de and en wanted"),
        ("f.jsonl", '{"de": "a", "en": "\\ud83d"}', "f.jsonl:1: .*half a character"),
        ("f.csv", "de,en\na,b\nja, gut,yes\n", "f.csv:3: 3 columns where 2"),
        ("f.csv", 'de,en\n"a,b\nc,d\n', "f.csv:2: its quotation marks"),
        ("f.csv", "ja, gut;yes, fine\n", "f.csv:1: either , or ;"),
        ("f.csv", "de,en-AU,en-NZ\na,b,c\n", "f.csv:1: en-AU or en-NZ could be en"),
        ("f.tsv", "fr\ten\na\tb\n", "f.tsv:1: de and en wanted, but it has fr, en"),
        ("f.csv", "English,French\na,b\n", "f.csv:1: de and en wanted, but it has English, Fr"),
        ("f.tsv", "eng_Latn\tfra_Latn\na\tb\n", "f.tsv:1: de and en wanted"),
        ("f.tsv", "1\tein hund\tein dog\n", "f.tsv:1: column 1 does not hold sentences"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_as_what_it_is(name, content, complaint, read):
    with pytest.raises(InputError, match=complaint):
        read({name: content})


@pytest.mark.parametrize("name", ["plain.tsv", "commas.csv", "memory.tmx", "catalogue.po"])
def test_every_reader_keeps_the_limit_on_a_line(name, read):
    with pytest.raises(InputError, match=rf"{name}:\d+: a line of over"):
        read({name: FORMATS[name].replace("mehr", "x" * MAX_LINE_BYTES)})


def test_a_cell_may_be_as_long_as_a_line(read):
    assert read({"f.csv": f'a,"{"x" * 200_000}"'}) == [("a", "x" * 200_000)]
    with pytest.raises(InputError, match=r"f.csv:2: a cell of over 1,000,000 characters"):
        read({"f.csv": 'de,en\na,"' + ("x" * 600_000 + "\n") * 2 + '"'})


def test_xml_beyond_the_parsers_own_limit_is_refused_alike(read):
    with pytest.raises(InputError, match=r"f.tmx:1: a line of over"):
        read({"f.tmx": f"<tmx><tu>{'x' * 11 * MAX_LINE_BYTES}</tu></tmx>"})


def test_a_folders_files_are_found_in_any_format(tmp_path):
    def found(*names):
        for name in names:
            (tmp_path / name).touch()
        return [path.name for path in find_split(tmp_path, "test", "de", "en")]

    assert found("test.zip") == ["test.zip"]
    assert found("test.tmx.gz") == ["test.tmx.gz"]
    with pytest.raises(InputError, match=r"both there; choose with data\.test\.file"):
        found("test.csv")
    assert found("test.de.sgm", "test.en.sgm") == ["test.de.sgm", "test.en.sgm"]
    assert found("test.de", "test.en") == ["test.de", "test.en"]


def test_a_split_may_be_several_files(tmp_path, monkeypatch):
    def files(*settings):
        data = checked(compose(["data=files", *(f"data.test.{s}" for s in settings)])).data
        return files_of(data, "test", None)

    monkeypatch.chdir(tmp_path)
    for name in "a é", "b", "c", "d", "e", "f":
        write(tmp_path / name, [name])
    both = files("src=[a é,d]", "tgt=[[b,c], [e,f]]")
    assert list(both.rows()) == [("a é", "b", "c"), ("d", "e", "f")]
    write(tmp_path / "1.csv", ["Français,n,x", "a,1,b"])
    write(tmp_path / "2.csv", ["", "x;n;Français", "d;2;c"])
    tables = files("file=[*.csv,1.csv]", "columns=[Français,x]")
    assert list(tables.rows()) == [("a", "b"), ("c", "d"), ("a", "b")]
    assert [tables.place(row) for row in range(3)] == ["1.csv:2", "2.csv:3", "1.csv:2"]
    with pytest.raises(InputError, match=r"data\.test\.columns is .* from 1"):
        files("columns=[0,1]")


def test_other_formats_train_and_translate_like_plain_files(
    corpus, adnn_run, train_cli, program, tmp_path
):
    def pairs(name):
        return list(
            zip(*(lines_of(corpus / f"{name}.{code}") for code in ("syn", "en")), strict=True)
        )

    first = write(tmp_path / "a.csv", [table([[1, *pair] for pair in pairs("train")[:99]]).strip()])
    rest = write(tmp_path / "b.tsv", (f"2\t{f}\t{e}" for f, e in pairs("train")[99:]))
    test = write(tmp_path / "t.jsonl", (json.dumps({"en": e, "syn": f}) for f, e in pairs("test")))
    outcome = train_cli(
        data__train__file=f"[{first},{rest}]", data__train__columns="[2,3]", data__test__file=test
    )
    assert "warning" not in outcome.err
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert results["sha256"] == adnn_run.results["sha256"]
    translated = program("decode", f"model={tmp_path / 'run/model'}", f"input={test}")
    assert translated.out == (tmp_path / "run/translations/test.hiero.txt").read_text()
