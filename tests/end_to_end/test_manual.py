"""The manual against the code: its links, its reference and its examples."""

import re
import sys
from importlib import import_module

import pytest

import adnn_torch
from adnn_torch import System, train
from experiments.report.__main__ import rewritten
from experiments.report.common import DOCS
from tests.helpers import ROOT, lines_of, manual_blocks

PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_generated_parts_show_the_recorded_results_and_the_docstrings():
    generated = [page for page in PAGES if "<!-- end -->" in text_of(page)]
    assert len(generated) == 4
    for page in generated:
        edited = text_of(page).replace("<!-- end -->", "edited\n<!-- end -->")
        assert rewritten(edited) == text_of(page), page.name


def test_the_reference_has_every_exported_name():
    listed = re.findall(r"^### (\w+)", text_of(DOCS / "api.md"), re.MULTILINE)
    assert sorted(listed) == sorted(adnn_torch.__all__)


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])] == []


def test_the_forests_examples_run(adnn_run, tmp_path, monkeypatch):
    code = "".join(manual_blocks("translating.md", "The forest"))
    source = lines_of(adnn_run.folder / "translations/test.source.txt")[0]
    word = System.load(adnn_run.folder / "model").translate(source).split()[0]
    own = {"runs/ja": str(adnn_run.folder), "彼 は 先生 で す 。": source, "teacher": word}
    monkeypatch.chdir(tmp_path)
    exec(re.sub("|".join(own), lambda found: own[found[0]], code), names := {})
    assert names["entropy"] > 0
    assert names["posteriors"][word,] > 0.5
    assert "<svg" in text_of(tmp_path / "forest.html")


@pytest.mark.parametrize("name", ["Topic", "Omissions"])
def test_the_rule_feature_and_the_rescorer_train_save_and_score(name, tiny, tmp_path, monkeypatch):
    """The word feature and the step scorer are run beside their own tests."""
    blocks = re.findall(r"```python\n(.*?)```", text_of(DOCS / "scorers.md"), re.DOTALL)
    (code,) = (block for block in blocks if f"class {name}(" in block)
    module = f"manual_{name.lower()}"
    (tmp_path / f"{module}.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    cls = getattr(import_module(module), name)
    try:
        run = train(tiny, features={"own": cls}, run_dir=tmp_path / "run")
        system = System.load(run.folder / "model", allow=[cls])
    finally:
        del sys.modules[module]
    sources = lines_of(run.folder / "translations/test.source.txt")[:10]
    found = [h.features for source in sources for h in system.kbest(source, 10)]
    assert len({round(f["own" if name == "Topic" else "own/0"], 5) for f in found}) > 1
