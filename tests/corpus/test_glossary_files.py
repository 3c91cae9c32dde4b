"""A glossary gives the same terms in every layout, and never one that it forbids."""

import pytest

from adnn_torch import InputError
from adnn_torch.corpus.term_pairs import term_pairs
from tests.helpers import SAVINGS

TERMS = [("Café", "coffee shop"), ("Bank", "bank"), ("Bank", "shore")]


def term_base(*concepts, root="martif"):
    return f"<{root}><text><body>\n" + "\n".join(concepts) + f"</body></text></{root}>"


def concept(*sections, notes="", attributes=""):
    """Each section is a language and its terms, which may have notes after a |."""
    body = notes
    for language, *terms in sections:
        groups = (
            f"<tig><term>{a}</term>{b}</tig>" for a, _, b in (t.partition("|") for t in terms)
        )
        body += f'<langSet xml:lang="{language}">{"".join(groups)}</langSet>'
    return f"<termEntry {attributes}>{body}</termEntry>"


CONCEPTS = [
    concept(("en-GB", "coffee shop"), ("de", "Café")),
    concept(("de", "allein")),
    concept(("de", "leer"), ("en", "")),
    concept(("de", "Bank"), ("en", "bank"), ("en", "shore")),
]
FILES = {
    "plain.tsv": "Café\tcoffee shop\n\nBank\tbank\nBank\tshore\n",
    "bars.txt": "# terms\nCafé ||| coffee shop\nBank ||| bank\nBank ||| shore\n",
    "roles.tsv": "Term\tTranslation\nCafé\tcoffee shop\nBank\tbank\nBank\tshore\n",
    "named.csv": "Note;English;German\nx;coffee shop;Café\n;bank;Bank\n;;leer\n;shore;Bank\n",
    "synonyms.csv": "de,en,en,English definition\nCafé,coffee shop\nBank,bank,shore,an edge\n",
    "reversed.csv": "en,en,de\ncoffee shop,,Café\nbank,shore,Bank\n",
    "deepl.csv": "Café,coffee shop,DE,EN\nBank,banque,DE,FR\nbank,Bank,EN,DE\nBank,shore,DE,EN\n",
    "omegat.txt": "Café\tcoffee shop\ta place\nBank\tbank\nBank\tshore\t\n",
    "omegat.tsv": "# -*- coding: utf-8 -*-\nCafé\tcoffee shop\nBank\tbank\tmoney\nBank\tshore\n",
    "header.txt": "id\tde\ten\n1\tCafé\tcoffee shop\n2\tBank\tbank\n3\tBank\tshore\n",
    "terms.tbx": term_base(*CONCEPTS),
    "terms.xml": term_base(*CONCEPTS).replace("xml:lang", "lang"),
    "three.xml": term_base(*CONCEPTS, root="tbx")
    .replace("<tbx", '<tbx xmlns="urn:iso:std:iso:30042:ed-2"')
    .replace("termEntry", "conceptEntry")
    .replace("langSet", "langSec")
    .replace("tig", "termSec"),
    "multiterm.xml": "<mtf>"
    + "".join(
        f'<conceptGrp><languageGrp><language lang="DE" type="Deutsch"/><termGrp><term>{de}</term>'
        f'</termGrp></languageGrp><languageGrp><language lang="EN-US"/><termGrp><term>{en}</term>'
        "</termGrp></languageGrp></conceptGrp>"
        for de, en in TERMS
    )
    + "</mtf>",
    "memory.tmx": '<tmx><tu><tuv lang="de"><seg>Café</seg></tuv><tuv lang="en"><seg>coffee shop'
    '</seg></tuv></tu><tu><tuv lang="de"><seg>Bank</seg></tuv><tuv lang="en"><seg>bank</seg></tuv>'
    '<tuv lang="en"><seg>shore</seg></tuv></tu></tmx>',
}


@pytest.fixture
def read(tmp_path):
    def pairs(name, content, languages=("de", "en")):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [pair[:2] for pair in term_pairs(tmp_path / name, languages)]

    return pairs


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_terms_however_it_was_saved(name, read):
    for label, save in SAVINGS.items():
        if not label.startswith("tabs"):
            assert read(name, save(FILES[name])) == TERMS, label


def test_a_term_may_begin_like_a_comment(read):
    assert read("f.tsv", "# a comment, here\n#Sommer\t#summer\n") == [("#Sommer", "#summer")]


@pytest.mark.parametrize(
    "note",
    [
        '<termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote>',
        '<termNote type="normativeAuthorization">supersededTerm</termNote>',
        '<termNote type="Usage">Do not use</termNote>',
        '<termNote type="forbidden">true</termNote>',
        "<usageStatus>notRecommended</usageStatus>",
        '<descripGrp><descrip type="Status">Forbidden</descrip></descripGrp>',
    ],
)
def test_a_term_base_may_forbid_a_term_or_a_concept(note, read):
    sound = (
        '<descrip type="definition">obsolete</descrip><termNote type="forbidden">false</termNote>'
    )
    content = term_base(
        concept(("de", f"Wagen|{note}"), ("en", f"jalopy|{note}", f"car|{sound}")),
        concept(("de", "Rad"), ("en", "velocipede"), notes=note),
    )
    assert read("f.tbx", content) == [("Wagen", "car")]


WEBLATE = 'weblate-flags="read-only, forbidden"'
FORBIDDING = {
    "weblate.tbx": term_base(
        concept(("de", "Wagen"), ("en", "jalopy"), attributes=WEBLATE),
        concept(("de", "Wagen"), ("en", "car")),
    ),
    "weblate.xlf": f'<xliff><file source-language="de"><trans-unit {WEBLATE}><source>Wagen</source>'
    "<target>jalopy</target></trans-unit><trans-unit><source>Wagen</source><target>car</target>"
    "</trans-unit></file></xliff>",
    "weblate.po": '#, forbidden\nmsgid "jalopy"\nmsgstr "Wagen"\n\nmsgid "car"\nmsgstr "Wagen"\n',
    "row.csv": "de,en,Status\nWagen,jalopy,do not use\nWagen,car,preferred\n",
    "between.csv": "de,Forbidden,en\nWagen,yes,jalopy\nWagen,no,car\n",
    "each.csv": "de,forbidden,en,forbidden,en,forbidden,fr,forbidden\n"
    "Wagen,false,jalopy,true,car,false,tacot,true\n",
    "fields.csv": "source,target,target_lang,usage\nWagen,jalopy,en,banned\nWagen,car,en,\n",
    "lines.jsonl": '{"de": "Wagen", "en": "jalopy", "status": "deprecated"}\n'
    '{"de": "Wagen", "en": "jalopy", "forbidden": true}\n{"de": "Wagen", "en": "car"}\n',
}


@pytest.mark.parametrize("name", FORBIDDING)
def test_no_format_gives_a_forbidden_translation(name, read):
    assert read(name, FORBIDDING[name]) == [("Wagen", "car")]


def test_a_term_is_not_taken_for_a_status(read):
    assert read("f.csv", "de,en,fr\nverboten,forbidden,interdit\n", ("de", "fr")) == [
        ("verboten", "interdit")
    ]


@pytest.mark.parametrize(
    ("code", "expected"), [("zh", "车"), ("zh-CN", "车"), ("zh-Hant", "車 書"), ("zh-HK", "車 書")]
)
def test_terms_in_another_script_are_left_out(code, expected, read):
    content = term_base(
        concept(("en", "car"), ("zh-TW", "車"), ("zh-CN", "车")),
        concept(("en", "book"), ("zh-TW", "書")),
    )
    assert [term for _, term in read("f.tbx", content, ("en", code))] == expected.split()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.tsv", "Haus\thouse\nHund\t \n", "f.tsv:2: 'Hund' has no translation"),
        ("f.tsv", "Haus\thouse\n\tdog\n", "f.tsv:2: the term is empty"),
        ("f.tsv", "Haus\thouse\nHund dog\n", "f.tsv:2: 1 column where 2"),
        ("f.tsv", "Haus\thouse\thome\n", "f.tsv:1: 3 columns.*or a comment.*a line of its own"),
        ("f.tsv", "Haus\thouse\nHeim\thouse\thome\n", "f.tsv:2: 3 columns.*or a comment"),
        ("f.tsv", "\n", "f.tsv: there are no terms"),
        ("f.csv", "Haus,maison,DE,FR\n", "f.csv: de and en wanted, but it has DE, FR"),
        ("f.xml", "<html/>", "<html> is not a supported format; .* TBX"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(name, content, message, read):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_a_term_base_needs_the_models_languages(read):
    with pytest.raises(InputError, match="it has de, en, en-GB; save it as a table"):
        read("f.tbx", FILES["terms.tbx"], ("src", "tgt"))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("absent.tsv", "absent.tsv: No such file"),
        ({"Haus": []}, "entry 1 of the glossary: 'Haus' has no translation"),
        ({"Haus": "house", "Hund": None}, "entry 2 of the glossary is 'Hund': None"),
        (3, "the glossary is 3; give a path"),
    ],
)
def test_other_bad_entries_are_refused(entries, message):
    with pytest.raises(InputError, match=message):
        list(term_pairs(entries, ("de", "en")))
