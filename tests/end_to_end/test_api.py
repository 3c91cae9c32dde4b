import importlib
import json
import textwrap
from html.parser import HTMLParser

import pytest
import torch

import adnn_torch
from adnn_torch import InputError, RuleFeature, System, train
from tests.helpers import lines_of, write

FEATURE = textwrap.dedent(
    """
    from torch import nn
    from adnn_torch import RuleFeature

    class Words(RuleFeature):
        initial_weight = 1.0

        def __init__(self, sizes, start=0.0):
            super().__init__()
            self.scores = nn.Embedding(sizes.target_words, 1, padding_idx=0)
            nn.init.constant_(self.scores.weight, start)

        def forward(self, rules):
            return self.scores(rules.target).sum((1, 2))
    """
)


def test_every_public_name_imports():
    assert all(getattr(adnn_torch, name).__name__ == name for name in adnn_torch.__all__)


def test_a_feature_in_the_users_file_is_trained_saved_and_searched_with(
    train_cli, program, tmp_path, corpus
):
    (tmp_path / "my_feature.py").write_text(FEATURE)
    importlib.invalidate_caches()
    settings = {
        "system": "custom",
        "features.custom._target_": "my_feature.Words",
        "+features.custom.start": 0.01,
    }
    assert train_cli(**settings).code == 0
    model, source = f"model={tmp_path / 'run/model'}", (corpus / "test.syn").read_bytes()
    assert "allow=[my_feature]" in program("decode", model, stdin=source).error
    translations = program("decode", model, "allow=[my_feature]", stdin=source).out
    assert translations == (tmp_path / "run/translations/test.custom.txt").read_text()
    system = System.load(tmp_path / "run/model", allow=["my_feature"])
    assert system.model.features["custom"].scores.weight.std() > 0

    (tmp_path / "my_feature.py").write_text(FEATURE.replace(".sum(", ".mean("))
    importlib.reload(importlib.import_module("my_feature"))
    assert train_cli(**settings, run_dir=tmp_path / "edited").code == 0
    assert not json.loads((tmp_path / "edited/results.json").read_text())["stages"]["step joint"][
        "cached"
    ]


def test_a_class_that_sees_the_sentence_can_be_passed_directly(tiny, tmp_path, corpus):
    class NextWord(RuleFeature):
        sees_sentence, width = True, 2

        def __init__(self, sizes):
            super().__init__()
            self.vectors = torch.nn.Embedding(sizes.source_words, 2)

        def forward(self, rules):
            following = torch.nn.functional.pad(rules.sentences, (0, 1))
            return self.vectors(
                following[rules.sentence_ids, rules.positions.amax(1) + 1]
            ) * rules.dense("words")

    run = train(tiny, feature=NextWord, run_dir=tmp_path / "run")
    best = run.system.kbest(lines_of(corpus / "test.syn")[0], 1)[0]
    assert best.contributions["custom"] != 0
    assert best.contributions["custom"] == pytest.approx(
        sum(node.scores["custom"] for node in best.walk()), abs=1e-4
    )
    assert sum(best.contributions.values()) == pytest.approx(best.score, abs=1e-3)


def test_editing_a_notebooks_class_makes_a_new_run(tiny, tmp_path, monkeypatch):
    def trained(text):
        cell = {"__name__": "notebook"}
        exec(text.replace("nn.init", "self.tied = self.scores; nn.init"), cell)
        return train(tiny, feature=cell["Words"])

    monkeypatch.chdir(tmp_path)
    first, same, edited = map(trained, (FEATURE, FEATURE, FEATURE.replace("0.0", "0.5")))
    assert len({first.folder, same.folder, edited.folder}) == 3
    assert not same.results["stages"]["feature custom"]["cached"]
    assert not edited.results["stages"]["feature custom"]["cached"]


@pytest.mark.parametrize(
    ("values", "complaint"), [(torch.zeros(3), r"shape \(3,\)"), (None, "NaN")]
)
def test_a_faulty_feature_is_named(values, complaint, tiny, tmp_path):
    class Faulty(RuleFeature):
        def __init__(self, sizes):
            super().__init__()

        def forward(self, rules):
            return torch.full((len(rules),), torch.nan) if values is None else values

    with pytest.raises(InputError, match=complaint):
        train(tiny, feature=Faulty, run_dir=tmp_path / "run", cache_dir=tmp_path / "cache")


def test_rules_lists_forced_decoding_and_the_oracle(adnn_run, corpus):
    system = adnn_run.system
    sources = lines_of(corpus / "test.syn")
    references = lines_of(corpus / "test.en")
    hypotheses = system.kbest(sources[0], 5)
    assert hypotheses[0].text == system.translate(sources[0])
    listed = {f"{rule.source} → {rule.target}": rule.scores for rule in system.rules(sources[0])}
    assert all(
        listed[node.rule] == pytest.approx(node.scores, abs=1e-4) for node in hypotheses[3].walk()
    )
    assert system.force(sources[0], hypotheses[3].text).score >= hypotheses[3].score - 1e-3
    assert system.force(sources[0], "nothing like it") is None
    assert system.oracle_bleu(sources, references, 50).bleu > system.bleu(sources, references).bleu
    with pytest.raises(InputError, match="15 sentences and 14 references"):
        system.bleu(sources, references[1:])


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += f"{data}\n"


def test_users_text_stays_text_on_pages(adnn_run, program, corpus, tmp_path):
    markup = "<script>alert(1)</script> </svg><img/src=x> &lt;"
    source = write(tmp_path / "in", [f"{line} {markup}" for line in lines_of(corpus / "test.syn")])
    other = System.load(adnn_run.folder / "model")
    other.model.weights["dense"].data[0] *= -1
    other.save(tmp_path / "<b>other")
    for extra in [], [f"versus={tmp_path / '<b>other'}"]:
        assert (
            program(
                "decode",
                f"model={adnn_run.folder / 'model'}",
                f"input={source}",
                "html=page.html",
                *extra,
            ).code
            == 0
        )
        page = Parsed((tmp_path / "page.html").read_text())
        assert "svg" in page.tags
        assert not page.tags & {"script", "img", "b"}
        assert all(f"\n{word}\n" in page.text for word in markup.split())
    assert "margin over the other translation" in page.text
    assert "script" not in Parsed(other.show([markup])._repr_html_()).tags


def test_raw_text_goes_in_and_comes_out(tiny, own_corpus, tmp_path):
    for path in own_corpus.iterdir():
        write(
            path,
            [
                line.capitalize().replace(" .", ".").replace("teacher", "Smith")
                for line in lines_of(path)
            ],
        )
    raw = {"data.dir": own_corpus, "text.tokenize": True, "text.case": "truecase"}
    run = train(tiny | raw, system="hiero", run_dir=tmp_path / "run")
    translations = run.system.translate(lines_of(own_corpus / "test.syn"))
    assert set(translations) & set(lines_of(own_corpus / "test.en"))
    assert all(line.startswith("The ") and " ." not in line for line in translations)
    assert "Smith" in " ".join(translations)
    assert "tok:13a" in run.results["steps"]["hiero"]["test"]["bleu_signature"]
