"""What a file says of its languages decides what is read, and in which direction."""

import json

import pytest

from adnn_torch import InputError

PAIR = ("ein Baum", "a tree")


@pytest.mark.parametrize(
    "header",
    [
        "source_en,target_de",
        "src_text_eng,tgt_text_deu",
        "EN Source,DE Target",
        "Source: English,Target: German",
        "English (UK),German (CH)",
        "Text (en),Text (de-AT)",
        "source,de",
        "English,translation",
    ],
)
def test_a_language_in_a_header_outranks_a_role(header, read):
    assert read({"f.csv": f"key,{header}\nk,a tree,ein Baum\n"}) == [PAIR]
    with pytest.raises(InputError, match="cs and fr wanted"):
        read({"f.csv": f"{header}\na tree,ein Baum\n"}, languages=("cs", "fr"))


def test_roles_decide_if_we_name_no_languages(read):
    text = "target_en,source_de\na tree,ein Baum\n"
    assert read({"f.csv": text}, languages=("src", "tgt")) == [PAIR]
    assert read({"f.csv": "source_en,target_x1\na tree,u\n"}, languages=("target_x1", "en")) == [
        ("u", "a tree")
    ]


def test_a_column_of_ids_is_not_indonesian(read):
    text = "id,source_id,source,target\n1,2,pohon,tree\n"
    assert read({"f.csv": text}, languages=("id", "en")) == [("pohon", "tree")]
    assert read({"f.csv": "en,id\ntree,pohon\n"}, languages=("id", "en")) == [("pohon", "tree")]


ROWS = [
    ("en", "de-DE", "a tree", "ein Baum"),
    ("de", "fr", "ein Haus", "une maison"),
    ("de", "en", "ein Berg", "a hill"),
]
FIELDS = {
    "first.tsv": "".join("\t".join(row) + "\n" for row in ROWS),
    "mixed.csv": "".join(f"{a},{f},{b},{e}\n" for a, b, f, e in ROWS),
    "titled.csv": "My pairs,,,\n" + "".join(f"{f},{e},{a},{b}\n" for a, b, f, e in ROWS),
    "unnamed.csv": "from,into,source,target\n" + "".join(",".join(row) + "\n" for row in ROWS),
    "header.csv": "Source language,Target language,Source,Target\n"
    + "".join(",".join(row) + "\n" for row in ROWS),
    "fields.jsonl": "".join(
        json.dumps(dict(zip(["srcLang", "tgt_lang", "src", "tgt"], row, strict=True))) + "\n"
        for row in ROWS
    ),
    "pair.jsonl": "".join(
        json.dumps({"lp": f"{a}-{b}", "source": f, "target": e}) + "\n" for a, b, f, e in ROWS
    ),
}


@pytest.mark.parametrize("name", FIELDS)
def test_each_row_may_name_its_own_languages(name, read, caplog):
    assert read({name: FIELDS[name]}) == [PAIR, ("ein Berg", "a hill")]
    assert "skipped 1" in caplog.text
    assert read({name: FIELDS[name]}, languages=("fr", "de")) == [("une maison", "ein Haus")]
    with pytest.raises(InputError, match=r"cs and en wanted, but it has de.*data\.test\.columns"):
        read({name: FIELDS[name]}, languages=("cs", "en"))


def test_short_words_under_a_header_are_not_codes(read):
    text = "n,de,en,note\n1,Hut,hat,x\n2,Tag,day,y\n"
    assert read({"f.csv": text}) == [("Hut", "hat"), ("Tag", "day")]
    assert read({"f.csv": "Hut,hat,DE,EN\nTag,day,DE,EN\n"}) == [("Hut", "hat"), ("Tag", "day")]


def test_columns_overrule_a_rows_languages(read):
    assert read({"f.tsv": FIELDS["first.tsv"]}, columns=["3", "4"]) == [row[2:] for row in ROWS]
    with pytest.raises(
        InputError, match=r"f.tsv:1: 3 columns besides the languages.*data\.test\.columns"
    ):
        read({"f.tsv": "de\ten\t0.9\tein Baum\ta tree\nde\ten\t0.8\tein Berg\ta hill\n"})


def memory(*units):
    variants = (
        "".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in unit)
        for unit in units
    )
    return "<tmx>" + "".join(f"<tu>{unit}</tu>" for unit in variants) + "</tmx>"


def test_another_script_is_read_only_for_a_bare_code_and_want_of_better(read):
    latin, cyrillic = [("en", "hill"), ("sr-Latn", "brdo")], [("en", "tree"), ("sr-RS", "дрво")]
    both, one = {"f.tmx": memory(latin, cyrillic)}, {"f.tmx": memory(latin)}
    assert read(both, languages=("en", "sr")) == [("tree", "дрво")]
    assert read(both, languages=("en", "sr-Latn")) == [("hill", "brdo")]
    assert read(one, languages=("en", "sr")) == [("hill", "brdo")]
    with pytest.raises(InputError, match="sr-Cyrl wanted, but it has en, sr-Latn"):
        read(one, languages=("en", "sr-Cyrl"))


def test_a_unit_may_have_two_variants_in_one_language(read):
    unit = [("de", "ein Baum"), ("de", "Baum"), ("en-AU", "a tree"), ("en-NZ", "one tree")]
    assert read({"f.tmx": memory(unit)}, references=False) == [PAIR]
    assert read({"f.tmx": memory(unit)}) == [(*PAIR, "one tree")]


def catalogue(header, entry='msgid "a tree"\nmsgstr "ein Baum"\n'):
    return {"f.po": f'msgid ""\nmsgstr "{header}\\n"\n\n{entry}'}


@pytest.mark.parametrize("header", ["Language: de_DE.UTF-8@euro", "Language-Team: German <a@b.c>"])
def test_a_po_files_sources_are_english_unless_it_says_otherwise(header, read):
    assert read(catalogue(header)) == [PAIR]
    with pytest.raises(InputError, match=r"taken to be English.*X-Source-Language.*columns"):
        read(catalogue(header), languages=("de", "fr"))
    assert read(catalogue(header), languages=("de", "fr"), columns=["target", "source"]) == [PAIR]
    assert read(catalogue(f"{header}\\nX-Source-Language: fr"), languages=("de", "fr")) == [PAIR]


def test_a_po_file_may_translate_into_english(read):
    assert read(catalogue("Language: en_GB", 'msgid "ein Baum"\nmsgstr "a tree"\n')) == [PAIR]


@pytest.mark.parametrize(
    ("formula", "forms", "expected"),
    [
        ("n==0 ? 0 : n==1 ? 1 : 2", "none one many", [("one", "tree")]),
        ("n==1", "many one", [("one", "tree"), ("many", "trees")]),
        ("EXPRESSION", "one many", [("one", "tree"), ("many", "trees")]),
    ],
)
def test_the_singular_gets_the_form_for_one(formula, forms, expected, read):
    entry = 'msgid "tree"\nmsgid_plural "trees"\n'
    entry += "".join(f'msgstr[{n}] "{form}"\n' for n, form in enumerate(forms.split()))
    assert read(catalogue(f"Plural-Forms: nplurals=9; plural={formula};", entry)) == expected


def test_swapped_sgml_files_are_refused(read):
    english = '<refset trglang="English"><seg>a tree</seg></refset>'
    assert read({"f.de": "ein Baum", "f.sgm": english}) == [PAIR]
    with pytest.raises(InputError, match="it declares English, and is given for de"):
        read({"f.sgm": english, "f.de": "ein Baum"})
