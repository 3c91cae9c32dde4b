"""Every parser reads a sound file rightly, and reads a damaged one or raises `InputError`.

The examples are seeded and few. FUZZ_EXAMPLES=20000 makes it a real search.
"""

import contextlib
import gzip
import lzma
import os

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, example, given, settings
from hypothesis import strategies as st

from adnn_torch import InputError, System
from adnn_torch.corpus.alignment import read_alignment
from adnn_torch.corpus.bitext import Text
from adnn_torch.corpus.readers.request import Request
from adnn_torch.corpus.split_files import SplitFiles
from adnn_torch.corpus.vectors import read_vectors
from adnn_torch.lm.model import LanguageModel
from adnn_torch.text.lines import normalise, read_lines, split
from adnn_torch.text.vocabulary import Vocabulary
from tests.corpus.test_files import FORMATS, PAIRS
from tests.helpers import bitext_of
from tests.interop.test_formats import MODELS

quick = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 50)),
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
UNDAMAGED = example([])


def damaged(content, edits, path):
    for place, length, scrap in edits:
        at = int(place * len(content))
        content = content[:at] + scrap + content[at + length :]
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    return path


def refusal_allowed_if(edits):
    return contextlib.suppress(InputError) if edits else contextlib.nullcontext()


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


def vectors(path):
    words = Vocabulary("ab")
    matrix = read_vectors(path, words)
    assert np.isfinite(matrix).all()
    return matrix[[words.id("a"), words.id("b")]].tolist()


def links(path):
    return [row.tolist() for row in read_alignment(path, bitext_of([("ab", "xy")] * 2))]


def pairs(path):
    rows = SplitFiles([path], request=Request(("de", "en"))).rows()
    return [tuple(" ".join(split(text)) for text in row) for row in rows]


READERS = {  # a file's name: its content, its reader, and what that gives
    "bars": (b"a b ||| c\nd ||| e f\n", pairs, [("a b", "c"), ("d", "e f")]),
    "gzip": (gzip.compress(b"a b\nc\n", mtime=0), lambda f: [*read_lines(f)], ["a b", "c"]),
    "xz": (lzma.compress(b"a b\nc\n"), lambda f: [*read_lines(f)], ["a b", "c"]),
    "alignment": (b"0-0 1-1\n1-0\n", links, [[[0, 0], [1, 1]], [[1, 0]]]),
    "text vectors": (b"2 2\na 1 2.5\nb 3 4\n", vectors, [[1, 2.5], [3, 4]]),
    "binary vectors": (b"2 1\na \0\0\x80?\nb \0\0\0@\n", vectors, [[1], [2]]),
    **{name: (text.encode(), pairs, PAIRS) for name, text in FORMATS.items()},
}


@pytest.mark.parametrize("name", READERS)
@quick
@given(EDITS)
@UNDAMAGED
def test_data_files(name, tmp_path, edits):
    content, read, expected = READERS[name]
    with refusal_allowed_if(edits):
        found = read(damaged(content, edits, tmp_path / name))
        assert edits or found == expected


ARPA = """\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-2\t<unk>
-99\t<s>\t-0.5
-1\t</s>
-0.75\ta\t-0.25

\\2-grams:
-0.125\t<s> a
-0.5\ta </s>

\\end\\
"""


@quick
@given(EDITS)
@UNDAMAGED
def test_arpa_files(tmp_path, edits):
    with refusal_allowed_if(edits):
        model = LanguageModel.open(damaged(ARPA.encode(), edits, tmp_path / "f"))
        [log10] = model.score([["a", "c", "a"]]) / np.log(10)
        assert np.isfinite(log10)
        assert edits or log10 == pytest.approx(-0.125 + (-0.25 - 2) - 0.75 - 0.5)


@pytest.mark.parametrize("dialect", MODELS)
@pytest.mark.parametrize("spoilt", ["grammar", "weights"])
@quick
@given(EDITS)
@UNDAMAGED
def test_foreign_models(dialect, spoilt, lm, tmp_path, edits):
    files = {
        name: damaged(text.encode(), edits * (name == spoilt), tmp_path / name)
        for name, text in zip(("grammar", "weights"), MODELS[dialect], strict=True)
    }
    with refusal_allowed_if(edits):
        system = System.load_foreign(
            dialect, files["weights"], grammar=files["grammar"], lm=lm.path, threads=1
        )
        hypotheses = system.kbest("café de jo new", 20)
        assert np.isfinite([h.score for h in hypotheses]).all()
        assert edits or "jo 's [CAFE] new" in [h.text for h in hypotheses]
