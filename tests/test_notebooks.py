import pytest
from helpers import ROOT

NOTEBOOKS = sorted((ROOT / "experiments/notebooks").glob("*.ipynb"))


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_run_and_draw(path, cache):
    import nbclient
    import nbformat

    folder = cache.parent / "notebooks"  # one for all, as they share their first stages
    folder.mkdir(exist_ok=True)
    notebook = nbformat.read(path, 4)
    nbclient.execute(notebook, cwd=folder, timeout=900)
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert any("<svg" in data.get("text/html", "") or "image/png" in data for data in shown)
