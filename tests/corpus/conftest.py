from dataclasses import replace

import pytest

from adnn_torch.corpus.readers.request import Request
from adnn_torch.corpus.split_files import SplitFiles
from adnn_torch.text.lines import normalise, split

GERMAN_ENGLISH = Request(("de", "en"), setting="data.test.columns")


@pytest.fixture
def read(tmp_path):
    """Reads one file with both sides, or a file for each, given by name and content."""

    def rows(files, **changes):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        part, request = [tmp_path / name for name in files], replace(GERMAN_ENGLISH, **changes)
        found = SplitFiles(part, request=request).rows()
        return [tuple(" ".join(split(normalise(text))) for text in row) for row in found]

    return rows
