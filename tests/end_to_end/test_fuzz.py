"""Every parser, given a damaged file, either reads it or raises `InputError`.

The examples are seeded and few. FUZZ_EXAMPLES=20000 makes it a real search.
"""

import contextlib
import gzip
import os

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from adnn_torch import InputError, System
from adnn_torch.corpus.alignment import read_alignment
from adnn_torch.corpus.bitext import Text
from adnn_torch.corpus.reading import read_bitext
from adnn_torch.corpus.split_files import SplitFiles
from adnn_torch.corpus.vectors import read_vectors
from adnn_torch.lm.model import LanguageModel
from adnn_torch.text.lines import normalise, read_lines, split
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.text.vocabulary import Vocabulary
from tests.helpers import bitext_of
from tests.interop.test_formats import MODELS

quick = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
PIECES = "||| [X] [X,1] [X,2] [X][X] [2] [S] = - 0 1 9 0-0 -1 "
PIECES += "99999999999 1e99 nan inf # \\ <s> <unk> ٣ ² [ ]"
SCRAPS = st.sampled_from(
    [b"", b" ", b"\n", b"\t", *(p.encode() for p in PIECES.split())]
) | st.binary(max_size=2)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8), SCRAPS), min_size=1, max_size=3)


def damaged(content, edits, path):
    for place, length, scrap in edits:
        at = int(place * len(content))
        content = content[:at] + scrap + content[at + length :]
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    return path


@pytest.fixture(scope="module")
def lm(tmp_path_factory):
    return LanguageModel.estimate(
        Text.of([["jo", "a"], ["a", "b", "a"]]), 3, tmp_path_factory.mktemp("lm")
    )


@quick
@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\n\0\ufeff"))),
    st.sampled_from(["utf-8-sig", "utf-16", "utf-32"]),
)
def test_the_reader_agrees_with_splitting_bytes(tmp_path, lines, encoding):
    assume(not lines or lines[0].count("\r") < 2)  # that may be a file whose lines end with CR
    (tmp_path / "f").write_bytes("".join(f"{line}\r\n" for line in lines).encode(encoding))
    expected = [[word.decode() for word in normalise(line).encode().split()] for line in lines]
    assert [split(line) for line in read_lines(tmp_path / "f")] == expected


READERS = {
    "bitext": (
        b"a b ||| c\nd ||| e f\ng ||| h\n",
        lambda path: len(read_bitext(SplitFiles([path]), Tokenizers(), 9)),
    ),
    "gzip": (
        gzip.compress(b"a b\nc\n", mtime=0),
        lambda path: [len(line) for line in read_lines(path)],
    ),
    "alignment": (
        b"0-0 1-1\n1-0\n",
        lambda path: read_alignment(path, bitext_of([("ab", "xy")] * 2)).values,
    ),
    "text vectors": (b"2 2\na 1 2.5\nb 3 4\n", lambda path: read_vectors(path, Vocabulary("ab"))),
    "binary vectors": (
        b"2 1\na \0\0\x80?\nb \0\0\0@\n",
        lambda path: read_vectors(path, Vocabulary("ab")),
    ),
}


@pytest.mark.parametrize("kind", READERS)
@quick
@given(EDITS)
def test_data_files(kind, tmp_path, edits):
    content, read = READERS[kind]
    with contextlib.suppress(InputError):
        assert np.isfinite(read(damaged(content, edits, tmp_path / "f"))).all()


@quick
@given(EDITS)
def test_arpa_files(lm, tmp_path, edits):
    with contextlib.suppress(InputError):
        model = LanguageModel.open(
            damaged(gzip.decompress(lm.arpa.read_bytes()), edits, tmp_path / "f")
        )
        assert np.isfinite(model.score([["a", "b", "a", "c"]])).all()


@pytest.mark.parametrize("dialect", MODELS)
@pytest.mark.parametrize("spoilt", ["grammar", "weights"])
@quick
@given(EDITS)
def test_foreign_models(dialect, spoilt, lm, tmp_path, edits):
    files = {
        name: damaged(text.encode(), edits * (name == spoilt), tmp_path / name)
        for name, text in zip(("grammar", "weights"), MODELS[dialect], strict=True)
    }
    with contextlib.suppress(InputError):
        system = System.load_foreign(
            dialect, files["weights"], grammar=files["grammar"], lm=lm.path, threads=1
        )
        assert np.isfinite([h.score for h in system.kbest("café de jo new", 3)]).all()
