import json

import pytest

from tests.helpers import ROOT

NOTEBOOKS = sorted((ROOT / "experiments/notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_open_with_the_outputs_of_one_run_and_pictures_that_need_no_trust(path):
    text = path.read_text(encoding="utf-8")
    cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert any("image/png" in out.get("data", {}) for cell in cells for out in cell["outputs"])
    assert "<svg" not in text


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_run_and_draw(path, cache, corpus, tmp_path, monkeypatch):
    import nbclient
    import nbformat

    for name, source in ("chren", ".chr"), ("pydocs-zh-en", ".zh"):
        (stand_in := tmp_path / name).mkdir()  # so that the test needs no download
        for file in corpus.iterdir():
            language = ".en" if file.suffix == ".en" else source
            (stand_in / file.with_suffix(language).name).write_bytes(file.read_bytes())
    monkeypatch.setenv("ADNN_DATA", str(tmp_path))
    folder = cache.parent / "notebooks"  # one for all, as they share their first stages
    folder.mkdir(exist_ok=True)
    notebook = nbformat.read(path, 4)
    nbclient.execute(notebook, cwd=folder, timeout=900)
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert any("<svg" in data.get("text/html", "") or "image/png" in data for data in shown)
